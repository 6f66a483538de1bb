//! kpack: device code moved out of a host library into one archive for each GPU.
//!
//! The library keeps a [`Reference`], which names its code and says where archives may be.

use std::collections::BTreeMap;
use std::io;

use rocwheel_base::read::{ReadAt, Window, malformed, read_to_limit};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::device::TargetId;

const MAGIC: &[u8] = b"KPAK";
const TARGET_TOKEN: &str = "@GFXARCH@";

pub fn is_archive(head: &[u8]) -> bool {
    head.starts_with(MAGIC)
}

/// Whether a search path leads to `archive` on some GPU.
pub fn leads_to(search_path: &str, archive: &str) -> bool {
    match (
        search_path.split_once(TARGET_TOKEN),
        search_path.rsplit_once(TARGET_TOKEN),
    ) {
        (Some((start, _)), Some((_, end))) => archive.starts_with(start) && archive.ends_with(end),
        _ => search_path == archive,
    }
}

/// The content of a `.rocm_kpack_ref` section.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Reference {
    pub kernel_name: String,
    /// Relative to the library's folder.
    pub kpack_search_paths: Vec<String>,
}

impl Reference {
    pub fn parse(section: &[u8]) -> io::Result<Self> {
        decode(section, "its kpack reference")
    }

    /// The archives that the runtime tries for `device`, in order.
    pub fn archives_for(&self, device: &TargetId) -> Vec<String> {
        let ids = device.generalizations();
        let mut paths: Vec<String> = (self.kpack_search_paths.iter())
            .flat_map(|path| {
                ids.iter()
                    .map(|id| path.replace(TARGET_TOKEN, &id.to_string()))
            })
            .collect();
        paths.dedup();
        paths
    }

    /// The archive key of the library's translation unit number `index`.
    pub fn key(&self, index: u64) -> String {
        format!("{}#{index}", self.kernel_name)
    }
}

#[derive(Deserialize)]
struct Toc {
    toc: BTreeMap<String, BTreeMap<String, TocEntry>>,
    compression_scheme: Option<String>,
    #[serde(default)]
    blobs: Vec<Blob>,
    #[serde(default)]
    zstd_offset: u64,
}

#[derive(Deserialize)]
struct TocEntry {
    ordinal: usize,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Blob {
    pub offset: u64,
    pub size: u64,
}

/// The table of contents of a `.kpack` file. Every blob is known to lie within the file.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Archive {
    /// By key, then by target.
    pub code: BTreeMap<String, Vec<(TargetId, Blob)>>,
    compressed: bool,
}

impl Archive {
    pub fn read(data: &dyn ReadAt) -> io::Result<Self> {
        const TOC: &str = "the kpack archive's table of contents";
        let version = data.u32_at(4, TOC)?;
        if !is_archive(&data.peek(0, 4)?) || version != 1 {
            return Err(malformed("it is not a kpack archive of version 1"));
        }
        let start = data.u64_at(8, TOC)?;
        let bytes = data.bytes(start, data.size().saturating_sub(start), TOC)?;
        let toc: Toc = decode(&bytes, TOC)?;
        let (compressed, blobs) = match toc.compression_scheme.as_deref() {
            None | Some("none") => (false, toc.blobs),
            Some("zstd-per-kernel") => (true, zstd_frames(data, toc.zstd_offset)?),
            Some(other) => return Err(malformed(format!("it has unknown compression {other}"))),
        };
        let mut code = BTreeMap::new();
        for (key, targets) in toc.toc {
            let mut found = Vec::new();
            for (target, entry) in targets {
                let blob = blobs.get(entry.ordinal);
                let blob = blob.ok_or_else(|| malformed(format!("{key} has no data")))?;
                data.require(blob.offset, blob.size, &key)?;
                found.push((TargetId::parse(&target), *blob));
            }
            code.insert(key, found);
        }
        Ok(Self { code, compressed })
    }

    /// The code object in one of this archive's blobs.
    pub fn extract(&self, data: &dyn ReadAt, blob: Blob) -> io::Result<Vec<u8>> {
        const WHAT: &str = "a kpack entry";
        if !self.compressed {
            return data.bytes(blob.offset, blob.size, WHAT);
        }
        let frame = Window::new(data, blob.offset, blob.size, WHAT)?;
        read_to_limit(zstd::Decoder::new(frame)?, WHAT)
    }
}

fn decode<T: DeserializeOwned>(bytes: &[u8], what: &str) -> io::Result<T> {
    /// Decoded, it can take twenty-four times its size.
    const MAX_SIZE: usize = 16 << 20;
    if bytes.len() > MAX_SIZE {
        return Err(malformed(format!("{what} is over the limit of 16 MiB")));
    }
    rmp_serde::from_slice(bytes)
        .map_err(|error| malformed(format!("{what} cannot be read: {error}")))
}

fn zstd_frames(data: &dyn ReadAt, start: u64) -> io::Result<Vec<Blob>> {
    const WHAT: &str = "the kpack archive's data";
    const MAX_FRAMES: u32 = 1 << 20;
    let count = data.u32_at(start, WHAT)?;
    if count > MAX_FRAMES {
        return Err(malformed(format!("{WHAT} claims {count} entries")));
    }
    let mut position = start + 4;
    (0..count)
        .map(|_| {
            let size = data.u32_at(position, WHAT)?.into();
            let offset = position + 4;
            position = offset + size;
            Ok(Blob { offset, size })
        })
        .collect()
}
