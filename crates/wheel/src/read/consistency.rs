//! A wheel's file name, `.dist-info` and members must agree with one another.

use std::collections::{HashMap, HashSet};
use std::io;

use pep440_rs::Version;
use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::read::malformed;
use rocwheel_model::names;

use super::examined::{Contents, Examined, ExaminedMember, FETCH_AGAIN, Identity};
use crate::entry_points::{self, ConsoleScript};
use crate::record::{hash_field, read_record};
use crate::stamp::{self, Stamp};
use crate::{FileName, Headers, Sdist, in_dist_info};

/// The most findings about files that RECORD lists and the wheel lacks.
const MAX_ABSENT: usize = 1000;

pub(super) fn is_metadata(path: &str) -> bool {
    matches!(
        in_dist_info(path),
        Some("METADATA" | "WHEEL" | "RECORD" | stamp::PATH | entry_points::PATH)
    )
}

/// Installers move `<name>.data/platlib/` and `purelib/` into site-packages.
pub(super) fn installed_path(path: &str) -> &str {
    match path.splitn(3, '/').collect::<Vec<_>>()[..] {
        [top, "platlib" | "purelib", rest] if top.ends_with(".data") => rest,
        _ => path,
    }
}

pub(super) fn identify(file_name: String, metadata: &Headers) -> Result<Identity, String> {
    let version = metadata.first("Version").unwrap_or_default();
    Ok(Identity {
        file_name,
        name: metadata
            .first("Name")
            .ok_or("its metadata has no Name")?
            .to_owned(),
        version: version
            .parse()
            .map_err(|_| format!("its version, {version:?}, is not valid"))?,
        platform_tags: Vec::new(),
        requires: metadata.all("Requires-Dist").map(str::to_owned).collect(),
        stamp: None,
    })
}

/// Adds what the `WHEEL` file and the stamp say.
pub(super) fn complete(identity: &mut Identity, wheel: &Headers, stamp: Option<&[u8]>) {
    identity.platform_tags = wheel.platform_tags();
    if wheel.first("Generator") == Some("rocwheel") {
        identity.stamp = stamp.map_or(Some(Stamp::default()), Stamp::parse);
    }
}

pub(super) fn describe<T>(
    file_name: String,
    mut members: Vec<ExaminedMember<T>>,
    findings: &mut Vec<Finding>,
) -> Option<Examined<T>> {
    let bad = |cause: String| Code::BadMetadata.at(&file_name, cause, FETCH_AGAIN);
    let read = || {
        let tops = members
            .iter()
            .filter_map(|member| member.path.split_once('/'));
        let folders: HashSet<_> = tops
            .map(|(top, _)| top)
            .filter(|top| top.ends_with(".dist-info"))
            .collect();
        let [dist_info] = Vec::from_iter(folders)[..] else {
            return Err("it does not have exactly one .dist-info folder".to_owned());
        };
        let document = |name: &str| {
            let path = format!("{dist_info}/{name}");
            match members
                .iter()
                .find(|member| member.path == path)
                .map(|m| &m.contents)
            {
                Some(Contents::Metadata(bytes)) => Ok(bytes),
                Some(Contents::Corrupt(cause)) => Err(format!("{path} is damaged: {cause}")),
                _ => Err(format!("it has no {path}")),
            }
        };
        let headers = |name| Headers::parse(document(name)?).map_err(|error| error.to_string());
        let mut wheel = identify(file_name.clone(), &headers("METADATA")?)?;
        let stamp = document(stamp::PATH).ok().map(Vec::as_slice);
        complete(&mut wheel, &headers("WHEEL")?, stamp);
        let mut faults: Vec<_> = disagreements(&wheel, dist_info)
            .into_iter()
            .map(bad)
            .collect();
        faults.extend(record_faults(
            &file_name,
            document("RECORD")?,
            dist_info,
            &members,
        ));
        let scripts = document(entry_points::PATH).ok();
        faults.extend(scripts.and_then(|scripts| refused_command(&file_name, scripts)));
        Ok((wheel, faults))
    };
    let (identity, faults) = read().map_err(|cause| findings.push(bad(cause))).ok()?;
    findings.extend(faults);
    findings.extend(case_collisions(&members));
    for member in &mut members {
        member.path = installed_path(&member.path).to_owned();
    }
    // A damaged licence or entry point list still has to be reported.
    members.retain(|member| in_dist_info(&member.path).is_none() || member.sha256.is_none());
    Some(Examined { identity, members })
}

