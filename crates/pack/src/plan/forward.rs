//! Gives a library the other names that something opens it by at run time.
//!
//! A library ships once, under its SONAME. Each other name that a packed library or script holds
//! becomes a forwarder, in the wheel of whatever opens it.

use std::collections::BTreeMap;
use std::iter::once;

use rocwheel_base::error::{At, Result};
use rocwheel_base::paths::{self, PrefixPath, SitePath};
use rocwheel_binary::elf::{RunPath, forwarder};
use rocwheel_model::layout::Role;

use super::{Catalog, Payload, PlannedFile, catalog};

pub(super) fn opened_names(
    payload: &mut Payload,
    below: &[&Payload],
    catalog: &Catalog,
) -> Result<()> {
    // The devel root has real links, and device wheels must not share a path.
    if matches!(payload.role, Role::Devel | Role::Device) {
        return Ok(());
    }
    let shipped = Shipped::new(once(&*payload).chain(below.iter().copied()));
    let mut wanted = payload.forwarded.clone();
    for (path, file) in &payload.files {
        if payload.vendored.contains(path) {
            continue;
        }
        for name in catalog.opened_by(&path.in_prefix(), file)?.iter() {
            // Python may have loaded the system's library of that name, and other programs need it.
            if shipped.has_file(name) || catalog.layout.platform.python_loads.matches(name) {
                continue;
            }
            let is_namesake = |link: &&PrefixPath| paths::file_name(link) == name;
            let mut places: Vec<_> = payload.links.keys().filter(is_namesake).cloned().collect();
            if places.is_empty() {
                places.push(catalog.layout.library_dir().join(name));
            }
            wanted.extend(places.into_iter().map(|place| (place, name.clone())));
        }
    }

    let mut made = Vec::new();
    for (place, name) in wanted {
        if let Some((target, library)) = shipped.library_known_as(&name) {
            let rpath = RunPath::entry(&payload.path(&place).parent(), &target.parent());
            let file = forwarder(&library.content, paths::file_name(target), &rpath)
                .and_then(catalog::inspect)
                .at(library.content.origin())?;
            made.push((place, target.in_prefix(), file));
        }
    }
    for (place, target, file) in made {
        payload.files.entry(payload.path(&place)).or_insert(file);
        // A linker needs the library itself under that name.
        if place.parent() == target.parent() {
            payload.links.insert(place, target);
        }
    }
    Ok(())
}

/// The libraries of a wheel and of those below it.
struct Shipped<'a> {
    /// By file name, each with its path.
    files: BTreeMap<&'a str, (&'a SitePath, &'a PlannedFile)>,
    renames: BTreeMap<&'a str, &'a str>,
}

impl<'a> Shipped<'a> {
    fn new(payloads: impl DoubleEndedIterator<Item = &'a Payload>) -> Self {
        let (mut files, mut renames) = (BTreeMap::new(), BTreeMap::new());
        for payload in payloads.rev() {
            let binaries = payload
                .files
                .iter()
                .filter(|(_, file)| file.linkage.is_some());
            files.extend(binaries.map(|(path, file)| (path.file_name(), (path, file))));
            renames.extend(payload.renames.iter().map(|(old, new)| (&**old, &**new)));
        }
        Self { files, renames }
    }

    fn has_file(&self, name: &str) -> bool {
        self.files.contains_key(name)
    }

    /// The library that had this name in the input or, for `libX.so`, the only `libX.so.N`.
    fn library_known_as(&self, name: &str) -> Option<(&'a SitePath, &'a PlannedFile)> {
        let named = |name: &str| {
            let file = self.files.get(self.renames.get(name).unwrap_or(&name));
            file.copied().filter(|(_, file)| !file.is_forwarder())
        };
        named(name).or_else(|| {
            let start = format!("{name}.");
            let names = self.files.keys().chain(self.renames.keys());
            let versions = names.filter(|other| name.ends_with(".so") && other.starts_with(&start));
            let mut found = BTreeMap::from_iter(versions.filter_map(|other| named(other)));
            found.pop_first().filter(|_| found.is_empty())
        })
    }
}
