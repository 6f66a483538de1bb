//! A guest is a distribution that is not one of ROCm's own. Only those that use ROCm are judged,
//! but any may be a part of one that does.

mod binary;
mod installed;
mod preloads;
mod wheel;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};

use rocwheel_base::finding::Finding;
use rocwheel_base::paths::{self, SitePath};
use rocwheel_model::frameworks::FRAMEWORKS;
use rocwheel_model::layout::{Layout, Os};
use rocwheel_model::names;
use rocwheel_wheel::Requirement;

pub use binary::Binary;
pub use preloads::Preloads;

#[derive(Default)]
pub struct Guest {
    pub name: String,
    pub version: String,
    /// `None` for a wheel that is not installed.
    pub(super) dist_info: Option<PathBuf>,
    pub(super) os: Option<Os>,
    pub(super) requires: Vec<Requirement>,
    pub(super) files: BTreeMap<SitePath, Listed>,
    /// Left unread if it is installed and has nothing to do with ROCm.
    pub(super) binaries: BTreeMap<SitePath, Binary>,
    pub(super) preloads: Preloads,
    /// It is PyTorch, and its version file names a HIP.
    pub(super) names_hip: bool,
    /// What was found wrong while it was read.
    pub(super) findings: Vec<Finding>,
}

/// A file as its distribution lists it.
#[derive(Default)]
pub(super) struct Listed {
    pub size: Option<u64>,
    /// Known only in a wheel.
    pub sha256: Option<[u8; 32]>,
    /// Another guest has installed its own library over it.
    pub is_replaced: bool,
}

impl fmt::Display for Guest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.name, self.version)
    }
}

impl Guest {
    /// The folder that it is installed in.
    pub(super) fn site(&self) -> Option<&Path> {
        self.dist_info.as_ref()?.parent()
    }

    pub(super) fn is_installed(&self) -> bool {
        self.dist_info.is_some()
    }

    /// This is all there is to go by once its binaries are damaged or overwritten.
    pub(super) fn is_named_for_rocm(&self) -> bool {
        self.to_string().to_lowercase().contains("rocm")
    }

    pub(super) fn is_part_of_pytorch(&self) -> bool {
        (FRAMEWORKS.pytorch.parts).matches(&names::normalized(&self.name))
    }

    pub(super) fn is_pytorch(&self) -> bool {
        names::same(&self.name, &FRAMEWORKS.pytorch.name)
    }

    /// The libraries that its binaries link to, each with a binary that does.
    pub(super) fn needs(&self) -> impl Iterator<Item = (&SitePath, &str)> {
        let binaries = self.binaries.iter();
        binaries.flat_map(|(path, binary)| binary.needed().map(move |name| (path, name)))
    }

    /// Whether it is a framework: whether it cannot do its job without ROCm.
    pub(super) fn uses_rocm(&self, layout: &Layout) -> bool {
        !self.preloads.required.is_empty()
            || self.needs().any(|(_, name)| is_rocm_library(name, layout))
            || self.binaries.values().any(Binary::has_gpu_code)
            || (self.is_pytorch() && (self.names_hip || self.is_named_for_rocm()))
    }

    /// Its own binary that answers to a needed name.
    pub(super) fn library(&self, name: &str) -> Option<&Binary> {
        let mut binaries = self.binaries.iter();
        let found = binaries.find(|(path, binary)| binary.answers_to(path, name));
        found.map(|(_, binary)| binary)
    }

