//! A worker leads a process group, which is killed when the worker is dropped. If this process is
//! killed first, the worker sees its stdin close and kills the group itself.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{self, Child, Command};
use std::sync::mpsc;
use std::thread;

use rustix::process::{Pid, Resource, Rlimit, Signal, getpid, kill_process_group, setrlimit};

use crate::smoke::protocol::Job;

pub const LOAD_FUNCTION: &str = "dlopen";
pub const DRIVER_REMEDY: &str = "read `sudo dmesg`, and update Linux and linux-firmware";
pub const DRIVER_LOG: &str = "`sudo dmesg`";
pub const CXX_HEADERS: &str = "g++";

/// A worker and everything that it starts.
pub struct Group(Pid);

impl Group {
    pub fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        let child = command.process_group(0).spawn()?;
        let leader = Pid::from_child(&child);
        Ok((child, Self(leader)))
    }

    pub fn kill(&self) {
        // This fails only if the whole group has gone already.
        let _ = kill_process_group(self.0, Signal::KILL);
    }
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
        .map(|(name, value)| format!(" {name}={value}"));
    format!("`export{}`", String::from_iter(pairs))
}

pub fn unset(name: &str) -> String {
    format!("`unset {name}`")
}
