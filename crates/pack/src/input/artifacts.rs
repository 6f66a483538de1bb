//! TheRock's artifacts: folders or archives named `<name>_<component>_<target>`, each with a manifest that
//! lists its stage folders. Overlaid, the stages form an install prefix.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rocwheel_base::content::Source;
use rocwheel_base::error::{At, Error, Result};
use rocwheel_base::paths;
use rocwheel_base::text;
use serde::Deserialize;

use super::part::Part;
use super::{Artifact, Found, Node, prefix, siblings, tarball};

const MANIFEST: &str = "artifact_manifest.txt";
/// Of two archives of one artifact, the first kind here is read.
const ARCHIVES: [&str; 5] = [".tar.zst", ".tar.xz", ".tar.gz", ".tgz", ".tar"];
pub(super) const BUILD_INFO: &str = "share/therock/therock_manifest.json";

pub(super) fn of_archive(path: &Path) -> Option<Artifact> {
    Artifact::parse(unpacked_name(path.file_name()?.to_str()?)?)
}

fn unpacked_name(archive: &str) -> Option<&str> {
    ARCHIVES.iter().find_map(|end| archive.strip_suffix(end))
}

/// Whether a file has an ending that TheRock gives its archives. Any other may hold a whole SDK.
pub(super) fn is_therocks(archive: &Path) -> bool {
    let name = archive.to_string_lossy();
    ARCHIVES[..2].iter().any(|end| name.ends_with(end))
}

pub(super) fn has_manifest(files: &[Found]) -> bool {
    files.iter().any(|file| file.path == MANIFEST)
}

pub(super) fn are_in(folder: &Path) -> bool {
    let mut children = fs::read_dir(folder).into_iter().flatten().flatten();
    children
        .any(|child| of_archive(&child.path()).is_some() || child.path().join(MANIFEST).exists())
}

/// The artifacts in `root` and then its other entries, or `root` itself if it is an artifact; none
/// if it is something else.
pub(super) fn find(root: &Path, children: &[PathBuf]) -> Result<Vec<Part>> {
    if root.join(MANIFEST).exists() {
        return Ok(vec![Part::Folder(root.to_owned(), of_folder(root)?)]);
    }
    let (mut parts, mut names, mut used) = (Vec::new(), Vec::new(), HashSet::new());
    for path in children {
        let name = path.file_name().and_then(OsStr::to_str).unwrap_or_default();
        let unpacked = unpacked_name(name).unwrap_or(name);
        let part = if unpacked == name && path.is_dir() {
            of_folder(path)?.map(|artifact| Part::Folder(path.clone(), Some(artifact)))
        } else if siblings::without_copy_number(unpacked) != unpacked {
            None
        } else {
            of_archive(path).and_then(|artifact| archive(path, &root.join(unpacked), artifact))
        };
        if let Some(Part::Archive(..)) = part {
            used.extend(siblings::checksums_of(path).map(|(file, _)| file));
        }
        if let Some(part) = part {
            parts.push(part);
            names.push(unpacked.to_owned());
            used.insert(path.clone());
        }
    }
    let is_doubtful = |part: &Part| matches!(part, Part::Archive(path, _) if !is_therocks(path));
    if parts.is_empty() || (parts.iter().all(is_doubtful) && prefix::is_prefix(root)) {
        return Ok(Vec::new());
    }
    let strays = children.iter().filter(|path| !used.contains(*path));
    let read = Arc::<[String]>::from(names);
    parts.extend(strays.map(|path| Part::Stray {
        path: path.clone(),
        read: read.clone(),
    }));
    Ok(parts)
}

/// `None` if it is no artifact, or if another form of the artifact makes this one of no use.
fn archive(path: &Path, folder: &Path, artifact: Artifact) -> Option<Part> {
    let mut forms = ARCHIVES
        .iter()
        .map(|end| folder.with_added_extension(&end[1..]));
    if forms
        .find(|form| form.exists())
        .is_some_and(|first| first != path)
    {
        return None;
    }
    // CI leaves an archive beside the folder that it was unpacked to.
    match folder.is_dir() {
        true => artifact.is_shipped().then(|| Part::Unpacked {
            archive: path.to_owned(),
            folder: folder.to_owned(),
            artifact,
        }),
        // `unit_test_logs.tar.gz` is named like one too.
        false => (is_therocks(path) || tarball::has_file_named(path, MANIFEST).unwrap_or(false))
            .then(|| Part::Archive(path.to_owned(), Some(artifact))),
    }
}

