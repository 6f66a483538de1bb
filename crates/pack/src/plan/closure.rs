//! Follows what some libraries link and open, for `--only`.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io;

use rocwheel_base::content::Source;
use rocwheel_base::error::Result;
use rocwheel_base::paths::{self, PrefixPath};
use rocwheel_base::read::{ReadAt, Window, is_malformed};
use rocwheel_binary::device::kpack::{self, Reference};
use rocwheel_binary::{Format, elf, mentions, pe};
use rocwheel_model::layout::{Claim, Os, Role};

use super::assemble::resolve_links;
use super::assign::{Overlay, overlay};
use super::{Catalog, PlannedFile, SearchPath};
use crate::input::{Entry, Node};

pub(super) fn is_for_run_time(claim: &Claim) -> bool {
    matches!(claim, Claim::Wheel(Role::Core | Role::Libraries))
}

/// Follows what files need, among those that core and the libraries wheels would take.
pub(super) struct Closure<'c> {
    catalog: &'c Catalog<'c>,
    search_path: &'c SearchPath,
    /// Inputs and artifacts may each have an entry at one path.
    by_path: HashMap<&'c PrefixPath, Vec<&'c Entry>>,
    /// By file name and by SONAME, in lower case.
    by_name: HashMap<String, Vec<&'c PrefixPath>>,
    everything: Overlay<'c>,
    kept: HashSet<PrefixPath>,
    pending: Vec<&'c Entry>,
    seen_names: HashSet<String>,
    seen_libraries: HashSet<&'c str>,
}

impl<'c> Closure<'c> {
    /// It sees only the entries that are in scope.
    pub fn new(
        catalog: &'c Catalog,
        search_path: &'c SearchPath,
        is_in_scope: impl Fn(&Entry, &Claim) -> bool,
    ) -> Result<Self> {
        let entries = (catalog.entries.iter()).filter(|(entry, claim)| is_in_scope(entry, claim));
        let (mut by_path, mut by_name) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for (entry, _) in entries.clone().filter(|(_, claim)| is_for_run_time(claim)) {
            by_path.entry(&entry.path).or_default().push(entry);
            let file = entry.source().map(|source| catalog.inspect(source));
            let soname = (file.transpose()?).and_then(|file| file.linkage?.soname.clone());
            for name in soname
                .as_deref()
                .into_iter()
                .chain([entry.path.file_name()])
            {
                (by_name.entry(name.to_lowercase()).or_default()).push(&entry.path);
            }
        }
        Ok(Self {
            catalog,
            search_path,
            by_path,
            by_name,
            everything: overlay(entries.map(|(entry, _)| entry)),
            kept: HashSet::new(),
            pending: Vec::new(),
            seen_names: HashSet::new(),
            seen_libraries: HashSet::new(),
        })
    }

