//! Output is written in a hidden folder and renamed into place when all of it is whole and on the
//! disk, so a kill, a full disk or a power cut leaves no partial file under a final name.

use std::fs;
use std::path::{Path, PathBuf};

use rocwheel_base::error::{At, Result};
use rocwheel_base::{durable, interrupt, paths, temporary};

pub struct Staging {
    folder: temporary::Folder,
    out: PathBuf,
}

impl Staging {
    pub fn new(out: &Path) -> Result<Self> {
        durable::create_folders(out).at(out)?;
        Ok(Self {
            folder: temporary::Folder::hidden_in(out).at(out)?,
            out: out.to_owned(),
        })
    }

    /// Where to write a file for now.
    pub fn partial(&self, file_name: &str) -> PathBuf {
        self.folder
            .path()
            .join(file_name.replace('/', "+") + ".partial")
    }

    pub fn final_path(&self, file_name: &str) -> PathBuf {
        self.out.join(file_name)
    }

    /// Gives the files their names, in this order. When it returns, they are on the disk.
    pub fn publish<'a>(self, file_names: impl IntoIterator<Item = &'a str>) -> Result<()> {
        let names = Vec::from_iter(file_names);
        let mut folders = Vec::new();
        for name in &names {
            durable::sync_file(&self.partial(name)).at(self.final_path(name))?;
            interrupt::check()?;
            let folder = self.out.join(paths::parent(name));
            durable::create_folders(&folder).at(&folder)?;
            folders.push(folder);
        }
        for name in names {
            fs::rename(self.partial(name), self.final_path(name)).at(self.final_path(name))?;
            interrupt::count_written_file();
        }
        folders.dedup();
        (folders.iter()).try_for_each(|folder| durable::sync_folder(folder).at(folder))
    }
}
