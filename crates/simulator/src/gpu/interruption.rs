//! Ends a kernel that keeps a program from stopping.
//!
//! Python, for one, only notes a Ctrl-C, and acts on it when the HIP call returns.

use std::path::PathBuf;
use std::time::Duration;
use std::{io, thread};

use crate::driver::Driver;

const POLL: Duration = Duration::from_millis(200);
/// How long a kernel may go on, for the sake of a program that means to survive the signal.
const GRACE: Duration = Duration::from_secs(2);

/// `file` is written at each interruption.
pub fn watch(driver: &'static Driver, file: PathBuf) -> io::Result<()> {
    let watch = move || {
        loop {
            thread::sleep(POLL);
            if let Ok(signalled) = file.metadata().and_then(|file| file.modified())
                && signalled.elapsed().is_ok_and(|since| since > GRACE)
            {
                driver.queues.interrupt_work_begun_before(signalled);
            }
        }
    };
    let name = "simulated GPU".to_owned();
    thread::Builder::new().name(name).spawn(watch).map(drop)
}

pub fn exit(driver: &Driver, cause: String) -> ! {
    driver.reporter.refused(cause);
    signal_hook::low_level::exit(128 + libc::SIGINT)
}
