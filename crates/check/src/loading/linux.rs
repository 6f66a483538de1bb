//! A model of glibc's dynamic loader, in a process with no `LD_LIBRARY_PATH` and on a machine
//! that has only the platform's libraries.

use std::collections::HashMap;
use std::iter::successors;

use rocwheel_base::paths;
use rocwheel_binary::elf::follow_origin;
use rocwheel_model::layout::Layout;

use crate::facts::{Facts, HostBinary};
use crate::tree::Tree;

pub struct Loader<'a> {
    tree: &'a Tree,
    layout: &'a Layout,
    /// For each binary, the folders of the tree that its RPATH or RUNPATH names.
    folders: HashMap<&'a str, Vec<String>>,
}

pub struct Loaded<'a> {
    pub path: &'a str,
    pub binary: &'a HostBinary,
    /// What first needed it.
    parent: Option<usize>,
    /// One for each of its DT_NEEDED entries.
    pub needs: Vec<(&'a str, Outcome)>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Outcome {
    /// Index into [`Process::loaded`].
    Loaded(usize),
    Platform,
    Host,
    /// The file is there but is damaged, which has been reported.
    Damaged,
    Missing,
}

/// Everything that one binary brings in, in the order in which symbols are looked up.
pub struct Process<'a> {
    pub loaded: Vec<Loaded<'a>>,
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

    pub fn load(&self, path: &'a str, binary: &'a HostBinary) -> Process<'a> {
        let mut process = Process { loaded: Vec::new() };
        let mut by_name = HashMap::new();
        process.push(path, binary, None, &mut by_name);
        let mut next = 0;
        while let Some(needer) = process.loaded.get(next) {
            for name in &needer.binary.linkage.needed {
                let outcome = match by_name.get(name.as_str()) {
                    Some(&index) => Outcome::Loaded(index),
                    None if self.layout.platform.provides.matches(name) => Outcome::Platform,
                    None => match self.find(&process, next, name) {
                        Some((path, Facts::Host(binary))) => {
                            let index = process.push(path, binary, Some(next), &mut by_name);
                            by_name.insert(name, index);
                            Outcome::Loaded(index)
                        }
                        Some(_) => Outcome::Damaged,
                        None if self.layout.platform.leaves_to_host(name) => Outcome::Host,
                        None => Outcome::Missing,
                    },
                };
                process.loaded[next].needs.push((name, outcome));
            }
            next += 1;
        }
        process
    }

    /// The file that a loaded binary gets when it asks for `name`, by DT_NEEDED or by `dlopen`.
    pub fn find(
        &self,
        process: &Process,
        asker: usize,
        name: &str,
    ) -> Option<(&'a str, &'a Facts)> {
        let from = &process.loaded[asker];
        let accept = |path: String| {
            let (path, file) = self.tree.files.get_key_value(&path)?;
            let is_accepted = match &*file.facts {
                Facts::Host(binary) => binary.linkage.machine == from.binary.linkage.machine,
                facts => matches!(facts, Facts::Corrupt(_)),
            };
            is_accepted.then_some((path.as_str(), &*file.facts))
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
        folders.find_map(|folder| accept(paths::join(folder, name)))
    }
}

impl<'a> Process<'a> {
    pub fn root(&self) -> &Loaded<'a> {
        &self.loaded[0]
    }

    fn push(
        &mut self,
        path: &'a str,
        binary: &'a HostBinary,
        parent: Option<usize>,
        by_name: &mut HashMap<&'a str, usize>,
    ) -> usize {
        // A name with a slash cannot be a SONAME, so paths can share the table.
        let index = *by_name.entry(path).or_insert_with(|| {
            self.loaded.push(Loaded {
                path,
                binary,
                parent,
                needs: Vec::new(),
            });
            self.loaded.len() - 1
        });
        if let Some(soname) = &binary.linkage.soname {
            by_name.entry(soname).or_insert(index);
        }
        index
    }

    fn ancestry(&self, index: usize) -> impl Iterator<Item = &Loaded<'a>> {
        successors(Some(&self.loaded[index]), |loaded| {
            Some(&self.loaded[loaded.parent?])
        })
    }

    /// `libMIOpen.so.1 -> librocblas.so.4`, from the root down to a loaded binary.
    pub fn chain(&self, index: usize) -> String {
        let mut names: Vec<_> = self
            .ancestry(index)
            .map(|l| paths::file_name(l.path))
            .collect();
        names.reverse();
        names.join(" -> ")
    }

    pub fn outcomes(&self) -> impl Iterator<Item = (&'a str, Outcome)> {
        self.loaded
            .iter()
            .flat_map(|loaded| loaded.needs.iter().copied())
    }

    /// Each binary after those that it needs, and so the root last.
    pub fn load_order(&self) -> Vec<String> {
        let needs = |index: usize| {
            let needs = self.loaded[index].needs.iter();
            needs.filter_map(|(_, outcome)| match outcome {
                Outcome::Loaded(need) => Some(*need),
                _ => None,
            })
        };
        let order = super::order::dependency_order(self.loaded.len(), needs).into_iter();
        order.map(|i| self.loaded[i].path.to_owned()).collect()
    }
}
