//! The Python whose environment is tested, as it describes itself.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rocwheel_base::error::{At, Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::output;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Python {
    pub executable: PathBuf,
    pub version: String,
    /// The version that it runs on, which need not be the system's.
    pub glibc: Option<String>,
    /// The folder of its console scripts.
    #[serde(skip_serializing)]
    pub scripts: PathBuf,
    /// `sys.path`, less the current folder.
    #[serde(skip_serializing)]
    pub path: Vec<PathBuf>,
}

impl Python {
    pub fn describe(executable: &Path) -> Result<Self> {
        ask(executable, include_str!("scripts/describe_python.py"), &[])
    }
}

/// Runs a script that prints one line of JSON.
pub fn ask<T: DeserializeOwned>(
    executable: &Path,
    script: &str,
    arguments: &[&OsStr],
) -> Result<T> {
    let mut command = Command::new(executable);
    command
        .args(["-c", script])
        .args(arguments)
        .stdin(Stdio::null());
    let done = command.output().at(executable)?;
    // A `sitecustomize` module may print lines of its own.
    let printed = String::from_utf8_lossy(&done.stdout);
    let answer = printed
        .lines()
        .find_map(|line| serde_json::from_str(line).ok());
    answer.ok_or_else(|| {
        let remedy = "Give --python the `python` of the environment to test.";
        let mut complaints = Vec::new();
        for line in String::from_utf8_lossy(&done.stderr).lines() {
            output::keep(&mut complaints, line);
        }
        let words = output::cause(&complaints).map_or(String::new(), |words| format!(": {words}"));
        let cause = format!("it is not a working Python 3.10 or later{words}");
        Error::new(executable.display(), cause, remedy)
    })
}
