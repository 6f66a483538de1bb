//! Asks HIP for its devices, and `rocm_sdk` for the family that it would load.

use std::path::PathBuf;

use rocwheel_base::error::{Error, Result};
use rocwheel_check::PackageReport;

use super::child::Worker;
use super::context::{Context, Depth};
use super::device::Device;
use super::fault::{Failure, Fault};
use super::knowledge::HIP;
use super::protocol::{Inventory, Job};
use super::sdk::Sdk;

/// What came of asking HIP for its devices.
pub enum Probe {
    Listed(Inventory),
    Failed(Failure),
    Skipped(&'static str),
}

impl Probe {
    pub fn run(context: &Context) -> Result<Self> {
        let sdk = &context.sdk;
        if context.options.depth == Depth::NoGpu {
            return Ok(Self::Skipped("--no-gpu"));
        }
        if !sdk.has(HIP) && sdk.driver_hip().is_none() {
            return Ok(Self::Skipped("the wheels have no HIP runtime"));
        }
        let job = Job::ListDevices(sdk.with_hip(None));
        let listed = match &sdk.simulation {
            Some(simulation) => context.simulating_worker(simulation, None).run(&job)?,
            None => context.spawner.run(&job)?,
        };
        let mut inventory: Inventory = match listed {
            Ok(inventory) => inventory,
            Err(failure) => return Self::of_failure(failure, sdk),
        };
        for device in &mut inventory.devices {
            let described = sdk.layout.gpus.gpus.get(&device.target);
            device.covered = sdk.covering(&device.target).next().is_some();
            device.integrated |= described.is_some_and(|gpu| gpu.integrated);
        }
        Ok(Self::Listed(inventory))
    }

    fn of_failure(failure: Failure, sdk: &Sdk) -> Result<Self> {
        match &failure.fault {
            Fault::CannotLoad(_) => Ok(Self::Skipped("the HIP runtime does not load")),
            Fault::CannotStart(cause) if sdk.simulation.is_some() => {
                let damage = sdk.damage(|_| true);
                let remedy = match &damage {
                    Some(damage) => &damage.remedy,
                    None => "Run the test with a rocwheel whose simulator this machine can load.",
                };
                Err(Error::new("--simulate", cause, remedy))
            }
            _ => Ok(Self::Failed(failure)),
        }
    }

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

/// The libraries wheel that `rocm_sdk` loads in this worker, if it has several to choose from.
///
/// `None` also if it cannot be asked; the load stage reports why.
pub fn loaded_family<'a>(sdk: &'a Sdk, mut worker: Worker) -> Result<Option<&'a PackageReport>> {
    if sdk.families().count() < 2 {
        return Ok(None);
    }
    let in_every_family = sdk.layout.libraries.keys().filter(|name| {
        sdk.families()
            .all(|family| family.manifest.libraries.contains_key(*name))
    });
    let Some(request) = sdk.request(in_every_family.map(String::as_str)) else {
        return Ok(None);
    };
    let files: Vec<PathBuf> = worker.run(&Job::Find(request))?.unwrap_or_default();
    let holds_one = |family: &&PackageReport| {
        files
            .iter()
            .any(|file| file.starts_with(family.dir.on_disk(&sdk.site)))
    };
    Ok(sdk.families().find(holds_one))
}
