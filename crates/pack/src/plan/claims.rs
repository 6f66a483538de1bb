//! Gives each entry of the input to a wheel: by the layout's rules and, where upstream has moved on
//! since they were written, by what the file is.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use rocwheel_base::error::Result;
use rocwheel_base::paths::PrefixPath;
use rocwheel_model::artifact::Artifact;
use rocwheel_model::layout::{Claim, Layout, Os, Role};

use super::Catalog;
use crate::input::Entry;

/// The inputs that hold other software too. If no input has any of ROCm, that is all of them.
pub(super) fn shared_layers(entries: &[Entry], layout: &Layout) -> BTreeSet<usize> {
    let has_rocm = (entries.iter()).any(|e| e.artifact.is_some() || is_rocms(&e.path, layout));
    let is_marker = |entry: &&Entry| {
        entry.artifact.is_none()
            && (!has_rocm
                || (layout.os == Os::Linux && layout.projects.shared_markers.matches(&entry.path)))
    };
    entries.iter().filter(is_marker).map(|e| e.layer).collect()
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

    /// Packs the libraries that no rule knows where they are, and what comes with them.
    pub(super) fn claim_by_content(&mut self) -> Result<()> {
        let layout = self.layout;
        let has_libraries = self.claimed(Role::Libraries).next().is_some();
        let mut artifacts = HashMap::new();
        let mut projects = BTreeSet::new();
        for (entry, claim) in &self.entries {
            let is_open = match claim {
                Claim::Unclaimed => true,
                Claim::OtherSoftware => layout.projects.may_be_rocms(&entry.path),
                _ => false,
            };
            let is_runtime = |a: &&Arc<Artifact>| a.wheel.is_none() && a.is_needed_at_run_time();
            let artifact = entry.artifact.as_ref().filter(is_runtime);
            let public = (artifact.filter(|_| is_open || *claim == Claim::Wheel(Role::Devel)))
                .and_then(|_| layout.role_by_library(&entry.path));
            let is_new = public.is_none() && is_open && has_libraries && self.uses_hip(entry)?;
            match (artifact, public) {
                (Some(artifact), Some(role)) => _ = artifacts.insert(artifact.name.clone(), role),
                (Some(artifact), None) if is_new => {
                    artifacts
                        .entry(artifact.name.clone())
                        .or_insert(Role::Libraries);
                }
                (None, _) if is_new => _ = projects.insert(project_of(&entry.path, layout)),
                _ => {}
            }
        }

        for (entry, claim) in &mut self.entries {
            if self.decided_by_user.contains(&entry.origin) {
                continue;
            }
            match &entry.artifact {
                Some(artifact) if let Some(&role) = artifacts.get(&artifact.name) => {
                    *claim = layout.claim_as_known_artifact(&entry.path, artifact, role);
                }
                None if !projects.is_empty()
                    && matches!(claim, Claim::Unclaimed | Claim::OtherSoftware)
                    && projects.contains(&project_of(&entry.path, layout)) =>
                {
                    *claim = match layout.claim(&entry.path, None) {
                        Claim::Unclaimed => Claim::Wheel(Role::Libraries),
                        by_rule => by_rule,
                    };
                }
                _ => {}
            }
        }
        Ok(())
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

/// `rocnew`, for `lib/librocnew.so.1` and for `share/rocnew/kernels.co`.
fn project_of(path: &PrefixPath, layout: &Layout) -> String {
    let name = layout.projects.name_in(path);
    name.split('.').next().unwrap_or(name).to_lowercase()
}
