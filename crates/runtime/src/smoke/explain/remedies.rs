//! The pip commands that mend or complete an install.

use rocwheel_check::PackageReport;
use rocwheel_model::names;

use crate::smoke::knowledge::KNOWLEDGE;
use crate::smoke::sdk::Sdk;

/// PyPI's packages of these names are not the wheels.
pub const SAME_INDEX: &str = "with the --index-url or --find-links that these wheels came from";

impl Sdk {
    pub fn reinstall(&self, package: &PackageReport) -> String {
        let version = package.version.as_ref().unwrap_or(&self.version);
        reinstall([(package.name.clone(), version.clone())])
    }

    pub fn reinstall_all(&self) -> String {
        reinstall(
            self.versions()
                .into_iter()
                .filter(|(name, _)| names::is_rocm(name)),
        )
    }

    /// The sentence that tells the user how to get kernels for this GPU.
    pub fn how_to_cover(&self, target: &str) -> String {
        if let Some(extras) = self.extras_for(target) {
            return format!(
                "Run `pip install \"rocm[{extras}]=={}\"`, {SAME_INDEX}.",
                self.version
            );
        }
        let build = format!(
            "pack a ROCm build that has its kernels with `rocwheel build --family {target}`"
        );
        if self.layout.gpus.gpus.contains_key(target)
            && !self.layout.families().any(|family| family.has(target))
        {
            return format!("AMD releases no wheels for {target}; {build}.");
        }
        let command = KNOWLEDGE.amd_release.replace("{gpu}", target);
        format!("This release has no wheel for {target}. For AMD's, run `{command}`.")
    }

    /// The extras of the installed selector that bring this GPU's kernels, the smallest first.
    fn extras_for(&self, target: &str) -> Option<String> {
        let metadata = self
            .distribution(names::SELECTOR)?
            .headers("METADATA")
            .ok()?;
        let extras: Vec<_> = metadata.all("Provides-Extra").collect();
        if extras
            .iter()
            .any(|extra| names::same(extra, &format!("device-{target}")))
        {
            return Some(format!("libraries,device-{target}"));
        }
        let families = extras.iter().filter_map(|extra| {
            let family = self
                .layout
                .family(extra.strip_prefix("libraries-")?, &[target.to_owned()])?;
            family
                .has(target)
                .then_some((family.targets.len(), extra.to_string()))
        });
        families.min().map(|(_, extra)| extra)
    }
}

fn reinstall(versions: impl IntoIterator<Item = (String, String)>) -> String {
    let pins = versions
        .into_iter()
        .map(|(name, version)| format!(" \"{name}=={version}\""));
    format!(
        "`pip install --force-reinstall --no-deps{}`, {SAME_INDEX}",
        String::from_iter(pins)
    )
}
