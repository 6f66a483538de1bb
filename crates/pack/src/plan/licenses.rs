//! Picks a wheel's licences from a tree that has those of hundreds of packages.
//!
//! The tree does not say which package a file came from, but a licence's folder is named after
//! its package, and a package after its library: `libelf.so.1` has `share/doc/libelf1t64`.

use std::collections::BTreeSet;

use rocwheel_model::layout::{Pattern, Patterns};
use rocwheel_model::package::{FileStem, Package};

use super::{Catalog, Payload};

/// What lies directly in `share/licenses` is no one package's.
const FOR_EVERY_WHEEL: &str = "licenses";

pub(super) fn from_shared_trees(payload: &mut Payload, catalog: &Catalog) {
    let layout = catalog.layout;
    let entries = catalog.entries.iter().map(|(entry, _)| entry);
    let mut licenses = entries
        .filter(|e| catalog.is_shared(e) && layout.licenses.matches(&e.path))
        .peekable();
    if licenses.peek().is_none() {
        return;
    }

    let mut held: Vec<_> = payload.files.keys().map(|path| path.in_prefix()).collect();
    // Vendored libraries count under the names that they came with.
    held.extend(
        payload
            .renames
            .keys()
            .map(|name| layout.library_dir().join(name)),
    );
    let programs = payload.binaries().map(|(path, _)| path.file_name());
    let names = held
        .iter()
        .map(|path| layout.projects.name_in(path))
        .chain(programs);
    let names: BTreeSet<_> = names.map(FileStem::of).collect();
    let is_held = |files: &String| {
        Pattern::try_from(files.clone())
            .is_ok_and(|files| held.iter().any(|path| files.matches(path)))
    };
    let exceptions = layout.projects.license_folders.iter();
    let exceptions: Vec<&Patterns> = exceptions
        .filter(|(files, _)| is_held(files))
        .map(|(_, folders)| folders)
        .collect();

    for entry in licenses {
        let package = Package::named(entry.path.parent().file_name());
        let is_ours = package.name == FOR_EVERY_WHEEL
            || exceptions
                .iter()
                .any(|folders| folders.matches(&package.name))
            || names.iter().any(|name| name.is_of(&package));
        if let Some(source) = entry.source().filter(|_| is_ours) {
            (payload.licenses).insert(entry.path.to_string(), source.clone().into());
        }
    }
}
