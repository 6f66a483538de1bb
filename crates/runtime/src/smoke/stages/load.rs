//! Load: each public library loads alone in a fresh process, `rocm_sdk` loads them together, and
//! each tool starts.
//!
//! Loading alone tests the RPATHs: bindings such as `hip-python` open a library by its path alone.
//! A DLL has no RPATH, so on Windows each is loaded as `rocm_sdk` loads it.

use std::path::PathBuf;

use rayon::prelude::*;
use rocwheel_base::error::Result;
use rocwheel_base::finding::Finding;
use rocwheel_base::paths::SitePath;
use rocwheel_base::text;
use rocwheel_model::manifest::PublicLibrary;

use super::{comgr_cache, tools};
use crate::simulation::Setup;
use crate::smoke::cases::Suite;
use crate::smoke::context::{Context, Depth};
use crate::smoke::explain::{failures, local, shadows};
use crate::smoke::fault::{Failure, Fault};
use crate::smoke::probe::loaded_family;
use crate::smoke::protocol::{Job, Libraries};
use crate::smoke::report::{Check, Outcome, Stage, StageName};
use crate::smoke::waivers;

pub struct Loaded {
    pub stage: Stage,
    /// The paths of the libraries that failed.
    pub unloadable: Vec<SitePath>,
}

pub fn run(context: &Context) -> Result<Loaded> {
    if context.options.depth == Depth::List {
        return Ok(Loaded {
            stage: Stage::skipped(StageName::Load, "--list"),
            unloadable: vec![],
        });
    }
    let (mut libraries, mut tools) = (Vec::new(), Vec::new());
    for package in context.sdk.packages() {
        libraries.extend(package.manifest.libraries.values());
        tools.extend(
            package
                .manifest
                .tools
                .iter()
                .map(|(name, path)| (package, name, path)),
        );
    }
    // So that a library's failure is reported before those that it causes.
    libraries.sort_by_key(|library| library.load_order.len());
    let open = |library: &&PublicLibrary| {
        let job = match cfg!(windows) {
            true => Job::Load(Libraries {
                libraries: vec![(*library).clone()],
                ..context.sdk.with_hip(None)
            }),
            false => Job::Open(library.path.on_disk(&context.sdk.site)),
        };
        context.spawner.run::<Vec<PathBuf>>(&job)
    };
    let opened: Vec<_> = libraries.par_iter().map(open).collect::<Result<_>>()?;

    let (mut checks, mut findings, mut unloadable, mut mapped) = (vec![], vec![], vec![], vec![]);
    for (library, result) in libraries.iter().zip(opened) {
        let path = &library.path;
        match result {
            Ok(files) => {
                mapped.extend(files);
                checks.push(Check::new(path, Outcome::Passed, "it loads alone"));
            }
            Err(failure) => {
                let (check, finding) = failed_to_load(context, library, &failure);
                checks.push(check);
                findings.push(finding);
                unloadable.push(path.clone());
            }
        }
    }
    mapped.sort();
    mapped.dedup();
    findings.extend(shadows::among(&context.sdk, &mapped));

    let ran = tools
        .par_iter()
        .map(|(package, name, path)| tools::run(context, package, name, path));
    let (ran, failures): (Vec<_>, Vec<_>) = ran.collect::<Result<Vec<_>>>()?.into_iter().unzip();
    let mut summary = format!(
        "{} of {} libraries load",
        libraries.len() - unloadable.len(),
        libraries.len()
    );
    let waived = findings.iter().filter(|finding| finding.waived).count();
    summary += &note_of_waived(waived);
    if unloadable.len() == waived {
        match load_through_sdk(context, &unloadable)? {
            None => {}
            Some(Ok(())) => checks.push(Check::new(
                "rocm_sdk",
                Outcome::Passed,
                "it loads them together",
            )),
            Some(Err(failure)) => {
                findings.push(failures::sdk_failure(context, &failure));
                checks.push(Check::failed("rocm_sdk", &failure));
                summary += " alone, but not through rocm_sdk";
                unloadable.extend(libraries.iter().map(|library| library.path.clone()));
            }
        }
    }
    if let Some((check, finding)) = comgr_cache::probe(context)? {
        checks.push(check);
        findings.extend(finding);
    }
    if !tools.is_empty() {
        let working = failures.iter().filter(|failure| failure.is_none()).count();
        summary += &format!(", {working} of {} start", text::count(tools.len(), "tool"));
        let waived = failures.iter().flatten().filter(|finding| finding.waived);
        summary += &note_of_waived(waived.count());
    }
    checks.extend(ran);
    findings.extend(failures.into_iter().flatten());
    Ok(Loaded {
        stage: Stage::done(StageName::Load, summary, checks, findings),
        unloadable,
    })
}

fn note_of_waived(count: usize) -> String {
    match count {
        0 => String::new(),
        _ => format!(" ({count} waived)"),
    }
}

fn failed_to_load(
    context: &Context,
    library: &PublicLibrary,
    failure: &Failure,
) -> (Check, Finding) {
    let (sdk, path) = (&context.sdk, &library.path);
    let finding = failures::load_failure(context, path, failure);
    let waived = (sdk.waived_fault(&library.load_order))
        .filter(|_| matches!(failure.fault, Fault::CannotLoad(_)));
    match waived.or_else(|| sdk.waived_fault_named_in(failure)) {
        Some(waived) => waivers::skipped(path, finding, waived),
        None => (
            Check::failed(path, failure),
            local::explained(context, finding, failure),
        ),
    }
}

/// Has the installed `rocm_sdk` preload what PyTorch does, and what the compute stage will use.
/// `None` if it is not installed.
fn load_through_sdk(context: &Context, waived: &[SitePath]) -> Result<Option<Result<(), Failure>>> {
    let sdk = &context.sdk;
    let family = loaded_family(sdk, context.spawner.worker(Setup::default()))?;
    let family = family.or_else(|| sdk.families().next());
    let preloads = sdk.layout.pytorch_preloads.iter().map(String::as_str);
    let names = preloads.chain(Suite::ALL.map(Suite::short_name));
    let can_load = |name: &&str| {
        sdk.library(name, family)
            .is_some_and(|(_, library)| !waived.contains(&library.path))
    };
    let Some(request) = sdk.request(names.filter(can_load)) else {
        return Ok(None);
    };
    let job = Job::Load(Libraries {
        site: sdk.site.clone(),
        through_sdk: Some(request),
        libraries: Vec::new(),
    });
    Ok(Some(context.spawner.run::<Vec<PathBuf>>(&job)?.map(drop)))
}
