//! HIP spins while it waits for a kernel. That suits a GPU, but here it would take a core from the
//! interpreter, so its wait is done in naps.

use std::mem::transmute;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use crate::driver::Driver;
use crate::gpu::{meets, nap_after};

pub const FUNCTION: &str = "hsa_signal_wait_scacquire";

static REAL: AtomicUsize = AtomicUsize::new(0);

pub fn use_runtime(function: usize) {
    REAL.store(function, Ordering::Release);
}

/// The replacement for a function that HIP imports.
pub fn replacement(name: &str) -> Option<*const ()> {
    (name == FUNCTION && REAL.load(Ordering::Acquire) != 0).then_some(wait as _)
}

/// The time limit is in ticks of the system's clock, which the driver says are nanoseconds.
unsafe extern "C" fn wait(signal: u64, condition: u32, wanted: i64, limit: u64, how: u32) -> i64 {
    type Wait = unsafe extern "C" fn(u64, u32, i64, u64, u32) -> i64;
    // SAFETY: this function is handed out only once the real one's address is known.
    let real = unsafe { transmute::<usize, Wait>(REAL.load(Ordering::Acquire)) };
    let (started, limit) = (Instant::now(), Duration::from_nanos(limit));
    if let Ok(driver) = Driver::current() {
        driver.queues.wake();
    }
    loop {
        // SAFETY: these are the caller's arguments, but for the limit.
        let value = unsafe { real(signal, condition, wanted, 0, how) };
        if meets(condition, value, wanted) || started.elapsed() >= limit {
            return value;
        }
        thread::sleep(nap_after(started.elapsed()));
    }
}
