//! A worker belongs to a job object, which Windows ends when this process lets go of it or dies.

#![allow(unsafe_code)]

use std::io;
use std::path::Path;
use std::process::Command;

use process_wrap::std::{ChildWrapper, CommandWrap, JobObject, KillOnDrop};
use rocwheel_wheel::pip::quoted;
use windows_sys::Win32::System::Diagnostics::Debug::{
    SEM_FAILCRITICALERRORS, SEM_NOGPFAULTERRORBOX, SEM_NOOPENFILEERRORBOX, SetErrorMode,
};

use crate::smoke::protocol::Job;

pub const LOAD_FUNCTION: &str = "LoadLibrary";
pub const DRIVER_REMEDY: &str = "install AMD's latest display driver, and restart";
pub const DRIVER_LOG: &str = "Event Viewer's System log";
pub const TEMP_VARIABLE: &str = "TMP";
pub const CXX_HEADERS: &str = "Visual Studio's C++ Build Tools";

/// Starts a worker. Killing it also kills everything that it has started.
pub fn spawn(command: Command) -> io::Result<Box<dyn ChildWrapper>> {
    let child = CommandWrap::from(command)
        .wrap(JobObject)
        .wrap(KillOnDrop)
        .spawn()?;
    // The job now ends when its handle closes. The outer guard would also wait for a stuck worker.
    Ok(child.into_inner())
}

/// Makes this process a worker, and returns its jobs as they arrive. No thread waits on stdin
/// meanwhile: that would block every DLL whose C runtime looks at stdin as it starts.
pub fn jobs() -> impl Iterator<Item = Job> {
    // SAFETY: it only turns dialogs into errors, here and in the programs that this one starts.
    unsafe {
        SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX | SEM_NOOPENFILEERRORBOX)
    };
    Job::arriving()
}

/// The commands that set these variables.
pub fn set(variables: &[(&str, &str)]) -> String {
    let each = variables
        .iter()
        .map(|(name, value)| format!("$env:{name}='{value}'"));
    format!("`{}` in PowerShell", Vec::from_iter(each).join("; "))
}

pub fn set_to_new_folders(names: &[String]) -> String {
    let folder = std::env::temp_dir()
        .join("rocm-caches")
        .display()
        .to_string();
    set(&Vec::from_iter(
        names.iter().map(|name| (&**name, &*folder)),
    ))
}

pub fn unset(names: &[&str]) -> String {
    format!("`Remove-Item Env:{}` in PowerShell", names.join(", Env:"))
}

pub fn remove(file: &Path) -> String {
    format!("`del {}`", quoted(file.display()))
}

pub fn can_run(program: &Path) -> bool {
    program.exists()
}
