//! What the kernel driver keeps for one process.

pub mod events;
#[allow(unsafe_code)]
pub mod memory;
pub mod topology;

use std::fs::File;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::process;
use std::sync::Mutex;

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::{Errno, Result, fcntl_dupfd_cloexec};
use rustix::time::{ClockId, clock_gettime};
use simulator_protocol::Settings;

use crate::gpu::code_objects::CodeObjects;
use crate::gpu::interruption;
use crate::gpu::queue::Queues;
use crate::lock;
use crate::session::{self, Reporter};
use events::Events;
use memory::Memory;
use rocwheel_interpreter::Interpreter;

pub const GPU_CLOCK_KHZ: u32 = 100_000;

static DRIVER: Mutex<Option<&'static Driver>> = Mutex::new(None);

pub struct Driver {
    process: u32,
    pub settings: &'static Settings,
    pub reporter: Reporter,
    pub memory: Memory,
    pub events: Events,
    pub queues: Queues,
    pub code_objects: CodeObjects,
    pub interpreter: Interpreter,
}

impl Driver {
    /// As on a real machine, the child of a fork cannot use its parent's.
    pub fn current() -> Result<&'static Self> {
        lock(&DRIVER).filter(Self::is_ours).ok_or(Errno::BADF)
    }

    fn is_ours(driver: &&'static Self) -> bool {
        driver.process == process::id()
    }

    /// Opens one of the paths that [`topology::owns`].
    pub fn open(path: &str) -> Result<OwnedFd> {
        let settings = session::settings().ok_or(Errno::NOENT)?;
        if !topology::is_device(path) {
            let text = topology::read(&settings.gpu, path).ok_or(Errno::NOENT)?;
            return file_holding(text.as_bytes());
        }
        let mut current = lock(&DRIVER);
        let driver = match current.filter(Self::is_ours) {
            Some(driver) => driver,
            None => {
                let driver = *current.insert(Box::leak(Box::new(Self::new(settings)?)));
                if let Some(file) = settings.interruption() {
                    interruption::watch(driver, file).map_err(|_| Errno::AGAIN)?;
                }
                driver
            }
        };
        fcntl_dupfd_cloexec(driver.memory.file(), 0)
    }

    fn new(settings: &'static Settings) -> Result<Self> {
        let reporter = Reporter::new(settings).map_err(|error| {
            session::print_error(&format!("the journal cannot be opened: {error}"));
            Errno::NODEV
        })?;
        Ok(Self {
            process: process::id(),
            settings,
            reporter,
            memory: Memory::new()?,
            events: Events::default(),
            queues: Queues::default(),
            code_objects: CodeObjects::default(),
            interpreter: Interpreter::new(),
        })
    }
}

/// A file with no name, which is gone when it is closed.
fn file_holding(bytes: &[u8]) -> Result<OwnedFd> {
    let file = File::from(memfd_create("simulated-gpu", MemfdFlags::CLOEXEC)?);
    file.write_all_at(bytes, 0).map_err(|_| Errno::NOMEM)?;
    Ok(file.into())
}

pub fn nanoseconds() -> u64 {
    let now = clock_gettime(ClockId::MonotonicRaw);
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

pub fn gpu_ticks(nanoseconds: u64) -> u64 {
    nanoseconds / u64::from(1_000_000 / GPU_CLOCK_KHZ)
}
