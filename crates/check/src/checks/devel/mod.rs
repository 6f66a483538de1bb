//! The devel root: will CMake and pkg-config find what their files name, and are the runtime
//! wheels' files all in it?

mod cmake;
mod pkg_config;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rocwheel_base::finding::Code;
use rocwheel_base::paths::{self, SitePath};
use rocwheel_base::text;
use rocwheel_model::formats::FORMATS;
use rocwheel_model::layout::{Claim, Role};

use super::Checker;
use crate::facts::{DevelRoot, Facts};
use crate::tree::Package;

/// Stands for site-packages at the start of a path, wherever that is.
const SITE: &str = "<site-packages>/";
/// Variables can double one another.
const MAX_VALUE: usize = 16 << 10;

/// Paths of which one must exist, as a file spells them once its variables are expanded.
type Need = Vec<String>;

#[derive(Default, Clone)]
struct Variables(HashMap<String, String>);

impl Variables {
    fn set(&mut self, name: &str, value: Option<String>) {
        match value {
            Some(value) => self.0.insert(name.to_owned(), value),
            None => self.0.remove(name),
        };
    }

    /// `None` if it depends on a variable that is not known.
    fn expand(&self, text: &str) -> Option<String> {
        let mut parts = text.split("${");
        let mut expanded = parts.next()?.to_owned();
        for part in parts {
            let (name, rest) = part.split_once('}')?;
            expanded = expanded + self.0.get(name)? + rest;
            (expanded.len() <= MAX_VALUE).then_some(())?;
        }
        Some(expanded)
    }
}

/// What one of the root's CMake or pkg-config files names.
pub fn needs(path: &SitePath, texts: &BTreeMap<SitePath, String>) -> Vec<Need> {
    match path.ends_with(".pc") {
        true => pkg_config::needs(path, &texts[path]),
        false => cmake::needs(path, texts),
    }
}

fn is_absolute(path: &str) -> bool {
    path.starts_with('/') || matches!(path.as_bytes(), [_, b':', b'/' | b'\\', ..])
}

impl Checker<'_> {
    pub(super) fn check_devel(&mut self) {
        let tree = self.tree;
        for (path, file) in &tree.files {
            let Facts::Devel(root) = &*file.facts else {
                continue;
            };
            let devel = tree.package_of(path);
            let goes_with = |other: &&Package| {
                matches!(other.role, Role::Core | Role::Libraries | Role::Device)
                    && (devel.family.is_none()
                        || other.family.is_none()
                        || other.family == devel.family)
            };
            let runtime: Vec<_> = tree.packages.iter().filter(goes_with).collect();
            for path in root.texts.keys() {
                self.check_needs(path, &needs(path, &root.texts), root, &runtime);
            }
            for path in &root.unchecked {
                self.add(Code::UncheckedDevel.at(
                    path,
                    "it is over the limit of 1 MiB, or of 20,000 such files, so it may name paths that are wrong",
                    "Split it, or make sure that its paths are relative to the file itself.",
                ));
            }
            if root.is_expanded {
                self.check_linked(root, &runtime);
            }
        }
    }

    fn check_needs(
        &mut self,
        path: &SitePath,
        needs: &[Need],
        root: &DevelRoot,
        runtime: &[&Package],
    ) {
        let (mut absolute, mut missing) = (BTreeSet::new(), BTreeSet::new());
        for need in needs {
            let in_site: Vec<_> = need
                .iter()
                .filter_map(|path| path.strip_prefix(SITE))
                .collect();
            let in_site: Vec<_> = in_site
                .into_iter()
                .map(|path| SitePath::default().resolve(path))
                .collect();
            if is_absolute(&need[0]) {
                absolute.insert(need[0].clone());
            } else if let Some(first) = in_site.first()
                && !in_site
                    .iter()
                    .flatten()
                    .any(|path| self.will_exist(path, root, runtime))
            {
                let inside = first
                    .as_ref()
                    .and_then(|path| paths::below(&root.dir, path));
                let outside = || {
                    format!(
                        "{} (outside the root)",
                        first.as_deref().unwrap_or(&need[0])
                    )
                };
                missing.insert(inside.map_or_else(outside, str::to_owned));
            }
        }
        if !absolute.is_empty() {
            self.add(Code::BuildPath.at(
                path,
                format!(
                    "it names paths of the build machine: {}",
                    text::sample(&Vec::from_iter(absolute), 2)
                ),
                "Make it relative to the file itself: ${CMAKE_CURRENT_LIST_DIR} or ${pcfiledir}.",
            ));
        }
        if !missing.is_empty() {
            self.add(Code::MissingDevelFile.at(
                path,
                format!(
                    "it names files that the devel root lacks: {}",
                    text::sample(&Vec::from_iter(missing), 2)
                ),
                "Add them to the input, or install the package with CMAKE_INSTALL_LIBDIR=lib.",
            ));
        }
    }

    /// Whether a file or folder is in the root once it is expanded.
    fn will_exist(&self, path: &SitePath, root: &DevelRoot, runtime: &[&Package]) -> bool {
        let Some(path) = path.through_links(|path| root.entries.get(path)?.as_deref()) else {
            return false;
        };
        let in_tree =
            |path: &SitePath| self.tree.files.contains_key(path) || self.tree.has_folder(path);
        let rest = path.in_prefix();
        // Wheels are checked and installed in any combination, and the file's own may be absent.
        let is_elsewhere = matches!(
            self.layout.claim(&rest, None),
            Claim::Wheel(role @ (Role::Core | Role::Libraries))
                if !runtime.iter().any(|package| package.role == role)
        );
        if paths::below(&root.dir, &path).is_none() {
            return path == root.dir
                || (path.starts_with("_rocm") && (in_tree(&path) || is_elsewhere));
        }
        root.entries.contains_key(&path)
            || path.is_folder_in(&root.entries)
            || runtime
                .iter()
                .any(|package| in_tree(&package.dir.join(&rest)))
            || is_elsewhere
    }

    /// A library that is loaded from the root looks for its kernels there.
    fn check_linked(&mut self, root: &DevelRoot, runtime: &[&Package]) {
        let tree = self.tree;
        let is_linked =
            |path: &&SitePath| root.entries.contains_key(&root.dir.join(&path.in_prefix()));
        let dirs: BTreeSet<_> = runtime
            .iter()
            .filter(|p| p.role != Role::Core)
            .map(|p| &p.dir)
            .collect();
        for dir in dirs {
            let (kernels, others): (Vec<_>, Vec<_>) = dir
                .contents(&tree.files)
                .map(|(path, _)| path)
                .partition(|path| {
                    path.ends_with(&FORMATS.endings.kpack)
                        || self.layout.kernel_owner(&path.in_prefix()).is_some()
                });
            let has_a_library = others
                .iter()
                .any(|path| is_linked(path) && self.short_name(path).is_some());
            let lacking: Vec<_> = kernels
                .into_iter()
                .filter(|path| !is_linked(path) && !path.ends_with('/'))
                .collect();
            if let Some(first) = lacking.first().filter(|_| has_a_library) {
                let count = text::count(lacking.len(), "kernel file");
                self.add(Code::MissingKernelFile.at(
                    root.dir.join(&first.in_prefix()),
                    format!("the devel root has the libraries, but lacks {count}, starting with this one"),
                    "Run `rocm-sdk init`.",
                ));
            }
        }
    }
}
