//! A part of the load stage: whether comgr's cache returns one bundle's code for another's.
//!
//! docs/smoke-test.md gives the cause in the one build that is known to.

use rocwheel_base::error::Result;
use rocwheel_base::finding::{Code, Finding, Severity};
use rocwheel_base::temporary;

use crate::simulation::Setup;
use crate::smoke::cause::REPORT;
use crate::smoke::context::Context;
use crate::smoke::os;
use crate::smoke::protocol::{Job, Libraries};
use crate::smoke::report::{Check, Outcome};

const NAME: &str = "comgr's cache";
const SWITCH: &str = "AMD_COMGR_CACHE";
const FAULT: &str = "its cache returns one compressed bundle's code for every other";

/// `None` if the wheels have no comgr that can be asked.
pub fn probe(context: &Context) -> Result<Option<(Check, Option<Finding>)>> {
    let sdk = &context.sdk;
    let Some((_, comgr)) = sdk.library("amd_comgr", None) else {
        return Ok(None);
    };
    // The System stage reports a temporary folder that cannot be written.
    let Ok(cache) = temporary::Folder::new() else {
        return Ok(None);
    };
    let mut setup = Setup::default();
    setup.set("AMD_COMGR_CACHE_DIR", cache.path());
    let job = Job::Unbundle(Libraries {
        libraries: vec![comgr.clone()],
        ..sdk.with_hip(None)
    });
    let Ok(Some(is_right)) = context.spawner.worker(setup).run::<Option<bool>>(&job)? else {
        return Ok(None);
    };
    let users = context.machine.variable(SWITCH);
    let passed = |detail: &str| Ok(Some((Check::new(NAME, Outcome::Passed, detail), None)));
    match users {
        Some("0") if is_right => return passed(&format!("{SWITCH}=0 turns it off")),
        _ if is_right => return passed("it tells bundles apart"),
        None if sdk.recorded_variables().contains_key(SWITCH) => {
            return passed(&format!(
                "{FAULT}, so `rocm_sdk` and `rocm-sdk run` set {SWITCH}=0"
            ));
        }
        _ => {}
    }
    let cause = format!("{FAULT}, so kernels go missing or wrong ones run");
    let remedy = format!(
        "Run {} to turn the cache off, and {REPORT}.",
        os::set(&[(SWITCH, "0")])
    );
    let finding = Code::DefectiveLibrary.at(&comgr.path, cause, remedy);
    let check = Check::new(NAME, Outcome::Failed, FAULT);
    Ok(Some((check, Some(finding.with_severity(Severity::Error)))))
}
