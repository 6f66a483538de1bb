//! The part of a member that one thread reads, checksums and compresses.

use rocwheel_base::content::Content;
use rocwheel_base::error::{At, Result};
use rocwheel_base::read::ReadAt;
use rocwheel_base::sha256::Sha256;
use rocwheel_binary::device::bundle;
use serde::{Deserialize, Serialize};

use super::deflate::Deflater;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Chunk {
    #[serde(with = "serde_bytes")]
    pub stored: Vec<u8>,
    pub deflated: bool,
    pub crc: u32,
    /// Only if it is a whole member.
    pub sha256: Option<[u8; 32]>,
}

impl Chunk {
    /// `plain` is a buffer as long as the chunk. `level` is `None` to store it.
    pub fn make(
        content: &Content,
        offset: u64,
        plain: &mut [u8],
        level: Option<i32>,
        deflater: &mut Deflater,
    ) -> Result<Self> {
        let reader = content.open().at(content.origin())?;
        reader.fill(offset, plain).at(content.origin())?;
        reader.ensure_unchanged().at(content.origin())?;

        let is_whole = plain.size() == content.size();
        let is_last = offset + plain.size() == content.size();
        let is_compressed_already = is_whole && plain.starts_with(bundle::COMPRESSED_MAGIC);
        let deflated = (level.filter(|_| !is_compressed_already))
            .map(|level| deflater.compress(plain, level, is_last))
            .filter(|stream| !is_whole || stream.len() < plain.len());
        Ok(Self {
            deflated: deflated.is_some(),
            stored: deflated.unwrap_or_else(|| plain.to_vec()),
            crc: crc32fast::hash(plain),
            sha256: is_whole.then(|| Sha256::of(plain)),
        })
    }
}
