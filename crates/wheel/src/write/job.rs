//! The wheels that are being written, and the steps that add one chunk to them.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::mem::take;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, OnceLock};

use rocwheel_base::error::{At, Result};
use rocwheel_base::interrupt;

use super::archive::{Archive, Entry};
use super::chunk::Chunk;
use super::deflate::{self, Compression, Deflater, Span};
use super::slot::Slot;
use super::staging::Staging;
use super::tasks::{Place, Task};
use super::timestamp::Timestamp;
use super::{closing, verify};
use crate::Wheel;
use crate::cache::Cache;
use crate::stamp::Stamp;

#[derive(Debug, Clone, Copy, Default)]
pub struct Settings {
    pub compression: Compression,
    pub time: Timestamp,
}

pub(super) struct Job<'a> {
    wheels: &'a [Wheel],
    pub slots: Vec<Slot<'a>>,
    staging: &'a Staging,
    cache: &'a Cache,
    outputs: Vec<Mutex<Output>>,
    /// The chunks of large members, so that a later chunk with the same bytes can be copied.
    chunks: Mutex<HashMap<Place, WrittenChunk>>,
}

#[derive(Clone)]
struct WrittenChunk {
    /// Where it lies in its wheel.
    range: Range<u64>,
    crc: u32,
}

/// A wheel being written, and what has been written of its current member.
struct Output {
    archive: Archive<File>,
    crc: crc32fast::Hasher,
}

impl<'a> Job<'a> {
    pub fn new(
        wheels: &'a [Wheel],
        staging: &'a Staging,
        settings: Settings,
        cache: &'a Cache,
    ) -> Result<Self> {
        let mut slots = Vec::new();
        let mut originals = HashMap::new();
        let mut outputs = Vec::new();
        for (wheel, planned) in wheels.iter().enumerate() {
            let (file_name, members) = (&planned.file_name, &planned.members);
            let file = File::create(staging.partial(file_name)).at(staging.final_path(file_name))?;
            outputs.push(Mutex::new(Output {
                archive: Archive::new(file, settings.time),
                crc: Default::default(),
            }));
            for (index, member) in members.iter().enumerate() {
                let fingerprint = cache.fingerprint(&member.content);
                let bytes = fingerprint.ok_or_else(|| member.content.identity());
                let level = closing::fixed_level(&member.path)
                    .or(settings.compression.level(member.content.size()));
                let original = *originals.entry((bytes, level)).or_insert(slots.len());
                slots.push(Slot {
                    wheel,
                    index,
                    member,
                    original,
                    fingerprint,
                    level,
                    sha256: OnceLock::new(),
                });
            }
        }
        Ok(Self {
            wheels,
            slots,
            staging,
            cache,
            outputs,
            chunks: Mutex::default(),
        })
    }

