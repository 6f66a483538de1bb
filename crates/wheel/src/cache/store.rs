//! The cache's folder: one file for each result, which ends in a checksum of its key and bytes.
//!
//! There are no locks. A file appears by being renamed, whole, and a reader that loses a race with
//! another build's clean-up has a miss. Nothing that goes wrong here can fail a build or reach a wheel.

use std::fs::{self, File};
use std::io::ErrorKind::{AlreadyExists, InvalidFilename, NotADirectory};
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::time::SystemTime;

use blake3::{Hash, OUT_LEN};
use rocwheel_base::error::{At, Result};
use rocwheel_base::finding::{Code, Finding};
use serde::Serialize;

use super::Settings;

/// The format's version is in the name. Nothing outside this folder is ever removed.
const FOLDER: &str = "rocwheel-v1";
const PARTIAL: &str = ".partial";
/// Larger than any chunk, and than the facts of any real file.
const MAX_ENTRY: u64 = 256 << 20;

/// Counts of entries, for one build.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Usage {
    pub hits: u64,
    pub misses: u64,
    /// Those of the misses that were there, but failed their checksum.
    pub damaged: u64,
    /// The bytes that the cache holds afterwards.
    pub size: u64,
}

pub(super) struct Store {
    folder: PathBuf,
    max_size: u64,
    usage: Mutex<Usage>,
    first_failure: OnceLock<io::Error>,
}

impl Store {
    pub fn open(settings: &Settings) -> Result<Self> {
        let folder = settings.folder.join(FOLDER);
        let first_failure = OnceLock::new();
        match fs::create_dir_all(&folder) {
            Err(error)
                if !matches!(
                    error.kind(),
                    AlreadyExists | NotADirectory | InvalidFilename
                ) =>
            {
                let _ = first_failure.set(error);
            }
            created => created.at(&settings.folder)?,
        }
        Ok(Self {
            folder,
            max_size: settings.max_size,
            usage: Mutex::default(),
            first_failure,
        })
    }

    pub fn get<T>(&self, key: Hash, decode: impl FnOnce(Vec<u8>) -> Option<T>) -> Option<T> {
        let read = self.read(key);
        let is_there = read.is_ok();
        let found = read.ok().flatten().and_then(decode);
        let mut usage = self.usage();
        usage.hits += u64::from(found.is_some());
        usage.misses += u64::from(found.is_none());
        usage.damaged += u64::from(found.is_none() && is_there);
        found
    }

    /// `None` if it is damaged.
    fn read(&self, key: Hash) -> io::Result<Option<Vec<u8>>> {
        let file = File::open(self.path(key))?;
        let mut bytes = Vec::with_capacity(file.metadata()?.len().min(MAX_ENTRY) as usize);
        (&file).take(MAX_ENTRY).read_to_end(&mut bytes)?;
        let checksum = bytes.split_off(bytes.len().saturating_sub(OUT_LEN));
        if blake3::keyed_hash(key.as_bytes(), &bytes) != checksum[..] {
            return Ok(None);
        }
        // The time says when it was last used. A read-only cache does without.
        let touch = |file: File| file.set_modified(SystemTime::now());
        let _ = File::options().write(true).open(self.path(key)).map(touch);
        Ok(Some(bytes))
    }

    pub fn put(&self, key: Hash, bytes: &[u8]) {
        let write = || {
            // Unlike tempfile's own, this file has the usual mode, so users can share a cache.
            let mut builder = tempfile::Builder::new();
            let mut file =
                (builder.suffix(PARTIAL)).make_in(&self.folder, |path| File::create_new(path))?;
            file.write_all(bytes)?;
            file.write_all(blake3::keyed_hash(key.as_bytes(), bytes).as_bytes())?;
            file.persist(self.path(key)).map_err(|failed| failed.error)
        };
        // A file that has vanished was taken by another build's clean-up.
        if self.first_failure.get().is_none()
            && let Err(error) = write()
            && error.kind() != io::ErrorKind::NotFound
        {
            let _ = self.first_failure.set(error);
        }
    }

    /// Removes what was used longest ago, until the rest fits, and the leftovers of killed builds.
    pub fn close(self) -> (Usage, Option<Finding>) {
        let listing = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let mut entries: Vec<_> = listing
            .filter_map(|entry| {
                if entry.file_name().to_string_lossy().ends_with(PARTIAL) {
                    let _ = fs::remove_file(entry.path());
                }
                let metadata = entry.metadata().ok().filter(fs::Metadata::is_file)?;
                Some((metadata.modified().ok()?, metadata.len(), entry.path()))
            })
            .collect();
        entries.sort();
        let mut size: u64 = entries.iter().map(|(_, len, _)| len).sum();
        for (_, len, path) in entries {
            if size <= self.max_size {
                break;
            }
            match fs::remove_file(path) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => {
                    let _ = self.first_failure.set(error);
                }
                _ => size -= len,
            }
        }
        let trouble = self.first_failure.get().map(|error| {
            Code::CacheNotWritten.at(
                self.folder.display(),
                format!("the cache cannot be updated: {error}"),
                "The wheels are not affected. Free some space, or give this user access to it.",
            )
        });
        let usage = self.usage().clone();
        (Usage { size, ..usage }, trouble)
    }

    fn path(&self, key: Hash) -> PathBuf {
        self.folder.join(key.to_hex().as_str())
    }

    fn usage(&self) -> MutexGuard<'_, Usage> {
        self.usage.lock().expect("counting cannot panic")
    }
}
