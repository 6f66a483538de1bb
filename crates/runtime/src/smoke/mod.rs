//! The smoke test: do the ROCm wheels in an environment compute right answers on this machine,
//! and if not, why not? docs/smoke-test.md describes the stages.
//!
//! This process only reads files. Whatever touches a library happens in a [`worker`].

mod cases;
mod child;
mod knowledge;
mod machine;
mod os;
mod privacy;
mod protocol;
mod python;
mod remedies;
mod report;
mod sdk;
mod simulate;
mod stages;
mod worker;

use std::path::PathBuf;

use rocwheel_base::error::Result;

pub use child::Spawner;
pub use privacy::masked;
pub use protocol::DeviceKind;
pub use report::{Check, Outcome, Report, Stage, StageName};
pub use simulate::{Run, every_target, levels};
pub use worker::work;

use cases::Suite;
use machine::Machine;
use python::Python;
use sdk::Sdk;
use stages::{compute, gpus, install, load, pytorch, system};

pub struct Options {
    pub depth: Depth,
    pub device: Option<usize>,
    pub full: bool,
    /// The GPU to simulate in place of the machine's.
    pub simulate: Option<String>,
    /// The folder that holds `dev`, `proc` and `sys`.
    pub system_root: PathBuf,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Depth {
    /// The stages that need no GPU.
    NoGpu,
    /// The stages up to the list of GPUs.
    List,
    Compute,
}

/// What every stage may look at.
struct Context<'a> {
    options: &'a Options,
    spawner: Spawner,
    python: Python,
    sdk: Sdk,
    machine: Machine,
}

impl Context<'_> {
    /// Whether it is a failure to have no GPU that the wheels cover.
    fn needs_gpu(&self) -> bool {
        let suites = [Suite::Rocblas, Suite::Hipblaslt, Suite::Miopen];
        self.options.depth != Depth::NoGpu
            && suites.iter().any(|suite| self.sdk.has(&suite.short_name()))
    }
}

pub fn run(spawner: Spawner, options: &Options) -> Result<Report> {
    let python = Python::describe(&spawner.python)?;
    let mut sdk = Sdk::find(&python)?;
    if let Some(target) = &options.simulate {
        sdk.simulation = Some(simulate::Simulation::new(&spawner, target)?);
    }
    let context = Context {
        options,
        spawner,
        sdk,
        machine: Machine::read(&options.system_root),
        python,
    };
    let loaded = load::run(&context)?;
    let probe = gpus::probe(&context)?;
    let system = system::run(&context, &probe, &loaded.stage)?;
    let (gpus, usable) = gpus::run(&context, &probe)?;
    let compute = compute::run(&context, &usable, &loaded.unloadable)?;
    let pytorch = pytorch::run(&context, &usable)?;
    let stages = vec![
        install::run(&context)?,
        system,
        gpus,
        loaded.stage,
        compute,
        pytorch,
    ];

    let first = Stage::advice(&stages).first().copied().cloned();
    let (passed, verdict) = judge(&context, &stages);
    let inventory = probe.inventory();
    Ok(Report {
        passed,
        verdict,
        first,
        stages,
        devices: inventory
            .map(|found| found.devices.clone())
            .unwrap_or_default(),
        packages: context.sdk.versions(),
        site_packages: context.sdk.site,
        hip_version: inventory.map(|found| found.hip_version.clone()),
        rocwheel_version: env!("CARGO_PKG_VERSION"),
        python: context.python,
        machine: context.machine,
    })
}

/// No failure is not enough: where there is something to compute with, it must have computed.
fn judge(context: &Context, stages: &[Stage]) -> (bool, String) {
    let mut checks = stages.iter().flat_map(|stage| &stage.checks);
    let is_proof = |library: &str| match context.sdk.has(&Suite::Rocblas.short_name()) {
        true => library == Suite::Rocblas.title(),
        false => library != Suite::Hiprtc.title(),
    };
    let verified = checks.find(|check| {
        check.outcome == Outcome::Passed
            && check.library.is_some_and(is_proof)
            && check.name != cases::Case::Saxpy.to_string()
    });
    let (passed, verdict) = match verified.and_then(|check| check.ran_on) {
        _ if stages.iter().any(|stage| stage.outcome == Outcome::Failed) => {
            (false, "these wheels were not shown to work here")
        }
        Some(DeviceKind::Simulated) => simulate::verdict(stages),
        Some(DeviceKind::Gpu) => (true, "the GPU computed right answers with these wheels"),
        Some(DeviceKind::StandIn) => (
            true,
            "a stand-in computed right answers on the CPU. No GPU was used",
        ),
        None if context.needs_gpu() && context.options.depth == Depth::Compute => {
            (false, "no GEMM was verified")
        }
        None => (true, "the install is sound. Nothing was computed"),
    };
    (
        passed,
        format!("{}: {verdict}.", if passed { "Passed" } else { "Failed" }),
    )
}
