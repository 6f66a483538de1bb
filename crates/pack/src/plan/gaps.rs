//! Records that upstream built a library's kernels for other GPUs only.
//!
//! A wheel has no kernels of other families' GPUs. Without this record, a later check could not
//! tell such a gap from a database that was lost.

use rocwheel_base::content::Content;
use rocwheel_base::paths::PrefixPath;
use rocwheel_binary::device::gpu_in_name;
use rocwheel_model::layout::Role;
use rocwheel_model::own_files::gap_record;

use super::{Catalog, Payload, PlannedFile, Release};
use crate::input::Entry;

pub(super) fn record(payload: &mut Payload, catalog: &Catalog, release: &Release) {
    let layout = catalog.layout;
    let has_kernels =
        matches!(payload.role, Role::Libraries | Role::Device) && !payload.files.is_empty();
    let Some(family) = payload.family.clone().filter(|_| has_kernels) else {
        return;
    };
    // Another family's artifact says nothing about this one's. In the device split there is no other witness.
    let is_from_same_build = |entry: &Entry| {
        let owner = release
            .family_of(entry)
            .filter(|_| payload.role == Role::Libraries);
        owner.is_none_or(|owner| family.targets.iter().all(|gpu| owner.has(gpu)))
    };
    let witnesses: Vec<_> = catalog
        .claimed(Role::Libraries)
        .filter(|entry| is_from_same_build(entry))
        .collect();
    for (name, library) in &layout.libraries {
        let Some(kernels) = &library.kernels else {
            continue;
        };
        let is_index = |path: &PrefixPath| {
            kernels.is_index(path)
                && layout
                    .kernel_owner(path)
                    .is_some_and(|(owner, _)| owner == name)
        };
        let gaps: Vec<_> = family
            .targets
            .iter()
            .filter(|gpu| layout.may_lack(name, gpu))
            .collect();
        if gaps.is_empty() || payload.files.keys().any(|path| is_index(&path.in_prefix())) {
            continue;
        }
        let Some(index) = witnesses.iter().find(|entry| is_index(&entry.path)) else {
            continue;
        };
        let mut folder = index.path.parent();
        if gpu_in_name(folder.file_name()).is_some() {
            folder = folder.parent();
        }
        for gpu in gaps {
            let text = format!("This {name} has kernels for other GPUs, and none for {gpu}.\n");
            let path = payload.path(&folder.join(&gap_record(gpu)));
            payload
                .files
                .insert(path, PlannedFile::plain(Content::literal(text)));
        }
    }
}
