//! Judges a result by what the simulator saw. The simulator has been preloaded.

use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute;
use std::path::Path;

use rocwheel_base::text;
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

/// An outcome's numbers count only if every kernel was computed; otherwise the launches do.
pub fn judge(site: &Path, outcome: Result<Verified>, events: Vec<Event>) -> Result<Verified> {
    // The simulator names a file by its real path.
    let site = site.canonicalize().unwrap_or(site.to_owned());
    let in_site = |path: String| {
        let real = Path::new(&path).canonicalize().unwrap_or_default();
        (real.strip_prefix(&site)).map_or(path, |inside| inside.display().to_string())
    };
    let (mut launches, mut unmodelled, mut has_faulted) = (Vec::new(), Vec::new(), false);
    for event in events {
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
        Err(Fault::Wrong(how)) if !launches.is_empty() => {
            return Err(Fault::Wrong(format!("{how}; {}", suspects(&launches))));
        }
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

/// Names the kernels that gave a wrong answer between them.
fn suspects(launches: &[Launch]) -> String {
    let mut names = Vec::new();
    for name in launches.iter().map(|launch| plain_name(&launch.kernel)) {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    format!("it ran {}", text::list(names))
}

/// A function's own name, without its namespaces and types. Tensile's kernels are named for all
/// their settings, of which those up to the tile's size are kept.
fn plain_name(symbol: &str) -> &str {
    let Some(mangled) = symbol.strip_prefix("_Z") else {
        let tile = symbol.find("_MT").map_or(symbol.len(), |at| at + 1);
        return &symbol[..symbol[tile..]
            .find('_')
            .map_or(symbol.len(), |end| tile + end)];
    };
    let (mut rest, mut name) = (mangled.trim_start_matches('N'), symbol);
    loop {
        // `L` marks a static function. Each part of a name follows its length.
        rest = rest.trim_start_matches('L');
        let part = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let length = rest[..rest.len() - part.len()].parse().ok();
        match length.and_then(|length| part.split_at_checked(length)) {
            Some(split) if mangled.starts_with('N') => (name, rest) = split,
            Some((only, _)) => return only,
            None => return name,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::plain_name;

    #[test]
    fn a_kernel_is_named_as_in_its_source() {
        for (symbol, name) in [
            ("_Z6squarePi", "square"),
            ("_Z5scale4uint2", "scale"),
            (
                "_ZL22rocblas_saxpy_2_kernelILi256EfEviT0_",
                "rocblas_saxpy_2_kernel",
            ),
            (
                "_ZN9rocsolver6v32800L18getf2_small_kernelILi13EfEEvT0_",
                "getf2_small_kernel",
            ),
            (
                "Cijk_Ailk_Bljk_SB_MT32x32x8_SN_1LDSB0",
                "Cijk_Ailk_Bljk_SB_MT32x32x8",
            ),
            ("naive_conv_fwd", "naive_conv_fwd"),
            ("_Z99cut", "_Z99cut"),
        ] {
            assert_eq!(plain_name(symbol), name);
        }
    }
}
