//! Clang offload bundles: one translation unit's code objects, one for each GPU.
//!
//! A bundle is a table of entries followed by their payloads, and may be wrapped whole in a
//! compressed `CCOB` container. A `.hip_fatbin` section is many bundles with zeros between them.

use std::io;

use rocwheel_base::read::{ReadAt, Window, malformed};

use crate::device::TargetId;
use crate::device::compressed::Decompressed;

pub(crate) const PLAIN_MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
pub const COMPRESSED_MAGIC: &[u8] = b"CCOB";
const MAX_ENTRIES: u64 = 4096;
const MAX_ID_LEN: u64 = 1024;

pub fn is_bundle(head: &[u8]) -> bool {
    head.starts_with(PLAIN_MAGIC) || is_compressed(head)
}

pub fn is_compressed(head: &[u8]) -> bool {
    head.starts_with(COMPRESSED_MAGIC)
}

#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    /// Like `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`.
    pub id: String,
    /// From the start of the plain bundle.
    pub offset: u64,
    pub size: u64,
}

impl Entry {
    /// `None` for the host's entry and for portable code such as SPIR-V.
    pub fn target(&self) -> Option<TargetId> {
        let start = self.id.find("-gfx")? + 1;
        Some(TargetId::parse(&self.id[start..]))
    }

    /// SPIR-V, which the runtime compiles for whichever GPU it meets.
    pub fn is_portable(&self) -> bool {
        self.id.ends_with("amdgcnspirv")
    }
}

/// The kind of `CCOB` container that a bundle is in.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Container {
    pub version: u16,
    pub method: u16,
}

impl Container {
    pub const ZLIB: u16 = 0;
    pub const ZSTD: u16 = 1;
}

enum Body<'a> {
    Plain(Window<'a>),
    Decompressed(Decompressed<'a>),
}

type Decompress<'a> = fn(Window<'a>) -> io::Result<Decompressed<'a>>;

pub struct Bundle<'a> {
    pub entries: Vec<Entry>,
    /// The bytes that it takes up where it is stored.
    pub stored_size: u64,
    body: Body<'a>,
}

impl<'a> Bundle<'a> {
    /// Reads the bundle that starts at `offset`.
    pub fn read(data: &'a dyn ReadAt, offset: u64) -> io::Result<Self> {
        Self::open(Window::tail(data, offset), Decompressed::read)
    }

    fn open(window: Window<'a>, decompress: Decompress<'a>) -> io::Result<Self> {
        if window.peek(0, 4)? == COMPRESSED_MAGIC {
            let plain = decompress(window)?;
            return Ok(Self {
                entries: read_table(&plain)?.0,
                stored_size: plain.stored_size,
                body: Body::Decompressed(plain),
            });
        }
        let (entries, stored_size) = read_table(&window)?;
        Ok(Self {
            entries,
            stored_size,
            body: Body::Plain(window),
        })
    }

    pub fn is_compressed(&self) -> bool {
        self.container().is_some()
    }

    /// Whether a read that goes backwards decodes it all again.
    pub fn is_streamed(&self) -> bool {
        matches!(&self.body, Body::Decompressed(plain) if !plain.is_held())
    }

    pub fn container(&self) -> Option<Container> {
        match &self.body {
            Body::Plain(_) => None,
            Body::Decompressed(plain) => Some(plain.container),
        }
    }

    pub fn payload(&self, entry: &Entry) -> io::Result<Window<'_>> {
        let body: &dyn ReadAt = match &self.body {
            Body::Plain(window) => window,
            Body::Decompressed(plain) => plain,
        };
        Window::new(body, entry.offset, entry.size, &entry.id)
    }
}

/// Calls `visit` with the offset and content of each bundle in a fat binary section.
pub fn for_each(
    section: &dyn ReadAt,
    visit: impl FnMut(u64, &Bundle) -> io::Result<()>,
) -> io::Result<()> {
    walk(section, Decompressed::read, visit)
}

/// [`for_each`], for a caller that reads no payload of a compressed bundle.
pub fn for_each_unverified(
    section: &dyn ReadAt,
    visit: impl FnMut(u64, &Bundle) -> io::Result<()>,
) -> io::Result<()> {
    walk(section, Decompressed::unverified, visit)
}

/// The entries of every bundle in a fat binary section, without reading their payloads.
pub fn all_entries(section: &dyn ReadAt) -> io::Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for_each_unverified(section, |_, bundle| {
        entries.extend_from_slice(&bundle.entries);
        Ok(())
    })?;
    Ok(entries)
}

