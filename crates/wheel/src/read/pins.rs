//! A set of wheels must be complete: pip looks on PyPI for what it lacks, where these names
//! belong to strangers.

use pep440_rs::VersionSpecifiers;
use rocwheel_base::finding::{Code, Finding};
use rocwheel_model::layout::Os;
use rocwheel_model::names;

use super::Examined;
use crate::{Requirement, release_of};

pub fn unsatisfied_pins<'a, T: 'a>(
    requirers: impl IntoIterator<Item = &'a Examined<T>>,
    wheels: &[Examined<T>],
) -> Vec<Finding> {
    // A release's other operating system is built by another job.
    let is_for_another_system = |requirer: &Examined<T>, marker: &str| {
        let is_its_release = |wheel: &&Examined<T>| {
            !names::is_rocm(&requirer.name)
                || release_of(&wheel.version) == release_of(&requirer.version)
        };
        let release = || wheels.iter().filter(is_its_release);
        let is_absent = |os: &Os| !release().any(|wheel| wheel.os() == Some(*os));
        let mut absent = [Os::Linux, Os::Windows].into_iter().filter(is_absent);
        marker.contains("sys_platform ==") && absent.any(|os| marker.contains(os.in_python()))
    };
    let mut findings = Vec::new();
    for (wheel, line) in requirers
        .into_iter()
        .flat_map(|w| w.requires.iter().map(move |line| (w, line)))
    {
        let Requirement {
            name,
            versions,
            marker,
        } = &Requirement::parse(line);
        if !names::is_rocm(name) || is_for_another_system(wheel, marker) {
            continue;
        }
        let finding = match versions.parse::<VersionSpecifiers>() {
            _ if names::same(name, &wheel.name) => Code::BadMetadata.at(
                &wheel.file_name,
                "it requires itself",
                "Remove that requirement.",
            ),
            Err(_) => Code::BadMetadata.at(
                &wheel.file_name,
                format!("its requirement {line:?} cannot be read"),
                "Build the wheel again.",
            ),
            Ok(versions) => {
                if wheels.iter().any(|w| {
                    names::same(&w.name, name)
                        && versions.contains(&w.version)
                        // `==7` admits `7+mine`, which is another build.
                        && (!names::is_rocm(&wheel.name) || w.version.local() == wheel.version.local())
                        && share_a_system(w, wheel)
                }) {
                    continue;
                }
                Code::UnsatisfiedPin.at(
                    &wheel.file_name,
                    format!(
                        "it requires {}, which is not among these wheels",
                        line.split(';').next().unwrap_or(line).trim()
                    ),
                    "Check the whole release at once: copy every job's wheels into one folder.",
                )
            }
        };
        findings.push(finding);
    }
    findings
}

fn share_a_system<T>(one: &Examined<T>, other: &Examined<T>) -> bool {
    (one.os().zip(other.os())).is_none_or(|(one, other)| one == other)
}
