//! The `CCOB` container, which holds a plain offload bundle as one zlib or zstd stream.
//!
//! A bundle for a dozen GPUs can be gigabytes. One that large is decoded again for each read that
//! goes backwards, and never held.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::sync::Mutex;

use fast_md5::Md5;
use rocwheel_base::read::{ReadAt, Window, malformed};
use zstd::zstd_safe;

use super::budget::Reservation;
use super::encoder::MAX_WINDOW;
use crate::device::bundle::Container;

const WHAT: &str = "the compressed offload bundle";
/// The header ends with this much of the plain bundle's MD5.
pub(crate) const HASH_SIZE: u64 = 8;
/// The most memory that it may take to decode a bundle whole.
const MAX_HELD: u64 = 128 << 20;
const MAX_SIZE: u64 = 8 << 30;
/// Real GPU code shrinks to a tenth, or a hundredth if it is repeated for many GPUs.
const MAX_RATIO: u64 = 1000;
/// How many times a large bundle may be decoded from its start.
const MAX_PASSES: u64 = 64;

/// The headers of the zstd containers that this process has written. Their hashes are right, and
/// their streams have a checksum of the same bytes, which the decoder verifies. To take the MD5
/// again would be a sixth of a build's time.
static WRITTEN: Mutex<BTreeSet<Vec<u8>>> = Mutex::new(BTreeSet::new());
const UNPOISONED: &str = "no thread panics with the lock";

pub(super) fn note_as_written(header: Vec<u8>) {
    WRITTEN.lock().expect(UNPOISONED).insert(header);
}

/// Whether a stream of `stream_size` bytes may decode to `size`.
pub(super) fn is_within_limits(size: u64, stream_size: u64) -> bool {
    size <= (stream_size.saturating_mul(MAX_RATIO)).clamp(MAX_WINDOW, MAX_SIZE)
}

pub(crate) struct Decompressed<'a> {
    pub container: Container,
    /// Of the whole container.
    pub stored_size: u64,
    stream: Window<'a>,
    size: u64,
    held: Option<Vec<u8>>,
    cursor: RefCell<Option<(Box<dyn Read + 'a>, u64)>>,
    passes: Cell<u64>,
    _memory: Reservation,
}

impl<'a> Decompressed<'a> {
    pub fn read(data: Window<'a>) -> io::Result<Self> {
        Self::holding(data, MAX_HELD)
    }

    /// Decodes only as far as it is read, and so verifies nothing.
    pub fn unverified(data: Window<'a>) -> io::Result<Self> {
        let bundle = Self::undecoded(data)?;
        match bundle.container.version {
            1 => Self::read(data),
            _ => Ok(bundle),
        }
    }

    pub fn is_held(&self) -> bool {
        self.held.is_some()
    }

    fn undecoded(data: Window<'a>) -> io::Result<Self> {
        let word = |offset| data.u32_at(offset, WHAT).map(u64::from);
        let (version, method) = (word(4)? as u16, (word(4)? >> 16) as u16);
        let (header_size, total, size) = match version {
            // Version 1 does not say where it ends; the decoder finds out.
            1 => (20, data.size(), word(8)?),
            2 => (24, word(8)?, word(12)?),
            3 => (32, data.u64_at(8, WHAT)?, data.u64_at(16, WHAT)?),
            _ => return Err(malformed(format!("{WHAT} has unknown version {version}"))),
        };
        let stream = data.part(header_size, total.saturating_sub(header_size), WHAT)?;
        if !is_within_limits(size, stream.size()) {
            return Err(malformed(format!(
                "{WHAT} claims {size} bytes, which is over the limit"
            )));
        }
        Ok(Self {
            container: Container { version, method },
            stored_size: total.max(header_size),
            stream,
            size,
            held: None,
            cursor: RefCell::new(None),
            passes: Cell::new(0),
            _memory: Reservation::new(0),
        })
    }

