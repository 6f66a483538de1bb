//! TheRock's artifacts: folders or archives named `<name>_<component>_<target>`, each with a manifest that
//! lists its stage folders. Overlaid, the stages form an install prefix.

use std::path::{Path, PathBuf};

use rocwheel_base::content::Source;
use rocwheel_base::error::{At, Error, Result};
use rocwheel_base::paths;
use rocwheel_base::text;
use serde::Deserialize;

use super::part::Part;
use super::{Artifact, Found, Node};

const MANIFEST: &str = "artifact_manifest.txt";
/// Of two archives of one artifact, the first kind here is read.
const ARCHIVES: [&str; 2] = [".tar.zst", ".tar.xz"];
pub(super) const BUILD_INFO: &str = "share/therock/therock_manifest.json";

pub(super) fn of_archive(path: &Path) -> Option<Artifact> {
    Artifact::parse(unpacked_name(path.file_name()?.to_str()?)?)
}

fn unpacked_name(archive: &str) -> Option<&str> {
    ARCHIVES.iter().find_map(|end| archive.strip_suffix(end))
}

/// The artifacts in `root`, or `root` itself if it is one; none if it is something else.
pub(super) fn find(root: &Path, children: &[PathBuf]) -> Result<Vec<Part>> {
    let itself = [root.to_owned()];
    let candidates = if root.join(MANIFEST).exists() {
        &itself
    } else {
        children
    };
    let mut artifacts = Vec::new();
    for path in candidates {
        let absolute = std::path::absolute(path).at(path)?;
        let name = absolute.file_name().unwrap_or_default().to_string_lossy();
        if let Some(unpacked) = unpacked_name(&name) {
            // CI leaves an archive beside the folder that it was unpacked to.
            let mut forms = [""]
                .iter()
                .chain(&ARCHIVES)
                .map(|end| root.join(format!("{unpacked}{end}")));
            let artifact = Artifact::parse(unpacked);
            if artifact.is_some()
                && forms
                    .find(|form| form.exists())
                    .is_none_or(|form| form == *path)
            {
                artifacts.push(Part::Archive(path.clone(), artifact));
            }
        } else if path.is_dir() {
            match (Artifact::parse(&name), path.join(MANIFEST).exists()) {
                (Some(artifact), true) => {
                    artifacts.push(Part::Folder(path.clone(), Some(artifact)))
                }
                (Some(_), false) => return Err(no_manifest(path)),
                (None, true) => {
                    let cause = "an artifact's name must be <name>_<component>_<target>";
                    return Err(Error::new(
                        path.display(),
                        cause,
                        "Rename it, like blas_lib_gfx110X-dgpu.",
                    ));
                }
                (None, false) => {}
            }
        }
    }
    Ok(artifacts)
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
