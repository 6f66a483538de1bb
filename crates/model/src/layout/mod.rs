//! Knowledge about ROCm, read from the TOML in `layouts/` and from the user's own files.

mod bulk;
mod checked;
mod document;
mod family;
mod library;
mod platform;
mod projects;
mod rules;
mod windows;

use std::collections::BTreeMap;

use rocwheel_base::finding::Waiver;
use rocwheel_base::paths::{self, PrefixPath, SitePath};
use rocwheel_binary::device::{GpuTable, gpu_in_name};

pub use checked::{FamilyName, Folder, GpuName};
pub use family::Family;
pub use library::{Defect, KernelFormat, Kernels, Library};
pub use platform::{Architecture, Dotted, Manylinux, Platform};
pub use projects::{Compiler, Projects};
pub use rocwheel_base::pattern::{PathPatterns, Pattern, Patterns};
pub use rocwheel_binary::Os;
pub use rules::{Claim, Role, Rule};
pub use windows::{Supplier, Windows};

/// Every layout document that applies, merged. docs/layouts.md explains the fields.
#[derive(Debug, Clone, Default)]
pub struct Layout {
    pub os: Os,
    pub gpus: GpuTable,
    families: BTreeMap<FamilyName, Vec<GpuName>>,
    pub libraries: BTreeMap<String, Library>,
    pub platform: Platform,
    pub windows: Windows,
    pub projects: Projects,
    pub compiler: Compiler,
    new_artifacts_like: BTreeMap<Role, String>,
    pub rules: Vec<Rule>,
    pub waivers: Vec<Waiver>,
    pub library_dirs: Vec<Folder>,
    vendor_dir: Option<Folder>,
    moves: BTreeMap<Folder, Folder>,
    pub every_gpu: PathPatterns,
    pub licenses: PathPatterns,
    pub opaque: PathPatterns,
    pub aliases: PathPatterns,
    pub plugins: PathPatterns,
    pub python_extensions: PathPatterns,
    pub optional_opens: Patterns,
    pub tools: PathPatterns,
    pub information_tools: PathPatterns,
    pub side_tools: PathPatterns,
    pub tool_arguments: BTreeMap<String, Vec<String>>,
    pub runtime: Vec<Pattern>,
    pub pytorch_preloads: Vec<String>,
    pub profiler_python_path: Vec<Folder>,
    /// What the user's own files say about ROCm, for the manifest to carry.
    pub documents: Vec<toml::Table>,
    bulk: bulk::Bulk,
}

impl Layout {
    /// The folder of ROCm's own libraries.
    pub fn library_dir(&self) -> PrefixPath {
        self.library_dirs
            .first()
            .map_or(PrefixPath::new("lib"), Folder::path)
    }

    /// The folder of third-party libraries that come from a search path.
    pub fn vendor_dir(&self) -> PrefixPath {
        self.vendor_dir
            .as_ref()
            .map_or_else(|| self.library_dir(), Folder::path)
    }

    /// The short name and description of the public library with this file name.
    pub fn library_named(&self, file_name: &str) -> Option<(&str, &Library)> {
        let mut libraries = self.libraries.iter();
        let found = libraries.find(|(_, library)| library.file_name(self.os).matches(file_name));
        found.map(|(name, library)| (name.as_str(), library))
    }

    /// The short name of the public library at this path in site-packages. A file of the right
    /// name in another folder is not one.
    pub fn public_library_at(&self, path: &SitePath) -> Option<&str> {
        let folder = path.in_prefix().parent();
        let (name, _) = self.library_named(path.file_name())?;
        self.library_dirs
            .iter()
            .any(|dir| dir.path() == folder)
            .then_some(name)
    }

    /// Whether a file name is that of a part of the HIP runtime, of which a process can have only one.
    pub fn is_runtime(&self, file_name: &str) -> bool {
        self.runtime.iter().any(|part| part.matches(file_name))
    }

    /// Whether a file in the prefix is a tool that users cannot do without.
    pub fn is_main_tool(&self, path: &PrefixPath) -> bool {
        self.tools.matches(path) && !self.side_tools.matches(path)
    }

    /// The GPU that a file is named for, unless every GPU needs it.
    pub fn gpu_of<'p>(&self, path: &'p PrefixPath) -> Option<&'p str> {
        gpu_in_name(path).filter(|_| !self.every_gpu.matches(path))
    }

    /// Whether a file in the prefix is GPU code that its library hands to HIP unread.
    pub fn is_hip_module(&self, path: &PrefixPath) -> bool {
        let kernels = (self.kernel_owner(path)).and_then(|(_, library)| library.kernels.as_ref());
        kernels.is_some_and(|kernels| kernels.is_hip_module(path.file_name()))
    }

    /// Lets each library's Windows keys replace the others, and file names match in any case.
    fn adapt_to_windows(&mut self) {
        (self.libraries.values_mut()).for_each(Library::adapt_to_windows);
        self.runtime.iter_mut().for_each(Pattern::ignore_case);
        self.rules.iter_mut().for_each(Rule::ignore_case);
        for patterns in [
            &mut self.every_gpu,
            &mut self.licenses,
            &mut self.opaque,
            &mut self.plugins,
            &mut self.python_extensions,
            &mut self.tools,
            &mut self.information_tools,
            &mut self.side_tools,
        ] {
            patterns.ignore_case();
        }
    }

    /// Where an input path lies in the installed layout.
    pub fn moved(&self, path: &str) -> String {
        let moved = self
            .move_of(path)
            .and_then(|(from, to)| Some(paths::join(to, paths::below(from, path)?)));
        moved.unwrap_or_else(|| path.to_owned())
    }

    /// The old and new names of the folder that a path moves with. The longest that applies wins.
    pub fn move_of(&self, path: &str) -> Option<(&str, &str)> {
        let mut moves = self.moves.iter().rev().map(|(from, to)| (&**from, &**to));
        moves.find(|(from, _)| paths::below(from, path).is_some())
    }
}