    fn holding(data: Window<'a>, max_held: u64) -> io::Result<Self> {
        let bundle = Self::undecoded(data)?;
        let (stream, size, total) = (bundle.stream, bundle.size, bundle.stored_size);
        let Container { version, method } = bundle.container;
        let header_size = total - stream.size();
        // Decoding in one call needs no window, but the whole stream, and so must know its end.
        let is_in_one_call = method == Container::ZSTD && version > 1;
        let window = size.min(MAX_WINDOW);
        let besides = if is_in_one_call {
            stream.size()
        } else {
            window
        };
        let is_held = size + besides <= max_held;
        let memory = Reservation::new(if is_held { size + besides } else { window });
        let mut input = BufReader::with_capacity(1 << 16, stream);
        let mut held = is_held.then(|| Vec::with_capacity(size as usize + 1));
        let header = data.peek(0, header_size)?;
        let is_own = WRITTEN.lock().expect(UNPOISONED).contains(&header) && has_checksum(&stream)?;
        let mut hasher = Hasher((!is_own).then(Md5::new));
        let mut decode_to = |output: &mut dyn Write| {
            io::copy(&mut decoder(method, &mut input)?.take(size + 1), output)
        };
        let decoded = match &mut held {
            Some(bytes) if is_in_one_call => decode_frame(&stream.peek(0, u64::MAX)?, bytes),
            Some(bytes) => decode_to(bytes),
            None => decode_to(&mut hasher),
        };
        hasher.write_all(held.as_deref().unwrap_or_default())?;
        if decoded.map_err(damaged)? != size {
            return Err(malformed(format!(
                "{WHAT} does not hold the {size} bytes that it claims"
            )));
        }
        // Clang's zstd streams have no checksum of their own.
        let hash = hasher.0.map(Md5::finalize);
        if hash.is_some_and(|hash| !header.ends_with(&hash[..HASH_SIZE as usize])) {
            return Err(malformed(format!("{WHAT} does not match its hash")));
        }
        let unread = input.buffer().len() as u64 + input.get_ref().size();
        Ok(Self {
            stored_size: if version == 1 { total - unread } else { total },
            held,
            _memory: memory,
            ..bundle
        })
    }
}

/// Whether a zstd frame's descriptor announces a checksum.
fn has_checksum(frame: &dyn ReadAt) -> io::Result<bool> {
    Ok(frame
        .peek(4, 1)?
        .first()
        .is_some_and(|flags| flags & 4 != 0))
}

struct Hasher(Option<Md5>);

impl Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.iter_mut().for_each(|md5| md5.update(bytes));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn decoder<'r>(method: u16, input: impl BufRead + 'r) -> io::Result<Box<dyn Read + 'r>> {
    Ok(match method {
        Container::ZLIB => Box::new(flate2::bufread::ZlibDecoder::new(input)),
        Container::ZSTD => Box::new(zstd::Decoder::with_buffer(input)?.single_frame()),
        _ => return Err(malformed(format!("{WHAT} has unknown method {method}"))),
    })
}

/// Decodes the zstd frame that starts `stream`, if `plain` has the capacity for it.
fn decode_frame(stream: &[u8], plain: &mut Vec<u8>) -> io::Result<u64> {
    let frame = zstd_safe::find_frame_compressed_size(stream);
    let decoded = frame.and_then(|len| zstd_safe::decompress(plain, &stream[..len]));
    let describe = |code| io::Error::other(zstd_safe::get_error_name(code));
    decoded.map(|len| len as u64).map_err(describe)
}

fn damaged(error: io::Error) -> io::Error {
    malformed(format!("{WHAT} cannot be decompressed: {error}"))
}

impl ReadAt for Decompressed<'_> {
    fn size(&self) -> u64 {
        self.size
    }

    fn fill(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        if let Some(bytes) = &self.held {
            return bytes.fill(offset, buffer);
        }
        let (mut plain, position) = match self.cursor.take() {
            Some((plain, position)) if position <= offset => (plain, position),
            _ if self.passes.replace(self.passes.get() + 1) >= MAX_PASSES => {
                return Err(malformed(format!(
                    "{WHAT} is too large to be read in this order"
                )));
            }
            _ => (
                decoder(self.container.method, BufReader::new(self.stream))?,
                0,
            ),
        };
        io::copy(&mut (&mut plain).take(offset - position), &mut io::sink()).map_err(damaged)?;
        plain.read_exact(buffer).map_err(damaged)?;
        self.cursor
            .replace(Some((plain, offset + buffer.len() as u64)));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_damage_to_a_bundle_of_this_process_changes_what_is_read() {
        let plain: Vec<u8> = (0..300u32).flat_map(|n| (n * n).to_le_bytes()).collect();
        let (version, method) = (2, Container::ZSTD);
        let stored =
            crate::device::repack::compress(&plain, Container { version, method }).unwrap();
        // The magic is for the caller to check.
        for (at, max_held) in (4..stored.len()).flat_map(|at| [(at, 0), (at, MAX_HELD)]) {
            let mut damaged = stored.clone();
            damaged[at] ^= 4;
            if let Ok(bundle) = Decompressed::holding(Window::tail(&damaged, 0), max_held) {
                assert!(at >= 24, "byte {at} of the header");
                assert_eq!(bundle.peek(0, u64::MAX).unwrap(), plain, "byte {at}");
            }
        }
    }

    #[test]
    fn a_bundle_that_is_not_held_reads_the_same() {
        let plain: Vec<u8> = (0..50_000u32).flat_map(u32::to_le_bytes).collect();
        for method in [Container::ZLIB, Container::ZSTD] {
            let stored =
                crate::device::repack::compress(&plain, Container { version: 3, method }).unwrap();
            let streamed = Decompressed::holding(Window::tail(&stored, 0), 0).unwrap();
            for offset in [7, 90_000, 199_990, 3] {
                assert_eq!(
                    streamed.peek(offset, 99).unwrap(),
                    plain.peek(offset, 99).unwrap()
                );
            }
        }
    }
}
