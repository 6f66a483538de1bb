//! What is installed in a Python environment, learned from its `.dist-info` folders alone.

use std::fs;
use std::path::{Path, PathBuf};

use rocwheel_base::error::{At, Result};

use crate::{Headers, RecordEntry, read_record};

#[derive(Debug, Clone)]
pub struct Distribution {
    /// As its folder spells it; compare with [`names::same`](rocwheel_model::names::same).
    pub name: String,
    pub version: String,
    pub dist_info: PathBuf,
}

impl Distribution {
    /// What the installer wrote. Paths are relative to site-packages.
    pub fn files(&self) -> Result<Vec<RecordEntry>> {
        let path = self.dist_info.join("RECORD");
        fs::read(&path)
            .and_then(|bytes| read_record(&bytes))
            .at(&path)
    }

    /// `METADATA` or `WHEEL`.
    pub fn headers(&self, file: &str) -> Result<Headers> {
        let path = self.dist_info.join(file);
        Headers::parse(&fs::read(&path).at(&path)?).at(&path)
    }
}

/// Everything installed in a site-packages folder, by name.
pub fn distributions(site: &Path) -> Result<Vec<Distribution>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(site).at(site)? {
        let dist_info = entry.at(site)?.path();
        let folder = dist_info.file_name().unwrap_or_default().to_string_lossy();
        let parts = (folder.strip_suffix(".dist-info")).and_then(|stem| stem.rsplit_once('-'));
        if let Some((name, version)) = parts {
            let (name, version) = (name.to_owned(), version.to_owned());
            found.push(Distribution {
                name,
                version,
                dist_info,
            });
        }
    }
    found.sort_by(|a, b| a.dist_info.cmp(&b.dist_info));
    Ok(found)
}

/// The site-packages folder that `path` is, or that the environment at `path` has.
pub fn site_packages(path: &Path) -> Result<Option<PathBuf>> {
    let mut candidates = vec![path.to_owned(), path.join("Lib/site-packages")];
    if path.join("pyvenv.cfg").exists() || path.join("conda-meta").exists() {
        let pythons = fs::read_dir(path.join("lib"))
            .into_iter()
            .flatten()
            .flatten();
        candidates.extend(pythons.map(|entry| entry.path().join("site-packages")));
    }
    candidates.retain(|folder| folder.is_dir());
    candidates.sort();
    for folder in candidates {
        if folder.ends_with("site-packages") || !distributions(&folder)?.is_empty() {
            return Ok(Some(folder));
        }
    }
    Ok(None)
}
