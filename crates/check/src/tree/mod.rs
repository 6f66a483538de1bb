//! A site-packages folder as the checks see it: packages, and facts about their files.
//!
//! A plan, a set of wheels and an installed environment each provide one, so `build`, `check`
//! and `rocm-sdk test` cannot disagree.

mod installed;
mod skew;
mod wheels;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use rayon::prelude::*;
use rocwheel_base::content::Content;
use rocwheel_base::error::Result;
use rocwheel_base::finding::{Code, Finding, Waiver};
use rocwheel_base::interrupt;
use rocwheel_base::paths::{self, SitePath};
use rocwheel_base::tally::commonest;
use rocwheel_model::artifact::{DIST_INFO, declared_targets};
use rocwheel_model::layout::{Family, Layout, Os, Role};
use rocwheel_model::manifest::Manifest;
use rocwheel_model::names;
use rocwheel_wheel::cache::Cache;

use crate::facts::{AnyBinary, Facts, HostBinary, Kind, WindowsBinary};
pub(crate) use wheels::collision;

#[derive(Debug, Clone)]
pub struct Package {
    pub name: String,
    /// `None` for a wheel that is only planned.
    pub version: Option<String>,
    pub role: Role,
    /// Its folder in site-packages.
    pub dir: SitePath,
    /// The GPUs that its kernels are for.
    pub family: Option<Family>,
    /// The platform tags that it claims.
    pub platform_tags: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct File {
    /// Index into [`Tree::packages`].
    pub package: usize,
    pub size: u64,
    /// Compressed, if it was read from a wheel.
    pub stored_size: Option<u64>,
    /// Known only if it was read from a wheel.
    pub sha256: Option<[u8; 32]>,
    /// Shared by the hard links to one file.
    pub facts: Arc<Facts>,
}

impl File {
    /// One that was not read from a wheel.
    pub(crate) fn of(package: usize, size: u64, facts: Arc<Facts>) -> Self {
        Self {
            package,
            size,
            stored_size: None,
            sha256: None,
            facts,
        }
    }
}

/// What a tree was made from.
#[derive(Debug, Default, PartialEq)]
pub enum Origin {
    Plan,
    #[default]
    Wheels,
    Installed {
        site_packages: PathBuf,
    },
}

#[derive(Debug, Default)]
pub struct Tree {
    pub packages: Vec<Package>,
    /// An empty folder is a path that ends in `/`.
    pub files: BTreeMap<SitePath, File>,
    /// The GPUs of the whole release, where they are known.
    pub targets: Vec<String>,
    /// The libraries of `--only`, if the wheels were built with it.
    pub only: BTreeSet<String>,
    /// Whether the kernels have been through `--compress-kernels`.
    pub has_compressed_kernels: bool,
    /// Input files that no wheel takes, by file name.
    pub unpacked: BTreeMap<String, PathBuf>,
    /// The manifests that the wheels ship, by path.
    pub manifests: BTreeMap<SitePath, Manifest>,
    pub origin: Origin,
    /// What was found wrong while the tree was made.
    pub findings: Vec<Finding>,
}

fn kind_of(path: &SitePath, layout: &Layout) -> Kind {
    if layout.opaque.matches(&path.in_prefix()) {
        Kind::Opaque
    } else {
        Kind::of(path)
    }
}

impl Tree {
    pub fn facts(&self, path: &SitePath) -> Option<&Facts> {
        self.files.get(path).map(|file| &*file.facts)
    }

    /// The waivers that the builder used, as the manifests record them.
    pub fn waivers(&self) -> Vec<Waiver> {
        self.manifests
            .values()
            .flat_map(|manifest| manifest.waivers.clone())
            .collect()
    }

    /// The version of its core, unless it is only planned.
    pub fn version(&self) -> Option<&str> {
        let packages = self.packages.iter();
        let core = packages.min_by_key(|package| package.role != Role::Core)?;
        core.version.as_deref()
    }

    pub fn package_of(&self, path: &SitePath) -> &Package {
        &self.packages[self.files[path].package]
    }

    pub fn has_folder(&self, folder: &SitePath) -> bool {
        folder.is_folder_in(&self.files)
    }

    /// The names of the files directly in a folder.
    pub fn names_in<'a>(&'a self, folder: &'a SitePath) -> impl Iterator<Item = &'a str> {
        let below = folder
            .contents(&self.files)
            .filter_map(|(p, _)| paths::below(folder, p));
        below.filter(|name| !name.is_empty() && !name.contains('/'))
    }

    pub fn binaries(&self) -> impl Iterator<Item = (&SitePath, &HostBinary)> {
        (self.files.iter()).filter_map(|(path, file)| Some((path, file.facts.host()?)))
    }

    pub fn windows_binaries(&self) -> impl Iterator<Item = (&SitePath, &WindowsBinary)> {
        (self.files.iter()).filter_map(|(path, file)| Some((path, file.facts.windows()?)))
    }

    /// The binaries of either system.
    pub fn all_binaries(&self) -> impl Iterator<Item = (&SitePath, AnyBinary<'_>)> {
        (self.files.iter()).filter_map(|(path, file)| Some((path, file.facts.any_binary()?)))
    }

    /// The system that most of its binaries are for; `None` if it has none.
    pub fn os(&self) -> Option<Os> {
        match (self.binaries().count(), self.windows_binaries().count()) {
            (0, 0) => None,
            (linux, windows) if linux > windows => Some(Os::Linux),
            _ => Some(Os::Windows),
        }
    }

