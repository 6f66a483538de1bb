//! Results are written whole, or the command fails.

use std::io::{self, ErrorKind, Write};
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use rocwheel_base::error::{Error, Result};

/// A command finishes its work whether or not it can report it.
static FAILURE: Mutex<Option<io::Error>> = Mutex::new(None);

/// Keeps a failure for [`finish`]. A closed pipe is none: the reader may be `head`.
pub fn print(text: &str) {
    let written = open().and_then(|stdout| write_all(stdout, text.as_bytes()));
    if let Some(error) = written.err().filter(|e| e.kind() != ErrorKind::BrokenPipe) {
        FAILURE
            .lock()
            .expect("storing cannot panic")
            .get_or_insert(error);
    }
}

/// Fails if any of what was printed is lost.
pub fn finish() -> Result<()> {
    let failure = FAILURE.lock().expect("storing cannot panic").take();
    failure.map_or(Ok(()), |error| {
        let cause = format!("the command has run, but its report cannot be written: {error}");
        let remedy = "Free some space, or send the output somewhere else.";
        Err(Error::new("standard output", cause, remedy))
    })
}

/// Rust's own handle discards what is written to a closed descriptor.
#[cfg(unix)]
fn open() -> io::Result<impl Write> {
    use std::os::fd::AsFd;
    io::stdout()
        .as_fd()
        .try_clone_to_owned()
        .map(std::fs::File::from)
}

#[cfg(not(unix))]
fn open() -> io::Result<impl Write> {
    Ok(io::stdout().lock())
}

/// A parent such as Node.js may have made the pipe non-blocking.
fn write_all(mut stdout: impl Write, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match stdout.write(bytes) {
            Ok(0) => return Err(ErrorKind::WriteZero.into()),
            Ok(len) => bytes = &bytes[len..],
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
            {
                thread::sleep(Duration::from_millis(1));
            }
            Err(error) => return Err(error),
        }
    }
    stdout.flush()
}
