//! What the packager learned about one wheel, stored in it for the loader and the smoke test.
//!
//! It holds no SDK version, so a release candidate and its release have the same manifest.
//! docs/wheels.md describes it for other readers.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use rocwheel_base::finding::Waiver;
use rocwheel_base::paths::SitePath;
use rocwheel_base::read::malformed;
use serde::{Deserialize, Serialize};

use crate::layout::{FamilyName, Role};

const SCHEMA: u32 = 1;
/// Inside the payload folder. It has a file for each wheel that installs there.
pub const FOLDER: &str = ".rocwheel";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Manifest {
    schema: u32,
    pub distribution: String,
    pub role: Role,
    pub family: Option<FamilyName>,
    /// The GPUs that its kernels are for. Core lists those of the whole release.
    pub targets: Vec<String>,
    /// By short name.
    pub libraries: BTreeMap<String, PublicLibrary>,
    /// The programs that users run, by name.
    pub tools: BTreeMap<String, SitePath>,
    /// What the user's machine must have besides glibc and the C++ runtime.
    pub host_libraries: BTreeSet<String>,
    /// The public libraries that Windows's display driver provides: file names, by short name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub driver_libraries: BTreeMap<String, String>,
    /// The libraries of `--only`. If there are any, whatever they do not need is absent on purpose.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub only: BTreeSet<String>,
    /// Whether its kernels have been through `--compress-kernels`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub compressed_kernels: bool,
    pub waivers: Vec<Waiver>,
    /// The builder's own layout documents, so that later checks know what the build knew.
    pub layouts: Vec<toml::Table>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct PublicLibrary {
    pub path: SitePath,
    /// What it needs from the wheels, each after its own dependencies, and then itself.
    pub load_order: Vec<SitePath>,
    /// The folder in which it finds its kernel database.
    pub kernels: Option<SitePath>,
    /// The environment variable that the loader sets to that folder, unless the user has set it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kernels_variable: Option<String>,
    /// Variables that work round a defect of this library, or of one that it links or opens. The
    /// loader sets those that the user has not.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub variables: BTreeMap<String, String>,
    /// The DLLs in `load_order` of which the process must not have loaded another copy.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exclusive: Vec<SitePath>,
}

impl Manifest {
    pub fn new(distribution: &str, role: Role) -> Self {
        Self {
            schema: SCHEMA,
            distribution: distribution.to_owned(),
            role,
            family: None,
            targets: Vec::new(),
            libraries: BTreeMap::new(),
            tools: BTreeMap::new(),
            host_libraries: BTreeSet::new(),
            driver_libraries: BTreeMap::new(),
            only: BTreeSet::new(),
            compressed_kernels: false,
            waivers: Vec::new(),
            layouts: Vec::new(),
        }
    }

    /// Where it is stored, given its wheel's folder in site-packages.
    pub fn path(&self, payload_dir: &SitePath) -> SitePath {
        payload_dir.join(&format!("{FOLDER}/{}.json", self.distribution))
    }

    pub fn is_path(path: &str) -> bool {
        matches!(path.split('/').collect::<Vec<_>>()[..], [_, FOLDER, name] if name.ends_with(".json"))
    }

    pub fn parse(bytes: &[u8]) -> io::Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            schema: u32,
        }
        let Versioned { schema } = serde_json::from_slice(bytes).map_err(malformed)?;
        if schema != SCHEMA {
            return Err(malformed(format!(
                "this rocwheel reads manifest schema {SCHEMA}, not {schema}"
            )));
        }
        serde_json::from_slice(bytes).map_err(malformed)
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a manifest has only text keys") + "\n"
    }
}
