//! Accounts for what a wheel could hold, and none of this run's does: other GPUs' files, and whole
//! artifacts.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::{paths, text};
use rocwheel_model::artifact::Artifact;
use rocwheel_model::layout::{Claim, Layout};

use super::{Catalog, Release};
use crate::input::{Entry, Remark};

/// How many folders one finding counts apart.
const MAX_FOLDERS: usize = 8;

impl Catalog<'_> {
    /// `shipped` has the origin of every file in a wheel.
    pub(super) fn report_unused(
        &self,
        release: &Release,
        shipped: &HashSet<&Path>,
    ) -> Vec<Finding> {
        let mut drawn = release.entries_for(self, None);
        if !release.built.is_empty() {
            let families = release.built.iter();
            drawn =
                Vec::from_iter(families.flat_map(|family| release.entries_for(self, Some(family))));
        }
        let drawn: HashSet<_> = drawn.into_iter().map(|(entry, _)| &*entry.origin).collect();
        let (mut used, mut claimed, mut for_other_gpus) =
            (HashSet::new(), HashSet::new(), Vec::new());
        for (entry, claim) in &self.entries {
            let is_claimed = matches!(claim, Claim::Wheel(_));
            let is_used =
                shipped.contains(&*entry.origin) || (is_claimed && drawn.contains(&*entry.origin));
            let artifact = entry.artifact.as_ref().map(Arc::as_ptr);
            used.extend(artifact.filter(|_| is_used));
            claimed.extend(artifact.filter(|_| is_claimed));
            for_other_gpus.extend((is_claimed && !is_used).then_some(entry));
        }

        let mut findings = Vec::new();
        for (path, artifact) in &self.artifacts {
            let cause = match &artifact.target {
                _ if used.contains(&Arc::as_ptr(artifact)) => continue,
                Some(target) if claimed.contains(&Arc::as_ptr(artifact)) => {
                    format!("it is for {target}, so none of these wheels has its files")
                }
                _ => "no wheel takes any of its files".to_owned(),
            };
            findings.push(Code::UnusedInput.at(
                path.display(),
                cause,
                "Nothing to do, unless you need them.",
            ));
        }
        for_other_gpus.retain(|entry| {
            (entry.artifact.as_ref()).is_none_or(|own| used.contains(&Arc::as_ptr(own)))
        });
        findings.extend(for_other_gpus.first().map(|first| {
            let cause = format!(
                "these wheels leave out {} for other GPUs, starting with this one: {}",
                text::count(for_other_gpus.len(), "file"),
                count_by_folder(&for_other_gpus)
            );
            Code::UnusedInput.at(
                first.origin.display(),
                cause,
                "To pack them, add their GPUs to --family.",
            )
        }));
        findings
    }
}

impl Remark {
    /// An artifact that cannot be read stops only a build that would have used it.
    pub(super) fn judged(
        self,
        release: &Release,
        is_every_family: bool,
        layout: &Layout,
    ) -> Finding {
        let is_built = |target: &String| {
            let theirs = layout.family(target, &release.targets);
            let is_shared = |gpu: &String| theirs.as_ref().is_none_or(|theirs| theirs.has(gpu));
            is_every_family
                || release
                    .built
                    .iter()
                    .flat_map(|own| &own.targets)
                    .any(is_shared)
        };
        let is_needed = |artifact: &Artifact| {
            artifact.is_shipped() && artifact.target.as_ref().is_none_or(is_built)
        };
        self.finding
            .error_if(self.about.as_ref().is_none_or(is_needed))
    }
}

/// `12 in lib/rocblas/library, 3 in bin`, in as much depth as keeps the list short.
pub(super) fn count_by_folder(entries: &[&Entry]) -> String {
    let count = |depth: usize| {
        let mut counts = BTreeMap::<&str, usize>::new();
        for entry in entries {
            let folder = paths::parent(&entry.path);
            let end = folder.match_indices('/').nth(depth - 1);
            *counts
                .entry(end.map_or(folder, |(end, _)| &folder[..end]))
                .or_default() += 1;
        }
        Vec::from_iter(counts)
    };
    let deep = [3, 2]
        .into_iter()
        .map(count)
        .find(|counts| counts.len() <= MAX_FOLDERS);
    let mut counts = deep.unwrap_or_else(|| count(1));
    counts.sort_by_key(|&(_, count)| Reverse(count));
    text::list(counts.iter().map(|&(folder, count)| match folder {
        "" => format!("{count} at the top"),
        _ => format!("{count} in {folder}"),
    }))
}
