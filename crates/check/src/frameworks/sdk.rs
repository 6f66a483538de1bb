//! The SDK as one process sees it: core, and the libraries of one family.

use std::collections::BTreeSet;
use std::sync::Arc;

use rocwheel_base::paths::{self, SitePath};
use rocwheel_model::layout::{Layout, Os, Role};

use super::guest::{Guest, Preloads};
use super::links::LinkedLibrary;
use crate::facts::Facts;
use crate::loading::Resolution;
use crate::loading::linux::Loader;
use crate::tree::{File, Origin, Tree};

pub struct Sdk<'a> {
    layout: &'a Layout,
    /// The binaries in its library folders.
    libraries: Vec<(&'a SitePath, &'a Facts)>,
    /// All its binaries, and those of the frameworks that are installed beside it.
    site: Tree,
}

impl<'a> Sdk<'a> {
    /// Empty if the tree has no SDK, or if there is nothing to judge.
    pub fn of_each_family(tree: &'a Tree, layout: &'a Layout, frameworks: &[&Guest]) -> Vec<Self> {
        if tree.packages.is_empty() || frameworks.is_empty() {
            return Vec::new();
        }
        let families = tree.packages.iter().filter(|p| p.role == Role::Libraries);
        let mut folders = Vec::from_iter(families.map(|package| Some(&package.dir)));
        if folders.is_empty() {
            folders.push(None);
        }
        let of_family = |folder| Self::new(tree, layout, folder, frameworks);
        folders.into_iter().map(of_family).collect()
    }

    fn new(
        tree: &'a Tree,
        layout: &'a Layout,
        family: Option<&SitePath>,
        frameworks: &[&Guest],
    ) -> Self {
        let (mut site, mut libraries) = (Tree::default(), Vec::new());
        for (path, _) in tree.all_binaries() {
            let (package, file) = (tree.package_of(path), &tree.files[path]);
            if package.role != Role::Core && Some(&package.dir) != family {
                continue;
            }
            let folder = path.in_prefix().parent();
            if layout.library_dirs.iter().any(|dir| dir.path() == folder) {
                libraries.push((path, &*file.facts));
            }
            site.files.insert(path.clone(), file.clone());
        }
        for guest in frameworks.iter().filter(|guest| is_beside(guest, tree)) {
            let file = |facts| File::of(0, 0, Arc::clone(facts));
            let binaries = guest.binaries.iter();
            (site.files).extend(binaries.map(|(path, own)| (path.clone(), file(&own.facts))));
        }
        Self {
            layout,
            libraries,
            site,
        }
    }

    pub fn libraries(&self) -> impl Iterator<Item = (&'a SitePath, &'a Facts)> {
        self.libraries.iter().copied()
    }

    /// The library that answers to a needed name.
    pub fn library(&self, name: &str) -> Option<(&'a SitePath, &'a Facts)> {
        self.libraries().find(|(path, _)| match self.layout.os {
            Os::Linux => path.file_name() == name,
            Os::Windows => path.file_name().eq_ignore_ascii_case(name),
        })
    }

    /// The name under which it has another version of a library.
    pub fn other_version(&self, name: &str) -> Option<&'a str> {
        let identity = |name: &'_ str| match self.layout.library_named(name) {
            Some((short_name, _)) => short_name.to_owned(),
            None => name.split(".so").next().unwrap_or(name).to_owned(),
        };
        let wanted = identity(name);
        let real = self.libraries().filter(|(_, facts)| !facts.is_forwarder());
        real.map(|(path, _)| path.file_name())
            .find(|other| identity(other) == wanted)
    }

    pub fn public_library(&self, short_name: &str) -> Option<(&'a SitePath, &'a Facts)> {
        self.libraries().find(|(path, facts)| {
            !facts.is_forwarder() && self.layout.public_library_at(path) == Some(short_name)
        })
    }

    /// The files that a later load finds because of these calls to `rocm_sdk`.
    pub fn preloaded(&self, preloads: &Preloads) -> BTreeSet<&SitePath> {
        // On Windows, any call registers every folder.
        if self.layout.os == Os::Windows && preloads.names().next().is_some() {
            return self.libraries().map(|(path, _)| path).collect();
        }
        let loader = Loader::new(&self.site, self.layout);
        let roots = preloads
            .names()
            .filter_map(|name| self.public_library(name));
        let processes = roots.filter_map(|(path, facts)| Some(loader.load(path, facts.host()?)));
        let loaded = processes.flat_map(|process| process.loaded);
        loaded.map(|loaded| loaded.path).collect()
    }

    /// Each need of a guest's binaries that an RPATH meets: the binary's own, or that of another
    /// which loads it.
    pub fn met_by_rpath(&self, guest: &Guest) -> BTreeSet<(SitePath, String)> {
        let loader = Loader::new(&self.site, self.layout);
        let roots = self.site.binaries();
        let roots = roots.filter(|(path, _)| guest.binaries.contains_key(path));
        let mut met = BTreeSet::new();
        for loaded in roots.flat_map(|(path, binary)| loader.load(path, binary).loaded) {
            let needs = loaded.needs.into_iter();
            let found = needs.filter(|need| matches!(need.resolution, Resolution::Loaded(_)));
            met.extend(found.map(|need| (loaded.path.clone(), need.name)));
        }
        met
    }

    /// How to name one of its files so that `rocm_sdk` finds it in whichever family is in use.
    pub fn address(&self, file: &SitePath) -> Option<LinkedLibrary> {
        let public =
            |path: &'_ SitePath| Some((self.layout.public_library_at(path)?, path.parent()));
        let wheel = |path: &SitePath| path.split('/').next().map(str::to_owned);
        let mut neighbours = self
            .libraries()
            .filter(|(path, _)| wheel(path) == wheel(file));
        let (library, folder) =
            public(file).or_else(|| neighbours.find_map(|(path, _)| public(path)))?;
        Some(LinkedLibrary {
            library: library.to_owned(),
            file: paths::relative(&folder, file),
        })
    }
}

/// Whether a guest is, or will be, in the SDK's own site-packages, which an RPATH cannot leave.
fn is_beside(guest: &Guest, tree: &Tree) -> bool {
    match (guest.site(), &tree.origin) {
        (Some(site), Origin::Installed { site_packages }) => site == site_packages,
        _ => true,
    }
}
