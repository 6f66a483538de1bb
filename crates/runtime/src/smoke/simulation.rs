//! A simulated GPU in the place of HIP, and what it saw. docs/simulator.md describes it.

use std::path::{Path, PathBuf};

use rocwheel_base::error::{At, Error, Result};
use rocwheel_base::finding::{Code, Finding};
use rocwheel_model::own_files::SIMULATOR;
use serde::{Deserialize, Serialize};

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
    /// `module` is the extension module, which the simulator lies beside.
    pub fn new(module: &Path, target: &str) -> Result<Self> {
        if cfg!(windows) {
            let remedy = "Leave it out; `rocwheel check` needs no GPU either.";
            return Err(Error::new(
                "--simulate",
                "the simulator is for Linux only",
                remedy,
            ));
        }
        let file = module.with_file_name(SIMULATOR);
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
    pub fn reason(&self) -> Option<&str> {
        self.launches
            .iter()
            .find_map(|launch| launch.reason.as_deref())
    }
}

pub fn unchecked(file: &str, cause: String) -> Finding {
    let remedy = "Run `rocm-sdk test` on a real GPU.";
    Code::UncheckedSimulation.at(file, cause, remedy)
}
