//! A model of the Windows loader, on a machine that has only Windows's own DLLs.
//!
//! A DLL finds what lies beside it, and what lies in the folders that `rocm_sdk` registers. A
//! program finds only what lies beside it. Core may be installed alone, so it finds only its own.
//! A process has one DLL of each name.

use std::collections::HashMap;
use std::iter::successors;

use rocwheel_base::paths;
use rocwheel_base::paths::in_prefix;
use rocwheel_binary::pe::{Export, MAX_FORWARDS, Symbol};
use rocwheel_model::layout::{Layout, Supplier};

use crate::facts::{Facts, WindowsBinary};
use crate::tree::Tree;

pub struct Loader<'a> {
    tree: &'a Tree,
    layout: &'a Layout,
    /// The tree's files, by file name in lower case.
    by_name: HashMap<String, Vec<&'a str>>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Edge {
    Import,
    Delayed,
    /// An export of the DLL lives there.
    Forward,
    /// Opened at run time, as the layout declares.
    Open,
}

#[derive(Debug, Clone, Copy)]
pub enum Outcome<'a> {
    /// Index into [`Process::loaded`].
    Loaded(usize),
    /// Part of Windows, or of the Python that loads an extension module.
    Provided,
    Host(&'a Supplier),
    /// The file is there but is damaged, which has been reported.
    Damaged,
    Missing,
}

pub struct Loaded<'a> {
    pub path: &'a str,
    pub binary: &'a WindowsBinary,
    /// What first needed it.
    parent: Option<usize>,
    pub needs: Vec<(String, Edge, Outcome<'a>)>,
}

/// Everything that one binary brings in, itself first.
pub struct Process<'a> {
    pub loaded: Vec<Loaded<'a>>,
    by_name: HashMap<String, Outcome<'a>>,
}

impl<'a> Loader<'a> {
    pub fn new(tree: &'a Tree, layout: &'a Layout) -> Self {
        let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
        for path in tree.files.keys() {
            let name = paths::file_name(path).to_lowercase();
            by_name.entry(name).or_default().push(path.as_str());
        }
        Self {
            tree,
            layout,
            by_name,
        }
    }

    /// The files of this name that could share a process with the one at `from`.
    pub fn named(&self, name: &str, from: &str) -> Vec<&'a str> {
        let paths = self.by_name.get(&name.to_lowercase()).into_iter().flatten();
        let paths = paths.filter(|path| self.tree.can_meet(from, path));
        paths.copied().collect()
    }

    pub fn load(&self, path: &'a str, binary: &'a WindowsBinary) -> Process<'a> {
        let mut process = Process {
            loaded: Vec::new(),
            by_name: HashMap::new(),
        };
        let root = process.push(path, binary, None);
        (process.by_name).insert(paths::file_name(path).to_lowercase(), root);
        let mut next = 0;
        while let Some(needer) = process.loaded.get(next) {
            for (name, edge) in self.needs(needer.path, needer.binary) {
                let outcome = match process.outcome(&name) {
                    Some(outcome) => outcome,
                    None => self.resolve(&name, next, &mut process),
                };
                process.by_name.insert(name.to_lowercase(), outcome);
                process.loaded[next].needs.push((name, edge, outcome));
            }
            next += 1;
        }
        process
    }

    fn needs(&self, path: &str, binary: &WindowsBinary) -> Vec<(String, Edge)> {
        let module = &binary.module;
        let imported = module.dependencies.iter().map(|needed| {
            let edge = if needed.is_delayed {
                Edge::Delayed
            } else {
                Edge::Import
            };
            (needed.dll.clone(), edge)
        });
        let forwarded = module.exports.forwarded_to().into_iter();
        let opened = self.opened_by(path, binary).into_iter();
        imported
            .chain(forwarded.map(|dll| (dll.to_owned(), Edge::Forward)))
            .chain(opened.map(|dll| (dll, Edge::Open)))
            .collect()
    }

    /// The layout says which library it opens. Of that one's names, the best is one that the layout
    /// gives, then one among its strings that ships, then any that ships.
    fn opened_by(&self, path: &str, binary: &WindowsBinary) -> Vec<String> {
        let (layout, own_name) = (self.layout, paths::file_name(path));
        if let declared @ [_, ..] = layout.windows.opened_by(own_name) {
            return declared.to_vec();
        }
        let library = layout.library_named(own_name);
        let opens = library.iter().flat_map(|(_, library)| &library.opens);
        let names = opens.map(|opened| {
            let pattern = &layout.libraries[opened].windows;
            let mentioned = binary.mentions.iter().map(String::as_str);
            let mentioned: Vec<_> = mentioned.filter(|name| pattern.matches(name)).collect();
            let shipped = self
                .tree
                .windows_binaries()
                .map(|(p, _)| paths::file_name(p));
            let mut names =
                (mentioned.iter().copied()).chain(shipped.filter(|n| pattern.matches(n)));
            let name = names.find(|name| !self.named(name, path).is_empty());
            (name.or(mentioned.last().copied())).map_or(pattern.to_string(), str::to_owned)
        });
        names.collect()
    }

    fn resolve(&self, name: &str, needer: usize, process: &mut Process<'a>) -> Outcome<'a> {
        let (layout, root) = (self.layout, process.root());
        let windows = &layout.windows;
        let is_extension = layout.python_extensions.matches(in_prefix(root.path));
        if windows.system.matches(name) || (is_extension && windows.python_provides.matches(name)) {
            return Outcome::Provided;
        }
        let Loaded {
            path: from, binary, ..
        } = process.loaded[needer];
        let is_beside = |path: &&str| {
            [root.path, from]
                .map(paths::parent)
                .contains(&paths::parent(path))
        };
        let is_registered = |path: &&str| {
            let mut folders = layout.library_dirs.iter();
            !root.binary.module.is_program
                && !self.tree.may_be_without(root.path, path)
                && folders.any(|folder| **folder == *paths::parent(in_prefix(path)))
        };
        let mut candidates = self.named(name, from);
        candidates.retain(|path| is_beside(path) || is_registered(path));
        candidates.sort_by_key(|path| !is_beside(path));
        match candidates
            .first()
            .map(|path| (*path, &*self.tree.files[*path].facts))
        {
            Some((path, Facts::Windows(found)))
                if found.module.machine == binary.module.machine =>
            {
                process.push(path, found, Some(needer))
            }
            Some((_, Facts::Corrupt(_))) => Outcome::Damaged,
            Some(_) => Outcome::Missing,
            None => (windows.supplier(name).filter(|supplier| supplier.on_host))
                .map_or(Outcome::Missing, Outcome::Host),
        }
    }
}

