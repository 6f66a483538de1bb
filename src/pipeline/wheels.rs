//! Adds to each checked payload what makes it a wheel: metadata, its manifest, console scripts.

use std::collections::BTreeMap;

use pep440_rs::Version;
use rocwheel_base::paths;
use rocwheel_base::text;
use rocwheel_check::{PackageReport, Report};
use rocwheel_model::layout::{Layout, Manylinux, Role};
use rocwheel_model::names;
use rocwheel_pack::plan::{Payload, Plan, Release, Split};
use rocwheel_wheel::{ConsoleScript, Member, Metadata, Sources, Wheel, sources};
use serde_json::json;

use crate::prepare::Recipe;
use crate::provenance::Account;

const TOOLS_PACKAGE: Sources =
    sources!["../../python/tools": "__init__.py", "_cli.py", "_dist_info.py"];
const DESCRIPTION: &str = "\
This is one wheel of a release. Install `rocm` from the same index or folder, and it brings the
wheels that belong together.

The licence files that came with these binaries are in `.dist-info/licenses`. There,
`rocwheel/LICENSE` covers only the code that the packager added. The bill of materials in
`.dist-info/sboms` says where each binary came from.
";

pub(super) fn all(
    plan: &Plan,
    accounts: &[Account],
    report: &Report,
    layout: &Layout,
    version: &Version,
    recipe: &Recipe,
) -> Vec<Wheel> {
    let checked = || plan.payloads.iter().zip(&report.packages);
    let wheel = |((payload, own), account): ((&Payload, &PackageReport), &Account)| {
        // A wheel with no host code takes its platform tag from the wheel that it builds on.
        let companions = checked().filter(|(other, _)| payload.builds_on(other));
        let tags = companions.map(|(_, report)| report).chain([own]);
        let derived = tags
            .filter_map(|report| report.platform_tag.as_deref())
            .next_back();
        let tag = match (&recipe.platform_tag, derived) {
            (Some(tag), _) => tag.clone(),
            (None, Some(tag)) if recipe.shape.as_therock => plain(tag),
            (None, tag) => tag.unwrap_or("any").to_owned(),
        };
        let below = |&index: &usize| payload.builds_on(&plan.payloads[index]);
        Wheel {
            built_on: (0..plan.payloads.len()).filter(below).collect(),
            ..binary_wheel(payload, own, account, &tag, &plan.release, layout, version)
        }
    };
    checked().zip(accounts).map(wheel).collect()
}

/// `manylinux_2_28_x86_64` becomes `linux_x86_64`.
fn plain(tag: &str) -> String {
    Manylinux::parse(tag).map_or(tag.to_owned(), |tag| format!("linux_{}", tag.cpu))
}

fn binary_wheel(
    payload: &Payload,
    report: &PackageReport,
    account: &Account,
    tag: &str,
    release: &Release,
    layout: &Layout,
    version: &Version,
) -> Wheel {
    let mut metadata = Metadata::new(&payload.distribution, version, summary(payload));
    metadata.description = DESCRIPTION.to_owned();
    metadata.licenses = account.licenses.clone();
    metadata.requires = match payload.role {
        Role::Core => Vec::new(),
        Role::Device => vec![release.distribution(Role::Libraries, None)],
        _ => vec![release.distribution(Role::Core, None)],
    };
    let manifest = &report.manifest;
    let mut members = vec![Member::text(
        manifest.path(&payload.dir).as_str(),
        manifest.to_json(),
    )];
    // A device wheel shares its folder, and uninstalling it must take nothing that others need.
    if !matches!(payload.role, Role::Device | Role::Devel) {
        members.push(Member::text(payload.dir.join("__init__.py").as_str(), ""));
    }
    if payload.role != Role::Device {
        members.extend(tools_package(
            payload,
            report,
            release,
            layout,
            &mut metadata,
        ));
    }
    let generated: Vec<_> = members.iter().map(|member| member.path.clone()).collect();
    let files = payload
        .files
        .iter()
        .filter(|(path, _)| !generated.iter().any(|own| own == path.as_str()));
    members.extend(files.map(|(path, file)| Member {
        path: path.to_string(),
        content: file.content.clone(),
        executable: file.executable,
    }));

    let folder = paths::parent(&payload.dir);
    for member in &mut members {
        member.path = paths::below(folder, &member.path)
            .unwrap_or(&member.path)
            .to_owned();
    }
    let mut wheel = metadata.wheel(tag, members);
    wheel.file_name = paths::join(folder, &wheel.file_name);
    wheel
}

fn summary(payload: &Payload) -> String {
    let what = match payload.role {
        Role::Libraries => "ROCm's math libraries",
        Role::Device => "The kernels of ROCm's math libraries",
        Role::Devel => "ROCm's headers, CMake packages and developer tools",
        Role::Profiler => "ROCm's profilers",
        Role::Core | Role::Other => "The HIP runtime and compilers of ROCm",
    };
    match &payload.family {
        Some(family) => format!("{what} for {}", text::list(&family.targets)),
        None => what.to_owned(),
    }
}

/// The Python package beside the payload, which has the console scripts. The names are TheRock's.
fn tools_package(
    payload: &Payload,
    report: &PackageReport,
    release: &Release,
    layout: &Layout,
    metadata: &mut Metadata,
) -> Vec<Member> {
    let package = match (&payload.family, payload.role, release.split) {
        (Some(family), Role::Libraries, Split::Family) => {
            format!("rocm_sdk_libraries_{}", family.name)
        }
        _ => names::package_dir(&payload.distribution),
    };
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
        metadata.scripts.push(ConsoleScript {
            command: command.to_owned(),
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
    let mut members = Member::sources(&package, TOOLS_PACKAGE);
    members.push(Member::text(format!("{package}/_tools.py"), table));
    members
}
