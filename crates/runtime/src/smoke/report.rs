//! What the smoke test hands back. docs/smoke-test.md describes it as JSON.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::path::PathBuf;

use rocwheel_base::finding::{Code, Finding, Severity};
use rocwheel_check::frameworks::Framework;
use serde::Serialize;

use super::cases::{Case, Suite};
use super::device::{Device, DeviceKind};
use super::fault::Failure;
use super::machine::Machine;
use super::python::Python;
use super::simulation::Simulated;

#[derive(Debug, Serialize)]
pub struct Report {
    #[serde(skip)]
    pub passed: bool,
    /// One sentence on what this run shows.
    pub verdict: String,
    /// The finding to act on first.
    pub first: Option<Finding>,
    pub stages: Vec<Stage>,
    pub frameworks: Vec<Framework>,
    /// The public libraries that loaded, but that no check called.
    pub only_loaded: Vec<String>,
    pub devices: Vec<Device>,
    /// Versions by name, of the ROCm wheels and PyTorch's.
    pub packages: BTreeMap<String, String>,
    pub site_packages: PathBuf,
    pub hip_version: Option<String>,
    pub rocwheel_version: &'static str,
    pub python: Python,
    pub machine: Machine,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Passed,
    Failed,
    Skipped,
}

impl Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum StageName {
    Install,
    System,
    Gpus,
    Load,
    Compute,
    PyTorch,
}

#[derive(Debug, Serialize)]
pub struct Stage {
    pub name: StageName,
    pub outcome: Outcome,
    /// What was found, or why the stage was skipped.
    pub summary: String,
    pub checks: Vec<Check>,
    /// Worst first.
    pub findings: Vec<Finding>,
}

impl Stage {
    /// Failed if a finding blocks, and passed otherwise.
    pub fn done(
        name: StageName,
        summary: String,
        checks: Vec<Check>,
        mut findings: Vec<Finding>,
    ) -> Self {
        findings.sort_by_key(|finding| (finding.waived, finding.severity));
        findings.dedup();
        let failed = findings.iter().any(Finding::is_blocking);
        let outcome = if failed {
            Outcome::Failed
        } else {
            Outcome::Passed
        };
        Self {
            name,
            outcome,
            summary,
            checks,
            findings,
        }
    }

    pub fn skipped(name: StageName, reason: impl Display) -> Self {
        Self {
            outcome: Outcome::Skipped,
            ..Self::done(name, reason.to_string(), vec![], vec![])
        }
    }

    /// What the user can act on: errors, then warnings, each in the order of the stages. The
    /// static checks' warnings on the SDK are left out, being for whoever built the wheels.
    pub fn advice<'a>(stages: &'a [Self], frameworks: &[Framework]) -> Vec<&'a Finding> {
        let mut advice = Vec::new();
        for stage in stages {
            advice.extend(stage.findings.iter().filter(|finding| {
                let is_frameworks = frameworks.iter().any(|own| own.findings.contains(finding));
                let is_users = is_frameworks || finding.code == Code::UnreadyDevel;
                let is_static = stage.name == StageName::Install && !is_users;
                let is_warning = finding.severity == Severity::Warning && !finding.waived;
                finding.is_blocking() || (is_warning && !is_static)
            }));
        }
        // A mix of releases explains whatever else is wrong.
        advice.sort_by_key(|finding| (finding.severity, finding.code != Code::VersionSkew));
        advice
    }
}

/// One thing that a stage tried: a library, a tool, a GPU, a GEMM.
#[derive(Debug, Clone, Serialize)]
pub struct Check {
    pub name: String,
    pub outcome: Outcome,
    pub detail: String,
    /// The library that computed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub library: Option<Suite>,
    /// The problem that it was set.
    #[serde(skip)]
    pub case: Option<Case>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ran_on: Option<DeviceKind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gflops: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub simulated: Option<Simulated>,
    /// What a failed check printed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub output: Vec<String>,
}

impl Check {
    pub fn new(name: impl Display, outcome: Outcome, detail: impl Display) -> Self {
        Self {
            name: name.to_string(),
            outcome,
            detail: detail.to_string(),
            library: None,
            case: None,
            device: None,
            ran_on: None,
            gflops: None,
            simulated: None,
            output: Vec::new(),
        }
    }

    pub fn failed(name: impl Display, failure: &Failure) -> Self {
        Self {
            output: failure.output.clone(),
            ..Self::new(name, Outcome::Failed, failure)
        }
    }

    pub fn solving(self, case: &Case) -> Self {
        Self {
            case: Some(case.clone()),
            ..self
        }
    }

    pub fn on(self, device: &Device) -> Self {
        Self {
            device: Some(device.index),
            ran_on: Some(device.kind),
            ..self
        }
    }
}
