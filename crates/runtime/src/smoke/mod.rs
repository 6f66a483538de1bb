//! The smoke test: do the ROCm wheels in an environment compute right answers on this machine,
//! and if not, why not? docs/smoke-test.md describes the stages.
//!
//! This process only reads files. Whatever touches a library happens in a [`worker`].

mod cases;
mod cause;
mod child;
mod context;
mod device;
mod explain;
mod fault;
mod knowledge;
mod machine;
mod os;
mod output;
mod privacy;
mod probe;
mod protocol;
pub(crate) mod python;
mod report;
pub(crate) mod sdk;
mod simulate;
mod simulation;
mod stages;
mod verdict;
mod waivers;
mod worker;

use rocwheel_base::error::{Error, Result};
use rocwheel_check::frameworks::with_broken_named;

pub use child::Spawner;
pub use context::{Depth, Options};
pub use device::DeviceKind;
pub use privacy::masked;
pub use protocol::SdkRequest;
pub use report::{Check, Outcome, Report, Stage, StageName};
pub use simulate::{Run, every_target};
pub use verdict::levels;
pub use worker::{RocmSdk, work};

use context::Context;
use explain::elsewhere;
use probe::Probe;
use python::Python;
use stages::{compute, frameworks, gpus, install, load, pytorch, system};
use verdict::Verdict;

pub fn run(spawner: Spawner, options: &Options) -> Result<Report> {
    if let Some(finding) = options
        .simulate
        .as_ref()
        .and_then(|_| elsewhere::temporary_folder())
    {
        return Err(Error::new(finding.file, finding.cause, finding.remedy));
    }
    let python = Python::describe(&spawner.python)?;
    let context = Context::new(options, spawner, python)?;
    let loaded = load::run(&context)?;
    let probe = Probe::run(&context)?;
    let system = system::run(&context, &probe, &loaded.stage)?;
    let (gpus, usable) = gpus::run(&context, &probe)?;
    let compute = compute::run(&context, &usable, &loaded.unloadable)?;
    let only_loaded = compute::only_loaded(&context, &compute, &loaded.unloadable);
    let frameworks = frameworks::judge(&context, &probe)?;
    let pytorch = pytorch::run(&context, &usable, &frameworks, [&loaded.stage, &compute])?;
    let stages = vec![
        frameworks::add_to(install::run(&context)?, &frameworks),
        system,
        gpus,
        loaded.stage,
        compute,
        pytorch,
    ];

    let verdict = Verdict::of(&context, &stages);
    let advice = Stage::advice(&stages, &frameworks);
    let first = advice.first().copied().cloned();
    let first = first.or_else(|| waivers::obstacle(&stages).filter(|_| !verdict.has_passed()));
    let inventory = probe.inventory();
    Ok(Report {
        passed: verdict.has_passed(),
        verdict: with_broken_named(verdict.sentence(), &frameworks),
        first,
        stages,
        frameworks,
        only_loaded,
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
