//! Where each binary in a wheel came from, in words that do not depend on the build machine, and
//! under which terms.

mod documents;
mod license;
mod statements;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::PathBuf;

use rayon::prelude::*;
use rocwheel_base::content::Content;
use rocwheel_base::error::Result;
use rocwheel_base::paths::{self, SitePath};
use rocwheel_binary::Format;
use rocwheel_check::facts::Kind;
use rocwheel_model::layout::{Layout, Role};
use rocwheel_model::own_files::DEVEL_TAR;
use rocwheel_pack::input::{Entry, Input};
use rocwheel_pack::plan::Payload;
use rocwheel_wheel::cache::Cache;
use rocwheel_wheel::sbom::{Origin, Stated};
use rocwheel_wheel::{Licenses, OWN_LICENSE, OWN_LICENSE_PATH, Wheel};

use statements::{Statements, license_text};

pub struct Provenance {
    /// By where each lies on disk.
    inputs: HashMap<PathBuf, Entry>,
    search_path: Vec<PathBuf>,
    statements: Statements,
}

/// What a wheel's metadata says about its payload.
pub struct Account {
    /// Each binary's, by its planned path. They have no hashes yet.
    origins: BTreeMap<SitePath, Origin>,
    pub licenses: Licenses,
}

impl Provenance {
    pub fn of(input: &Input, search_path: &[PathBuf], layout: &Layout) -> Result<Self> {
        let files = (input.entries.iter())
            .filter_map(|entry| Some((entry.source()?.origin().to_owned(), entry.clone())));
        Ok(Self {
            inputs: files.collect(),
            search_path: search_path.to_vec(),
            statements: Statements::of(input, layout)?,
        })
    }

    pub fn account_for(&mut self, payload: &Payload, layout: &Layout) -> Result<Account> {
        let mut origins = BTreeMap::new();
        for (path, file) in payload.files.iter().chain(&payload.in_tar) {
            if is_binary(path, &file.content, file.executable)? {
                origins.insert(path.clone(), self.origin(&file.content, layout)?);
            }
        }
        let licenses = licenses(payload, &origins)?;
        Ok(Account { origins, licenses })
    }

    fn origin(&mut self, content: &Content, layout: &Layout) -> Result<Origin> {
        let file = content.origin();
        let mut folders = self.search_path.iter();
        let (description, stated) = if let Some(entry) = self.inputs.get(file) {
            (describe(entry), self.statements.about(entry, layout)?)
        } else if let Some(below) = folders.find_map(|folder| file.strip_prefix(folder).ok()) {
            let below = below.to_string_lossy().replace('\\', "/");
            (format!("search path: {below}"), Stated::default())
        } else {
            let stated = Stated {
                version: Some((env!("CARGO_PKG_VERSION").to_owned(), OWN.to_owned())),
                license: Some(OWN_LICENSE.to_owned()),
                license_files: vec![OWN_LICENSE_PATH.to_owned()],
            };
            (OWN.to_owned(), stated)
        };
        Ok(Origin {
            description,
            sha256: None,
            stated,
        })
    }
}

/// The origin of the extension module, launchers and forwarders.
const OWN: &str = "rocwheel";

fn describe(entry: &Entry) -> String {
    let source = match &entry.artifact {
        None => format!("input {}", entry.layer + 1),
        Some(artifact) if artifact.wheel.is_some() => format!("wheel {}", artifact.name),
        Some(artifact) => {
            let target = artifact.target.as_deref().unwrap_or("generic");
            format!("artifact {}_{}_{target}", artifact.name, artifact.component)
        }
    };
    format!("{source}: {}", entry.path)
}

