//! Turns Ctrl-C into an error while there is something to clean up.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Once};

use signal_hook::consts::TERM_SIGNALS;

use crate::error::{Error, Result};

static SIGNAL: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);
static WRITTEN_FILES: AtomicUsize = AtomicUsize::new(0);

/// From now on a termination signal makes [`check`] fail instead of killing the process.
pub fn catch() {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| {
        for &signal in TERM_SIGNALS {
            // Without a handler the signal still kills, and the next build removes what is left.
            let _ = signal_hook::flag::register_usize(signal, Arc::clone(&SIGNAL), signal as usize);
        }
    });
}

pub fn check() -> Result<()> {
    match SIGNAL.load(Ordering::Relaxed) {
        0 => Ok(()),
        signal => Err(Error::Interrupted {
            signal: signal as i32,
        }),
    }
}

/// Notes that a file has got its final name, so that an interruption can say what was done.
pub fn count_written_file() {
    WRITTEN_FILES.fetch_add(1, Ordering::Relaxed);
}

pub fn written_files() -> usize {
    WRITTEN_FILES.load(Ordering::Relaxed)
}
