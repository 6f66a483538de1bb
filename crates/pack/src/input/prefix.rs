//! Lists an install prefix whose folders may be links, as those of AMD's `/opt/rocm` are.

use std::path::{Path, PathBuf};

use rocwheel_base::error::{At, Result};
use rocwheel_base::paths;

use super::{Found, Node};

const FOLDERS: [&str; 5] = ["lib", "lib64", "bin", "share", "include"];

pub(super) fn is_usual_folder(name: &str) -> bool {
    FOLDERS.contains(&name.to_lowercase().as_str())
}

/// The folder that a prefix really is: the one that most of its usual folders link into.
///
/// AMD's packages install into `/opt/rocm/core-10.0`, and link `/opt/rocm/lib` and the rest to it
/// by way of `/etc/alternatives`. Folders such as `.kpack` have no link.
pub(super) fn real_root(root: &Path) -> PathBuf {
    let homes: Vec<_> = (FOLDERS.iter().map(|name| root.join(name)))
        .filter_map(|folder| Some(folder.canonicalize().ok()?.parent()?.to_owned()))
        .collect();
    let is_commonest = |home: &&PathBuf| {
        let count = homes.iter().filter(|other| other == home).count();
        count > 1 && count * 2 > homes.len()
    };
    let linked = homes.iter().find(is_commonest);
    let linked = linked.filter(|home| root.canonicalize().is_ok_and(|root| root != **home));
    linked.map_or(root.to_owned(), PathBuf::clone)
}

/// The real prefix's files, and those of any usual folder of `root` that lies elsewhere.
pub(super) fn list(root: &Path, skip: Option<&Path>) -> Result<Vec<Found>> {
    let real = real_root(root);
    let mut files = walk(&real, skip)?;
    let real = real.canonicalize().at(&real)?;
    for name in FOLDERS {
        let folder = root.join(name);
        let lies_elsewhere = |place: PathBuf| place.is_dir() && place.parent() != Some(&real);
        if folder.canonicalize().is_ok_and(lies_elsewhere) && !leads_into_a_sibling(&folder, &real)
        {
            files.retain(|file| file.path != name);
            files.extend(
                walk(&folder, skip)?
                    .into_iter()
                    .map(|file| below(name, file)),
            );
        }
    }
    Ok(files)
}

/// Such as `lib64 -> lib/x86_64-linux-gnu`, whose files are listed already.
fn leads_into_a_sibling(folder: &Path, real_root: &Path) -> bool {
    let place = folder.canonicalize().unwrap_or_default();
    FOLDERS
        .iter()
        .any(|name| place.starts_with(real_root.join(name)))
}

/// A file of a folder that was listed by itself, as it lies in the prefix.
pub(crate) fn below(folder: &str, file: Found) -> Found {
    let path = paths::join(folder, &file.path);
    let node = match file.node {
        Node::Link(target) => Node::Link(paths::join(folder, &target)),
        Node::OutsideLink(target) if target.is_relative() => {
            paths::resolve(paths::parent(&path), &target.to_string_lossy())
                .map_or(Node::OutsideLink(target), Node::Link)
        }
        node => node,
    };
    Found { path, node, ..file }
}

/// Lists `root`, less what an earlier build wrote to `out`, which may lie inside it.
pub(super) fn walk(root: &Path, out: Option<&Path>) -> Result<Vec<Found>> {
    let real_root = root.canonicalize().at(root)?;
    let out = out.and_then(|out| out.canonicalize().ok());
    let out = out.and_then(|out| Some(root.join(out.strip_prefix(&real_root).ok()?)));
    rocwheel_base::walk::walk(root, |path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_ours = rocwheel_wheel::is_distribution(path) || name.starts_with(".rocwheel-");
        is_ours && out.as_deref().is_some_and(|out| path.starts_with(out))
    })
}
