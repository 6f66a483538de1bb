//! GPUs: the devices that HIP lists, and whether the wheels have kernels for each.

use std::fmt::Display;

use rocwheel_base::error::{Error, Result};
use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::text;
use rocwheel_check::PackageReport;

use crate::simulation::Setup;
use crate::smoke::context::{Context, FAMILY_VARIABLE};
use crate::smoke::device::Device;
use crate::smoke::explain::{failures, shadows, windows};
use crate::smoke::knowledge::HIP;
use crate::smoke::os;
use crate::smoke::probe::{Probe, Usable, loaded_family};
use crate::smoke::report::{Check, Outcome, Stage, StageName};

pub fn run<'a>(context: &'a Context, probe: &'a Probe) -> Result<(Stage, Vec<Usable<'a>>)> {
    let cards = context.machine.cards.iter().filter_map(|card| {
        Some(Check::new(
            format!("PCI {}", card.address),
            Outcome::Skipped,
            card.why_unusable()?,
        ))
    });
    let runtime = probe
        .inventory()
        .and_then(|found| windows::driver_runtime(&context.sdk, found));
    let cards = cards.chain(runtime);
    let skipped = |reason| Stage {
        checks: cards.clone().collect(),
        ..Stage::skipped(StageName::Gpus, reason)
    };
    let inventory = match probe {
        Probe::Listed(inventory) if inventory.devices.is_empty() => {
            let nodes = context
                .machine
                .nodes()
                .iter()
                .filter(|_| !context.needs_gpu());
            let advice =
                nodes.filter_map(|node| without_libraries(context, &node.target, &node.target));
            let stage = Stage {
                findings: advice.take(1).collect(),
                ..skipped("HIP sees no GPU")
            };
            return Ok((stage, vec![]));
        }
        Probe::Listed(inventory) => inventory,
        Probe::Skipped(reason) => return Ok((skipped(reason), vec![])),
        Probe::Failed(failure) => {
            let finding = failures::runtime_fault(context, "listing the GPUs", failure);
            let checks = vec![Check::failed("HIP", failure)];
            let summary = "HIP could not list them".to_owned();
            return Ok((
                Stage::done(StageName::Gpus, summary, checks, vec![finding]),
                vec![],
            ));
        }
    };

    let devices = chosen(&inventory.devices, context.options.device)?;
    let mut findings = shadows::among(&context.sdk, &inventory.loaded);
    let (mut checks, mut usable) = (Vec::new(), Vec::new());
    for &device in &devices {
        let (outcome, state) = match device.covered {
            true => {
                let kernels = kernels_for(context, device)?;
                usable.extend(kernels.map(|kernels| Usable { device, kernels }));
                (Outcome::Passed, "covered")
            }
            false if !context.needs_gpu() => {
                findings.extend(without_libraries(context, device, &device.target));
                let core = context
                    .sdk
                    .library(HIP, None)
                    .filter(|_| context.builds_program());
                usable.extend(core.map(|(kernels, _)| Usable { device, kernels }));
                (Outcome::Skipped, "no math libraries are installed")
            }
            false => {
                let finding = uncovered(context, device, &devices);
                let outcome = if finding.is_blocking() {
                    Outcome::Failed
                } else {
                    Outcome::Skipped
                };
                findings.push(finding);
                (outcome, "not covered")
            }
        };
        checks.push(Check::new(device, outcome, format!("{}: {state}", device.name)).on(device));
    }
    checks.extend(cards);
    let covered: Vec<_> = devices
        .iter()
        .copied()
        .filter(|device| device.covered)
        .collect();
    let wrong_family = other_family(context, &covered)?;
    findings.extend(wrong_family.map(|finding| finding.error_if(usable.is_empty())));
    let summary = format!(
        "the wheels cover {} of {}",
        covered.len(),
        text::count(devices.len(), "device")
    );
    Ok((
        Stage::done(StageName::Gpus, summary, checks, findings),
        usable,
    ))
}

