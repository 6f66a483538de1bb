//! `rocwheel promote`: a tested release candidate becomes the release, with the same payload bytes.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use pep440_rs::Version;
use rocwheel_base::content::{Content, Source};
use rocwheel_base::error::{At, Error, Result};
use rocwheel_base::finding::Finding;
use rocwheel_base::interrupt;
use rocwheel_base::read::malformed;
use rocwheel_model::names;
use rocwheel_wheel::{Sdist, Staging, Summary, sbom};
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Promotion {
    pub from: String,
    pub version: String,
    pub wheels: Vec<Promoted>,
    /// What the folders hold besides, and what the candidate pins but lacks.
    pub findings: Vec<Finding>,
}

#[derive(Debug, Serialize)]
pub struct Promoted {
    pub file: String,
    pub size: u64,
}

pub fn promote(dist: &[PathBuf], version: &Version, out: &Path) -> Result<Promotion> {
    let mut candidates = rocwheel_wheel::summaries(dist)?;
    // The selector goes last, so that it is never there without what it pins.
    candidates.sort_by_key(|candidate| names::dependency_rank(&candidate.identity.name));
    let old = &candidates[0].identity.version;
    for Summary {
        path,
        identity,
        is_from_rocwheel,
        ..
    } in &candidates
    {
        let refuse = |cause: String, remedy| Err(Error::new(path.display(), cause, remedy));
        let namesake = candidates
            .iter()
            .find(|other| other.identity.file_name == identity.file_name);
        let hash = |path: &Path| Content::from(Source::stat(path).at(path)?).sha256();
        if let Some(namesake) = namesake.filter(|namesake| namesake.path != *path)
            && hash(&namesake.path)? != hash(path)?
        {
            let cause = format!(
                "{} has the same name and other bytes",
                namesake.path.display()
            );
            return refuse(
                cause,
                "Build every job with the same rocwheel, input and flags.",
            );
        }
        if !is_from_rocwheel {
            let cause = "another packager wrote it, and its payload may state its version";
            return refuse(cause.to_owned(), "Repack it with `rocwheel build`.");
        }
        if identity.version.to_string() != old.to_string() {
            let cause = format!("it is version {}, but others are {old}", identity.version);
            return refuse(cause, "Promote one release at a time.");
        }
    }

    let findings = verify(dist, &candidates)?;

    interrupt::catch();
    let staging = Staging::new(out)?;
    let mut wheels: Vec<Promoted> = Vec::new();
    for candidate in &candidates {
        let change = Change {
            name: &candidate.identity.name,
            old,
            new: version,
        };
        let file = change.rename(&candidate.identity.file_name);
        if wheels.iter().all(|done| done.file != file) {
            let written = change.apply(candidate, &staging.partial(&file));
            interrupt::check()?;
            let is_input_damaged = written
                .as_ref()
                .is_err_and(|error| error.raw_os_error().is_none());
            let at_fault = if is_input_damaged {
                candidate.path.clone()
            } else {
                staging.final_path(&file)
            };
            wheels.push(Promoted {
                size: written.at(at_fault)?,
                file,
            });
        }
    }
    staging.publish(wheels.iter().map(|wheel| wheel.file.as_str()))?;
    Ok(Promotion {
        from: old.to_string(),
        version: version.to_string(),
        wheels,
        findings,
    })
}

/// Members are copied without being decoded, so damage would pass into the release unseen.
/// Returns the findings that do not stop it.
fn verify(dist: &[PathBuf], candidates: &[Summary]) -> Result<Vec<Finding>> {
    let identities = Vec::from_iter(candidates.iter().map(|candidate| &candidate.identity));
    let paths = Vec::from_iter(candidates.iter().map(|candidate| candidate.path.clone()));
    let others = rocwheel_wheel::other_entries(dist)?;
    let mut findings = Vec::from_iter(others.iter().map(|path| rocwheel_wheel::unread(path)));
    findings.extend(rocwheel_wheel::gaps_in_part(&identities));
    findings.sort();
    findings.dedup();

    let mut faults = rocwheel_wheel::damage_in(&paths)?;
    faults.extend(rocwheel_wheel::mixed_builds(&identities));
    faults.extend(findings.iter().filter(|it| it.is_blocking()).cloned());
    match faults.first() {
        Some(fault) => Err(Error::new(&fault.file, &fault.cause, &fault.remedy)),
        None => Ok(findings),
    }
}

/// One distribution's change of version.
struct Change<'a> {
    name: &'a str,
    old: &'a Version,
    new: &'a Version,
}

impl Change<'_> {
    fn stem(&self, version: &Version) -> String {
        format!("{}-{version}", names::escaped(self.name))
    }

    /// A file name, or a path in `.dist-info`.
    fn rename(&self, path: &str) -> String {
        let rest = path.strip_prefix(&self.stem(self.old));
        rest.map_or(path.to_owned(), |rest| self.stem(self.new) + rest)
    }

    fn apply(&self, candidate: &Summary, output: &Path) -> io::Result<u64> {
        if candidate.is_wheel {
            let rewrite = |path: &str, bytes: &[u8]| self.rewrite(path, bytes);
            return rocwheel_wheel::repack(
                &candidate.path,
                File::create(output)?,
                |p| self.rename(p),
                rewrite,
            );
        }
        let mut sdist = Sdist::read(File::open(&candidate.path)?)?;
        for (path, bytes) in sdist
            .files
            .iter_mut()
            .filter(|(path, _)| rocwheel_wheel::states_version(path))
        {
            *bytes = self.rewrite(path, bytes)?;
        }
        let bytes = sdist.to_bytes(&self.stem(self.new))?;
        fs::write(output, &bytes).map(|()| bytes.len() as u64)
    }

    fn rewrite(&self, path: &str, bytes: &[u8]) -> io::Result<Vec<u8>> {
        let Self { name, old, new } = self;
        if path.ends_with(sbom::PATH) {
            return sbom::with_version(bytes, name, new);
        }
        let lines = str::from_utf8(bytes)
            .map_err(malformed)?
            .split_inclusive('\n');
        let lines = lines.map(|line| match line.split_once(' ') {
            Some(("Version:", _)) => format!("Version: {new}\n"),
            Some(("VERSION", _)) => format!("VERSION = \"{new}\"\n"),
            Some(("Requires-Dist:", _)) => {
                line.replacen(&format!("=={old}"), &format!("=={new}"), 1)
            }
            _ => line.to_owned(),
        });
        Ok(String::from_iter(lines).into_bytes())
    }
}
