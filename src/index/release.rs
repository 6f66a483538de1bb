//! An index as the input of `check`, `diff` and `inspect`, where it means its newest release.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use pep440_rs::Version;
use rayon::prelude::*;
use rocwheel_base::error::{Error, Result};
use rocwheel_model::names;
use rocwheel_wheel::{distributions_at, release_of};

use super::audit::State;
use super::listing::Listing;
use super::project;

pub struct Release {
    pub version: Version,
    /// They have the bytes that the pages promise.
    pub files: Vec<PathBuf>,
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
    let files = (chosen.par_iter().with_max_len(1))
        .map(|((project, _), _, listing)| verified(&index.join(project), listing));
    let files = files.collect::<Result<_>>()?;
    Ok(Some(Release { version, files }))
}

fn verified(folder: &Path, listing: &Listing) -> Result<PathBuf> {
    let path = folder.join(&listing.filename);
    let (cause, remedy) = match State::of(&path, &listing.hashes.sha256)? {
        State::Whole => return Ok(path),
        State::Damaged => (
            "it does not have the hash that its page gives".to_owned(),
            "Run `rocwheel index` again on the release, to mend it.",
        ),
        State::Absent if listing.is_beside_its_page() => (
            "the index lists it, but it is not here".to_owned(),
            "Fetch the release's files as well as the pages.",
        ),
        State::Absent => (
            format!("it is hosted elsewhere, at {}", listing.url),
            "Download the release's files into a folder, and name that.",
        ),
    };
    Err(Error::new(path.display(), cause, remedy))
}
