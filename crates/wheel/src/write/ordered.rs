//! Makes results on many threads and uses them in order, with a bound on the bytes in between.
//!
//! No thread is set aside for the ordered part: whichever finishes the awaited item takes it on.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, MutexGuard};

use rocwheel_base::error::Result;

pub(super) struct Ordered<'a, I, O> {
    /// Each with its size in bytes.
    items: &'a [(I, u64)],
    budget: u64,
    state: Mutex<State<O>>,
    progress: Condvar,
}

struct State<O> {
    started: usize,
    used: usize,
    bytes_in_flight: u64,
    ready: BTreeMap<usize, O>,
    is_stopped: bool,
}

impl<'a, I, O> Ordered<'a, I, O> {
    pub fn new(items: &'a [(I, u64)], budget: u64) -> Self {
        let state = State {
            started: 0,
            used: 0,
            bytes_in_flight: 0,
            ready: BTreeMap::new(),
            is_stopped: false,
        };
        Self {
            items,
            budget,
            state: Mutex::new(state),
            progress: Condvar::new(),
        }
    }

    /// Each thread calls this. `consume` runs on one at a time. The first failure stops them all.
    pub fn work(
        &self,
        mut produce: impl FnMut(&I) -> Result<O>,
        consume: impl Fn(&I, O) -> Result<()>,
    ) -> Result<()> {
        let mut guard = StopUnlessDone(Some(self));
        while let Some(index) = self.start_next() {
            let output = produce(&self.items[index].0)?;
            let mut state = self.lock();
            state.ready.insert(index, output);
            // `used` advances only after `consume`, so no other thread finds anything to take.
            while let Some((output, (item, size))) = state.take_awaited(self.items) {
                drop(state);
                consume(item, output)?;
                state = self.lock();
                state.used += 1;
                state.bytes_in_flight -= size;
                self.progress.notify_all();
            }
        }
        guard.0 = None;
        Ok(())
    }

    pub fn stop(&self) {
        self.lock().is_stopped = true;
        self.progress.notify_all();
    }

    fn start_next(&self) -> Option<usize> {
        let mut state = self.lock();
        loop {
            let (_, size) = self
                .items
                .get(state.started)
                .filter(|_| !state.is_stopped)?;
            if state.started == state.used || state.bytes_in_flight + size <= self.budget {
                state.bytes_in_flight += size;
                state.started += 1;
                return Some(state.started - 1);
            }
            state = self
                .progress
                .wait(state)
                .expect("nothing panics under this lock");
        }
    }

    fn lock(&self) -> MutexGuard<'_, State<O>> {
        self.state.lock().expect("nothing panics under this lock")
    }
}

impl<O> State<O> {
    fn take_awaited<'a, T>(&mut self, items: &'a [T]) -> Option<(O, &'a T)> {
        Some((self.ready.remove(&self.used)?, &items[self.used]))
    }
}

/// Wakes the other threads if this one fails or panics, or they would wait for it for ever.
struct StopUnlessDone<'o, 'a, I, O>(Option<&'o Ordered<'a, I, O>>);

impl<I, O> Drop for StopUnlessDone<'_, '_, I, O> {
    fn drop(&mut self) {
        if let Some(ordered) = self.0 {
            ordered.stop();
        }
    }
}