    pub fn public_libraries(&self) -> BTreeSet<&'c str> {
        let paths = self.by_path.keys();
        paths
            .filter_map(|path| self.public_library_at(path))
            .collect()
    }

    /// The entries that were kept, and all that they need.
    pub fn finish(mut self) -> Result<Vec<&'c Entry>> {
        while let Some(entry) = self.pending.pop() {
            self.follow(entry)?;
        }
        // Programs may open a library by any of its names.
        let links = self.by_path.keys().filter(|path| {
            let real = resolve_links(path, &self.everything);
            real.is_some_and(|real| real.parent() == path.parent() && self.kept.contains(&real))
        });
        let links: Vec<_> = links.map(|&path| path.clone()).collect();
        self.kept.extend(links);
        let kept = self.kept.iter().flat_map(|path| &self.by_path[path]);
        Ok(kept.copied().collect())
    }

    fn public_library_at(&self, path: &PrefixPath) -> Option<&'c str> {
        let layout = self.catalog.layout;
        let (name, _) = layout.library_named(path.file_name())?;
        let mut folders = layout.library_dirs.iter();
        folders
            .any(|folder| folder.path() == path.parent())
            .then_some(name)
    }

    fn keep(&mut self, path: &PrefixPath) {
        if let Some(entries) = self.by_path.get(path)
            && self.kept.insert(path.clone())
        {
            self.pending.extend(entries);
        }
    }

    pub fn keep_where(&mut self, is_wanted: impl Fn(&Self, &PrefixPath) -> bool) {
        let paths = self.by_path.keys().copied();
        for path in Vec::from_iter(paths.filter(|path| is_wanted(self, path))) {
            self.keep(path);
        }
    }

    pub fn keep_library(&mut self, name: &'c str) {
        if !self.seen_libraries.insert(name) {
            return;
        }
        let layout = self.catalog.layout;
        let library = &layout.libraries[name];
        let owns = |path: &PrefixPath| layout.kernel_owner(path).is_some_and(|(o, _)| o == name);
        self.keep_where(|this, path| {
            this.public_library_at(path) == Some(name)
                || library.has_companion(path)
                || (library.kernels.is_some() && owns(path))
        });
        library
            .opens
            .iter()
            .for_each(|name| self.keep_library(name));
    }

    /// Whether the input has it.
    fn keep_named(&mut self, name: &str) -> bool {
        let paths = self.by_name.get(&paths::file_name(name).to_lowercase());
        let paths = paths.cloned().unwrap_or_default();
        paths.iter().for_each(|path| self.keep(path));
        !paths.is_empty()
    }

    fn follow(&mut self, entry: &'c Entry) -> Result<()> {
        if let Some(name) = self.public_library_at(&entry.path) {
            self.keep_library(name);
        }
        match &entry.node {
            Node::Link(target) => {
                self.keep(&PrefixPath::new(target));
                resolve_links(&entry.path, &self.everything).inspect(|real| self.keep(real));
            }
            Node::File(source) if !self.catalog.layout.opaque.matches(&entry.path) => {
                self.follow_file(&entry.path, source)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn follow_file(&mut self, path: &PrefixPath, source: &Source) -> Result<()> {
        let (layout, file) = (self.catalog.layout, self.catalog.inspect(source)?);
        if !file.executable {
            return Ok(());
        }
        self.follow_linked(&file)?;
        for name in self.catalog.opened_by(path, &file)?.iter() {
            // `libX.so` is also opened where the input has only `libX.so.N`.
            if !self.keep_named(name) {
                let start = format!("{name}.");
                self.keep_where(|_, other| other.file_name().starts_with(&start));
            }
        }
        let (dlls, kpack) = file.content.parse(|data| match other_needs(data) {
            // The checks name the damage.
            Err(error) if is_malformed(&error) => Ok(Default::default()),
            needs => needs,
        })?;
        if layout.os == Os::Windows {
            for dll in dlls
                .iter()
                .chain(layout.windows.opened_by(path.file_name()))
            {
                self.keep_named(dll);
            }
        }
        let search_paths = kpack.iter().flat_map(|kpack| &kpack.kpack_search_paths);
        for place in search_paths.filter_map(|place| path.parent().resolve(place)) {
            self.keep_where(|_, archive| kpack::leads_to(&place, archive));
        }
        Ok(())
    }

    /// A third-party library is not among the entries, but what it links to may be.
    fn follow_linked(&mut self, file: &PlannedFile) -> Result<()> {
        let Some(linkage) = &file.linkage else {
            return Ok(());
        };
        for name in linkage.needed.iter().map(|name| paths::file_name(name)) {
            if self.seen_names.insert(name.to_owned())
                && !self.keep_named(name)
                && let Some(other) =
                    (self.search_path).library(name, linkage.machine, self.catalog)?
            {
                self.follow_linked(&other)?;
            }
        }
        Ok(())
    }
}

/// The DLLs that a binary imports or names, and where it keeps its GPU code if that is split off.
fn other_needs(data: &dyn ReadAt) -> io::Result<(BTreeSet<String>, Option<Reference>)> {
    let (mut dlls, mut reference) = (BTreeSet::new(), None);
    match Format::of(data)? {
        Format::Elf if let Some(image) = elf::Image::read(data)? => {
            let section = image.section_named(data, ".rocm_kpack_ref")?;
            let window = section.map(|s| Window::new(data, s.sh_offset, s.sh_size, "a section"));
            reference = window.transpose()?;
        }
        Format::Pe if let Some(image) = pe::Image::read(data)? => {
            dlls = mentions::in_pe(&image, &[".dll"])?;
            dlls.extend(pe::Module::read(&image)?.needed().map(str::to_owned));
            reference = image.section(".kpackrf")?;
        }
        _ => {}
    }
    let reference = reference.map(|section| Reference::parse(&section.peek(0, u64::MAX)?));
    Ok((dlls, reference.transpose()?))
}
