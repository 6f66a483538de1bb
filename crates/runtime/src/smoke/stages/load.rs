//! Load: each public library loads alone in a fresh process, `rocm_sdk` loads them together, and
//! each tool runs.
//!
//! Loading alone tests the RPATHs: bindings such as `hip-python` open a library by its path alone.
//! A DLL has no RPATH, so on Windows each is loaded as `rocm_sdk` loads it.

use std::env::consts::EXE_SUFFIX;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rocwheel_base::error::Result;
use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::text;
use rocwheel_check::PackageReport;
use rocwheel_model::manifest::PublicLibrary;

use crate::smoke::cases::Suite;
use crate::smoke::child::Setup;
use crate::smoke::context::{Context, Depth};
use crate::smoke::explain::failures;
use crate::smoke::explain::shadows::{self, is_same};
use crate::smoke::fault::{Failure, Fault};
use crate::smoke::knowledge::KNOWLEDGE;
use crate::smoke::probe::loaded_family;
use crate::smoke::protocol::{Job, Libraries};
use crate::smoke::report::{Check, Outcome, Stage, StageName};
use crate::smoke::sdk::Sdk;

pub struct Loaded {
    pub stage: Stage,
    /// The paths of the libraries that failed.
    pub unloadable: Vec<String>,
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
        libraries.extend(
            package
                .manifest
                .libraries
                .values()
                .map(|library| (package, library)),
        );
        tools.extend(
            package
                .manifest
                .tools
                .iter()
                .map(|(name, path)| (package, name, path)),
        );
    }
    // So that a library's failure is reported before those that it causes.
    libraries.sort_by_key(|(_, library)| library.load_order.len());
    let open = |(package, library): &(_, &PublicLibrary)| {
        let job = match cfg!(windows) {
            true => Job::Load(Libraries {
                libraries: vec![(*library).clone()],
                ..context.sdk.with_hip(None)
            }),
            false => Job::Open(context.sdk.site.join(&library.path)),
        };
        Ok((*package, context.spawner.run::<Vec<PathBuf>>(&job)?))
    };
    let opened: Vec<_> = libraries.par_iter().map(open).collect::<Result<_>>()?;

    let (mut checks, mut findings, mut unloadable, mut mapped) = (vec![], vec![], vec![], vec![]);
    for ((_, library), (package, result)) in libraries.iter().zip(opened) {
        let path = &library.path;
        match result {
            Ok(files) => {
                mapped.extend(files);
                checks.push(Check::new(path, Outcome::Passed, "it loads alone"));
            }
            Err(failure) => {
                findings.push(failures::load_failure(context, package, path, &failure));
                checks.push(Check::failed(path, &failure));
                unloadable.push(path.clone());
            }
        }
    }
    mapped.sort();
    mapped.dedup();
    findings.extend(shadows::among(&context.sdk, &mapped));

    let ran = tools
        .par_iter()
        .map(|(package, name, path)| run_tool(context, package, name, path));
    let (ran, failures): (Vec<_>, Vec<_>) = ran.collect::<Result<Vec<_>>>()?.into_iter().unzip();
    let mut summary = format!(
        "{} of {} libraries load",
        libraries.len() - unloadable.len(),
        libraries.len()
    );
    if unloadable.is_empty() {
        match load_through_sdk(context)? {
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
                unloadable.extend(libraries.iter().map(|(_, library)| library.path.clone()));
            }
        }
    }
    if !tools.is_empty() {
        let working = failures.iter().filter(|failure| failure.is_none()).count();
        summary += &format!(", {working} of {} run", text::count(tools.len(), "tool"));
    }
    checks.extend(ran);
    findings.extend(failures.into_iter().flatten());
    Ok(Loaded {
        stage: Stage::done(StageName::Load, summary, checks, findings),
        unloadable,
    })
}

/// Has the installed `rocm_sdk` preload what PyTorch does, and what the compute stage will use.
/// `None` if it is not installed.
fn load_through_sdk(context: &Context) -> Result<Option<Result<(), Failure>>> {
    let sdk = &context.sdk;
    let family = loaded_family(sdk, context.spawner.worker(Setup::default()))?;
    let family = family.or_else(|| sdk.families().next());
    let preloads = sdk.layout.pytorch_preloads.iter().map(String::as_str);
    let names = preloads.chain(Suite::ALL.map(Suite::short_name));
    let Some(request) = sdk.request(names.filter(|name| sdk.library(name, family).is_some()))
    else {
        return Ok(None);
    };
    let job = Job::Load(Libraries {
        site: sdk.site.clone(),
        simulation: None,
        through_sdk: Some(request),
        libraries: Vec::new(),
    });
    Ok(Some(context.spawner.run::<Vec<PathBuf>>(&job)?.map(drop)))
}

/// Runs a tool as a user would: through its console script, if it has one.
fn run_tool(
    context: &Context,
    package: &PackageReport,
    name: &str,
    path: &str,
) -> Result<(Check, Option<Finding>)> {
    let script = Some(context.python.scripts.join(format!("{name}{EXE_SUFFIX}")))
        .filter(|script| has_script(&context.sdk, package, script));
    let program = script.unwrap_or_else(|| context.sdk.site.join(path));
    let Err(failure) = context
        .spawner
        .run::<()>(&Job::Run(program, vec!["--help".to_owned()]))?
    else {
        return Ok((Check::new(path, Outcome::Passed, "it runs"), None));
    };
    const CANNOT_START: [&str; 5] = [
        "NotFoundError:",
        "ImportError:",
        "SyntaxError:",
        "cannot open shared object file",
        "undefined symbol",
    ];
    // The system's loader and the shell exit with 126 or 127 for a program that cannot start.
    // A console script exits with 1, and Python's words.
    let has_started = matches!(failure.fault, Fault::Exit(..126 | 128..))
        && !failure
            .output
            .iter()
            .any(|line| CANNOT_START.iter().any(|words| line.contains(words)));
    if has_started && KNOWLEDGE.tools_needing_a_gpu.matches(name) {
        return Ok((
            Check::new(path, Outcome::Passed, format!("it starts; then {failure}")),
            None,
        ));
    }
    let remedy = format!(
        "Run `{name} --help` to see more. To repair it, run {}.",
        context.sdk.reinstall(package)
    );
    let finding = Code::ToolFailed
        .at(path, &failure, remedy)
        .error_if(!has_started);
    Ok((Check::failed(path, &failure), Some(finding)))
}

/// A file of that name may be the system's own, where Python is not in a virtual environment.
fn has_script(sdk: &Sdk, package: &PackageReport, script: &Path) -> bool {
    let files = sdk
        .distribution(&package.name)
        .and_then(|distribution| distribution.files().ok());
    let mut outside = files
        .iter()
        .flatten()
        .filter(|file| file.path.starts_with("../"));
    outside.any(|file| is_same(&sdk.site.join(&file.path), script))
}
