//! Parts of one framework that come from different builds.

use std::collections::HashMap;
use std::ptr;

use rocwheel_base::finding::{Code, Finding, Severity};
use rocwheel_base::text;
use rocwheel_model::frameworks::FRAMEWORKS;
use rocwheel_model::names;
use rocwheel_wheel::pip::Change;

use super::guest::{Guest, top_folder};
use super::{Judge, symbols};
use crate::tree::{Tree, collision};

impl Judge<'_> {
    /// One finding at most for each guest that `guest` goes with, since they all have one remedy.
    pub(super) fn mismatched_parts(&self, guest: &Guest) -> Vec<Finding> {
        let hosts = self.hosts(guest);
        let claims_rocm = self.is_framework(guest) || guest.is_named_for_rocm();
        let others = if claims_rocm {
            self.guests
        } else {
            self.frameworks
        };
        let others = others.iter().filter(|other| !ptr::eq(**other, guest));
        let mismatch = |other: &&Guest| {
            let overwritten = claims_rocm.then(|| self.overwritten(guest, other));
            overwritten
                .flatten()
                .or_else(|| self.mismatch_with(guest, other, &hosts))
        };
        others.filter_map(mismatch).collect()
    }

    fn mismatch_with(&self, guest: &Guest, other: &Guest, hosts: &[&Guest]) -> Option<Finding> {
        let is_host = hosts.iter().any(|host| ptr::eq(*host, other));
        let uses_rocm = self.is_framework(guest);
        let go_together = match self.is_framework(other) {
            true => is_host || is_part_of(guest, other, uses_rocm),
            false => is_host && uses_rocm,
        };
        if !go_together {
            return None;
        }
        let cause = (other_build(guest, Some(other)).filter(|_| !uses_rocm))
            .or_else(|| different_pin(guest, other))
            .or_else(|| different_rocm(guest, other))
            .or_else(|| is_host.then(|| self.unmet_by(guest, other, hosts))?)
            .or_else(|| cpu_build(guest).filter(|_| !uses_rocm))?;
        let (one, two, release) = (&guest.name, &other.name, self.release());
        Some(Code::MismatchedPart.at(
            one,
            format!("{guest} does not go with {other}: {cause}"),
            format!("Install {one} and {two} from one index and one release, built for {release}."),
        ))
    }

    /// A wheel that was named, and has nothing to do with ROCm.
    pub(super) fn made_for_another_vendor(&self, guest: &Guest) -> Option<Finding> {
        let cause = other_build(guest, None).filter(|_| !guest.is_installed())?;
        let remedy = format!("Use a build of {} for ROCm.", guest.name);
        Some(Code::MissingDeviceCode.at(
            &guest.name,
            format!("{guest} does not use ROCm: {cause}"),
            remedy,
        ))
    }

    /// Two builds of one package under two names, such as `onnxruntime` and `onnxruntime-rocm`.
    fn overwritten(&self, framework: &Guest, other: &Guest) -> Option<Finding> {
        // Wheels that are only named together need not be installed together.
        framework.site().filter(|own| Some(*own) == other.site())?;
        let shared = framework.files.iter().filter(|(path, own)| {
            let theirs = other.files.get(path);
            theirs.is_some_and(|theirs| theirs.is_replaced != own.is_replaced)
        });
        let (path, own) = shared.max_by_key(|(_, own)| own.is_replaced)?;
        let removal = self.pip()?.remedy(&Change {
            uninstall: vec![framework.name.clone(), other.name.clone()],
            ..Change::default()
        });
        let (cause, severity) = match own.is_replaced {
            true => (
                format!("{other} has overwritten it, which breaks {framework}"),
                Severity::Error,
            ),
            false => (
                format!("{framework} shares it with {other}, and breaks if that is changed"),
                Severity::Note,
            ),
        };
        let remedy = format!(
            "{removal} Then install {} alone, as you did before.",
            framework.name
        );
        Some(
            Code::MismatchedPart
                .at(path, cause, remedy)
                .with_severity(severity),
        )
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
    let pins = |one: &Guest, other: &Guest| one.requirements(&other.name).next().is_some();
    (guest.is_part_of_pytorch() && framework.is_pytorch())
        || (uses_rocm && guest.requires_always(&framework.name))
        || ((pins(guest, framework) || pins(framework, guest)) && share_a_folder(guest, framework))
}

/// Whether either has files in a folder in which the other has binaries.
fn share_a_folder(one: &Guest, other: &Guest) -> bool {
    [(one, other), (other, one)]
        .into_iter()
        .any(|(owner, visitor)| {
            let mut folders = owner.binaries.keys().filter_map(top_folder);
            folders.any(|folder| visitor.has_folder(folder))
        })
}

/// A library that `framework` has itself proves nothing.
fn other_build(guest: &Guest, framework: Option<&Guest>) -> Option<String> {
    let is_frameworks = |name| framework.is_some_and(|own| own.library(name).is_some());
    FRAMEWORKS.other_builds.iter().find_map(|build| {
        let mut needs = guest.needs().map(|(_, name)| name);
        let library = needs.find(|n| build.libraries.matches(n) && !is_frameworks(n));
        let is_labelled = label(guest).is_some_and(|label| build.labels.matches(label));
        let evidence = library.map(|library| format!(", and links to {library}"));
        let evidence = evidence.or(is_labelled.then(String::new))?;
        Some(format!("it is made for {}{evidence}", build.made_for))
    })
}

fn cpu_build(guest: &Guest) -> Option<String> {
    let needs_gpu = (FRAMEWORKS.pytorch.gpu_parts).matches(&names::normalized(&guest.name));
    let is_built = !guest.binaries.is_empty() || label(guest).is_some();
    (needs_gpu && is_built && !guest.is_named_for_rocm())
        .then(|| "it is made for CPUs alone".into())
}

/// A range says that other builds will do, and an exact version that they will not. An extra's pin
/// counts only between wheels that install into one folder.
fn different_pin(guest: &Guest, other: &Guest) -> Option<String> {
    [(guest, other), (other, guest)]
        .into_iter()
        .find_map(|(one, other)| {
            let wanted = one.refusal_of(&other.name, &other.version)?;
            let is_binding = one.requires_always(&other.name) || share_a_folder(one, other);
            (wanted.starts_with("==") && is_binding)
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
