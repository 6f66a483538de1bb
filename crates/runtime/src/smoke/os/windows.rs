//! A worker belongs to a job object, which Windows ends when this process lets go of it or dies.

#![allow(unsafe_code)]

use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::process::{Child, Command};
use std::ptr::{from_ref, null};

use windows_sys::Win32::System::Diagnostics::Debug::{
    SEM_FAILCRITICALERRORS, SEM_NOGPFAULTERRORBOX, SEM_NOOPENFILEERRORBOX, SetErrorMode,
};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectExtendedLimitInformation,
    SetInformationJobObject, TerminateJobObject,
};

use crate::smoke::protocol::Job;

pub const LOAD_FUNCTION: &str = "LoadLibrary";
pub const DRIVER_REMEDY: &str = "install AMD's latest display driver, and restart";
pub const DRIVER_LOG: &str = "Event Viewer's System log";
pub const CXX_HEADERS: &str = "Visual Studio's C++ Build Tools";

/// A worker and everything that it starts.
pub struct Group(OwnedHandle);

impl Group {
    pub fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
        // SAFETY: the handle is checked before it is owned, and the size is that of `limits`.
        let job = unsafe {
            let job = CreateJobObjectW(null(), null());
            if job.is_null() {
                return Err(io::Error::last_os_error());
            }
            let (kind, size) = (JobObjectExtendedLimitInformation, size_of_val(&limits));
            SetInformationJobObject(job, kind, from_ref(&limits).cast(), size as u32);
            OwnedHandle::from_raw_handle(job)
        };
        let child = command.spawn()?;
        // SAFETY: both handles are open. This fails if the worker has died, which is noticed later.
        unsafe { AssignProcessToJobObject(job.as_raw_handle(), child.as_raw_handle()) };
        Ok((child, Self(job)))
    }

    pub fn kill(&self) {
        // SAFETY: the handle is open.
        unsafe { TerminateJobObject(self.0.as_raw_handle(), 1) };
    }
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

pub fn unset(name: &str) -> String {
    format!("`Remove-Item Env:{name}` in PowerShell")
}
