//! What the checks hand back.

use std::collections::BTreeSet;

use rocwheel_base::finding::{Code, Finding, Waiver, apply_waivers};
use rocwheel_base::paths::SitePath;
use rocwheel_base::text;
use rocwheel_model::manifest::Manifest;
use serde::{Deserialize, Serialize};

use crate::frameworks::Framework;

#[derive(Debug, Default, Serialize)]
pub struct Report {
    /// The binary wheels, core first.
    pub packages: Vec<PackageReport>,
    pub coverage: Vec<Coverage>,
    pub frameworks: Vec<Framework>,
    /// Worst first.
    pub findings: Vec<Finding>,
}

#[derive(Debug, Serialize)]
pub struct PackageReport {
    pub name: String,
    /// `None` for a wheel that is only planned.
    pub version: Option<String>,
    /// Its folder in site-packages.
    pub dir: SitePath,
    /// The oldest platform tag that its binaries satisfy; `None` if it has no binaries.
    pub platform_tag: Option<String>,
    /// Bytes of device code that none of its GPUs can run.
    pub foreign_bytes: u64,
    /// Made from the files, whether or not the wheel has one.
    #[serde(skip)]
    pub manifest: Manifest,
}

/// One cell of the table of targets by libraries.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Coverage {
    pub package: String,
    /// A public library's short name, or another's file name.
    pub library: String,
    pub target: String,
    pub status: Status,
}

/// Ordered so that the worst of a library's parts decides.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Complete,
    Unchecked,
    /// Upstream does not build this library for this GPU.
    Unsupported,
    Missing,
}

impl Report {
    /// The libraries of `--only`; none if the wheels were built without it.
    pub fn only(&self) -> BTreeSet<&str> {
        let names = self.packages.iter().flat_map(|each| &each.manifest.only);
        names.map(String::as_str).collect()
    }

    /// A defect that only some libraries met is met by all, once HIP has to unpack their kernels.
    pub fn defective_unpacker(&self) -> Option<Finding> {
        let mut manifests = self.packages.iter().map(|package| &package.manifest);
        let is_compressed = manifests.clone().any(|each| each.compressed_kernels);
        let hip = manifests.find_map(|manifest| manifest.libraries.get("amdhip64"))?;
        let settings = (hip.variables.iter()).map(|(name, value)| format!("{name}={value}"));
        (is_compressed && !hip.variables.is_empty()).then(|| {
            Code::DefectiveLibrary.at(
                &hip.path,
                format!(
                    "with --compress-kernels, it loads the right code for no library unless {} is set",
                    text::list(settings)
                ),
                "`rocm_sdk` and `rocm-sdk run` set it. For programs that use neither, set it yourself or \
                 pack the original libraries without the flag.",
            )
        })
    }

    pub fn is_sound(&self) -> bool {
        !self.findings.iter().any(Finding::is_blocking)
    }

    /// Adds findings that came after the checks. A waiver that was unused may match one of them.
    pub fn extend(&mut self, late: Vec<Finding>, waivers: &[Waiver]) {
        self.findings
            .retain(|finding| finding.code != Code::UnusedWaiver);
        self.findings.extend(late);
        let unused = apply_waivers(&mut self.findings, waivers);
        self.findings.extend(unused);
        self.tidy();
    }

    /// Sorts, drops repeats, and keeps the worst status of each cell.
    fn tidy(&mut self) {
        self.findings.sort();
        self.findings.dedup();
        self.coverage.sort();
        self.coverage.dedup_by(|worse, kept| {
            let is_same_cell = (&worse.package, &worse.library, &worse.target)
                == (&kept.package, &kept.library, &kept.target);
            if is_same_cell {
                kept.status = worse.status;
            }
            is_same_cell
        });
    }
}
