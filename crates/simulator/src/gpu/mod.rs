//! What the hardware does: it takes packets from queues, and runs their kernels.

pub mod code_objects;
mod copies;
pub mod interruption;
mod kernel;
mod origin;
mod packet;
pub mod queue;
#[allow(unsafe_code)]
pub mod sizes;

use std::time::Duration;

/// Ends the GPU's work, as it would a real one's.
struct Fault {
    address: u64,
    cause: String,
}

impl Fault {
    fn at(address: u64, cause: impl Into<String>) -> Self {
        Self {
            address,
            cause: cause.into(),
        }
    }

    fn unmapped(what: &str, address: u64) -> Self {
        let cause = format!("{what} at {address:#x} is outside any allocation");
        Self::at(address, cause)
    }
}

/// A little-endian field of a packet or of a kernel's arguments. Zero if it is not all there.
fn field(bytes: &[u8], offset: usize, len: usize) -> u64 {
    let bytes = bytes.get(offset..offset + len).unwrap_or_default();
    (bytes.iter().rev()).fold(0, |value, &byte| value << 8 | u64::from(byte))
}

/// Whether a signal's value meets an `hsa_signal_condition_t`.
pub fn meets(condition: u32, value: i64, wanted: i64) -> bool {
    match condition {
        0 => value == wanted,
        1 => value != wanted,
        2 => value < wanted,
        _ => value >= wanted,
    }
}

/// How long a thread that polls should sleep: little at first, and more as nothing happens.
pub fn nap_after(waited: Duration) -> Duration {
    (waited / 8).clamp(Duration::from_micros(20), Duration::from_millis(2))
}
