//! Public libraries, and where each looks for its kernels.

use std::collections::BTreeMap;

use rocwheel_base::paths::{self, PrefixPath};
use rocwheel_binary::device::gpu_in_name;
use serde::Deserialize;

use super::{Os, PathPatterns, Pattern, Patterns, Role};
use crate::formats::FORMATS;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Library {
    pub wheel: Role,
    /// Its file name on each system that has it.
    #[serde(default)]
    pub linux: Pattern,
    #[serde(default)]
    pub windows: Pattern,
    /// `find_libraries` skips it when it is absent.
    #[serde(default)]
    pub optional: bool,
    /// Short names of the libraries that it opens at run time and cannot do without.
    #[serde(default)]
    pub opens: Vec<String>,
    /// Its other files in the install prefix, which neither its binary nor `kernels` leads to.
    companions: Option<PathPatterns>,
    /// The GPUs that some of upstream's releases do not build it for.
    #[serde(default)]
    pub may_lack: Patterns,
    /// By element type, such as `f32`: the GPUs for which some releases have no kernels of it.
    #[serde(default)]
    pub may_lack_types: BTreeMap<String, Patterns>,
    pub kernels: Option<Kernels>,
    #[serde(default)]
    pub defects: Vec<Defect>,
}

/// A fault that some builds of a library have, and that environment variables work round.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Defect {
    /// Part of a name among the strings of such a build, such as that of its source folder.
    pub source: String,
    /// Names among the strings of a build that is sound all the same.
    #[serde(default)]
    pub unless: Patterns,
    pub cause: String,
    pub variables: BTreeMap<String, String>,
}

impl Library {
    pub fn file_name(&self, os: Os) -> &Pattern {
        match os {
            Os::Linux => &self.linux,
            Os::Windows => &self.windows,
        }
    }

    pub fn has_companion(&self, path: &PrefixPath) -> bool {
        (self.companions.as_ref()).is_some_and(|patterns| patterns.matches(path))
    }

    /// Layouts that are older than these keys replace a library without meaning to empty them.
    pub(super) fn inherit(&mut self, replaced: Self) {
        self.companions = self.companions.take().or(replaced.companions);
        if let Some((new, old)) = self.kernels.as_mut().zip(replaced.kernels) {
            new.hip_modules = new.hip_modules.take().or(old.hip_modules);
        }
    }

    pub(super) fn adapt_to_windows(&mut self) {
        self.windows.ignore_case();
        self.companions
            .iter_mut()
            .for_each(PathPatterns::ignore_case);
        if let Some(Kernels {
            folders,
            search,
            windows,
            ..
        }) = &mut self.kernels
        {
            *folders = windows.folders.take().unwrap_or(folders.clone());
            *search = windows.search.take().unwrap_or(search.clone());
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum KernelFormat {
    Tensile,
    TensileLite,
    Miopen,
    /// Packed, but not checked.
    Opaque,
}

impl KernelFormat {
    /// What may follow an index's name, in the order tried. rocBLAS never reads a compressed one.
    pub fn endings(self) -> Vec<&'static str> {
        match self {
            Self::TensileLite => vec![&FORMATS.endings.compressed, ""],
            _ => vec![""],
        }
    }
}

/// Folders are relative to the library's own. In file names, `{gpu}` stands for the target, and
/// a list holds alternatives in the order that the library tries them.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Kernels {
    pub format: KernelFormat,
    /// Everything below these belongs to the library.
    pub folders: Vec<String>,
    /// The library uses the first of these that exists.
    pub search: Vec<String>,
    #[serde(default)]
    pub index: Vec<String>,
    /// A code object that is always loaded, though no index names it.
    pub helper: Option<String>,
    /// The names of the files that the library hands to HIP unread, and that may so be compressed.
    hip_modules: Option<Patterns>,
    #[serde(default)]
    pub mapping: Vec<String>,
    #[serde(default)]
    pub extras: Vec<Vec<String>>,
    /// What each of MIOpen's databases is, by the end of its name.
    #[serde(default)]
    pub databases: BTreeMap<String, String>,
    /// The end of the name of a GPU's own model.
    pub model: Option<String>,
    #[serde(default)]
    pub fallback_models: Vec<String>,
    #[serde(default)]
    pub windows: WindowsKernels,
}

impl Kernels {
    pub(super) fn is_hip_module(&self, file_name: &str) -> bool {
        (self.hip_modules.as_ref()).is_some_and(|patterns| patterns.matches(file_name))
    }

    pub fn is_index(&self, path: &str) -> bool {
        self.index.iter().any(|template| fits(path, template))
    }

    /// Whether a folder with this file in it has a database.
    pub fn marks_database(&self, path: &str) -> bool {
        self.is_index(path) || self.databases.keys().any(|end| path.ends_with(end))
    }

    /// Whether it is one of the files that no index names.
    pub fn is_extra(&self, path: &str) -> bool {
        let mut templates = self.mapping.iter().chain(self.extras.iter().flatten());
        templates.any(|template| fits(path, template))
    }
}

/// Whether a file's name fits a template with `{gpu}` in it, compressed or not.
fn fits(path: &str, template: &str) -> bool {
    let name = paths::file_name(path);
    let gpu = gpu_in_name(name).unwrap_or_default();
    FORMATS.uncompressed(name) == template.replace("{gpu}", gpu)
}

/// What differs on Windows.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WindowsKernels {
    folders: Option<Vec<String>>,
    search: Option<Vec<String>>,
    /// Where builders put the files by mistake. A Tensile database is found by its index instead.
    #[serde(rename = "strays")]
    pub misplaced_in: Vec<String>,
    /// The library finds its folder only if the loader puts it in this environment variable.
    pub variable: Option<String>,
}
