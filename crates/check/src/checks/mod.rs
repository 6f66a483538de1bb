//! Proves, with no GPU and without running anything, that a tree's libraries will load and find
//! their kernels.

pub mod devel;
mod files;
mod host;
mod kernels;
mod manifest;

use std::path::Path;

use rocwheel_base::error::Result;
use rocwheel_base::finding::{Finding, Waiver, apply_waivers};
use rocwheel_base::paths::{self, SitePath};
use rocwheel_model::layout::Layout;
use rocwheel_model::manifest::Manifest;

use crate::facts::Facts;
use crate::loading::Processes;
use crate::manifests;
use crate::tree::Tree;
use crate::{Coverage, PackageReport, Report, Status};
pub use kernels::usual_device;

/// Checks the ROCm wheels in a site-packages folder, with the waivers and the layout that they
/// record. Returns their tree and that layout too.
pub fn installed(site: &Path) -> Result<(Report, Tree, Layout)> {
    let mut layout = Layout::builtin();
    let tree = Tree::of_environment(site, &mut layout)?;
    let report = trees(std::slice::from_ref(&tree), &layout, &[]);
    Ok((report, tree, layout))
}

/// Checks each tree. A waiver in `waivers` that matches nothing is a warning; one that a manifest
/// records is not.
pub fn trees(trees: &[Tree], layout: &Layout, waivers: &[Waiver]) -> Report {
    let mut report = Report::default();
    for tree in trees {
        let layout = tree.layout(layout);
        let processes = Processes::of(tree, &layout);
        let manifests = manifests::derive(tree, &layout, &processes);
        let mut checker = Checker::new(tree, &layout, manifests);
        checker.check_files();
        checker.check_host_code(&processes);
        checker.check_kernels();
        checker.check_orphaned_kernels();
        checker.check_devel();
        checker.check_manifests();
        let mut part = checker.report;
        apply_waivers(&mut part.findings, &tree.waivers());
        report.packages.extend(part.packages);
        report.coverage.extend(part.coverage);
        report.findings.extend(part.findings);
    }
    report.extend(Vec::new(), waivers);
    for package in &mut report.packages {
        let is_own = |f: &&Finding| {
            f.file == package.dir.as_str() || paths::below(&package.dir, &f.file).is_some()
        };
        let own = || report.findings.iter().filter(is_own);
        let used = waivers
            .iter()
            .filter(|waiver| own().any(|f| waiver.covers(f)));
        package.manifest.waivers = used.cloned().collect();
    }
    report
}

/// Collects the findings about one tree. Each check is a method, in the file for its subject.
struct Checker<'a> {
    tree: &'a Tree,
    layout: &'a Layout,
    /// Its packages are in the tree's order.
    report: Report,
}

impl<'a> Checker<'a> {
    fn new(tree: &'a Tree, layout: &'a Layout, manifests: Vec<Manifest>) -> Self {
        let packages = tree
            .packages
            .iter()
            .zip(manifests)
            .map(|(package, manifest)| PackageReport {
                name: package.name.clone(),
                version: package.version.clone(),
                dir: package.dir.clone(),
                platform_tag: None,
                foreign_bytes: 0,
                manifest,
            });
        let report = Report {
            packages: packages.collect(),
            findings: tree.findings.clone(),
            ..Report::default()
        };
        Self {
            tree,
            layout,
            report,
        }
    }

    fn add(&mut self, finding: Finding) {
        self.report.findings.push(finding);
    }

    fn package_report(&mut self, path: &SitePath) -> &mut PackageReport {
        &mut self.report.packages[self.tree.files[path].package]
    }

    /// The short name of the public library that a file is.
    fn short_name(&self, path: &SitePath) -> Option<&'a str> {
        let is_forwarder = self.tree.facts(path).is_some_and(Facts::is_forwarder);
        self.layout
            .public_library_at(path)
            .filter(|_| !is_forwarder)
    }

    /// How to supply a file that is not there.
    fn remedy_for(&self, file_name: &str, otherwise: &str) -> String {
        match self.tree.unpacked.get(file_name) {
            Some(origin) => format!(
                "The input has it as {}, but no wheel takes it: give it a rule in a layout (--layout).",
                origin.display()
            ),
            None => otherwise.to_owned(),
        }
    }
}
