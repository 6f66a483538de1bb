//! An `index.json` that is damaged, or an old copy, may still parse. So it is held against the
//! other signs of what is published: its own links, the HTML page, and the files in its folder.

use std::collections::BTreeSet;
use std::path::Path;

use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::text;
use rocwheel_model::names;
use rocwheel_wheel::{FileName, distributions_at};

use super::listing::Listing;
use super::offer::Offer;
use super::project::{self, HTML_PAGE, JSON_PAGE, Project};

pub(super) const MEND: &str = "Run `rocwheel index` again on the release, to mend it.";

/// Installers take a file's name from its link.
pub(super) fn astray_link(folder: &Path, listing: &Listing) -> Option<Finding> {
    (!listing.is_linked_by_its_name()).then(|| {
        Code::DamagedIndex.at(
            folder.join(JSON_PAGE).display(),
            format!("its entry {} links to {}", listing.filename, listing.url),
            "Restore this page, or correct that entry.",
        )
    })
}

/// The links that go when the HTML page is written anew. An offered file may have a new one.
pub(super) fn dropped_links(folder: &Path, project: &Project, offers: &[Offer]) -> Option<Finding> {
    let kept = links_in(&project.html());
    let mut dropped = links_in(&project::read_html(folder)?);
    dropped.retain(|link| !kept.contains(link) && !offers.iter().any(|it| is_to(link, &it.sha256)));
    let cause = format!(
        "it has links that {JSON_PAGE} lacks, which are not kept: {}",
        text::sample(&Vec::from_iter(&dropped), 2)
    );
    let remedy = format!(
        "Unless you edited those entries, or only this page was damaged, restore {JSON_PAGE} and \
         run this again."
    );
    let finding = Code::DamagedIndex.at(folder.join(HTML_PAGE).display(), cause, remedy);
    (!dropped.is_empty()).then(|| finding.as_warning())
}

/// A plain server gives installers only the HTML page.
pub(super) fn missing_link(folder: &Path, project: &Project, listing: &Listing) -> Option<Finding> {
    let fault =
        |cause: String| Code::DamagedIndex.at(folder.join(HTML_PAGE).display(), cause, MEND);
    let Some(html) = project::read_html(folder) else {
        return Some(fault("it is not here, or cannot be read".to_owned()).as_warning());
    };
    let (wanted, found) = (links_in(&project.html()), links_in(&html));
    let mut missing = wanted.difference(&found);
    (missing.any(|link| is_to(link, &listing.hashes.sha256)))
        .then(|| fault(format!("it lacks the link to {}", listing.filename)))
}

/// The files in a project's folder that installers cannot find. `project` is `None` if the folder
/// has no pages.
pub(super) fn unlisted_files(folder: &Path, project: Option<&Project>) -> Option<Finding> {
    let name = folder.file_name()?.to_str()?;
    let paths = distributions_at(folder).ok()?;
    let files = paths.iter().filter_map(|path| path.file_name()?.to_str());
    let unlisted = Vec::from_iter(files.filter(|file| {
        FileName::parse(file).is_some_and(|it| names::same(it.distribution, name))
            && project.is_none_or(|project| project.listing(file).is_none())
    }));
    let cause = format!("no page lists {}", text::sample(&unlisted, 2));
    let remedy = format!(
        "Restore the {JSON_PAGE} that did, or name the files to publish them. Delete retired ones."
    );
    let finding = Code::DamagedIndex.at(folder.display(), cause, remedy);
    (!unlisted.is_empty()).then(|| finding.as_warning())
}

/// Each is `URL#sha256=HASH`. An older rocwheel escaped the slashes.
fn links_in(html: &str) -> BTreeSet<String> {
    let anchors = html.split("<a href=\"").skip(1);
    let links = anchors.filter_map(|rest| Some(rest.split_once('"')?.0));
    links.map(|link| link.replace("&#x2f;", "/")).collect()
}

fn is_to(link: &str, sha256: &str) -> bool {
    link.ends_with(&format!("#sha256={sha256}"))
}
