//! The driver's events, on which the runtime's threads sleep until the GPU has news for them.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use rustix::io::{Errno, Result};

use super::topology::GPU_ID;
use crate::lock;

// Kinds of event.
const SIGNAL: u32 = 0;
const DEBUG: u32 = 5;
const MEMORY_EXCEPTION: u32 = 8;
/// Signals have ids below this, since each id is also a place in the page of mailboxes.
const MAILBOXES: u32 = 4096;

/// `kfd_event_data`: one of the events that a thread waits for.
#[repr(C)]
#[derive(Default)]
pub struct Awaited {
    /// For a signal, the first is the age at which the thread last saw it. An exception is
    /// described here.
    data: [u64; 4],
    extension: u64,
    id: u32,
}

struct Event {
    kind: u32,
    auto_reset: bool,
    is_set: bool,
    /// Grows each time it is set, so that several threads can each notice.
    age: u64,
    exception: [u64; 4],
}

impl Event {
    fn set(&mut self) {
        self.is_set = true;
        self.age += 1;
    }

    fn is_ready_for(&self, awaited: &Awaited) -> bool {
        self.is_set || (self.kind == SIGNAL && ![0, self.age].contains(&awaited.data[0]))
    }

    fn deliver(&mut self, awaited: &mut Awaited) {
        self.is_set &= !self.auto_reset;
        match self.kind {
            SIGNAL if awaited.data[0] == 0 => {}
            SIGNAL => awaited.data[0] = self.age,
            _ => awaited.data = self.exception,
        }
    }
}

#[derive(Default)]
pub struct Events {
    by_id: Mutex<BTreeMap<u32, Event>>,
    changed: Condvar,
}

impl Events {
    pub fn create(&self, kind: u32, auto_reset: bool) -> Result<u32> {
        let mut events = lock(&self.by_id);
        let mut ids = match kind {
            SIGNAL | DEBUG => 1..MAILBOXES,
            _ => MAILBOXES..u32::MAX,
        };
        let id = ids.find(|id| !events.contains_key(id));
        let id = id.ok_or(Errno::NOMEM)?;
        let event = Event {
            kind,
            auto_reset,
            is_set: false,
            age: 1,
            exception: [0; 4],
        };
        events.insert(id, event);
        Ok(id)
    }

    pub fn destroy(&self, id: u32) -> Result<()> {
        lock(&self.by_id).remove(&id).ok_or(Errno::INVAL)?;
        self.changed.notify_all();
        Ok(())
    }

    pub fn set(&self, id: u32) -> Result<()> {
        lock(&self.by_id).get_mut(&id).ok_or(Errno::INVAL)?.set();
        self.changed.notify_all();
        Ok(())
    }

    pub fn reset(&self, id: u32) -> Result<()> {
        lock(&self.by_id).get_mut(&id).ok_or(Errno::INVAL)?.is_set = false;
        Ok(())
    }

    /// A kernel's interrupt carries only the low byte of an id. A thread that is woken for nothing
    /// looks at its signal, and sleeps again.
    pub fn interrupt(&self, low_byte: u8) {
        for (_, event) in
            (lock(&self.by_id).range_mut(..MAILBOXES)).filter(|(id, _)| **id as u8 == low_byte)
        {
            event.set();
        }
        self.changed.notify_all();
    }

    pub fn raise_memory_fault(&self, address: u64) {
        const PAGE_NOT_PRESENT: u64 = 1;
        let mut events = lock(&self.by_id);
        for event in events.values_mut().filter(|e| e.kind == MEMORY_EXCEPTION) {
            // A `kfd_hsa_memory_exception_data`.
            event.exception = [PAGE_NOT_PRESENT, 0, address, GPU_ID.into()];
            event.set();
        }
        self.changed.notify_all();
    }

    /// Returns false if the time ran out.
    pub fn wait(&self, awaited: &mut [Awaited], for_all: bool, limit: Duration) -> Result<bool> {
        let needed = if for_all { awaited.len() } else { 1 };
        let ready = |events: &BTreeMap<u32, Event>| {
            awaited.iter().try_fold(0, |count, each| {
                Some(count + usize::from(events.get(&each.id)?.is_ready_for(each)))
            })
        };
        let must_wait = |events: &mut _| ready(events).is_some_and(|count| count < needed);
        let waited = (self.changed).wait_timeout_while(lock(&self.by_id), limit, must_wait);
        let (mut events, _) = waited.unwrap_or_else(PoisonError::into_inner);
        if ready(&events).ok_or(Errno::INVAL)? < needed {
            return Ok(false);
        }
        for each in awaited {
            if let Some(event) = events.get_mut(&each.id).filter(|e| e.is_ready_for(each)) {
                event.deliver(each);
            }
        }
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn awaiting(id: u32, age: u64) -> [Awaited; 1] {
        [Awaited {
            id,
            data: [age, 0, 0, 0],
            ..Awaited::default()
        }]
    }

    #[test]
    fn a_second_thread_sees_by_its_age_that_a_signal_was_set() {
        let events = Events::default();
        let poll = |awaited: &mut [Awaited]| events.wait(awaited, false, Duration::ZERO);
        let id = events.create(SIGNAL, true).unwrap();
        let [mut first, mut second, mut ageless] = [1, 1, 0].map(|age| awaiting(id, age));
        assert_eq!(poll(&mut first), Ok(false));
        events.set(id).unwrap();
        assert_eq!(poll(&mut first), Ok(true));
        assert_eq!(poll(&mut first), Ok(false));
        assert_eq!(poll(&mut ageless), Ok(false));
        assert_eq!(poll(&mut second), Ok(true));
        events.destroy(id).unwrap();
        assert_eq!(poll(&mut first), Err(Errno::INVAL));
    }

    #[test]
    fn signals_run_out_with_their_mailboxes() {
        let events = Events::default();
        let created = std::iter::from_fn(|| events.create(SIGNAL, true).ok());
        assert_eq!(created.last(), Some(MAILBOXES - 1));
        assert_eq!(events.create(MEMORY_EXCEPTION, false), Ok(MAILBOXES));
    }
}
