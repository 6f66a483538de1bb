//! `--only`: keeps some public libraries, their kernels, and what they link or open.
//!
//! It takes claims away, once everything that the input needs has one. So what stays lies where a
//! whole build would put it.

use std::collections::{BTreeSet, HashSet};
use std::ptr;

use rocwheel_base::error::{Error, Result};
use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::text;
use rocwheel_model::layout::{Claim, Family, Layout, Role};

use super::closure::{Closure, is_for_run_time};
use super::{Catalog, Release, SearchPath, Split};
use crate::input::Entry;

/// The short names in some comma lists. A library's file name will do too.
pub(super) fn parse(lists: &[String], layout: &Layout) -> Result<BTreeSet<String>> {
    let refuse = |cause: String| {
        let remedy = format!("Name some of: {}.", text::list(layout.libraries.keys()));
        Error::new("--only", cause, remedy)
    };
    let short_name = |word: &str| {
        let mut names = layout.libraries.keys().map(String::as_str);
        let name = (names.find(|name| name.eq_ignore_ascii_case(word)))
            .or_else(|| Some(layout.library_named(word)?.0));
        let name = name.ok_or_else(|| refuse(format!("{word:?} is no public library")))?;
        Ok(name.to_owned())
    };
    let words = lists
        .iter()
        .flat_map(|list| list.split([',', ';', ' ', '\t', '\r', '\n']));
    let words = words.filter(|word| !word.is_empty());
    let names: BTreeSet<_> = words.map(short_name).collect::<Result<_>>()?;
    if names.is_empty() && !lists.is_empty() {
        return Err(refuse("it names no library".to_owned()));
    }
    Ok(names)
}

/// If only core's libraries are asked for, the release has no families, and needs no `--family`.
pub(super) fn set_aside_math(catalog: &mut Catalog, only: &BTreeSet<String>) {
    let is_in_core = |name| catalog.layout.libraries[name].wheel == Role::Core;
    if !only.is_empty() && only.iter().all(is_in_core) {
        for (_, claim) in &mut catalog.entries {
            if *claim == Claim::Wheel(Role::Libraries) {
                *claim = Claim::NotAskedFor;
            }
        }
    }
}

pub(super) fn narrow(
    catalog: &mut Catalog,
    release: &Release,
    only: &BTreeSet<String>,
    search_path: &SearchPath,
    findings: &mut Vec<Finding>,
) -> Result<()> {
    if only.is_empty() {
        return Ok(());
    }
    let scopes = Scope::all(catalog, release);
    let mut kept = Vec::new();
    for scope in &scopes {
        let mut closure = Closure::new(catalog, search_path, |entry, _| scope.has(entry))?;
        findings.extend(scope.require(only, &closure.public_libraries(), catalog.layout)?);
        only.iter().for_each(|name| closure.keep_library(name));
        kept.extend(closure.finish()?);
    }
    if has_unseen_libraries(catalog, release) {
        kept.extend(core_for_any_family(catalog, search_path)?);
        findings.push(Code::LeftOut.at(
            "--only",
            "it leaves out none of core's libraries, since other jobs' families may need them",
            "For a smaller core, build all of the release's families in one job.",
        ));
    }
    let kept: HashSet<_> = kept.into_iter().map(ptr::from_ref).collect();
    for (entry, claim) in &mut catalog.entries {
        // Another family's libraries are reported as such, and not as unwanted.
        let stays = is_for_run_time(claim)
            && (kept.contains(&ptr::from_ref(entry))
                || !scopes.iter().any(|scope| scope.has(entry)));
        if !stays && matches!(claim, Claim::Wheel(_) | Claim::Unclaimed) {
            *claim = Claim::NotAskedFor;
        }
    }
    catalog.added_to_core.clear();
    Ok(())
}

/// The input that one libraries wheel and core are made from.
struct Scope<'r> {
    /// `None` if all families have the same libraries.
    family: Option<&'r Family>,
    /// The targets in the names of its artifacts.
    targets: HashSet<String>,
}

impl<'r> Scope<'r> {
    fn all(catalog: &Catalog, release: &'r Release) -> Vec<Self> {
        let of = |family: Option<&'r Family>| {
            let entries = match family {
                Some(_) => release.entries_for(catalog, family),
                None => catalog.entries.iter().collect(),
            };
            let targets = entries.iter().filter_map(|(entry, _)| entry.target());
            let targets = targets.map(str::to_owned).collect();
            Self { family, targets }
        };
        if release.split == Split::Device
            || release.artifact_families.is_empty()
            || release.built.is_empty()
        {
            return vec![of(None)];
        }
        release.built.iter().map(Some).map(of).collect()
    }

    fn has(&self, entry: &Entry) -> bool {
        entry
            .target()
            .is_none_or(|target| self.targets.contains(target))
    }

    /// A family may go without a library that upstream does not build for it, if it has another.
    fn require(
        &self,
        only: &BTreeSet<String>,
        present: &BTreeSet<&str>,
        layout: &Layout,
    ) -> Result<Option<Finding>> {
        let (found, absent): (Vec<_>, Vec<_>) = only
            .iter()
            .partition(|name| present.contains(name.as_str()));
        let has_math = (found.iter()).any(|&name| layout.libraries[name].wheel != Role::Core);
        let may_lack = |name: &str| {
            let gpus = self.family.map(|family| &family.targets);
            has_math && gpus.is_some_and(|gpus| gpus.iter().all(|gpu| layout.may_lack(name, gpu)))
        };
        let whose = (self.family).map_or(String::new(), |family| format!(" for {}", family.name));
        if let Some(name) = absent.iter().find(|name| !may_lack(name)) {
            let remedy = match text::list(present) {
                list if list.is_empty() => "Add it to the input.".to_owned(),
                list => format!("Add it to the input, or name some of: {list}."),
            };
            return Err(Error::new(
                "--only",
                format!("the input has no {name}{whose}"),
                remedy,
            ));
        }
        Ok((!absent.is_empty()).then(|| {
            let cause = format!(
                "the input has no {}{whose}, as in some of upstream's releases",
                text::list(absent)
            );
            Code::LeftOut.at("--only", cause, "Nothing to do, unless you built it.")
        }))
    }
}

/// Whether other jobs build families that have their own builds of the libraries.
fn has_unseen_libraries(catalog: &Catalog, release: &Release) -> bool {
    let is_familys_library = |entry: &Entry| {
        entry.target().is_some()
            && catalog
                .layout
                .library_named(entry.path.file_name())
                .is_some()
    };
    release
        .families
        .iter()
        .any(|family| !release.built.contains(family))
        && catalog.claimed(Role::Libraries).any(is_familys_library)
}

/// All of core that a library could need, found from the generic input alone. So every job writes
/// the same core.
fn core_for_any_family<'c>(
    catalog: &'c Catalog,
    search_path: &'c SearchPath,
) -> Result<Vec<&'c Entry>> {
    let mut closure = Closure::new(catalog, search_path, |entry, claim| {
        entry.target().is_none() && *claim != Claim::Wheel(Role::Libraries)
    })?;
    closure.keep_where(|_, path| {
        let name = path.file_name().to_lowercase();
        name.ends_with(".so")
            || name.contains(".so.")
            || name.ends_with(".dll")
            || (catalog.layout.libraries.values()).any(|library| library.has_companion(path))
    });
    closure.finish()
}
