//! Compute: each library solves its problems on each covered GPU. The other GPUs are hidden, because
//! a library can fail on all of them if it sees one that it has no kernels for.

mod excuses;
mod program;
mod session;
mod subject;

use std::collections::BTreeSet;

use rocwheel_base::error::Result;
use rocwheel_base::finding::Finding;
use rocwheel_base::paths::SitePath;
use rocwheel_base::text;

use crate::smoke::cases::Suite;
use crate::smoke::context::{Context, Depth};
use crate::smoke::explain::variables;
use crate::smoke::knowledge::HIP;
use crate::smoke::probe::Usable;
use crate::smoke::report::{Outcome, Stage, StageName};
use session::Session;

pub fn run(context: &Context, usable: &[Usable], unloadable: &[SitePath]) -> Result<Stage> {
    if let Some(reason) = obstacle(context, usable) {
        return Ok(Stage::skipped(StageName::Compute, reason));
    }
    let (mut checks, mut findings) = (Vec::new(), Vec::new());
    for usable in usable {
        let mut session = Session::new(context, usable, unloadable);
        for suite in Suite::ALL {
            session.run(suite)?;
        }
        checks.append(&mut session.checks);
        findings.append(&mut session.findings);
    }
    let count = |outcome| checks.iter().filter(|c| c.outcome == outcome).count();
    let (passed, skipped) = (count(Outcome::Passed), count(Outcome::Skipped));
    if skipped == checks.len() {
        return Ok(Stage {
            checks,
            findings,
            ..Stage::skipped(StageName::Compute, "no library can run")
        });
    }
    let devices: Vec<_> = usable.iter().map(|usable| usable.device).collect();
    let (all, devices) = (checks.len(), text::sample(&devices, 2));
    let mut summary = format!("{passed} of {all} checks passed on {devices}");
    if skipped > 0 {
        summary += &format!("; {skipped} skipped");
    }
    Ok(Stage::done(StageName::Compute, summary, checks, findings))
}

/// Why no kernel is to be launched.
pub fn obstacle(context: &Context, usable: &[Usable]) -> Option<&'static str> {
    match context.options.depth {
        Depth::NoGpu => Some("--no-gpu"),
        Depth::List => Some("--list"),
        Depth::Compute if !context.needs_gpu() && !context.builds_program() => {
            Some("no math libraries are installed")
        }
        Depth::Compute
            if variables::overrides(context)
                .iter()
                .any(Finding::is_blocking) =>
        {
            Some("it is not safe to launch kernels under this override")
        }
        Depth::Compute => usable
            .is_empty()
            .then_some("there is no GPU that the wheels cover"),
    }
}

/// The public libraries that loaded, and that no check of this stage then put to work.
pub fn only_loaded(context: &Context, compute: &Stage, unloadable: &[SitePath]) -> Vec<String> {
    let sdk = &context.sdk;
    let tried = (compute.checks.iter()).filter(|check| check.outcome != Outcome::Skipped);
    let called = tried.filter_map(|check| check.library);
    let mut used = BTreeSet::from_iter(called.flat_map(|s| [HIP, s.short_name(), s.backend()]));
    for name in used.clone() {
        let opened = sdk.layout.libraries.get(name).map(|library| &library.opens);
        used.extend(opened.into_iter().flatten().map(String::as_str));
    }
    let loaded = (sdk.packages().flat_map(|p| &p.manifest.libraries))
        .filter(|_| context.options.depth != Depth::List)
        .filter(|(name, library)| !unloadable.contains(&library.path) && !used.contains(&name[..]));
    Vec::from_iter(BTreeSet::from_iter(loaded.map(|(name, _)| name.clone())))
}
