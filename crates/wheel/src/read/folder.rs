//! What a folder of wheels holds: the distributions, and whatever else must then be named.

use std::path::{Path, PathBuf};
use std::{fs, io};

use rocwheel_base::error::{At, Result};
use rocwheel_base::finding::{Code, Finding, Severity};
use rocwheel_base::temporary;
use rocwheel_model::names;

use super::file_name;

pub fn is_distribution(path: &Path) -> bool {
    let name = file_name(path);
    let sdist = name
        .strip_suffix(".tar.gz")
        .and_then(|stem| stem.rsplit_once('-'));
    name.ends_with(".whl") || sdist.is_some_and(|(name, _)| names::same(name, names::SELECTOR))
}

fn is_readable(path: &Path) -> bool {
    path.is_file() && is_distribution(path)
}

/// The distribution that `path` is, or those directly in it.
pub fn distributions_at(path: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = match path.metadata().at(path)?.is_dir() {
        true => entries(path)?,
        false => vec![path.to_owned()],
    };
    paths.retain(|path| is_readable(path));
    Ok(paths)
}

/// What the folders among `paths` hold that is neither a distribution nor itself among `paths`.
pub fn other_entries(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut others = Vec::new();
    for folder in paths.iter().filter(|path| path.is_dir()) {
        others.extend(entries(folder)?);
    }
    others.retain(|path| !is_readable(path) && !paths.iter().any(|named| named.starts_with(path)));
    Ok(others)
}

/// Names an entry that was passed over. It is a warning if a wheel may be lost with it.
pub fn unread(path: &Path) -> Finding {
    let finding = |cause: &str, remedy| Code::UnreadInput.at(path.display(), cause, remedy);
    let holds_wheels = || distributions_at(path).is_ok_and(|found| !found.is_empty());
    if path.is_dir() && !temporary::is_temporary(path) && holds_wheels() {
        let cause = "the wheels in this folder are not read";
        finding(cause, "Name it too, if they belong to the release.").as_warning()
    } else if is_lost_distribution(path) {
        let cause = "it is named after a wheel, but is not one that can be read";
        finding(cause, "Download the wheel again, or remove this.").as_warning()
    } else {
        let finding = finding("it is not a wheel, so it is not read", "Nothing to do.");
        finding.with_severity(Severity::Note)
    }
}

/// Such as `x.whl.part` with no `x.whl` beside it, or a broken link.
fn is_lost_distribution(path: &Path) -> bool {
    let name = file_name(path);
    let lower = name.to_ascii_lowercase();
    [".whl", ".tar.gz"].iter().any(|ending| {
        lower.find(ending).is_some_and(|start| {
            let whole = path.with_file_name(format!("{}{ending}", &name[..start]));
            is_distribution(&whole) && !whole.is_file()
        })
    })
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listing = fs::read_dir(folder).at(folder)?.map(|e| Ok(e?.path()));
    let mut paths: Vec<_> = listing.collect::<io::Result<_>>().at(folder)?;
    paths.sort();
    Ok(paths)
}
