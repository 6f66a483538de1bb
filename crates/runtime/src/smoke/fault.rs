//! The ways in which a worker's job can fail.

use std::fmt;
use std::process::ExitStatus;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use simulator_protocol::{TIMED_OUT, TIMED_OUT_STATUS};

use super::knowledge::KNOWLEDGE;
use super::output;
use crate::simulation::Setup;

/// Why a job has no answer. Its text follows the name of the function that was called.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum Fault {
    /// In the words of the system's loader.
    #[error("failed: {0}")]
    CannotLoad(String),
    /// The exception that `rocm_sdk` raised.
    #[error("raised {0}")]
    Raised(String),
    #[error("could not start: {0}")]
    CannotStart(String),
    #[error("is not in the library")]
    NoSuchFunction,
    #[error("returned status {0}")]
    Status(i32),
    #[error("found no kernel for this problem")]
    NoAlgorithm,
    #[error("reported success, but {0}")]
    Wrong(String),
    #[error("the simulator does not model {0}")]
    Unmodelled(String),
    #[error("exited with code {0}")]
    Exit(i32),
    #[error("crashed with {}", signal_name(*.0))]
    Signal(i32),
    /// The status that Windows ended a process with.
    #[error("crashed {}", describe_exception(*.0))]
    Exception(u32),
    #[error("did not finish within {seconds} s")]
    Hung { seconds: u64 },
}

impl From<ExitStatus> for Fault {
    fn from(status: ExitStatus) -> Self {
        #[cfg(unix)]
        if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
            return Self::Signal(signal);
        }
        match status.code().unwrap_or_default() {
            // Windows's status codes for crashes have the top bit set.
            code @ ..-255 => Self::Exception(code.cast_unsigned()),
            code => Self::Exit(code),
        }
    }
}

fn signal_name(signal: i32) -> String {
    signal_hook::low_level::signal_name(signal).map_or(format!("signal {signal}"), str::to_owned)
}

fn describe_exception(status: u32) -> String {
    let status = format!("{status:#010X}");
    match KNOWLEDGE.windows_exceptions.get(&status) {
        Some(meaning) => format!("on {meaning} ({status})"),
        None => format!("with status {status}"),
    }
}

/// A fault, and what the worker was doing.
#[derive(Debug, Clone)]
pub struct Failure {
    pub fault: Fault,
    /// The C function in which it happened.
    pub function: Option<String>,
    /// The first and last lines that the job printed.
    pub output: Vec<String>,
    pub attempt: Box<Attempt>,
}

/// A job as it was run, so that it can be run again.
#[derive(Debug, Clone)]
pub struct Attempt {
    /// As it is sent to a worker.
    pub job: String,
    pub setup: Setup,
    pub time_limit: Duration,
}

impl Failure {
    /// Whether the simulator ended the process, because a kernel took too long.
    pub fn is_simulators_time_limit(&self) -> bool {
        self.fault == Fault::Exit(TIMED_OUT_STATUS)
            && self.output.iter().any(|line| line.contains(TIMED_OUT))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {}",
            self.function.as_deref().unwrap_or("it"),
            self.fault
        )?;
        output::cause(&self.output).map_or(Ok(()), |words| write!(f, ", saying: {words}"))
    }
}
