//! Streams content into wheels on every core.
//!
//! Chunks are read and compressed in parallel and appended in order. A large member's SHA-256 is
//! the one thing that cannot be split, so those start first, each on its own thread.

mod archive;
mod blocks;
mod chunk;
mod closing;
mod deflate;
mod level;
mod ordered;
mod repack;
mod staging;
mod tasks;
mod timestamp;
mod twins;
mod verify;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::mem::take;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, OnceLock};

use indicatif::ProgressBar;
use rayon::prelude::*;
use rocwheel_base::error::{At, Result};
use rocwheel_base::interrupt;

use super::{Member, Wheel};
use crate::cache::{Cache, Fingerprint};
use archive::{Archive, Entry};
use chunk::Chunk;
pub use deflate::Compression;
use deflate::{Deflater, Span};
use ordered::Ordered;
pub use repack::repack;
pub use staging::Staging;
use tasks::{Place, Task};
pub use timestamp::Timestamp;

/// Input that may be between being read and being written, for each thread.
const BYTES_IN_FLIGHT: u64 = 48 << 20;

#[derive(Debug, Clone, Copy, Default)]
pub struct Settings {
    pub compression: Compression,
    pub time: Timestamp,
}

/// A member of one of the wheels.
struct Slot<'a> {
    wheel: usize,
    /// Its place in that wheel.
    index: usize,
    member: &'a Member,
    /// The first slot with the same bytes, which does the work for all.
    original: usize,
    fingerprint: Option<Fingerprint>,
    /// `None` to store it.
    level: Option<i32>,
    sha256: OnceLock<[u8; 32]>,
}

struct Job<'a> {
    wheels: &'a [Wheel],
    slots: Vec<Slot<'a>>,
    staging: &'a Staging,
    cache: &'a Cache,
    outputs: Vec<Mutex<Output>>,
    /// Where each chunk of a large member lies in its wheel, and its CRC.
    chunks: Mutex<HashMap<Place, (Range<u64>, u32)>>,
}

/// A wheel being written, and what has been written of its current member.
struct Output {
    archive: Archive<File>,
    crc: crc32fast::Hasher,
}

/// Writes and verifies the wheels on the current thread pool, and returns their sizes.
pub fn write_all(
    wheels: &[Wheel],
    staging: &Staging,
    settings: Settings,
    cache: &Cache,
    progress: &ProgressBar,
) -> Result<Vec<u64>> {
    let job = Job::new(wheels, staging, settings, cache)?;
    let tasks = tasks::of(&job.slots, cache)?;
    progress.set_length(tasks.iter().map(|(_, size)| size).sum());
    let ordered = Ordered::new(
        &tasks,
        BYTES_IN_FLIGHT * rayon::current_num_threads() as u64,
    );
    let large = Mutex::new(job.large_slots());
    let next_large = || large.lock().expect("popping cannot panic").pop();
    let outcomes = rayon::broadcast(|_| {
        while let Some(slot) = next_large() {
            let sha256 = cache
                .get_or(slot.fingerprint, "sha256", || slot.member.content.sha256())
                .inspect_err(|_| ordered.stop())?;
            slot.sha256.get_or_init(|| sha256);
        }
        let (mut deflater, mut buffer) = (Deflater::default(), Vec::new());
        ordered.work(
            |&task| job.prepare(task, &mut deflater, &mut buffer),
            |&task, chunk| job.append(task, chunk).map(|bytes| progress.inc(bytes)),
        )
    });
    outcomes.into_iter().collect::<Result<()>>()?;
    (0..wheels.len())
        .into_par_iter()
        .map(|wheel| job.finish(wheel))
        .collect()
}

impl<'a> Job<'a> {
    fn new(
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

    /// Those that are hashed apart from their chunks, the largest last.
    fn large_slots(&self) -> Vec<&Slot<'a>> {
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

    fn prepare(&self, task: Task, deflater: &mut Deflater, buffer: &mut Vec<u8>) -> Result<Chunk> {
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
        // A copy of stored bytes would save nothing.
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

    /// Returns how much of the input that was.
    fn append(&self, task: Task, chunk: Chunk) -> Result<u64> {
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
                let (range, crc) = chunks[&first].clone();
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
            chunks.insert(place, (start..output.archive.position(), crc));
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

    fn finish(&self, index: usize) -> Result<u64> {
        let wheel = &self.wheels[index];
        let slots = self.slots.iter().filter(|slot| slot.wheel == index);
        let hashes: Vec<_> = (slots.map(|slot| self.slots[slot.original].sha256.get()))
            .map(|sha256| *sha256.expect("all are hashed"))
            .collect();
        let archive = &mut self.output(index).archive;
        let size = closing::close(archive, wheel, &hashes);
        let partial = self.staging.partial(&wheel.file_name);
        (size.and_then(|size| verify::wheel(&partial, wheel).map(|()| size)))
            .at(self.staging.final_path(&wheel.file_name))
    }
}
