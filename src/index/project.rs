//! The pages. A JSON one (PEP 691) is also the record of what is published, so adding to an index
//! needs its pages but not its wheels.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use pep440_rs::Version;
use rocwheel_base::error::{At, Error, Result};
use rocwheel_base::text;
use rocwheel_wheel::{FileName, Identity, release_of};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::listing::{Listing, is_same_name};
use crate::html;

const SCHEMA_KEY: &str = "_rocwheel-schema";
const PLAIN_SCHEMA: u32 = 1;
/// For a page that links to signatures. A reader of schema 1 would drop those links from the HTML.
const SIGNED_SCHEMA: u32 = 2;
/// Room for 20,000 files.
const MAX_PAGE_MIB: u64 = 16;
pub(super) const JSON_PAGE: &str = "index.json";
pub(super) const LOCK: &str = ".rocwheel-lock";
pub(super) const HTML_PAGE: &str = "index.html";
const TEMPLATE: &str = include_str!("../../templates/index.html");

/// By name.
pub(super) type Projects = BTreeMap<String, Project>;
/// A folder's pages, each with its file name.
pub(super) type Pages = [(&'static str, String); 2];

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Project {
    meta: Meta,
    name: String,
    versions: Vec<Version>,
    pub files: Vec<Listing>,
    /// Whatever an administrator has added.
    #[serde(flatten)]
    other: Map<String, Value>,
}

#[derive(Deserialize)]
struct Root {
    projects: Vec<Named>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

#[derive(Debug, Serialize, Deserialize)]
struct Meta {
    #[serde(rename = "api-version")]
    api_version: Version,
    /// PEP 700 leaves keys with a leading underscore to the index.
    #[serde(rename = "_rocwheel-schema")]
    schema: u32,
    #[serde(flatten)]
    other: Map<String, Value>,
}

impl Default for Meta {
    fn default() -> Self {
        Self {
            api_version: Version::new([1, 1]),
            schema: PLAIN_SCHEMA,
            other: Map::new(),
        }
    }
}

impl Project {
    pub fn new(name: &str) -> Self {
        Self {
            meta: Meta::default(),
            name: name.to_owned(),
            versions: Vec::new(),
            files: Vec::new(),
            other: Map::new(),
        }
    }

    fn read(index: &Path, name: &str) -> Result<Self> {
        let page = index.join(name).join(JSON_PAGE);
        let remedy = "Restore this page, or publish the wheels again into a new folder.";
        let project: Self = read_page(&page, remedy)?;
        let flaw = |file: &Listing| Some(format!("its entry {} {}", file.filename, file.flaw()?));
        match project.files.iter().find_map(flaw) {
            Some(cause) => Err(Error::new(page.display(), cause, remedy)),
            None => Ok(Self {
                name: name.to_owned(),
                ..project
            }),
        }
    }

    /// The published file that installers would take for this one.
    pub fn listing(&self, file_name: &str) -> Option<&Listing> {
        (self.files.iter()).find(|listing| is_same_name(&listing.filename, file_name))
    }

    /// Adds a listing, or replaces the one of its name or link.
    pub fn put(&mut self, listing: Listing, version: &Version) {
        if listing.provenance.is_some() {
            self.meta.api_version = Version::new([1, 3]).max(self.meta.api_version.clone());
        }
        if listing.provenance.is_some() || listing.gpg_sig.is_some() {
            self.meta.schema = SIGNED_SCHEMA;
        }
        (self.files).retain(|own| own.filename != listing.filename && own.url != listing.url);
        self.files.push(listing);
        self.files.sort_by(|a, b| a.filename.cmp(&b.filename));
        self.versions.push(version.clone());
        self.versions.sort();
        self.versions.dedup();
    }

    /// What its files are, as far as their names tell.
    pub fn distributions(&self) -> impl Iterator<Item = (Identity, &Listing)> {
        self.files.iter().filter_map(|listing| {
            let named = FileName::parse(&listing.filename)?;
            let identity = Identity {
                file_name: listing.filename.clone(),
                name: self.name.clone(),
                version: named.version.parse().ok()?,
                platform_tags: named.platform_tags.into_iter().map(Into::into).collect(),
                requires: Vec::new(),
                stamp: listing.stamp.clone(),
            };
            Some((identity, listing))
        })
    }

    pub fn has_version(&self, version: &Version) -> bool {
        self.versions
            .iter()
            .any(|own| release_of(own) == release_of(version))
    }

    pub fn pages(&self) -> Pages {
        pages(&json!(self))
    }

    pub fn html(&self) -> String {
        let [_, (_, html)] = self.pages();
        html
    }
}

/// Whether it is the top folder of an index that rocwheel wrote, even one whose page is damaged.
pub(super) fn is_index(folder: &Path) -> bool {
    let page = text::read_at_most(&folder.join(JSON_PAGE), MAX_PAGE_MIB).unwrap_or_default();
    folder.join(LOCK).exists() || (page.contains(SCHEMA_KEY) && page.contains("\"projects\""))
}

/// An index that something else wrote is refused, since its pages would be lost.
pub(super) fn read_all(index: &Path) -> Result<Projects> {
    let mut projects = Projects::new();
    refuse_foreign(index)?;
    for folder in folders_in(index)? {
        refuse_foreign(&folder)?;
        if folder.join(JSON_PAGE).exists() {
            let name = folder.file_name().unwrap_or_default().to_string_lossy();
            projects.insert(name.to_string(), Project::read(index, &name)?);
        }
    }
    if index.join(JSON_PAGE).exists() {
        let remedy = format!(
            "Restore this page. Or, if every project's folder is here, delete it and {HTML_PAGE}, and run `rocwheel index` again."
        );
        let Root { projects: listed } = read_page(&index.join(JSON_PAGE), &remedy)?;
        if let Some(lost) = listed
            .iter()
            .find(|each| !projects.contains_key(&each.name))
        {
            return Err(Error::new(
                index.join(&lost.name).join(JSON_PAGE).display(),
                "the index lists this project, but its page is not here, so its releases would be lost",
                format!(
                    "Fetch the {JSON_PAGE} of every folder. To retire a project, remove it from the top {JSON_PAGE}."
                ),
            ));
        }
    }
    Ok(projects)
}

pub(super) fn folders_in(index: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(index).at(index)?;
    let paths = entries.map(|entry| Ok(entry.at(index)?.path()));
    let mut folders: Vec<_> = paths.collect::<Result<_>>()?;
    folders.retain(|path| path.is_dir());
    Ok(folders)
}

/// `None` if the folder has no such page that can be read.
pub(super) fn read_html(folder: &Path) -> Option<String> {
    text::read_at_most(&folder.join(HTML_PAGE), MAX_PAGE_MIB).ok()
}

fn read_page<T: DeserializeOwned>(page: &Path, remedy: &str) -> Result<T> {
    let damaged = |cause: String| {
        let cause = format!("it is damaged, and is the only record of what is published: {cause}");
        Error::new(page.display(), cause, remedy)
    };
    let text = text::read_at_most(page, MAX_PAGE_MIB).map_err(|error| match error {
        Error::Refused(explanation) => damaged(explanation.cause),
        error => error,
    })?;
    let unparsed = |error: serde_json::Error| damaged(error.to_string());
    let document: Value = serde_json::from_str(&text).map_err(unparsed)?;
    match document["meta"][SCHEMA_KEY].as_u64() {
        Some(schema) if schema > u64::from(SIGNED_SCHEMA) => Err(Error::new(
            page.display(),
            format!("this rocwheel reads index schemas up to {SIGNED_SCHEMA}, not {schema}"),
            "Upgrade rocwheel.",
        )),
        _ => serde_json::from_value(document).map_err(unparsed),
    }
}

pub(super) fn root_pages(projects: &Projects) -> Pages {
    let projects: Vec<_> = projects.keys().map(|name| json!({"name": name})).collect();
    pages(&json!({"meta": Meta::default(), "projects": projects}))
}

/// Refuses a page that the next run could not read.
pub(super) fn hold_to_limit(folder: &Path, [(name, json), _]: &Pages) -> Result<()> {
    if json.len() as u64 > MAX_PAGE_MIB << 20 {
        let cause = format!("it would grow past the limit of {MAX_PAGE_MIB} MiB");
        let remedy = "Remove old releases from it, or start a new index.";
        return Err(Error::new(folder.join(name).display(), cause, remedy));
    }
    Ok(())
}

/// The JSON page is written first, because an HTML page without one is taken for another tool's.
fn pages(document: &Value) -> Pages {
    [
        (JSON_PAGE, format!("{document:#}\n")),
        (HTML_PAGE, html::render(TEMPLATE, document)),
    ]
}

fn refuse_foreign(folder: &Path) -> Result<()> {
    if folder.join(HTML_PAGE).exists() && !folder.join(JSON_PAGE).exists() {
        let cause = format!("there is no {JSON_PAGE} beside it, so rocwheel cannot add to it");
        let remedy = format!(
            "Restore {JSON_PAGE}. If another tool wrote this index, publish its wheels into a new folder."
        );
        return Err(Error::new(folder.join(HTML_PAGE).display(), cause, remedy));
    }
    Ok(())
}
