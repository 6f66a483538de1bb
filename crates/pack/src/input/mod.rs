//! Recognises each INPUT by its content and lists it as entries of one install prefix.

mod artifacts;
mod part;
pub(crate) mod prefix;
mod siblings;
mod spool;
mod tarball;
mod target;
mod wheels;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;
use rocwheel_base::content::Source;
use rocwheel_base::error::Result;
use rocwheel_base::finding::Finding;
use rocwheel_base::paths::PrefixPath;
use rocwheel_model::artifact::{Artifact, DIST_INFO, declared_targets};
use rocwheel_model::layout::{Layout, Role};
use rocwheel_model::manifest::Manifest;

use part::Part;
pub use rocwheel_base::walk::{Found, Node};
pub use spool::Spool;

/// Whether a build would take this folder for its own files, whatever wheels lie in it too.
pub fn is_prefix_or_artifacts(folder: &Path) -> bool {
    let parts = Part::all_of(folder).unwrap_or_default();
    folder.is_dir()
        && parts
            .iter()
            .any(|part| matches!(part, Part::Folder(..) | Part::Archive(..)))
}

/// A file or link of the input.
#[derive(Debug, Clone)]
pub struct Entry {
    pub path: PrefixPath,
    /// Its place in the input, if the layout has moved its folder.
    pub moved_from: Option<PrefixPath>,
    pub node: Node,
    /// Where it lies on disk.
    pub origin: PathBuf,
    /// Which INPUT it comes from. A later one overlays an earlier one.
    pub layer: usize,
    /// `None` in a prefix.
    pub artifact: Option<Arc<Artifact>>,
}

impl Entry {
    pub fn source(&self) -> Option<&Source> {
        match &self.node {
            Node::File(source) => Some(source),
            _ => None,
        }
    }

    /// The family or GPU that its artifact is for.
    pub fn target(&self) -> Option<&str> {
        self.artifact.as_ref()?.target.as_deref()
    }
}

/// What one INPUT's CMake packages and scripts may say about where things are.
#[derive(Debug, Default)]
pub struct Layer {
    /// The absolute paths that a prefix goes by.
    pub locations: BTreeSet<String>,
    /// Its folders that the layout moves.
    pub moved_folders: BTreeSet<String>,
}

/// A finding about the input that is made before the families are chosen.
#[derive(Debug, Clone)]
pub struct Remark {
    pub finding: Finding,
    /// Set if it is an error only for a build that needs this artifact.
    pub about: Option<Artifact>,
}

impl From<Finding> for Remark {
    fn from(finding: Finding) -> Self {
        Self {
            finding,
            about: None,
        }
    }
}

/// What the builds that made the input's wheels were asked for, as far as it still holds.
#[derive(Debug, Default)]
pub struct EarlierBuilds {
    /// Empty unless all of the input was built with `--only`.
    pub only: BTreeSet<String>,
    pub has_compressed_kernels: bool,
}

impl EarlierBuilds {
    /// Takes one item for each part of the input that has files.
    fn of(manifests: &[Option<Manifest>]) -> Self {
        let only = manifests.iter().map(|manifest| {
            let only = &manifest.as_ref()?.only;
            (!only.is_empty()).then_some(only)
        });
        let only: Option<Vec<_>> = only.collect();
        Self {
            only: only.into_iter().flatten().flatten().cloned().collect(),
            has_compressed_kernels: manifests
                .iter()
                .flatten()
                .any(|each| each.compressed_kernels),
        }
    }
}

#[derive(Debug, Default)]
pub struct Input {
    /// One for each INPUT.
    pub layers: Vec<Layer>,
    /// In overlay order.
    pub entries: Vec<Entry>,
    /// Files in an artifact that lie outside the folders its manifest lists.
    pub unlisted: Vec<PathBuf>,
    /// Each artifact and each wheel's payload, with where it lies.
    pub artifacts: Vec<(PathBuf, Arc<Artifact>)>,
    pub remarks: Vec<Remark>,
    pub earlier: EarlierBuilds,
    /// Holds what was decoded from archives, for as long as it is kept.
    pub spool: Option<Spool>,
}

