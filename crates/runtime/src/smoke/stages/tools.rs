//! Part of Load: each tool starts.

use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::path::{Path, PathBuf};

use rocwheel_base::error::Result;
use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::paths::SitePath;
use rocwheel_check::PackageReport;
use rocwheel_wheel::ConsoleScript;

use crate::smoke::context::Context;
use crate::smoke::explain::shadows::is_same;
use crate::smoke::explain::{devel, failures, local};
use crate::smoke::fault::Fault;
use crate::smoke::knowledge::KNOWLEDGE;
use crate::smoke::protocol::Job;
use crate::smoke::report::{Check, Outcome};
use crate::smoke::sdk::Sdk;
use crate::smoke::waivers;

/// A tool's console script, if it has one.
pub fn as_users_run(
    context: &Context,
    package: &PackageReport,
    name: &str,
    path: &SitePath,
) -> PathBuf {
    let script = Some(context.python.scripts.join(format!("{name}{EXE_SUFFIX}")))
        .filter(|script| has_script(&context.sdk, package, script));
    script.unwrap_or_else(|| path.on_disk(&context.sdk.site))
}

pub fn run(
    context: &Context,
    package: &PackageReport,
    name: &str,
    path: &SitePath,
) -> Result<(Check, Option<Finding>)> {
    let program = as_users_run(context, package, name, path);
    let script = Some(program.clone()).filter(|file| !file.starts_with(&context.sdk.site));
    let layout = &context.sdk.layout;
    let arguments = layout.tool_arguments.get(name).cloned();
    let arguments = arguments.unwrap_or_else(|| vec!["--help".to_owned()]);
    let command = format!("{name} {}", arguments.join(" "));
    let Err(failure) = context.spawner.run::<()>(&Job::Run(program, arguments))? else {
        return Ok((
            Check::new(path, Outcome::Passed, format!("`{command}` succeeds")),
            None,
        ));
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
    let is_main = layout.is_main_tool(&path.in_prefix());
    let remedy = match is_main {
        true => format!("Run `{command}` to see more. {}", failures::blame_wheels()),
        false => {
            format!("ROCm works without it. To use it, run `{command}` and install what it lacks.")
        }
    };
    let finding = Code::ToolFailed
        .at(path, &failure, remedy)
        .error_if(is_main && !has_started);
    let sdk = &context.sdk;
    let waived = (sdk.waived_fault(std::slice::from_ref(path))).filter(|_| !has_started);
    if let Some(waived) = waived.or_else(|| sdk.waived_fault_named_in(&failure)) {
        let (check, finding) = waivers::skipped(path, finding, waived);
        return Ok((check, Some(finding)));
    }
    let script_name = ConsoleScript::other_name(name).unwrap_or_else(|| name.to_owned());
    let lost_python = (script.as_ref()).and_then(|it| lost_python(&it.with_file_name(script_name)));
    let finding = match (
        lost_python,
        devel::trouble(context).filter(|f| f.is_blocking()),
    ) {
        (Some(python), _) => Finding {
            cause: format!(
                "its console script runs {python}, which is not there; the environment was moved or copied"
            ),
            remedy: sdk.reinstall_all(),
            ..finding
        },
        (_, Some(trouble)) if script.is_some() => Finding {
            remedy: trouble.remedy.clone(),
            ..finding
        },
        // A side tool that lacks a Python package is common, and not worth reading every file for.
        _ if !is_main => finding,
        _ => local::explained(context, finding, &failure),
    };
    Ok((Check::failed(path, &failure), Some(finding)))
}

/// The Python that a console script names in its first line, if that is gone.
fn lost_python(script: &Path) -> Option<String> {
    let text = fs::read_to_string(script).ok()?;
    let python = text.lines().next()?.strip_prefix("#!")?;
    (!python.contains(' ') && !Path::new(python).exists()).then(|| python.to_owned())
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
