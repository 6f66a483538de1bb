//! Install: the static checks pass on the installed files.

use rocwheel_base::error::Result;
use rocwheel_base::finding::{Code, Finding, Severity};
use rocwheel_base::text;
use rocwheel_model::layout::Role;
use rocwheel_model::names;

use crate::smoke::cause::REPORT;
use crate::smoke::context::{Context, Depth};
use crate::smoke::explain::devel;
use crate::smoke::os;
use crate::smoke::report::{Stage, StageName};
use crate::smoke::sdk::Sdk;

pub fn run(context: &Context) -> Result<Stage> {
    let sdk = &context.sdk;
    let mut findings: Vec<_> = sdk
        .checked
        .findings
        .iter()
        .map(|finding| for_the_user(finding, sdk))
        .collect();
    if context.options.depth != Depth::List {
        findings.extend(devel::trouble(context).cloned());
    }
    let of = |severity| {
        findings
            .iter()
            .filter(|f| f.severity == severity && !f.waived)
            .count()
    };
    let sound = match findings
        .iter()
        .filter(|f| f.waived && f.severity == Severity::Error)
        .count()
    {
        0 => "is sound".to_owned(),
        waived => format!("is sound but for {}", text::count(waived, "waived error")),
    };
    let state = match (
        findings.iter().any(Finding::is_blocking),
        of(Severity::Warning),
    ) {
        (true, _) => format!("has {}", text::count(of(Severity::Error), "error")),
        (false, 0) => sound,
        (false, warnings) => format!(
            "{sound}, with {} in --json",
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
    let file = sdk.site.join(&finding.file);
    let remedy = match sdk.skew() {
        _ if !finding.is_blocking() => return finding.clone(),
        Some(skew) => skew.remedy.clone(),
        _ if finding.code == Code::MissingKernelFile && names::is_devel_root(&finding.file) => {
            return finding.clone();
        }
        _ if !has_core => format!(
            "The core wheel is not installed. {}",
            sdk.pip.install([format!("rocm=={}", sdk.version)])
        ),
        _ if let Some(damage) = sdk.damage(|_| true) => damage.remedy,
        _ if finding.code == Code::MissingFile => return finding.clone(),
        _ if file.is_file() && !sdk.is_recorded(&finding.file) => {
            format!("No wheel installed this file. Run {}.", os::remove(&file))
        }
        _ => format!(
            "Install another release, and {REPORT}. For them: {}",
            finding.remedy
        ),
    };
    Finding {
        remedy,
        ..finding.clone()
    }
}
