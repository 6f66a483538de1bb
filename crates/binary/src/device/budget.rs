//! Bounds the memory of the compressed bundles that all threads have open at once.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::{Condvar, Mutex};

/// Room for one bundle of the largest size that is held, and a few small ones.
const TOTAL: u64 = 136 << 20;

const LARGE: u64 = 32 << 20;
const UNPOISONED: &str = "no thread panics with the lock";

static RESERVED: Mutex<u64> = Mutex::new(0);
static RELEASED: Condvar = Condvar::new();

thread_local! {
    static OWN: Cell<u64> = const { Cell::new(0) };
}

/// Memory that is set aside until this is dropped, on the thread that made it.
pub(super) struct Reservation {
    bytes: u64,
    on_this_thread: PhantomData<*const ()>,
}

impl Reservation {
    /// Waits for room. A thread that has a reservation already goes ahead, or it might wait for itself.
    pub fn new(bytes: u64) -> Self {
        let must_wait =
            |reserved: &mut u64| *reserved > 0 && *reserved + bytes > TOTAL && OWN.get() == 0;
        let reserved = RELEASED.wait_while(RESERVED.lock().expect(UNPOISONED), must_wait);
        *reserved.expect(UNPOISONED) += bytes;
        OWN.set(OWN.get() + bytes);
        if bytes >= LARGE {
            return_freed_memory();
        }
        Self {
            bytes,
            on_this_thread: PhantomData,
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        OWN.set(OWN.get() - self.bytes);
        *RESERVED.lock().expect(UNPOISONED) -= self.bytes;
        RELEASED.notify_all();
    }
}

/// glibc keeps freed blocks of up to 32 MB for each thread, which would add 100 MB to the peak.
#[allow(unsafe_code, reason = "it calls glibc")]
fn return_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes no pointer, and touches only memory that is free.
    unsafe {
        libc::malloc_trim(0);
    }
}
