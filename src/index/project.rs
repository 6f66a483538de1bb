//! One project's pages. The JSON one (PEP 691) is also the record of what is published, so adding
//! to an index needs its pages but not its wheels.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use pep440_rs::Version;
use rocwheel_base::error::{At, Error, Result};
use rocwheel_base::sha256::Sha256;
use rocwheel_base::text;
use rocwheel_model::names;
use rocwheel_wheel::{FileName, Headers, Identity, Summary, release_of};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::html;

const SCHEMA: u32 = 1;
/// Room for 30,000 files.
const MAX_PAGE_MIB: u64 = 16;
const JSON_PAGE: &str = "index.json";
const HTML_PAGE: &str = "index.html";
const TEMPLATE: &str = include_str!("../../templates/index.html");

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Project {
    meta: Meta,
    name: String,
    versions: Vec<Version>,
    files: Vec<Listing>,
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
    api_version: String,
    /// PEP 700 leaves keys with a leading underscore to the index.
    #[serde(rename = "_rocwheel-schema")]
    schema: u32,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Listing {
    pub filename: String,
    url: String,
    pub hashes: Hashes,
    size: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    requires_python: Option<String>,
    /// PEP 658. Not for the sdist, whose requirements depend on the machine.
    #[serde(skip_serializing_if = "Option::is_none")]
    core_metadata: Option<Hashes>,
    /// Whatever an administrator has added, such as `yanked`.
    #[serde(flatten)]
    other: Map<String, Value>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Hashes {
    sha256: String,
}

impl Default for Meta {
    fn default() -> Self {
        Self {
            api_version: "1.1".to_owned(),
            schema: SCHEMA,
        }
    }
}

impl Listing {
    pub fn new(summary: &Summary, size: u64, sha256: [u8; 32]) -> Self {
        let hashes = |sha256: [u8; 32]| Hashes {
            sha256: hex::encode(sha256),
        };
        let filename = summary.identity.file_name.clone();
        Self {
            url: names::in_url(&filename),
            filename,
            hashes: hashes(sha256),
            size,
            requires_python: (Headers::parse(&summary.metadata).ok())
                .and_then(|headers| Some(headers.first("Requires-Python")?.to_owned())),
            core_metadata: summary
                .is_wheel
                .then(|| hashes(Sha256::of(&summary.metadata))),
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
        }
    }

    /// By name. An index that something else wrote is refused, since its pages would be lost.
    pub fn read_all(index: &Path) -> Result<BTreeMap<String, Self>> {
        let mut projects = BTreeMap::new();
        refuse_foreign(index)?;
        for entry in fs::read_dir(index).at(index)? {
            let folder = entry.at(index)?.path();
            refuse_foreign(&folder)?;
            if folder.join(JSON_PAGE).exists() {
                let name = folder.file_name().unwrap_or_default().to_string_lossy();
                projects.insert(name.into_owned(), Self::read(&folder.join(JSON_PAGE))?);
            }
        }
        if index.join(JSON_PAGE).exists() {
            let Root { projects: listed } = Self::read(&index.join(JSON_PAGE))?;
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

    fn read<T: DeserializeOwned>(page: &Path) -> Result<T> {
        let refuse = |cause: String, remedy| Error::new(page.display(), cause, remedy);
        let damaged = |error: serde_json::Error| {
            refuse(
                error.to_string(),
                "Restore this page, or use another --out.",
            )
        };
        let document: Value =
            serde_json::from_str(&text::read_at_most(page, MAX_PAGE_MIB)?).map_err(damaged)?;
        match document["meta"]["_rocwheel-schema"].as_u64() {
            Some(schema) if schema != u64::from(SCHEMA) => {
                let cause = format!("this rocwheel reads index schema {SCHEMA}, not {schema}");
                Err(refuse(cause, "Upgrade rocwheel."))
            }
            _ => serde_json::from_value(document).map_err(damaged),
        }
    }

    /// The published file that installers would take for this one. To them, 7.0 and 7.0.0 are equal.
    pub fn listing(&self, file_name: &str) -> Option<&Listing> {
        fn identity(file_name: &str) -> Option<(Version, String)> {
            let version = FileName::parse(file_name)?.version;
            let rest = file_name.replacen(&format!("-{version}"), "", 1);
            Some((version.parse().ok()?, rest.to_lowercase()))
        }
        let wanted = identity(file_name)?;
        let is_it =
            |Listing { filename, .. }: &&Listing| identity(filename).as_ref() == Some(&wanted);
        self.files.iter().find(is_it)
    }

    pub fn add(&mut self, listing: Listing, version: &Version) {
        self.files.push(listing);
        self.files.sort_by(|a, b| a.filename.cmp(&b.filename));
        self.versions.push(version.clone());
        self.versions.sort();
        self.versions.dedup();
    }

    /// What its files are, as far as their names tell.
    pub fn distributions(&self) -> impl Iterator<Item = Identity> {
        self.files.iter().filter_map(|Listing { filename, .. }| {
            let named = FileName::parse(filename)?;
            Some(Identity {
                stamp: None,
                file_name: filename.clone(),
                name: self.name.clone(),
                version: named.version.parse().ok()?,
                platform_tags: named.platform_tags.into_iter().map(Into::into).collect(),
                requires: Vec::new(),
            })
        })
    }

    pub fn has_version(&self, version: &Version) -> bool {
        self.versions
            .iter()
            .any(|own| release_of(own) == release_of(version))
    }

    pub fn pages(&self) -> [(&'static str, String); 2] {
        pages(&json!(self))
    }
}

pub(super) fn root_pages<'a>(
    names: impl Iterator<Item = &'a String>,
) -> [(&'static str, String); 2] {
    let projects: Vec<_> = names.map(|name| json!({"name": name})).collect();
    pages(&json!({"meta": Meta::default(), "projects": projects}))
}

/// The JSON page is written first, because an HTML page without one is taken for another tool's.
fn pages(document: &Value) -> [(&'static str, String); 2] {
    [
        (JSON_PAGE, format!("{document:#}\n")),
        (HTML_PAGE, html::render(TEMPLATE, document)),
    ]
}

fn refuse_foreign(folder: &Path) -> Result<()> {
    if folder.join(HTML_PAGE).exists() && !folder.join(JSON_PAGE).exists() {
        let cause = format!("there is no {JSON_PAGE} beside it, so rocwheel cannot add to it");
        let remedy = "Publish its wheels with `rocwheel index` into a new folder.";
        return Err(Error::new(folder.join(HTML_PAGE).display(), cause, remedy));
    }
    Ok(())
}
