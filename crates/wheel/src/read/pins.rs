//! A set of wheels must be complete: pip looks on PyPI for what it lacks, where these names
//! belong to strangers.

use pep440_rs::VersionSpecifiers;
use rocwheel_base::finding::{Code, Finding, Severity};
use rocwheel_model::layout::Os;
use rocwheel_model::names;

use super::examined::Identity;
use crate::{Requirement, release_of};

/// The requirements on ROCm's distributions that none of the `available` ones meets.
pub fn unsatisfied_pins(requirers: &[&Identity], available: &[&Identity]) -> Vec<Finding> {
    let faults = requirers.iter().flat_map(|requirer| {
        let lines = requirer.requires.iter();
        lines.filter_map(|line| fault(requirer, line, available))
    });
    faults.collect()
}

/// [`unsatisfied_pins`] for a command that also takes a part of a release, so none is an error.
pub fn gaps_in_part(wheels: &[&Identity]) -> Vec<Finding> {
    let gap = |requirer: &Identity, line: &str| {
        let mut finding = fault(requirer, line, wheels)?;
        let is_usual = is_for_another_family(&Requirement::parse(line).name, wheels);
        let (severity, remedy) = match is_usual {
            true => (Severity::Note, "Nothing to do, if another job builds it."),
            false => (
                Severity::Warning,
                "Add that wheel, unless you left it out on purpose.",
            ),
        };
        if finding.code == Code::UnsatisfiedPin {
            finding.remedy = remedy.to_owned();
        }
        Some(finding.with_severity(severity))
    };
    let gaps = wheels.iter().flat_map(|requirer| {
        let lines = requirer.requires.iter();
        lines.filter_map(|line| gap(requirer, line))
    });
    gaps.collect()
}

/// Whether these wheels have one of its kind, but only for other GPUs, as one job's do.
fn is_for_another_family(name: &str, wheels: &[&Identity]) -> bool {
    let mut names = wheels.iter().map(|wheel| &wheel.name);
    names::family_in(name).is_some()
        && names.clone().all(|own| !names::same(own, name))
        && names.any(|own| names::role(own) == names::role(name))
}

fn fault(requirer: &Identity, line: &str, available: &[&Identity]) -> Option<Finding> {
    let (file, requirement) = (&requirer.file_name, Requirement::parse(line));
    if !names::is_rocm(&requirement.name) || is_for_another_job(requirer, &requirement, available) {
        return None;
    }
    if names::same(&requirement.name, &requirer.name) {
        return Some(Code::BadMetadata.at(file, "it requires itself", "Remove that requirement."));
    }
    let Ok(versions) = requirement.versions.parse::<VersionSpecifiers>() else {
        let cause = format!("its requirement {line:?} cannot be read");
        return Some(Code::BadMetadata.at(file, cause, "Build the wheel again."));
    };
    let is_met = available.iter().any(|other| {
        names::same(&other.name, &requirement.name)
            && versions.contains(&other.version)
            && can_go_together(requirer, other)
    });
    let wanted = line.split(';').next().unwrap_or(line).trim();
    (!is_met).then(|| {
        Code::UnsatisfiedPin.at(
            file,
            format!("it requires {wanted}, which is not among these wheels"),
            "Check the whole release at once: copy every job's wheels into one folder.",
        )
    })
}

/// Whether it applies only on an operating system of which these wheels have nothing. Another job
/// builds that side of the release.
fn is_for_another_job(
    requirer: &Identity,
    requirement: &Requirement,
    available: &[&Identity],
) -> bool {
    let is_same_release = |other: &Identity| {
        !names::is_rocm(&requirer.name)
            || release_of(&other.version) == release_of(&requirer.version)
    };
    [Os::Linux, Os::Windows].into_iter().any(|os| {
        requirement.is_only_for(os)
            && !available
                .iter()
                .any(|other| is_same_release(other) && other.os() == Some(os))
    })
}

fn can_go_together(requirer: &Identity, other: &Identity) -> bool {
    // `==7` admits `7+mine`, which is another build.
    let is_same_build =
        !names::is_rocm(&requirer.name) || other.version.local() == requirer.version.local();
    is_same_build && (requirer.os().zip(other.os())).is_none_or(|(one, other)| one == other)
}
