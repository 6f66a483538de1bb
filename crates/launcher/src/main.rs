//! Stands in for a link to a program, which a wheel cannot hold.
//!
//! A copy would not do: compiler drivers find their companions from their own location. The
//! packager appends a trailer that ends in a NUL and the program's path relative to this file.

#[cfg(windows)]
mod windows;

use std::env;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::process::ExitCode;

#[cfg(windows)]
use windows::hand_over;

/// Linux's `PATH_MAX`.
const MAX_TRAILER: i64 = 4096;
/// What a shell returns for a command that it cannot find.
const CANNOT_RUN: u8 = 127;

fn main() -> ExitCode {
    let (file, error) = match target() {
        Ok(target) => {
            let Err(error) = hand_over(&target);
            (target, error)
        }
        Err(error) => (env::args_os().next().unwrap_or_default().into(), error),
    };
    let file = file.display();
    eprintln!(
        "error: cannot run {file}: {error}\n  Run `rocm-sdk test --no-gpu`, which finds what is missing."
    );
    ExitCode::from(CANNOT_RUN)
}

fn target() -> io::Result<PathBuf> {
    let mut path = env::current_exe()?;
    let mut own = File::open(&path)?;
    let mut tail = Vec::new();
    own.seek(SeekFrom::End(-MAX_TRAILER))?;
    own.read_to_end(&mut tail)?;
    let relative_path = tail.rsplit(|&byte| byte == 0).next().unwrap_or_default();
    path.pop();
    for step in str::from_utf8(relative_path)
        .map_err(io::Error::other)?
        .split('/')
    {
        match step {
            ".." => _ = path.pop(),
            name => path.push(name),
        }
    }
    Ok(path)
}

/// The program sees the name that this one was called by, as it would through a link.
#[cfg(unix)]
fn hand_over(target: &std::path::Path) -> io::Result<std::convert::Infallible> {
    use std::os::unix::process::CommandExt;
    let mut arguments = env::args_os();
    let mut command = std::process::Command::new(target);
    command.arg0(arguments.next().unwrap_or_default());
    Err(command.args(arguments).exec())
}
