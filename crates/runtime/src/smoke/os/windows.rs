//! A worker belongs to a job object, which Windows ends when this process lets go of it or dies.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};
use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::process::{Child, Command, ExitStatus};
use std::ptr::{from_ref, null};

use libloading::os::windows::Library;
use windows_sys::Win32::Devices::DeviceAndDriverInstallation::{
    CM_LOCATE_DEVNODE_NORMAL, CM_Locate_DevNodeW, CR_SUCCESS,
};
use windows_sys::Win32::System::Diagnostics::Debug::{
    SEM_FAILCRITICALERRORS, SEM_NOGPFAULTERRORBOX, SEM_NOOPENFILEERRORBOX, SetErrorMode,
};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectExtendedLimitInformation,
    SetInformationJobObject, TerminateJobObject,
};
use winreg::RegKey;
use winreg::enums::HKEY_LOCAL_MACHINE;

use crate::smoke::machine::{Card, DeviceFile, Machine};
use crate::smoke::protocol::{Fault, Job};

pub const LOAD_FUNCTION: &str = "LoadLibrary";
pub const DRIVER_REMEDY: &str = "install AMD's latest display driver, and restart";
pub const DRIVER_LOG: &str = "Event Viewer's System log";
pub const CXX_HEADERS: &str = "Visual Studio's C++ Build Tools";

const DISPLAY_CLASS: &str = "{4d36e968-e325-11ce-bfc1-08002be10318}";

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

pub fn fault_of(status: ExitStatus) -> Fault {
    match status.code().unwrap_or_default() {
        code @ ..-255 => Fault::Exception(code.cast_unsigned()),
        code => Fault::Exit(code),
    }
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

/// What the registry says about this machine and its display adapters.
pub fn machine(variables: BTreeMap<String, String>) -> Machine {
    let root = RegKey::predef(HKEY_LOCAL_MACHINE);
    let windows = root.open_subkey(r"SOFTWARE\Microsoft\Windows NT\CurrentVersion");
    let build = windows.and_then(|key| key.get_value::<String, _>("CurrentBuild"));
    let wine = wine_version().map(|version| format!(" (Wine {version})"));
    let bus = root.open_subkey(r"SYSTEM\CurrentControlSet\Enum\PCI").ok();
    let models = bus.iter().flat_map(subkeys);
    let cards = models.flat_map(|(id, model)| {
        Vec::from_iter(
            subkeys(&model).filter_map(|(instance, device)| card(&id, &instance, &device)),
        )
    });
    Machine {
        kernel: (build.ok()).map(|build| format!("build {build}{}", wine.unwrap_or_default())),
        wsl: false,
        amdgpu_loaded: false,
        kfd: DeviceFile::Absent,
        dxg: DeviceFile::Absent,
        nodes: Vec::new(),
        cards: cards.collect(),
        variables,
    }
}

fn subkeys(key: &RegKey) -> impl Iterator<Item = (String, RegKey)> {
    let names = key.enum_keys().flatten();
    names.filter_map(|name| Some((name.clone(), key.open_subkey(name).ok()?)))
}

/// `id` is like `VEN_1002&DEV_744C&SUBSYS_0E3B1002&REV_C8`.
fn card(id: &str, instance: &str, device: &RegKey) -> Option<Card> {
    let value = |name| device.get_value::<String, _>(name).ok();
    let number =
        |key| u32::from_str_radix(id.split('&').find_map(|f| f.strip_prefix(key))?, 16).ok();
    // The registry remembers cards that are gone. Only one that is present can have this subkey.
    let is_present = device.enum_keys().flatten().any(|name| name == "Control")
        || is_plugged_in(&format!(r"PCI\{id}\{instance}"));
    let card = Card {
        address: id.split("&SUBSYS").next()?.to_owned(),
        vendor: number("VEN_")?,
        device: number("DEV_")?,
        driver: value("Service"),
    };
    (is_present && value("ClassGUID")?.eq_ignore_ascii_case(DISPLAY_CLASS)).then_some(card)
}

fn is_plugged_in(device: &str) -> bool {
    let (mut node, device) = (0, Vec::from_iter(device.encode_utf16().chain([0])));
    // SAFETY: the name is terminated, and the call writes one number.
    unsafe {
        CM_Locate_DevNodeW(&mut node, device.as_ptr(), CM_LOCATE_DEVNODE_NORMAL) == CR_SUCCESS
    }
}

fn wine_version() -> Option<String> {
    let ntdll = Library::open_already_loaded("ntdll.dll").ok()?;
    // SAFETY: only Wine has this function, which returns a static string.
    let version = unsafe {
        let function = ntdll.get::<extern "C" fn() -> *const c_char>("wine_get_version");
        CStr::from_ptr(function.ok()?())
    };
    Some(version.to_string_lossy().into_owned())
}
