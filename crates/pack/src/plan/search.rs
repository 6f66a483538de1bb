//! `--search-path`: folders of libraries that the input needs but does not hold.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use rocwheel_base::content::Source;
use rocwheel_base::error::{At, Error, Result};
use rocwheel_base::paths;

use super::{Catalog, Payload, PlannedFile};

#[derive(Debug, Default)]
pub struct SearchPath(Vec<PathBuf>);

impl SearchPath {
    pub fn new(folders: &[PathBuf]) -> Result<Self> {
        for folder in folders {
            if !fs::metadata(folder).at(folder)?.is_dir() {
                let remedy = "Give --search-path the folder that holds the libraries.";
                return Err(Error::new(folder.display(), "it is not a folder", remedy));
            }
        }
        Ok(Self(folders.to_vec()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The files of this name, best first.
    pub fn candidates(&self, name: &str) -> impl Iterator<Item = PathBuf> {
        let paths = self
            .0
            .iter()
            .map(move |folder| folder.join(paths::file_name(name)));
        paths.filter(|path| path.is_file())
    }

    /// The first library of this name that the loader would accept for `machine`. The input's own
    /// comes last, as the user has named the others.
    pub(super) fn library(
        &self,
        name: &str,
        machine: u16,
        catalog: &Catalog,
    ) -> Result<Option<PlannedFile>> {
        if !catalog.layout.platform.may_pack(name) {
            return Ok(None);
        }
        let searched = self
            .candidates(name)
            .map(|path| Source::stat(&path).at(&path));
        for source in searched.chain(catalog.third_party.get(name).cloned().map(Ok)) {
            let file = catalog.inspect(&source?)?;
            if file
                .linkage
                .as_ref()
                .is_some_and(|linkage| linkage.machine == machine)
            {
                return Ok(Some(file));
            }
        }
        Ok(None)
    }

    /// The files whose names Windows takes for this one, best first.
    pub(super) fn candidates_in_any_case(&self, name: &str) -> Result<Vec<PathBuf>> {
        let mut found = Vec::new();
        for folder in &self.0 {
            let names = names_in(folder)?.into_iter();
            let names = names.filter(|other| other.eq_ignore_ascii_case(name));
            found.extend(names.map(|name| folder.join(name)).filter(|p| p.is_file()));
        }
        Ok(found)
    }

    /// The file names in every folder, best first.
    pub(super) fn names(&self) -> Result<Vec<String>> {
        let folders = self.0.iter().map(|folder| names_in(folder));
        Ok(folders
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .flatten()
            .collect())
    }

    /// The first file name in any folder that `wanted` accepts.
    pub(super) fn find_name(&self, wanted: impl Fn(&str) -> bool) -> Result<Option<String>> {
        Ok(self.names()?.into_iter().find(|name| wanted(name)))
    }
}

fn names_in(folder: &Path) -> Result<BTreeSet<String>> {
    let listing = fs::read_dir(folder).at(folder)?;
    let names = listing.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
    names.collect::<std::io::Result<_>>().at(folder)
}

/// Every name under which these payloads can supply a library.
pub(super) fn supplied_names<'a>(
    payloads: impl IntoIterator<Item = &'a Payload>,
) -> BTreeSet<String> {
    let names = payloads.into_iter().flat_map(|payload| {
        let files = payload
            .files
            .keys()
            .map(|path| paths::file_name(path).to_owned());
        files.chain(payload.renames.keys().cloned())
    });
    names.collect()
}
