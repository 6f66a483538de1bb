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

/// Names an entry that was passed over. It is an error if one of ROCm's wheels is lost with it,
/// and a warning if a wheel may be.
pub fn unread(path: &Path) -> Finding {
    let finding = |cause: &str, remedy| Code::UnreadInput.at(path.display(), cause, remedy);
    let holds_wheels = || distributions_at(path).is_ok_and(|found| !found.is_empty());
    if path.is_dir() && !temporary::is_temporary(path) && holds_wheels() {
        let cause = "the wheels in this folder are not read";
        finding(cause, "Name it too, if they belong to the release.").as_warning()
    } else if let Some(ending) = after_lost_distribution(path) {
        let cause = "it is named after a wheel, but is not one that can be read";
        // A signature or a backup was never going to become the wheel.
        let is_the_wheel = ending
            .strip_prefix('.')
            .map_or(ending.is_empty(), is_unfinished);
        finding(cause, "Download the wheel again, or remove this.")
            .error_if(is_the_wheel && is_only_one_of_rocms(path))
    } else {
        let finding = finding("it is not a wheel, so it is not read", "Nothing to do.");
        finding.with_severity(Severity::Note)
    }
}

/// Whether downloaders give this ending, less its dot, to a file that is not whole yet.
pub fn is_unfinished(ending: &str) -> bool {
    const ENDINGS: [&str; 8] = [
        "part",
        "partial",
        "filepart",
        "download",
        "crdownload",
        "opdownload",
        "tmp",
        "temp",
    ];
    ENDINGS.contains(&ending)
}

/// What follows the name of a distribution that is not there: `.part` for `x.whl.part` with no
/// `x.whl` beside it, and nothing for a broken link.
fn after_lost_distribution(path: &Path) -> Option<String> {
    let name = file_name(path);
    let lower = name.to_ascii_lowercase();
    [".whl", ".tar.gz"].iter().find_map(|ending| {
        let (stem, rest) = lower.split_once(ending)?;
        let whole = path.with_file_name(format!("{}{ending}", &name[..stem.len()]));
        (is_distribution(&whole) && !whole.is_file()).then(|| rest.to_owned())
    })
}

/// Whether it is named after a distribution of ROCm's that its folder has in no version.
fn is_only_one_of_rocms(path: &Path) -> bool {
    let project = |path: &Path| names::normalized(file_name(path).split('-').next().unwrap_or(""));
    let (own, folder) = (project(path), path.with_file_name("."));
    let others = distributions_at(&folder).unwrap_or_default();
    names::is_rocm(&own) && others.iter().all(|other| project(other) != own)
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listing = fs::read_dir(folder).at(folder)?.map(|e| Ok(e?.path()));
    let mut paths: Vec<_> = listing.collect::<io::Result<_>>().at(folder)?;
    paths.sort();
    Ok(paths)
}
