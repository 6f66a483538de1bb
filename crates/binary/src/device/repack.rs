//! Writes offload bundles as clang does, for a packager that leaves some of their entries out.

use std::io::{self, Write};

use md5::{Digest, Md5};
use rocwheel_base::read::{ReadAt, malformed};

use crate::device::bundle::{COMPRESSED_MAGIC, Container, Entry, PLAIN_MAGIC};
use crate::device::compressed::HASH_SIZE;

/// Clang aligns code objects to a page, and HIP reads this much of a bundle to find its table.
pub const ALIGNMENT: u64 = 4096;
/// Clang's default.
const ZSTD_LEVEL: i32 = 3;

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

/// Wraps a plain bundle. An older runtime reads only older containers, so the caller keeps the
/// version and method that it found.
pub fn compress(plain: &[u8], container: Container) -> io::Result<Vec<u8>> {
    let stream = if container.method == Container::ZLIB {
        let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), Default::default());
        encoder.write_all(plain)?;
        encoder.finish()?
    } else {
        let mut encoder = zstd::bulk::Compressor::new(ZSTD_LEVEL)?;
        // One GPU's code resembles the next one's, megabytes away.
        encoder.long_distance_matching(true)?;
        encoder.compress(plain)?
    };
    let narrow = |size: u64| u32::try_from(size).map(u32::to_le_bytes).map_err(malformed);
    let sizes = match container.version {
        1 => narrow(plain.size())?.to_vec(),
        2 => [narrow(24 + stream.size())?, narrow(plain.size())?].concat(),
        _ => [32 + stream.size(), plain.size()]
            .map(u64::to_le_bytes)
            .concat(),
    };
    let kind = [container.version, container.method].map(u16::to_le_bytes);
    let hash = &Md5::digest(plain)[..HASH_SIZE as usize];
    Ok([COMPRESSED_MAGIC, kind.as_flattened(), &sizes, hash, &stream].concat())
}
