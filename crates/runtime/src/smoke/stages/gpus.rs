//! GPUs: the devices that HIP lists, and whether the wheels have kernels for each.

use rocwheel_base::error::{Error, Result};
use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::text;
use rocwheel_check::PackageReport;
use rocwheel_model::manifest::Manifest;
use rocwheel_model::names;

use super::pytorch::Torch;
use super::{explain, load, windows};
use crate::smoke::child::Failure;
use crate::smoke::protocol::{Device, Fault, Inventory, Job};
use crate::smoke::report::{Check, Outcome, Stage, StageName};
use crate::smoke::{Context, Depth, os};

const FAMILY_VARIABLE: &str = "ROCM_SDK_TARGET_FAMILY";

/// What came of asking HIP for its devices.
pub enum Probe {
    Listed(Inventory),
    Failed(Failure),
    Skipped(&'static str),
}

impl Probe {
    pub fn inventory(&self) -> Option<&Inventory> {
        match self {
            Self::Listed(inventory) => Some(inventory),
            _ => None,
        }
    }
}

/// A device to compute on, and the wheel with its kernels.
pub struct Usable<'a> {
    pub device: &'a Device,
    pub kernels: &'a PackageReport,
}

pub fn probe(context: &Context) -> Result<Probe> {
    let sdk = &context.sdk;
    if context.options.depth == Depth::NoGpu {
        return Ok(Probe::Skipped("--no-gpu"));
    }
    if !sdk.has("amdhip64") && sdk.driver_hip().is_none() {
        return Ok(Probe::Skipped("the wheels have no HIP runtime"));
    }
    Ok(
        match context
            .spawner
            .run::<Inventory>(&Job::ListDevices(sdk.with_hip(None)))?
        {
            Ok(mut inventory) => {
                for device in &mut inventory.devices {
                    device.covered = sdk.covering(&device.target).next().is_some();
                    device.integrated |= sdk
                        .layout
                        .gpus
                        .gpus
                        .get(&device.target)
                        .is_some_and(|gpu| gpu.integrated);
                }
                Probe::Listed(inventory)
            }
            Err(Failure {
                fault: Fault::CannotLoad(_),
                ..
            }) => Probe::Skipped("the HIP runtime does not load"),
            Err(Failure {
                fault: Fault::CannotStart(cause),
                ..
            }) if sdk.simulation.is_some() => {
                let remedy = "Name one GPU, such as gfx1100 or gfx90a:xnack+; `rocwheel families` lists them.";
                return Err(Error::new("--simulate", cause, remedy));
            }
            Err(failure) => Probe::Failed(failure),
        },
    )
}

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
            return Ok((skipped("HIP sees no GPU"), vec![]));
        }
        Probe::Listed(inventory) => inventory,
        Probe::Skipped(reason) => return Ok((skipped(reason), vec![])),
        Probe::Failed(failure) => {
            let finding = explain::runtime_fault(context, "listing the GPUs", failure);
            let checks = vec![Check::failed("HIP", failure)];
            let summary = "HIP could not list them".to_owned();
            return Ok((
                Stage::done(StageName::Gpus, summary, checks, vec![finding]),
                vec![],
            ));
        }
    };

    let devices = chosen(&inventory.devices, context.options.device)?;
    let torch = Torch::installed(&context.sdk)?;
    let mut findings = load::shadows(&context.sdk, &inventory.loaded);
    let (mut checks, mut usable) = (Vec::new(), Vec::new());
    for &device in &devices {
        let (outcome, state) = match context.sdk.covering(&device.target).next() {
            Some(kernels) => {
                findings.extend(
                    torch
                        .iter()
                        .filter_map(|torch| torch.missing_kernels(&context.sdk, device)),
                );
                usable.push(Usable { device, kernels });
                (Outcome::Passed, "covered")
            }
            None if !context.needs_gpu() => (Outcome::Skipped, "no math libraries are installed"),
            None => {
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
    findings.extend(other_family(context, &usable));
    let summary = format!(
        "the wheels cover {} of {}",
        usable.len(),
        text::count(devices.len(), "device")
    );
    Ok((
        Stage::done(StageName::Gpus, summary, checks, findings),
        usable,
    ))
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

/// A process loads the libraries of one family, however many are installed.
fn other_family(context: &Context, usable: &[Usable]) -> Option<Finding> {
    let named = context
        .machine
        .variable(FAMILY_VARIABLE)
        .unwrap_or_default()
        .split([',', ';', ' ']);
    // As `rocm_sdk` chooses: the family of that name, else the smallest that has the GPU.
    let family_of = |name: &str| {
        let is_it = |manifest: &Manifest| {
            manifest
                .family
                .as_ref()
                .is_some_and(|own| names::same(own, name))
        };
        let has_it =
            |manifest: &Manifest| manifest.targets.iter().any(|gpu| names::same(gpu, name));
        let fitting = context
            .sdk
            .math_packages()
            .filter(|p| is_it(&p.manifest) || has_it(&p.manifest));
        fitting.min_by_key(|p| (!is_it(&p.manifest), p.manifest.targets.len()))
    };
    // One name that fits no installed family voids the variable.
    let named: Option<Vec<_>> = named
        .filter(|name| !name.is_empty())
        .map(family_of)
        .collect();
    let chosen = named
        .into_iter()
        .flatten()
        .min_by_key(|package| &package.name);
    let loaded = chosen.unwrap_or(usable.first()?.kernels);
    let is_served = |each: &&Usable| {
        context
            .sdk
            .covering(&each.device.target)
            .any(|package| package.dir == loaded.dir)
    };
    let Usable { device, .. } = usable.iter().find(|each| !is_served(each))?;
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
    let serves_none = !usable.iter().any(|each| is_served(&each));
    Some(
        Code::UncoveredGpu
            .at(FAMILY_VARIABLE, cause, remedy)
            .error_if(serves_none),
    )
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
    let mut remedy = context.sdk.how_to_cover(&device.target);
    if !masks.is_empty() {
        remedy += &format!(" Or hide it with {hide}.");
    }
    Code::UncoveredGpu.at(device, cause, remedy)
}
