//! The faults that whoever built the wheels has accepted, and that the test therefore lets pass.

use std::path::Path;

use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::paths::SitePath;

use super::fault::{Failure, Fault};
use super::report::{Check, Outcome, Stage, StageName};
use super::sdk::Sdk;

const STOP_LOADING: [Code; 7] = [
    Code::MissingLibrary,
    Code::MissingSymbol,
    Code::PlatformTag,
    Code::MixedArchitectures,
    Code::ExecutableStack,
    Code::BrokenSegments,
    Code::CorruptFile,
];

impl Sdk {
    fn waived(&self) -> impl Iterator<Item = &Finding> {
        self.checked
            .findings
            .iter()
            .filter(|finding| finding.waived)
    }

    /// A fault in one of these files that stops it from loading, and that the build has waived.
    pub fn waived_fault(&self, files: &[SitePath]) -> Option<&Finding> {
        self.waived().find(|finding| {
            STOP_LOADING.contains(&finding.code)
                && files.iter().any(|file| file.as_str() == finding.file)
        })
    }

    /// The waived fault that a program's own words point to. It may lie in a library that the
    /// program links or opens, and no manifest lists those.
    pub fn waived_fault_named_in(&self, failure: &Failure) -> Option<&Finding> {
        let message = match &failure.fault {
            Fault::CannotLoad(message) => Some(message),
            _ => None,
        };
        let lines = Vec::from_iter(failure.output.iter().chain(message));
        let absent = lines.iter().filter_map(|line| {
            let (before, _) = line.split_once(": cannot open shared object file")?;
            before.rsplit(' ').next()
        });
        let absent = Vec::from_iter(absent);
        self.waived().find(|finding| match finding.code {
            Code::MissingLibrary => absent.iter().any(|name| finding.cause.contains(name)),
            code if STOP_LOADING.contains(&code) => {
                let file = format!("/{}: ", rocwheel_base::paths::file_name(&finding.file));
                lines.iter().any(|line| line.contains(&file))
            }
            _ => false,
        })
    }

    /// Whether this file is the wheels' own second copy of a library, and the build has waived it.
    pub fn waives_second_copy(&self, file: &Path) -> bool {
        let Ok(path) = file.strip_prefix(&self.site) else {
            return false;
        };
        let path = path.to_string_lossy().replace('\\', "/");
        self.waived().any(|finding| {
            matches!(finding.code, Code::DuplicateSoname | Code::SecondRuntime)
                && (finding.file == path || finding.cause.contains(&path))
        })
    }
}

/// The check and the finding of a file that cannot load, for a reason that the build has waived.
pub fn skipped(path: &SitePath, finding: Finding, waived: &Finding) -> (Check, Finding) {
    let detail = format!("the build waived {}: {}", waived.code, waived.cause);
    let finding = Finding {
        waived: true,
        ..finding
    };
    (Check::new(path, Outcome::Skipped, detail), finding)
}

/// For a run that failed only because waived faults left nothing to verify.
pub fn obstacle(stages: &[Stage]) -> Option<Finding> {
    let ran = [StageName::Load, StageName::Compute];
    let stages = stages.iter().filter(|stage| ran.contains(&stage.name));
    let waived = stages
        .flat_map(|stage| &stage.findings)
        .find(|f| f.waived)?;
    let remedy = "Whoever built the wheels waived this, so reinstalling cannot help. Use another \
                  release, or ask them for one that works on this GPU.";
    Some(Finding {
        remedy: remedy.to_owned(),
        ..waived.clone()
    })
}
