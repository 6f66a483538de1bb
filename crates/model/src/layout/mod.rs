//! Knowledge about ROCm, read from the TOML in `layouts/` and from the user's own files.

mod checked;
mod document;
mod family;
mod library;
mod platform;
mod rules;
mod windows;

use std::collections::BTreeMap;

use rocwheel_base::finding::Waiver;
use rocwheel_base::paths;
use rocwheel_binary::device::{GpuTable, gpu_in_name};

pub use checked::{FamilyName, Folder, GpuName};
pub use family::Family;
pub use library::{KernelFormat, Kernels, Library};
pub use platform::{Architecture, Dotted, Manylinux, Platform};
pub use rocwheel_base::pattern::{Pattern, Patterns};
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
    pub rules: Vec<Rule>,
    pub waivers: Vec<Waiver>,
    pub library_dirs: Vec<Folder>,
    vendor_dir: Option<Folder>,
    moves: BTreeMap<Folder, Folder>,
    pub every_gpu: Patterns,
    pub licenses: Patterns,
    pub opaque: Patterns,
    pub aliases: Patterns,
    pub plugins: Patterns,
    pub python_extensions: Patterns,
    pub optional_opens: Patterns,
    pub tools: Patterns,
    pub information_tools: Patterns,
    pub pytorch_preloads: Vec<String>,
    /// What the user's own files say about ROCm, for the manifest to carry.
    pub documents: Vec<toml::Table>,
}

impl Layout {
    /// The folder of ROCm's own libraries.
    pub fn library_dir(&self) -> &str {
        self.library_dirs.first().map_or("lib", |folder| folder)
    }

    /// The folder of third-party libraries that come from a search path.
    pub fn vendor_dir(&self) -> &str {
        self.vendor_dir.as_deref().unwrap_or(self.library_dir())
    }

    /// The short name and description of the public library with this file name.
    pub fn library_named(&self, file_name: &str) -> Option<(&str, &Library)> {
        let mut libraries = self.libraries.iter();
        let found = libraries.find(|(_, library)| library.file_name(self.os).matches(file_name));
        found.map(|(name, library)| (name.as_str(), library))
    }

    /// The short name of the public library at this path in site-packages. A file of the right
    /// name in another folder is not one.
    pub fn public_library_at(&self, path: &str) -> Option<&str> {
        let folder = paths::parent(paths::in_prefix(path));
        let (name, _) = self.library_named(paths::file_name(path))?;
        self.library_dirs
            .iter()
            .any(|dir| **dir == *folder)
            .then_some(name)
    }

    /// The GPU that a file is named for, unless every GPU needs it.
    pub fn gpu_of<'p>(&self, path: &'p str) -> Option<&'p str> {
        gpu_in_name(path).filter(|_| !self.every_gpu.matches(path))
    }

    /// Lets each library's Windows keys replace the others, and file names match in any case.
    fn adapt_to_windows(&mut self) {
        (self.libraries.values_mut()).for_each(Library::adapt_to_windows);
        self.rules.iter_mut().for_each(Rule::ignore_case);
        for patterns in [
            &mut self.every_gpu,
            &mut self.licenses,
            &mut self.opaque,
            &mut self.plugins,
            &mut self.python_extensions,
            &mut self.tools,
            &mut self.information_tools,
        ] {
            patterns.ignore_case();
        }
    }

    /// Where an input path lies in the installed layout. The longest move that applies wins.
    pub fn moved(&self, path: &str) -> String {
        let mut moves = self.moves.iter().rev();
        let moved = moves.find_map(|(from, to)| Some(paths::join(to, paths::below(from, path)?)));
        moved.unwrap_or_else(|| path.to_owned())
    }
}
