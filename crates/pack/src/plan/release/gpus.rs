//! The GPUs that an input has kernels for, and what to tell a user who must choose among them.

use std::collections::BTreeSet;

use rocwheel_base::error::Error;
use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::text;
use rocwheel_model::layout::{Family, Layout};

use crate::input::Entry;

pub(super) fn gpus_named(entries: &[&Entry], layout: &Layout) -> Vec<String> {
    let gpus = entries
        .iter()
        .filter_map(|entry| layout.gpu_of(&entry.path));
    let gpus: BTreeSet<_> = gpus.collect();
    gpus.into_iter().map(str::to_owned).collect()
}

pub(super) fn family_needed(with_kernels: &[String], layout: &Layout) -> Error {
    let covered = layout
        .families()
        .filter(|f| f.targets.iter().all(|t| with_kernels.contains(t)));
    let covered: Vec<_> = covered.map(|family| family.name).collect();
    let mut cause = "this input does not say which GPUs to build for".to_owned();
    if !with_kernels.is_empty() {
        cause += &format!("; it has kernel files for {}", text::list(with_kernels));
    }
    let remedy = match covered[..] {
        [] => "Give --family with a GPU or a family; `rocwheel families` lists them.".to_owned(),
        _ => format!(
            "Give --family with one of those GPUs, or of these families: {}.",
            text::list(covered)
        ),
    };
    Error::NoFamily { cause, remedy }
}

pub(super) fn unknown_gpus(family: &Family, layout: &Layout) -> Vec<Finding> {
    let unknown = family
        .targets
        .iter()
        .filter(|gpu| !layout.gpus.gpus.contains_key(*gpu));
    let cause = "this GPU is newer than rocwheel's tables, so its code is matched by name alone";
    let remedy = "Check the spelling, upgrade rocwheel, or describe it under [gpus] in a layout.";
    unknown
        .map(|gpu| Code::UnknownGpu.at(gpu, cause, remedy))
        .collect()
}
