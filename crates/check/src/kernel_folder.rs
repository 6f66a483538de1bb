//! Where a library will look for its kernel database, once it is installed.

use rocwheel_base::paths::{self, SitePath};
use rocwheel_model::layout::{Kernels, Pattern};

use crate::facts::AnyBinary;
use crate::tree::Tree;

/// The folder that the library at `path` will use or, if none exists, the one that it should have.
pub fn of(tree: &Tree, path: &SitePath, binary: AnyBinary, rules: &Kernels) -> Option<SitePath> {
    let places = rules
        .search
        .iter()
        .flat_map(|entry| places_named(entry, binary));

    let folders: Vec<_> = (places.filter_map(|p| path.parent().follow(p, &tree.files))).collect();
    let is_its_own = |folder: &&SitePath| {
        let mut homes = (rules.folders.iter()).filter_map(|f| path.parent().resolve(f));
        homes.any(|home| paths::below(&home, folder).is_some())
    };
    let found = folders.iter().find(|folder| tree.has_folder(folder));
    let folder = found
        .or(folders.iter().find(is_its_own))
        .or(folders.last())?;
    Some(folder.clone())
}

/// A search entry with a `*` is a path that only some builds have, and those that do spell it out.
fn places_named<'a>(entry: &'a str, binary: AnyBinary<'a>) -> Vec<&'a str> {
    if !entry.contains('*') {
        return vec![entry];
    }
    let pattern = Pattern::try_from(entry.to_owned()).ok();
    let mentions = binary.mentions.iter().map(|text| text.trim_matches('/'));
    let matching = mentions.filter(|text| pattern.as_ref().is_some_and(|p| p.matches(text)));
    matching.collect()
}
