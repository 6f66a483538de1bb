//! Writes offload bundles as clang does, for a packager that thins or compresses them.

use std::io::{self, Write};

use fast_md5::Md5;
use flate2::write::ZlibEncoder;
use rocwheel_base::read::{ReadAt, malformed};

use crate::device::budget::Reservation;
use crate::device::bundle::{COMPRESSED_MAGIC, Container, Entry, PLAIN_MAGIC};
use crate::device::compressed::{self, HASH_SIZE};
use crate::device::encoder;

/// Clang aligns code objects to a page, and HIP reads this much of a bundle to find its table.
pub const ALIGNMENT: u64 = 4096;
/// The result is held in memory.
const MAX_COMPRESSED: usize = 128 << 20;
/// Small enough to be hashed and compressed while it is still in the CPU's cache.
const BLOCK: u64 = 128 << 10;

/// Gives each entry its place in a new plain bundle, and returns the table that starts it.
pub fn lay_out(entries: &mut [Entry]) -> Vec<u8> {
    let mut table = [PLAIN_MAGIC, &(entries.len() as u64).to_le_bytes()].concat();
    let records: u64 = entries.iter().map(|e| 24 + e.id.len() as u64).sum();
    let table_size = (table.size() + records).next_multiple_of(ALIGNMENT);
    let mut end = table_size;
    for entry in entries {
        entry.offset = end.next_multiple_of(ALIGNMENT);
        end = entry.offset + entry.size;
        let fields = [entry.offset, entry.size, entry.id.len() as u64];
        table.extend(fields.map(u64::to_le_bytes).as_flattened());
        table.extend(entry.id.as_bytes());
    }
    table.resize(table_size as usize, 0);
    table
}

/// Wraps a plain bundle in a container.
pub fn compress(plain: &dyn ReadAt, container: Container) -> io::Result<Vec<u8>> {
    compress_parts(&[plain], plain.size(), container)
}

/// Wraps the plain bundle that `parts` form, without ever holding it.
pub fn compress_parts(
    parts: &[&dyn ReadAt],
    largest_entry: u64,
    container: Container,
) -> io::Result<Vec<u8>> {
    let size: u64 = parts.iter().map(|part| part.size()).sum();
    let window = encoder::window(largest_entry);
    let _memory = Reservation::new(size.min(window) + size / 4);
    let mut stored = Output(header(container, 0, size, &[0; HASH_SIZE as usize])?);
    let hash = if container.method == Container::ZLIB {
        let mut encoder = ZlibEncoder::new(&mut stored, Default::default());
        feed(parts, &mut encoder).and_then(|hash| encoder.finish().and(Ok(hash)))?
    } else {
        let mut encoder = encoder::zstd(&mut stored, size, window)?;
        feed(parts, &mut encoder).and_then(|hash| encoder.finish().and(Ok(hash)))?
    };
    let Output(mut stored) = stored;
    let header = header(container, stored.size(), size, &hash[..HASH_SIZE as usize])?;
    if !compressed::is_within_limits(size, stored.size() - header.size()) {
        return Err(too_large());
    }
    stored[..header.len()].copy_from_slice(&header);
    if container.method == Container::ZSTD {
        compressed::note_as_written(header);
    }
    Ok(stored)
}

/// Returns the MD5 of what it wrote.
fn feed(parts: &[&dyn ReadAt], encoder: &mut dyn Write) -> io::Result<[u8; 16]> {
    let (mut hasher, mut block) = (Md5::new(), vec![0; BLOCK as usize]);
    for part in parts {
        for offset in (0..part.size()).step_by(BLOCK as usize) {
            let block = &mut block[..BLOCK.min(part.size() - offset) as usize];
            part.fill(offset, block)?;
            hasher.update(block);
            encoder.write_all(block)?;
        }
    }
    Ok(hasher.finalize())
}

fn header(container: Container, stored: u64, plain: u64, hash: &[u8]) -> io::Result<Vec<u8>> {
    let narrow = |size: u64| u32::try_from(size).map_err(|_| too_large());
    let sizes = match container.version {
        1 => narrow(plain)?.to_le_bytes().to_vec(),
        2 => [narrow(stored)?, narrow(plain)?]
            .map(u32::to_le_bytes)
            .concat(),
        _ => [stored, plain].map(u64::to_le_bytes).concat(),
    };
    let kind = [container.version, container.method].map(u16::to_le_bytes);
    Ok([COMPRESSED_MAGIC, kind.as_flattened(), &sizes, hash].concat())
}

fn too_large() -> io::Error {
    malformed("a bundle is too large to compress")
}

/// A container, up to the limit of its size.
struct Output(Vec<u8>);

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_COMPRESSED {
            return Err(too_large());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
