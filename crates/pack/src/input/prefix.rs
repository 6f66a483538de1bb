//! Lists an install prefix whose folders may be links, as those of AMD's `/opt/rocm` are.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use rocwheel_base::content::Source;
use rocwheel_base::error::{At, Result};
use rocwheel_base::finding::Code;
use rocwheel_base::paths;

use super::{Found, Node, Remark};

const FOLDERS: [&str; 5] = ["lib", "lib64", "bin", "share", "include"];
/// Every install of AMD's has it.
const VERSION_FOLDER: &str = ".info";

pub(super) fn is_usual_folder(name: &str) -> bool {
    FOLDERS.contains(&name.to_lowercase().as_str())
}

pub(super) fn is_prefix(folder: &Path) -> bool {
    let mut children = fs::read_dir(folder).into_iter().flatten().flatten();
    children
        .any(|child| is_usual_folder(&child.file_name().to_string_lossy()) && child.path().is_dir())
}

/// The install that `root` stands for, if most of its usual folders link into one.
///
/// AMD's packages install into `/opt/rocm/core-10.0`, and link `/opt/rocm/lib` and the rest to it
/// by way of `/etc/alternatives`. Folders such as `.kpack` have no link.
pub(super) fn linked_install(root: &Path) -> Option<PathBuf> {
    let root = root.canonicalize().ok()?;
    let homes: Vec<_> = (FOLDERS.iter().map(|name| root.join(name)))
        .filter_map(|folder| Some(folder.canonicalize().ok()?.parent()?.to_owned()))
        .collect();
    let is_commonest =
        |home: &&PathBuf| 2 * homes.iter().filter(|other| other == home).count() > homes.len();
    let home = homes
        .iter()
        .find(is_commonest)
        .filter(|home| **home != root)?;
    // Any other folder may be a whole disk.
    (home.starts_with(&root) || home.join(VERSION_FOLDER).is_dir()).then(|| home.clone())
}

pub(super) fn list(
    root: &Path,
    out: Option<&Path>,
    remarks: &mut Vec<Remark>,
) -> Result<Vec<Found>> {
    let Some(install) = linked_install(root) else {
        return follow_links(walk(root, out, |_| false)?, out);
    };
    // What `root` has of its own goes on top, but for its links and the other installs.
    let is_not_its_own = |path: &Path| {
        let is_usual = is_usual_folder(&path.file_name().unwrap_or_default().to_string_lossy());
        path.parent() == Some(root) && (path.is_symlink() || (is_prefix(path) && !is_usual))
    };
    let is_other_install = |path: &PathBuf| {
        is_not_its_own(path)
            && !path.is_symlink()
            && !path
                .canonicalize()
                .is_ok_and(|real| install.starts_with(real))
    };
    let children = fs::read_dir(root)
        .at(root)?
        .flatten()
        .map(|child| child.path());
    remarks.extend(children.filter(is_other_install).map(|other| {
        let cause = format!(
            "the prefix links into {}, so this install is not read",
            install.display()
        );
        Code::UnusedInput
            .at(other.display(), cause, "To pack it, name it instead.")
            .into()
    }));
    let mut files = follow_links(walk(&install, out, |_| false)?, out)?;
    files.extend(walk(root, out, is_not_its_own)?);
    Ok(files)
}

/// Puts in what a link leads to, if it is a usual folder on another disk, or if the tree is a view
/// that consists of links, as Spack and Nix make. Any other link that leaves the tree is a mistake.
fn follow_links(files: Vec<Found>, out: Option<&Path>) -> Result<Vec<Found>> {
    let leaves = |file: &Found| matches!(file.node, Node::OutsideLink(_));
    let is_view = 2 * files.iter().filter(|file| leaves(file)).count() > files.len();
    let mut followed = Vec::new();
    // A library's other names stay links, to the first name that leads to it.
    let mut paths_of = HashMap::new();
    for mut file in files {
        let is_followed = leaves(&file) && (is_view || is_usual_folder(&file.path));
        let Some(place) = is_followed
            .then(|| file.origin.canonicalize().ok())
            .flatten()
        else {
            followed.push(file);
            continue;
        };
        if let Some(first) = paths_of.get(&place) {
            file.node = Node::Link(String::clone(first));
        } else if place.is_dir() {
            let inside = walk(&file.origin, out, |_| false)?.into_iter();
            followed.extend(inside.map(|each| below(&file.path, each)));
            paths_of.insert(place, file.path);
            continue;
        } else if place.is_file() {
            file.node = Node::File(Source::stat(&file.origin).at(&file.origin)?);
            if file.path.contains(".so") {
                paths_of.insert(place, file.path.clone());
            }
        }
        followed.push(file);
    }
    Ok(followed)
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

/// Lists `root`, less what is skipped and what an earlier build wrote to `out`, which may lie inside it.
pub(super) fn walk(
    root: &Path,
    out: Option<&Path>,
    is_skipped: impl Fn(&Path) -> bool,
) -> Result<Vec<Found>> {
    let real_root = root.canonicalize().at(root)?;
    let out = out.and_then(|out| out.canonicalize().ok());
    let out = out.and_then(|out| Some(root.join(out.strip_prefix(&real_root).ok()?)));
    rocwheel_base::walk::walk(root, |path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_ours = rocwheel_wheel::is_distribution(path) || name.starts_with(".rocwheel-");
        is_skipped(path) || (is_ours && out.as_deref().is_some_and(|out| path.starts_with(out)))
    })
}
