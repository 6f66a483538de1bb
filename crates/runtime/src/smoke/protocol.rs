//! What the smoke test and its worker processes say to each other, one JSON value a line.
//!
//! Jobs arrive on the worker's stdin. Its messages share one pipe with whatever the libraries
//! print, so their output is known to belong to the job that was running.

use std::path::PathBuf;
use std::process::ExitStatus;
use std::{fmt, io};

use rocwheel_model::manifest::PublicLibrary;
use serde::{Deserialize, Serialize};

use super::cases::Case;
use super::knowledge::KNOWLEDGE;
use super::os;
use super::simulate::{Launch, Simulation};

/// Starts a line that is a [`Message`].
pub const MARKER: &str = "rocwheel-worker:";

#[derive(Debug, Serialize, Deserialize)]
pub enum Job {
    /// Loads one file with no help. Answers with every library that is then loaded.
    Open(PathBuf),
    /// Loads libraries as `rocm_sdk` does, and answers as `Open` does.
    Load(Libraries),
    /// Runs a program to its end.
    Run(PathBuf, Vec<String>),
    /// Answers with an [`Inventory`].
    ListDevices(Libraries),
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
    pub simulation: Option<Simulation>,
    pub libraries: Vec<PublicLibrary>,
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

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Device {
    /// As HIP counts, after the user's masks.
    pub index: usize,
    pub name: String,
    /// Such as `gfx90a`.
    pub target: String,
    /// Such as `gfx90a:sramecc+:xnack-`.
    pub target_id: String,
    pub memory: u64,
    pub integrated: bool,
    pub kind: DeviceKind,
    /// Whether an installed wheel has kernels for it.
    pub covered: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DeviceKind {
    Gpu,
    /// The sample SDK's runtime, which computes on the CPU.
    StandIn,
    Simulated,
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

/// Why a job has no answer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Fault {
    /// In the words of the system's loader.
    CannotLoad(String),
    CannotStart(String),
    NoSuchFunction,
    Status(i32),
    NoAlgorithm,
    Wrong(String),
    /// It needs what the simulator does not model.
    Unmodelled(String),
    Exit(i32),
    Signal(i32),
    /// The status that Windows ended a process with.
    Exception(u32),
    Hung {
        seconds: u64,
    },
}

impl From<ExitStatus> for Fault {
    fn from(status: ExitStatus) -> Self {
        os::fault_of(status)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CannotLoad(cause) => write!(f, "failed: {cause}"),
            Self::CannotStart(cause) => write!(f, "could not start: {cause}"),
            Self::NoSuchFunction => write!(f, "is not in the library"),
            Self::Status(status) => write!(f, "returned status {status}"),
            Self::NoAlgorithm => write!(f, "found no kernel for this problem"),
            Self::Wrong(how) => write!(f, "reported success, but {how}"),
            Self::Unmodelled(what) => write!(f, "the simulator does not model {what}"),
            Self::Exit(code) => write!(f, "exited with code {code}"),
            Self::Signal(signal) => match signal_hook::low_level::signal_name(*signal) {
                Some(name) => write!(f, "crashed with {name}"),
                None => write!(f, "crashed with signal {signal}"),
            },
            Self::Exception(status) => {
                let status = format!("{status:#010X}");
                match KNOWLEDGE.windows_exceptions.get(&status) {
                    Some(meaning) => write!(f, "crashed on {meaning} ({status})"),
                    None => write!(f, "crashed with status {status}"),
                }
            }
            Self::Hung { seconds } => write!(f, "did not finish within {seconds} s"),
        }
    }
}
