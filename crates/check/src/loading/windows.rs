//! A model of the Windows loader, on a machine that has only Windows's own DLLs.
//!
//! A DLL finds what lies beside it, and what lies in the folders that `rocm_sdk` registers. A
//! program finds only what lies beside it. Core may be installed alone, so it finds only its own.
//! A process has one DLL of each name.

use std::collections::HashMap;

use rocwheel_base::paths::{self, SitePath};
use rocwheel_binary::pe::{Export, MAX_FORWARDS, Symbol};
use rocwheel_model::layout::Layout;

use super::process::{self, Edge, Loaded, Need, Resolution};
use crate::facts::{Facts, WindowsBinary};
use crate::tree::Tree;

pub type Process<'a> = process::Process<'a, WindowsBinary>;

pub struct Loader<'a> {
    tree: &'a Tree,
    layout: &'a Layout,
    /// The tree's files, by file name in lower case.
    by_name: HashMap<String, Vec<&'a SitePath>>,
}

impl<'a> Loader<'a> {
    pub fn new(tree: &'a Tree, layout: &'a Layout) -> Self {
        let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
        for path in tree.files.keys() {
            let name = path.file_name().to_lowercase();
            by_name.entry(name).or_default().push(path);
        }
        Self {
            tree,
            layout,
            by_name,
        }
    }

    /// The files of this name that could share a process with the one at `from`.
    pub fn named(&self, name: &str, from: &SitePath) -> Vec<&'a SitePath> {
        let paths = self.by_name.get(&name.to_lowercase()).into_iter().flatten();
        let paths = paths.filter(|path| self.tree.can_meet(from, path));
        paths.copied().collect()
    }

    pub fn load(&self, path: &'a SitePath, binary: &'a WindowsBinary) -> Process<'a> {
        let mut process = Process::new(path, binary);
        let own_name = path.file_name().to_lowercase();
        let mut by_name = HashMap::from([(own_name, Resolution::Loaded(0))]);
        let mut next = 0;
        while let Some(needer) = process.loaded.get(next) {
            for (name, edge) in self.needs(needer.path, needer.binary) {
                let known = by_name.entry(name.to_lowercase());
                let resolution = *known.or_insert_with(|| self.resolve(&name, next, &mut process));
                process.loaded[next].needs.push(Need {
                    name,
                    edge,
                    resolution,
                });
            }
            next += 1;
        }
        process
    }

    fn needs(&self, path: &SitePath, binary: &WindowsBinary) -> Vec<(String, Edge)> {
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
    fn opened_by(&self, path: &SitePath, binary: &WindowsBinary) -> Vec<String> {
        let (layout, own_name) = (self.layout, path.file_name());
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

    fn resolve(&self, name: &str, needer: usize, process: &mut Process<'a>) -> Resolution {
        let (layout, root) = (self.layout, process.root());
        let windows = &layout.windows;
        let is_extension = layout.python_extensions.matches(&root.path.in_prefix());
        if windows.system.matches(name) || (is_extension && windows.python_provides.matches(name)) {
            return Resolution::Platform;
        }
        let Loaded {
            path: from, binary, ..
        } = process.loaded[needer];
        let is_beside = |path: &&SitePath| {
            [root.path, from]
                .map(SitePath::parent)
                .contains(&path.parent())
        };
        let is_registered = |path: &&SitePath| {
            let mut folders = layout.library_dirs.iter();
            !root.binary.module.is_program
                && !self.tree.may_be_without(root.path, path)
                && folders.any(|folder| folder.path() == path.in_prefix().parent())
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
                Resolution::Loaded(process.push(path, found, Some(needer)))
            }
            Some((_, Facts::Corrupt(_))) => Resolution::Damaged,
            Some(_) => Resolution::Missing,
            None => (windows.supplier(name).filter(|supplier| supplier.on_host))
                .map_or(Resolution::Missing, |_| Resolution::Host),
        }
    }
}

impl<'a> Process<'a> {
    /// What an import of this DLL binds to.
    pub fn resolution(&self, dll: &str) -> Option<Resolution> {
        let need = self
            .needs()
            .find(|need| need.name.eq_ignore_ascii_case(dll));
        need.map(|need| need.resolution)
    }

    /// Follows an import through forwarders, to the DLL and the symbol at which it fails.
    /// One that leaves the wheels is taken to be there.
    pub fn lacking(
        &self,
        mut dll: &'a str,
        mut symbol: &'a Symbol,
    ) -> Option<(&'a str, &'a Symbol)> {
        for _ in 0..MAX_FORWARDS {
            let binary = match self.resolution(dll)? {
                Resolution::Loaded(index) => self.loaded[index].binary,
                Resolution::Missing => break,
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
}
