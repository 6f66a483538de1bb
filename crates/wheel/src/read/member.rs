//! Hashes a zip member in one pass, and then lets a parser visit any part of it.
//!
//! A deflated member cannot seek, and rocBLAS's dynamic table lies a gigabyte in. So the pass
//! saves the inflater's state now and then, and a read resumes from the nearest saved one.

use std::cell::RefCell;
use std::io;

use rocwheel_base::read::{ReadAt, Window, malformed};
use rocwheel_base::sha256::Sha256;

use crate::zlib::Inflater;

/// Smaller members are inflated whole, which libdeflate does twice as fast.
const MAX_WHOLE: u64 = 32 << 20;
const MIN_SPACING: u64 = 512 << 10;
/// Each saved state is about 45 KB.
const MAX_CHECKPOINTS: u64 = 2048;
const BLOCK: u64 = 64 << 10;
/// Deflate cannot shrink data further, so a size beyond it is a lie.
const MAX_RATIO: u64 = 1032;

pub(super) struct Digests {
    pub sha256: [u8; 32],
    pub crc: u32,
}

pub(super) fn open<'a>(
    stored: Window<'a>,
    size: u64,
    is_deflated: bool,
) -> io::Result<(Box<dyn ReadAt + 'a>, Digests)> {
    let wrong_size = || malformed("it does not have the size that the zip says");
    if size > stored.size().saturating_mul(MAX_RATIO) || (!is_deflated && size != stored.size()) {
        return Err(wrong_size());
    }
    let (mut sha256, mut crc) = (Sha256::default(), crc32fast::Hasher::new());
    let mut digest = |block: &[u8]| {
        sha256.update(block);
        crc.update(block);
    };
    let data: Box<dyn ReadAt> = if !is_deflated {
        for offset in (0..size).step_by(BLOCK as usize) {
            digest(&stored.peek(offset, BLOCK)?);
        }
        Box::new(stored)
    } else if size.max(stored.size()) <= MAX_WHOLE {
        let mut plain = vec![0; size as usize];
        let compressed = stored.peek(0, u64::MAX)?;
        let inflated = libdeflater::Decompressor::new().deflate_decompress(&compressed, &mut plain);
        if inflated.map_err(|_| malformed("its compressed data is damaged"))? != plain.len() {
            return Err(wrong_size());
        }
        digest(&plain);
        Box::new(plain)
    } else {
        let mut cursor = Cursor::new(stored);
        let spacing = (size / MAX_CHECKPOINTS)
            .max(MIN_SPACING)
            .next_multiple_of(BLOCK);
        let mut checkpoints = Vec::new();
        while !cursor.is_finished && cursor.end() <= size {
            if cursor.end().is_multiple_of(spacing) {
                checkpoints.push(cursor.checkpoint());
            }
            cursor.advance()?;
            digest(&cursor.block);
        }
        if cursor.end() != size {
            return Err(wrong_size());
        }
        Box::new(Resumable {
            size,
            spacing,
            checkpoints,
            cursor: RefCell::new(cursor),
        })
    };
    let (sha256, crc) = (sha256.finish(), crc.finalize());
    Ok((data, Digests { sha256, crc }))
}

struct Checkpoint {
    inflater: Inflater,
    /// How much compressed data it has read.
    read: u64,
}

/// Moves forwards through a deflate stream, a block at a time.
struct Cursor<'a> {
    stored: Window<'a>,
    inflater: Inflater,
    read: u64,
    /// Compressed bytes from `read` on.
    input: Vec<u8>,
    block: Vec<u8>,
    block_start: u64,
    is_finished: bool,
}

impl<'a> Cursor<'a> {
    fn new(stored: Window<'a>) -> Self {
        Self::resume(
            stored,
            &Checkpoint {
                inflater: Inflater::new(),
                read: 0,
            },
            0,
        )
    }

    fn resume(
        stored: Window<'a>,
        Checkpoint { inflater, read }: &Checkpoint,
        position: u64,
    ) -> Self {
        Self {
            stored,
            inflater: inflater.clone(),
            read: *read,
            input: Vec::new(),
            block: Vec::new(),
            block_start: position,
            is_finished: false,
        }
    }

    fn checkpoint(&self) -> Checkpoint {
        Checkpoint {
            inflater: self.inflater.clone(),
            read: self.read,
        }
    }

    fn end(&self) -> u64 {
        self.block_start + self.block.len() as u64
    }

    fn advance(&mut self) -> io::Result<()> {
        self.block_start = self.end();
        self.block.resize(BLOCK as usize, 0);
        let mut filled = 0;
        while filled < self.block.len() && !self.is_finished {
            if self.input.is_empty() {
                self.input = self.stored.peek(self.read, BLOCK)?;
            }
            let step = self
                .inflater
                .inflate(&self.input, &mut self.block[filled..])?;
            self.input.drain(..step.read);
            self.read += step.read as u64;
            filled += step.written;
            self.is_finished = step.is_finished;
        }
        self.block.truncate(filled);
        Ok(())
    }
}

struct Resumable<'a> {
    size: u64,
    spacing: u64,
    checkpoints: Vec<Checkpoint>,
    cursor: RefCell<Cursor<'a>>,
}

impl ReadAt for Resumable<'_> {
    fn size(&self) -> u64 {
        self.size
    }

    fn fill(&self, mut offset: u64, mut buffer: &mut [u8]) -> io::Result<()> {
        let cursor = &mut *self.cursor.borrow_mut();
        while !buffer.is_empty() {
            let nearest = offset / self.spacing;
            if offset < cursor.block_start || cursor.end() < nearest * self.spacing {
                let checkpoint = &self.checkpoints[nearest as usize];
                *cursor = Cursor::resume(cursor.stored, checkpoint, nearest * self.spacing);
            }
            while cursor.end() <= offset {
                if cursor.is_finished {
                    return Err(io::Error::other("it changed while rocwheel was reading it"));
                }
                cursor.advance()?;
            }
            let available = &cursor.block[(offset - cursor.block_start) as usize..];
            let (part, rest) = buffer.split_at_mut(available.len().min(buffer.len()));
            part.copy_from_slice(&available[..part.len()]);
            (offset, buffer) = (offset + part.len() as u64, rest);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn random_reads_of_a_large_member_match_its_bytes() {
        let mut rng = fastrand::Rng::with_seed(4);
        let words = (0..MAX_WHOLE / 8 + 99).flat_map(|word| (word / 3).to_le_bytes());
        let plain: Vec<u8> = words.collect();
        let mut encoder =
            flate2::write::DeflateEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(&plain).unwrap();
        let stream = encoder.finish().unwrap();

        let (data, digests) = open(Window::tail(&stream, 0), plain.size(), true).unwrap();
        assert_eq!(digests.crc, crc32fast::hash(&plain));
        for _ in 0..100 {
            let (offset, len) = (rng.u64(..plain.size()), rng.u64(..3 * MIN_SPACING));
            assert!(data.peek(offset, len).unwrap() == plain.peek(offset, len).unwrap());
        }
        assert!(open(Window::tail(&stream, 0), plain.size() - 1, true).is_err());
        let cut = &stream[..stream.len() - 9];
        assert!(open(Window::tail(&cut, 0), plain.size(), true).is_err());
    }
}
