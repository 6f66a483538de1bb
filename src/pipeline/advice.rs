//! What is worth saying about a finished build, though none of it makes the wheels unsound.

use std::fs;
use std::path::Path;

use rocwheel_base::error::Result;
use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::text;
use rocwheel_check::facts::GpuCode;
use rocwheel_check::tree::Tree;
use rocwheel_check::{PackageReport, Report};
use rocwheel_model::layout::{Layout, Os, Role};
use rocwheel_pack::plan::{Plan, entry_processor, may_be_compressed};
use rocwheel_wheel::FileName;
use rocwheel_wheel::cache::Cache;

use super::{Built, Output};

/// PyPI's limit for a file, after it has been raised as far as it goes.
const PYPI_MAX_SIZE: u64 = 1 << 30;
const PYPI_DEFAULT_SIZE: u64 = 100 << 20;

pub(super) fn on(built: &Built, out: &Path, layout: &Layout) -> Vec<Finding> {
    let mut findings = stale_output(out, &built.wheels);
    findings.extend(built.wheels.iter().filter_map(too_large_for_pypi));
    findings.extend(missing_preloads(&built.report, layout));
    findings.extend(built.report.defective_unpacker());
    findings
}

/// What `--compress-kernels` would save in each wheel, if that is much and the runtime allows it.
pub(super) fn savings(
    plan: &Plan,
    tree: &Tree,
    layout: &Layout,
    cache: &Cache,
) -> Result<Vec<Finding>> {
    const MUCH: u64 = 50_000_000;
    let is_found_when_compressed = |code: &GpuCode| {
        code.label.is_some()
            || (code.built_for.as_ref()).is_some_and(|bare| entry_processor(bare, layout).is_ok())
    };
    let mut findings = Vec::new();
    for payload in &plan.payloads {
        let code = payload.files.keys().flat_map(|path| {
            let facts = &tree.files[path].facts;
            let mut bundles = facts.bundles();
            bundles.retain(|bundle| bundle.iter().all(is_found_when_compressed));
            if !bundles.is_empty()
                && !may_be_compressed(payload.role, path, facts.host().is_some(), layout)
            {
                bundles.clear();
            }
            bundles.into_iter().flatten()
        });
        let plain: u64 = (code
            .filter(|code| !code.is_compressed)
            .map(|code| code.size))
        .sum();
        if plain >= MUCH {
            // docs/performance.md has the measurements behind the two shares.
            let [installed, download] = [plain * 6 / 7, plain / 9].map(roughly);
            let cause = format!(
                "{} has {} of plain GPU code; compressing it would save about {installed} installed, \
                 and {download} of the download",
                payload.distribution,
                text::size(plain),
            );
            findings.push(Code::Compressible.at(&payload.dir, cause, "Pass --compress-kernels."));
        }
    }
    if !findings.is_empty() && plan.lacks_decompressor(layout, cache)?.is_some() {
        findings.clear();
    }
    Ok(findings)
}

/// In megabytes, to two digits.
fn roughly(bytes: u64) -> String {
    let megabytes = bytes / 1_000_000;
    let unit = 10_u64.pow(megabytes.max(1).ilog10().saturating_sub(1));
    format!("{} MB", megabytes / unit * unit)
}

/// Other builds of the same distributions, which an installer may prefer to these.
fn stale_output(out: &Path, outputs: &[Output]) -> Vec<Finding> {
    fn name_and_system(file: &str) -> Option<(&str, bool)> {
        let named = FileName::parse(file)?;
        Some((named.distribution, named.os() == Some(Os::Windows)))
    }
    let listing = fs::read_dir(out).into_iter().flatten().flatten();
    let paths = listing.map(|entry| entry.path());
    let stale = paths
        .filter(|path| rocwheel_wheel::is_distribution(path))
        .filter_map(|path| {
            let name = path.file_name()?.to_str()?;
            let taken = name_and_system(name)?;
            let replacement = outputs
                .iter()
                .find(|output| name_and_system(&output.file) == Some(taken));
            let replacement = &replacement.filter(|output| output.file != name)?.file;
            let cause =
                format!("it is from an earlier build, and pip may prefer it to {replacement}");
            Some(Code::StaleOutput.at(path.display(), cause, "Remove it, or use another --out."))
        });
    stale.collect()
}

fn too_large_for_pypi(output: &Output) -> Option<Finding> {
    let size = output.size?;
    let cause = if size > PYPI_MAX_SIZE {
        "PyPI takes no file over 1 GiB"
    } else if output.installed_size > 64 << 20 && output.installed_size > size * 50 {
        "PyPI takes no large file that is compressed more than 50 times"
    } else if size > PYPI_DEFAULT_SIZE {
        "PyPI takes a file over 100 MiB only once the project's limit has been raised"
    } else {
        return None;
    };
    Some(Code::TooLargeForPypi.at(&output.file, cause, "Any other index will take it."))
}

fn missing_preloads(report: &Report, layout: &Layout) -> Vec<Finding> {
    let with_role = |role| {
        report
            .packages
            .iter()
            .filter(move |p| p.manifest.role == role)
    };
    let whole = with_role(Role::Libraries).filter(|package| package.manifest.only.is_empty());
    let findings = whole.filter_map(|package| {
        let is_present = |name: &&String| {
            let mut both = with_role(Role::Core).chain([package]);
            both.any(|PackageReport { manifest, .. }| {
                manifest.libraries.contains_key(*name)
                    || manifest.driver_libraries.contains_key(*name)
            })
        };
        let lacking = text::list(
            layout
                .pytorch_preloads
                .iter()
                .filter(|name| !is_present(name)),
        );
        (!lacking.is_empty()).then(|| {
            Code::MissingPreload.at(
                &package.dir,
                format!("TheRock's PyTorch preloads libraries that these wheels lack: {lacking}"),
                "To use that PyTorch, name AMD's wheels as an INPUT before your own.",
            )
        })
    });
    findings.collect()
}
