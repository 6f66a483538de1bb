//! The trailer that tells a copy of the launcher which program to run. crates/launcher reads it.

use std::io;

use rocwheel_base::content::Content;
use rocwheel_base::read::ReadAt;

const MARK: &[u8] = b"\0rocwheel launches\0";
/// Linux's `PATH_MAX`.
const MAX_TRAILER: u64 = 4096;

/// `relative_path` leads from the launcher's folder to the program.
pub fn with_target(launcher: &Content, relative_path: &str) -> Content {
    let mut content = launcher.clone();
    content.append(&Content::literal([MARK, relative_path.as_bytes()].concat()));
    content
}

/// The relative path of its program, if this file is a launcher.
pub fn target_of(data: &dyn ReadAt) -> io::Result<Option<String>> {
    let tail = data.peek(data.size().saturating_sub(MAX_TRAILER), MAX_TRAILER)?;
    let relative_path = memchr::memmem::rfind(&tail, MARK).map(|start| &tail[start + MARK.len()..]);
    Ok(relative_path
        .filter(|relative_path| !relative_path.contains(&0))
        .map(|relative_path| String::from_utf8_lossy(relative_path).into_owned()))
}
