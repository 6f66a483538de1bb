//! The pip commands that mend or complete an install.

use rocwheel_check::PackageReport;
use rocwheel_model::names;

use crate::smoke::knowledge::KNOWLEDGE;
use crate::smoke::sdk::Sdk;

impl Sdk {
    pub fn reinstall(&self, package: &PackageReport) -> String {
        let version = package.version.as_ref().unwrap_or(&self.version);
        self.pip.reinstall([format!("{}=={version}", package.name)])
    }

    pub fn reinstall_all(&self) -> String {
        let mut wheels = self.versions();
        wheels.retain(|name, _| names::is_rocm(name));
        let pins = wheels
            .iter()
            .map(|(name, version)| format!("{name}=={version}"));
        self.pip.reinstall(pins)
    }

    /// The remedy that installs this release's kernels for a GPU, if it has any.
    pub fn install_kernels(&self, target: &str) -> Option<String> {
        let extras = self.extras_for(target)?;
        let selector = self.distribution(names::SELECTOR);
        let version = selector.map_or(&self.version, |selector| &selector.version);
        Some(self.pip.install([format!("rocm[{extras}]=={version}")]))
    }

    /// The remedy that gets kernels for this GPU from wherever there are any.
    pub fn how_to_cover(&self, target: &str) -> String {
        if let Some(remedy) = self.install_kernels(target) {
            return remedy;
        }
        let build = format!(
            "pack a ROCm build that has its kernels with `rocwheel build --family {target}`"
        );
        if self.layout.gpus.gpus.contains_key(target)
            && !self.layout.families().any(|family| family.has(target))
        {
            return format!("AMD releases no wheels for {target}; {build}.");
        }
        let requirement = format!("rocm[{}]", extras_of_any_release(target));
        let command = self.pip.upgrade_from(&KNOWLEDGE.amd_index, &requirement);
        format!("This release has no wheel for {target}. For AMD's, run {command}.")
    }

    /// The extras of this release's selector that bring a GPU's kernels.
    fn extras_for(&self, target: &str) -> Option<String> {
        let Some(selector) = self.distribution(names::SELECTOR) else {
            let mut served = self.packages().flat_map(|p| &p.manifest.targets);
            return (served.any(|gpu| gpu == target)).then(|| extras_of_any_release(target));
        };
        let metadata = selector.headers("METADATA").ok()?;
        let extras: Vec<_> = metadata.all("Provides-Extra").collect();
        let has = |wanted: &str| extras.iter().any(|extra| names::same(extra, wanted));
        if let Some(own) = Some(format!("libraries-{target}")).filter(|own| has(own)) {
            return Some(own);
        }
        if has(&format!("device-{target}")) {
            return Some(extras_of_any_release(target));
        }
        // An earlier rocwheel's selector has extras only for families.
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

/// AMD's selector knows these too.
fn extras_of_any_release(target: &str) -> String {
    format!("libraries,device-{target}")
}
