//! What a page says about one wheel or sdist.

use std::collections::BTreeMap;

use pep440_rs::Version;
use rocwheel_base::paths;
use rocwheel_model::names;
use rocwheel_wheel::{FileName, Stamp};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// The suffix of the file that holds a wheel's `METADATA` (PEP 658).
pub(super) const METADATA: &str = "metadata";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Listing {
    pub filename: String,
    pub url: String,
    pub hashes: Hashes,
    pub size: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requires_python: Option<String>,
    /// Not for the sdist, whose requirements depend on the machine.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub core_metadata: Option<Hashes>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpg_sig: Option<bool>,
    /// A URL (PEP 740).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provenance: Option<String>,
    /// The SHA-256 of each, by what follows the file's name and a dot.
    #[serde(rename = "_rocwheel-signatures")]
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub signatures: BTreeMap<String, String>,
    /// Lets a later run tell wheels of another build from these, with only the pages at hand.
    #[serde(rename = "_rocwheel-build", skip_serializing_if = "Option::is_none")]
    pub stamp: Option<Stamp>,
    /// Whatever an administrator has added, such as `yanked`.
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Hashes {
    pub sha256: String,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

impl Listing {
    pub fn is_beside_its_page(&self) -> bool {
        self.url == names::in_url(&self.filename)
    }

    pub fn is_elsewhere(&self) -> bool {
        self.url.contains('/')
    }

    pub fn is_linked_by_its_name(&self) -> bool {
        let path = self.url.split(['?', '#']).next().unwrap_or_default();
        let name = paths::file_name(path);
        name == self.filename || name == names::in_url(&self.filename)
    }

    pub fn is_yanked(&self) -> bool {
        let yanked = self.other.get("yanked");
        yanked
            .is_some_and(|yanked| yanked == true || yanked.as_str().is_some_and(|y| !y.is_empty()))
    }

    pub fn companion(&self, suffix: &str) -> String {
        format!("{}.{suffix}", self.filename)
    }

    /// The name and SHA-256 of the file itself, and then of those that go with it.
    pub fn files(&self) -> impl Iterator<Item = (String, &str)> {
        let metadata = (self.core_metadata.iter()).map(|hashes| (METADATA, &hashes.sha256));
        let signatures = (self.signatures.iter()).map(|(suffix, sha256)| (&**suffix, sha256));
        let companions = metadata.chain(signatures);
        [(self.filename.clone(), &*self.hashes.sha256)]
            .into_iter()
            .chain(companions.map(|(suffix, sha256)| (self.companion(suffix), &**sha256)))
    }

    /// Why it cannot be what rocwheel wrote.
    pub fn flaw(&self) -> Option<&'static str> {
        let is_plain = |name: &str| !name.contains(['/', '\\', ':']);
        let is_hash = |text: &str| hex::decode(text).is_ok_and(|bytes| bytes.len() == 32);
        if identity(&self.filename).is_none() || !self.files().all(|(name, _)| is_plain(&name)) {
            Some("has no valid file name")
        } else if !self.files().all(|(_, sha256)| is_hash(sha256)) {
            Some("has no valid hash")
        } else {
            None
        }
    }
}

/// Whether installers would take one file for the other. To them, 7.0 and 7.0.0 are equal.
pub(super) fn is_same_name(one: &str, other: &str) -> bool {
    identity(one).is_some_and(|one| Some(one) == identity(other))
}

fn identity(file_name: &str) -> Option<(Version, String)> {
    let version = FileName::parse(file_name)?.version;
    let rest = file_name.replacen(&format!("-{version}"), "", 1);
    Some((version.parse().ok()?, rest.to_lowercase()))
}
