//! Assigns the input's entries to the wheels of this run.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ptr;
use std::sync::Arc;

use rocwheel_base::content::Content;
use rocwheel_base::error::Result;
use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::paths::PrefixPath;
use rocwheel_binary::device::gpu_in_name;
use rocwheel_model::formats::FORMATS;
use rocwheel_model::layout::{Claim, Family, Layout, Role};

use super::{Catalog, Release, Split};
use crate::input::{Entry, Node};

/// The install prefix that entries form: later ones replace earlier ones.
pub(super) type Overlay<'a> = BTreeMap<PrefixPath, &'a Entry>;

/// The entries that one wheel is made from.
pub(super) struct Assignment<'a> {
    pub role: Role,
    pub family: Option<&'a Family>,
    pub own: Overlay<'a>,
    /// The entries that its links may point to and its licences may come from, in overlay order.
    pub visible: Vec<&'a Entry>,
}

type Claimed<'a> = &'a (Entry, Claim<'a>);

pub(super) fn overlay<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Overlay<'a> {
    let entries = entries.into_iter();
    entries.map(|entry| (entry.path.clone(), entry)).collect()
}

/// Each wheel comes after those whose libraries it may load.
pub(super) fn to_wheels<'a>(
    catalog: &'a Catalog,
    release: &'a Release,
    findings: &mut Vec<Finding>,
) -> Result<Vec<Assignment<'a>>> {
    let assigner = Assigner { catalog, release };
    let generic = release.entries_for(catalog, assigner.sole_family());
    let mut assignments = vec![assigner.assignment(Role::Core, None, &generic)];
    // Each family has its own devel wheel, except with the device split.
    let mut devels = Vec::new();
    if release.families.is_empty() {
        devels.push(assigner.assignment(Role::Devel, None, &generic));
    } else if release.split == Split::Device {
        assignments.extend(assigner.by_device(findings)?);
        devels.push(assigner.assignment(Role::Devel, None, &assigner.for_every_device()));
    } else {
        for family in &release.built {
            let entries = release.entries_for(catalog, Some(family));
            assignments.push(assigner.assignment(Role::Libraries, Some(family), &entries));
            devels.push(assigner.assignment(Role::Devel, Some(family), &entries));
        }
    }
    if release.has_profiler {
        assignments.push(assigner.assignment(Role::Profiler, None, &generic));
    }
    for assignment in &assignments {
        findings.extend(mixed_kernels(assignment, catalog.layout)?);
        findings.extend(clashing_variants(assignment)?);
    }
    if release.has_devel {
        assignments.extend(devels);
    }
    Ok(assignments)
}

struct Assigner<'a> {
    catalog: &'a Catalog<'a>,
    release: &'a Release,
}

impl<'a> Assigner<'a> {
    fn sole_family(&self) -> Option<&'a Family> {
        let release = self.release;
        release
            .built
            .first()
            .filter(|_| release.families.len() == 1)
    }

    /// A family's own build of a core component can be in core only if no other family shares core.
    fn role_of(&self, (entry, claim): Claimed) -> Option<Role> {
        match *claim {
            Claim::Wheel(Role::Core)
                if entry.target().is_some() && self.sole_family().is_none() =>
            {
                Some(Role::Libraries)
            }
            Claim::Wheel(role) => Some(role),
            _ => None,
        }
    }

    fn assignment(
        &self,
        role: Role,
        family: Option<&'a Family>,
        entries: &[Claimed<'a>],
    ) -> Assignment<'a> {
        let own = entries
            .iter()
            .filter(|each| self.role_of(each) == Some(role));
        Assignment {
            role,
            family,
            own: overlay(own.map(|(entry, _)| entry)),
            visible: entries.iter().map(|(entry, _)| entry).collect(),
        }
    }

    /// The entries of every GPU of the release. Tests are left out, as they need one GPU's kernels.
    fn for_every_device(&self) -> Vec<Claimed<'a>> {
        let gpus = self.release.families.iter();
        let drawn = gpus.flat_map(|gpu| self.release.entries_for(self.catalog, Some(gpu)));
        let drawn: HashSet<_> = drawn.map(ptr::from_ref).collect();
        let is_wanted = |(entry, _): &Claimed| {
            (entry.artifact.as_ref())
                .is_none_or(|artifact| artifact.component != FORMATS.components.tests)
        };
        let entries = self.catalog.entries.iter();
        let entries = entries.filter(|&each| drawn.contains(&ptr::from_ref(each)));
        entries.filter(is_wanted).collect()
    }

    /// The libraries wheel, then the device wheels. No path is in two of them, so any set installs
    /// together and any one can be uninstalled.
    fn by_device(&self, findings: &mut Vec<Finding>) -> Result<Vec<Assignment<'a>>> {
        let layout = self.catalog.layout;
        let mut holders = HashMap::<&str, BTreeSet<_>>::new();
        for (entry, _) in self
            .catalog
            .entries
            .iter()
            .filter(|(e, _)| e.artifact.is_some())
        {
            holders
                .entry(&entry.path)
                .or_default()
                .insert(entry.target());
        }
        let is_own = |entry: &Entry, gpu: &str| match (&entry.artifact, entry.target()) {
            (_, Some(target)) if target.eq_ignore_ascii_case(gpu) => {
                holders[&*entry.path].len() == 1
                    && layout.library_named(entry.path.file_name()).is_none()
            }
            (Some(_), None) => false,
            _ => layout.gpu_of(&entry.path) == Some(gpu),
        };

        let mut host = self.assignment(Role::Libraries, None, &self.for_every_device());
        host.own.clear();
        let mut devices = Vec::new();
        for gpu in &self.release.families {
            let entries = self.release.entries_for(self.catalog, Some(gpu));
            let mut device = self.assignment(Role::Libraries, Some(gpu), &entries);
            device.role = Role::Device;
            for (path, entry) in device
                .own
                .extract_if(.., |_, entry| !is_own(entry, &gpu.name))
            {
                let kept = *host.own.entry(path).or_insert(entry);
                if !is_same(kept, entry)? {
                    findings.push(differs(kept, entry));
                }
            }
            if self.release.built.contains(gpu) {
                devices.push(device);
            }
        }
        Ok([host].into_iter().chain(devices).collect())
    }
}