/// Core alone is a whole install for some, so this is an error only if kernels were to be simulated.
fn without_libraries(context: &Context, gpu: impl Display, target: &str) -> Option<Finding> {
    let remedy = context.sdk.install_kernels(target)?;
    let cause = "no math libraries are installed, though this release has them for it";
    let finding = Code::UncoveredGpu.at(gpu, cause, remedy);
    Some(finding.error_if(context.sdk.simulation.is_some() && !context.builds_program()))
}

fn chosen(devices: &[Device], index: Option<usize>) -> Result<Vec<&Device>> {
    let Some(index) = index else {
        return Ok(devices.iter().collect());
    };
    let missing = || {
        let remedy = format!("Choose from: {}.", text::list(devices));
        Error::new("--device", format!("HIP has no device {index}"), remedy)
    };
    Ok(vec![devices.get(index).ok_or_else(missing)?])
}

/// The wheel whose kernels a program gets when it sees only this device. `None` if `rocm_sdk`
/// loads a family that has none for it.
fn kernels_for<'a>(context: &'a Context, device: &'a Device) -> Result<Option<&'a PackageReport>> {
    let mut covering = context.sdk.covering(&device.target);
    if context.sdk.simulation.is_some() {
        return Ok(covering.next());
    }
    let loaded = loaded_family(&context.sdk, context.worker_on(device))?;
    Ok(covering.find(|package| loaded.is_none_or(|loaded| loaded.dir == package.dir)))
}

/// A process loads the libraries of one family, which may not serve every covered device.
fn other_family(context: &Context, covered: &[&Device]) -> Result<Option<Finding>> {
    if context.sdk.simulation.is_some() {
        return Ok(None);
    }
    let as_programs_start = context.spawner.worker(Setup::default());
    let Some(loaded) = loaded_family(&context.sdk, as_programs_start)? else {
        return Ok(None);
    };
    let is_served = |device: &Device| loaded.manifest.targets.contains(&device.target);
    let Some(device) = covered.iter().find(|device| !is_served(device)) else {
        return Ok(None);
    };
    let cause = format!(
        "programs load {}, which has no kernels for {device}",
        loaded.name
    );
    let mask = context.machine.mask_for(device.index);
    let set = os::set(&[
        (FAMILY_VARIABLE, &device.target),
        ("HIP_VISIBLE_DEVICES", &mask),
    ]);
    let remedy = format!("To use that GPU, run {set}.");
    Ok(Some(Code::UncoveredGpu.at(FAMILY_VARIABLE, cause, remedy)))
}

fn uncovered(context: &Context, device: &Device, devices: &[&Device]) -> Finding {
    let covered = devices.iter().filter(|other| other.covered);
    let masks: Vec<_> = covered
        .map(|other| context.machine.mask_for(other.index))
        .collect();
    let hide = os::set(&[("HIP_VISIBLE_DEVICES", &masks.join(","))]);
    if device.integrated && !masks.is_empty() {
        let cause = "this integrated GPU has no kernels, and programs that see it may crash";
        let finding = Code::UncoveredGpu.at(device, cause, format!("Hide it with {hide}."));
        return finding.as_warning();
    }
    let targets: Vec<_> = context
        .sdk
        .math_packages()
        .flat_map(|package| &package.manifest.targets)
        .collect();
    let cause = match targets.is_empty() {
        true => "no kernels are installed".to_owned(),
        false => format!(
            "the installed kernels are for {}",
            text::sample(&targets, 6)
        ),
    };
    let working = devices.iter().filter(|other| other.covered);
    let working = Vec::from_iter(working.map(|other| other.target.as_str()));
    let mut remedy = context.sdk.how_to_cover(&device.target, &working);
    if !masks.is_empty() {
        remedy += &format!(" Or hide it with {hide}.");
    }
    Code::UncoveredGpu.at(device, cause, remedy)
}
