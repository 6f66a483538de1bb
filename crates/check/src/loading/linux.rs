//! A model of glibc's dynamic loader, in a process with no `LD_LIBRARY_PATH` and on a machine
//! that has only the platform's libraries.

use std::collections::HashMap;

use rocwheel_base::paths::SitePath;
use rocwheel_binary::elf::follow_origin;
use rocwheel_model::layout::Layout;

use super::process::{self, Edge, Need, Resolution};
use crate::facts::{Facts, HostBinary};
use crate::tree::Tree;

pub type Process<'a> = process::Process<'a, HostBinary>;
pub type Loaded<'a> = process::Loaded<'a, HostBinary>;

pub struct Loader<'a> {
    tree: &'a Tree,
    layout: &'a Layout,
    /// For each binary, the folders of the tree that its RPATH or RUNPATH names.
    folders: HashMap<&'a SitePath, Vec<SitePath>>,
}

impl<'a> Loader<'a> {
    pub fn new(tree: &'a Tree, layout: &'a Layout) -> Self {
        let folders = tree.binaries().map(|(path, binary)| {
            let entries = binary.linkage.run_path.entries.iter();
            let folders = entries.filter_map(|entry| follow_origin(&tree.files, path, entry));
            (path, folders.collect())
        });
        Self {
            tree,
            layout,
            folders: folders.collect(),
        }
    }

    pub fn load(&self, path: &'a SitePath, binary: &'a HostBinary) -> Process<'a> {
        let mut process = Process::new(path, binary);
        // glibc knows a library by its path, its SONAME and each name that it was asked for by.
        let mut by_name = HashMap::from([(path.as_str(), 0)]);
        by_name.extend(binary.linkage.soname.as_deref().map(|soname| (soname, 0)));
        let mut next = 0;
        while let Some(needer) = process.loaded.get(next) {
            for name in &needer.binary.linkage.needed {
                let resolution = self.resolve(name, next, &mut process, &mut by_name);
                let need = Need {
                    name: name.clone(),
                    edge: Edge::Import,
                    resolution,
                };
                process.loaded[next].needs.push(need);
            }
            next += 1;
        }
        process
    }

    fn resolve(
        &self,
        name: &'a str,
        needer: usize,
        process: &mut Process<'a>,
        by_name: &mut HashMap<&'a str, usize>,
    ) -> Resolution {
        let platform = &self.layout.platform;
        if let Some(&index) = by_name.get(name) {
            return Resolution::Loaded(index);
        }
        if platform.provides.matches(name) {
            return Resolution::Platform;
        }
        match self.find(process, needer, name) {
            Some((path, Facts::Host(binary))) => {
                let index = *by_name
                    .entry(path.as_str())
                    .or_insert_with(|| process.push(path, binary, Some(needer)));
                if let Some(soname) = &binary.linkage.soname {
                    by_name.entry(soname).or_insert(index);
                }
                by_name.insert(name, index);
                Resolution::Loaded(index)
            }
            Some(_) => Resolution::Damaged,
            None if platform.leaves_to_host(name) => Resolution::Host,
            None => Resolution::Missing,
        }
    }

    /// The file that a loaded binary gets when it asks for `name`, by DT_NEEDED or by `dlopen`.
    pub fn find(
        &self,
        process: &Process,
        asker: usize,
        name: &str,
    ) -> Option<(&'a SitePath, &'a Facts)> {
        let from = &process.loaded[asker];
        let accept = |path: SitePath| {
            let (path, file) = self.tree.files.get_key_value(&path)?;
            let is_accepted = match &*file.facts {
                Facts::Host(binary) => binary.linkage.machine == from.binary.linkage.machine,
                facts => matches!(facts, Facts::Corrupt(_)),
            };
            is_accepted.then_some((path, &*file.facts))
        };
        if name.contains('/') {
            return follow_origin(&self.tree.files, from.path, name).and_then(accept);
        }
        // An RPATH is passed on to what its owner loads. A RUNPATH is not, and shuts out those above.
        let has_runpath = |loaded: &&Loaded| loaded.binary.linkage.run_path.is_runpath;
        let inherited = process.ancestry(asker).skip(1);
        let inherited = inherited.filter(|above| !has_runpath(&from) && !has_runpath(above));
        let owners = [from].into_iter().chain(inherited);
        let mut folders = owners.flat_map(|owner| &self.folders[owner.path]);
        folders.find_map(|folder| accept(folder.join(name)))
    }
}
