//! `--simulate`: the usual compute stage on the simulated GPU of docs/simulator.md, and the words
//! for what that does and does not show.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rocwheel_base::error::{At, Error, Result};
use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::interrupt;
use rocwheel_model::layout::Role;
use rocwheel_model::own_files::SIMULATOR;
use serde::{Deserialize, Serialize};

use super::child::Spawner;
use super::machine::Machine;
use super::protocol::Verified;
use super::python::Python;
use super::report::{Check, Outcome, Stage};
use super::sdk::Sdk;
use super::stages::gpus::{self, Usable};
use super::stages::{compute, load};
use super::{Context, Depth, Options};

/// A `HIP_VISIBLE_DEVICES` that hides every GPU. The simulator exports all of HIP's functions that
/// it knows of; this makes a newer one fail too.
pub const NO_REAL_GPU: &str = "-1";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Simulation {
    /// The shared object.
    pub file: PathBuf,
    pub target: String,
}

impl Simulation {
    pub(super) fn new(spawner: &Spawner, target: &str) -> Result<Self> {
        if cfg!(windows) {
            let remedy = "Leave it out; `rocwheel check` needs no GPU either.";
            return Err(Error::new(
                "--simulate",
                "the simulator is for Linux only",
                remedy,
            ));
        }
        let file = spawner.module.with_file_name(SIMULATOR);
        file.metadata().at(&file)?;
        let target = target.trim().to_lowercase();
        Ok(Self { file, target })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Launched,
    Computed,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Launch {
    pub kernel: String,
    /// Its path in site-packages.
    pub code_object: String,
    pub level: Level,
    /// Why it was not computed.
    pub reason: Option<String>,
}

/// What the simulator adds to a check.
#[derive(Debug, Clone, Serialize)]
pub struct Simulated {
    /// That of its lowest launch.
    pub level: Option<Level>,
    pub launches: Vec<Launch>,
    /// HIP calls that failed for want of a model, and that the library did without.
    pub unmodelled: Vec<String>,
}

impl Simulated {
    fn reason(&self) -> Option<&str> {
        self.launches
            .iter()
            .find_map(|launch| launch.reason.as_deref())
    }
}

/// A passed check as it must be told when the GPU is simulated.
pub(super) fn label(check: Check, verified: Verified) -> Check {
    let simulated = Simulated {
        level: verified.launches.iter().map(|launch| launch.level).min(),
        launches: verified.launches,
        unmodelled: verified.unmodelled,
    };
    let detail = match (simulated.level, simulated.reason()) {
        (None, _) => format!("simulated, no kernel: {}", check.detail),
        (_, None) => format!("simulated, computed: {}", check.detail),
        (_, Some(reason)) => format!("simulated, launched only: {reason}"),
    };
    Check {
        detail,
        simulated: Some(simulated),
        ..check
    }
}

fn at_level<'a>(checks: impl IntoIterator<Item = &'a Check>, level: Level) -> Vec<&'a Simulated> {
    let simulated = checks
        .into_iter()
        .filter_map(|check| check.simulated.as_ref());
    simulated.filter(|each| each.level == Some(level)).collect()
}

/// `simulated: 11 computed, 1 launched (why)`, for the passed checks of one library.
pub fn levels(checks: &[&Check]) -> Option<String> {
    checks.iter().find(|check| check.simulated.is_some())?;
    let [computed, launched] =
        [Level::Computed, Level::Launched].map(|level| at_level(checks.iter().copied(), level));
    let why = launched.first().and_then(|first| first.reason());
    let parts = [
        (!computed.is_empty()).then(|| format!("{} computed", computed.len())),
        why.map(|why| format!("{} launched ({why})", launched.len())),
    ];
    Some(
        match Vec::from_iter(parts.into_iter().flatten()).join(", ") {
            levels if levels.is_empty() => "simulated: no kernel".to_owned(),
            levels => format!("simulated: {levels}"),
        },
    )
}

/// Whether a run in which nothing failed has passed, and what it shows.
pub(super) fn verdict(stages: &[Stage]) -> (bool, &'static str) {
    let reached = |level| !at_level(stages.iter().flat_map(|s| &s.checks), level).is_empty();
    match (reached(Level::Computed), reached(Level::Launched)) {
        (true, false) => (
            true,
            "a simulated GPU computed right answers. No real GPU was used",
        ),
        (true, true) => (
            true,
            "a simulated GPU computed some answers right, and only launched the rest. No real GPU was used",
        ),
        (false, true) => (
            true,
            "the kernels launched on a simulated GPU. No numbers were computed",
        ),
        (false, false) => (false, "no kernel reached the simulated GPU"),
    }
}

pub(super) fn unchecked(file: &str, cause: String) -> Finding {
    let remedy = "Run `rocm-sdk test` on a real GPU.";
    Code::UncheckedSimulation.at(file, cause, remedy)
}

/// The compute stage for one wheel's kernels on one GPU.
#[derive(Debug, Serialize)]
pub struct Run {
    pub package: String,
    pub target: String,
    pub outcome: Outcome,
    pub checks: Vec<Check>,
}

/// Runs the wheels in `site` on each of the `wanted` GPUs that they claim.
pub fn every_target(
    spawner: &Spawner,
    site: &Path,
    wanted: &BTreeSet<String>,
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
    let mut context = Context {
        options: &options,
        spawner: spawner.clone(),
        sdk: Sdk::find(&python)?,
        machine: Machine::read(&options.system_root),
        python,
    };
    let loaded = load::run(&context)?;
    findings.extend(loaded.stage.findings);

    // Device wheels share a folder with the libraries, and one run serves them both.
    let (mut claims, mut seen) = (Vec::new(), BTreeSet::new());
    for (index, package) in context.sdk.checked.packages.iter().enumerate() {
        let has_kernels = matches!(package.manifest.role, Role::Libraries | Role::Device);
        let targets = package.manifest.targets.iter();
        for target in targets.filter(|target| has_kernels && wanted.contains(*target)) {
            if seen.insert((&package.dir, target)) {
                claims.push((index, target.clone()));
            }
        }
    }
    let mut runs = Vec::new();
    for (index, target) in claims {
        interrupt::check()?;
        context.sdk.simulation = Some(Simulation::new(spawner, &target)?);
        let kernels = &context.sdk.checked.packages[index];
        let not_run =
            |why: &str| unchecked(&kernels.dir, format!("{target} was not simulated: {why}"));
        if !context.sdk.layout.gpus.gpus.contains_key(&target) {
            findings.push(not_run("it is newer than the simulator"));
            continue;
        }
        let probe = gpus::probe(&context)?;
        let Some(device) = probe.inventory().and_then(|found| found.devices.first()) else {
            findings.push(not_run("the HIP runtime does not load"));
            continue;
        };
        let stage = compute::run(&context, &[Usable { device, kernels }], &loaded.unloadable)?;
        let (has_launched, why_not) = verdict(std::slice::from_ref(&stage));
        let outcome = match stage.outcome {
            Outcome::Passed if !has_launched => Outcome::Skipped,
            outcome => outcome,
        };
        findings.extend((outcome == Outcome::Skipped).then(|| not_run(why_not)));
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
        });
    }
    Ok(runs)
}

/// The smoke test's remedies are for someone who installed the wheels.
fn for_builder(finding: Finding, target: &str) -> Finding {
    if !finding.is_blocking() {
        return finding;
    }
    let remedy = format!("Rebuild this library for {target}. --json has what it printed.");
    Finding { remedy, ..finding }
}
