//! `Requires-Dist` lines.
//!
//! Markers are never evaluated, because wheels are judged for every machine and not for this one.
//! Only a few questions are asked of them, which a full PEP 508 parser would not answer in less code.

use std::str::FromStr;

use pep440_rs::{Version, VersionSpecifiers};
use rocwheel_model::layout::Os;

/// A `Requires-Dist` line, less its extras.
pub struct Requirement {
    pub name: String,
    pub versions: String,
    marker: String,
}

impl Requirement {
    pub fn parse(line: &str) -> Self {
        let (wanted, marker) = line.split_once(';').unwrap_or((line, ""));
        let name_end = wanted.find(|c: char| !c.is_alphanumeric() && !"-_.".contains(c));
        let (name, rest) = wanted.split_at(name_end.unwrap_or(wanted.len()));
        let versions = rest
            .rsplit(']')
            .next()
            .unwrap_or(rest)
            .trim_matches([' ', '(', ')']);
        Self {
            name: name.to_owned(),
            versions: versions.to_owned(),
            marker: marker.replace('\'', "\""),
        }
    }

    pub fn is_only_for(&self, os: Os) -> bool {
        self.marker.contains("sys_platform ==") && self.marker.contains(os.in_python())
    }

    pub fn is_optional(&self) -> bool {
        self.marker.contains("extra")
    }

    pub fn is_in_extra(&self, extra: &str) -> bool {
        self.marker.contains(&format!("\"{extra}\""))
    }

    pub fn refuses(&self, version: &str) -> bool {
        let parsed = VersionSpecifiers::from_str(&self.versions)
            .ok()
            .zip(Version::from_str(version).ok());
        parsed.is_some_and(|(versions, version)| !versions.contains(&version))
    }
}
