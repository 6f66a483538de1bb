//! Puts the simulator in HIP's place, and judges a result by what the simulator saw.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::mem::transmute;
use std::path::Path;
use std::sync::OnceLock;

use serde::Deserialize;

use super::reply::{Result, cannot_load};
use crate::loader::{self, Scope};
use crate::smoke::fault::Fault;
use crate::smoke::protocol::Verified;
use crate::smoke::simulation::{Launch, Level, Simulation};

type Start = unsafe extern "C" fn(*const c_char) -> c_int;
type TakeEvents = unsafe extern "C" fn() -> *const c_char;

static TAKE_EVENTS: OnceLock<TakeEvents> = OnceLock::new();

#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "lowercase")]
enum Event {
    Launch(Launch),
    Refused { call: String, cause: String },
    Unmodelled { call: String },
}

pub fn is_running() -> bool {
    TAKE_EVENTS.get().is_some()
}

/// Must come before any library is loaded.
pub fn start(Simulation { file, target }: &Simulation) -> Result {
    if is_running() {
        return Ok(());
    }
    loader::open(file, Scope::Global).map_err(cannot_load)?;
    let function = |name| loader::global_symbol(name).ok_or(Fault::NoSuchFunction);
    let start = function("rocwheel_simulator_start")?.as_ptr();
    let take_events = function("rocwheel_simulator_take_events")?.as_ptr();
    let target = CString::new(target.as_str()).unwrap_or_default();
    // SAFETY: these are the signatures that docs/simulator.md gives.
    let status = unsafe {
        TAKE_EVENTS.get_or_init(|| transmute::<*mut c_void, TakeEvents>(take_events));
        transmute::<*mut c_void, Start>(start)(target.as_ptr())
    };
    match events().pop() {
        _ if status == 0 => Ok(()),
        Some(Event::Refused { cause, .. }) => Err(Fault::CannotStart(cause)),
        _ => Err(Fault::Status(status)),
    }
}

fn events() -> Vec<Event> {
    let take = TAKE_EVENTS.get().expect("the simulator has been started");
    // SAFETY: it returns a C string that lasts until the next call.
    let json = unsafe { CStr::from_ptr(take()) };
    serde_json::from_slice(json.to_bytes()).expect("the simulator is built with this module")
}

/// Runs `compute`. Its numbers count only if every kernel was computed; otherwise the launches do.
pub fn watch(site: &Path, compute: impl FnOnce() -> Result<Verified>) -> Result<Verified> {
    if loader::global_symbol("rocwheel_stand_in").is_some() {
        return Err(Fault::Unmodelled(
            "stand-ins that compute on the CPU".to_owned(),
        ));
    }
    let outcome = compute();
    let in_site = |text: String| text.replace(&format!("{}/", site.display()), "");
    let (mut launches, mut unmodelled, mut work_was_refused) = (Vec::new(), Vec::new(), false);
    for event in events() {
        match event {
            Event::Launch(launch) => launches.push(Launch {
                code_object: in_site(launch.code_object),
                ..launch
            }),
            Event::Unmodelled { call } => unmodelled.push(call),
            Event::Refused { call, cause } => {
                eprintln!("simulated HIP error: {call}: {}", in_site(cause));
                // Libraries look for a kernel in several places.
                let is_search = call.starts_with("hipModuleLoad") || call == "hipModuleGetFunction";
                work_was_refused |= !is_search;
            }
        }
    }
    let only_launched = launches
        .iter()
        .any(|launch| launch.level == Level::Launched);
    let compared = match outcome {
        Ok(verified) if !only_launched => verified.compared,
        Err(fault) if work_was_refused => return Err(fault),
        Err(Fault::Wrong(_)) if only_launched => 0,
        Err(fault @ Fault::Wrong(_)) if !launches.is_empty() => return Err(fault),
        Err(_) if !unmodelled.is_empty() => return Err(Fault::Unmodelled(unmodelled.join(", "))),
        Ok(_) => 0,
        failed => return failed,
    };
    Ok(Verified {
        compared,
        gflops: None,
        launches,
        unmodelled,
    })
}
