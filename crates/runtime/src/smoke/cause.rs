//! A cause of failure that lies with this machine or this install, not with the wheels.

use std::collections::BTreeMap;
use std::sync::Mutex;

/// The end of a remedy for a failure that has no such cause.
pub const REPORT: &str = "send the output of --json to whoever built the wheels";

#[derive(Clone)]
pub struct Cause {
    /// What was seen, to follow the failure's own words.
    pub evidence: String,
    pub remedy: String,
}

/// What has been found, by the file that failed. Its other failures are taken to be alike.
#[derive(Default)]
pub struct Causes(Mutex<BTreeMap<String, Option<Cause>>>);

impl Causes {
    pub fn of(&self, file: &str, find: impl FnOnce() -> Option<Cause>) -> Option<Cause> {
        let mut known = self.0.lock().expect("finding a cause does not panic");
        known.entry(file.to_owned()).or_insert_with(find).clone()
    }
}
