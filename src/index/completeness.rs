//! Whether the offered files and the published ones make whole releases, each from one build.

use rocwheel_base::finding::{Code, Finding};
use rocwheel_model::names;
use rocwheel_wheel::Identity;

use super::listing::is_same_name;
use super::offer::Offer;
use super::project::{Project, Projects};

/// `projects` list the offered files already.
pub(super) fn faults(offers: &[Offer], projects: &Projects) -> Vec<Finding> {
    let offered: Vec<_> = offers.iter().map(|offer| &offer.summary.identity).collect();
    let listed: Vec<_> = projects.values().flat_map(Project::distributions).collect();
    let available: Vec<_> = listed.iter().map(|(identity, _)| identity).collect();
    let mut findings = rocwheel_wheel::unsatisfied_pins(&offered, &available);
    findings.extend(without_selector(&offered, projects.get(names::SELECTOR)));

    // A page does not say what its selector pins, so only an offered one can be compared.
    let earlier = listed.iter().filter(|(it, listing)| {
        offered.iter().any(|new| new.version == it.version)
            && !(offered.iter()).any(|new| is_same_name(&new.file_name, &it.file_name))
            && it.name != names::SELECTOR
            && !listing.is_yanked()
    });
    let together = earlier.map(|(it, _)| it).chain(offered.iter().copied());
    findings.extend(rocwheel_wheel::mixed_builds(&Vec::from_iter(together)));
    findings
}

/// Without its selector, nothing says whether a release is complete.
fn without_selector(offered: &[&Identity], selector: Option<&Project>) -> Option<Finding> {
    let lone = offered.iter().find(|each| {
        names::is_rocm(&each.name) && !selector.is_some_and(|own| own.has_version(&each.version))
    })?;
    Some(Code::UnsatisfiedPin.at(
        &lone.file_name,
        format!(
            "neither these files nor the index have {} {}, which lists the release's wheels",
            names::SELECTOR,
            lone.version
        ),
        "Publish the whole release at once: name every job's folder.",
    ))
}
