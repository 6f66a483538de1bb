//! The temporary folder that archives are decoded into, since a plan reads its sources at random.
//!
//! Files in it are numbered and links are never made, so no entry's name reaches the file system.

use std::env;
use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use rocwheel_base::content::Source;
use rocwheel_base::error::{At, Error, Result, remedy_for_shortage};
use rocwheel_base::read::malformed;
use rocwheel_base::{interrupt, temporary, text};

/// ROCm's archives decode to ten or twenty times their size, and a bomb to a thousand or more.
const MAX_RATIO: u64 = 500;
/// This much may be decoded whatever the ratio.
const ALLOWANCE: u64 = 1 << 30;
const BLOCK: u64 = 256 << 10;

#[derive(Debug)]
pub struct Spool {
    folder: temporary::Folder,
    files: AtomicU64,
}

/// How much one archive may write to the spool. Each has its own limit, so large sound archives do
/// not raise the limit for a decompression bomb.
pub(super) struct Quota<'a> {
    spool: &'a Spool,
    bytes: AtomicU64,
    max_bytes: u64,
}

impl Spool {
    pub(super) fn new() -> Result<Self> {
        interrupt::catch();
        let folder = temporary::Folder::new();
        Ok(Self {
            folder: folder.map_err(|error| cannot_write(&env::temp_dir(), error))?,
            files: AtomicU64::new(0),
        })
    }

    pub(super) fn quota(&self, packed_size: u64) -> Quota<'_> {
        Quota {
            spool: self,
            bytes: AtomicU64::new(0),
            max_bytes: max_decoded(packed_size),
        }
    }
}

impl Quota<'_> {
    /// Stores the entry `name` of an archive, which says that it has `size` bytes.
    pub(super) fn store(
        &self,
        archive: &Path,
        name: &str,
        size: u64,
        data: impl Read,
    ) -> Result<Source> {
        let earlier = self
            .bytes
            .fetch_add(size.min(self.max_bytes), Ordering::Relaxed);
        if earlier.saturating_add(size) > self.max_bytes {
            let cause = format!(
                "with {name}, it holds over {}, which is more than {MAX_RATIO} times its size",
                text::size(self.max_bytes)
            );
            return Err(Error::new(
                archive.display(),
                cause,
                "If that is right, unpack it and name the folder.",
            ));
        }
        let Spool { folder, files } = self.spool;
        let number = files.fetch_add(1, Ordering::Relaxed);
        let path = folder.path().join(number.to_string());
        let unwritable = |error| cannot_write(folder.path(), error);
        let mut file = File::create(&path).map_err(unwritable)?;
        // One byte more, so that the decoder meets its end and verifies its checksum.
        let mut data = data.take(size + 1);
        let mut block = vec![0; BLOCK.min(size + 1) as usize];
        loop {
            interrupt::check()?;
            match data.read(&mut block) {
                Ok(0) => break,
                Ok(len) => file.write_all(&block[..len]).map_err(unwritable)?,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(Error::undecodable(archive, error)),
            }
        }
        if data.limit() != 1 {
            let cause = format!("{name} does not have the size that it says");
            return Err(Error::undecodable(archive, malformed(cause)));
        }
        drop(file);
        Ok(Source::stat(&path).at(&path)?.known_as(archive.join(name)))
    }
}

pub(super) fn max_decoded(packed_size: u64) -> u64 {
    ALLOWANCE + packed_size * MAX_RATIO
}

fn cannot_write(folder: &Path, error: std::io::Error) -> Error {
    let remedy = "Set TMPDIR (TMP on Windows) to a folder with room for the unpacked archives.";
    Error::new(
        folder.display(),
        &error,
        remedy_for_shortage(&error).unwrap_or(remedy),
    )
}
