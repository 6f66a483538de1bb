//! How a worker tells the test what it is doing, and how that ended.

use std::io::{self, Write};

use serde_json::json;

use crate::smoke::fault::Fault;
use crate::smoke::protocol::{MARKER, Message};

pub type Result<T = ()> = std::result::Result<T, Fault>;

pub fn send(message: &Message) {
    // A library may have left a line unfinished.
    let line = format!("\n{MARKER}{}\n", json!(message));
    let _ = io::stdout().write_all(line.as_bytes());
}

/// Names the C function that is about to be called, in case it never returns.
pub fn announce(function: &str) {
    send(&Message::Calling(function.to_owned()));
}

pub fn cannot_load(error: io::Error) -> Fault {
    Fault::CannotLoad(error.to_string())
}
