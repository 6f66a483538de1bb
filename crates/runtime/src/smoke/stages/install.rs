//! Install: the static checks pass on the installed files.

use rocwheel_base::error::Result;
use rocwheel_base::finding::{Code, Finding, Severity};
use rocwheel_base::text;
use rocwheel_model::layout::Role;
use rocwheel_model::names;

use crate::smoke::context::Context;
use crate::smoke::explain::failures::REPORT;
use crate::smoke::report::{Stage, StageName};
use crate::smoke::sdk::Sdk;

pub fn run(context: &Context) -> Result<Stage> {
    let sdk = &context.sdk;
    let findings: Vec<_> = sdk
        .checked
        .findings
        .iter()
        .map(|finding| for_the_user(finding, sdk))
        .collect();
    let of = |severity| {
        findings
            .iter()
            .filter(|f| f.severity == severity && !f.waived)
            .count()
    };
    let state = match (
        findings.iter().any(Finding::is_blocking),
        of(Severity::Warning),
    ) {
        (true, _) => format!("has {}", text::count(of(Severity::Error), "error")),
        (false, 0) => "is sound".to_owned(),
        (false, warnings) => format!(
            "is sound, with {} in --json",
            text::count(warnings, "warning")
        ),
    };
    let summary = format!("ROCm {} {state}", sdk.version);
    Ok(Stage::done(
        StageName::Install,
        summary,
        Vec::new(),
        findings,
    ))
}

/// The static checks' remedies are for whoever builds the wheels. This gives one that a user can follow.
fn for_the_user(finding: &Finding, sdk: &Sdk) -> Finding {
    let has_core = sdk
        .packages()
        .any(|package| package.manifest.role == Role::Core);
    let package = finding.file.split('/').next();
    let damage = sdk
        .checked
        .findings
        .iter()
        .filter(|each| matches!(each.code, Code::MissingFile | Code::BadRecord));
    let remedy = match damage.min_by_key(|each| each.file.split('/').next() != package) {
        _ if !finding.is_blocking() || finding.code == Code::VersionSkew => return finding.clone(),
        _ if finding.code == Code::MissingKernelFile && names::is_devel_root(&finding.file) => {
            return finding.clone();
        }
        _ if !has_core => format!(
            "The core wheel is not installed. {}",
            sdk.pip.install([format!("rocm=={}", sdk.version)])
        ),
        Some(damage) => damage.remedy.clone(),
        None => format!(
            "Install another release, and {REPORT}. For them: {}",
            finding.remedy
        ),
    };
    Finding {
        remedy,
        ..finding.clone()
    }
}
