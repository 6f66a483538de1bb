//! Gives each entry of the input to a wheel: by the layout's rules and, where upstream has moved on
//! since they were written, by what the file is.

use std::collections::{BTreeSet, HashMap, HashSet};

use rocwheel_base::error::Result;
use rocwheel_base::paths::PrefixPath;
use rocwheel_model::layout::{Claim, Layout, Os, PathPatterns, Role};

use super::Catalog;
use crate::input::Entry;

/// The inputs that hold other software too. If no input has any of ROCm, that is all of them.
pub(super) fn shared_layers(entries: &[Entry], layout: &Layout) -> BTreeSet<usize> {
    let has_rocm = (entries.iter()).any(|e| e.artifact.is_some() || is_rocms(&e.path, layout));
    let marked = |markers: &PathPatterns| -> BTreeSet<_> {
        let in_prefixes = entries.iter().filter(|entry| entry.artifact.is_none());
        in_prefixes
            .filter(|entry| !has_rocm || markers.matches(&entry.path))
            .map(|entry| entry.layer)
            .collect()
    };
    let shared = marked(&layout.projects.shared_markers);
    match (has_rocm, layout.os) {
        (false, _) => shared,
        (true, Os::Linux) => &shared - &marked(&layout.projects.own_markers),
        (true, Os::Windows) => BTreeSet::new(),
    }
}

fn is_rocms(path: &PrefixPath, layout: &Layout) -> bool {
    layout.projects.is_rocms(path) || layout.role_by_library(path).is_some()
}

impl<'a> Catalog<'a> {
    pub(super) fn claim_by_rule(&mut self, entry: &Entry) -> Claim<'a> {
        let layout = self.layout;
        let (claim, rule) = layout.claim_and_rule(&entry.path, entry.artifact.as_deref());
        if let Some(rule) = rule.filter(|&rule| layout.rules[rule].written_at.is_some()) {
            self.used_rules.insert(rule);
            self.decided_by_user.insert(entry.origin.clone());
            return claim;
        }
        // A wheel has been through the rules, so only the user's own can move its files.
        match entry.artifact.as_ref().and_then(|artifact| artifact.wheel) {
            Some(Role::Device) => Claim::Wheel(Role::Libraries),
            Some(role) => Claim::Wheel(role),
            None if self.is_shared(entry) && !is_rocms(&entry.path, layout) => Claim::OtherSoftware,
            None => claim,
        }
    }

    /// Packs the artifacts that hold a public library or the compiler under a name that no rule has.
    pub(super) fn claim_renamed_artifacts(&mut self) {
        let layout = self.layout;
        let mut roles = HashMap::new();
        for (entry, claim) in &self.entries {
            let is_compiler = layout.compiler.clang.matches(&entry.path)
                || layout.compiler.device_libraries.matches(&entry.path);
            let role = match claim {
                Claim::Unclaimed if is_compiler => Some(Role::Core),
                Claim::Unclaimed | Claim::Wheel(Role::Devel) => layout.role_by_library(&entry.path),
                _ => None,
            };
            roles.extend(runtime_artifact(entry).zip(role));
        }
        self.claim_artifacts(
            &roles
                .into_iter()
                .map(|(name, role)| (name.to_owned(), role))
                .collect(),
        );
    }

    /// Packs the libraries for GPUs that are newer than the layout, and what comes with them.
    pub(super) fn claim_new_libraries(&mut self) -> Result<()> {
        let layout = self.layout;
        // Without other math libraries there is no family to build them for.
        if self.claimed(Role::Libraries).next().is_none() {
            return Ok(());
        }
        let in_core: HashSet<_> = self
            .claimed(Role::Core)
            .map(|entry| &entry.origin)
            .collect();
        let (mut artifacts, mut projects) = (HashMap::new(), BTreeSet::new());
        for (entry, claim) in &self.entries {
            let artifact = runtime_artifact(entry);
            let is_candidate = is_open(claim)
                && !in_core.contains(&entry.origin)
                && (artifact.is_some()
                    || (entry.artifact.is_none() && layout.projects.may_be_rocms(&entry.path)));
            if is_candidate && self.uses_hip(entry)? {
                match artifact {
                    Some(name) => _ = artifacts.insert(name.to_owned(), Role::Libraries),
                    None => _ = projects.insert(project_of(&entry.path, layout)),
                }
            }
        }

        self.claim_artifacts(&artifacts);
        for (entry, claim) in &mut self.entries {
            if is_open(claim)
                && entry.artifact.is_none()
                && projects.contains(&project_of(&entry.path, layout))
            {
                *claim = match layout.claim(&entry.path, None) {
                    Claim::Unclaimed => Claim::Wheel(Role::Libraries),
                    by_rule => by_rule,
                };
            }
        }
        Ok(())
    }

    /// `roles` has, by an artifact's name, the wheel whose libraries it holds.
    fn claim_artifacts(&mut self, roles: &HashMap<String, Role>) {
        for (entry, claim) in &mut self.entries {
            if let Some(artifact) = &entry.artifact
                && let Some(&role) = roles.get(&artifact.name)
                && *claim != Claim::Wheel(Role::Core)
                && !self.decided_by_user.contains(&entry.origin)
            {
                *claim = self
                    .layout
                    .claim_as_known_artifact(&entry.path, artifact, role);
            }
        }
    }

    /// Whether it is a library, in the folder of ROCm's own, that links to HIP.
    fn uses_hip(&self, entry: &Entry) -> Result<bool> {
        let layout = self.layout;
        let is_in_place = entry.path.parent() == layout.library_dir();
        let Some(source) = entry.source().filter(|_| is_in_place) else {
            return Ok(false);
        };
        Ok(self.inspect(source)?.linkage.is_some_and(|linkage| {
            linkage.soname.is_some() && linkage.needed.iter().any(|name| layout.is_runtime(name))
        }))
    }
}

/// Whether no rule has said where a file goes.
fn is_open(claim: &Claim) -> bool {
    matches!(claim, Claim::Unclaimed | Claim::OtherSoftware)
}

/// The name of an entry's artifact, if it is one of TheRock's for use at run time.
fn runtime_artifact(entry: &Entry) -> Option<&str> {
    let artifact = entry.artifact.as_deref()?;
    (artifact.wheel.is_none() && artifact.is_needed_at_run_time()).then_some(&artifact.name)
}

/// `rocnew`, for `lib/librocnew.so.1` and for `share/rocnew/kernels.co`.
fn project_of(path: &PrefixPath, layout: &Layout) -> String {
    let name = layout.projects.name_in(path);
    name.split('.').next().unwrap_or(name).to_lowercase()
}
