//! ROCm wheels as input, AMD's or ours. Each gives back its part of the install prefix, less what
//! its packager added.

use std::io::Read;
use std::path::{Path, PathBuf};

use rocwheel_base::content::Content;
use rocwheel_base::error::{Error, Result};
use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::paths::PrefixPath;
use rocwheel_base::read::ReadAt;
use rocwheel_base::walk::unpackable_name;
use rocwheel_model::layout::Role;
use rocwheel_model::manifest::{self, Manifest};
use rocwheel_model::names;
use rocwheel_model::own_files::{DEVEL_TAR, is_added_by_packager};
use rocwheel_wheel::{Identity, Summary, Unpacked, damage_in, is_distribution};

use super::part::{Files, Listing};
use super::spool::Quota;
use super::{Artifact, Found, Node, tarball};

fn distribution(wheel: &Path) -> String {
    let file_name = wheel.file_name().unwrap_or_default().to_string_lossy();
    names::normalized(file_name.split('-').next().unwrap_or_default())
}

/// Those of these files that are ROCm's distributions; none unless one has a payload.
pub(super) fn among(files: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let is_rocms = |path: &&PathBuf| is_distribution(path) && names::is_rocm(&distribution(path));
    let has_payload = |path: &&PathBuf| names::role(&distribution(path)) != Role::Other;
    let wheels: Vec<_> = files.iter().filter(is_rocms).filter(has_payload).collect();
    match wheels
        .windows(2)
        .find(|pair| distribution(pair[0]) == distribution(pair[1]))
    {
        Some(pair) => Err(Error::new(
            pair[1].display(),
            format!("{} is another build of the same wheel", pair[0].display()),
            "Keep one version for one platform in the folder, or name the wheels one by one.",
        )),
        None if wheels.is_empty() => Ok(Vec::new()),
        None => Ok(files.iter().filter(is_rocms).cloned().collect()),
    }
}

/// What the wheels of all INPUTs, each with its layer, lack or disagree on.
pub(super) fn faults_as_a_set(wheels: &[(usize, Identity)]) -> Vec<Finding> {
    let identities = Vec::from_iter(wheels.iter().map(|(_, identity)| identity));
    let mut findings = rocwheel_wheel::mixed_builds(&identities);
    findings.extend(rocwheel_wheel::gaps_in_part(&identities));
    // Another INPUT may have another version on purpose, to overlay this one.
    for folder in wheels.chunk_by(|one, next| one.0 == next.0) {
        let first = &folder[0].1;
        let others = folder.iter().filter(|(_, it)| it.version != first.version);
        findings.extend(others.map(|(_, other)| {
            let cause = format!("{} beside it is of another version", first.file_name);
            let remedy = "Keep one version in the folder. To overlay another, name it after that.";
            (Code::MixedBuilds.at(&other.file_name, cause, remedy)).as_warning()
        }));
    }
    findings
}

/// The payload and the licences, each as if it were an artifact.
pub(super) fn list(wheel: &Path, quota: &Quota) -> Result<Listing> {
    let name = distribution(wheel);
    let role = match names::role(&name) {
        Role::Other if names::is_rocm(&name) => return selector(wheel),
        Role::Other => {
            let remedy = "Name rocm_sdk_*.whl files, or a folder of them.";
            return Err(Error::new(
                wheel.display(),
                "it is not one of ROCm's wheels",
                remedy,
            ));
        }
        role => role,
    };
    let Unpacked {
        identity,
        members,
        findings,
    } = rocwheel_wheel::unpack(wheel, |name, size, data| {
        member(wheel, name, size, data, quota)
    })?;
    let (mut payload, mut licenses) = (Vec::new(), Vec::new());
    for member in members {
        match member {
            Member::Payload(files) => payload.extend(files),
            Member::License(file) => licenses.push(file),
            Member::Other => {}
        }
    }
    let manifest = manifest_among(&payload, &name)?;
    payload.retain(|file: &Found| !is_added_by_packager(&PrefixPath::new(&file.path)));
    let files = |component: &str, wheel, files| Files {
        artifact: Some(Artifact {
            name: name.clone(),
            component: component.to_owned(),
            target: names::family_in(&name),
            wheel,
        }),
        files,
    };
    Ok(Listing {
        groups: vec![
            files("doc", None, licenses),
            files("lib", Some(role), payload),
        ],
        identity,
        manifest,
        remarks: findings.into_iter().map(Into::into).collect(),
        ..Listing::default()
    })
}

/// A manifest that cannot be read is no obstacle, since the build writes a new one.
fn manifest_among(payload: &[Found], distribution: &str) -> Result<Option<Manifest>> {
    const MAX_SIZE: u64 = 16 << 20;
    let is_own = |file: &&Found| {
        let name = file.path.strip_prefix(manifest::FOLDER);
        let name = name.and_then(|name| name.strip_prefix('/')?.strip_suffix(".json"));
        name.is_some_and(|name| names::normalized(name) == distribution)
    };
    let Some(Node::File(source)) = payload.iter().find(is_own).map(|file| &file.node) else {
        return Ok(None);
    };
    Content::from(source.clone()).parse(|data| Ok(Manifest::parse(&data.peek(0, MAX_SIZE)?).ok()))
}

/// Nothing is taken from it. But if it is damaged or from another build, so may the rest be.
fn selector(path: &Path) -> Result<Listing> {
    let damage = damage_in(&[path.to_owned()])?;
    let summary = damage.is_empty().then(|| Summary::read(path)).transpose()?;
    Ok(Listing {
        identity: summary.map(|summary| summary.identity),
        remarks: damage.into_iter().map(Into::into).collect(),
        ..Listing::default()
    })
}

/// What a member of a wheel gives to the prefix.
enum Member {
    /// One file, or all that the devel tar holds.
    Payload(Vec<Found>),
    License(Found),
    Other,
}

fn member(
    wheel: &Path,
    name: &str,
    size: u64,
    data: &mut dyn Read,
    quota: &Quota,
) -> Result<Member> {
    let name = tarball::inside("", name)
        .ok_or_else(|| tarball::leaves(wheel, &format!("its member {name}")))?;
    let (top, rest) = name.split_once('/').unwrap_or_default();
    let origin = wheel.join(&name);
    let (is_license, path) = match rest.strip_prefix("licenses/") {
        Some(path) if top.ends_with(".dist-info") => (true, path),
        _ if top.starts_with("_rocm") => (false, rest),
        _ if rest.starts_with(DEVEL_TAR) => {
            let tar = quota.store(wheel, &name, size, data)?;
            let stream = tarball::decoder(&tar.path).map_err(|error| error.about(&origin))?;
            let files = tarball::list(&origin, stream, quota)?;
            let root = files.first().and_then(|file| file.path.split('/').next());
            let root = root.unwrap_or_default().to_owned();
            // A link into another wheel's payload only repeats that wheel's file.
            return tarball::below(&root, files, |_| Ok(None)).map(Member::Payload);
        }
        _ => return Ok(Member::Other),
    };
    let node = match unpackable_name(path) {
        Some(node) => node,
        None => Node::File(quota.store(wheel, &name, size, data)?),
    };
    let path = path.to_owned();
    let file = Found { path, origin, node };
    Ok(if is_license {
        Member::License(file)
    } else {
        Member::Payload(vec![file])
    })
}
