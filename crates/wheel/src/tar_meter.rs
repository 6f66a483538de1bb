//! Watches what the `tar` crate reads. By itself it holds a long-name record of any size in memory,
//! and takes a stream that stops between two entries for a whole archive.

use std::cell::Cell;
use std::io::{self, Read, Seek, SeekFrom};

use rocwheel_base::read::malformed;

/// For one entry: its long name, link target, extended attributes and sparse map.
const MAX_HEADERS: u64 = 1 << 20;
const MAX_NAMES: usize = 128 << 20;

#[derive(Default)]
pub struct TarMeter {
    /// How much more may be read; `None` within a file's own bytes.
    allowance: Cell<Option<u64>>,
    name_bytes: Cell<usize>,
    has_run_out: Cell<bool>,
}

pub struct Metered<'a, R> {
    stream: R,
    meter: &'a TarMeter,
}

impl TarMeter {
    pub fn archive<R: Read>(&self, stream: R) -> tar::Archive<Metered<'_, R>> {
        tar::Archive::new(Metered {
            stream,
            meter: self,
        })
    }

    /// The next entry. Unless the stream can seek, the last one must have been read to its end.
    pub fn next<'e, R: Read>(
        &self,
        entries: &mut tar::Entries<'e, R>,
    ) -> io::Result<Option<tar::Entry<'e, R>>> {
        self.allowance.set(Some(MAX_HEADERS));
        let entry = entries.next().transpose();
        self.allowance.set(None);
        let Some(entry) = entry? else {
            return match self.has_run_out.get() {
                true => Err(malformed("it is cut short: it lacks the end of a tar")),
                false => Ok(None),
            };
        };
        let names = entry.path_bytes().len() + entry.link_name_bytes().unwrap_or_default().len();
        self.name_bytes.update(|bytes| bytes + names);
        if self.name_bytes.get() > MAX_NAMES {
            return Err(malformed("its names are over the limit of 128 MiB"));
        }
        Ok(Some(entry))
    }
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.stream.read(buffer)?;
        (self.meter.has_run_out).set(len == 0 && !buffer.is_empty());
        if let Some(allowance) = self.meter.allowance.get() {
            let left = allowance.checked_sub(len as u64);
            let too_long = || malformed("an entry's headers are over the limit of 1 MiB");
            self.meter.allowance.set(Some(left.ok_or_else(too_long)?));
        }
        Ok(len)
    }
}

impl<R: Seek> Seek for Metered<'_, R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.stream.seek(to)
    }
}