fn of_folder(path: &Path) -> Result<Option<Artifact>> {
    let absolute = std::path::absolute(path).at(path)?;
    let name = absolute.file_name().unwrap_or_default().to_string_lossy();
    match (Artifact::parse(&name), path.join(MANIFEST).exists()) {
        (Some(_), false) => Err(no_manifest(path)),
        (None, true) => Err(Error::new(
            path.display(),
            "an artifact's name must be <name>_<component>_<target>",
            "Rename it, like blas_lib_gfx110X-dgpu.",
        )),
        (artifact, _) => Ok(artifact),
    }
}

/// Makes an artifact's files relative to their stage folders, and sets apart those in none.
pub(super) fn stage(folder: &Path, files: Vec<Found>) -> Result<(Vec<Found>, Vec<PathBuf>)> {
    let manifest = files.iter().find(|file| file.path == MANIFEST);
    let stages = match manifest.map(|file| &file.node) {
        Some(Node::File(source)) => read_stages(source)?,
        _ => return Err(no_manifest(folder)),
    };
    let unstage = |path: &str| {
        let mut stages = stages.iter().enumerate();
        stages.find_map(|(order, stage)| Some((order, paths::below(stage, path)?.to_owned())))
    };
    let (mut staged, mut unlisted) = (Vec::new(), Vec::new());
    for Found { path, origin, node } in files.into_iter().filter(|file| file.path != MANIFEST) {
        let Some((order, path)) = unstage(&path) else {
            unlisted.push(origin);
            continue;
        };
        let node = match node {
            Node::Link(target) if stages.contains(&target) => Node::Link(String::new()),
            Node::Link(target) => match unstage(&target) {
                Some((_, target)) => Node::Link(target),
                None => Node::OutsideLink(folder.join(target)),
            },
            node => node,
        };
        staged.push((order, Found { path, origin, node }));
    }
    staged.sort_by_key(|(order, _)| *order);
    Ok((staged.into_iter().map(|(_, file)| file).collect(), unlisted))
}

fn no_manifest(artifact: &Path) -> Error {
    let cause = format!("this artifact has no {MANIFEST}");
    Error::new(artifact.display(), cause, "Fetch or unpack it again.")
}

fn read_text(source: &Source) -> Result<String> {
    text::read(&source.path).map_err(|error| error.about(source.origin()))
}

fn read_stages(manifest: &Source) -> Result<Vec<String>> {
    let text = read_text(manifest)?;
    let lines = text
        .lines()
        .zip(1..)
        .filter(|(line, _)| !line.trim().is_empty());
    lines
        .map(|(line, number)| {
            let stage = paths::from_typed(line).filter(|path| !path.contains(char::is_control));
            stage.ok_or_else(|| {
                Error::new(
                    format!("{}:{number}", manifest.origin().display()),
                    format!("{line:?} is not a folder inside the artifact"),
                    "List one relative folder on each line.",
                )
            })
        })
        .collect()
}

pub(super) fn read_json<T>(
    source: &Source,
    parse: impl Fn(&[u8]) -> serde_json::Result<T>,
) -> Result<T> {
    let remedy = "Correct it, or fetch the base artifact again.";
    parse(read_text(source)?.as_bytes())
        .map_err(|error| Error::new(source.origin().display(), error, remedy))
}

#[derive(Deserialize)]
pub(super) struct BuildInfo {
    #[serde(default)]
    flags: serde_json::Map<String, serde_json::Value>,
    pub rocm_version: Option<String>,
}

impl BuildInfo {
    pub fn is_split_by_device(&self) -> bool {
        self.flags.get("KPACK_SPLIT_ARTIFACTS") == Some(&true.into())
    }
}
