//! What the user asked for, and what every stage may look at.

use std::path::PathBuf;

use rocwheel_base::error::Result;

use super::cases::Suite;
use super::child::{Setup, Spawner, Worker};
use super::device::Device;
use super::knowledge::KNOWLEDGE;
use super::machine::Machine;
use super::python::Python;
use super::sdk::Sdk;
use super::simulation::{NO_REAL_GPU, Simulation};

pub const FAMILY_VARIABLE: &str = "ROCM_SDK_TARGET_FAMILY";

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

pub struct Context<'a> {
    pub options: &'a Options,
    pub spawner: Spawner,
    pub python: Python,
    pub sdk: Sdk,
    pub machine: Machine,
}

impl<'a> Context<'a> {
    pub fn new(options: &'a Options, spawner: Spawner, python: Python) -> Result<Self> {
        let mut sdk = Sdk::find(&python)?;
        if let Some(target) = &options.simulate {
            sdk.simulation = Some(Simulation::new(&spawner.module, target)?);
        }
        let machine = Machine::read(&options.system_root, &spawner.python)?;
        Ok(Self {
            options,
            spawner,
            python,
            sdk,
            machine,
        })
    }

    /// Whether it is a failure to have no GPU that the wheels cover.
    pub fn needs_gpu(&self) -> bool {
        let suites = [Suite::Rocblas, Suite::Hipblaslt, Suite::Miopen];
        self.options.depth != Depth::NoGpu
            && suites.iter().any(|suite| self.sdk.has(suite.short_name()))
    }

    /// A worker that sees this device and no other.
    pub fn worker_on(&self, device: &Device) -> Worker<'_> {
        let mask = self.machine.mask_for(device.index);
        self.spawner.worker(Setup::with_mask(&mask))
    }

    /// A worker for a simulated GPU, in which `rocm_sdk` loads `family`.
    ///
    /// A simulation tests the wheels, so it ignores the variables that redirect kernels.
    pub fn simulating_worker(&self, family: Option<&str>) -> Worker<'_> {
        let mut setup = Setup::with_mask(NO_REAL_GPU);
        setup
            .unset
            .extend(KNOWLEDGE.kernel_variables.keys().cloned());
        match family {
            Some(family) => setup
                .set
                .push((FAMILY_VARIABLE.to_owned(), family.to_owned())),
            None => setup.unset.push(FAMILY_VARIABLE.to_owned()),
        }
        self.spawner.worker(setup)
    }
}