impl<'a> Process<'a> {
    pub fn root(&self) -> &Loaded<'a> {
        &self.loaded[0]
    }

    pub fn outcome(&self, dll: &str) -> Option<Outcome<'a>> {
        self.by_name.get(&dll.to_lowercase()).copied()
    }

    fn push(
        &mut self,
        path: &'a str,
        binary: &'a WindowsBinary,
        parent: Option<usize>,
    ) -> Outcome<'a> {
        self.loaded.push(Loaded {
            path,
            binary,
            parent,
            needs: Vec::new(),
        });
        Outcome::Loaded(self.loaded.len() - 1)
    }

    /// Follows an import through forwarders, to the DLL and the symbol at which it fails.
    /// One that leaves the wheels is taken to be there.
    pub fn lacking(
        &self,
        mut dll: &'a str,
        mut symbol: &'a Symbol,
    ) -> Option<(&'a str, &'a Symbol)> {
        for _ in 0..MAX_FORWARDS {
            let binary = match self.outcome(dll)? {
                Outcome::Loaded(index) => self.loaded[index].binary,
                Outcome::Missing => break,
                _ => return None,
            };
            match binary.module.exports.get(symbol) {
                None => break,
                Some(Export::Own) => return None,
                Some(Export::Forwarded {
                    dll: to,
                    symbol: name,
                }) => (dll, symbol) = (to, name),
            }
        }
        Some((dll, symbol))
    }

    /// `MIOpen.dll -> rocblas.dll`, from the root down to a loaded binary.
    pub fn chain(&self, index: usize) -> String {
        let ancestry = successors(Some(index), |&index| self.loaded[index].parent);
        let mut names: Vec<_> = ancestry
            .map(|i| paths::file_name(self.loaded[i].path))
            .collect();
        names.reverse();
        names.join(" -> ")
    }

    /// Each binary after those that it needs, and so the root last. That includes what is loaded
    /// late, because a late load does not look in the registered folders.
    pub fn load_order(&self) -> Vec<String> {
        let needs = |index: usize| {
            let outcomes = self.loaded[index].needs.iter().map(|(.., outcome)| outcome);
            outcomes.filter_map(|outcome| match outcome {
                Outcome::Loaded(need) => Some(*need),
                _ => None,
            })
        };
        let order = super::order::dependency_order(self.loaded.len(), needs).into_iter();
        order.map(|i| self.loaded[i].path.to_owned()).collect()
    }
}
