//! Runs AMD GPU kernels on the CPU.
//!
//! `decode` turns a generation's words into an instruction that belongs to no generation, whose
//! arithmetic `meaning` supplies by name. `execute` carries it out for a whole wave, and `schedule`
//! runs a grid's work-groups on all cores. Whatever has no meaning here stops the kernel: nothing
//! is skipped or guessed.

mod code;
mod cpu;
mod decode;
mod execute;
mod generation;
mod instruction;
mod launch;
mod meaning;
mod memory;
mod schedule;
mod syntax;
mod wave;

use std::fmt;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

pub use generation::Generation;
pub use memory::{Device, LDS_APERTURE, Region, SCRATCH_APERTURE};
pub use schedule::Interpreter;
pub use syntax::{Disassembly, disassemble};

/// One launch of a kernel.
pub struct Dispatch<'a> {
    pub generation: Generation,
    /// Whether the GPU is in the mode `sramecc+`.
    pub has_ecc: bool,
    /// The GPU address of the AQL kernel dispatch packet.
    pub packet: u64,
    /// The GPU address of the packet's queue, for kernels that ask.
    pub queue: u64,
    /// The packet's index in its queue.
    pub id: u64,
    pub time_limit: Duration,
    pub cancel: &'a AtomicBool,
}

/// Why a kernel did not run to its end.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Stop {
    /// The interpreter cannot go on, though a GPU could.
    Unsupported(String),
    /// A GPU would have stopped too.
    Fault(String),
    TimedOut,
    Cancelled,
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unsupported(reason) | Self::Fault(reason) => reason,
            Self::TimedOut => "it had not ended within the time limit",
            Self::Cancelled => "it was cancelled",
        })
    }
}

impl std::error::Error for Stop {}

#[cold]
fn unsupported<T>(what: &str) -> Result<T, Stop> {
    Err(Stop::Unsupported(format!("{what} is not interpreted")))
}

/// `width` bits of `word`, from bit `low` up.
#[inline(always)]
fn bits(word: u32, low: u32, width: u32) -> u32 {
    word >> low & ((1 << width) - 1)
}

#[inline(always)]
fn bit(word: u32, index: u32) -> bool {
    word >> index & 1 == 1
}

/// The low `width` bits of `word`, as a signed number.
#[inline(always)]
fn signed(word: u32, width: u32) -> i32 {
    (word << (32 - width)) as i32 >> (32 - width)
}

#[inline(always)]
fn join(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << 32
}

#[inline(always)]
fn split(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}
