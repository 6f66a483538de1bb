//! A worker leads a process group, which is killed when the worker is dropped. If this process is
//! killed first, the worker sees its stdin close and kills the group itself.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{self, Command};
use std::sync::mpsc;
use std::thread;

use process_wrap::std::{ChildWrapper, CommandWrap, ProcessGroup};
use rocwheel_wheel::pip::quoted;
use rustix::process::{Resource, Rlimit, Signal, getpid, kill_process_group, setrlimit};

use crate::smoke::protocol::Job;

pub const LOAD_FUNCTION: &str = "dlopen";
pub const DRIVER_REMEDY: &str = "read `sudo dmesg`, and update Linux and linux-firmware";
pub const DRIVER_LOG: &str = "`sudo dmesg`";
pub const TEMP_VARIABLE: &str = "TMPDIR";
pub const CXX_HEADERS: &str = "g++";

/// Starts a worker. Killing it also kills everything that it has started.
pub fn spawn(command: Command) -> io::Result<Box<dyn ChildWrapper>> {
    CommandWrap::from(command)
        .wrap(ProcessGroup::leader())
        .spawn()
}

/// Makes this process a worker, and returns its jobs as they arrive.
pub fn jobs() -> impl Iterator<Item = Job> {
    // Crashes are expected here, and a core dump of these libraries takes gigabytes.
    let none = Rlimit {
        current: Some(0),
        maximum: Some(0),
    };
    let _ = setrlimit(Resource::Core, none);
    let (sender, jobs) = mpsc::channel();
    thread::spawn(move || {
        for job in Job::arriving() {
            let _ = sender.send(job);
        }
        // The parent has gone, perhaps while a job hangs.
        let _ = kill_process_group(getpid(), Signal::KILL);
        process::abort();
    });
    jobs.into_iter()
}

/// The command that sets these variables.
pub fn set(variables: &[(&str, &str)]) -> String {
    let pairs = variables
        .iter()
        .map(|(name, value)| format!(" {name}={}", quoted(value)));
    format!("`export{}`", String::from_iter(pairs))
}

pub fn set_to_new_folders(names: &[String]) -> String {
    let pairs = names.iter().map(|name| format!(" {name}=\"$(mktemp -d)\""));
    format!("`export{}`", String::from_iter(pairs))
}

pub fn unset(names: &[&str]) -> String {
    format!("`unset {}`", names.join(" "))
}

pub fn remove(file: &Path) -> String {
    format!("`rm {}`", quoted(file.display()))
}

pub fn can_run(program: &Path) -> bool {
    program
        .metadata()
        .is_ok_and(|file| file.mode() & 0o111 != 0)
}
