//! AQL packets and signals, as HSA's `hsa.h`, `hsa_ext_amd.h` and `amd_hsa_signal.h` lay them out.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use super::{Fault, field, kernel, meets};
use crate::driver::memory::Span;
use crate::driver::{Driver, gpu_ticks, nanoseconds};

pub const SIZE: u64 = 64;

// Kinds of packet, in the first byte.
const VENDOR: u8 = 0;
pub const INVALID: u8 = 1;
const DISPATCH: u8 = 2;
const BARRIER_AND: u8 = 3;
const BARRIER_OR: u8 = 5;

// AMD's own kinds, in the third byte.
const PM4_COMMANDS: u8 = 1;
const BARRIER_VALUE: u8 = 2;

// Offsets in `amd_signal_t`.
const VALUE: u64 = 8;
const MAILBOX: u64 = 16;
const EVENT_ID: u64 = 24;
const START_TIME: u64 = 32;
const END_TIME: u64 = 40;
const SIGNAL_SIZE: u64 = 48;

pub enum Progress {
    Done,
    Waiting,
}

pub struct Packet {
    pub bytes: Vec<u8>,
    /// Its place in the ring.
    pub slot: Span,
    pub index: u64,
    /// The address of its queue's `amd_queue_t`.
    pub queue: u64,
}

impl Packet {
    pub fn descriptor(&self) -> u64 {
        field(&self.bytes, 32, 8)
    }

    pub fn arguments(&self) -> u64 {
        field(&self.bytes, 40, 8)
    }

    /// The work-items along x.
    pub fn width(&self) -> u64 {
        field(&self.bytes, 12, 4)
    }

    pub(super) fn execute(&self, driver: &Driver, stop: &AtomicBool) -> Result<Progress, Fault> {
        let is_done = match (self.bytes[0], self.bytes[2]) {
            (DISPATCH, _) => kernel::run(driver, self, stop).map(|()| true)?,
            (BARRIER_AND, _) => self.dependencies(driver)?.iter().all(|&value| value == 0),
            (BARRIER_OR, _) => {
                let values = self.dependencies(driver)?;
                values.is_empty() || values.contains(&0)
            }
            (VENDOR, BARRIER_VALUE) => self.has_value(driver)?,
            // The runtime flushes caches with these, and there are none.
            (VENDOR, PM4_COMMANDS) => true,
            (kind, format) => {
                let cause =
                    format!("a queue holds a packet of unknown type {kind}, format {format}");
                return Err(Fault::at(self.slot.address, cause));
            }
        };
        Ok(if is_done {
            Progress::Done
        } else {
            Progress::Waiting
        })
    }

    /// The value of the signal that the packet names at `offset`, if it names one.
    fn signal_value(&self, driver: &Driver, offset: usize) -> Result<Option<i64>, Fault> {
        let address = field(&self.bytes, offset, 8);
        if address == 0 {
            return Ok(None);
        }
        let signal = driver.memory.span(address, SIGNAL_SIZE);
        let signal = signal.ok_or_else(|| Fault::unmapped("a barrier's signal", address))?;
        let value = signal.atomic::<AtomicU64>(VALUE).load(Ordering::Acquire);
        Ok(Some(value as i64))
    }

    fn dependencies(&self, driver: &Driver) -> Result<Vec<i64>, Fault> {
        let values = [8, 16, 24, 32, 40].map(|offset| self.signal_value(driver, offset));
        values.into_iter().filter_map(Result::transpose).collect()
    }

    fn has_value(&self, driver: &Driver) -> Result<bool, Fault> {
        let [wanted, mask] = [16, 24].map(|offset| field(&self.bytes, offset, 8) as i64);
        let condition = field(&self.bytes, 32, 4) as u32;
        let value = self.signal_value(driver, 8)?;
        Ok(value.is_none_or(|value| meets(condition, value & mask, wanted)))
    }

    pub fn signal_completion(&self, driver: &Driver, started: u64) {
        let Some(signal) = driver.memory.span(field(&self.bytes, 56, 8), SIGNAL_SIZE) else {
            return;
        };
        let word = |offset| signal.atomic::<AtomicU64>(offset);
        // The signal may be destroyed as soon as its value changes.
        let [mailbox, event] = [MAILBOX, EVENT_ID].map(|at| word(at).load(Ordering::Relaxed));
        word(START_TIME).store(gpu_ticks(started), Ordering::Relaxed);
        word(END_TIME).store(gpu_ticks(nanoseconds()) + 1, Ordering::Relaxed);
        word(VALUE).fetch_sub(1, Ordering::AcqRel);
        if mailbox != 0 {
            let _ = driver.events.set(event as u32);
        }
        // Another queue's barrier may be waiting for it.
        driver.queues.wake();
    }
}