    /// `layout` as it applies to this tree's system.
    pub fn layout<'l>(&self, layout: &'l Layout) -> Cow<'l, Layout> {
        layout.on(self.os().unwrap_or(layout.os))
    }

    /// Whether two paths are hard links to one installed file. In a plan they never are, because
    /// each becomes a member of its own.
    pub fn is_same_file(&self, one: &SitePath, other: &SitePath) -> bool {
        matches!(self.origin, Origin::Installed { .. })
            && Arc::ptr_eq(&self.files[one].facts, &self.files[other].facts)
    }

    /// Whether two files can be in one process: those of different families never are.
    pub fn can_meet(&self, one: &SitePath, other: &SitePath) -> bool {
        let (one, other) = (self.package_of(one), self.package_of(other));
        one.dir == other.dir || one.family.is_none() || other.family.is_none()
    }

    /// Whether `user` can be installed without `other`, because only `user` is in core.
    pub fn may_be_without(&self, user: &SitePath, other: &SitePath) -> bool {
        self.package_of(user).role == Role::Core && self.package_of(other).role != Role::Core
    }

    /// The GPUs that the code in a package must serve. The shared libraries wheel must serve those of
    /// its device wheels, and core must serve every family's.
    pub fn targets_of(&self, package: &Package) -> Vec<String> {
        let is_shared = !matches!(package.role, Role::Libraries | Role::Device);
        let mut targets: Vec<_> = (self.packages.iter())
            .filter(|other| other.dir == package.dir || (is_shared && package.family.is_none()))
            .flat_map(|other| {
                other
                    .family
                    .iter()
                    .flat_map(|family| family.targets.clone())
            })
            .collect();
        targets.sort();
        targets.dedup();
        targets
    }

    /// Gathers facts about files on disk, once for each distinct content.
    pub fn add_contents(
        &mut self,
        files: &[(usize, &SitePath, &Content)],
        layout: &Layout,
        cache: &Cache,
    ) -> Result<()> {
        let mut distinct = Vec::new();
        let mut indices = HashMap::new();
        let slots: Vec<usize> = (files.iter())
            .map(|&(_, path, content)| {
                let kind = kind_of(path, layout);
                *indices
                    .entry((kind, content.identity()))
                    .or_insert_with(|| {
                        distinct.push((kind, content));
                        distinct.len() - 1
                    })
            })
            .collect();
        let gather = |&(kind, content): &(Kind, &Content)| {
            interrupt::check()?;
            let facts = cache.get_or(cache.fingerprint(content), ("facts", kind), || {
                content.parse(|data| Facts::gather(kind, data))
            });
            facts.map(Arc::new)
        };
        let facts: Vec<_> =
            (distinct.par_iter().with_max_len(1).map(gather)).collect::<Result<_>>()?;
        for (&(package, path, content), slot) in files.iter().zip(slots) {
            let file = File::of(package, content.size(), Arc::clone(&facts[slot]));
            self.files.insert(path.to_owned(), file);
        }
        Ok(())
    }

    /// Learns each package's GPUs from its manifest or, for other packagers' wheels, from its name.
    fn identify(&mut self, layout: &mut Layout) -> Result<()> {
        for (path, file) in &self.files {
            let Facts::Document(bytes) = &*file.facts else {
                continue;
            };
            if path.ends_with(DIST_INFO) {
                self.targets
                    .extend(declared_targets(bytes).unwrap_or_default());
                continue;
            }
            match Manifest::parse(bytes) {
                Ok(manifest) => {
                    layout.learn(&manifest.layouts, path)?;
                    self.manifests.insert(path.clone(), manifest);
                }
                Err(error) => {
                    let remedy = "Upgrade rocwheel, or build the wheel again.";
                    self.findings
                        .push(Code::BadMetadata.at(path, error, remedy));
                }
            }
        }
        for package in &mut self.packages {
            let own = |m: &&Manifest| names::same(&m.distribution, &package.name);
            package.family = match self.manifests.values().find(own) {
                Some(manifest) => manifest.family.clone().map(|name| Family {
                    name,
                    targets: manifest.targets.clone(),
                }),
                None => (names::family_in(&package.name))
                    .and_then(|name| layout.family(&name, &self.targets))
                    .map(|family| family.narrowed(&self.targets)),
            };
        }
        for manifest in self.manifests.values() {
            self.targets.extend(manifest.targets.iter().cloned());
            self.only.extend(manifest.only.iter().cloned());
            self.has_compressed_kernels |= manifest.compressed_kernels;
        }
        self.targets.sort();
        self.targets.dedup();
        Ok(())
    }
}

impl Package {
    /// A built wheel's package. Its folder is the one with its manifest, else the fullest.
    ///
    /// An installed wheel's RECORD also lists the links to its files from the devel root.
    fn built<'a>(
        name: &str,
        version: &str,
        platform_tags: Vec<String>,
        files: impl Iterator<Item = &'a str>,
    ) -> Self {
        let mut tops = Vec::new();
        let mut with_manifest = None;
        for (path, (top, _)) in files.filter_map(|path| Some((path, path.split_once('/')?))) {
            let is_link = names::is_devel_root(top) && names::role(name) != Role::Devel;
            if Manifest::is_path(path) {
                with_manifest = Some(top);
            } else if top != ".." && !top.ends_with(".dist-info") && !is_link {
                tops.push(top);
            }
        }
        let fullest = with_manifest.or(commonest(tops));
        Self {
            name: name.to_owned(),
            version: Some(version.to_owned()),
            role: names::role(name),
            dir: SitePath::new(fullest.map_or_else(|| names::payload_dir(name), str::to_owned)),
            family: None,
            platform_tags,
        }
    }
}
