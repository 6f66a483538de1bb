//! The files that the user has named for publishing, verified to the last byte.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rocwheel_base::error::{At, Result};
use rocwheel_base::finding::{Code, Finding};
use rocwheel_wheel::{Summary, is_distribution};

use super::audit::sha256_of;
use super::listing::{METADATA, is_same_name};
use super::signature::{Kind, Signature};

/// One distribution, however many jobs' folders have it.
pub(super) struct Offer {
    pub summary: Summary,
    pub size: u64,
    pub sha256: String,
    /// Two folders may each have one of the same name.
    pub signatures: Vec<Signature>,
    /// The `.metadata` file beside it.
    pub metadata_file: Option<PathBuf>,
}

impl Offer {
    pub fn file_name(&self) -> &str {
        &self.summary.identity.file_name
    }

    fn read(summary: Summary) -> Result<Self> {
        let path = &summary.path;
        let mut offer = Self {
            size: path.metadata().at(path)?.len(),
            sha256: sha256_of(path)?,
            signatures: Vec::new(),
            metadata_file: None,
            summary,
        };
        for (path, suffix) in companions(&offer.summary.path)? {
            match Kind::of(&suffix) {
                Some(kind) => offer.signatures.push(Signature::read(&path, suffix, kind)?),
                None => offer.metadata_file = Some(path),
            }
        }
        Ok(offer)
    }
}

/// Also reports what is wrong with the files, and names every entry that is not used.
pub(super) fn read_all(dist: &[PathBuf], findings: &mut Vec<Finding>) -> Result<Vec<Offer>> {
    // A shell's `dist/*` names the signatures too.
    let mut beside_named = BTreeSet::new();
    for path in dist.iter().filter(|path| is_distribution(path)) {
        beside_named.extend(companions(path)?.into_iter().map(|(path, _)| path));
    }
    let named = dist.iter().filter(|path| !beside_named.contains(*path));
    let summaries = rocwheel_wheel::summaries(&Vec::from_iter(named.cloned()))?;
    let all = summaries.into_par_iter().with_max_len(1).map(Offer::read);
    let all: Vec<_> = all.collect::<Result<_>>()?;

    let mut used = BTreeSet::new();
    let mut offers: Vec<Offer> = Vec::new();
    for offer in all {
        used.extend(offer.metadata_file.clone());
        for signature in &offer.signatures {
            used.insert(signature.path.clone());
            findings.extend(signature.fault(offer.file_name(), &offer.sha256));
        }
        let mut earlier = offers.iter_mut();
        match earlier.find(|other| is_same_name(other.file_name(), offer.file_name())) {
            Some(twin) if twin.sha256 == offer.sha256 => twin.signatures.extend(offer.signatures),
            Some(namesake) => findings.push(Code::AlreadyPublished.at(
                offer.summary.path.display(),
                format!(
                    "{} has the same name and other bytes",
                    namesake.summary.path.display()
                ),
                "Build every job with the same rocwheel, input and flags.",
            )),
            None => offers.push(offer),
        }
    }

    // A published name can never be used again, so every member's hash is checked first.
    let paths = Vec::from_iter(offers.iter().map(|offer| offer.summary.path.clone()));
    findings.extend(rocwheel_wheel::damage_in(&paths)?);
    let others = rocwheel_wheel::other_entries(dist)?;
    let unused = others.iter().filter(|path| !used.contains(*path));
    findings.extend(unused.map(|path| rocwheel_wheel::unread(path)));
    Ok(offers)
}

/// The files beside a distribution that go with it, each with its suffix.
fn companions(distribution: &Path) -> Result<Vec<(PathBuf, String)>> {
    let name = distribution.file_name().unwrap_or_default();
    let prefix = format!("{}.", name.display());
    let folder = Path::new(".").join(distribution.with_file_name(""));
    let mut found = Vec::new();
    for entry in fs::read_dir(&folder).at(distribution)? {
        let name = entry.at(&folder)?.file_name();
        let path = distribution.with_file_name(&name);
        if let Some(suffix) = name.to_str().and_then(|name| name.strip_prefix(&prefix))
            && (Kind::of(suffix).is_some() || (suffix == METADATA && prefix.ends_with(".whl.")))
            && path.is_file()
        {
            found.push((path, suffix.to_owned()));
        }
    }
    found.sort();
    Ok(found)
}
