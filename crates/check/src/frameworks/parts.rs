//! Parts of one framework that come from different builds.

use std::collections::HashMap;

use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::text;
use rocwheel_model::frameworks::FRAMEWORKS;
use rocwheel_model::names;
use rocwheel_wheel::pip::Change;

use super::guest::{Guest, top_folder};
use super::{Judge, symbols};
use crate::tree::{Tree, collision};

impl Judge<'_> {
    /// One finding at most for each guest that `guest` goes with, since they all have one remedy.
    pub(super) fn mismatched_parts(&self, guest: &Guest, uses_rocm: bool) -> Vec<Finding> {
        let mut findings = Vec::new();
        let hosts = self.hosts(guest);
        // Once all its binaries are overwritten, only its name tells.
        let claims_rocm = uses_rocm || guest.to_string().contains("rocm");
        let others = if claims_rocm {
            self.guests
        } else {
            self.frameworks
        };
        for &other in others
            .iter()
            .filter(|other| !names::same(&other.name, &guest.name))
        {
            let is = |among: &[&Guest]| among.iter().any(|each| std::ptr::eq(*each, other));
            let (is_host, is_framework) = (is(&hosts), is(self.frameworks));
            if claims_rocm && let Some(finding) = self.overwritten(guest, other) {
                findings.push(finding);
                continue;
            }
            let is_part = match is_framework {
                true => is_host || is_part_of(guest, other, uses_rocm),
                false => is_host && uses_rocm,
            };
            let cause = match is_part {
                true => (other_build(guest, other).filter(|_| !uses_rocm))
                    .or_else(|| different_pin(guest, other))
                    .or_else(|| different_rocm(guest, other))
                    .or_else(|| self.unmet_by(guest, other, &hosts).filter(|_| is_host)),
                false => None,
            };
            findings.extend(cause.map(|cause| {
                let remedy = format!(
                    "Install {} and {} from one index and one release, built for {}.",
                    guest.name,
                    other.name,
                    self.release()
                );
                let cause = format!("{guest} does not go with {other}: {cause}");
                Code::MismatchedPart.at(&guest.name, cause, remedy)
            }));
        }
        findings
    }

    /// Two builds of one package under two names, such as `onnxruntime` and `onnxruntime-rocm`.
    fn overwritten(&self, framework: &Guest, other: &Guest) -> Option<Finding> {
        // Wheels that are only named together need not be installed together.
        framework.site().filter(|own| Some(*own) == other.site())?;
        let (path, _) = framework.files.iter().find(|(path, own)| {
            let theirs = other.files.get(path);
            theirs.is_some_and(|theirs| theirs.is_replaced != own.is_replaced)
        })?;
        let removal = self.pip()?.remedy(&Change {
            uninstall: vec![framework.name.clone(), other.name.clone()],
            ..Change::default()
        });
        Some(Code::MismatchedPart.at(
            path,
            format!("{framework} and {other} have both installed it, so their files are mixed"),
            format!(
                "{removal} Then install {} alone, as you did before.",
                framework.name
            ),
        ))
    }

    /// What `guest` takes from `host`, and this build of it does not have.
    fn unmet_by(&self, guest: &Guest, host: &Guest, hosts: &[&Guest]) -> Option<String> {
        let neighbours = [&[guest], hosts].concat();
        let is_at_hand = |name| neighbours.iter().any(|each| each.library(name).is_some());
        let mut needs = guest.needs().map(|(_, name)| name);
        let absent = needs.find(|n| FRAMEWORKS.pytorch.libraries.matches(n) && !is_at_hand(n));
        if let Some(library) = absent.filter(|_| host.is_pytorch()) {
            return Some(format!("it needs {library}, which that does not have"));
        }
        let mut binaries = guest.binaries.iter().filter(|(_, own)| !own.is_program());
        binaries.find_map(|(path, binary)| {
            let uses_host = binary.needed().any(|name| host.library(name).is_some());
            let lacking =
                uses_host.then(|| symbols::lacking_in_hosts(binary, &neighbours, self.layout));
            let lacking = text::sample(&lacking.filter(|lacking| !lacking.is_empty())?, 2);
            Some(format!(
                "{} needs {lacking}, which that does not have",
                path.file_name()
            ))
        })
    }
}

/// Whether `guest` belongs with a framework that it does not link to.
fn is_part_of(guest: &Guest, framework: &Guest, uses_rocm: bool) -> bool {
    let is_pytorchs = (FRAMEWORKS.pytorch.parts).matches(&names::normalized(&guest.name));
    let pins = |one: &Guest, other: &Guest| one.requirements(&other.name).next().is_some();
    let has_binary_in_its_folder = || {
        let mut folders = framework.binaries.keys().filter_map(top_folder);
        folders.any(|folder| folder != ".." && guest.has_folder(folder))
    };
    (is_pytorchs && framework.is_pytorch())
        || (uses_rocm && pins(guest, framework))
        || ((pins(guest, framework) || pins(framework, guest)) && has_binary_in_its_folder())
}

fn other_build(guest: &Guest, framework: &Guest) -> Option<String> {
    FRAMEWORKS.other_builds.iter().find_map(|build| {
        let mut needs = guest.needs().map(|(_, name)| name);
        let library = needs.find(|n| build.libraries.matches(n) && framework.library(n).is_none());
        let is_labelled = label(guest).is_some_and(|label| build.labels.matches(label));
        let evidence = library.map(|library| format!(", and links to {library}"));
        let evidence = evidence.or(is_labelled.then(String::new))?;
        Some(format!("it is made for {}{evidence}", build.made_for))
    })
}

/// A range says that other builds will do, and an exact version that they will not.
fn different_pin(guest: &Guest, other: &Guest) -> Option<String> {
    [(guest, other), (other, guest)]
        .into_iter()
        .find_map(|(one, other)| {
            let wanted = one.refusal_of(&other.name, &other.version)?;
            (wanted.starts_with("=="))
                .then(|| format!("{} requires {}{wanted}", one.name, other.name))
        })
}

fn different_rocm(guest: &Guest, other: &Guest) -> Option<String> {
    let minor_version = |guest| {
        let numbers = label(guest)?.strip_prefix("rocm")?.split('.');
        let numbers = numbers.take(2).map(|number| number.parse::<u32>().ok());
        <[u32; 2]>::try_from(numbers.collect::<Option<Vec<_>>>()?).ok()
    };
    let (own, theirs) = (minor_version(guest)?, minor_version(other)?);
    (own != theirs).then(|| "they are built for different ROCm releases".to_owned())
}

/// The part of its version after `+`.
fn label(guest: &Guest) -> Option<&str> {
    guest.version.split_once('+').map(|(_, label)| label)
}

/// The files of a guest's wheel that one of the SDK's wheels installs too.
pub(super) fn collisions(guest: &Guest, tree: &Tree) -> Vec<Finding> {
    let files = tree.files.iter();
    let ours: HashMap<_, _> = files
        .map(|(path, file)| (path.to_lowercase(), file))
        .collect();
    let colliding = guest.files.iter().filter_map(|(path, theirs)| {
        let file = ours.get(&path.to_lowercase())?;
        let owner = &tree.packages[file.package].name;
        Some(collision(
            path,
            [owner, &guest.name],
            file.sha256 == theirs.sha256,
        ))
    });
    colliding.collect()
}
