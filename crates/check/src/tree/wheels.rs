//! The trees that a set of wheels will install: one for each release and operating system in it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::ptr;
use std::sync::Arc;

use rocwheel_base::error::Result;
use rocwheel_base::finding::{Code, Finding, Severity};
use rocwheel_base::paths::SitePath;
use rocwheel_model::layout::{Layout, Os};
use rocwheel_model::names;
use rocwheel_wheel::{Contents, examine, in_scripts, mixed_builds, release_of, unsatisfied_pins};

use super::{File, Package, Tree, kind_of};
use crate::facts::Facts;

type Examined = rocwheel_wheel::Examined<Arc<Facts>>;

impl Tree {
    pub fn of_wheels(paths: &[PathBuf], layout: &mut Layout) -> Result<Vec<Self>> {
        let (wheels, mut findings) = examine(paths, |path, data| {
            Facts::gather(kind_of(&SitePath::new(path), layout), data).map(Arc::new)
        })?;
        let identities: Vec<_> = wheels.iter().map(|wheel| &wheel.identity).collect();
        findings.extend(unsatisfied_pins(&identities, &identities));
        findings.extend(mixed_builds(&identities));
        let mut sets: BTreeMap<_, Vec<&Examined>> = BTreeMap::new();
        for wheel in wheels
            .iter()
            .filter(|w| !names::same(&w.identity.name, names::SELECTOR))
        {
            let key = (
                release_of(&wheel.identity.version),
                wheel.identity.os() == Some(Os::Windows),
            );
            sets.entry(key).or_default().push(wheel);
        }
        for set in sets.values_mut() {
            findings.extend(keep_newest(set));
        }
        // A tree reports the damage in its own files. The selector and older wheels are in none.
        let is_in_tree = |wheel| sets.values().flatten().any(|&kept| ptr::eq(kept, wheel));
        let others = wheels.iter().filter(|&wheel| !is_in_tree(wheel));
        findings.extend(others.flat_map(Examined::corrupt_members));
        let trees = sets.values().map(|set| Self::of_set(set, layout));
        let mut trees: Vec<_> = trees.collect::<Result<_>>()?;
        trees.push(Self {
            findings,
            ..Self::default()
        });
        Ok(trees)
    }

    fn of_set(wheels: &[&Examined], layout: &mut Layout) -> Result<Self> {
        let mut tree = Self::default();
        let mut owners = HashMap::new();
        for (package, wheel) in wheels.iter().enumerate() {
            let paths = wheel.members.iter().map(|member| member.path.as_str());
            let (version, tags) = (
                wheel.identity.version.to_string(),
                wheel.identity.platform_tags.clone(),
            );
            (tree.packages).push(Package::built(&wheel.identity.name, &version, tags, paths));
            for member in &wheel.members {
                // Scripts lie outside the tree, but a damaged one still has to be reported.
                if in_scripts(&member.path).is_some() && member.sha256.is_some() {
                    continue;
                }
                let owner = (wheel, member);
                if let Some((other, theirs)) = owners.insert(member.path.to_lowercase(), owner)
                    // Two wheels of one name are never installed together.
                    && !names::same(&other.identity.name, &wheel.identity.name)
                {
                    let owners = [other, wheel].map(|each| each.identity.name.as_str());
                    let is_same = theirs.sha256 == member.sha256;
                    tree.findings.push(collision(&member.path, owners, is_same));
                }
                let file = File {
                    package,
                    size: member.size,
                    stored_size: Some(member.stored_size),
                    sha256: member.sha256,
                    facts: match &member.contents {
                        Contents::Inspected(facts) => Arc::clone(facts),
                        Contents::Corrupt(cause) => Arc::new(Facts::Corrupt(cause.clone())),
                        Contents::Metadata(_) => Arc::new(Facts::Plain),
                    },
                };
                tree.files.insert(SitePath::new(&member.path), file);
            }
        }
        tree.identify(layout)?;
        Ok(tree)
    }
}

/// An installer takes one wheel of each name, so only the newest is checked. An older one could
/// otherwise supply a file that the newest lacks.
fn keep_newest(set: &mut Vec<&Examined>) -> Vec<Finding> {
    let mut findings = Vec::new();
    set.sort_by_cached_key(|wheel| {
        (
            names::normalized(&wheel.identity.name),
            Reverse(wheel.identity.version.clone()),
        )
    });
    set.dedup_by(|older, kept| {
        let hashes = |wheel: &Examined| {
            Vec::from_iter(wheel.members.iter().map(|m| (m.path.clone(), m.sha256)))
        };
        let is_same_name = names::same(&older.identity.name, &kept.identity.name);
        if is_same_name && older.identity.file_name != kept.identity.file_name {
            let cause = format!(
                "its libraries are not checked, since {} takes its place",
                kept.identity.file_name
            );
            let finding = Code::StaleOutput.at(
                &older.identity.file_name,
                cause,
                "Remove it, or check it apart.",
            );
            findings.push(finding.with_severity(Severity::Unchecked));
        } else if is_same_name && hashes(older) != hashes(kept) {
            let remedy = "Build every job with the same rocwheel, input and flags.";
            findings.push(Code::PathCollision.at(
                &kept.identity.file_name,
                "two files of this name differ",
                remedy,
            ));
        }
        is_same_name
    });
    findings
}

pub fn collision(path: &str, [one, other]: [&str; 2], is_same: bool) -> Finding {
    let both = format!("{one} and {other} both install it");
    let remedy = "Give the file to one wheel, or a name of its own in each.";
    if is_same {
        let cause = format!("{both}, so uninstalling one breaks the other");
        Code::PathCollision.at(path, cause, remedy).as_warning()
    } else {
        Code::PathCollision.at(path, format!("{both}, with different bytes"), remedy)
    }
}
