//! Adds to each checked payload what makes it a wheel: metadata, its manifest, console scripts.

use pep440_rs::Version;
use rocwheel_base::paths;
use rocwheel_base::text;
use rocwheel_check::{PackageReport, Report};
use rocwheel_model::layout::{Layout, Manylinux, Role};
use rocwheel_pack::plan::{Payload, Plan};
use rocwheel_wheel::{Member, Metadata, Wheel};

use super::tools;
use crate::prepare::Recipe;
use crate::provenance::Account;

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
            ..binary_wheel(payload, own, account, &tag, plan, layout, version)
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
    plan: &Plan,
    layout: &Layout,
    version: &Version,
) -> Wheel {
    let release = &plan.release;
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
        members.extend(tools::members(payload, report, plan, layout, &mut metadata));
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
