//! Waits for the disk, so that what is reported as written survives a power cut. It is also
//! when a network file system reports that it is full.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

/// Writes a file in place. It may be a pipe or a terminal.
pub fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = File::create(path)?;
    file.write_all(bytes)?;
    sync(&file)?;
    sync_folder(parent(path))
}

pub fn sync_file(path: &Path) -> io::Result<()> {
    // Windows flushes only a file that is open for writing.
    sync(&File::options().read(true).write(cfg!(windows)).open(path)?)
}

/// Makes the names in a folder last. Windows has no call for that.
pub fn sync_folder(path: &Path) -> io::Result<()> {
    if cfg!(windows) {
        return Ok(());
    }
    match File::open(path) {
        // A drop box can be written to, but not opened.
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(()),
        folder => sync(&folder?),
    }
}

pub fn create_folders(path: &Path) -> io::Result<()> {
    let is_new = |folder: &&Path| !folder.as_os_str().is_empty() && !folder.exists();
    let new: Vec<_> = path.ancestors().take_while(is_new).collect();
    fs::create_dir_all(path)?;
    new.into_iter().map(parent).try_for_each(sync_folder)
}

fn parent(path: &Path) -> &Path {
    let parent = path.parent().filter(|path| !path.as_os_str().is_empty());
    parent.unwrap_or(Path::new("."))
}

fn sync(file: &File) -> io::Result<()> {
    file.sync_all().or_else(|error| match error.kind() {
        // Pipes have nothing to sync, and some file systems cannot sync a folder.
        ErrorKind::InvalidInput | ErrorKind::Unsupported => Ok(()),
        _ => Err(error),
    })
}
