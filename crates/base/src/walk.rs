//! Lists a folder in a fixed order, without following links.

use std::cell::LazyCell;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::content::Source;
use crate::error::{At, Error, Result};
use crate::paths;

pub const MAX_DEPTH: usize = 64;
pub const MAX_FILES: usize = 2_000_000;

/// A longer listing is first counted, since the longest would take a gigabyte before it was refused.
const COUNT_FROM: usize = 250_000;

pub const UNREADABLE: &str = "this user may not read the folder";

#[derive(Debug, Clone)]
pub enum Node {
    File(Source),
    /// A link to this path in the same tree.
    Link(String),
    /// A link that leaves the tree.
    OutsideLink(PathBuf),
    /// Something that no wheel can hold, and why.
    Unpackable(&'static str),
}

#[derive(Debug)]
pub struct Found {
    pub path: String,
    pub origin: PathBuf,
    pub node: Node,
}

/// Everything below `root` except folders, and except what `is_skipped` accepts.
pub fn walk(root: &Path, is_skipped: impl Fn(&Path) -> bool) -> Result<Vec<Found>> {
    let real_root = root.canonicalize().at(root)?;
    let walker = WalkDir::new(root)
        .min_depth(1)
        .sort_by_file_name()
        .into_iter();
    let has_too_many = LazyCell::new(|| {
        let all = WalkDir::new(root).min_depth(1).into_iter();
        let all = all
            .filter_entry(|entry| !is_skipped(entry.path()))
            .flatten();
        all.filter(|entry| !entry.file_type().is_dir())
            .nth(MAX_FILES)
            .is_some()
    });
    let mut found = Vec::new();
    for entry in walker.filter_entry(|entry| !is_skipped(entry.path())) {
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) => {
                found.push(unreadable(root, error)?);
                continue;
            }
        };
        if entry.depth() > MAX_DEPTH || (found.len() >= COUNT_FROM && *has_too_many) {
            let cause = format!("it has over {MAX_FILES} files or {MAX_DEPTH} levels of folders");
            return Err(Error::new(
                root.display(),
                cause,
                "Name the ROCm folder itself.",
            ));
        }
        if !entry.file_type().is_dir() {
            let relative = entry.path().strip_prefix(root).expect("walked from root");
            let path = slashed(relative);
            let node = match relative.to_str() {
                None => Node::Unpackable("its name is not UTF-8"),
                Some(_) => node(&entry, &path, &real_root)?,
            };
            let origin = entry.into_path();
            found.push(Found { path, origin, node });
        }
    }
    Ok(found)
}

/// A system's /usr has folders that only their owners may read. Whoever needs one must say so.
fn unreadable(root: &Path, error: walkdir::Error) -> Result<Found> {
    let origin = error.path().unwrap_or(root).to_owned();
    let error = io::Error::from(error);
    match origin.strip_prefix(root).map(slashed) {
        Ok(path) if !path.is_empty() && error.kind() == ErrorKind::PermissionDenied => Ok(Found {
            path,
            origin,
            node: Node::Unpackable(UNREADABLE),
        }),
        _ => Err(Error::io(&origin, error)),
    }
}

fn node(entry: &DirEntry, path: &str, real_root: &Path) -> Result<Node> {
    let origin = entry.path();
    Ok(if let Some(node) = unpackable_name(path) {
        node
    } else if entry.file_type().is_file() {
        Node::File(Source::stat(origin).at(origin)?)
    } else if entry.file_type().is_symlink() {
        let target = fs::read_link(origin).at(origin)?;
        let by_name = (target.is_relative())
            .then(|| paths::resolve(paths::parent(path), &slashed(&target)))
            .flatten();
        // An absolute link, or one by way of /etc/alternatives, may still end inside the tree.
        let on_disk = || {
            Some(slashed(
                origin.canonicalize().ok()?.strip_prefix(real_root).ok()?,
            ))
        };
        by_name
            .or_else(on_disk)
            .map_or(Node::OutsideLink(target), Node::Link)
    } else {
        Node::Unpackable("it is a pipe, socket or device")
    })
}

pub fn unpackable_name(path: &str) -> Option<Node> {
    paths::uninstallable(path).map(Node::Unpackable)
}

fn slashed(path: &Path) -> String {
    let parts = path.components().map(Component::as_os_str);
    parts
        .map(|part| part.to_string_lossy())
        .collect::<Vec<_>>()
        .join("/")
}
