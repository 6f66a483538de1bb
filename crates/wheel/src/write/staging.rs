//! Output is written in a hidden folder and renamed into place when all of it is whole, so a
//! kill or a full disk leaves no partial file under a final name.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use rocwheel_base::error::{At, Result};
use rocwheel_base::paths;
use tempfile::TempDir;

const PREFIX: &str = ".rocwheel-";
const SUFFIX: &str = ".partial";
const LOCK: &str = "lock";

pub struct Staging {
    /// Tells other builds that the folder is in use. It is released however this process ends.
    _lock: File,
    folder: TempDir,
    out: PathBuf,
}

impl Staging {
    pub fn new(out: &Path) -> Result<Self> {
        fs::create_dir_all(out).at(out)?;
        remove_abandoned(out).at(out)?;
        let mut builder = tempfile::Builder::new();
        let folder = builder
            .prefix(PREFIX)
            .suffix(SUFFIX)
            .tempdir_in(out)
            .at(out)?;
        let unnamed = folder.path().join("new-lock");
        let lock = File::create(&unnamed).at(out)?;
        // On a file system without locks there is no lock file, and so no clean-up.
        if lock.try_lock().is_ok() {
            fs::rename(unnamed, folder.path().join(LOCK)).at(out)?;
        }
        Ok(Self {
            _lock: lock,
            folder,
            out: out.to_owned(),
        })
    }

    /// Where to write a file for now.
    pub fn partial(&self, file_name: &str) -> PathBuf {
        self.folder
            .path()
            .join(file_name.replace('/', "+") + SUFFIX)
    }

    pub fn final_path(&self, file_name: &str) -> PathBuf {
        self.out.join(file_name)
    }

    /// Gives the files their names, in this order.
    pub fn publish<'a>(self, file_names: impl IntoIterator<Item = &'a str>) -> Result<()> {
        for name in file_names {
            let folder = self.out.join(paths::parent(name));
            fs::create_dir_all(&folder).at(&folder)?;
            fs::rename(self.partial(name), self.final_path(name)).at(self.final_path(name))?;
        }
        Ok(())
    }
}

fn remove_abandoned(out: &Path) -> io::Result<()> {
    for entry in fs::read_dir(out)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_unlocked =
            || File::open(entry.path().join(LOCK)).is_ok_and(|f| f.try_lock().is_ok());
        if name.starts_with(PREFIX) && name.ends_with(SUFFIX) && is_unlocked() {
            // Another build may be removing it too.
            let _ = fs::remove_dir_all(entry.path());
        }
    }
    Ok(())
}
