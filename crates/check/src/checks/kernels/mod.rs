//! Kernels: looks where each library will look, from where it will be installed, for each GPU.

mod embedded;
mod miopen;
mod tensile;

use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::paths::SitePath;
use rocwheel_binary::device::TargetId;
use rocwheel_model::layout::{KernelFormat, Kernels, Role};

use super::{Checker, Coverage, Status};
use crate::facts::AnyBinary;
use crate::kernel_folder;

/// A library with a kernel database.
struct Owner<'a> {
    path: &'a SitePath,
    short_name: &'a str,
    binary: AnyBinary<'a>,
    rules: &'a Kernels,
    /// The folder that it will use or, if none exists, the one that it should have.
    folder: SitePath,
}

/// A GPU as it usually runs: where it has a choice, xnack is off.
pub fn usual_device(gpu: &str) -> TargetId {
    TargetId {
        xnack: Some(false),
        ..TargetId::parse(gpu)
    }
}

impl<'a> Checker<'a> {
    pub(super) fn check_kernels(&mut self) {
        let tree = self.tree;
        let targets: Vec<_> = tree.packages.iter().map(|p| tree.targets_of(p)).collect();
        for (path, binary) in tree.all_binaries() {
            let targets = &targets[tree.files[path].package];
            self.check_embedded(path, binary, targets);
            let Some(owner) = self.owner(path, binary) else {
                continue;
            };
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
                && let Some((name, _)) = self.layout.kernel_owner(&path.in_prefix())
                && !package.manifest.libraries.contains_key(name)
            {
                let cause = format!("it has the kernels of {name}, but not the library");
                let remedy = "Add the library to the input, or leave its kernels out.";
                self.add(Code::OrphanedKernels.at(package.dir.clone(), cause, remedy));
            }
        }
    }

    fn owner(&self, path: &'a SitePath, binary: AnyBinary<'a>) -> Option<Owner<'a>> {
        let short_name = self.short_name(path)?;
        let rules = self.layout.libraries[short_name].kernels.as_ref()?;
        let folder = kernel_folder::of(self.tree, path, binary, rules)?;
        Some(Owner {
            path,
            short_name,
            binary,
            rules,
            folder,
        })
    }

    /// Reports, as a warning, that a library has nothing for a GPU that it may lack.
    fn add_gap(&mut self, finding: Finding, library: &str, gpu: &str) -> Status {
        self.add(Finding {
            remedy: format!(
                "Not every ROCm builds {library} for {gpu}, and the other libraries work without it. To have it, pack one that does."
            ),
            ..finding.as_warning()
        });
        Status::Unsupported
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

    fn cover(&mut self, path: &SitePath, gpu: &str, status: Status) {
        let package = self.tree.package_of(path);
        if package.role == Role::Libraries {
            self.report.coverage.push(Coverage {
                package: package.name.clone(),
                library: self.short_name(path).unwrap_or(path.file_name()).to_owned(),
                target: gpu.to_owned(),
                status,
            });
        }
    }
}
