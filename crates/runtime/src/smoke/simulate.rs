//! `check --simulate`: the compute stage on a simulated GPU, for every GPU that the wheels claim.

use std::collections::BTreeSet;
use std::path::Path;

use rocwheel_base::error::Result;
use rocwheel_base::finding::{Code, Finding, Waiver, apply_waivers};
use rocwheel_base::interrupt;
use rocwheel_model::layout::Role;
use serde::Serialize;

use super::child::Spawner;
use super::context::{Context, Depth, Options};
use super::explain::failures;
use super::fault::Fault;
use super::probe::{Probe, Usable};
use super::python::Python;
use super::report::{Check, Outcome};
use super::simulation::unchecked;
use super::stages::{compute, load};
use super::verdict::Verdict;

/// The compute stage for one wheel's kernels on one GPU.
#[derive(Debug, Serialize)]
pub struct Run {
    pub package: String,
    pub target: String,
    pub outcome: Outcome,
    pub checks: Vec<Check>,
    pub only_loaded: Vec<String>,
}

/// Runs the wheels in `site` on each of the `wanted` GPUs that they claim. The `waivers` hold
/// beside those that the wheels record.
pub fn every_target(
    spawner: &Spawner,
    site: &Path,
    wanted: &BTreeSet<String>,
    waivers: &[Waiver],
    findings: &mut Vec<Finding>,
) -> Result<Vec<Run>> {
    let mut python = Python::describe(&spawner.python)?;
    python.path = vec![site.to_owned()];
    let options = Options {
        depth: Depth::Compute,
        device: None,
        full: false,
        simulate: None,
        system_root: "/".into(),
    };
    let mut context = Context::new(&options, spawner.clone(), python)?;
    apply_waivers(&mut context.sdk.checked.findings, waivers);
    let loaded = load::run(&context)?;
    findings.extend(loaded.stage.findings);

    // Device wheels share a folder with the libraries, and one run serves them both.
    let (mut claims, mut seen) = (Vec::new(), BTreeSet::new());
    for (index, package) in context.sdk.checked.packages.iter().enumerate() {
        let has_kernels = matches!(package.manifest.role, Role::Libraries | Role::Device);
        let targets = package.manifest.targets.iter();
        for target in targets.filter(|target| has_kernels && wanted.contains(*target)) {
            if seen.insert((package.dir.clone(), target.clone())) {
                claims.push((index, target.clone()));
            }
        }
    }
    let mut runs = Vec::new();
    for (index, target) in claims {
        interrupt::check()?;
        let folder = context.sdk.checked.packages[index].dir.clone();
        let not_run = |why: &str| unchecked(&folder, format!("{target} was not simulated: {why}"));
        if simulator_protocol::Gpu::named(&target, &context.sdk.layout.gpus).is_err() {
            findings.push(not_run("no layout describes it"));
            continue;
        }
        context.simulate(&target)?;
        let kernels = &context.sdk.checked.packages[index];
        let probe = Probe::run(&context)?;
        // An error code may be a polite refusal of this GPU, but a crash or a hang is not.
        if let Probe::Failed(failure) = &probe
            && !matches!(failure.fault, Fault::Status(_))
        {
            let doing = format!("starting HIP on a simulated {target}");
            findings.push(failures::runtime_fault(&context, doing, failure));
            continue;
        }
        let Some(device) = probe.inventory().and_then(|found| found.devices.first()) else {
            findings.push(not_run(&match &probe {
                Probe::Skipped(reason) => reason.to_string(),
                Probe::Failed(failure) => failure.to_string(),
                Probe::Listed(_) => "the wheels' HIP runtime does not accept it".to_owned(),
            }));
            continue;
        };
        let stage = compute::run(&context, &[Usable { device, kernels }], &loaded.unloadable)?;
        let only_loaded = compute::only_loaded(&context, &stage, &loaded.unloadable);
        let verdict = Verdict::of_simulated(&Vec::from_iter(&stage.checks));
        let outcome = match stage.outcome {
            Outcome::Passed if !verdict.has_passed() => Outcome::Skipped,
            outcome => outcome,
        };
        findings.extend((outcome == Outcome::Skipped).then(|| not_run(&verdict.to_string())));
        findings.extend(
            stage
                .findings
                .into_iter()
                .map(|finding| for_builder(finding, &target)),
        );
        runs.push(Run {
            package: kernels.name.clone(),
            target,
            outcome,
            checks: stage.checks,
            only_loaded,
        });
    }
    Ok(runs)
}

/// The smoke test's remedies are for someone who installed the wheels.
fn for_builder(finding: Finding, target: &str) -> Finding {
    if !finding.is_blocking() || finding.code == Code::Hang {
        return finding;
    }
    let remedy = format!("Rebuild this library for {target}. --json has what it printed.");
    Finding { remedy, ..finding }
}
