//! The files in which an input states versions and licences. One that cannot be understood states
//! nothing, which is no fault.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use flate2::read::GzDecoder;
use rocwheel_base::content::Content;
use rocwheel_base::error::{At, Result};
use rocwheel_base::paths::PrefixPath;
use rocwheel_base::read::{ReadAt, read_to_limit};
use rocwheel_wheel::sbom::{self, Stated};
use serde::Deserialize;
use zip::ZipArchive;

use super::license;

/// A version is near the top of its file.
const VERSION_WITHIN: u64 = 64 << 10;
const MAX_CONDA_RECORD: u64 = 64 << 20;

/// A kind of file that states a version. The most exact comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum VersionFile {
    DebianChangelog,
    Cmake,
    PkgConfig,
    Header,
    /// ROCm's own, which is no one package's.
    Rocm,
}

impl VersionFile {
    /// With the name of its package.
    pub fn at(path: &PrefixPath) -> Option<(Self, &str)> {
        let name = path.file_name();
        let folder = path.rsplit('/').nth(1)?;
        let cmake = ["-config-version.cmake", "ConfigVersion.cmake"];
        if name == "changelog.Debian.gz" {
            Some((Self::DebianChangelog, folder))
        } else if let Some(package) = cmake.iter().find_map(|end| name.strip_suffix(end)) {
            Some((Self::Cmake, package))
        } else if folder == "pkgconfig" {
            Some((Self::PkgConfig, name.strip_suffix(".pc")?))
        } else if name.ends_with("version.h") {
            let (package, _) = path.strip_prefix("include/")?.split_once('/')?;
            Some((Self::Header, package))
        } else {
            (path.as_str() == ".info/version").then_some((Self::Rocm, ""))
        }
    }

    pub fn read(self, content: &Content, package: &str) -> Result<Option<String>> {
        let mut head = content.parse(|data| data.peek(0, VERSION_WITHIN))?;
        if self == Self::DebianChangelog {
            let mut inflated = Vec::new();
            // The stream is cut, so it may end in an error.
            let _ = (GzDecoder::new(&head[..]).take(VERSION_WITHIN)).read_to_end(&mut inflated);
            head = inflated;
        }
        let text = String::from_utf8_lossy(&head);
        let mut lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        let version = match self {
            Self::DebianChangelog => lines.next().and_then(|line| line.split(['(', ')']).nth(1)),
            Self::Cmake => lines.find_map(|line| line.strip_prefix("set(PACKAGE_VERSION ")),
            Self::PkgConfig => lines.find_map(|line| line.strip_prefix("Version:")),
            Self::Header => return Ok(defined_version(&text, package)),
            Self::Rocm => lines.next(),
        };
        Ok(version.and_then(|text| plain_version(text.trim_matches([' ', '"', ')']))))
    }
}

/// From `#define ROCBLAS_VERSION_MAJOR 4` and its like.
fn defined_version(header: &str, package: &str) -> Option<String> {
    let number = |part| {
        let name = format!("{}_VERSION_{part}", package.to_uppercase());
        header.lines().find_map(|line| {
            let words: Vec<_> = line.split_whitespace().take(3).collect();
            let number = words.strip_prefix(&["#define", &name])?.first()?;
            number.parse::<u32>().ok()
        })
    };
    let [major, minor, patch] = ["MAJOR", "MINOR", "PATCH"].map(number);
    Some(format!("{}.{}.{}", major?, minor?, patch?))
}

/// Not a variable, a placeholder or prose.
pub(super) fn plain_version(text: &str) -> Option<String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || ".-+~:_".contains(c);
    let starts_well = text.starts_with(|c: char| c.is_ascii_digit());
    (starts_well && text.len() <= 100 && text.chars().all(is_plain)).then(|| text.to_owned())
}

pub(super) fn is_conda_record(path: &str) -> bool {
    path.starts_with("conda-meta/") && path.ends_with(".json")
}

/// What a conda package says of itself, and the files that it installed.
pub(super) fn conda_package(
    path: &str,
    content: &Content,
) -> Result<Option<(Stated, Vec<String>)>> {
    #[derive(Deserialize)]
    struct Record {
        version: String,
        license: Option<String>,
        files: Vec<String>,
    }
    let bytes = content.parse(|data| data.peek(0, MAX_CONDA_RECORD))?;
    Ok(serde_json::from_slice(&bytes).ok().map(|record: Record| {
        let stated = Stated {
            version: plain_version(&record.version).map(|version| (version, path.to_owned())),
            license: record.license.as_deref().and_then(license::expression),
            license_files: Vec::new(),
        };
        (stated, record.files)
    }))
}

/// What a wheel's SBOM says of each binary, by its path in the prefix.
pub(super) fn of_wheel(wheel: &Path) -> Result<HashMap<String, Stated>> {
    let file = BufReader::new(File::open(wheel).at(wheel)?);
    let read = || {
        let mut zip = ZipArchive::new(file).ok()?;
        let is_sbom = |name: &str| name.split_once('/').is_some_and(|(_, it)| it == sbom::PATH);
        let name = zip.file_names().flatten().find(|name| is_sbom(name))?;
        let name = name.into_owned();
        sbom::stated_in(&read_to_limit(zip.by_name(&name).ok()?, &name).ok()?)
    };
    let in_prefix = |(path, mut stated): (String, Stated)| {
        // It goes into METADATA.
        stated.license = stated.license.as_deref().and_then(license::expression);
        Some((path.split_once('/')?.1.to_owned(), stated))
    };
    Ok(read().into_iter().flatten().filter_map(in_prefix).collect())
}
