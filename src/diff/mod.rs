//! `rocwheel diff`: what a release lost or gained.
//!
//! Things are compared by library and GPU, not by wheel or folder, so a move is no change.

mod inventory;
mod narrowed;

use std::collections::{BTreeMap, BTreeSet};

use rocwheel_base::finding::{Code, Finding, Waiver, apply_waivers};
use rocwheel_base::paths;
use rocwheel_binary::device::gpu_in_name;
use rocwheel_check::tree::Tree;
use rocwheel_model::layout::Os;
use serde::{Deserialize, Serialize};

use crate::subject::Subject;
use inventory::Inventory;

#[derive(Debug, Default, Serialize)]
pub struct Difference {
    pub changes: Vec<Change>,
    /// Kernel names are known only by their hashes, so these are counts.
    pub kernels: Vec<KernelChange>,
    pub packages: Vec<PackageChange>,
    /// Lost coverage.
    pub findings: Vec<Finding>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Topic {
    Targets,
    Libraries,
    /// The GPUs for which a library is complete.
    Coverage,
    KernelFiles,
    /// Compilers, tools and the helpers that libraries run.
    Programs,
    DeviceLibraries,
    Symbols,
    Dependencies,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Change {
    /// `None` unless the systems are compared apart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system: Option<Os>,
    pub topic: Topic,
    /// Empty where the topic is about the whole release.
    pub library: String,
    pub lost: Vec<String>,
    pub gained: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct KernelChange {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system: Option<Os>,
    pub library: String,
    pub target: String,
    pub lost: usize,
    pub gained: usize,
}

#[derive(Debug, Serialize)]
pub struct PackageChange {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system: Option<Os>,
    pub name: String,
    pub old: Option<Measures>,
    pub new: Option<Measures>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Measures {
    pub platform_tag: Option<String>,
    pub installed_size: u64,
    pub size: Option<u64>,
}

/// Linux and Windows wheels are compared separately, so that one cannot hide a loss in the other.
pub fn diff(old: &Subject, new: &Subject, waivers: &[Waiver]) -> Difference {
    let systems = |side: &Subject| BTreeSet::from_iter(side.trees.iter().filter_map(Tree::os));
    let systems = match systems(old).len().max(systems(new).len()) {
        ..2 => vec![None],
        _ => vec![Some(Os::Linux), Some(Os::Windows)],
    };
    let mut all = Difference::default();
    for system in systems {
        let part = between(
            &Inventory::of(old, system),
            &Inventory::of(new, system),
            system,
        );
        all.changes.extend(part.changes);
        all.kernels.extend(part.kernels);
        all.packages.extend(part.packages);
        all.findings.extend(part.findings);
    }
    all.findings.extend([old.unread(), new.unread()].concat());
    let unused = apply_waivers(&mut all.findings, waivers);
    all.findings.extend(unused);
    all
}

/// ` on Windows`, or nothing.
pub fn on(system: Option<Os>) -> String {
    system.map(|os| format!(" on {os}")).unwrap_or_default()
}

fn between(old: &Inventory, new: &Inventory, system: Option<Os>) -> Difference {
    let libraries = |inventory: &Inventory| inventory.set(Topic::Libraries, "");
    let (old_libraries, new_libraries) = (libraries(old), libraries(new));
    let on_one_side =
        |library: &String| old_libraries.contains(library) != new_libraries.contains(library);
    let (old_targets, new_targets) = (old.set(Topic::Targets, ""), new.set(Topic::Targets, ""));
    // If a whole library or GPU was lost or gained, its files and symbols are not listed as well.
    let is_implied = |name: &String| {
        name.split('/')
            .next()
            .and_then(gpu_in_name)
            .is_some_and(|gpu| old_targets.contains(gpu) != new_targets.contains(gpu))
    };

    let mut changes = Vec::new();
    for ((topic, library), mut lost, mut gained) in compare(&old.sets, &new.sets) {
        if *topic != Topic::Targets {
            lost.retain(|name| !is_implied(name));
            gained.retain(|name| !is_implied(name));
        }
        if !on_one_side(library) && lost.len() + gained.len() > 0 {
            let (topic, library) = (*topic, library.clone());
            changes.push(Change {
                system,
                topic,
                library,
                lost,
                gained,
            });
        }
    }
    let kernels =
        compare(&old.kernels, &new.kernels).map(|((library, target), lost, gained)| KernelChange {
            system,
            library: library.clone(),
            target: target.clone(),
            lost: lost.len(),
            gained: gained.len(),
        });
    let kernels = kernels
        .filter(|k| k.lost + k.gained > 0 && !is_implied(&k.target) && !on_one_side(&k.library));
    let names: BTreeSet<_> = old.packages.keys().chain(new.packages.keys()).collect();
    let packages = names.into_iter().map(|name| PackageChange {
        system,
        name: name.clone(),
        old: old.packages.get(name).cloned(),
        new: new.packages.get(name).cloned(),
    });
    let (unintended, note) = narrowed::excuse(&changes, old, new);
    let findings = unintended
        .iter()
        .flat_map(lost_coverage)
        .chain(note)
        .collect();
    Difference {
        kernels: kernels.collect(),
        packages: packages.collect(),
        changes,
        findings,
    }
}

/// For each key, what only the old has and what only the new has.
fn compare<'a, K: Ord, T: Ord + Clone>(
    old: &'a BTreeMap<K, BTreeSet<T>>,
    new: &'a BTreeMap<K, BTreeSet<T>>,
) -> impl Iterator<Item = (&'a K, Vec<T>, Vec<T>)> {
    let keys: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    keys.into_iter().map(|key| {
        let none = BTreeSet::new();
        let (old, new) = (old.get(key).unwrap_or(&none), new.get(key).unwrap_or(&none));
        (
            key,
            old.difference(new).cloned().collect(),
            new.difference(old).cloned().collect(),
        )
    })
}

fn lost_coverage(change: &Change) -> Vec<Finding> {
    let cause = match change.topic {
        Topic::Targets => "the old release served this GPU, and the new one does not",
        Topic::Libraries => "the old release had this library, and the new one does not",
        Topic::Coverage => "this library was complete for this GPU, and no longer is",
        Topic::KernelFiles => "the old release had this kernel file, and the new one does not",
        Topic::Programs => "the old release had this program, and the new one does not",
        Topic::DeviceLibraries => {
            "the old release had this device library, and the new one does not"
        }
        Topic::Symbols | Topic::Dependencies => return Vec::new(),
    };
    let remedy = "Restore it or, if it is meant to go, say so with --allow lost-coverage:GLOB.";
    let lost = change
        .lost
        .iter()
        .map(|name| paths::join(&change.library, name));
    lost.map(|name| Code::LostCoverage.at(name, cause.to_owned() + &on(change.system), remedy))
        .collect()
}