    /// The members of several chunks, which must be hashed separately. The largest comes last.
    pub fn large_slots(&self) -> Vec<&Slot<'a>> {
        let is_large = |(index, slot): &(usize, &Slot)| {
            slot.original == *index && !deflate::is_whole(slot.member.content.size())
        };
        let mut large: Vec<_> = self
            .slots
            .iter()
            .enumerate()
            .filter(is_large)
            .map(|(_, s)| s)
            .collect();
        large.sort_by_key(|slot| slot.member.content.size());
        large
    }

    pub fn prepare(
        &self,
        task: Task,
        deflater: &mut Deflater,
        buffer: &mut Vec<u8>,
    ) -> Result<Chunk> {
        interrupt::check()?;
        let Task::Chunk {
            slot,
            span: Span { offset, len, .. },
            copy_of: None,
        } = task
        else {
            return Ok(Chunk::default());
        };
        let slot = &self.slots[slot];
        let (content, level) = (&slot.member.content, slot.level);
        // A chunk that is not compressed is as quick to read again as to fetch from the cache.
        let file = level.and(slot.fingerprint);
        let chunk = self.cache.get_or(file, ("chunk", offset, len, level), || {
            if buffer.len() < len as usize {
                *buffer = vec![0; len as usize];
            }
            Chunk::make(
                content,
                offset,
                &mut buffer[..len as usize],
                level,
                deflater,
            )
        })?;
        if let Some(sha256) = chunk.sha256 {
            slot.sha256.get_or_init(|| sha256);
        }
        Ok(chunk)
    }

    /// Returns how many bytes of input the task stood for.
    pub fn append(&self, task: Task, chunk: Chunk) -> Result<u64> {
        let (slot, outcome) = match task {
            Task::Chunk {
                slot,
                span,
                copy_of,
            } => {
                let outcome = self.append_chunk(slot, span, copy_of, chunk);
                (slot, outcome.map(|()| span.len))
            }
            Task::Repeat { slot } => (slot, self.repeat(&self.slots[slot]).map(|()| 0)),
        };
        outcome.at(self
            .staging
            .final_path(&self.wheels[self.slots[slot].wheel].file_name))
    }

    fn output(&self, wheel: usize) -> MutexGuard<'_, Output> {
        self.outputs[wheel].lock().expect("a panic stops the build")
    }

    fn append_chunk(
        &self,
        index: usize,
        span: Span,
        copy_of: Option<Place>,
        chunk: Chunk,
    ) -> io::Result<()> {
        let slot = &self.slots[index];
        let mut chunks = self.chunks.lock().expect("a panic stops the build");
        let output = &mut *self.output(slot.wheel);
        let size = slot.member.content.size();
        if span.offset == 0 {
            output.archive.begin(Entry {
                path: slot.member.path.clone(),
                executable: slot.member.executable,
                deflated: chunk.deflated,
                size,
                crc: chunk.crc,
                stored_size: chunk.stored.len() as u64,
                ..Entry::default()
            })?;
        }
        let start = output.archive.position();
        let crc = match copy_of {
            None => output.archive.write(&chunk.stored).map(|()| chunk.crc)?,
            Some(first) => {
                let WrittenChunk { range, crc } = chunks[&first].clone();
                output
                    .archive
                    .copy(self.written(self.slots[first.slot].wheel, range)?)?;
                crc
            }
        };
        if span.len < size {
            let place = Place {
                slot: index,
                offset: span.offset,
            };
            let range = start..output.archive.position();
            chunks.insert(place, WrittenChunk { range, crc });
        }
        (output.crc).combine(&crc32fast::Hasher::new_with_initial_len(crc, span.len));
        if span.offset + span.len == size {
            output.archive.end(take(&mut output.crc).finalize())?;
        }
        Ok(())
    }

    /// Copies a member that has been written already, still compressed.
    fn repeat(&self, slot: &Slot) -> io::Result<()> {
        let original = &self.slots[slot.original];
        let entry = self.output(original.wheel).archive.entries[original.index].clone();
        let range = entry.data_start..entry.data_start + entry.stored_size;
        let archive = &mut self.output(slot.wheel).archive;
        archive.begin(Entry {
            path: slot.member.path.clone(),
            executable: slot.member.executable,
            ..entry
        })?;
        archive.copy(self.written(original.wheel, range)?)?;
        archive.end(entry.crc)
    }

    fn written(&self, wheel: usize, range: Range<u64>) -> io::Result<impl Read> {
        let mut file = File::open(self.staging.partial(&self.wheels[wheel].file_name))?;
        file.seek(SeekFrom::Start(range.start))?;
        Ok(file.take(range.end - range.start))
    }

    /// The SHA-256 of each member of a wheel, once all are written.
    pub fn hashes(&self, wheel: usize) -> Vec<[u8; 32]> {
        let slots = self.slots.iter().filter(|slot| slot.wheel == wheel);
        (slots.map(|slot| self.slots[slot.original].sha256.get()))
            .map(|sha256| *sha256.expect("all are hashed"))
            .collect()
    }

    pub fn finish(&self, index: usize, hashes: &[[u8; 32]], stamp: &Stamp) -> Result<u64> {
        let wheel = &self.wheels[index];
        // A large member is read once for its hash and once for its bytes.
        (wheel.members.iter().zip(hashes))
            .try_for_each(|(member, hash)| member.content.ensure_sha256(hash))?;
        let archive = &mut self.output(index).archive;
        let size = closing::close(archive, wheel, hashes, stamp);
        let partial = self.staging.partial(&wheel.file_name);
        (size.and_then(|size| verify::wheel(&partial, wheel).map(|()| size)))
            .at(self.staging.final_path(&wheel.file_name))
    }
}
