//! Temporary folders that do not outlive the next run, however this one ends.
//!
//! A folder's owner holds a lock on a file in it. The system releases that when the owner dies.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind::{NotFound, WouldBlock};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, io};

const PREFIX: &str = "rocwheel-";
const HIDDEN_PREFIX: &str = ".rocwheel-";
const SUFFIX: &str = ".partial";
const LOCK: &str = "lock";
/// The lock file's name until its owner holds it.
const NEW_LOCK: &str = "new-lock";
/// Its name where the file system has no locks.
const NO_LOCK: &str = "no-lock";
const MAX_AGE_WITHOUT_LOCK: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Debug)]
pub struct Folder {
    path: PathBuf,
    lock: Option<File>,
}

impl Folder {
    /// In `TMPDIR`. Like a hidden one, it replaces those that earlier runs have abandoned there.
    pub fn new() -> io::Result<Self> {
        Self::named(PREFIX, &std::path::absolute(env::temp_dir())?)
    }

    /// Among the user's own files.
    pub fn hidden_in(parent: &Path) -> io::Result<Self> {
        Self::named(HIDDEN_PREFIX, parent)
    }

    fn named(prefix: &str, parent: &Path) -> io::Result<Self> {
        remove_abandoned(parent);
        loop {
            let mut folder = Self::unlocked(prefix, parent)?;
            match folder.lock() {
                // Until it is locked, another run may take it for abandoned.
                Err(error) if matches!(error.kind(), NotFound | WouldBlock) => {}
                outcome => return outcome.map(|()| folder),
            }
        }
    }

    fn unlocked(prefix: &str, parent: &Path) -> io::Result<Self> {
        let create = |path: &Path| {
            let builder = &mut fs::DirBuilder::new();
            #[cfg(unix)]
            std::os::unix::fs::DirBuilderExt::mode(builder, 0o700);
            builder.create(path)
        };
        // Unlike `tempdir_in`, this leaves the system's error as it is.
        let mut builder = tempfile::Builder::new();
        builder.prefix(prefix).suffix(SUFFIX).disable_cleanup(true);
        let path = builder.make_in(parent, create)?.path().to_owned();
        Ok(Self { path, lock: None })
    }

    fn lock(&mut self) -> io::Result<()> {
        let new = self.path.join(NEW_LOCK);
        let lock = File::create(&new)?;
        let name = match lock.try_lock() {
            Ok(()) => LOCK,
            Err(TryLockError::WouldBlock) => return Err(WouldBlock.into()),
            Err(TryLockError::Error(_)) => NO_LOCK,
        };
        self.lock = Some(lock);
        fs::rename(new, self.path.join(name))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        remove(&self.path, self.lock.take());
    }
}

/// Removes the temporary folders in `parent` whose owners have died.
pub fn remove_abandoned(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let path = entry.path();
        if !is_temporary(&path) || !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            continue;
        }
        let locks = [NEW_LOCK, LOCK].map(|name| path.join(name));
        if let Some(lock) = locks.into_iter().find(|lock| lock.is_file()) {
            // Over NFS, only a file that is open for writing can be locked.
            let lock = File::options().write(true).open(lock).ok();
            if let Some(lock) = lock.filter(|lock| lock.try_lock().is_ok()) {
                remove(&path, Some(lock));
            }
        } else if age(&path).is_some_and(|age| age > MAX_AGE_WITHOUT_LOCK) {
            remove(&path, None);
        } else {
            // It is empty if its owner died before making the lock file.
            let _ = fs::remove_dir(&path);
        }
    }
}

pub fn is_temporary(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.ends_with(SUFFIX) && (name.starts_with(PREFIX) || name.starts_with(HIDDEN_PREFIX))
}

fn age(path: &Path) -> Option<Duration> {
    path.metadata().ok()?.modified().ok()?.elapsed().ok()
}

/// The lock file goes last, so that the next run finishes a removal that was cut short.
fn remove(folder: &Path, lock: Option<File>) {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_name() != LOCK) {
        let _ = fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path()));
    }
    drop(lock);
    let _ = fs::remove_dir_all(folder);
}

#[cfg(test)]
mod tests {
    use std::mem::ManuallyDrop;

    use super::*;

    #[test]
    fn only_a_folder_without_an_owner_is_removed() {
        let parent = tempfile::tempdir().unwrap();
        let users = parent.path().join("rocwheel-notes");
        fs::create_dir(&users).unwrap();
        let mut dead = ManuallyDrop::new(Folder::hidden_in(parent.path()).unwrap());
        fs::create_dir_all(dead.path().join("a/b")).unwrap();
        let live = Folder::hidden_in(parent.path()).unwrap();
        assert!(dead.path().exists());

        dead.lock.take().unwrap().unlock().unwrap();
        remove_abandoned(parent.path());
        assert!(!dead.path().exists() && live.path().exists() && users.exists());
    }

    #[test]
    fn so_is_one_whose_owner_died_while_making_it() {
        let parent = tempfile::tempdir().unwrap();
        let make = || ManuallyDrop::new(Folder::unlocked(PREFIX, parent.path()).unwrap());
        let [empty, unlocked, lockless] = [make(), make(), make()];
        File::create(unlocked.path().join(NEW_LOCK)).unwrap();
        File::create(lockless.path().join(NO_LOCK)).unwrap();
        remove_abandoned(parent.path());
        let exist = [empty, unlocked, lockless].map(|folder| folder.path().exists());
        assert_eq!(exist, [false, false, true]);
    }

    #[test]
    fn runs_that_start_together_leave_one_anothers_alone() {
        let parent = tempfile::tempdir().unwrap();
        let run = || {
            for _ in 0..500 {
                let folder = Folder::hidden_in(parent.path()).unwrap();
                fs::write(folder.path().join("file"), "").unwrap();
                std::thread::yield_now();
                assert!(folder.path().join("file").exists());
            }
        };
        std::thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(run)));
        assert_eq!(fs::read_dir(parent.path()).unwrap().count(), 0);
    }
}
