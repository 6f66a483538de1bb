//! The families of a release, and the input that each one takes.

mod choose;
mod gpus;

use std::collections::BTreeMap;

use rocwheel_base::finding::{Code, Finding};
use rocwheel_model::layout::{Claim, Family, Role};

use super::shape::Offer;
use super::{Catalog, Shape, Split};
use crate::input::{Declared, Entry};

#[derive(Debug, Clone)]
pub struct Release {
    pub shape: Shape,
    pub split: Split,
    /// Every family of the release on this platform; none if the input has no math libraries. In
    /// the device split, each GPU is a family.
    pub families: Vec<Family>,
    /// The families that this run builds.
    pub built: Vec<Family>,
    /// The GPUs of the release, for an install that has no libraries wheel to ask.
    pub targets: Vec<String>,
    /// The families of every platform.
    pub offers: Vec<Offer>,
    pub has_devel: bool,
    pub has_profiler: bool,
    /// What the target in each artifact's name stands for.
    pub(super) artifact_families: BTreeMap<String, Family>,
}

impl Release {
    pub(super) fn family_of(&self, entry: &Entry) -> Option<&Family> {
        self.artifact_families.get(entry.target()?)
    }

    /// The entries that a family's wheel draws on, in overlay order; for `None`, the generic ones.
    ///
    /// An artifact's target says who owns its files. Only a prefix, or an artifact for a wider
    /// family, is filtered by the GPUs in file names.
    pub(super) fn entries_for<'c, 'l>(
        &self,
        catalog: &'c Catalog<'l>,
        family: Option<&Family>,
    ) -> Vec<&'c (Entry, Claim<'l>)> {
        let Some(family) = family else {
            return catalog.generic();
        };
        let has_own_artifacts = self
            .artifact_families
            .values()
            .any(|f| f.name == family.name);
        let serves = |(entry, claim): &&(Entry, Claim)| {
            let names_no_other_gpu = || {
                *claim != Claim::Wheel(Role::Libraries)
                    || (catalog.layout.gpu_of(&entry.path))
                        .is_none_or(|gpu| catalog.layout.serves(gpu, &family.targets))
            };
            match (self.family_of(entry), entry.target()) {
                (None, Some(target)) => family.name.eq_ignore_ascii_case(target),
                (None, None) => entry.artifact.is_some() || names_no_other_gpu(),
                (Some(owner), _) if owner.name == family.name || family.has(&owner.name) => true,
                (Some(owner), _) => {
                    !has_own_artifacts
                        && family.targets.iter().all(|gpu| owner.has(gpu))
                        && names_no_other_gpu()
                }
            }
        };
        catalog.entries.iter().filter(serves).collect()
    }
}

/// Leaves out the artifacts whose targets are of a kind that rocwheel has not heard of, with a
/// warning for each target. If a GPU's kernels were among them, the checks say so.
pub(super) fn set_aside_unknown_targets(
    catalog: &mut Catalog,
    declared: &Declared,
    findings: &mut Vec<Finding>,
) {
    let layout = catalog.layout;
    let libraries: Vec<_> = catalog.claimed(Role::Libraries).collect();
    let candidates = [
        declared.targets.clone(),
        gpus::gpus_named(&libraries, layout),
    ]
    .concat();
    let mut is_known = BTreeMap::new();
    for (entry, claim) in &mut catalog.entries {
        let Some(target) = entry.target().filter(|_| matches!(claim, Claim::Wheel(_))) else {
            continue;
        };
        let is_known = is_known.entry(target.to_owned()).or_insert_with(|| {
            let family = layout.family(target, &candidates);
            findings.extend(family.is_none().then(|| Code::UnknownGpu.at(
                entry.origin.display(),
                format!("its artifact is for {target:?}, which is no GPU family or target, so no wheel has it"),
                "Check the spelling, or list its GPUs under [families] in a layout.",
            )));
            family.is_some()
        });
        if !*is_known {
            *claim = Claim::LeftOut {
                reason: "for an unknown target",
            };
        }
    }
}