fn walk<'a>(
    section: &'a dyn ReadAt,
    decompress: Decompress<'a>,
    mut visit: impl FnMut(u64, &Bundle) -> io::Result<()>,
) -> io::Result<()> {
    let mut offset = 0;
    while offset < section.size() {
        let padding = section.peek(offset, 8192)?;
        match padding.iter().position(|&byte| byte != 0) {
            None => offset += padding.len() as u64,
            Some(zeros) => {
                offset += zeros as u64;
                let bundle = Bundle::open(Window::tail(section, offset), decompress)?;
                visit(offset, &bundle)?;
                offset += bundle.stored_size;
            }
        }
    }
    Ok(())
}

/// The entries of a plain bundle, and where the last of its bytes ends.
fn read_table(data: &dyn ReadAt) -> io::Result<(Vec<Entry>, u64)> {
    const TABLE: &str = "the offload bundle's table";
    if data.peek(0, PLAIN_MAGIC.len() as u64)? != PLAIN_MAGIC {
        return Err(malformed("an offload bundle does not start with its magic"));
    }
    let count = data.u64_at(24, TABLE)?;
    if count > MAX_ENTRIES {
        return Err(malformed(format!("{TABLE} claims {count} entries")));
    }
    let mut entries = Vec::new();
    let mut position = 32;
    let mut end = 0;
    for _ in 0..count {
        let offset = data.u64_at(position, TABLE)?;
        let size = data.u64_at(position + 8, TABLE)?;
        let id_len = data.u64_at(position + 16, TABLE)?;
        if id_len > MAX_ID_LEN {
            return Err(malformed(format!("{TABLE} has a name of {id_len} bytes")));
        }
        let id = String::from_utf8_lossy(&data.bytes(position + 24, id_len, TABLE)?).into_owned();
        position += 24 + id_len;
        if size > 0 {
            data.require(offset, size, &format!("the bundle entry {id}"))?;
            end = end.max(offset + size);
        }
        entries.push(Entry { id, offset, size });
    }
    // Entries that share their bytes could make a small file take any amount of time.
    if entries
        .iter()
        .map(|entry| u128::from(entry.size))
        .sum::<u128>()
        > u128::from(end)
    {
        return Err(malformed(format!("{TABLE} has entries that overlap")));
    }
    Ok((entries, end.max(position)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use rocwheel_base::read::is_malformed;

    fn plain(id: &str, payload: &[u8]) -> Vec<u8> {
        let fields = [1, 56 + id.len(), payload.len(), id.len()];
        let fields = fields.map(|field| (field as u64).to_le_bytes()).concat();
        [PLAIN_MAGIC, &fields, id.as_bytes(), payload].concat()
    }

    fn compressed(version: u16, plain: &[u8]) -> Vec<u8> {
        let stream = zstd::encode_all(plain, 1).unwrap();
        let (packed, size) = (stream.len() as u64, plain.len() as u64);
        let sizes = match version {
            1 => (size as u32).to_le_bytes().to_vec(),
            2 => [packed as u32 + 24, size as u32]
                .map(u32::to_le_bytes)
                .concat(),
            _ => [packed + 32, size].map(u64::to_le_bytes).concat(),
        };
        [
            b"CCOB",
            &version.to_le_bytes()[..],
            &[1, 0],
            &sizes,
            &fast_md5::digest(plain)[..8],
            &stream,
        ]
        .concat()
    }

    #[test]
    fn walks_plain_and_compressed_bundles_in_one_section() {
        let bundle = plain("hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-", b"code\0");
        let mut section = bundle.clone();
        for version in 1..=3 {
            section.extend([0; 9000]);
            section.extend(compressed(version, &bundle));
        }
        let mut seen = Vec::new();
        for_each(&section, |_, bundle| {
            let entry = &bundle.entries[0];
            let payload = bundle.payload(entry)?.peek(0, 99)?;
            seen.push((entry.target().unwrap().to_string(), payload));
            Ok(())
        })
        .unwrap();
        assert_eq!(
            seen,
            vec![("gfx90a:xnack-".to_owned(), b"code\0".to_vec()); 4]
        );
    }

    #[test]
    fn every_truncation_is_malformed() {
        let bundle = plain("hipv4-amdgcn-amd-amdhsa--gfx1100", b"code");
        for whole in [compressed(1, &bundle), compressed(2, &bundle), bundle] {
            for len in 0..whole.len() {
                let error = Bundle::read(&&whole[..len], 0).err().unwrap();
                assert!(is_malformed(&error), "{len}: {error}");
            }
        }
    }
}
