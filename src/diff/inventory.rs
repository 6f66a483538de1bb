//! All that one side of a comparison offers.

use std::collections::{BTreeMap, BTreeSet};
use std::slice;

use rocwheel_base::paths::{self, SitePath};
use rocwheel_binary::device::gpu_in_name;
use rocwheel_check::Status;
use rocwheel_check::facts::{Facts, KernelId};
use rocwheel_check::tree::Tree;
use rocwheel_model::formats::FORMATS;
use rocwheel_model::layout::{Layout, Os, Role};
use rocwheel_model::names;

use super::{Measures, Topic};
use crate::inspect::part_name;
use crate::subject::Subject;
use rocwheel_check::tree::File;
use rocwheel_model::own_files::is_gap_record;

#[derive(Default)]
pub(super) struct Inventory {
    pub sets: BTreeMap<(Topic, String), BTreeSet<String>>,
    pub kernels: BTreeMap<(String, String), BTreeSet<KernelId>>,
    pub packages: BTreeMap<String, Measures>,
    /// The libraries of `--only`, if it was built with that.
    pub only: BTreeSet<String>,
}

impl Inventory {
    pub fn of(subject: &Subject, system: Option<Os>) -> Self {
        let mut inventory = Self::default();
        let trees = subject.trees.iter();
        for tree in trees.filter(|tree| system.is_none() || tree.os() == system) {
            inventory.only.extend(tree.only.iter().cloned());
            inventory.add_tree(tree, &subject.layout);
            inventory.add_files(tree, &tree.layout(&subject.layout));
        }
        inventory
    }

    fn add_tree(&mut self, tree: &Tree, layout: &Layout) {
        let report = rocwheel_check::trees(slice::from_ref(tree), layout, &[]);
        for cell in report
            .coverage
            .iter()
            .filter(|cell| cell.status <= Status::Unchecked)
        {
            self.add(Topic::Coverage, &cell.library, [cell.target.clone()]);
        }
        let judged: BTreeSet<_> = report
            .coverage
            .iter()
            .map(|c| (&c.package, &c.library))
            .collect();
        for ((index, package), report) in tree.packages.iter().enumerate().zip(&report.packages) {
            let files = || tree.files.values().filter(|file| file.package == index);
            let measures = Measures {
                platform_tag: report.platform_tag.clone(),
                installed_size: files().map(|file| file.size).sum(),
                size: files().map(|file| file.stored_size).sum(),
            };
            self.packages
                .insert(names::normalized(&package.name), measures);
            self.add(
                Topic::Libraries,
                "",
                report.manifest.libraries.keys().cloned(),
            );
            // A library with no kernels of its own covers all the GPUs of its wheel.
            for library in report.manifest.libraries.keys() {
                if package.role == Role::Libraries && !judged.contains(&(&package.name, library)) {
                    self.add(Topic::Coverage, library, tree.targets_of(package));
                }
            }
            self.add(
                Topic::Targets,
                "",
                package.family.iter().flat_map(|f| f.targets.clone()),
            );
        }
    }

    fn add_files(&mut self, tree: &Tree, layout: &Layout) {
        for (path, file) in &tree.files {
            let (library, name) = (part_name(path, file, layout), paths::file_name(path));
            let needed = file.facts.needed(layout);
            if is_gap_record(name) || file.facts.is_forwarder() {
                continue;
            }
            if is_program(path, file, layout) {
                self.add(Topic::Programs, "", [program_name(name)]);
            } else if layout.compiler.device_libraries.matches(&path.in_prefix()) {
                self.add(Topic::DeviceLibraries, "", [name.to_owned()]);
            } else if let Some(needed) = needed.filter(|_| layout.libraries.contains_key(&library))
            {
                self.add(Topic::Symbols, &library, file.facts.exported());
                self.add(Topic::Dependencies, &library, needed);
            } else if layout.kernel_owner(&path.in_prefix()).is_some()
                || matches!(*file.facts, Facts::Kpack(_))
            {
                // A file that is named for no GPU is listed under each, so that its loss in one family shows.
                let gpus = match layout.gpu_of(&path.in_prefix()) {
                    Some(gpu) => vec![gpu.to_owned()],
                    None => tree.targets_of(tree.package_of(path)),
                };
                let names = gpus
                    .iter()
                    .map(|gpu| paths::join(gpu, FORMATS.uncompressed(name)));
                self.add(Topic::KernelFiles, library.trim_end_matches('/'), names);
            }
            if let (Facts::Device(codes), Some(gpu)) =
                (&*file.facts, gpu_in_name(&path.in_prefix()))
            {
                let kernels = self.kernels.entry((library, gpu.to_owned())).or_default();
                kernels.extend(codes.iter().flat_map(|code| code.kernels()));
            }
        }
    }

    fn add(&mut self, topic: Topic, library: &str, names: impl IntoIterator<Item = String>) {
        self.sets
            .entry((topic, library.to_owned()))
            .or_default()
            .extend(names);
    }

    pub fn set(&self, topic: Topic, library: &str) -> BTreeSet<String> {
        self.sets
            .get(&(topic, library.to_owned()))
            .cloned()
            .unwrap_or_default()
    }
}

fn is_program(path: &SitePath, file: &File, layout: &Layout) -> bool {
    let linkage = file.facts.host().map(|binary| &binary.linkage);
    linkage.is_some_and(|linkage| linkage.is_program && linkage.soname.is_none())
        || path.to_lowercase().ends_with(".exe")
        || layout.tools.matches(&path.in_prefix())
        || layout.compiler.clang.matches(&path.in_prefix())
}

/// `clang-21` and `clang.exe` are `clang`, so that a newer version is no loss.
fn program_name(file_name: &str) -> String {
    let name = file_name.trim_end_matches(".exe");
    let versioned = name
        .rsplit_once('-')
        .filter(|(_, version)| version.parse::<u32>().is_ok());
    versioned.map_or(name, |(name, _)| name).to_owned()
}