/// An expression is a claim about the whole wheel, so there is one only if every licence file and
/// every binary has one.
fn licenses(payload: &Payload, origins: &BTreeMap<SitePath, Origin>) -> Result<Licenses> {
    let mut files = payload.licenses.clone();
    files.remove(OWN_LICENSE_PATH);
    let mut terms = Vec::from_iter(origins.values().map(|it| it.stated.license.clone()));
    let mut not_text = BTreeSet::new();
    for (path, content) in &files {
        let text = license_text(content)?;
        terms.push(text.as_deref().and_then(license::of_text));
        not_text.extend(text.is_none().then(|| path.clone()));
    }
    // Devel is mostly headers, which only a licence file can speak for.
    let has_binaries = origins.values().any(|origin| origin.description != OWN);
    let is_spoken_for = !files.is_empty() || (has_binaries && payload.role != Role::Devel);
    let mut licenses = Licenses {
        files,
        not_text,
        expression: None,
    };
    if payload.role != Role::Device {
        licenses.files.extend(Licenses::own().files);
        terms.push(Some(OWN_LICENSE.to_owned()));
    }
    let terms: Option<Vec<_>> = terms.into_iter().collect();
    licenses.expression = (terms.filter(|_| is_spoken_for))
        .map(|terms| license::all_of(terms.iter().map(String::as_str)));
    Ok(licenses)
}

/// Enters each wheel's binaries in its SBOM. `payloads` are what the wheels were made of.
pub fn record(
    wheels: &mut [Wheel],
    payloads: &[Payload],
    accounts: Vec<Account>,
    cache: &Cache,
) -> Result<()> {
    let mut known = HashMap::new();
    for ((wheel, payload), account) in wheels.iter_mut().zip(payloads).zip(accounts) {
        let mut origins = account.origins;
        if let Some(tar) = payload.files.get(&payload.dir.join(DEVEL_TAR)) {
            let hash = || binaries_in_tar(payload, &origins, &mut known);
            for (path, sha256) in cache.get_or(cache.fingerprint(&tar.content), "binaries", hash)? {
                origins
                    .entry(path)
                    .and_modify(|it| it.sha256 = Some(sha256));
            }
        }
        let folder = paths::parent(&payload.dir);
        let in_wheel = origins.into_iter().map(|(path, origin)| {
            let path = paths::below(folder, &path).unwrap_or(&path);
            (path.to_owned(), origin)
        });
        wheel.sbom.origins.extend(in_wheel);
    }
    Ok(())
}

/// The path and SHA-256 of each. Families' tars have most in common, so hashes are kept in `known`.
fn binaries_in_tar<'a>(
    payload: &'a Payload,
    origins: &BTreeMap<SitePath, Origin>,
    known: &mut HashMap<&'a Content, [u8; 32]>,
) -> Result<Vec<(SitePath, [u8; 32])>> {
    let binaries = || (payload.in_tar.iter()).filter(|(path, _)| origins.contains_key(*path));
    let contents = binaries().map(|(_, file)| &file.content);
    let new: HashSet<_> = contents.filter(|each| !known.contains_key(each)).collect();
    let hashed = new.par_iter().map(|&each| Ok((each, each.sha256()?)));
    known.extend(hashed.collect::<Result<Vec<_>>>()?);
    let hashes = binaries().map(|(path, file)| (path.clone(), known[&file.content]));
    Ok(hashes.collect())
}

/// Host code, static libraries included, or GPU code.
fn is_binary(path: &str, content: &Content, is_executable: bool) -> Result<bool> {
    Ok(matches!(Kind::of(path), Kind::CodeObject | Kind::Kpack)
        || matches!(path.rsplit('.').next(), Some("a" | "lib"))
        || (is_executable && content.parse(|data| Format::of(data))? != Format::Script))
}

/// Takes the bytes for each kind of file that states a version or a licence.
pub(crate) fn fuzz(bytes: &[u8]) {
    use documents::VersionFile::{Cmake, DebianChangelog, Header, PkgConfig};
    let (content, text) = (Content::literal(bytes), String::from_utf8_lossy(bytes));
    let _ = [DebianChangelog, Cmake, PkgConfig, Header].map(|kind| kind.read(&content, "hip"));
    let _ = documents::conda_package("", &content);
    let _ = (license::of_text(&text), license::of_debian_copyright(&text));
    rocwheel_wheel::sbom::stated_in(bytes);
}
