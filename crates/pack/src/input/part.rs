//! What an INPUT turns out to consist of: pieces that can be listed apart, and so in parallel.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rocwheel_base::error::{At, Error, Result};
use rocwheel_base::finding::Code;
use rocwheel_base::{paths, text};
use rocwheel_model::layout::Layout;
use rocwheel_model::manifest::Manifest;
use rocwheel_wheel::Identity;

use super::spool::Spool;
use super::{Artifact, Found, Node, Remark, artifacts, prefix, siblings, tarball, wheels};

#[derive(Debug)]
pub(super) enum Part {
    /// An artifact, or with `None` an install prefix.
    Folder(PathBuf, Option<Artifact>),
    Archive(PathBuf, Option<Artifact>),
    Wheel(PathBuf),
    /// An archive that is only compared with the folder beside it.
    Unpacked {
        archive: PathBuf,
        folder: PathBuf,
        artifact: Artifact,
    },
    /// Something else in a folder of artifacts, with the names of those that are read.
    Stray {
        path: PathBuf,
        read: Arc<[String]>,
    },
    Unread(Remark),
}

#[derive(Default)]
pub(super) struct Listing {
    /// A wheel has two: its licences, and then its payload.
    pub groups: Vec<Files>,
    pub unlisted: Vec<PathBuf>,
    pub remarks: Vec<Remark>,
    /// What it says that it is, if it is a wheel.
    pub identity: Option<Identity>,
    /// Set if it is a wheel that rocwheel built.
    pub manifest: Option<Manifest>,
}

/// Files by their paths in the install prefix.
pub(super) struct Files {
    pub artifact: Option<Artifact>,
    pub files: Vec<Found>,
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
            wheels => Ok(Vec::from_iter(children.into_iter().map(|path| {
                if wheels.contains(&path) {
                    Self::Wheel(path)
                } else if rocwheel_wheel::is_distribution(&path) && path.is_file() {
                    Self::Unread(siblings::note(&path, "it is not one of ROCm's wheels").into())
                } else {
                    Self::Unread(rocwheel_wheel::unread(&path).into())
                }
            }))),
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

    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Folder(path, _) | Self::Archive(path, _) | Self::Wheel(path) => Some(path),
            Self::Unpacked { archive, .. } => Some(archive),
            Self::Stray { .. } | Self::Unread(_) => None,
        }
    }

    pub fn needs_spool(&self) -> bool {
        matches!(self, Self::Archive(..) | Self::Wheel(_))
    }

    /// How much there is to decode.
    pub fn packed_size(&self) -> u64 {
        let metadata = self.path().and_then(|path| path.metadata().ok());
        metadata
            .filter(fs::Metadata::is_file)
            .map_or(0, |file| file.len())
    }

    pub fn list(
        &self,
        skip: Option<&Path>,
        spool: Option<&Spool>,
        layout: &Layout,
    ) -> Result<Listing> {
        let quota = || {
            let spool = spool.expect("there is a spool if anything is packed");
            spool.quota(self.packed_size())
        };
        let mut listing = Listing::default();
        let remarks = &mut listing.remarks;
        let (path, artifact, mut files) = match self {
            Self::Folder(path, None) => (path, &None, prefix::list(path, skip, remarks)?),
            Self::Folder(path, artifact) => (path, artifact, prefix::walk(path, skip, |_| false)?),
            Self::Archive(path, artifact) => {
                let stream = tarball::decoder(path)?;
                siblings::verify_checksum(path)?;
                let files = tarball::list(path, stream, &quota())?;
                if artifact.is_some()
                    && (artifacts::is_therocks(path) || artifacts::has_manifest(&files))
                {
                    (path, artifact, files)
                } else {
                    (path, &None, prefix_in(path, files, remarks)?)
                }
            }
            Self::Wheel(path) => return wheels::list(path, &quota()),
            Self::Unpacked {
                archive,
                folder,
                artifact,
            } => {
                remarks.push(siblings::compare(archive, folder, artifact)?);
                return Ok(listing);
            }
            Self::Stray { path, read } => {
                remarks.push(siblings::stray(path, read, layout));
                return Ok(listing);
            }
            Self::Unread(remark) => {
                remarks.push(remark.clone());
                return Ok(listing);
            }
        };
        if artifact.is_some() {
            (files, listing.unlisted) = artifacts::stage(path, files)?;
        }
        if files.is_empty() && artifact.as_ref().is_some_and(Artifact::is_shipped) {
            listing.remarks.push(empty(path));
            return Ok(listing);
        }
        let artifact = artifact.clone();
        listing.groups.push(Files { artifact, files });
        Ok(listing)
    }
}

/// TheRock writes every component, even one with no files, so this may well be sound.
fn empty(artifact: &Path) -> Remark {
    let cause = "it has no files in the folders that its manifest lists";
    let remedy = "If it should have some, fetch or unpack it again.";
    Code::UnusedInput
        .at(artifact.display(), cause, remedy)
        .into()
}

/// A whole SDK's tarball has the prefix at its top, or in a folder such as `opt/rocm-6.4`.
fn prefix_in(
    archive: &Path,
    mut files: Vec<Found>,
    remarks: &mut Vec<Remark>,
) -> Result<Vec<Found>> {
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
        let only = only.ok_or_else(|| unrecognised(archive, None))?;
        remarks.extend(outside(archive, &only, &files));
        files = tarball::below(&only, files, |link| {
            Err(tarball::leaves(archive, &format!("its link {}", link.path)))
        })?;
    }
    Ok(files)
}

/// Counts the files that lie beside the prefix. The links there only lead into it.
fn outside(archive: &Path, prefix: &str, files: &[Found]) -> Option<Remark> {
    let mut counts = BTreeMap::<&str, usize>::new();
    for Found { path, node, .. } in files {
        if paths::below(prefix, path).is_none() && !matches!(node, Node::Link(_)) {
            let folder = path.split_once('/').map_or(".", |(top, _)| top);
            *counts.entry(folder).or_default() += 1;
        }
    }
    let counts = text::list(
        counts
            .iter()
            .map(|(folder, count)| format!("{count} in {folder}")),
    );
    let cause = format!("its prefix is {prefix}, so its other files are not read: {counts}");
    let remedy = "To pack them, unpack it and name their folder too.";
    (!counts.is_empty()).then(|| {
        Code::UnusedInput
            .at(archive.display(), cause, remedy)
            .into()
    })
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
