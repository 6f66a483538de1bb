//! System: what the wheels need from the machine, and why HIP sees no GPU when it sees none.

use rayon::prelude::*;
use rocwheel_base::error::Result;
use rocwheel_base::finding::{Code, Finding};
use rocwheel_model::layout::{Dotted, Manylinux};

use crate::smoke::context::Context;
use crate::smoke::explain::{elsewhere, no_gpu, variables, windows};
use crate::smoke::fault::Fault;
use crate::smoke::probe::Probe;
use crate::smoke::protocol::Job;
use crate::smoke::report::{Check, Outcome, Stage, StageName};

pub fn run(context: &Context, probe: &Probe, load: &Stage) -> Result<Stage> {
    let machine = &context.machine;
    let devices = probe.inventory().map(|found| &found.devices[..]);
    let mut facts = vec![machine.system()];
    facts.extend(machine.wsl.then(|| "WSL".to_owned()));
    facts.extend(
        context
            .python
            .glibc
            .iter()
            .map(|version| format!("glibc {version}")),
    );

    let mut findings = Vec::from_iter(old_glibc(context, load));
    findings.extend(variables::findings(context, devices.unwrap_or_default()));
    findings.extend(elsewhere::findings(context));
    if cfg!(windows) {
        findings.extend(windows::non_ascii_paths(context));
    }
    let sees_none = match probe {
        // Releases differ in the error that they give for a GPU that they cannot reach.
        Probe::Failed(failure) => {
            matches!(failure.fault, Fault::Status(_)) && machine.visible_nodes().is_empty()
        }
        _ => devices.is_some_and(<[_]>::is_empty),
    };
    if sees_none && context.needs_gpu() {
        let finding = match &context.sdk.simulation {
            Some(simulation) => no_gpu::simulated(context, &simulation.settings.gpu.target),
            None => no_gpu::explain(context, probe.inventory().map(|found| &*found.hip_version)),
        };
        facts.push(finding.cause.clone());
        findings.push(finding);
    }
    let checks = host_libraries(context)?;
    let lacking = checks
        .iter()
        .filter(|check| check.outcome == Outcome::Failed);
    findings.extend(lacking.map(|check| lacking_host_library(context, &check.name)));
    Ok(Stage::done(
        StageName::System,
        facts.join(", "),
        checks,
        findings,
    ))
}

/// A wheel's tag reflects its most demanding binary, which this user may never load. So an old glibc
/// is an error only if a library has failed to load.
fn old_glibc(context: &Context, load: &Stage) -> Option<Finding> {
    let present: Dotted = context.python.glibc.as_ref()?.parse().ok()?;
    let needs = context.sdk.packages().filter_map(|package| {
        let tag = Manylinux::parse(package.platform_tag.as_ref()?)?;
        Some((tag.glibc, &package.name))
    });
    let (needed, name) = needs.max().filter(|(needed, _)| *needed > present)?;
    let finding = Code::OldPlatform.at(
        name,
        format!("it needs a system with glibc {needed}, and this Python runs on {present}"),
        "Use a newer Linux or container, or wheels that were built on an older one.",
    );
    let has_failed_a_load = load
        .findings
        .iter()
        .any(|finding| finding.code == Code::OldPlatform && !finding.waived);
    Some(finding.error_if(has_failed_a_load))
}

fn lacking_host_library(context: &Context, name: &str) -> Finding {
    let sdk = &context.sdk;
    let cause = "some files in the wheels need this library, and this machine lacks it";
    let remedy = windows::how_to_get(sdk, name);
    let remedy = remedy.unwrap_or("Install it with the system's package manager.".to_owned());
    let mut users = (sdk.checked.findings.iter())
        .filter(|finding| finding.code == Code::HostLibrary && finding.cause.contains(name))
        .peekable();
    Finding {
        waived: users.peek().is_some() && users.all(|finding| finding.waived),
        ..Code::HostLibrary.at(name, cause, remedy)
    }
}

fn host_libraries(context: &Context) -> Result<Vec<Check>> {
    let mut names: Vec<_> = context
        .sdk
        .packages()
        .flat_map(|p| &p.manifest.host_libraries)
        .collect();
    names.sort();
    names.dedup();
    let open = |name: &String| {
        Ok(
            match context
                .spawner
                .run::<serde_json::Value>(&Job::Open(name.into()))?
            {
                Ok(_) => Check::new(name, Outcome::Passed, "this machine has it"),
                Err(failure) => Check::failed(name, &failure),
            },
        )
    };
    names.into_par_iter().map(open).collect()
}
