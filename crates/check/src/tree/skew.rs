//! Installed wheels that are not of one release, and the one change that makes them so.
//!
//! `pip install -U rocm` upgrades the selector and core. It leaves behind what extras brought, and
//! no upgrade removes a wheel whose name the new release has given up.

use std::collections::BTreeSet;

use pep440_rs::Version;
use rocwheel_base::finding::{Code, Finding};
use rocwheel_model::layout::Role;
use rocwheel_model::names;
use rocwheel_wheel::pip::Change;
use rocwheel_wheel::{Headers, RecordEntry, Requirement, release_of};

use super::Package;

pub struct Installed {
    pub name: String,
    pub version: String,
    pub metadata: Headers,
    pub files: Vec<RecordEntry>,
    /// Some of its files are gone, or have another size.
    pub is_damaged: bool,
}

impl Installed {
    fn role(&self) -> Role {
        names::role(&self.name)
    }

    /// A post-release may replace only some of a release's wheels.
    fn release(&self) -> Option<Version> {
        self.version.parse().ok().map(|own| release_of(&own))
    }

    fn pin_of(&self, name: &str) -> Option<Requirement> {
        let mut pins = self.metadata.all("Requires-Dist").map(Requirement::parse);
        pins.find(|pin| names::same(&pin.name, name))
    }

    fn has_extra(&self, extra: &str) -> bool {
        (self.metadata.all("Provides-Extra")).any(|own| names::same(own, extra))
    }

    /// PyPI's `rocm` is something else, and does not require core.
    fn is_selector(&self) -> bool {
        names::same(&self.name, names::SELECTOR)
            && self
                .pin_of(&names::distribution(Role::Core, None))
                .is_some()
    }

    /// Links in the devel root have no size, and are shared on purpose.
    fn own_paths(&self) -> impl Iterator<Item = &str> {
        let own = self.files.iter().filter(|file| file.size.is_some());
        own.map(|file| file.path.as_str())
    }
}

/// The findings, as yet without a remedy, and the change that mends both them and any damage.
pub fn judge(wheels: &[Installed], packages: &[Package]) -> (Vec<Finding>, Change) {
    let rank = |wheel: &&Installed| (!wheel.is_selector(), wheel.role() != Role::Core);
    let Some(leader) = wheels.iter().min_by_key(rank) else {
        return Default::default();
    };
    let is_offered = |wheel: &Installed| leader.pin_of(&wheel.name).is_some();
    let libraries = || {
        wheels
            .iter()
            .filter(|wheel| wheel.role() == Role::Libraries)
    };
    // `rocm_sdk` loads only the families that it knows. AMD's selector does not pin all of those.
    let loads_none = leader.has_extra("libraries-all") && !libraries().any(is_offered);
    let is_skewed = |wheel: &Installed| {
        wheel.release() != leader.release() || (loads_none && wheel.role() == Role::Libraries)
    };
    let (leftovers, kept): (Vec<_>, Vec<_>) = (wheels.iter())
        .partition(|wheel| is_skewed(wheel) && leader.is_selector() && !is_offered(wheel));

    let (release, version) = (&leader.name, &leader.version);
    let finding = |wheel: &Installed| {
        let own = &wheel.version;
        let cause = match leftovers.iter().any(|left| left.name == wheel.name) {
            true => format!("it is left from {own}, and {release} {version} has no such wheel"),
            false => format!("it is version {own}, but {release} is {version}"),
        };
        Code::VersionSkew.at(&wheel.name, cause, "")
    };
    let findings = wheels.iter().filter(|wheel| is_skewed(wheel)).map(finding);

    let removed = BTreeSet::from_iter(leftovers.iter().flat_map(|wheel| wheel.own_paths()));
    let replaced = kept.iter().filter(|wheel| {
        is_skewed(wheel) || wheel.is_damaged || wheel.own_paths().any(|p| removed.contains(p))
    });
    let requirement = |wheel: &&Installed| match leader.pin_of(&wheel.name) {
        _ if !is_skewed(wheel) => format!("{}=={}", wheel.name, wheel.version),
        Some(pin) => format!("{}{}", wheel.name, pin.versions),
        None => format!("{}=={version}", wheel.name),
    };
    let mut extras = successors(&leftovers, &kept, packages);
    extras.retain(|extra| leader.has_extra(extra));
    let extras = Some(Vec::from_iter(extras).join(",")).filter(|extras| !extras.is_empty());
    let change = Change {
        uninstall: leftovers.iter().map(|wheel| wheel.name.clone()).collect(),
        reinstall: replaced.map(requirement).collect(),
        install: Vec::from_iter(extras.map(|extras| format!("{release}[{extras}]=={version}"))),
    };
    (findings.collect(), change)
}

/// The extras that bring what the leftovers gave, unless the user has chosen such wheels already.
fn successors(
    leftovers: &[&Installed],
    kept: &[&Installed],
    packages: &[Package],
) -> BTreeSet<String> {
    let gpus_of = |wheel: &Installed| {
        let package = packages.iter().find(|package| package.name == wheel.name);
        let family = package.and_then(|package| package.family.as_ref());
        family.map_or(&[][..], |family| &family.targets)
    };
    let has_kernels = |wheel: &Installed| {
        matches!(wheel.role(), Role::Libraries | Role::Device) && !gpus_of(wheel).is_empty()
    };
    let mut extras = BTreeSet::new();
    if !kept.iter().any(|wheel| has_kernels(wheel)) {
        let lost = leftovers.iter().filter(|wheel| has_kernels(wheel));
        let gpus = lost.flat_map(|wheel| gpus_of(wheel));
        extras.extend(gpus.map(|gpu| format!("libraries-{gpu}")));
    }
    let has_devel = |wheels: &[&Installed]| wheels.iter().any(|wheel| wheel.role() == Role::Devel);
    if has_devel(leftovers) && !has_devel(kept) {
        extras.insert("devel".to_owned());
    }
    extras
}
