//! Streams content into wheels on every core.
//!
//! Chunks are read and compressed in parallel and appended in order. A large member's SHA-256 is
//! the one thing that cannot be split, so those start first, each on its own thread.

mod archive;
mod blocks;
mod chunk;
mod closing;
mod deflate;
mod job;
mod level;
mod ordered;
mod repack;
mod repeats;
mod slot;
mod staging;
mod tasks;
mod timestamp;
mod verify;

use std::sync::Mutex;

use indicatif::ProgressBar;
use rayon::prelude::*;
use rocwheel_base::error::Result;

use super::Wheel;
use crate::cache::Cache;
use crate::stamp::Stamp;
pub use deflate::Compression;
use deflate::Deflater;
use job::Job;
pub use job::Settings;
use ordered::Ordered;
pub use repack::repack;
pub use staging::Staging;
pub use timestamp::Timestamp;

/// How much input each thread may have read that is not yet written.
const BYTES_IN_FLIGHT: u64 = 48 << 20;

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
    let hashes: Vec<_> = (0..wheels.len()).map(|wheel| job.hashes(wheel)).collect();
    let stamps = Stamp::all(wheels, &hashes);
    (0..wheels.len())
        .into_par_iter()
        .map(|wheel| job.finish(wheel, &hashes[wheel], &stamps[wheel]))
        .collect()
}
