//! Which families the release has and which of them this run builds, from the flags and the input.

use std::collections::BTreeSet;

use rocwheel_base::error::{Error, Result};
use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::text;
use rocwheel_model::layout::{Claim, Family, Layout, Os, Role};

use super::Release;
use crate::input::{Declared, Entry};
use crate::plan::shape::Offer;
use crate::plan::{Catalog, Shape, Split};

impl Release {
    pub(in crate::plan) fn choose(
        catalog: &Catalog,
        built: &[String],
        released: &[String],
        shape: Shape,
        declared: &Declared,
        findings: &mut Vec<Finding>,
    ) -> Result<Self> {
        let (layout, declared_targets) = (catalog.layout, &declared.targets[..]);
        let libraries = catalog
            .entries
            .iter()
            .filter(|(_, claim)| *claim == Claim::Wheel(Role::Libraries));
        let libraries: Vec<_> = libraries.map(|(entry, _)| entry).collect();
        let with_kernels = gpus_named(&libraries, layout);
        let candidates = if declared_targets.is_empty() {
            &with_kernels
        } else {
            declared_targets
        };
        let read_all = |lists: &[String], place: &str| -> Result<Vec<Family>> {
            let families = layout.families_named(lists, candidates, place)?.into_iter();
            Ok(families.map(|f| f.narrowed(declared_targets)).collect())
        };

        let by_input = if declared.is_split_by_device {
            Split::Device
        } else {
            Split::Family
        };
        let mut release = Self {
            split: shape.split.unwrap_or(by_input),
            ..Self::default()
        };
        let linux =
            layout.families_named(&shape.linux_families, candidates, "the Linux families")?;
        let windows =
            layout.families_named(&shape.windows_families, candidates, "the Windows families")?;
        let (linux, windows) = (release.cut(linux, layout), release.cut(windows, layout));
        let here = if layout.os == Os::Windows {
            &windows
        } else {
            &linux
        };
        release.shape = shape;
        for (entry, _) in catalog
            .entries
            .iter()
            .filter(|(_, claim)| matches!(claim, Claim::Wheel(_)))
        {
            if let Some(target) = entry
                .target()
                .filter(|t| !release.artifact_families.contains_key(*t))
            {
                for family in read_all(&[target.to_owned()], &entry.origin.to_string_lossy())? {
                    release.artifact_families.insert(target.to_owned(), family);
                }
            }
        }
        release.built = release.cut(read_all(built, "--family")?, layout);
        release.families = match release.split {
            _ if here.is_empty() => release.cut(read_all(released, "--release-families")?, layout),
            Split::Device => here.clone(),
            Split::Family => here
                .iter()
                .map(|f| f.clone().narrowed(declared_targets))
                .collect(),
        };
        if release.built.is_empty() {
            release.built = release.default_families(&libraries, &with_kernels, layout)?;
            if release.split == Split::Device {
                release.require_built(here)?;
            }
        }
        // TheRock builds whatever the artifacts hold, declared or not.
        if release.families.is_empty() || release.shape.as_therock {
            let all: BTreeSet<_> = release
                .families
                .iter()
                .chain(&release.built)
                .cloned()
                .collect();
            release.families = Vec::from_iter(all);
        }
        if let Some(stray) = release
            .built
            .iter()
            .find(|family| !release.families.contains(family))
        {
            let cause = format!("{} is built, but is not in the release", stray.name);
            let remedy = "Add it to --release-families, or choose this job's part with --family.";
            return Err(Error::new("--release-families", cause, remedy));
        }

        let targets = release
            .families
            .iter()
            .flat_map(|family| family.targets.clone());
        release.targets = Vec::from_iter(targets.collect::<BTreeSet<_>>());
        if release.targets.is_empty() {
            release.targets = declared_targets.to_vec();
        }
        if libraries.is_empty() {
            findings.extend((!built.is_empty()).then(|| {
                Code::NoLibraries.at(
                    "--family",
                    "the input has no math library, so there is no libraries wheel",
                    "Add rocBLAS and the rest to the input, or leave --family out.",
                )
            }));
            (release.families, release.built) = (Vec::new(), Vec::new());
        }
        findings.extend(release.families_without_artifacts(catalog));
        release.offer(&linux, &windows);
        release.find_components(catalog);
        findings.extend(
            release
                .built
                .iter()
                .flat_map(|family| unknown_gpus(family, layout)),
        );
        Ok(release)
    }

    /// The families as they get wheels.
    fn cut(&self, families: impl IntoIterator<Item = Family>, layout: &Layout) -> Vec<Family> {
        let parts = families.into_iter().flat_map(|family| match self.split {
            Split::Family => vec![family],
            Split::Device => family
                .targets
                .iter()
                .filter_map(|gpu| layout.family(gpu, &[]))
                .collect(),
        });
        Vec::from_iter(parts.collect::<BTreeSet<_>>())
    }