pub(super) fn disagreements(wheel: &Identity, dist_info: &str) -> Vec<String> {
    let Identity { name, version, .. } = wheel;
    let mut causes = Vec::new();
    let folder = dist_info.trim_end_matches(".dist-info").rsplit_once('-');
    if !folder.is_some_and(|(name, version)| is_named(wheel, name, version)) {
        causes.push(format!(
            "its METADATA says {name} {version}, but its folder is {dist_info}"
        ));
    }
    let Some(named) = FileName::parse(&wheel.file_name) else {
        causes.push("its name is not name-version-python-abi-platform.whl".to_owned());
        return causes;
    };
    if !is_named(wheel, named.distribution, named.version) {
        causes.push(format!(
            "its METADATA says {name} {version}, but its file name does not"
        ));
    }
    if named.platform_tags != wheel.platform_tags {
        let tags = wheel.platform_tags.join(".");
        causes.push(format!(
            "its WHEEL file says {tags:?}, but its file name does not"
        ));
    }
    causes
}

fn record_faults<T>(
    wheel: &str,
    record: &[u8],
    dist_info: &str,
    members: &[ExaminedMember<T>],
) -> Vec<Finding> {
    let fault =
        |path: &str, cause: &str| Code::BadRecord.at(path, format!("{wheel} {cause}"), FETCH_AGAIN);
    let own_path = format!("{dist_info}/RECORD");
    let entries = match read_record(record) {
        Ok(entries) => entries,
        Err(error) => {
            return vec![fault(
                &own_path,
                &format!("has a RECORD that cannot be read: {error}"),
            )];
        }
    };
    let mut listed: HashMap<_, _> = entries.iter().map(|entry| (&*entry.path, entry)).collect();
    let mut faults = Vec::new();
    for member in members {
        let entry = listed.remove(&*member.path);
        // RECORD cannot list its own hash, nor those of its signatures.
        let Some(sha256) = member
            .sha256
            .filter(|_| !member.path.starts_with(&own_path))
        else {
            continue;
        };
        faults.extend(match entry {
            None => Some(fault(
                &member.path,
                "holds it, but its RECORD does not list it",
            )),
            Some(entry)
                if ["sha384=", "sha512="]
                    .iter()
                    .any(|other| entry.hash.starts_with(other)) =>
            {
                let unchecked = fault(&member.path, "lists it with a hash other than SHA-256");
                Some(unchecked.with_severity(rocwheel_base::finding::Severity::Unchecked))
            }
            Some(entry) if entry.hash != hash_field(&sha256) || entry.size != Some(member.size) => {
                Some(fault(
                    &member.path,
                    "lists it in RECORD with another hash or size",
                ))
            }
            Some(_) => None,
        });
    }
    let absent = entries.iter().map(|entry| &*entry.path);
    let absent = absent
        .filter(|path| listed.contains_key(path) && !path.ends_with('/'))
        .take(MAX_ABSENT);
    faults.extend(absent.map(|path| fault(path, "lists it in RECORD, but does not hold it")));
    faults
}

/// Only a warning, since pip installs it.
fn refused_command(wheel: &str, entry_points: &[u8]) -> Option<Finding> {
    let text = String::from_utf8_lossy(entry_points);
    let command = entry_points::commands(&text).find(|name| !ConsoleScript::can_be_named(name))?;
    let cause = format!("uv and PyPI refuse it, since it has an entry point named {command:?}");
    let remedy =
        "Give the wheels to `rocwheel build`, which packs them again; for Windows, with --runtime.";
    Some(Code::BadMetadata.at(wheel, cause, remedy).as_warning())
}

/// Only a warning, since Linux tells the two apart.
fn case_collisions<T>(members: &[ExaminedMember<T>]) -> Vec<Finding> {
    let mut seen = HashMap::new();
    let collisions = members.iter().filter_map(|member| {
        let other = seen.insert(member.path.to_lowercase(), &member.path)?;
        let cause = format!("it differs from {other} only in letter case");
        Some(
            Code::PathCollision
                .at(&member.path, cause, "Rename one of them.")
                .as_warning(),
        )
    });
    collisions.collect()
}

/// Installers go by an sdist's file name, so that must say what `PKG-INFO` does.
pub(super) fn identify_sdist(file_name: String, content: &Sdist) -> io::Result<Identity> {
    let mut sdist =
        identify(file_name, &Headers::parse(content.metadata()?)?).map_err(malformed)?;
    sdist.stamp = content
        .files
        .contains_key("backend.py")
        .then(Stamp::default);
    match FileName::parse(&sdist.file_name) {
        Some(named) if is_named(&sdist, named.distribution, named.version) => Ok(sdist),
        _ => Err(malformed(format!(
            "its PKG-INFO says {} {}, but its file name does not",
            sdist.name, sdist.version
        ))),
    }
}

fn is_named(identity: &Identity, name: &str, version: &str) -> bool {
    names::same(name, &identity.name)
        && (version.parse::<Version>()).is_ok_and(|version| version == identity.version)
}
