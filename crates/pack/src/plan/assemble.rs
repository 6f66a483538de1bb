//! Gathers one wheel's files. A wheel holds no links, so a library and its symlinks become one
//! file, named for its SONAME, and any other link becomes a copy. The names that are dropped are
//! noted for the devel root.

use std::collections::{BTreeMap, BTreeSet};

use rocwheel_base::content::Content;
use rocwheel_base::error::Result;
use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::paths::{self, PrefixPath, SitePath};
use rocwheel_model::layout::{Layout, Role};

use super::assign::{Assignment, Overlay, overlay};
use super::{Catalog, Payload, PlannedFile, Release, Relocator, launch};
use crate::input::{Entry, Node};

/// One name that a shared library has in the input.
struct Name<'a> {
    entry: &'a Entry,
    /// The entry itself, or what it links to.
    real: &'a Entry,
    file: PlannedFile,
}

pub(super) fn payload(
    catalog: &Catalog,
    release: &Release,
    assignment: &Assignment,
    relocator: &Relocator,
    findings: &mut Vec<Finding>,
) -> Result<Payload> {
    let layout = catalog.layout;
    let mut payload = Payload::new(assignment.role, assignment.family, release);
    let (ours, entries) = (&assignment.own, &assignment.visible);
    let overlay = overlay(entries.iter().copied());

    let mut libraries: BTreeMap<PrefixPath, Vec<Name>> = BTreeMap::new();
    for (path, &entry) in ours {
        if let Some(target) =
            link_for_devel(entry, assignment, &overlay).filter(|_| release.has_devel)
        {
            payload.links.insert(path.clone(), target);
            continue;
        }
        let Some((real, source)) =
            real_file(entry, &overlay, findings).and_then(|r| Some((r, r.source()?)))
        else {
            continue;
        };
        let mut file = catalog.inspect(source)?;
        relocator.apply(real, &mut file, findings)?;
        if layout.opaque.matches(path) {
            file.linkage = None;
        }
        // From a wheel that is packed again. Its library may have been replaced since.
        if let Some(linkage) = file.linkage.as_ref().filter(|_| file.is_forwarder()) {
            payload
                .forwarded
                .insert(path.clone(), linkage.needed[0].clone());
            continue;
        }
        let soname = file.linkage.as_ref().filter(|linkage| !linkage.is_program);
        let soname = soname
            .and_then(|linkage| linkage.soname.clone())
            .filter(|name| is_file_name(name));
        if layout
            .platform
            .provides
            .matches(soname.as_deref().unwrap_or(path.file_name()))
        {
            let cause = "the platform provides this library, so it is never packed";
            findings.push(Code::LeftOut.at(entry.origin.display(), cause, "Nothing to do."));
            continue;
        }
        let opened_by_name = layout.aliases.matches(path)
            || layout.python_extensions.matches(path)
            || (layout.plugins.matches(path) && entry.source().is_some());
        match soname.filter(|_| !opened_by_name) {
            Some(soname) => {
                let shipped_path = if ours.contains_key(&real.path) {
                    &real.path
                } else {
                    path
                };
                let shipped_path = shipped_path.parent().join(&soname);
                libraries
                    .entry(shipped_path)
                    .or_default()
                    .push(Name { entry, real, file });
            }
            None => {
                if real.path != *path && ours.contains_key(&real.path) {
                    if assignment.role == Role::Devel {
                        payload.links.insert(path.clone(), real.path.clone());
                        continue;
                    }
                    if launch::is_needed(path, &real.path, &file, layout.os) {
                        payload
                            .program_links
                            .insert(payload.path(path), payload.path(&real.path));
                    }
                }
                payload.files.insert(payload.path(path), file);
            }
        }
    }
    forward_copies(&mut libraries, &mut payload, layout);
    for (shipped_path, names) in libraries {
        collapse(&mut payload, &shipped_path, &names, findings);
    }
    if assignment.role == Role::Core {
        for (path, text) in &catalog.added_to_core {
            let file = PlannedFile::plain(Content::literal(text));
            payload.files.insert(payload.path(path), file);
        }
    }
    drop_files_in_the_way(&mut payload, findings);

    // A licence goes with everything that came from the same prefix or artifact name.
    let group = |entry: &'_ Entry| (entry.layer, entry.artifact.as_ref().map(|a| a.name.clone()));
    let groups: BTreeSet<_> = ours.values().map(|entry| group(entry)).collect();
    for entry in entries.iter().filter(|e| layout.licenses.matches(&e.path)) {
        if groups.contains(&group(entry))
            && !catalog.is_shared(entry)
            && let Some(source) = real_file(entry, &overlay, findings).and_then(Entry::source)
        {
            payload
                .licenses
                .insert(entry.path.to_string(), source.clone().into());
        }
    }
    Ok(payload)
}

/// The target of a link that is no file of this wheel's: one to a folder, or one of devel's to a
/// runtime wheel's file.
fn link_for_devel(entry: &Entry, assignment: &Assignment, overlay: &Overlay) -> Option<PrefixPath> {
    let Node::Link(target) = &entry.node else {
        return None;
    };
    resolve_links(&PrefixPath::new(target), overlay).filter(|path| match overlay.get(path) {
        Some(real) => {
            assignment.role == Role::Devel
                && real.source().is_some()
                && !assignment.own.contains_key(path)
        }
        None => path.is_folder_in(overlay),
    })
}

