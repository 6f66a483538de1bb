//! The files whose offload bundles are rewritten, by thinning or by compression.

use std::collections::HashMap;
use std::io;

use rayon::prelude::*;
use rocwheel_base::content::Content;
use rocwheel_base::error::{At, Error, Result};
use rocwheel_base::finding::Finding;
use rocwheel_base::interrupt;
use rocwheel_base::paths::SitePath;
use rocwheel_base::read::is_malformed;
use rocwheel_binary::elf::FatBinary;

use super::PlannedFile;

/// An ELF file with a fat binary, or a file that is one bundle.
pub(super) struct Carrier {
    file: Content,
    fat_binary: Option<FatBinary>,
    pub bundles: Vec<Content>,
}

impl Carrier {
    /// `None` if it has no fat binary.
    pub fn of_elf(file: &Content) -> Result<Option<Self>> {
        let carrier = |fat_binary: FatBinary| Self {
            file: file.clone(),
            bundles: fat_binary.bundles(file),
            fat_binary: Some(fat_binary),
        };
        Ok(file.parse(|data| FatBinary::read(data))?.map(carrier))
    }

    pub fn of_bundle(bundle: Content) -> Self {
        Self {
            file: bundle.clone(),
            fat_binary: None,
            bundles: vec![bundle],
        }
    }

    /// Works on the bundles side by side. An error is that of the first, whichever thread met it.
    pub fn map_bundles<T: Send>(
        &self,
        work: impl Fn(&Content) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let bundles = self.bundles.par_iter().with_max_len(1);
        let done = bundles.map(|bundle| interrupt::check().and_then(|()| work(bundle)));
        done.collect::<Vec<_>>().into_iter().collect()
    }

    /// The file, with those of its bundles replaced that have a `new` one. `None` if none has.
    pub fn with<'c>(
        &self,
        new: impl Iterator<Item = Option<&'c Content>> + Clone,
    ) -> Result<Option<Content>> {
        if new.clone().all(|bundle| bundle.is_none()) {
            return Ok(None);
        }
        let pairs = new.zip(&self.bundles);
        let mut bundles: Vec<_> = pairs.map(|(new, old)| new.unwrap_or(old).clone()).collect();
        match &self.fat_binary {
            Some(fat) => (fat.with_bundles(&self.file, &bundles).map(Some)).at(self.file.origin()),
            None => Ok(bundles.pop()),
        }
    }
}

/// One wheel's copy of a file.
pub(super) struct Member<'p, T> {
    pub path: &'p SitePath,
    pub file: &'p mut PlannedFile,
    /// What else the work on it depends on.
    pub purpose: T,
}

impl<T> Member<'_, T> {
    /// Takes the new bytes if they are fewer, and returns the sizes before and after.
    pub fn shrink_to(&mut self, new: &Content) -> Option<(u64, u64)> {
        let (before, after) = (self.file.content.size(), new.size());
        (after < before).then(|| {
            // An empty slice keeps this copy's own source, for messages and the SBOM.
            self.file.content = self.file.content.slice(0, 0);
            self.file.content.append(new);
            (before, after)
        })
    }
}

/// Calls `rewrite` once for all the copies of each file, so that families share the work. It says
/// with a `malformed` error why they must stay as they are, and `left_alone` makes a note of that.
pub(super) fn rewrite_each<T: Send>(
    members: Vec<Member<T>>,
    rewrite: impl Fn(&mut [Member<T>]) -> Result<Vec<Finding>> + Sync,
    left_alone: impl Fn(&SitePath, &io::Error) -> Finding + Sync,
) -> Result<Vec<Finding>> {
    let mut numbers = HashMap::new();
    let group_numbers = members.iter().map(|member| {
        let key = (member.path.in_prefix(), member.file.content.identity());
        let next = numbers.len();
        *numbers.entry(key).or_insert(next)
    });
    let group_numbers: Vec<_> = group_numbers.collect();
    let mut groups = Vec::from_iter((0..numbers.len()).map(|_| Vec::new()));
    drop(numbers);
    for (member, number) in members.into_iter().zip(group_numbers) {
        groups[number].push(member);
    }
    let notes = groups.par_iter_mut().with_max_len(1).map(|copies| {
        interrupt::check()?;
        match rewrite(copies) {
            Err(error) => copies
                .iter()
                .map(|copy| damage_in(&error).map(|cause| left_alone(copy.path, cause)))
                .collect::<Option<_>>()
                .ok_or(error),
            notes => notes,
        }
    });
    Ok(notes.collect::<Result<Vec<_>>>()?.concat())
}

/// What is wrong with a file's bytes, unless the error is of another kind.
pub(super) fn damage_in(error: &Error) -> Option<&io::Error> {
    match error {
        Error::Io { source, .. } if is_malformed(source) => Some(source),
        _ => None,
    }
}
