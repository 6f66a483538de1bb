//! What is installed in a Python environment, learned from its `.dist-info` folders alone.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rocwheel_base::error::{At, Result};
use rocwheel_base::sha256::Sha256;
use rocwheel_model::names;

use crate::record::hash_field;
use crate::{Headers, RecordEntry, read_record};

#[derive(Debug, Clone)]
pub struct Distribution {
    /// As its folder spells it; compare with [`names::same`].
    pub name: String,
    pub version: String,
    pub dist_info: PathBuf,
}

impl Distribution {
    /// The requirement that names exactly this.
    pub fn pin(&self) -> String {
        format!("{}=={}", names::normalized(&self.name), self.version)
    }

    /// What the installer wrote. Paths are relative to site-packages.
    pub fn files(&self) -> Result<Vec<RecordEntry>> {
        let path = self.dist_info.join("RECORD");
        fs::read(&path)
            .and_then(|bytes| read_record(&bytes))
            .at(&path)
    }

    /// The files in site-packages that are gone, or whose bytes are not those that were installed.
    /// This reads them all.
    pub fn changed_files(&self) -> Result<Vec<String>> {
        let site = self.dist_info.parent().unwrap_or(&self.dist_info);
        let is_changed = |file: &RecordEntry| {
            // Scripts lie outside, and `pip install --target` records them wrongly.
            let can_tell = file.hash.starts_with("sha256=") && !file.path.starts_with("..");
            can_tell
                && !file.path.ends_with(".pyc")
                && hash_of(&site.join(&file.path)).ok().as_ref() != Some(&file.hash)
        };
        let changed = self.files()?.into_par_iter().filter(is_changed);
        Ok(changed.map(|file| file.path).collect())
    }

    /// `METADATA` or `WHEEL`.
    pub fn headers(&self, file: &str) -> Result<Headers> {
        let path = self.dist_info.join(file);
        Headers::parse(&fs::read(&path).at(&path)?).at(&path)
    }
}

fn hash_of(path: &Path) -> io::Result<String> {
    let (mut file, mut hasher) = (fs::File::open(path)?, Sha256::default());
    let mut buffer = vec![0; 1 << 16];
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hash_field(&hasher.finish())),
            read => hasher.update(&buffer[..read]),
        }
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
