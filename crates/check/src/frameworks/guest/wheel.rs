//! A guest from its wheel.

use std::path::Path;

use rocwheel_base::error::Result;
use rocwheel_base::finding::{Code, Finding, Severity};
use rocwheel_base::paths::SitePath;
use rocwheel_base::read::is_malformed;
use rocwheel_base::text;
use rocwheel_model::frameworks::FRAMEWORKS;
use rocwheel_model::names;
use rocwheel_wheel::{Contents, FileName, Identity, Requirement, examine};

use super::{Binary, Guest, Listed, Preloads, is_named_as_a_library, names_hip};

enum Member {
    Binary(Binary),
    Source(Preloads),
    VersionFile { names_hip: bool },
    Other,
}

impl Guest {
    /// Whether a file is named as the wheel of a guest.
    pub fn is_wheel(path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.ends_with(".whl")
            && FileName::parse(&name).is_some_and(|named| !names::is_rocm(named.distribution))
    }

    /// One that is too damaged to have a name has nothing but findings.
    pub fn of_wheel(path: &Path) -> Result<Self> {
        let (mut wheels, findings) = examine(&[path.to_owned()], |path, data| {
            Ok(if path == FRAMEWORKS.pytorch.version_file {
                let names_hip = names_hip(&data.peek(0, 1 << 16)?);
                Member::VersionFile { names_hip }
            } else if path.ends_with(".py") {
                Member::Source(Preloads::read(&SitePath::new(path), data)?)
            } else {
                match Binary::read(data) {
                    // Test data may be malformed on purpose.
                    Err(error) if is_malformed(&error) && !is_named_as_a_library(path) => {
                        Member::Other
                    }
                    binary => binary?.map_or(Member::Other, Member::Binary),
                }
            })
        })?;
        let Some(wheel) = wheels.pop() else {
            return Ok(Self {
                findings,
                ..Self::default()
            });
        };
        let identity = &wheel.identity;
        let requires = identity.requires.iter();
        let mut guest = Self {
            name: identity.name.clone(),
            version: identity.version.to_string(),
            os: identity.os(),
            requires: requires.map(|line| Requirement::parse(line)).collect(),
            findings: as_for_a_stranger(findings, identity),
            ..Self::default()
        };
        for member in wheel.members {
            let path = SitePath::new(member.path);
            match member.contents {
                Contents::Inspected(Member::Binary(binary)) => {
                    guest.binaries.insert(path.clone(), binary);
                }
                Contents::Inspected(Member::Source(preloads)) => guest.preloads.extend(preloads),
                Contents::Inspected(Member::VersionFile { names_hip }) => {
                    guest.names_hip = names_hip;
                }
                Contents::Corrupt(cause) => {
                    let remedy = "Download the wheel again.";
                    (guest.findings).push(Code::CorruptFile.at(&path, cause, remedy));
                }
                Contents::Inspected(Member::Other) | Contents::Metadata(_) => {}
            }
            let (size, sha256) = (Some(member.size), member.sha256);
            guest.files.insert(
                path,
                Listed {
                    size,
                    sha256,
                    ..Listed::default()
                },
            );
        }
        Ok(guest)
    }
}

/// Keeps what stops pip. It reads neither RECORD nor WHEEL's tags, so those faults make a note each.
fn as_for_a_stranger(findings: Vec<Finding>, wheel: &Identity) -> Vec<Finding> {
    let named = FileName::parse(&wheel.file_name);
    let is_named_truly = named.is_some_and(|named| {
        names::same(named.distribution, &wheel.name)
            && named.version.parse().as_ref() == Ok(&wheel.version)
    });
    let stops_pip = |finding: &Finding| match finding.code {
        Code::BadRecord => false,
        Code::BadMetadata => !is_named_truly,
        _ => finding.is_blocking(),
    };
    let (mut kept, mut harmless): (Vec<_>, Vec<_>) = findings.into_iter().partition(stops_pip);
    harmless.sort();
    kept.extend(harmless.chunk_by(|a, b| a.code == b.code).map(|alike| {
        let cause = match alike.len() - 1 {
            0 => alike[0].cause.clone(),
            more => format!(
                "{}; likewise {}",
                alike[0].cause,
                text::count(more, "more file")
            ),
        };
        let remedy = "pip installs it all the same. Its author may want to know.";
        let finding = alike[0].code.at(&alike[0].file, cause, remedy);
        finding.with_severity(Severity::Note)
    }));
    kept
}