impl Input {
    /// `skip` is the output folder, which may lie inside an input.
    pub fn scan(roots: &[PathBuf], skip: Option<&Path>, layout: &Layout) -> Result<Self> {
        let mut parts = Vec::new();
        for (layer, root) in roots.iter().enumerate() {
            parts.extend(Part::all_of(root)?.into_iter().map(|part| (layer, part)));
        }
        let is_any_packed = parts.iter().any(|(_, part)| part.needs_spool());
        let spool = is_any_packed.then(Spool::new).transpose()?;
        // Decoding one archive is serial, so the largest must start first.
        let mut queue: Vec<_> = parts.iter().enumerate().collect();
        queue.sort_by_cached_key(|(_, (_, part))| Reverse(part.packed_size()));
        let listed = queue
            .into_iter()
            .par_bridge()
            .map(|(order, (layer, part))| {
                Ok((order, *layer, part.list(skip, spool.as_ref(), layout)?))
            });
        let mut listed: Vec<_> = listed.collect::<Result<_>>()?;
        listed.sort_by_key(|&(order, ..)| order);

        let mut input = Self {
            layers: roots.iter().map(|_| Layer::default()).collect(),
            spool,
            ..Self::default()
        };
        for (layer, part) in &parts {
            input.layers[*layer].locations.extend(part.locations());
        }
        let (mut wheels, mut manifests) = (Vec::new(), Vec::new());
        for (order, layer, listing) in listed {
            manifests.extend((!listing.groups.is_empty()).then_some(listing.manifest));
            let mut own = None;
            for group in listing.groups {
                own = (group.artifact).map(|artifact| Arc::new(without_variant(artifact, layout)));
                input.add(group.files, layer, own.as_ref(), layout);
            }
            let path = parts[order].1.path().map(Path::to_owned);
            input.artifacts.extend(path.zip(own));
            input.unlisted.extend(listing.unlisted);
            input.remarks.extend(listing.remarks);
            wheels.extend(listing.identity.map(|identity| (layer, identity)));
        }
        let faults = wheels::faults_as_a_set(&wheels);
        input.remarks.extend(faults.into_iter().map(Remark::from));
        input.earlier = EarlierBuilds::of(&manifests);
        Ok(input)
    }

    fn add(
        &mut self,
        mut found: Vec<Found>,
        layer: usize,
        artifact: Option<&Arc<Artifact>>,
        layout: &Layout,
    ) {
        // With `lib -> lib64`, the folder moves into the link's own place.
        found.retain(|Found { path, node, .. }| {
            !matches!(node, Node::Link(to) if to != path && layout.moved(&format!("{to}/")) == format!("{path}/"))
        });
        let moved = found.iter().filter_map(|file| layout.move_of(&file.path));
        (self.layers[layer].moved_folders).extend(moved.map(|(from, _)| from.to_owned()));
        self.entries.extend(found.into_iter().map(|found| {
            Entry {
                path: PrefixPath::new(layout.moved(&found.path)),
                moved_from: layout
                    .move_of(&found.path)
                    .is_some()
                    .then(|| PrefixPath::new(found.path)),
                node: match found.node {
                    Node::Link(target) => Node::Link(layout.moved(&target)),
                    node => node,
                },
                origin: found.origin,
                layer,
                artifact: artifact.cloned(),
            }
        }));
    }

    pub fn declared(&self) -> Result<Declared> {
        let generic = |path: &str| {
            let mut newest_first = self.entries.iter().rev();
            newest_first
                .find(|e| e.path.as_str() == path && e.target().is_none())?
                .source()
        };
        let mut declared = Declared::default();
        if let Some(source) = generic(DIST_INFO) {
            declared.targets = artifacts::read_json(source, declared_targets)?;
        }
        if let Some(source) = generic(artifacts::BUILD_INFO) {
            let build: artifacts::BuildInfo =
                artifacts::read_json(source, |json| serde_json::from_slice(json))?;
            declared.is_split_by_device = build.is_split_by_device();
            declared.rocm_version = build.rocm_version;
        }
        let is_device_wheel = |artifact: &Artifact| {
            artifact.wheel == Some(Role::Device)
                || (artifact.wheel == Some(Role::Libraries) && artifact.target.is_none())
        };
        declared.is_split_by_device |= self
            .entries
            .iter()
            .filter_map(|e| e.artifact.as_deref())
            .any(is_device_wheel);
        Ok(declared)
    }
}

/// A variant's files go into the wheel of its GPU.
fn without_variant(mut artifact: Artifact, layout: &Layout) -> Artifact {
    if let Some(gpu) = artifact
        .target
        .as_ref()
        .and_then(|target| layout.base_of_variant(target))
    {
        artifact.target = Some(gpu.to_owned());
    }
    artifact
}

/// What TheRock says about its build; empty for other inputs.
#[derive(Debug, Default)]
pub struct Declared {
    pub targets: Vec<String>,
    pub is_split_by_device: bool,
    pub rocm_version: Option<String>,
}
