//! `--only`: keeps some public libraries, their kernels, and what they link or open.
//!
//! It takes claims away, once everything that the input needs has one. So what stays lies where a
//! whole build would put it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io;

use rocwheel_base::content::Source;
use rocwheel_base::error::{Error, Result};
use rocwheel_base::paths::{self, PrefixPath};
use rocwheel_base::read::{ReadAt, Window, is_malformed};
use rocwheel_base::text;
use rocwheel_binary::device::kpack::{self, Reference};
use rocwheel_binary::{Format, elf, mentions, pe};
use rocwheel_model::layout::{Claim, Layout, Os, Role};

use super::assemble::resolve_links;
use super::assign::{Overlay, overlay};
use super::{Catalog, PlannedFile, Release, SearchPath};
use crate::input::{Entry, Node};

/// The short names in some comma lists. A library's file name will do too.
pub(super) fn parse(lists: &[String], layout: &Layout) -> Result<BTreeSet<String>> {
    let refuse = |cause: String| {
        let remedy = format!("Name some of: {}.", text::list(layout.libraries.keys()));
        Error::new("--only", cause, remedy)
    };
    let short_name = |word: &str| {
        let mut names = layout.libraries.keys().map(String::as_str);
        let name = (names.find(|name| name.eq_ignore_ascii_case(word)))
            .or_else(|| Some(layout.library_named(word)?.0));
        let name = name.ok_or_else(|| refuse(format!("{word:?} is no public library")))?;
        Ok(name.to_owned())
    };
    let words = lists
        .iter()
        .flat_map(|list| list.split([',', ';', ' ', '\t', '\r', '\n']));
    let words = words.filter(|word| !word.is_empty());
    let names: BTreeSet<_> = words.map(short_name).collect::<Result<_>>()?;
    if names.is_empty() && !lists.is_empty() {
        return Err(refuse("it names no library".to_owned()));
    }
    Ok(names)
}

/// If only core's libraries are asked for, the release has no families, and needs no `--family`.
pub(super) fn set_aside_math(catalog: &mut Catalog, only: &BTreeSet<String>) {
    let is_in_core = |name| catalog.layout.libraries[name].wheel == Role::Core;
    if !only.is_empty() && only.iter().all(is_in_core) {
        for (_, claim) in &mut catalog.entries {
            if *claim == Claim::Wheel(Role::Libraries) {
                *claim = Claim::NotAskedFor;
            }
        }
    }
}

pub(super) fn narrow(
    catalog: &mut Catalog,
    release: &mut Release,
    only: &BTreeSet<String>,
    search_path: &SearchPath,
) -> Result<()> {
    if only.is_empty() {
        return Ok(());
    }
    let kept = Closure::new(catalog, search_path)?.of(only)?;
    for (entry, claim) in &mut catalog.entries {
        let is_needed = kept.contains(&entry.path) && is_for_run_time(claim);
        if !is_needed && matches!(claim, Claim::Wheel(_) | Claim::Unclaimed) {
            *claim = Claim::NotAskedFor;
        }
    }
    catalog.added_to_core.clear();
    (release.has_devel, release.has_profiler) = (false, false);
    Ok(())
}

fn is_for_run_time(claim: &Claim) -> bool {
    matches!(claim, Claim::Wheel(Role::Core | Role::Libraries))
}

/// Follows what files need, among those that core and the libraries wheels would take.
struct Closure<'c> {
    catalog: &'c Catalog<'c>,
    search_path: &'c SearchPath,
    /// Families may each have an entry at one path.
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
    fn new(catalog: &'c Catalog, search_path: &'c SearchPath) -> Result<Self> {
        let (mut by_path, mut by_name) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for (entry, _) in (catalog.entries.iter()).filter(|(_, claim)| is_for_run_time(claim)) {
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
            everything: overlay(catalog.entries.iter().map(|(entry, _)| entry)),
            kept: HashSet::new(),
            pending: Vec::new(),
            seen_names: HashSet::new(),
            seen_libraries: HashSet::new(),
        })
    }

    /// The paths that these libraries need.
    fn of(mut self, only: &'c BTreeSet<String>) -> Result<HashSet<PrefixPath>> {
        let paths = self.by_path.keys();
        let present = BTreeSet::from_iter(paths.filter_map(|path| self.public_library_at(path)));
        if let Some(absent) = only.iter().find(|name| !present.contains(name.as_str())) {
            let remedy = match text::list(present) {
                list if list.is_empty() => "Add it to the input.".to_owned(),
                list => format!("Add it to the input, or name some of: {list}."),
            };
            return Err(Error::new(
                "--only",
                format!("the input has no {absent}"),
                remedy,
            ));
        }
        only.iter().for_each(|name| self.keep_library(name));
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
        Ok(self.kept)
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

    fn keep_where(&mut self, is_wanted: impl Fn(&Self, &PrefixPath) -> bool) {
        let paths = self.by_path.keys().copied();
        for path in Vec::from_iter(paths.filter(|path| is_wanted(self, path))) {
            self.keep(path);
        }
    }

    fn keep_library(&mut self, name: &'c str) {
        if !self.seen_libraries.insert(name) {
            return;
        }
        let layout = self.catalog.layout;
        let library = &layout.libraries[name];
        let owns = |path: &PrefixPath| layout.kernel_owner(path).is_some_and(|(o, _)| o == name);
        self.keep_where(|this, path| {
            this.public_library_at(path) == Some(name)
                || library.companions.matches(path)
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
