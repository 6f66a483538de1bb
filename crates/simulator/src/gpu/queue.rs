//! Queues. Each has a thread, since a kernel or a barrier may wait for another queue.
//!
//! A doorbell is a plain store to memory, which no thread can sleep on, so the rings are polled.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU16, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant, SystemTime};

use rustix::io::{Errno, Result};

use super::packet::{self, Packet, Progress};
use super::{Fault, interruption, nap_after};
use crate::driver::Driver;
use crate::driver::memory::Span;
use crate::lock;

/// How long the runtime gets to notice a fault. See [`Queues::halt`].
const TIME_TO_REACT: Duration = Duration::from_secs(2);
const MAX_QUEUES: u32 = 1024;

// Offsets in `amd_queue_t`.
const WRITE_INDEX: u64 = 56;
const READ_INDEX: u64 = 128;

pub struct Ring {
    packets: Span,
    /// The start of the runtime's `amd_queue_t`.
    header: Span,
}

impl Ring {
    pub fn at(driver: &Driver, packets: u64, size: u32, read_index: u64) -> Option<Self> {
        let header = read_index.checked_sub(READ_INDEX)?;
        Some(Self {
            packets: (driver.memory.span(packets, size.into()))
                .filter(|packets| packets.len >= packet::SIZE)?,
            header: driver.memory.span(header, READ_INDEX + 8)?,
        })
    }

    fn index(&self, offset: u64) -> &AtomicU64 {
        self.header.atomic(offset)
    }

    /// The next packet, once its writer has finished it.
    fn next(&self) -> Option<Packet> {
        let index = self.index(READ_INDEX).load(Ordering::Relaxed);
        if index >= self.index(WRITE_INDEX).load(Ordering::Acquire) {
            return None;
        }
        let offset = index % (self.packets.len / packet::SIZE) * packet::SIZE;
        let slot = self.packets.part(offset, packet::SIZE)?;
        let kind = slot.atomic::<AtomicU16>(0).load(Ordering::Acquire) as u8;
        (kind != packet::INVALID).then(|| Packet {
            bytes: slot.to_vec(),
            slot,
            index,
            queue: self.header.address,
        })
    }

    fn advance(&self, done: &Packet) {
        let header = done.slot.atomic::<AtomicU16>(0);
        header.store(packet::INVALID.into(), Ordering::Release);
        (self.index(READ_INDEX)).store(done.index + 1, Ordering::Release);
    }
}

#[derive(Default)]
struct Control {
    stop: AtomicBool,
    /// Counts the polls that found nothing to do.
    idle_polls: AtomicU64,
    /// When it was last idle, if it is not now.
    busy_since: Mutex<Option<SystemTime>>,
}

struct Queue {
    control: Arc<Control>,
    thread: JoinHandle<()>,
}

#[derive(Default)]
pub struct Queues {
    by_id: Mutex<BTreeMap<u32, Queue>>,
    packets_done: AtomicU64,
    halted_at: Mutex<Option<Instant>>,
    pub is_interrupted: AtomicBool,
}

impl Queues {
    pub fn create(&self, driver: &'static Driver, ring: Ring) -> Result<u32> {
        let mut queues = lock(&self.by_id);
        let id = (0..MAX_QUEUES).find(|id| !queues.contains_key(id));
        let id = id.ok_or(Errno::NOMEM)?;
        let control = Arc::new(Control::default());
        let shared = control.clone();
        let thread = (thread::Builder::new().name("simulated queue".to_owned()))
            .spawn(move || driver.queues.serve(driver, &ring, &shared))
            .map_err(|_| Errno::AGAIN)?;
        queues.insert(id, Queue { control, thread });
        Ok(id)
    }

    /// Cancels the kernel that is running, if there is one.
    pub fn destroy(&self, id: u32) -> Result<()> {
        let queue = lock(&self.by_id).remove(&id).ok_or(Errno::INVAL)?;
        queue.control.stop.store(true, Ordering::Relaxed);
        queue.thread.thread().unpark();
        queue.thread.join().map_err(|_| Errno::IO)
    }

    pub fn interrupt_work_begun_before(&self, time: SystemTime) {
        for Queue { control, .. } in lock(&self.by_id).values() {
            if lock(&control.busy_since).is_some_and(|since| since < time) {
                self.is_interrupted.store(true, Ordering::SeqCst);
                control.stop.store(true, Ordering::SeqCst);
            }
        }
    }

    /// Has every queue look at its ring now.
    pub fn wake(&self) {
        for queue in lock(&self.by_id).values() {
            queue.thread.thread().unpark();
        }
    }

    /// Returns when every queue is empty, or waits for something that only the host can do.
    pub fn wait_until_idle(&self) {
        let started = Instant::now();
        loop {
            let done = self.packets_done.load(Ordering::Acquire);
            let controls = Vec::from_iter(lock(&self.by_id).values().map(|q| q.control.clone()));
            for control in controls {
                let polls = || control.idle_polls.load(Ordering::Acquire);
                // The first poll to end may have begun before this call.
                let enough = polls() + 2;
                while polls() < enough && !control.stop.load(Ordering::Relaxed) {
                    self.wake();
                    thread::sleep(nap_after(started.elapsed()));
                }
            }
            if self.packets_done.load(Ordering::Acquire) == done {
                return;
            }
        }
    }

    fn serve(&self, driver: &Driver, ring: &Ring, control: &Control) {
        let mut busy_at = Instant::now();
        while !control.stop.load(Ordering::Relaxed) {
            if ring
                .next()
                .is_some_and(|packet| self.finish(driver, ring, &packet, control))
            {
                self.packets_done.fetch_add(1, Ordering::Release);
                busy_at = Instant::now();
            } else {
                *lock(&control.busy_since) = None;
                control.idle_polls.fetch_add(1, Ordering::Release);
                thread::park_timeout(nap_after(busy_at.elapsed()));
            }
        }
        if self.is_interrupted.load(Ordering::SeqCst) {
            interruption::exit(driver, "the queued kernels were interrupted".to_owned());
        }
    }

    /// Carries out a packet and signals it, unless it has to wait.
    fn finish(&self, driver: &Driver, ring: &Ring, packet: &Packet, control: &Control) -> bool {
        let started = crate::driver::nanoseconds();
        let halted_at = *lock(&self.halted_at);
        let execute = AssertUnwindSafe(|| packet.execute(driver, &control.stop));
        lock(&control.busy_since).get_or_insert_with(SystemTime::now);
        let progress = match halted_at {
            Some(then) if then.elapsed() < TIME_TO_REACT => Ok(Progress::Waiting),
            Some(_) => Ok(Progress::Done),
            None => catch_unwind(execute)
                .unwrap_or_else(|_| Err(Fault::at(0, "the simulator itself has failed"))),
        };
        match progress {
            Ok(Progress::Done) => {
                ring.advance(packet);
                packet.signal_completion(driver, started);
                return true;
            }
            Ok(Progress::Waiting) => {}
            Err(fault) => self.halt(driver, fault),
        }
        false
    }

    /// Tells the runtime of a fault, which then aborts or fails its calls. Until it has had time to,
    /// no packet completes, or a call could report success. After that, packets complete without
    /// being run, so that no thread of the program waits for ever.
    fn halt(&self, driver: &Driver, Fault { address, cause }: Fault) {
        lock(&self.halted_at).get_or_insert_with(Instant::now);
        driver.reporter.refused(cause);
        driver.events.raise_memory_fault(address);
    }
}
