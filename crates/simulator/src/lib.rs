//! A stand-in for AMD's kernel driver, on which the real ROCm runtime runs with no GPU.
//!
//! | Module | Job |
//! |---|---|
//! | `hooks` | Takes the HSA runtime's calls to the driver, and exports the C interface |
//! | `driver` | Answers them: the topology, memory, events and queues |
//! | `gpu` | Carries out the packets on a queue, and hands kernels to the interpreter |
//! | `session` | The settings of this process, and where its events go |
//!
//! docs/simulator.md says what this proves, and describes the C interface.

#![cfg(target_os = "linux")]

mod driver;
mod gpu;
#[allow(unsafe_code)]
mod hooks;
mod session;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic on a queue's thread is reported as a fault, and the process goes on to its exit.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
