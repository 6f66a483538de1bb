//! Takes ROCm's own libraries from the search path, as if the input had held them: under their
//! own names, in their usual wheel, and with their kernels.

use std::collections::BTreeSet;
use std::path::Path;

use rocwheel_base::content::Source;
use rocwheel_base::error::{At, Result};
use rocwheel_base::paths::{self, PrefixPath};
use rocwheel_base::walk::walk;
use rocwheel_model::layout::{Claim, Layout};

use super::{Catalog, Release, SearchPath};
use crate::input::{Entry, Found, Node, prefix};

pub(super) fn rocm_libraries(
    catalog: &mut Catalog,
    release: &Release,
    search_path: &SearchPath,
) -> Result<()> {
    if search_path.is_empty() {
        return Ok(());
    }
    // Generic files first, so that what they pull into core does not depend on the families.
    for family in std::iter::once(None).chain(release.built.iter().map(Some)) {
        let packed = release.entries_for(catalog, family).into_iter();
        let packed = packed.filter(|(_, claim)| matches!(claim, Claim::Wheel(_)));
        let mut pending: Vec<_> = packed.map(|(entry, _)| entry.clone()).collect();
        let mut present = BTreeSet::new();
        for entry in &pending {
            present.insert(entry.path.file_name().to_owned());
            if let Some(source) = entry.source() {
                present.extend(
                    catalog
                        .inspect(source)?
                        .linkage
                        .and_then(|l| l.soname.clone()),
                );
            }
        }
        while let Some(needer) = pending.pop() {
            for entry in wanted_by(&needer, &mut present, catalog, search_path)? {
                let claim = catalog.layout.claim(&entry.path, None);
                catalog.entries.push((entry.clone(), claim));
                pending.push(entry);
            }
        }
    }
    Ok(())
}

/// Entries for the ROCm libraries that `needer` links to or opens, and that are not yet present.
fn wanted_by(
    needer: &Entry,
    present: &mut BTreeSet<String>,
    catalog: &Catalog,
    search_path: &SearchPath,
) -> Result<Vec<Entry>> {
    let layout = catalog.layout;
    let file = needer
        .source()
        .map(|source| catalog.inspect(source))
        .transpose()?;
    let Some(linkage) = file
        .and_then(|file| file.linkage)
        .filter(|_| !layout.opaque.matches(&needer.path))
    else {
        return Ok(Vec::new());
    };
    let mut names: Vec<_> = linkage
        .needed
        .iter()
        .map(|name| paths::file_name(name).to_owned())
        .collect();
    let library = layout.library_named(needer.path.file_name());
    for opened in library.iter().flat_map(|(_, library)| &library.opens) {
        let pattern = &layout.libraries[opened].linux;
        if !present
            .iter()
            .chain(&names)
            .any(|name| pattern.matches(name))
        {
            names.extend(search_path.find_name(|name| pattern.matches(name))?);
        }
    }

    let mut entries = Vec::new();
    for name in names {
        // A library that needs another version of the runtime is for another ROCm. The checks say so.
        let is_second_runtime = (layout.runtime.iter())
            .any(|part| part.matches(&name) && present.iter().any(|other| part.matches(other)));
        if present.contains(&name) || !layout.is_rocm_library(&name) || is_second_runtime {
            continue;
        }
        let Some(file) = search_path.library(&name, linkage.machine, catalog)? else {
            continue;
        };
        entries.extend(library_entries(
            &name,
            file.content.origin(),
            needer,
            layout,
        )?);
        present.insert(name);
    }
    Ok(entries)
}

/// The entries for a library in the search path and for the kernel folders beside it.
pub(super) fn library_entries(
    name: &str,
    origin: &Path,
    needer: &Entry,
    layout: &Layout,
) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    let mut add = |Found { path, origin, node }| {
        entries.push(Entry {
            path: PrefixPath::new(path),
            moved_from: None,
            node,
            origin,
            layer: needer.layer,
            // What one family's artifact pulls in is that family's alone.
            artifact: needer
                .artifact
                .clone()
                .filter(|artifact| artifact.target.is_some()),
        });
    };
    let source = Source::stat(origin).at(origin)?;
    add(Found {
        path: layout.library_dir().join(name).to_string(),
        origin: origin.to_owned(),
        node: Node::File(source),
    });
    let kernels = layout
        .library_named(name)
        .and_then(|(_, library)| library.kernels.as_ref());
    for folder in kernels.iter().flat_map(|kernels| &kernels.folders) {
        let on_disk = origin.with_file_name(folder);
        if let Some(in_prefix) = layout
            .library_dir()
            .resolve(folder)
            .filter(|_| on_disk.is_dir())
        {
            for found in walk(&on_disk, |_| false)? {
                add(prefix::below(&in_prefix, found));
            }
        }
    }
    Ok(entries)
}
