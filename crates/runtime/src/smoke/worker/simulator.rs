//! Judges a result by what the simulator saw. The simulator has been preloaded.

use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute;
use std::path::Path;

use simulator_protocol::{Event, Launch, Level};

use super::reply::Result;
use crate::loader;
use crate::smoke::fault::Fault;
use crate::smoke::protocol::Verified;

type TakeEvents = unsafe extern "C" fn() -> *const c_char;

/// Whether the HIP that is loaded is the sample SDK's, which never asks for a driver.
pub fn is_stand_in() -> bool {
    loader::global_symbol("rocwheel_stand_in").is_some()
}

/// Fails if the simulator is not loaded. The system's loader only warns of that, and the test
/// would go on with a real GPU.
pub fn events() -> Result<Vec<Event>> {
    let take = loader::global_symbol("rocwheel_simulator_take_events");
    let take = take.ok_or(Fault::CannotStart("the simulator was not preloaded".into()))?;
    // SAFETY: docs/simulator.md gives this signature, and the string lasts until the next call.
    let json = unsafe { CStr::from_ptr(transmute::<*mut c_void, TakeEvents>(take.as_ptr())()) };
    Ok(serde_json::from_slice(json.to_bytes()).expect("the simulator is built with this module"))
}

/// Runs `compute`. Its numbers count only if every kernel was computed; otherwise the launches do.
pub fn watch(site: &Path, compute: impl FnOnce() -> Result<Verified>) -> Result<Verified> {
    if is_stand_in() {
        let what = "stand-ins that compute on the CPU";
        return Err(Fault::Unmodelled(what.to_owned()));
    }
    let outcome = compute();
    // The simulator names a file by its real path.
    let site = site.canonicalize().unwrap_or(site.to_owned());
    let in_site = |path: String| {
        let real = Path::new(&path).canonicalize().unwrap_or_default();
        (real.strip_prefix(&site)).map_or(path, |inside| inside.display().to_string())
    };
    let (mut launches, mut unmodelled, mut has_faulted) = (Vec::new(), Vec::new(), false);
    for event in events()? {
        match event {
            Event::Launch(launch) => launches.push(Launch {
                code_object: in_site(launch.code_object),
                ..launch
            }),
            Event::Unmodelled { call } => unmodelled.push(call),
            Event::Refused { .. } => has_faulted = true,
        }
    }
    let only_launched = launches
        .iter()
        .any(|launch| launch.level == Level::Launched);
    let compared = match outcome {
        Ok(_) if has_faulted => return Err(Fault::Wrong("a kernel faulted".to_owned())),
        Err(fault) if has_faulted => return Err(fault),
        Ok(verified) if !only_launched => verified.compared,
        Ok(_) => 0,
        Err(Fault::Wrong(_)) if only_launched => 0,
        Err(fault @ Fault::Wrong(_)) if !launches.is_empty() => return Err(fault),
        Err(_) if !unmodelled.is_empty() => return Err(Fault::Unmodelled(unmodelled.join(", "))),
        failed => return failed,
    };
    Ok(Verified {
        compared,
        gflops: None,
        launches,
        unmodelled,
    })
}