    fn require_built(&self, declared: &[Family]) -> Result<()> {
        let lacking = declared.iter().filter(|gpu| !self.built.contains(gpu));
        let lacking = text::list(lacking.map(|gpu| &gpu.name));
        if lacking.is_empty() {
            return Ok(());
        }
        Err(Error::new(
            "the release's families",
            format!("they include {lacking}, for which the input has no artifacts"),
            "Fetch those artifacts too, or declare only the GPUs that were built.",
        ))
    }

    /// Declared lists decide alone, so that both platforms' jobs write the same selector.
    fn offer(&mut self, linux: &[Family], windows: &[Family]) {
        let families = match self.spans_platforms() {
            true => BTreeSet::from_iter(linux.iter().chain(windows)),
            false => BTreeSet::from_iter(&self.families),
        };
        let offer = |family: &Family| Offer {
            family: family.clone(),
            platform: match (linux.contains(family), windows.contains(family)) {
                (true, false) if self.spans_platforms() => Some(Os::Linux.in_python()),
                (false, true) if self.spans_platforms() => Some(Os::Windows.in_python()),
                _ => None,
            },
        };
        self.offers = families.into_iter().map(offer).collect();
    }

    /// A selector for two platforms cannot depend on one's input, so it offers both components,
    /// and TheRock's always does. A wheel that is offered is written, even with nothing in it.
    fn find_components(&mut self, catalog: &Catalog) {
        let has = |role| {
            let mut own = catalog
                .entries
                .iter()
                .filter(|(_, claim)| *claim == Claim::Wheel(role));
            own.any(|(entry, _)| !catalog.layout.licenses.matches(&entry.path))
        };
        let is_offered = self.spans_platforms() || self.shape.as_therock;
        self.has_devel = is_offered || has(Role::Devel);
        self.has_profiler = (is_offered && catalog.layout.os == Os::Linux) || has(Role::Profiler);
    }

    /// What to build when `--family` does not say: what the artifacts name, else the release.
    fn default_families(
        &self,
        libraries: &[&Entry],
        with_kernels: &[String],
        layout: &Layout,
    ) -> Result<Vec<Family>> {
        let named = libraries
            .iter()
            .filter_map(|entry| self.family_of(entry).cloned());
        let named = self.cut(named, layout);
        if named.is_empty() && self.families.is_empty() && !libraries.is_empty() {
            return Err(family_needed(with_kernels, layout));
        }
        if self.shape.as_therock && !named.is_empty() {
            return Ok(named);
        }
        let in_release = named.iter().all(|family| self.families.contains(family));
        if self.split == Split::Device && named.iter().any(|gpu| self.families.contains(gpu)) {
            return Ok(named
                .into_iter()
                .filter(|gpu| self.families.contains(gpu))
                .collect());
        }
        let from_artifacts = !named.is_empty() && (self.families.is_empty() || in_release);
        Ok(if from_artifacts {
            named
        } else {
            self.families.clone()
        })
    }

    /// Generic artifacts alone would make a wheel with no kernels in it.
    fn families_without_artifacts(&self, catalog: &Catalog) -> Vec<Finding> {
        let is_bare = |family: &&Family| {
            let mut own = self.entries_for(catalog, Some(family));
            own.retain(|(_, claim)| *claim == Claim::Wheel(Role::Libraries));
            let is_generic = |entry: &Entry| entry.artifact.is_some() && entry.target().is_none();
            !own.is_empty() && own.iter().all(|(entry, _)| is_generic(entry))
        };
        let judged = self.split == Split::Family && !self.artifact_families.is_empty();
        let bare = self.built.iter().filter(|_| judged).filter(is_bare);
        let cause = "the input has only generic artifacts for it";
        let remedy = "Fetch its artifacts, or give another --family.";
        bare.map(|family| Code::NoKernels.at(&family.name, cause, remedy))
            .collect()
    }
}

pub(super) fn gpus_named(entries: &[&Entry], layout: &Layout) -> Vec<String> {
    let gpus = entries
        .iter()
        .filter_map(|entry| layout.gpu_of(&entry.path));
    let gpus: BTreeSet<_> = gpus.collect();
    gpus.into_iter().map(str::to_owned).collect()
}

fn family_needed(with_kernels: &[String], layout: &Layout) -> Error {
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
    Error::new("--family", cause, remedy)
}

fn unknown_gpus(family: &Family, layout: &Layout) -> Vec<Finding> {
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