    pub(super) fn requirements<'a>(
        &'a self,
        name: &'a str,
    ) -> impl Iterator<Item = &'a Requirement> {
        (self.requires.iter()).filter(move |each| names::same(&each.name, name))
    }

    pub(super) fn requires_always(&self, name: &str) -> bool {
        self.requirements(name).any(|each| !each.is_optional())
    }

    /// The versions that it wants of a distribution, if none of its requirements admits this one.
    pub(super) fn refusal_of<'a>(&'a self, name: &'a str, version: &str) -> Option<&'a str> {
        let first = self.requirements(name).next()?;
        let mut all = self.requirements(name);
        (all.all(|each| each.refuses(version))).then_some(&first.versions)
    }

    /// The further wheels that hold its code for a GPU, if it has an extra that names them.
    pub(super) fn kernel_wheels(&self, gpu: &str) -> Vec<String> {
        let extra = device_extra(gpu);
        let in_extra = self.requires.iter().filter(|each| each.is_in_extra(&extra));
        let wheels = in_extra.map(|each| names::normalized(&each.name));
        wheels.filter(|name| !names::is_rocm(name)).collect()
    }

    /// Whether it links to a library that it leaves to `other`, as an extension of PyTorch does.
    pub(super) fn extends(&self, other: &Self, layout: &Layout) -> bool {
        let mut needs = self.needs().map(|(_, name)| name);
        needs.any(|name| {
            is_distinctive(name, layout)
                && other.library(name).is_some()
                && self.library(name).is_none()
        })
    }

    pub(super) fn has_folder(&self, folder: &str) -> bool {
        SitePath::new(folder).is_folder_in(&self.files)
    }

    /// The outermost modules and packages that it makes importable.
    pub(super) fn modules(&self) -> BTreeSet<String> {
        let outermost = |path: &SitePath| {
            let stem = module_stem(path)?;
            let mut folders = stem.match_indices('/').map(|(end, _)| &stem[..end]);
            let is_package = |folder: &&str| {
                let initializer = SitePath::new(format!("{folder}/__init__.py"));
                self.files.contains_key(&initializer)
            };
            let module = folders.find(is_package).unwrap_or(stem);
            let is_importable = module.split('/').all(is_identifier);
            is_importable.then(|| module.replace('/', "."))
        };
        self.files.keys().filter_map(outermost).collect()
    }
}

pub(super) fn device_extra(gpu: &str) -> String {
    format!("device-{gpu}")
}

/// Whether a file is named as a shared library or an extension module, on either system.
fn is_named_as_a_library(path: &str) -> bool {
    let mut endings = paths::file_name(path).split('.').skip(1);
    endings.any(|ending| ["so", "dll", "pyd"].contains(&&*ending.to_ascii_lowercase()))
}

/// The folder of site-packages that a file is in. Scripts and data lie outside.
pub(super) fn top_folder(path: &SitePath) -> Option<&str> {
    let (top, _) = path.split_once('/')?;
    (top != "..").then_some(top)
}

/// `a/b` for `a/b.py` or `a/b.abi3.so`.
fn module_stem(path: &SitePath) -> Option<&str> {
    let (_, ending) = path.file_name().split_once('.')?;
    let is_module = matches!(ending.rsplit('.').next(), Some("py" | "pyd" | "so"));
    is_module.then(|| &path[..path.len() - ending.len() - 1])
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Whether every machine has a library, or the Python that loads the framework does.
pub(super) fn is_platform_library(name: &str, layout: &Layout) -> bool {
    match layout.os {
        Os::Linux => layout.platform.provides.matches(name),
        Os::Windows => {
            layout.windows.system.matches(name) || layout.windows.python_provides.matches(name)
        }
    }
}

fn is_common_library(name: &str, layout: &Layout) -> bool {
    is_platform_library(name, layout)
        || layout.platform.leaves_to_host(name)
        || layout.platform.python_loads.matches(name)
        || FRAMEWORKS.common_libraries.matches(name)
}

pub(super) fn is_rocm_library(name: &str, layout: &Layout) -> bool {
    !is_common_library(name, layout)
        && (layout.is_rocm_library(name) || FRAMEWORKS.unpacked_libraries.matches(name))
}

/// Whether a library can only be some one framework's.
fn is_distinctive(name: &str, layout: &Layout) -> bool {
    !is_common_library(name, layout) && !is_rocm_library(name, layout)
}

fn names_hip(version_file: &[u8]) -> bool {
    let source = String::from_utf8_lossy(version_file);
    let mut lines = source.lines();
    lines.any(|line| line.starts_with("hip") && !line.trim().ends_with("None"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_modules_are_the_outermost_that_python_can_import() {
        let files = [
            "one.py",
            "fast.cpython-311-x86_64-linux-gnu.so",
            "package/__init__.py",
            "package/inner/__init__.py",
            "namespace/plugin/__init__.py",
            "package.libs/libhelper.so",
            "odd name'\n/__init__.py",
            "data/table.json",
        ];
        let listed = |path| (SitePath::new(path), Listed::default());
        let guest = Guest {
            files: files.map(listed).into(),
            ..Guest::default()
        };
        let modules = ["fast", "namespace.plugin", "one", "package"];
        assert_eq!(Vec::from_iter(guest.modules()), modules);
    }
}
