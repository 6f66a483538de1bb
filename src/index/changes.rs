//! Writes what a run has decided on. Everything is staged before anything is renamed, so a full
//! disk or a Ctrl-C during the copying leaves the index as it was.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use rocwheel_base::error::{At, Error, Result};
use rocwheel_base::sha256::Sha256;
use rocwheel_base::{durable, interrupt};
use rocwheel_wheel::Staging;

/// Small enough that Ctrl-C is noticed promptly.
const COPY_STEP: usize = 1 << 20;

pub(super) enum Supply {
    File { path: PathBuf, sha256: String },
    Bytes(Vec<u8>),
}

/// In the order in which they are to appear.
#[derive(Default)]
pub(super) struct Changes(Vec<Change>);

struct Change {
    folder: PathBuf,
    name: String,
    supply: Supply,
}

impl Changes {
    pub fn write(&mut self, folder: &Path, name: &str, supply: Supply) {
        self.0.push(Change {
            folder: folder.to_owned(),
            name: name.to_owned(),
            supply,
        });
    }

    pub fn apply(&self) -> Result<()> {
        let mut new_folders = Vec::from_iter(self.0.iter().map(|change| &change.folder));
        new_folders.retain(|folder| !folder.exists());
        self.stage_and_rename().inspect_err(|_| {
            for folder in new_folders {
                // This fails, as it should, if something was published there.
                let _ = fs::remove_dir(folder);
            }
        })
    }

    fn stage_and_rename(&self) -> Result<()> {
        let mut staged = Vec::new();
        for batch in self.0.chunk_by(|a, b| a.folder == b.folder) {
            let staging = Staging::new(&batch[0].folder)?;
            for Change { name, supply, .. } in batch {
                let (partial, final_path) = (staging.partial(name), staging.final_path(name));
                match supply {
                    Supply::File { path, sha256 } => copy(path, sha256, &partial, &final_path)?,
                    Supply::Bytes(bytes) => fs::write(&partial, bytes).at(&final_path)?,
                }
                durable::sync_file(&partial).at(&final_path)?;
                interrupt::check()?;
            }
            staged.push((staging, batch));
        }
        staged.into_iter().try_for_each(|(staging, batch)| {
            staging.publish(batch.iter().map(|change| &*change.name))
        })
    }
}

/// The copy has the mode of any new file, and not the original's, which may be private.
fn copy(original: &Path, sha256: &str, partial: &Path, final_path: &Path) -> Result<()> {
    let mut from = File::open(original).at(original)?;
    let mut to = File::create(partial).at(final_path)?;
    let (mut hasher, mut buffer) = (Sha256::default(), vec![0; COPY_STEP]);
    while let len @ 1.. = from.read(&mut buffer).at(original)? {
        hasher.update(&buffer[..len]);
        to.write_all(&buffer[..len]).at(final_path)?;
        interrupt::check()?;
    }
    if hex::encode(hasher.finish()) != sha256 {
        let remedy = "Wait until nothing is writing to it, then retry.";
        let cause = "it changed after it was verified";
        return Err(Error::new(original.display(), cause, remedy));
    }
    Ok(())
}

/// Lets whoever may read a page read a file that it lists. Returns whether some could not.
#[cfg(unix)]
pub(super) fn share_like(page: &Path, file: &Path) -> Result<bool> {
    use std::os::unix::fs::PermissionsExt;
    const READ_BY_GROUP_AND_OTHERS: u32 = 0o044;
    let mode = |path: &Path| Ok(path.metadata().at(path)?.permissions().mode());
    let own = mode(file)?;
    let shared = own | (mode(page)? & READ_BY_GROUP_AND_OTHERS);
    if shared != own {
        fs::set_permissions(file, PermissionsExt::from_mode(shared)).at(file)?;
    }
    Ok(shared != own)
}

#[cfg(not(unix))]
pub(super) fn share_like(_page: &Path, _file: &Path) -> Result<bool> {
    Ok(false)
}
