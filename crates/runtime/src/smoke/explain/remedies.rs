//! The pip commands that mend or complete an install.

use std::collections::BTreeSet;

use rocwheel_base::finding::{Code, Finding};
use rocwheel_model::layout::Role;
use rocwheel_model::names;
use rocwheel_wheel::environment::Distribution;

use crate::smoke::cause::Cause;
use crate::smoke::knowledge::KNOWLEDGE;
use crate::smoke::os;
use crate::smoke::sdk::Sdk;

impl Sdk {
    /// The finding about wheels of different releases. Its remedy mends them all.
    pub fn skew(&self) -> Option<&Finding> {
        let mut findings = self.checked.findings.iter();
        findings.find(|finding| finding.code == Code::VersionSkew && finding.is_blocking())
    }

    /// A file that is not what was installed and that `can_matter`, and the remedy for every wheel
    /// that has one. The first call hashes all files, so this is only for when something has failed.
    pub fn damage(&self, can_matter: impl Fn(&str) -> bool) -> Option<Cause> {
        let damaged = self.damaged_files.get_or_init(|| {
            let of_wheel = |wheel: &Distribution| (wheel.pin(), self.damaged_in(wheel));
            self.wheels().map(of_wheel).collect()
        });
        let (pins, files): (Vec<_>, Vec<_>) = (damaged.iter())
            .filter_map(|(pin, files)| Some((pin.clone(), files.iter().find(|f| can_matter(f))?)))
            .unzip();
        Some(Cause {
            evidence: format!("{} is not as it was installed", files.first()?),
            remedy: self.pip.reinstall(pins),
        })
    }

    fn wheels(&self) -> impl Iterator<Item = &Distribution> {
        self.distributions
            .iter()
            .filter(|each| names::is_rocm(&each.name))
    }

    fn damaged_in(&self, wheel: &Distribution) -> Vec<String> {
        let package = self
            .packages()
            .filter(|package| names::same(&package.name, &wheel.name));
        let tools = package.flat_map(|package| package.manifest.tools.values());
        // A zip or a copy to another kind of disk loses the modes.
        let unrunnable = tools.filter(|tool| !os::can_run(&tool.on_disk(&self.site)));
        let mut files = wheel.changed_files().unwrap_or_default();
        files.extend(unrunnable.map(ToString::to_string));
        files
    }

    /// As `uv pip install --link-mode symlink` leaves an install.
    pub fn is_symlinked(&self) -> bool {
        self.wheels()
            .any(|wheel| wheel.dist_info.join("METADATA").is_symlink())
    }

    /// Whether a file in site-packages belongs to any wheel.
    pub fn is_recorded(&self, path: &str) -> bool {
        let mut files = self
            .wheels()
            .flat_map(|wheel| wheel.files().unwrap_or_default());
        files.any(|file| file.path == path)
    }

    pub fn reinstall_all(&self) -> String {
        self.pip.reinstall(self.wheels().map(Distribution::pin))
    }

    /// The remedy that installs this release's kernels for a GPU, if it has any.
    pub fn install_kernels(&self, target: &str) -> Option<String> {
        let extras = self.extras_for(target)?;
        let selector = self.distribution(names::SELECTOR);
        let version = selector.map_or(&self.version, |selector| &selector.version);
        Some(self.pip.install([format!("rocm[{extras}]=={version}")]))
    }

    /// The remedy that gets kernels for this GPU from wherever there are any, and keeps those
    /// of the `others`.
    pub fn how_to_cover(&self, target: &str, others: &[&str]) -> String {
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
        let mut extras = extras_of_any_release(target);
        extras.extend(
            BTreeSet::from_iter(others)
                .iter()
                .map(|gpu| format!(",device-{gpu}")),
        );
        for (role, extra) in [(Role::Devel, ",devel"), (Role::Profiler, ",profiler")] {
            if self.wheels().any(|wheel| names::role(&wheel.name) == role) {
                extras += extra;
            }
        }
        // Those of a family or of another GPU would be left behind.
        let obsolete = self
            .wheels()
            .filter(|wheel| names::family_in(&wheel.name).is_some());
        let obsolete = Vec::from_iter(obsolete.map(|wheel| names::normalized(&wheel.name)));
        let requirement = format!("rocm[{extras}]");
        let command = self
            .pip
            .switch_to(&KNOWLEDGE.amd_index, requirement, &obsolete);
        let torch = self
            .distribution("torch")
            .map(|_| " PyTorch must then come from there too.");
        let torch = torch.unwrap_or_default();
        format!("This release has no wheel for {target}. For AMD's, run {command}.{torch}")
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
