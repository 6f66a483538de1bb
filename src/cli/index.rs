use std::fmt::Write as _;
use std::io::{self, Write as _};
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use rocwheel_base::error::Result;
use rocwheel_base::finding::Finding;
use rocwheel_base::text;

use super::{on_threads, output, parse_jobs};
use crate::index::{BaseUrl, Destination, Publication, newest_release, publish};

/// Add wheels to a static package index that pip and uv can use from any web server
#[derive(Args)]
#[command(after_help = "Examples:
  rocwheel index dist --out site/simple
  rocwheel index dist --out site/simple --base-url https://cdn.example.org/rocm --files upload
  pip install --index-url https://example.org/simple 'rocm[libraries]'")]
pub struct Index {
    /// Folders of wheels, or wheels. Separate jobs' folders are merged
    #[arg(required = true, value_name = "DIST")]
    dist: Vec<PathBuf>,

    /// The index, which is created, added to or mended
    #[arg(long, value_name = "DIR")]
    out: PathBuf,

    /// Link to the wheels in the folder at this URL, and keep only pages in the index
    #[arg(long, value_name = "URL")]
    base_url: Option<BaseUrl>,

    /// Gather here what is to be uploaded to that URL, with metadata and provenance. It may be DIST
    #[arg(long, value_name = "DIR", requires = "base_url")]
    files: Option<PathBuf>,

    /// Threads to use [default: one for each core]
    #[arg(long, short, value_name = "N", value_parser = parse_jobs)]
    jobs: Option<NonZeroUsize>,
}

impl Index {
    pub fn run(self, json: bool) -> Result<bool> {
        let destination = Destination {
            index: self.out,
            base_url: self.base_url,
            files: self.files,
        };
        let publication = on_threads(self.jobs, || publish(&self.dist, &destination))?;
        if json {
            output::json(publication.is_published(), &publication);
        } else {
            let findings = output::findings(&publication.findings);
            output::print(&(findings + &closing(&publication, &destination)));
        }
        Ok(publication.is_published())
    }
}

fn closing(publication: &Publication, destination: &Destination) -> String {
    if !publication.is_published() {
        return "Nothing was published.\n".to_owned();
    }
    let mut lines = String::new();
    let mut say = |line: String| _ = writeln!(lines, "{}", output::inert(&line));
    let files = |names: &[String]| text::count(names.len(), "file");
    for path in &publication.mended {
        say(format!("Mended {path}"));
    }
    if !publication.absent.is_empty() {
        let absent = text::sample(&publication.absent, 1);
        say(format!("Listed, but not here to be verified: {absent}."));
    }
    let (index, unchanged) = (destination.index.display(), publication.unchanged.len());
    let added = files(&publication.added);
    say(format!(
        "Added {added} to {index}; it had {unchanged} already."
    ));
    if !publication.moved.is_empty() {
        say(format!(
            "Changed the link to {}.",
            files(&publication.moved)
        ));
    }
    if !publication.signatures.is_empty() {
        let signatures = files(&publication.signatures);
        say(format!("Added {signatures} of signatures or attestations."));
    }
    if let Some(url) = &destination.base_url {
        let what = match &destination.files {
            Some(folder) => format!("the files in {}", folder.display()),
            None => "the wheels and their signatures".to_owned(),
        };
        say(format!("Upload {what} to {url} before the pages."));
    }
    lines
}

/// Replaces each index among the paths with the files of its newest release, and says which that is.
/// The findings are about the indexes themselves.
pub(super) fn resolve(paths: &[PathBuf]) -> Result<(Vec<PathBuf>, Vec<Finding>)> {
    let (mut resolved, mut findings) = (Vec::new(), Vec::new());
    for path in paths {
        let Some(release) = newest_release(path)? else {
            resolved.push(path.clone());
            continue;
        };
        let (index, version) = (path.display(), release.version);
        let line = format!("The newest release in {index} is {version}.");
        let _ = writeln!(io::stderr(), "{}", output::inert(&line));
        resolved.extend(release.files);
        findings.extend(release.findings);
    }
    Ok((resolved, findings))
}
