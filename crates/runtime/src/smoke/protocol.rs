//! What the smoke test and its worker processes say to each other, one JSON value a line.
//!
//! Jobs arrive on the worker's stdin. Its messages share one pipe with whatever the libraries
//! print, so their output is known to belong to the job that was running.

use std::io;
use std::path::PathBuf;

use rocwheel_model::manifest::PublicLibrary;
use serde::{Deserialize, Serialize};

use super::cases::Case;
use super::device::Device;
use super::fault::Fault;
use super::simulation::Launch;

/// Starts a line that is a [`Message`].
pub const MARKER: &str = "rocwheel-worker:";

#[derive(Debug, Serialize, Deserialize)]
pub enum Job {
    /// Loads one file with no help. Answers with every library that is then loaded.
    Open(PathBuf),
    /// Loads libraries after what they need, and answers as `Open` does.
    Load(Libraries),
    /// Answers with the files that the installed `rocm_sdk` would load.
    Find(SdkRequest),
    /// Runs a program to its end.
    Run(PathBuf, Vec<String>),
    /// Answers with an [`Inventory`].
    ListDevices(Libraries),
    /// Answers whether comgr takes the right code from two bundles, if it has a cache.
    Unbundle(Libraries),
    /// Answers with a [`Verified`].
    Compute(Libraries, Case),
}

impl Job {
    /// Those on stdin, until it closes.
    pub fn arriving() -> impl Iterator<Item = Self> {
        let jobs = serde_json::Deserializer::from_reader(io::stdin()).into_iter();
        jobs.map_while(Result::ok)
    }
}

/// What to load first, in order.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Libraries {
    pub site: PathBuf,
    /// What the installed `rocm_sdk` is to load first, so that its choice of files is the one used.
    pub through_sdk: Option<SdkRequest>,
    pub libraries: Vec<PublicLibrary>,
}

/// Libraries to ask the installed `rocm_sdk` for.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SdkRequest {
    /// Where to import it from. A worker starts with only the standard library.
    pub python_path: Vec<PathBuf>,
    pub short_names: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Message {
    Calling(String),
    Done(Result<serde_json::Value, Fault>),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Inventory {
    pub hip_version: String,
    pub devices: Vec<Device>,
    pub loaded: Vec<PathBuf>,
}

/// A case that gave the right answer.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Verified {
    /// How many results were compared with the CPU's.
    pub compared: usize,
    pub gflops: Option<f64>,
    /// What the simulator saw.
    pub launches: Vec<Launch>,
    pub unmodelled: Vec<String>,
}
