//! Families: the sets of GPUs that a libraries wheel is built for.

use std::collections::BTreeSet;

use rocwheel_base::error::{Error, Result};
use rocwheel_binary::device::TargetId;
use serde::{Deserialize, Serialize};

use super::{FamilyName, GpuName, Layout};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Family {
    pub name: FamilyName,
    pub targets: Vec<String>,
}

impl Family {
    pub fn has(&self, gpu: &str) -> bool {
        self.targets.iter().any(|target| target == gpu)
    }

    /// A family gains members over time, so an older build has only those that it declares.
    pub fn narrowed(mut self, declared: &[String]) -> Self {
        if declared.iter().any(|gpu| self.has(gpu)) {
            self.targets.retain(|target| declared.contains(target));
        }
        self
    }
}

impl Layout {
    pub fn families(&self) -> impl Iterator<Item = Family> {
        self.families.iter().map(|(name, targets)| Family {
            name: name.clone(),
            targets: targets.iter().map(GpuName::to_string).collect(),
        })
    }

    /// The families in comma or semicolon lists, sorted. `place` is where they were written.
    pub fn families_named(
        &self,
        lists: &[String],
        candidates: &[String],
        place: &str,
    ) -> Result<BTreeSet<Family>> {
        let names = lists.iter().flat_map(|list| list.split([',', ';']));
        let read = |name| {
            self.family(name, candidates).ok_or_else(|| {
                let remedy = "`rocwheel families` lists them; a layout of your own can add one.";
                Error::new(
                    place,
                    format!("{name:?} is not a GPU family or target"),
                    remedy,
                )
            })
        };
        names.flat_map(str::split_whitespace).map(read).collect()
    }

    /// Whether code for a GPU or generic target runs on any of `targets`.
    pub fn serves(&self, code: &str, targets: &[String]) -> bool {
        let code = TargetId::parse(code);
        (targets.iter()).any(|gpu| self.gpus.runs_on(&code, &TargetId::parse(gpu)))
    }

    /// Whether upstream does not build the library of this short name for a GPU.
    pub fn excludes(&self, library: &str, gpu: &str) -> bool {
        (self.gpus.gpus.get(gpu)).is_some_and(|gpu| gpu.excluded.iter().any(|name| name == library))
    }

    /// Whether a sound build of the library may have nothing for a GPU, though others do.
    pub fn may_lack(&self, library: &str, gpu: &str) -> bool {
        let gpus = self.libraries.get(library).map(|library| &library.may_lack);
        gpus.is_some_and(|gpus| gpus.matches(gpu)) && !self.excludes(library, gpu)
    }

    /// Whether a sound build of the library may have no kernels of an element type for a GPU.
    pub fn may_lack_type(&self, library: &str, element: &str, gpu: &str) -> bool {
        let gpus = self
            .libraries
            .get(library)
            .and_then(|library| library.may_lack_types.get(element));
        gpus.is_some_and(|gpus| gpus.matches(gpu))
    }

    /// The GPU that an artifact's target is a variant of, as `gfx1250-strict` is of `gfx1250`.
    pub fn base_of_variant(&self, target: &str) -> Option<&str> {
        let (base, _) = target.split_once('-')?;
        let (gpu, _) = self.gpus.gpus.get_key_value(&base.to_lowercase())?;
        self.family(target, &[]).is_none().then_some(gpu)
    }

    /// A family or a single GPU, in any letter case and less any `:feature`.
    ///
    /// A family that is newer than the tables, such as `gfx130X-all`, stands for those of
    /// `candidates` that its wildcard matches.
    pub fn family(&self, text: &str, candidates: &[String]) -> Option<Family> {
        let typed = text.split(':').next()?.to_lowercase();
        let name = FamilyName::try_from(typed).ok()?;
        if let Some(family) = self.families().find(|f| f.name.eq_ignore_ascii_case(&name)) {
            return Some(family);
        }
        let stem = name.split('-').next()?;
        if GpuName::try_from(stem.to_owned()).is_ok() {
            // A suffix on a known GPU is a typo. On an unknown one, it may be a family newer than the tables.
            let plausible = stem == &*name || !self.gpus.gpus.contains_key(stem);
            let targets = vec![stem.to_owned()];
            return plausible.then_some(Family { name, targets });
        }
        let series = stem.strip_suffix('x')?;
        let in_series = |gpu: &&String| gpu.len() == stem.len() && gpu.starts_with(series);
        let targets: Vec<_> = candidates.iter().filter(in_series).cloned().collect();
        let is_new = !targets.is_empty() && !self.gpus.gpus.keys().any(|gpu| in_series(&gpu));
        let name = format!("{series}X{}", &name[stem.len()..])
            .try_into()
            .ok()?;
        is_new.then_some(Family { name, targets })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_names_as_people_type_them() {
        let layout = Layout::builtin();
        let candidates = ["gfx1100", "gfx1300", "gfx1301"].map(String::from);
        let read = |text| {
            let family = layout.family(text, &candidates)?;
            Some(format!("{} = {}", family.name, family.targets.join(" ")))
        };
        assert_eq!(
            read(" GFX110x_DGPU").unwrap(),
            "gfx110X-dgpu = gfx1100 gfx1101 gfx1102"
        );
        assert_eq!(read("gfx942:xnack+").unwrap(), "gfx942 = gfx942");
        assert_eq!(read("gfx1300").unwrap(), "gfx1300 = gfx1300");
        assert_eq!(
            read("gfx130x-all").unwrap(),
            "gfx130X-all = gfx1300 gfx1301"
        );
        for wrong in [
            "gfx110X-dpgu",
            "gfx1100-x",
            "gfx140X-all",
            "dev",
            "",
            "gfx1100\"); x",
        ] {
            assert_eq!(read(wrong), None, "{wrong}");
        }
    }

    #[test]
    fn every_member_of_a_family_is_a_known_gpu() {
        let layout = Layout::builtin();
        for target in layout.families().flat_map(|family| family.targets) {
            assert!(layout.gpus.gpus.contains_key(&target), "{target}");
        }
    }
}
