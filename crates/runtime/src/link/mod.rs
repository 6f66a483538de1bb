//! `rocm-sdk link`: makes an environment's frameworks find the SDK, and edits none of their files.
//!
//! It puts three files beside the SDK: a table, a hook that preloads what the table lists, and a
//! `.pth` file with which Python starts the hook.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rocwheel_base::error::{At, Error, Result};
use rocwheel_base::finding::{Code, Finding, Severity};
use rocwheel_base::text;
use rocwheel_check::frameworks::{Link, Links};
use rocwheel_wheel::Staging;
use serde::Serialize;

use crate::smoke::python::{self, Python};
use crate::smoke::sdk::Sdk;

const HOOK: &str = include_str!("../../../../python/link/_rocm_sdk_link.py");

#[derive(Serialize)]
pub struct Linked {
    pub site_packages: PathBuf,
    pub linked: Vec<Link>,
    /// What a link cannot mend.
    pub findings: Vec<Finding>,
}

/// Replaces whatever was linked before.
pub fn link(executable: &Path) -> Result<Linked> {
    let sdk = Sdk::find(&Python::describe(executable)?)?;
    if sdk.request([]).is_none() {
        let remedy = sdk.pip.install([format!("rocm=={}", sdk.version)]);
        return Err(Error::new(
            sdk.site.display(),
            "it has no rocm_sdk to load libraries with",
            remedy,
        ));
    }
    let (mut linked, mut findings) = (Vec::new(), Vec::new());
    for framework in sdk.frameworks(&[])? {
        let is_mended = |f: &Finding| f.code == Code::UnlinkedLibrary && framework.link.is_some();
        let faults = framework.findings.iter();
        findings.extend(
            faults
                .filter(|f| f.severity <= Severity::Warning && !is_mended(f))
                .cloned(),
        );
        linked.extend(framework.link);
    }
    findings.sort();
    if linked.is_empty() {
        remove(&sdk.site)?;
    } else {
        write(&sdk.site, &linked)?;
        confirm(executable, &sdk.site)?;
    }
    Ok(Linked {
        site_packages: sdk.site,
        linked,
        findings,
    })
}

/// Returns the files that it removed. It needs no SDK, which may be gone.
pub fn undo(executable: &Path) -> Result<Vec<PathBuf>> {
    let folders = Python::describe(executable)?.path;
    let removed = folders
        .iter()
        .filter(|folder| folder.is_dir())
        .map(|folder| remove(folder));
    Ok(removed.collect::<Result<Vec<_>>>()?.concat())
}

fn write(site: &Path, linked: &[Link]) -> Result<()> {
    let table = serde_json::to_string_pretty(&Links::new(linked.to_vec()));
    let table = table.map_err(io::Error::other).at(site)? + "\n";
    // A module's name is ASCII letters, digits, `_` and `.`, so quotes make it a string.
    let modules = BTreeSet::from_iter(linked.iter().flat_map(|link| &link.modules));
    let modules = text::list(modules.iter().map(|module| format!("'{module}'")));
    let start = format!("import {0}; {0}.watch({modules})\n", Links::STEM);
    let files = [("json", &*table), ("py", HOOK), ("pth", &start)];
    let files = files.map(|(ending, text)| (format!("{}.{ending}", Links::STEM), text));

    let staging = Staging::new(site).map_err(|error| as_owner(error, site))?;
    for (name, text) in &files {
        fs::write(staging.partial(name), text).at(staging.final_path(name))?;
    }
    staging.publish(files.iter().map(|(name, _)| name.as_str()))
}

/// Python reads no `.pth` file in a folder that it knows only from `PYTHONPATH`.
fn confirm(executable: &Path, site: &Path) -> Result<()> {
    if python::ask(executable, include_str!("confirm.py"), &[])? {
        return Ok(());
    }
    remove(site)?;
    Err(Error::new(
        site.display(),
        "Python does not read this folder's .pth files, so nothing can be linked there",
        "Install into a virtual environment, or start your program with `rocm-sdk run --`.",
    ))
}

fn remove(site: &Path) -> Result<Vec<PathBuf>> {
    // The first would fail at every start without the second.
    let own = ["pth", "py", "json"].map(|ending| site.join(Links::STEM).with_extension(ending));
    let compiled = fs::read_dir(site.join("__pycache__"))
        .into_iter()
        .flatten()
        .flatten();
    let is_hooks = |name: &str| name.split('.').next() == Some(Links::STEM);
    let compiled = compiled.filter(|file| is_hooks(&file.file_name().to_string_lossy()));
    let files = own.into_iter().chain(compiled.map(|file| file.path()));
    let files = Vec::from_iter(files.filter(|file| file.exists()));
    for file in &files {
        fs::remove_file(file)
            .at(file)
            .map_err(|error| as_owner(error, site))?;
    }
    if !files.is_empty() {
        // This fails, as it should, if other modules are compiled there.
        let _ = fs::remove_dir(site.join("__pycache__"));
    }
    Ok(files)
}

fn as_owner(error: Error, site: &Path) -> Error {
    let remedy = "Run this as the owner of the environment. Until then, `rocm-sdk run --` starts a program with the libraries in reach.";
    let cause = error.explanation().map(|explained| explained.cause.clone());
    cause.map_or(error, |cause| Error::new(site.display(), cause, remedy))
}
