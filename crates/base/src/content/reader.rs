use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use crate::read::ReadAt;

use super::{Content, Piece};
use crate::error::{At, Result};
use crate::interrupt;
use crate::sha256::Sha256;

/// Small enough to be hashed while it is still in the CPU's cache.
const BLOCK: u64 = 256 << 10;
const CHANGED: &str = "it changed while rocwheel was reading it";

impl Content {
    pub fn open(&self) -> io::Result<Reader<'_>> {
        let file = self.source.as_ref().map(|source| File::open(&source.path));
        Ok(Reader {
            content: self,
            file: file.transpose()?,
        })
    }

    /// Runs a parser on the bytes. Fails if the source file changes meanwhile.
    pub fn parse<T>(&self, parse: impl FnOnce(&Reader) -> io::Result<T>) -> Result<T> {
        let reader = self.open().at(self.origin())?;
        let parsed = parse(&reader);
        reader.ensure_unchanged().and(parsed).at(self.origin())
    }

    /// Fails unless it still has this hash. It is read again only if its file may have changed.
    pub fn ensure_sha256(&self, sha256: &[u8; 32]) -> Result<()> {
        if self.is_touched() && self.sha256()? != *sha256 {
            return Err(io::Error::other(CHANGED)).at(self.origin());
        }
        Ok(())
    }

    fn is_touched(&self) -> bool {
        let is_touched = |(piece, _): &(Piece, u64)| matches!(piece, Piece::Nested { content, .. } if content.is_touched());
        self.source
            .as_ref()
            .is_some_and(|source| source.is_touched())
            || self.pieces.iter().any(is_touched)
    }

    pub fn sha256(&self) -> Result<[u8; 32]> {
        let mut hasher = Sha256::default();
        self.for_each_block(0..self.size(), |block| hasher.update(block))?;
        Ok(hasher.finish())
    }

    pub fn for_each_block(&self, range: Range<u64>, mut visit: impl FnMut(&[u8])) -> Result<()> {
        let reader = self.open().at(self.origin())?;
        let mut block = vec![0; BLOCK.min(range.end - range.start) as usize];
        for offset in range.clone().step_by(BLOCK as usize) {
            interrupt::check()?;
            let block = &mut block[..BLOCK.min(range.end - offset) as usize];
            reader.fill(offset, block).at(self.origin())?;
            visit(block);
        }
        reader.ensure_unchanged().at(self.origin())
    }
}

/// Each thread needs its own. It reads and does not map: mapped pages count as memory, and a file that
/// shrinks under a map kills the process.
pub struct Reader<'a> {
    content: &'a Content,
    file: Option<File>,
}

impl Reader<'_> {
    /// Fails if the source is no longer the file that was planned and checked.
    pub fn ensure_unchanged(&self) -> io::Result<()> {
        if let Some((file, source)) = self.file.as_ref().zip(self.content.source.as_ref())
            && source.has_changed(&file.metadata()?)
        {
            return Err(io::Error::other(CHANGED));
        }
        Ok(())
    }
}

impl ReadAt for Reader<'_> {
    fn size(&self) -> u64 {
        self.content.size()
    }

    fn fill(&self, offset: u64, mut buffer: &mut [u8]) -> io::Result<()> {
        for (piece, start, len) in self.content.spans(offset, offset + buffer.len() as u64) {
            let (part, rest) = buffer.split_at_mut(len as usize);
            buffer = rest;
            match piece {
                Piece::Zeros(_) => part.fill(0),
                Piece::Nested {
                    content, offset, ..
                } => {
                    let named = |error: io::Error| {
                        io::Error::new(
                            error.kind(),
                            format!("{}: {error}", content.origin().display()),
                        )
                    };
                    let reader = content.open().map_err(named)?;
                    reader
                        .fill(offset + start, part)
                        .and_then(|()| reader.ensure_unchanged())
                        .map_err(named)?;
                }
                Piece::Stored {
                    scratch, offset, ..
                } => scratch.fill(offset + start, part)?,
                Piece::Bytes(bytes) => bytes.fill(start, part)?,
                Piece::Source { offset, .. } => {
                    let mut file = self.file.as_ref().expect("a source piece has a source");
                    file.seek(SeekFrom::Start(offset + start))?;
                    file.read_exact(part)
                        .or_else(|error| self.ensure_unchanged().and(Err(error)))?;
                }
            }
        }
        Ok(())
    }
}
