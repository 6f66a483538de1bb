//! Finds the file that a loaded code object came from.
//!
//! The runtime's own name for it may be stale, or say only that it came from memory. So that name
//! and the files that were open at the time are candidates, and their content decides.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use rocwheel_base::read::{ReadAt, Window};
use rocwheel_binary::device::bundle::{self, Bundle};

struct Source {
    file: File,
    size: u64,
}

impl ReadAt for Source {
    fn size(&self) -> u64 {
        self.size
    }

    fn fill(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.file.read_exact_at(buffer, offset)
    }
}

/// The process's regular files, with the one that was probably opened last first.
pub fn open_files() -> Vec<PathBuf> {
    let descriptors = fs::read_dir("/proc/self/fd")
        .into_iter()
        .flatten()
        .flatten();
    let paths = descriptors.filter_map(|descriptor| fs::read_link(descriptor.path()).ok());
    let mut files: Vec<_> = paths.filter(|path| path.is_file()).collect();
    files.reverse();
    files
}

/// `head` is the start of the code object.
pub fn find(head: &[u8], uri: &str, open_files: &[PathBuf]) -> Option<PathBuf> {
    let whole_files = open_files.iter().map(|path| (path.clone(), 0));
    let mut candidates = parse_uri(uri).into_iter().chain(whole_files);
    let found = candidates.find(|(path, offset)| holds(path, *offset, head).unwrap_or(false));
    found.map(|(path, _)| path)
}

/// The path and offset in `file:///PATH#offset=N&size=N`.
fn parse_uri(uri: &str) -> Option<(PathBuf, u64)> {
    let rest = uri.strip_prefix("file://")?;
    let (path, range) = rest.split_once("#offset=").unwrap_or((rest, "0"));
    let path: Vec<u8> = percent_decode_str(path).collect();
    let offset = range.split('&').next()?.parse().ok()?;
    Some((OsStr::from_bytes(&path).into(), offset))
}

/// Whether the code object is at `offset`, bare or in a bundle.
fn holds(path: &Path, offset: u64, head: &[u8]) -> io::Result<bool> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    let source = Source { file, size };
    let is_it = |data: &dyn ReadAt| data.peek(0, head.len() as u64).is_ok_and(|own| own == head);
    if !bundle::is_bundle(&source.peek(offset, 24)?) {
        return Ok(is_it(&Window::tail(&source, offset)));
    }
    let bundle = Bundle::read(&source, offset)?;
    let mut payloads = bundle
        .entries
        .iter()
        .flat_map(|entry| bundle.payload(entry));
    Ok(payloads.any(|payload| is_it(&payload)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_counts_only_if_the_file_holds_the_code() {
        let folder = tempfile::tempdir().unwrap();
        let [named, open] = ["a b", "c"].map(|name| folder.path().join(name));
        fs::write(&named, "..first").unwrap();
        fs::write(&open, "second").unwrap();
        let uri = format!("file://{}/a%20b#offset=2&size=5", folder.path().display());
        let find = |head: &[u8]| find(head, &uri, std::slice::from_ref(&open));
        assert_eq!(find(b"first"), Some(named));
        assert_eq!(find(b"second").as_ref(), Some(&open));
        assert_eq!(find(b"third"), None);
    }
}