fn is_file_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..")
        && !name.contains(|c: char| c.is_control() || "/\\".contains(c))
}

/// A copy of a library beside the script that opens it, as amdsmi has, becomes a forwarder.
fn forward_copies(
    libraries: &mut BTreeMap<PrefixPath, Vec<Name>>,
    payload: &mut Payload,
    layout: &Layout,
) {
    let originals: Vec<_> = (libraries.iter())
        .filter(|(shipped_path, _)| shipped_path.parent() == layout.library_dir())
        .filter_map(|(_, names)| names.last()?.file.linkage.clone())
        .collect();
    libraries.retain(|shipped_path, names| {
        let is_copy = |name: &Name| {
            let copy = name.file.linkage.as_ref();
            copy.is_some_and(|copy| {
                originals.iter().any(|original| {
                    original.soname == copy.soname
                        && original.export_names().eq(copy.export_names())
                })
            })
        };
        if payload.role == Role::Devel
            || shipped_path.parent() == layout.library_dir()
            || !names.iter().all(is_copy)
        {
            return true;
        }
        let soname = paths::file_name(shipped_path);
        (payload.forwarded).extend(
            names
                .iter()
                .map(|name| (name.entry.path.clone(), soname.to_owned())),
        );
        false
    });
}

/// Ships the library that the newest input would load under this SONAME.
fn collapse(
    payload: &mut Payload,
    shipped_path: &PrefixPath,
    names: &[Name],
    findings: &mut Vec<Finding>,
) {
    let chosen = names
        .iter()
        .max_by_key(|name| (name.entry.layer, name.entry.path == *shipped_path));
    let chosen = chosen.expect("a library has at least one name");
    let soname = paths::file_name(shipped_path);
    for name in names {
        let file_name = name.entry.path.file_name();
        if name.entry.path != *shipped_path {
            payload
                .links
                .insert(name.entry.path.clone(), shipped_path.to_owned());
        }
        if file_name != soname {
            payload
                .renames
                .insert(file_name.to_owned(), soname.to_owned());
        }
        if name.entry.source().is_some() && name.entry.origin != chosen.real.origin {
            findings.push(Code::LeftOut.at(
                name.entry.origin.display(),
                format!(
                    "{} has the same SONAME, {soname}, and ships in its place",
                    chosen.real.origin.display()
                ),
                "If programs open it by this name, list it under `aliases` in a layout.",
            ));
        }
    }
    payload
        .files
        .insert(payload.path(shipped_path), chosen.file.clone());
}

/// Overlays can make one path both a file and a folder, which no installer can unpack.
fn drop_files_in_the_way(payload: &mut Payload, findings: &mut Vec<Finding>) {
    let is_also_folder = |path: &&SitePath| path.is_folder_in(&payload.files);
    for path in payload
        .files
        .keys()
        .filter(is_also_folder)
        .cloned()
        .collect::<Vec<_>>()
    {
        payload.files.remove(&path);
        let cause = "it is a file in one input and a folder in another";
        findings.push(Code::UnpackableFile.at(path, cause, "Remove one of the two."));
    }
}

/// The regular file that an entry is or links to. Anything else is reported.
fn real_file<'a>(
    entry: &'a Entry,
    overlay: &Overlay<'a>,
    findings: &mut Vec<Finding>,
) -> Option<&'a Entry> {
    let place = entry.origin.display();
    let broken = |cause: String| {
        let remedy =
            "Put the file itself in the input; for a library, give its folder as --search-path.";
        Code::BrokenLink.at(&place, format!("{cause}, so it is in no wheel"), remedy)
    };
    let real = match &entry.node {
        Node::Link(target) => match resolve_links(&PrefixPath::new(target), overlay) {
            None => Err(broken("this link is part of a loop".to_owned())),
            Some(path) if overlay.contains_key(&path) => Ok(overlay[&path]),
            Some(path) if path.is_folder_in(overlay) => {
                let cause = "it links to a folder, and a wheel holds no links";
                Err(Code::LeftOut.at(
                    &place,
                    cause,
                    "Nothing to do, unless programs use this path.",
                ))
            }
            Some(path) => Err(broken(format!("it links to {path}, which the input lacks"))),
        },
        _ => Ok(entry),
    };
    let file = real.and_then(|real| match &real.node {
        Node::OutsideLink(target) => Err(broken(format!(
            "it links to {}, outside the input",
            target.display()
        ))),
        Node::Unpackable(cause) => {
            Err(Code::UnpackableFile.at(&place, cause, "Rename or remove it."))
        }
        _ => Ok(real),
    });
    file.map_err(|finding| findings.push(finding)).ok()
}

pub(super) fn resolve_links(path: &PrefixPath, overlay: &Overlay) -> Option<PrefixPath> {
    path.through_links(|path| match &overlay.get(path)?.node {
        Node::Link(target) => Some(target),
        _ => None,
    })
}
