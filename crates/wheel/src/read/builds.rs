//! The wheels of one version must come from one build. Each was checked only with its own
//! companions, and pins cannot tell two builds of a version apart.

use rocwheel_base::finding::{Code, Finding};
use rocwheel_model::layout::{Manylinux, Role};
use rocwheel_model::names;

use super::examined::Identity;
use crate::stamp::{Stamp, pins_digest};

const REMEDY: &str = "Build the release again into an empty folder. Give separate jobs the same \
                      rocwheel, generic input, flags and --release-families.";

/// The wheels that were not built with the others of their version. Any part of a release passes.
pub fn mixed_builds(wheels: &[&Identity]) -> Vec<Finding> {
    let ours = wheels.iter().filter(|wheel| wheel.stamp.is_some());
    let ours: Vec<_> = ours.copied().collect();
    let faults = ours.iter().filter_map(|wheel| {
        let peers = ours.iter().filter(|other| is_same_release(wheel, other));
        let peers: Vec<_> = peers.copied().collect();
        let cause = other_foundation(wheel, &peers)
            .or_else(|| other_selector(wheel, &peers))
            .or_else(|| namesake(wheel, &peers))?;
        Some(Code::MixedBuilds.at(&wheel.file_name, cause, REMEDY))
    });
    faults.collect()
}

fn other_foundation(wheel: &Identity, peers: &[&Identity]) -> Option<String> {
    let own = stamp(wheel);
    if *own == Stamp::default() {
        let is_stamped = |peer: &&&Identity| *stamp(peer) != Stamp::default();
        let core = (peers.iter().filter(is_stamped)).find(|peer| role(peer) == Role::Core)?;
        return matches!(
            role(wheel),
            Role::Libraries | Role::Device | Role::Devel | Role::Profiler
        )
        .then(|| format!("an older rocwheel wrote it than {}", core.file_name));
    }
    own.built_on.iter().find_map(|(name, digest)| {
        let named = || peers.iter().filter(|peer| names::same(&peer.name, name));
        if let Some(first) = named().next() {
            return (!named().any(|peer| stamp(peer).digest == *digest))
                .then(|| format!("it was built with another {name} than {}", first.file_name));
        }
        let mut claims = (peers.iter()).filter_map(|p| Some((p, stamp(p).built_on.get(name)?)));
        let (first, theirs) = claims.next()?;
        (theirs != digest).then(|| {
            format!(
                "it and {} were built with different {name} wheels",
                first.file_name
            )
        })
    })
}

fn other_selector(wheel: &Identity, peers: &[&Identity]) -> Option<String> {
    let cores = || (peers.iter()).filter(|peer| !stamp(peer).selectors.is_empty());
    let core = cores()
        .next()
        .filter(|_| names::same(&wheel.name, names::SELECTOR))?;
    let digest = pins_digest(&wheel.requires, &wheel.version);
    (!cores().any(|core| stamp(core).selectors.contains(&digest))).then(|| {
        format!(
            "it offers other wheels than the selector that was built with {}",
            core.file_name
        )
    })
}

/// A rebuild gets another file name if it needs another glibc. Files of one name are compared elsewhere.
fn namesake(wheel: &Identity, peers: &[&Identity]) -> Option<String> {
    let other = peers.iter().find(|peer| {
        names::same(&peer.name, &wheel.name)
            && role(peer) != Role::Other
            && peer.file_name < wheel.file_name
            && stamp(peer).digest != stamp(wheel).digest
    })?;
    Some(format!(
        "{} is another build of it, for the same platform",
        other.file_name
    ))
}

/// A version is built once for each platform.
fn is_same_release(one: &Identity, other: &Identity) -> bool {
    one.version == other.version
        && (platform(one).zip(platform(other))).is_none_or(|(one, other)| one == other)
}

/// The system and the CPU; `None` for any.
fn platform(wheel: &Identity) -> Option<String> {
    let tag = wheel.platform_tags.last().filter(|tag| *tag != "any")?;
    Some(Manylinux::parse(tag).map_or(tag.clone(), |tag| format!("linux_{}", tag.cpu)))
}

fn role(wheel: &Identity) -> Role {
    names::role(&wheel.name)
}

fn stamp(wheel: &Identity) -> &Stamp {
    wheel.stamp.as_ref().expect("only ours are compared")
}
