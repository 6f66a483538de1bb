use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use rocwheel_base::error::{Error, Result};
use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::text;
use rocwheel_model::names;
use rocwheel_wheel::release_of;

use super::{InputFlags, index, on_threads, output};
use crate::diff::{Change, Difference, KernelChange, Measures, Topic, diff, on};
use crate::subject::Subject;

/// Show what a release lost or gained; lost coverage exits 1
#[derive(Args)]
#[command(after_help = "Examples:
  rocwheel diff last-release dist
  rocwheel diff site/simple dist --allow lost-coverage:gfx900")]
pub struct Diff {
    /// The earlier release: anything that `check` takes
    old: PathBuf,

    /// The later one
    new: PathBuf,

    #[command(flatten)]
    input: InputFlags,
}

impl Diff {
    pub fn run(self, native_module: &Path, json: bool) -> Result<bool> {
        let difference = on_threads(self.input.jobs, || {
            Ok(diff(
                &self.load(&self.old, native_module)?,
                &self.load(&self.new, native_module)?,
                &self.input.waivers,
            ))
        })?;
        let is_covered = !difference.findings.iter().any(Finding::is_blocking);
        if json {
            output::json(is_covered, &difference);
        } else {
            let is_accepted = |f: &Finding| f.waived && f.code == Code::LostCoverage;
            let verdict = match difference.findings.iter().any(is_accepted) {
                _ if !is_covered => "Coverage was lost.",
                true => "Only coverage that --allow accepts was lost.",
                false if difference.findings.iter().any(|f| f.code == Code::LeftOut) => {
                    "Only what --only leaves out was lost."
                }
                false => "No coverage was lost.",
            };
            let findings = output::findings(&difference.findings);
            output::print(&format!(
                "{}\n{}{findings}{verdict}\n",
                packages(&difference),
                changes(&difference.changes, &difference.kernels)
            ));
        }
        Ok(is_covered)
    }

    fn load(&self, path: &Path, native_module: &Path) -> Result<Subject> {
        let (paths, _) = index::resolve(&[path.to_owned()])?;
        let subject = Subject::load(&paths, &self.input.recipe(native_module))?;
        // Otherwise a damaged wheel would be reported as a lost one.
        let findings = subject.trees.iter().flat_map(|tree| &tree.findings);
        let damaged = findings.filter(|f| matches!(f.code, Code::BadZip | Code::BadMetadata));
        let mut unread = damaged.cloned().chain(subject.unread());
        if let Some(finding) = unread.find(Finding::is_blocking) {
            return Err(Error::new(&finding.file, &finding.cause, &finding.remedy));
        }
        // Wheels left over from an earlier build would hide what the later one has lost.
        let packages = subject.trees.iter().flat_map(|tree| &tree.packages);
        let rocm = packages.filter(|package| names::is_rocm(&package.name));
        let versions = rocm.filter_map(|package| package.version.as_ref()?.parse().ok());
        let versions = BTreeSet::from_iter(versions.map(|version| release_of(&version)));
        if versions.len() > 1 {
            let cause = format!(
                "it has wheels of several versions: {}",
                text::list(versions)
            );
            return Err(Error::new(
                path.display(),
                cause,
                "Keep one release in each folder.",
            ));
        }
        Ok(subject)
    }
}

fn packages(difference: &Difference) -> String {
    let mut rows = vec![
        ["Package", "Download", "Installed", "Needs"]
            .map(String::from)
            .to_vec(),
    ];
    for package in &difference.packages {
        let cell = |measure: fn(&Measures) -> Option<String>| {
            let sides = [&package.old, &package.new];
            match sides.map(|side| side.as_ref().and_then(measure).unwrap_or("-".to_owned())) {
                [old, new] if old == new => new,
                [old, new] => format!("{old} -> {new}"),
            }
        };
        rows.push(vec![
            package.name.clone() + &on(package.system),
            cell(|measures| measures.size.map(text::size)),
            cell(|measures| Some(text::size(measures.installed_size))),
            cell(|measures| measures.platform_tag.clone()),
        ]);
    }
    output::table(&rows)
}

pub(super) fn changes(changes: &[Change], kernels: &[KernelChange]) -> String {
    let mut lines = String::new();
    for change in changes {
        let topic = match change.topic {
            Topic::Targets | Topic::Coverage => "GPUs",
            Topic::Libraries => "libraries",
            Topic::KernelFiles => "kernel files",
            Topic::Programs => "programs",
            Topic::DeviceLibraries => "device libraries",
            Topic::Symbols => "symbols",
            Topic::Dependencies => "dependencies",
        };
        let owner = if change.library.is_empty() {
            "The release"
        } else {
            &change.library
        };
        for (verb, names) in [("lost", &change.lost), ("gained", &change.gained)] {
            if !names.is_empty() {
                let line = format!(
                    "{owner} {verb} {topic}{}: {}",
                    on(change.system),
                    text::sample(names, 4)
                );
                let _ = writeln!(lines, "{}", output::inert(&line));
            }
        }
    }
    for kernels in kernels {
        let (library, gpu) = (output::inert(&kernels.library), &kernels.target);
        let _ = writeln!(
            lines,
            "{library} kernels for {gpu}{}: {} lost, {} gained",
            on(kernels.system),
            kernels.lost,
            kernels.gained
        );
    }
    if lines.is_empty() {
        lines
    } else {
        lines + "\n"
    }
}
