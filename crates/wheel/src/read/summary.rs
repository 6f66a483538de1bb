//! What a distribution says about itself, read without inflating its payload.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use rocwheel_base::content::{Content, Source};
use rocwheel_base::error::{Error, Result};
use rocwheel_base::finding::Finding;
use rocwheel_base::read::{is_systems, malformed, read_to_limit};
use zip::ZipArchive;

use super::examined::{FETCH_AGAIN, Identity};
use super::{consistency, file_name, structural_faults};
use crate::{Headers, Sdist, stamp};

#[derive(Debug)]
pub struct Summary {
    pub path: PathBuf,
    pub identity: Identity,
    /// `METADATA`, or an sdist's `PKG-INFO`.
    pub metadata: Vec<u8>,
    pub is_wheel: bool,
    pub is_from_rocwheel: bool,
}

impl Summary {
    /// Refuses a file that an installer would.
    pub fn read(path: &Path) -> Result<Self> {
        read(path).map_err(|error| match !is_systems(&error) {
            true => Error::new(
                path.display(),
                format!("it cannot be used: {error}"),
                FETCH_AGAIN,
            ),
            false => Error::io(path, error),
        })
    }
}

fn read(path: &Path) -> io::Result<Summary> {
    let name = file_name(path);
    let file = BufReader::new(File::open(path)?);
    if !name.ends_with(".whl") {
        let sdist = Sdist::read(file)?;
        return Ok(Summary {
            path: path.to_owned(),
            identity: consistency::identify_sdist(name, &sdist)?,
            metadata: sdist.metadata()?.to_owned(),
            is_wheel: false,
            is_from_rocwheel: sdist.files.contains_key("backend.py"),
        });
    }
    let mut zip = ZipArchive::new(file)?;
    let faults = structural_faults(&name, &mut zip, &Content::from(Source::stat(path)?).open()?)?;
    if let Some(fault) = faults.into_iter().find(Finding::is_blocking) {
        return Err(malformed(fault.cause));
    }
    let mut paths = zip.file_names().flatten();
    let dist_info = paths.find_map(|path| {
        let folder = path
            .strip_suffix("/METADATA")
            .filter(|_| consistency::is_metadata(&path));
        folder.map(str::to_owned)
    });
    drop(paths);
    let dist_info = dist_info.ok_or_else(|| malformed("it has no METADATA"))?;
    let mut document = |name| read_to_limit(zip.by_name(&format!("{dist_info}/{name}"))?, name);
    let (metadata, wheel) = (document("METADATA")?, Headers::parse(&document("WHEEL")?)?);
    let stamp = match document(stamp::PATH) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        bytes => Some(bytes?),
    };
    let mut identity =
        consistency::identify(name, &Headers::parse(&metadata)?).map_err(malformed)?;
    consistency::complete(&mut identity, &wheel, stamp.as_deref());
    if let Some(cause) = consistency::disagreements(&identity, &dist_info).first() {
        return Err(malformed(cause));
    }
    Ok(Summary {
        path: path.to_owned(),
        identity,
        metadata,
        is_wheel: true,
        is_from_rocwheel: wheel.first("Generator") == Some("rocwheel"),
    })
}

/// The distributions that each path is or holds. A path with none is an error.
pub fn summaries(paths: &[PathBuf]) -> Result<Vec<Summary>> {
    let mut found = Vec::new();
    for path in paths {
        let files = match super::distributions_at(path)? {
            files if files.is_empty() => {
                let remedy = "Name the folder that `rocwheel build` wrote, or wheels in it.";
                return Err(Error::new(
                    path.display(),
                    "there are no wheels here",
                    remedy,
                ));
            }
            files => files,
        };
        for file in files {
            found.push(Summary::read(&file)?);
        }
    }
    Ok(found)
}
