//! The ways in which a worker's job can fail.

use std::fmt;
use std::process::ExitStatus;

use serde::{Deserialize, Serialize};

use super::knowledge::KNOWLEDGE;

/// Why a job has no answer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Fault {
    /// In the words of the system's loader.
    CannotLoad(String),
    /// The exception that `rocm_sdk` raised.
    Raised(String),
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

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CannotLoad(cause) => write!(f, "failed: {cause}"),
            Self::Raised(exception) => write!(f, "raised {exception}"),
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

/// A fault, and what the worker was doing.
#[derive(Debug, Clone)]
pub struct Failure {
    pub fault: Fault,
    /// The C function in which it happened.
    pub function: Option<String>,
    /// The first and last lines that the job printed.
    pub output: Vec<String>,
}

impl Failure {
    /// The line of output that most likely says what went wrong.
    pub fn last_words(&self) -> Option<&str> {
        let mut lines = self.output.iter();
        let complaint = lines.find(|line| line.to_lowercase().contains("error:"));
        complaint.or(self.output.last()).map(String::as_str)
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
        self.last_words()
            .map_or(Ok(()), |words| write!(f, ", saying: {words}"))
    }
}
