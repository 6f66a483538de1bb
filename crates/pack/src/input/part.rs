//! What an INPUT turns out to consist of: pieces that can be listed apart, and so in parallel.

use std::fs;
use std::path::{Path, PathBuf};

use rocwheel_base::error::{At, Error, Result};

use super::spool::Spool;
use super::{Artifact, Found, artifacts, tarball, wheels};

const PREFIX_FOLDERS: [&str; 5] = ["lib", "lib64", "bin", "share", "include"];

fn is_prefix_folder(name: &str) -> bool {
    PREFIX_FOLDERS.contains(&name.to_lowercase().as_str())
}

#[derive(Debug)]
pub(super) enum Part {
    /// An artifact, or with `None` an install prefix.
    Folder(PathBuf, Option<Artifact>),
    Archive(PathBuf, Option<Artifact>),
    Wheel(PathBuf),
}

/// Files by their paths in the install prefix.
pub(super) struct Listing {
    pub artifact: Option<Artifact>,
    pub files: Vec<Found>,
    pub unlisted: Vec<PathBuf>,
}

impl Part {
    pub fn all_of(root: &Path) -> Result<Vec<Self>> {
        let metadata = fs::metadata(root).at(root)?;
        if metadata.is_file() {
            return Ok(vec![match rocwheel_wheel::is_distribution(root) {
                true => Self::Wheel(root.to_owned()),
                false => Self::Archive(root.to_owned(), artifacts::of_archive(root)),
            }]);
        }
        let listing = fs::read_dir(root).at(root)?.map(|entry| Ok(entry?.path()));
        let mut children: Vec<_> = listing.collect::<std::io::Result<_>>().at(root)?;
        children.sort();
        let artifacts = artifacts::find(root, &children)?;
        if !artifacts.is_empty() {
            return Ok(artifacts);
        }
        let is_usual = |child: &PathBuf| {
            is_prefix_folder(&child.file_name().unwrap_or_default().to_string_lossy())
                && child.is_dir()
        };
        if children.iter().any(is_usual) {
            return Ok(vec![Self::Folder(root.to_owned(), None)]);
        }
        match wheels::among(&children)? {
            wheels if wheels.is_empty() => Err(unrecognised(root)),
            wheels => Ok(wheels.into_iter().map(Self::Wheel).collect()),
        }
    }

    /// How much there is to decode.
    pub fn packed_size(&self) -> Option<u64> {
        match self {
            Self::Folder(..) => None,
            Self::Archive(path, _) | Self::Wheel(path) => {
                Some(path.metadata().map_or(0, |m| m.len()))
            }
        }
    }

    pub fn list(&self, skip: Option<&Path>, spool: Option<&Spool>) -> Result<Vec<Listing>> {
        let quota = || {
            let spool = spool.expect("there is a spool if anything is packed");
            spool.quota(self.packed_size().unwrap_or_default())
        };
        let whole = |artifact, files| Listing {
            artifact,
            files,
            unlisted: Vec::new(),
        };
        let (path, artifact, files) = match self {
            Self::Folder(path, artifact) => (path, artifact, walk(path, skip)?),
            Self::Archive(path, artifact) => (
                path,
                artifact,
                tarball::list(path, tarball::decoder(path)?, &quota())?,
            ),
            Self::Wheel(path) => {
                let parts = wheels::list(path, &quota())?.into_iter();
                return Ok(parts
                    .map(|(artifact, files)| whole(Some(artifact), files))
                    .collect());
            }
        };
        Ok(vec![match (self, artifact) {
            (_, Some(_)) => {
                let (files, unlisted) = artifacts::stage(path, files)?;
                Listing {
                    artifact: artifact.clone(),
                    files,
                    unlisted,
                }
            }
            (Self::Archive(..), None) => whole(None, prefix_in(path, files)?),
            _ => whole(None, files),
        }])
    }
}

/// A whole SDK's tarball has the prefix at its top, or in a folder such as `opt/rocm-6.4`.
fn prefix_in(archive: &Path, mut files: Vec<Found>) -> Result<Vec<Found>> {
    let top = |file: &Found| Some(file.path.split_once('/')?.0.to_owned());
    while !files
        .iter()
        .filter_map(top)
        .any(|name| is_prefix_folder(&name))
    {
        let first = files.first().and_then(top);
        let only = first.filter(|name| files.iter().all(|file| top(file).as_ref() == Some(name)));
        files = tarball::below(&only.ok_or_else(|| unrecognised(archive))?, files, |link| {
            Err(tarball::leaves(archive, &format!("its link {}", link.path)))
        })?;
    }
    Ok(files)
}

fn unrecognised(root: &Path) -> Error {
    Error::new(
        root.display(),
        "it is neither an install prefix nor a folder of TheRock artifacts or ROCm wheels",
        "Name the folder that holds lib/, or the one that holds blas_lib_<family> and the like.",
    )
}

/// Lists `root`, less what an earlier build wrote to `out`, which may lie inside it.
fn walk(root: &Path, out: Option<&Path>) -> Result<Vec<Found>> {
    let real_root = root.canonicalize().at(root)?;
    let out = out.and_then(|out| out.canonicalize().ok());
    let out = out.and_then(|out| Some(root.join(out.strip_prefix(&real_root).ok()?)));
    rocwheel_base::walk::walk(root, |path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_ours = rocwheel_wheel::is_distribution(path) || name.starts_with(".rocwheel-");
        is_ours && out.as_deref().is_some_and(|out| path.starts_with(out))
    })
}