/// A database's files that name no GPU serve all of its indexes. If a later input has replaced one,
/// an index that is left from the earlier input no longer describes it.
fn mixed_kernels(assignment: &Assignment, layout: &Layout) -> Result<Option<Finding>> {
    let is_index = |path: &PrefixPath| {
        let kernels = layout
            .kernel_owner(path)
            .and_then(|(_, library)| library.kernels.as_ref());
        kernels.is_some_and(|kernels| kernels.is_index(path))
    };
    for old in &assignment.visible {
        let new = assignment
            .own
            .get(&old.path)
            .filter(|new| new.layer > old.layer);
        let Some(new) = new.filter(|new| gpu_in_name(&new.path).is_none()) else {
            continue;
        };
        let mut beside = old
            .path
            .parent()
            .contents(&assignment.own)
            .map(|(_, entry)| entry);
        if layout.kernel_owner(&old.path).is_some()
            && let Some(index) =
                beside.find(|entry| entry.layer == old.layer && is_index(&entry.path))
            && !is_same(old, new)?
        {
            return Ok(Some(Code::MixedKernels.at(
                new.origin.display(),
                format!(
                    "it replaces another build's file, which {} still uses",
                    index.origin.display()
                ),
                "Build the later library for that GPU too, or leave the GPU out.",
            )));
        }
    }
    Ok(None)
}

/// The artifacts for `gfx1250` and `gfx1250-strict` share a wheel, where one file would hide the other.
fn clashing_variants(assignment: &Assignment) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for old in assignment
        .visible
        .iter()
        .filter(|entry| entry.target().is_some())
    {
        if let Some(new) = assignment.own.get(&old.path)
            && (new.layer, &new.artifact) == (old.layer, &old.artifact)
            && (new.artifact.as_ref().zip(old.artifact.as_ref()))
                .is_some_and(|(a, b)| !Arc::ptr_eq(a, b))
            && !is_same(old, new)?
        {
            let finding = Code::PathCollision.at(
                old.origin.display(),
                format!(
                    "{} has the same path and other bytes, and ships in its place",
                    new.origin.display()
                ),
                "Give each variant's file a name of its own, or pack one variant.",
            );
            findings.push(finding.as_warning());
        }
    }
    Ok(findings)
}

fn is_same(one: &Entry, other: &Entry) -> Result<bool> {
    Ok(match (&one.node, &other.node) {
        (Node::File(one), Node::File(other)) => {
            let (one, other) = (Content::from(one.clone()), Content::from(other.clone()));
            one.identity() == other.identity()
                || (one.size() == other.size() && one.sha256()? == other.sha256()?)
        }
        (Node::Link(one), Node::Link(other)) => one == other,
        _ => ptr::eq(one, other),
    })
}

fn differs(kept: &Entry, other: &Entry) -> Finding {
    Code::PathCollision.at(
        other.origin.display(),
        format!(
            "{} has the same path and other bytes, and device wheels share one folder",
            kept.origin.display()
        ),
        "Give each GPU's file a name of its own, or build with --split family.",
    )
}
