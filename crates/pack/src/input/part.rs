//! What an INPUT turns out to consist of: pieces that can be listed apart, and so in parallel.

use std::fs;
use std::path::{Path, PathBuf};

use rocwheel_base::error::{At, Error, Result};
use rocwheel_base::paths;

use super::spool::Spool;
use super::{Artifact, Found, Node, artifacts, prefix, tarball, wheels};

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
        if prefix::is_prefix(root) {
            return Ok(vec![Self::Folder(root.to_owned(), None)]);
        }
        match wheels::among(&children)? {
            wheels if wheels.is_empty() => Err(unrecognised(
                root,
                children.iter().rfind(|child| prefix::is_prefix(child)),
            )),
            wheels => Ok(wheels.into_iter().map(Self::Wheel).collect()),
        }
    }

    /// The absolute paths by which a prefix's own files may name it.
    pub fn locations(&self) -> Vec<String> {
        let Self::Folder(root, None) = self else {
            return Vec::new();
        };
        let real = prefix::linked_install(root).or(root.canonicalize().ok());
        let places = [std::path::absolute(root).ok(), real].into_iter().flatten();
        let mut places: Vec<_> = places
            .map(|path| path.to_string_lossy().trim_end_matches('/').to_owned())
            .collect();
        // A distribution's packages, unpacked somewhere else.
        if places.iter().any(|place| place.ends_with("/usr")) {
            places.push("/usr".to_owned());
        }
        places.retain(|place| !place.is_empty());
        places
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
            Self::Folder(path, None) => (path, &None, prefix::list(path, skip)?),
            Self::Folder(path, artifact) => (path, artifact, prefix::walk(path, skip, |_| false)?),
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
    let linked_home = |file: &Found| match &file.node {
        Node::Link(target) if file.path == "lib" => Some(paths::parent(target).to_owned()),
        _ => None,
    };
    while !files
        .iter()
        .filter_map(top)
        .any(|name| prefix::is_usual_folder(&name))
    {
        let first = files.first().and_then(top);
        let only = first.filter(|name| files.iter().all(|file| top(file).as_ref() == Some(name)));
        let target_of = |path: &str| match &files.iter().find(|file| file.path == path)?.node {
            Node::Link(target) => Some(target.as_str()),
            _ => None,
        };
        let home = files
            .iter()
            .find_map(linked_home)
            .and_then(|home| paths::through_links(&home, target_of));
        let only = only.or(home.filter(|home| !home.is_empty()));
        files = tarball::below(
            &only.ok_or_else(|| unrecognised(archive, None))?,
            files,
            |link| Err(tarball::leaves(archive, &format!("its link {}", link.path))),
        )?;
    }
    Ok(files)
}

/// `inner` is a prefix one level down.
fn unrecognised(root: &Path, inner: Option<&PathBuf>) -> Error {
    let remedy = match inner {
        Some(inner) => format!(
            "Name the folder that holds lib/, such as {}.",
            inner.display()
        ),
        None => {
            "Name the folder that holds lib/, or the one that holds blas_lib_<family> and the like."
                .to_owned()
        }
    };
    let cause = "it is neither an install prefix nor a folder of TheRock artifacts or ROCm wheels";
    Error::new(root.display(), cause, remedy)
}
