//! Positioned reads, so that a parser can visit a gigabyte file without holding it.

use std::fmt::Display;
use std::io::{self, Read};

/// No table or decompressed member that is held in memory may be larger. The largest seen in
/// ROCm builds is a 103 MB code object.
const MAX_IN_MEMORY: u64 = 256 << 20;

/// The error for bytes that are not what their format requires, as opposed to a failed read.
pub fn malformed(cause: impl Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause.to_string())
}

pub fn is_malformed(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::InvalidData
}

/// Whether the system has failed a read, whatever the bytes are.
pub fn is_systems(error: &io::Error) -> bool {
    // A seek to an offset that the data gave may be invalid.
    (error.raw_os_error().is_some() && error.kind() != io::ErrorKind::InvalidInput)
        || error.kind() == io::ErrorKind::OutOfMemory
}

fn too_large(what: &str) -> io::Error {
    malformed(format!(
        "{what} is over the limit of {} MiB",
        MAX_IN_MEMORY >> 20
    ))
}

/// Reads a decompressor to its end, refusing a stream that is damaged or too large to hold.
pub fn read_to_limit(decoder: impl Read, what: &str) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut limited = decoder.take(MAX_IN_MEMORY);
    limited
        .read_to_end(&mut bytes)
        .map_err(|error| match is_systems(&error) {
            true => error,
            false => malformed(format!("{what} cannot be decompressed: {error}")),
        })?;
    if limited.limit() == 0 {
        return Err(too_large(what));
    }
    Ok(bytes)
}

pub trait ReadAt {
    fn size(&self) -> u64;

    /// Fills `buffer` from `offset`. The range must lie within [`size`](Self::size).
    fn fill(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()>;

    /// Fails, naming `what`, unless the range lies within the data.
    fn require(&self, offset: u64, len: u64, what: &str) -> io::Result<()> {
        match offset.checked_add(len) {
            Some(end) if end <= self.size() => Ok(()),
            _ => Err(malformed(format!(
                "it is truncated: {what} ends at byte {} of {}",
                offset.saturating_add(len),
                self.size()
            ))),
        }
    }

    /// Reads a range whose bounds come from the data itself.
    fn bytes(&self, offset: u64, len: u64, what: &str) -> io::Result<Vec<u8>> {
        self.require(offset, len, what)?;
        if len > MAX_IN_MEMORY {
            return Err(too_large(what));
        }
        let mut bytes = vec![0; len as usize];
        self.fill(offset, &mut bytes)?;
        Ok(bytes)
    }

    /// Reads `len` bytes, or as many as there are.
    fn peek(&self, offset: u64, len: u64) -> io::Result<Vec<u8>> {
        let offset = offset.min(self.size());
        self.bytes(offset, len.min(self.size() - offset), "the data")
    }

    fn u32_at(&self, offset: u64, what: &str) -> io::Result<u32> {
        self.require(offset, 4, what)?;
        let mut word = [0; 4];
        self.fill(offset, &mut word)?;
        Ok(u32::from_le_bytes(word))
    }

    fn u64_at(&self, offset: u64, what: &str) -> io::Result<u64> {
        self.require(offset, 8, what)?;
        let mut word = [0; 8];
        self.fill(offset, &mut word)?;
        Ok(u64::from_le_bytes(word))
    }
}

impl<T: AsRef<[u8]>> ReadAt for T {
    fn size(&self) -> u64 {
        self.as_ref().len() as u64
    }

    fn fill(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        buffer.copy_from_slice(&self.as_ref()[offset as usize..][..buffer.len()]);
        Ok(())
    }
}

/// A range of other data. As a [`Read`] it shrinks from the front.
#[derive(Clone, Copy)]
pub struct Window<'a> {
    data: &'a dyn ReadAt,
    start: u64,
    len: u64,
}

impl<'a> Window<'a> {
    pub fn new(data: &'a dyn ReadAt, start: u64, len: u64, what: &str) -> io::Result<Self> {
        data.require(start, len, what)?;
        Ok(Self { data, start, len })
    }

    pub fn part(self, start: u64, len: u64, what: &str) -> io::Result<Self> {
        self.require(start, len, what)?;
        let start = self.start + start;
        Ok(Self { start, len, ..self })
    }

    /// Everything from `start` on.
    pub fn tail(data: &'a dyn ReadAt, start: u64) -> Self {
        let start = start.min(data.size());
        let len = data.size() - start;
        Self { data, start, len }
    }
}

impl ReadAt for Window<'_> {
    fn size(&self) -> u64 {
        self.len
    }

    fn fill(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.data.fill(self.start + offset, buffer)
    }
}

impl Read for Window<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.len.min(buffer.len() as u64);
        self.fill(0, &mut buffer[..count as usize])?;
        self.start += count;
        self.len -= count;
        Ok(count as usize)
    }
}
