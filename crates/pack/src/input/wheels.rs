//! ROCm wheels as input, AMD's or ours. Each gives back its part of the install prefix, less what
//! its packager added.

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rocwheel_base::error::{At, Error, Result};
use rocwheel_base::paths::PrefixPath;
use rocwheel_base::walk::unpackable_name;
use rocwheel_model::layout::Role;
use rocwheel_model::names;
use rocwheel_model::own_files::{DEVEL_TAR, is_added_by_packager};
use rocwheel_wheel::is_distribution;
use zip::ZipArchive;

use super::spool::{Quota, damaged};
use super::{Artifact, Found, Node, tarball};

fn distribution(wheel: &Path) -> String {
    let file_name = wheel.file_name().unwrap_or_default().to_string_lossy();
    names::normalized(file_name.split('-').next().unwrap_or_default())
}

/// Those of these files that are ROCm wheels with a payload.
pub(super) fn among(files: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let has_payload =
        |path: &&PathBuf| is_distribution(path) && names::role(&distribution(path)) != Role::Other;
    let wheels: Vec<_> = files.iter().filter(has_payload).cloned().collect();
    match wheels
        .windows(2)
        .find(|pair| distribution(&pair[0]) == distribution(&pair[1]))
    {
        Some(pair) => Err(Error::new(
            pair[1].display(),
            format!("{} is another build of the same wheel", pair[0].display()),
            "Keep one version for one platform in the folder, or name the wheels one by one.",
        )),
        None => Ok(wheels),
    }
}

/// The payload and the licences, each as if it were an artifact.
pub(super) fn list(wheel: &Path, quota: &Quota) -> Result<Vec<(Artifact, Vec<Found>)>> {
    let name = distribution(wheel);
    let role = match names::role(&name) {
        Role::Other if names::is_rocm(&name) => return Ok(Vec::new()),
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
    let open = || {
        let file = BufReader::new(File::open(wheel).at(wheel)?);
        ZipArchive::new(file).map_err(|error| damaged(wheel, error))
    };
    let members = (0..open()?.len()).into_par_iter().map_init(
        || None,
        |zip, index| match zip {
            Some(zip) => member(wheel, zip, index, quota),
            None => member(wheel, zip.insert(open()?), index, quota),
        },
    );
    let members: Vec<_> = members.collect::<Result<_>>()?;
    let (mut payload, mut licenses) = (Vec::new(), Vec::new());
    for member in members {
        match member {
            Member::Payload(files) => payload.extend(files),
            Member::License(file) => licenses.push(file),
            Member::Other => {}
        }
    }
    payload.retain(|file: &Found| !is_added_by_packager(&PrefixPath::new(&file.path)));
    let artifact = |component: &str, wheel| Artifact {
        name: name.clone(),
        component: component.to_owned(),
        target: names::family_in(&name),
        wheel,
    };
    Ok(vec![
        (artifact("doc", None), licenses),
        (artifact("lib", Some(role)), payload),
    ])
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
    zip: &mut ZipArchive<BufReader<File>>,
    index: usize,
    quota: &Quota,
) -> Result<Member> {
    let member = zip.by_index(index).map_err(|error| damaged(wheel, error))?;
    let name = String::from_utf8_lossy(member.name_raw()).into_owned();
    let name = tarball::inside("", &name)
        .ok_or_else(|| tarball::leaves(wheel, &format!("its member {name}")))?;
    let (top, rest) = name.split_once('/').unwrap_or_default();
    let origin = wheel.join(&name);
    let (is_license, path) = match rest.strip_prefix("licenses/") {
        _ if member.is_dir() => return Ok(Member::Other),
        Some(path) if top.ends_with(".dist-info") => (true, path),
        _ if top.starts_with("_rocm") => (false, rest),
        _ if rest.starts_with(DEVEL_TAR) => {
            let tar = quota.store(wheel, &name, member.size(), member)?;
            let files = tarball::list(&origin, tarball::decoder(&tar.path)?, quota)?;
            let root = files.first().and_then(|file| file.path.split('/').next());
            let root = root.unwrap_or_default().to_owned();
            // A link into another wheel's payload only repeats that wheel's file.
            return tarball::below(&root, files, |_| Ok(None)).map(Member::Payload);
        }
        _ => return Ok(Member::Other),
    };
    let node = match unpackable_name(path) {
        Some(node) => node,
        None => Node::File(quota.store(wheel, &name, member.size(), member)?),
    };
    let path = path.to_owned();
    let file = Found { path, origin, node };
    Ok(if is_license {
        Member::License(file)
    } else {
        Member::Payload(vec![file])
    })
}
