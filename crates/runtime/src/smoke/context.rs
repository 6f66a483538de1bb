//! What the user asked for, and what every stage may look at.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use rocwheel_base::error::Result;
use rocwheel_base::finding::Finding;
use rocwheel_base::interrupt;
use rocwheel_model::layout::Role;
use rocwheel_model::names;

use super::cases::Suite;
use super::cause::Causes;
use super::child::{Spawner, Worker};
use super::device::Device;
use super::knowledge::KNOWLEDGE;
use super::machine::Machine;
use super::python::Python;
use super::sdk::Sdk;
use crate::simulation::{self, Setup, Simulation};

pub const FAMILY_VARIABLE: &str = "ROCM_SDK_TARGET_FAMILY";

/// On a simulated GPU the time limit is for one kernel, and a check gets this much more.
const TIME_BESIDES_KERNEL: Duration = Duration::from_secs(60);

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
    pub causes: Causes,
    pub devel_trouble: OnceLock<Option<Finding>>,
}

impl<'a> Context<'a> {
    pub fn new(options: &'a Options, spawner: Spawner, python: Python) -> Result<Self> {
        let mut context = Self {
            options,
            sdk: Sdk::find(&python)?,
            machine: Machine::read(&options.system_root, &spawner.python)?,
            spawner,
            python,
            causes: Causes::default(),
            devel_trouble: OnceLock::new(),
        };
        // Under `rocm-sdk run --simulate`, the GPU that HIP lists must not pass for a real one.
        let inherited = simulation::inherited().map(|outer| outer.gpu.target.to_string());
        if let Some(target) = options.simulate.as_ref().or(inherited.as_ref()) {
            context.simulate(target)?;
        }
        Ok(context)
    }

    pub fn simulate(&mut self, target: &str) -> Result<()> {
        // The simulation has a folder to remove.
        interrupt::catch();
        let Spawner {
            module, time_limit, ..
        } = &self.spawner;
        let gpus = &self.sdk.layout.gpus;
        self.sdk.simulation = Some(Simulation::new(module, target, gpus, time_limit.as_secs())?);
        Ok(())
    }

    /// Whether it is a failure to have no GPU that the wheels cover.
    pub fn needs_gpu(&self) -> bool {
        let mut suites = Suite::ALL.into_iter().filter(|suite| suite.is_math());
        self.options.depth != Depth::NoGpu && suites.any(|suite| self.sdk.has(suite.short_name()))
    }

    /// Whether a HIP program is to be built and run, which takes no math library.
    pub fn builds_program(&self) -> bool {
        let mut installed = self.sdk.distributions.iter();
        self.options.full && installed.any(|each| names::role(&each.name) == Role::Devel)
    }

    /// A worker that sees this device and no other, whatever mask the user gave HIP.
    pub fn worker_on(&self, device: &Device) -> Worker<'_> {
        let mut setup = self.for_computing(Setup::default());
        setup.set("HIP_VISIBLE_DEVICES", self.machine.mask_for(device.index));
        setup.unset.push("CUDA_VISIBLE_DEVICES".to_owned());
        self.spawner.worker(setup)
    }

    /// A worker that sees the simulated GPU, and in which `rocm_sdk` loads `family`.
    ///
    /// A simulation tests the wheels, so it ignores the variables that redirect kernels.
    pub fn simulating_worker(&self, simulation: &Simulation, family: Option<&str>) -> Worker<'_> {
        let mut setup = self.for_computing(simulation.setup());
        (setup.unset).extend(KNOWLEDGE.kernel_variables.keys().cloned());
        match family {
            Some(family) => setup.set(FAMILY_VARIABLE, family),
            None => setup.unset.push(FAMILY_VARIABLE.to_owned()),
        }
        // A compiler that is killed leaves its files behind.
        setup.set("TMPDIR", simulation.folder.path());
        let mut worker = self.spawner.worker(setup);
        worker.time_limit = worker.time_limit.saturating_add(TIME_BESIDES_KERNEL);
        worker
    }

    /// Keeps RCCL off the network. Where `rocm_sdk` is not installed, also sets the variables that
    /// it would have.
    fn for_computing(&self, mut setup: Setup) -> Setup {
        for (name, value) in &KNOWLEDGE.one_rank.set {
            setup.set(name, value);
        }
        setup.unset.extend_from_slice(&KNOWLEDGE.one_rank.unset);
        if self.sdk.request([]).is_none() {
            let mut recorded = self.sdk.recorded_variables();
            recorded.retain(|name, _| std::env::var_os(name).is_none());
            recorded
                .iter()
                .for_each(|(name, value)| setup.set(name, value));
        }
        setup
    }
}
