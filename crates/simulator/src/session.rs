//! The settings of this process, and where its events go.

use std::fs::File;
use std::io::{self, Write};
use std::sync::{Mutex, OnceLock};
use std::{env, mem};

use simulator_protocol::{BEGUN, ERROR_PREFIX, Event, Settings, VARIABLE};

use crate::lock;

static SETTINGS: OnceLock<Settings> = OnceLock::new();
static EVENTS: Mutex<Vec<Event>> = Mutex::new(Vec::new());

/// `None` until the simulator is asked for, by the environment or by [`start`].
pub fn settings() -> Option<&'static Settings> {
    SETTINGS.get().or_else(|| {
        let settings = serde_json::from_str(&env::var(VARIABLE).ok()?).ok()?;
        Some(SETTINGS.get_or_init(|| settings))
    })
}

pub fn start(settings: Settings) {
    SETTINGS.get_or_init(|| settings);
}

pub fn keep(event: Event) {
    lock(&EVENTS).push(event);
}

pub fn take_events() -> Vec<Event> {
    mem::take(&mut *lock(&EVENTS))
}

pub fn print_error(message: &str) {
    let _ = io::stderr().write_all(format!("{ERROR_PREFIX}{message}\n").as_bytes());
}

pub struct Reporter {
    journal: Option<File>,
    keeps_events: bool,
}

impl Reporter {
    pub fn new(settings: &Settings) -> io::Result<Self> {
        let open = |path| File::options().append(true).open(path);
        Ok(Self {
            journal: settings.journal.as_ref().map(open).transpose()?,
            keeps_events: settings.keeps_events,
        })
    }

    pub fn report(&self, event: Event) {
        if let Some(journal) = &self.journal {
            let line = serde_json::to_string(&event).expect("events are plain data");
            append(journal, line);
        }
        if self.keeps_events {
            keep(event);
        }
    }

    /// Lets a journal show that a kernel was lost with its process.
    pub fn begun(&self) {
        if let Some(journal) = &self.journal {
            append(journal, BEGUN.to_owned());
        }
    }

    /// Reports a kernel that faulted or did not end.
    pub fn refused(&self, cause: String) {
        // The process may end before it can take its events.
        if self.keeps_events {
            print_error(&cause);
        }
        let call = "dispatch".to_owned();
        self.report(Event::Refused { call, cause });
    }

    /// Reports a kernel that was computed. A journal only counts those, which needs no name.
    pub fn computed(&self, describe: impl FnOnce() -> Option<Event>) {
        if let Some(journal) = &self.journal {
            append(journal, String::new());
        }
        if self.keeps_events {
            describe().into_iter().for_each(keep);
        }
    }
}

/// A single write, so that the lines of several processes do not mix.
fn append(mut journal: &File, line: String) {
    if let Err(error) = journal.write_all((line + "\n").as_bytes()) {
        // With its record lost, a run that failed could pass.
        print_error(&format!("the journal cannot be written: {error}"));
        std::process::abort();
    }
}
