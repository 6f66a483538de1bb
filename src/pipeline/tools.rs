//! The commands of a wheel: its console scripts, and the Python package that they call.

use std::collections::BTreeMap;

use rocwheel_base::content::Content;
use rocwheel_base::paths;
use rocwheel_binary::launcher::with_target;
use rocwheel_check::PackageReport;
use rocwheel_model::layout::{Layout, Os, Role};
use rocwheel_model::names;
use rocwheel_pack::plan::{Payload, Plan, Split};
use rocwheel_wheel::{ConsoleScript, Member, Metadata, Sources, sources};
use serde_json::json;

const TOOLS_PACKAGE: Sources =
    sources!["../../python/tools": "__init__.py", "_cli.py", "_dist_info.py"];
const RELAY: &str = include_str!("../../templates/relay.sh");

/// Also adds the console scripts to `metadata`. The package's name is TheRock's.
pub(super) fn members(
    payload: &Payload,
    report: &PackageReport,
    plan: &Plan,
    layout: &Layout,
    metadata: &mut Metadata,
) -> Vec<Member> {
    let release = &plan.release;
    let package = match (&payload.family, payload.role, release.split) {
        (Some(family), Role::Libraries, Split::Family) => {
            format!("rocm_sdk_libraries_{}", family.name)
        }
        _ => names::package_dir(&payload.distribution),
    };
    let mut members = Member::sources(&package, TOOLS_PACKAGE);
    let mut tools = String::new();
    let mut python_scripts = BTreeMap::new();
    let runnable = report.manifest.tools.iter();
    for (command, path) in runnable.filter(|_| matches!(payload.role, Role::Core | Role::Profiler))
    {
        let function = command.replace('+', "p").replace(['-', '.'], "_");
        let is_identifier = function.starts_with(|c: char| c.is_ascii_alphabetic())
            && function
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_identifier {
            continue;
        }
        if let Some(script) = payload.python_script(path) {
            python_scripts.insert(path.in_prefix(), script.in_prefix());
        }
        let path = path.in_prefix();
        let needs_devel = payload.role == Role::Core && !layout.information_tools.matches(&path);
        let needs_devel = if needs_devel { "True" } else { "False" };
        tools += &format!(
            "    {}: ({}, {needs_devel}),\n",
            json!(function),
            json!(path)
        );
        let mut name = command.to_owned();
        if let Some(other) = ConsoleScript::other_name(command)
            && let Some((file_name, content)) = relay(command, &other, plan, layout.os)
        {
            members.push(Member {
                path: metadata.script_path(&file_name),
                content,
                executable: true,
            });
            name = other;
        }
        metadata.scripts.push(ConsoleScript {
            command: name,
            entry_point: format!("{package}._cli:{function}"),
        });
    }
    // The programs that a profiler starts must find its libraries and modules too.
    let search_paths = match payload.role {
        Role::Profiler => json!({
            "LD_LIBRARY_PATH": [
                payload.path(&layout.library_dir()),
                release.payload_dir(Role::Core, None).join(&layout.vendor_dir()),
            ],
            "PYTHONPATH": Vec::from_iter(layout.profiler_python_path.iter().map(|folder| payload.path(&folder.path()))),
        }),
        _ => json!({}),
    };
    // Wheels with no compiler of their own need these to find one.
    let compiler = &layout.compiler;
    let has_compiler =
        (payload.files.keys()).any(|path| compiler.front_ends.matches(&path.in_prefix()));
    let root_variables = if has_compiler {
        &compiler.root_variables[..]
    } else {
        &[]
    };
    let table = format!(
        "\"\"\"This wheel's tools. Written by rocwheel.\"\"\"\n\n\
         PAYLOAD = {}\nTOOLS = {{\n{tools}}}\nPYTHON_SCRIPTS = {}\nSEARCH_PATHS = {search_paths}\n\
         ROOT_VARIABLES = {}\n",
        json!(paths::file_name(&payload.dir)),
        json!(python_scripts),
        json!(root_variables),
    );
    members.push(Member::text(format!("{package}/_tools.py"), table));
    members
}

/// The file name and content of a command that runs the console script beside it. Only a console
/// script is sure of its Python: pip writes a first line for other scripts that a space breaks.
fn relay(command: &str, script: &str, plan: &Plan, os: Os) -> Option<(String, Content)> {
    Some(match os {
        Os::Linux => (
            command.to_owned(),
            Content::literal(RELAY.replace("@SCRIPT@", script)),
        ),
        Os::Windows => (
            format!("{command}.exe"),
            with_target(plan.launcher.as_ref()?, &format!("{script}.exe")),
        ),
    })
}
