//! Kernels: looks where each library will look, from where it will be installed, for each GPU.

mod embedded;
mod miopen;
mod tensile;

use rocwheel_base::finding::Code;
use rocwheel_base::paths;
use rocwheel_base::paths::in_prefix;
use rocwheel_binary::device::TargetId;
use rocwheel_model::layout::{KernelFormat, Kernels, Os, Pattern, Role};

use super::{Checker, Coverage, Status};
use crate::facts::Carried;

/// A library with a kernel database.
struct Owner<'a> {
    path: &'a str,
    short_name: &'a str,
    binary: Carried<'a>,
    rules: &'a Kernels,
    /// The folder that it will use or, if none exists, the one that it should have.
    folder: String,
}

/// A GPU as it usually runs: where it has a choice, xnack is off.
fn usual_device(gpu: &str) -> TargetId {
    TargetId {
        xnack: Some(false),
        ..TargetId::parse(gpu)
    }
}

impl<'a> Checker<'a> {
    pub(super) fn check_kernels(&mut self) {
        let tree = self.tree;
        let targets: Vec<_> = tree.packages.iter().map(|p| tree.targets_of(p)).collect();
        for (path, binary) in tree.carriers() {
            let targets = &targets[tree.files[path].package];
            self.check_embedded(path, binary, targets);
            let Some(owner) = self.owner(path, binary) else {
                continue;
            };
            let variable = owner.rules.windows.variable.clone();
            let is_windows = self.layout.os == Os::Windows;
            if let Some(library) = self.public_library(path) {
                library.kernels = tree.has_folder(&owner.folder).then(|| owner.folder.clone());
                library.kernels_variable = variable.filter(|_| is_windows);
            }
            for gpu in targets {
                let status = match owner.rules.format {
                    KernelFormat::Tensile | KernelFormat::TensileLite => {
                        self.check_tensile(&owner, gpu)
                    }
                    KernelFormat::Miopen => self.check_miopen(&owner, gpu),
                    KernelFormat::Opaque => self.leave_unchecked(&owner, gpu),
                };
                self.cover(path, gpu, status);
            }
        }
    }

    /// Without this, a library that went missing would only take its row out of the table.
    pub(super) fn check_orphaned_kernels(&mut self) {
        for (path, file) in &self.tree.files {
            let package = &self.report.packages[file.package];
            if package.manifest.role == Role::Libraries
                && let Some((name, _)) = self.layout.kernel_owner(in_prefix(path))
                && !package.manifest.libraries.contains_key(name)
            {
                let cause = format!("it has the kernels of {name}, but not the library");
                let remedy = "Add the library to the input, or leave its kernels out.";
                self.add(Code::OrphanedKernels.at(package.dir.clone(), cause, remedy));
            }
        }
    }

    fn owner(&self, path: &'a str, binary: Carried<'a>) -> Option<Owner<'a>> {
        let short_name = self.short_name(path)?;
        let rules = self.layout.libraries[short_name].kernels.as_ref()?;
        let places = rules
            .search
            .iter()
            .flat_map(|entry| places_named(entry, binary));
        let exists = |folder: &str| self.tree.has_folder(folder);
        let folders: Vec<_> =
            (places.filter_map(|p| paths::follow(paths::parent(path), p, exists))).collect();
        let is_its_own = |folder: &&String| {
            let mut homes =
                (rules.folders.iter()).filter_map(|f| paths::resolve(paths::parent(path), f));
            homes.any(|home| paths::below(&home, folder).is_some())
        };
        let found = folders.iter().find(|folder| exists(folder));
        let folder = found
            .or(folders.iter().find(is_its_own))
            .or(folders.last())?;
        Some(Owner {
            path,
            short_name,
            binary,
            rules,
            folder: folder.clone(),
        })
    }

    fn leave_unchecked(&mut self, owner: &Owner, gpu: &str) -> Status {
        if self.layout.excludes(owner.short_name, gpu) {
            return Status::Unsupported;
        }
        let cause = format!(
            "rocwheel cannot read the kernel database of {}",
            owner.short_name
        );
        self.add(Code::UncheckedKernels.at(&owner.folder, cause, "Test it on a GPU."));
        Status::Unchecked
    }

    fn cover(&mut self, path: &str, gpu: &str, status: Status) {
        let package = self.tree.package_of(path);
        if package.role == Role::Libraries {
            self.report.coverage.push(Coverage {
                package: package.name.clone(),
                library: self
                    .short_name(path)
                    .unwrap_or(paths::file_name(path))
                    .to_owned(),
                target: gpu.to_owned(),
                status,
            });
        }
    }
}

/// A search entry with a `*` is a path that only some builds have, and those that do spell it out.
fn places_named<'a>(entry: &'a str, binary: Carried<'a>) -> Vec<&'a str> {
    if !entry.contains('*') {
        return vec![entry];
    }
    let pattern = Pattern::try_from(entry.to_owned()).ok();
    let mentions = binary.mentions.iter().map(|text| text.trim_matches('/'));
    let matching = mentions.filter(|text| pattern.as_ref().is_some_and(|p| p.matches(text)));
    matching.collect()
}
