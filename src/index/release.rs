//! An index as the input of `check`, `diff` and `inspect`, where it means its newest release.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use pep440_rs::Version;
use rayon::prelude::*;
use rocwheel_base::error::{Error, Result};
use rocwheel_base::finding::{Code, Finding};
use rocwheel_model::names;
use rocwheel_wheel::{distributions_at, release_of};

use super::audit::State;
use super::listing::Listing;
use super::project;
use super::record::{self, MEND};

const WRONG_HASH: &str = "it does not have the hash that its page gives";
const NOT_HERE: &str = "the index lists it, but it is not here";
const MAX_URL_FOLDERS: usize = 16;

pub struct Release {
    pub version: Version,
    /// They have the bytes that the pages promise.
    pub files: Vec<PathBuf>,
    /// The damage to whatever else installers read on their way to those files.
    pub findings: Vec<Finding>,
}

/// The highest version of the selector that is not yanked, with its wheels. `None` if the folder
/// is no index, or has wheels of its own.
pub fn newest_release(index: &Path) -> Result<Option<Release>> {
    if !project::is_index(index) || !distributions_at(index)?.is_empty() {
        return Ok(None);
    }
    let projects = project::read_all(index)?;
    let mut listed: Vec<_> = (projects.values().flat_map(|each| each.distributions()))
        .filter(|(identity, listing)| names::is_rocm(&identity.name) && !listing.is_yanked())
        .collect();
    let selectors = listed.iter().filter(|(it, _)| it.name == names::SELECTOR);
    let Some(version) = selectors.map(|(it, _)| it.version.clone()).max() else {
        let cause = "this index has no release of ROCm that is not yanked";
        let remedy = "Name wheels, or a folder of them.";
        return Err(Error::new(index.display(), cause, remedy));
    };

    // A post-release may repack only some wheels. The selector's own version comes last, and wins.
    listed.retain(|(it, _)| release_of(&it.version) == release_of(&version));
    listed.sort_by_key(|(it, _)| (it.version == version, it.version.clone()));
    let chosen = (listed.iter()).map(|(it, listing)| ((&it.name, it.os()), &it.version, listing));
    let versions = BTreeMap::from_iter(chosen.clone().map(|(key, version, _)| (key, version)));
    let chosen: Vec<_> = chosen
        .filter(|(key, own, _)| versions[key] == *own)
        .collect();
    let located = (chosen.par_iter().with_max_len(1)).map(|((name, _), _, listing)| {
        let folder = index.join(name);
        let mut findings = Vec::from_iter(
            record::astray_link(&folder, listing)
                .or_else(|| record::missing_link(&folder, &projects[*name], listing)),
        );
        let file = match on_the_same_site(index, listing)? {
            Some(file) => file,
            None => verified(&folder, listing)?,
        };
        // The copy that an index keeps of a file that has moved is no longer linked to.
        if listing.is_beside_its_page() || !file.starts_with(&folder) {
            findings.extend(companion_faults(&file, listing)?);
        }
        Ok((file, findings))
    });
    let (files, findings): (_, Vec<_>) = located.collect::<Result<_>>()?;
    Ok(Some(Release {
        version,
        files,
        findings: findings.concat(),
    }))
}

/// One that is absent is only a warning, since it may not have been fetched.
fn companion_faults(file: &Path, listing: &Listing) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for (name, sha256) in listing.files().skip(1) {
        let path = file.with_file_name(name);
        let fault = |cause: &str| Code::DamagedIndex.at(path.display(), cause, MEND);
        findings.extend(match State::of(&path, sha256)? {
            State::Whole => None,
            State::Damaged => Some(fault(WRONG_HASH)),
            State::Absent => Some(fault(NOT_HERE).as_warning()),
        });
    }
    Ok(findings)
}

/// A site may serve the files beside the index, as `site/files` beside `site/simple`. Where its root
/// is in the URL is not recorded, so each end of the URL is tried.
fn on_the_same_site(index: &Path, listing: &Listing) -> Result<Option<PathBuf>> {
    let Some((url, _)) = listing.url.rsplit_once('/') else {
        return Ok(None);
    };
    let is_name = |part: &&str| !part.is_empty() && *part != ".." && !part.contains([':', '\\']);
    let mut end = PathBuf::from(&listing.filename);
    for part in url.rsplit('/').take_while(is_name).take(MAX_URL_FOLDERS) {
        end = Path::new(part).join(end);
        let file = index.join("..").join(&end);
        if file.is_file() && State::of(&file, &listing.hashes.sha256)? == State::Whole {
            return Ok(Some(file));
        }
    }
    Ok(None)
}

fn verified(folder: &Path, listing: &Listing) -> Result<PathBuf> {
    let path = folder.join(&listing.filename);
    let (cause, remedy) = match State::of(&path, &listing.hashes.sha256)? {
        State::Whole => return Ok(path),
        State::Damaged => (WRONG_HASH.to_owned(), MEND),
        State::Absent if listing.is_beside_its_page() => (
            NOT_HERE.to_owned(),
            "Fetch the release's files as well as the pages.",
        ),
        State::Absent => (
            format!("it is hosted elsewhere, at {}", listing.url),
            "Download the release's files into a folder, and name that.",
        ),
    };
    Err(Error::new(path.display(), cause, remedy))
}
