//! Packs the libraries that packed files need, where the input has them and no rule takes them.
//!
//! Those that are ROCm's own, or an artifact's, keep their names and places. Other software's are
//! left to `vendor`, which renames them.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::iter::once;

use rocwheel_base::error::Result;
use rocwheel_base::paths::{self, PrefixPath};
use rocwheel_binary::elf::RunPath;
use rocwheel_model::layout::{Claim, Folder, Role};

use super::assemble::resolve_links;
use super::assign::overlay;
use super::{Catalog, Release};
use crate::input::Entry;

/// A library that no runtime wheel has been given.
struct Unassigned {
    real: Entry,
    /// The links to it in its folder.
    links: Vec<Entry>,
    is_unclaimed: bool,
}

/// The unassigned libraries, and which of them each path leads to.
#[derive(Default)]
struct Pool {
    by_real_path: HashMap<PrefixPath, Unassigned>,
    real_paths: HashMap<PrefixPath, PrefixPath>,
}

type Claimed<'c, 'l> = &'c (Entry, Claim<'l>);

/// Core takes what it needs first, so that it does not depend on what else the input has.
pub(super) fn by_core(catalog: &mut Catalog) -> Result<()> {
    let entries = catalog.generic();
    let gained = gather(Role::Core, &entries, &Pool::of(&entries, catalog), catalog)?;
    add(gained, Role::Core, catalog);
    Ok(())
}

pub(super) fn by_other_wheels(catalog: &mut Catalog, release: &Release) -> Result<()> {
    for family in once(None).chain(release.built.iter().map(Some)) {
        let pool = Pool::of(&release.entries_for(catalog, family), catalog);
        if family.is_none() {
            offer_for_vendoring(&pool, catalog);
        }
        // A family may have its own build of a part of core.
        for role in [Role::Core, Role::Libraries, Role::Profiler] {
            let gained = gather(role, &release.entries_for(catalog, family), &pool, catalog)?;
            add(gained, role, catalog);
        }
    }
    Ok(())
}

fn add(gained: Vec<Entry>, role: Role, catalog: &mut Catalog) {
    // The devel root links to the runtime wheels' files, and needs no copy.
    let generic = gained.iter().filter(|entry| entry.target().is_none());
    let taken: HashSet<_> = generic.map(|entry| &entry.origin).collect();
    (catalog.entries).retain(|(entry, claim)| {
        *claim != Claim::Wheel(Role::Devel) || !taken.contains(&entry.origin)
    });
    (catalog.entries).extend(gained.into_iter().map(|entry| (entry, Claim::Wheel(role))));
}

fn offer_for_vendoring(pool: &Pool, catalog: &mut Catalog) {
    for (path, real_path) in &pool.real_paths {
        let real = &pool.by_real_path[real_path].real;
        if path.parent() == catalog.layout.library_dir()
            && is_third_party(real, catalog)
            && let Some(source) = real.source()
        {
            let name = path.file_name().to_owned();
            catalog.third_party.insert(name, source.clone());
        }
    }
}

fn is_third_party(real: &Entry, catalog: &Catalog) -> bool {
    let layout = catalog.layout;
    real.artifact.is_none()
        && real.path.parent() == layout.library_dir()
        && !layout.projects.is_rocms(&real.path)
}

/// The entries that one wheel must gain, transitively.
fn gather(role: Role, entries: &[Claimed], pool: &Pool, catalog: &Catalog) -> Result<Vec<Entry>> {
    let (mut present, mut pending) = (BTreeSet::new(), Vec::new());
    for (entry, claim) in entries {
        if [Role::Core, role].map(Claim::Wheel).contains(claim) {
            present.insert(entry.path.file_name().to_owned());
        }
        if *claim == Claim::Wheel(role) {
            pending.push(entry.clone());
        }
    }
    let mut gained = Vec::new();
    while let Some(needer) = pending.pop() {
        for candidate in pool.wanted_by(&needer, &present, catalog)? {
            for entry in once(&candidate.real).chain(&candidate.links) {
                let mut entry = entry.clone();
                // What one family's artifact pulls in is that family's alone.
                if needer.target().is_some() {
                    entry.artifact = needer.artifact.clone();
                }
                if present.insert(entry.path.file_name().to_owned()) {
                    pending.push(entry.clone());
                    gained.push(entry);
                }
            }
        }
    }
    Ok(gained)
}

impl Pool {
    fn of(entries: &[Claimed], catalog: &Catalog) -> Self {
        let mut entries = entries.to_vec();
        let all = overlay(entries.iter().map(|(entry, _)| entry));
        entries.retain(|(entry, claim)| {
            entry.path.file_name().contains(".so")
                && !matches!(claim, Claim::Wheel(role) if *role != Role::Devel)
                && !catalog.decided_by_user.contains(&entry.origin)
        });
        let mut pool = Self::default();
        for (entry, claim) in entries.iter().filter(|(e, _)| e.source().is_some()) {
            let candidate = Unassigned {
                real: entry.clone(),
                links: Vec::new(),
                is_unclaimed: *claim == Claim::Unclaimed,
            };
            pool.by_real_path.insert(entry.path.clone(), candidate);
        }
        for (entry, _) in entries {
            if let Some(real_path) = resolve_links(&entry.path, &all)
                && let Some(candidate) = pool.by_real_path.get_mut(&real_path)
            {
                if entry.source().is_none() && entry.path.parent() == real_path.parent() {
                    candidate.links.push(entry.clone());
                }
                pool.real_paths.insert(entry.path.clone(), real_path);
            }
        }
        pool
    }

    fn wanted_by(
        &self,
        needer: &Entry,
        present: &BTreeSet<String>,
        catalog: &Catalog,
    ) -> Result<Vec<&Unassigned>> {
        let layout = catalog.layout;
        let Some(source) = needer.source().filter(|_| !self.real_paths.is_empty()) else {
            return Ok(Vec::new());
        };
        let file = catalog.inspect(source)?;
        let Some(linkage) =
            (file.linkage.as_ref()).filter(|_| !layout.opaque.matches(&needer.path))
        else {
            return Ok(Vec::new());
        };
        let own_folders = (linkage.run_path.entries.iter())
            .filter_map(|entry| needer.path.parent().resolve(RunPath::after_origin(entry)?));
        let usual_folders = layout.library_dirs.iter().map(Folder::path);
        let folders: Vec<_> = own_folders.chain(usual_folders).collect();
        let find = |name: &String| {
            let name = paths::file_name(name);
            if present.contains(name) || !layout.platform.may_pack(name) {
                return None;
            }
            let mut places = folders.iter().map(|folder| folder.join(name));
            let in_reach = places.find_map(|path| self.real_paths.get(&path));
            // A distribution's loader knows more folders, such as Fedora's lib64/rocm/llvm/lib.
            let in_rocms_folder = || {
                let is_it =
                    |path: &&PrefixPath| path.file_name() == name && layout.projects.is_rocms(path);
                self.real_paths
                    .get(self.real_paths.keys().filter(is_it).min()?)
            };
            let candidate = &self.by_real_path[in_reach.or_else(in_rocms_folder)?];
            (!is_third_party(&candidate.real, catalog)).then_some(candidate)
        };
        // A name among its strings may never be opened, so it only pulls in files that no rule claims.
        let opened = catalog.opened_by(&needer.path, &file)?;
        let opened = opened
            .iter()
            .filter_map(find)
            .filter(|candidate| candidate.is_unclaimed);
        Ok(linkage
            .needed
            .iter()
            .filter_map(find)
            .chain(opened)
            .collect())
    }
}
