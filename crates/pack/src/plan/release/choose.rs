//! Which families the release has and which of them this run builds, from the flags and the input.

use std::collections::{BTreeMap, BTreeSet};

use rocwheel_base::error::{Error, Result};
use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::text;
use rocwheel_model::layout::{Claim, Family, Layout, Os, Role};

use super::Release;
use super::gpus::{family_needed, gpus_named, unknown_gpus};
use crate::input::{Declared, Entry};
use crate::plan::shape::Offer;
use crate::plan::{Catalog, Shape, Split};

/// What the choice is made from.
struct Chooser<'a> {
    catalog: &'a Catalog<'a>,
    layout: &'a Layout,
    shape: &'a Shape,
    split: Split,
    /// The input's files for the libraries wheel.
    libraries: Vec<&'a Entry>,
    /// The GPUs that some of those files are named for.
    with_kernels: Vec<String>,
    /// The GPUs that the input says it was built for.
    declared_targets: &'a [String],
}

/// The families that the user has listed for each side of a release that spans both systems.
struct Sides {
    linux: Vec<Family>,
    windows: Vec<Family>,
}

impl Release {
    /// `built` and `released` are the values of `--family` and `--release-families`.
    pub(in crate::plan) fn choose(
        catalog: &Catalog,
        built: &[String],
        released: &[String],
        shape: Shape,
        declared: &Declared,
        findings: &mut Vec<Finding>,
    ) -> Result<Self> {
        let chooser = Chooser::new(catalog, &shape, declared);
        let sides = chooser.sides()?;
        let own_side = match catalog.layout.os {
            Os::Linux => &sides.linux,
            Os::Windows => &sides.windows,
        };
        let artifact_families = chooser.artifact_families()?;
        let asked = chooser.per_wheel(chooser.read(built, "--family")?);
        let listed = chooser.listed(own_side, released)?;
        let to_build = match asked.is_empty() {
            true => chooser.build_by_default(&artifact_families, &listed, own_side)?,
            false => asked,
        };
        let families = chooser.whole_release(listed, &to_build)?;
        let targets = chooser.targets(&families);

        let has_libraries = !chooser.libraries.is_empty();
        let [families, to_build] =
            [families, to_build].map(|all| if has_libraries { all } else { Vec::new() });
        let is_set_aside = |(_, claim): &(Entry, Claim)| *claim == Claim::NotAskedFor;
        if !has_libraries && !built.is_empty() && !catalog.entries.iter().any(is_set_aside) {
            findings.push(Code::NoLibraries.at(
                "--family",
                "the input has no math library, so there is no libraries wheel",
                "Add rocBLAS and the rest to the input, or leave --family out.",
            ));
        }
        // A selector for two systems cannot depend on one's input, so it offers every component.
        // TheRock's always does. A wheel that is offered is written, even with nothing in it.
        let offers_all = shape.spans_platforms() || shape.as_therock;
        let release = Self {
            split: chooser.split,
            offers: chooser.offers(&families, &sides),
            has_devel: offers_all || chooser.has_files_for(Role::Devel),
            has_profiler: (offers_all && catalog.layout.os == Os::Linux)
                || chooser.has_files_for(Role::Profiler),
            families,
            built: to_build,
            targets,
            artifact_families,
            shape,
        };
        findings.extend(release.families_without_artifacts(catalog));
        findings.extend(
            release
                .built
                .iter()
                .flat_map(|family| unknown_gpus(family, catalog.layout)),
        );
        Ok(release)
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

impl<'a> Chooser<'a> {
    fn new(catalog: &'a Catalog, shape: &'a Shape, declared: &'a Declared) -> Self {
        let libraries: Vec<_> = catalog.claimed(Role::Libraries).collect();
        let split_of_input = match declared.is_split_by_device {
            true => Split::Device,
            false => Split::Family,
        };
        Self {
            catalog,
            layout: catalog.layout,
            shape,
            split: shape.split.unwrap_or(split_of_input),
            with_kernels: gpus_named(&libraries, catalog.layout),
            libraries,
            declared_targets: &declared.targets,
        }
    }

    /// The families in some lists. `place` is where they were written, for errors.
    fn read_whole(&self, lists: &[String], place: &str) -> Result<BTreeSet<Family>> {
        let candidates = match self.declared_targets {
            [] => &self.with_kernels,
            declared => declared,
        };
        self.layout.families_named(lists, candidates, place)
    }

    /// The same, less the GPUs that the input was not built for.
    fn read(&self, lists: &[String], place: &str) -> Result<Vec<Family>> {
        Ok(self.narrowed(self.read_whole(lists, place)?))
    }

    fn narrowed(&self, families: impl IntoIterator<Item = Family>) -> Vec<Family> {
        let families = families.into_iter();
        families
            .map(|family| family.narrowed(self.declared_targets))
            .collect()
    }

    /// One family for each wheel. With the device split, that is each GPU.
    fn per_wheel(&self, families: impl IntoIterator<Item = Family>) -> Vec<Family> {
        let parts = families.into_iter().flat_map(|family| match self.split {
            Split::Family => vec![family],
            Split::Device => family
                .targets
                .iter()
                .filter_map(|gpu| self.layout.family(gpu, &[]))
                .collect(),
        });
        Vec::from_iter(parts.collect::<BTreeSet<_>>())
    }

    /// They are not narrowed to this input, so that both sides' jobs write the same selector.
    fn sides(&self) -> Result<Sides> {
        Ok(Sides {
            linux: self
                .per_wheel(self.read_whole(&self.shape.linux_families, "the Linux families")?),
            windows: self
                .per_wheel(self.read_whole(&self.shape.windows_families, "the Windows families")?),
        })
    }

    fn artifact_families(&self) -> Result<BTreeMap<String, Family>> {
        let mut families = BTreeMap::new();
        for (entry, claim) in &self.catalog.entries {
            if let (Some(target), Claim::Wheel(_)) = (entry.target(), claim)
                && !families.contains_key(target)
            {
                let named = self.read(&[target.to_owned()], &entry.origin.to_string_lossy())?;
                families.extend(named.into_iter().map(|family| (target.to_owned(), family)));
            }
        }
        Ok(families)
    }

    /// The families that the user has listed for the release on this system; perhaps none.
    fn listed(&self, own_side: &[Family], released: &[String]) -> Result<Vec<Family>> {
        Ok(match self.split {
            _ if own_side.is_empty() => self.per_wheel(self.read(released, "--release-families")?),
            Split::Device => own_side.to_vec(),
            Split::Family => self.narrowed(own_side.to_vec()),
        })
    }

    /// What to build when `--family` does not say: what the artifacts name, else what is listed.
    fn build_by_default(
        &self,
        artifact_families: &BTreeMap<String, Family>,
        listed: &[Family],
        own_side: &[Family],
    ) -> Result<Vec<Family>> {
        let named = self
            .libraries
            .iter()
            .filter_map(|entry| artifact_families.get(entry.target()?).cloned());
        let named = self.per_wheel(named);
        let named_and_listed: Vec<_> = named
            .iter()
            .filter(|family| listed.contains(family))
            .cloned()
            .collect();
        let built = match self.split {
            _ if named.is_empty() && listed.is_empty() && !self.libraries.is_empty() => {
                return Err(family_needed(&self.with_kernels, self.layout));
            }
            _ if named.is_empty() => listed.to_vec(),
            _ if self.shape.as_therock || listed.is_empty() || named == named_and_listed => named,
            Split::Device if !named_and_listed.is_empty() => named_and_listed,
            _ => listed.to_vec(),
        };
        let lacking = own_side.iter().filter(|gpu| !built.contains(gpu));
        let lacking = text::list(lacking.map(|gpu| &gpu.name));
        if self.split == Split::Device && !lacking.is_empty() {
            return Err(Error::new(
                "the release's families",
                format!("they include {lacking}, for which the input has no artifacts"),
                "Fetch those artifacts too, or declare only the GPUs that were built.",
            ));
        }
        Ok(built)
    }

    fn whole_release(&self, listed: Vec<Family>, built: &[Family]) -> Result<Vec<Family>> {
        // TheRock builds whatever the artifacts hold, listed or not.
        if listed.is_empty() || self.shape.as_therock {
            let all: BTreeSet<_> = listed.iter().chain(built).cloned().collect();
            return Ok(Vec::from_iter(all));
        }
        let Some(unlisted) = built.iter().find(|family| !listed.contains(family)) else {
            return Ok(listed);
        };
        let cause = format!("{} is built, but is not in the release", unlisted.name);
        let remedy = "Add it to --release-families, or choose this job's part with --family.";
        Err(Error::new("--release-families", cause, remedy))
    }

    fn targets(&self, families: &[Family]) -> Vec<String> {
        let targets: BTreeSet<_> = families
            .iter()
            .flat_map(|family| family.targets.clone())
            .collect();
        match targets.is_empty() {
            true => self.declared_targets.to_vec(),
            false => Vec::from_iter(targets),
        }
    }

    fn offers(&self, families: &[Family], Sides { linux, windows }: &Sides) -> Vec<Offer> {
        let spans_platforms = self.shape.spans_platforms();
        let offered = match spans_platforms {
            true => BTreeSet::from_iter(linux.iter().chain(windows)),
            false => BTreeSet::from_iter(families),
        };
        let offer = |family: &Family| Offer {
            family: family.clone(),
            platform: match (linux.contains(family), windows.contains(family)) {
                (true, false) if spans_platforms => Some(Os::Linux.in_python()),
                (false, true) if spans_platforms => Some(Os::Windows.in_python()),
                _ => None,
            },
        };
        offered.into_iter().map(offer).collect()
    }

    fn has_files_for(&self, role: Role) -> bool {
        self.catalog
            .claimed(role)
            .any(|entry| !self.layout.licenses.matches(&entry.path))
    }
}
