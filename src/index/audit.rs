//! Holds the files in an index against the hashes that its pages give.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rocwheel_base::content::{Content, Source};
use rocwheel_base::error::{At, Result};
use rocwheel_base::sha256::Sha256;
use rocwheel_wheel::Summary;

use super::changes::Supply;
use super::destination::Destination;
use super::listing::{Listing, METADATA};
use super::project::Projects;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum State {
    Whole,
    Damaged,
    /// As every file is, where only the pages were fetched.
    Absent,
}

impl State {
    pub fn of(path: &Path, sha256: &str) -> Result<Self> {
        match fs::metadata(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::Absent),
            found => match found.at(path)?.is_file() && sha256_of(path)? == sha256 {
                true => Ok(Self::Whole),
                false => Ok(Self::Damaged),
            },
        }
    }
}

pub(super) fn sha256_of(path: &Path) -> Result<String> {
    let content = Content::from(Source::stat(path).at(path)?);
    Ok(hex::encode(content.sha256()?))
}

/// A file that a page promises.
pub(super) struct Promised {
    pub project: String,
    pub folder: PathBuf,
    pub name: String,
    pub sha256: String,
    pub state: State,
    /// What the index itself can restore it from.
    pub spare: Option<Supply>,
}

impl Promised {
    pub fn path(&self) -> PathBuf {
        self.folder.join(&self.name)
    }
}

/// Every file whose folder is at hand.
pub(super) fn all(projects: &Projects, destination: &Destination) -> Result<Vec<Promised>> {
    let listings = projects.iter().flat_map(|(name, project)| {
        (project.files.iter()).filter_map(move |l| Some((name, destination.folder_of(name, l)?, l)))
    });
    let audited = Vec::from_iter(listings)
        .into_par_iter()
        .with_max_len(1)
        .map(|(project, folder, listing)| one(project, &folder, listing));
    let audited: Vec<_> = audited.collect::<Result<_>>()?;
    Ok(audited.into_iter().flatten().collect())
}

fn one(project: &str, folder: &Path, listing: &Listing) -> Result<Vec<Promised>> {
    let mut files: Vec<Promised> = Vec::new();
    for (name, sha256) in listing.files() {
        let state = State::of(&folder.join(&name), sha256)?;
        let is_in_wheel = name == listing.companion(METADATA) && files[0].state == State::Whole;
        let mut spare = None;
        if state != State::Whole && is_in_wheel {
            let metadata = Summary::read(&files[0].path())?.metadata;
            spare = (hex::encode(Sha256::of(&metadata)) == sha256).then_some(metadata);
        }
        files.push(Promised {
            project: project.to_owned(),
            folder: folder.to_owned(),
            name,
            sha256: sha256.to_owned(),
            state,
            spare: spare.map(Supply::Bytes),
        });
    }
    Ok(files)
}
