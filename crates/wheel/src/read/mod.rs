//! Reads anyone's wheels in one parallel pass: structure, hashes, metadata, and the bytes of each
//! member. Nothing is unpacked to disk and nothing is run.

mod builds;
mod consistency;
mod directory;
mod examined;
mod folder;
mod member;
mod pins;
mod structure;
mod summary;
mod unpack;

use std::cmp::Reverse;
use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rocwheel_base::content::{Content, Source};
use rocwheel_base::error::{At, Error, Result};
use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::interrupt;
use rocwheel_base::read::{ReadAt, Window, is_malformed, is_systems, malformed};
use zip::{CompressionMethod, ZipArchive};

use super::Sdist;
pub use builds::mixed_builds;
use examined::FETCH_AGAIN;
pub use examined::{Contents, Examined, ExaminedMember, Identity};
pub use folder::{distributions_at, is_distribution, is_unfinished, other_entries, unread};
pub use pins::{gaps_in_part, unsatisfied_pins};
pub use structure::structural_faults;
pub use summary::{Summary, summaries};
pub use unpack::{Unpacked, unpack};

const MAX_METADATA: u64 = 16 << 20;

/// Where a member lies in its zip.
struct Stored {
    path: String,
    header_start: u64,
    stored_size: u64,
    size: u64,
    crc: u32,
    is_deflated: bool,
}

fn file_name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// Reads each distribution, and has `inspect` look at each member, given its installed path.
/// A file that is too damaged to have a name and a version yields only a finding.
pub fn examine<T: Send>(
    paths: &[PathBuf],
    inspect: impl Fn(&str, &dyn ReadAt) -> io::Result<T> + Sync,
) -> Result<(Vec<Examined<T>>, Vec<Finding>)> {
    let (mut examined, mut findings, mut wheels) = (Vec::new(), Vec::new(), Vec::new());
    for path in paths {
        let content = Content::from(Source::stat(path).at(path)?);
        let file = File::open(path).at(path)?;
        let name = file_name(path);
        let outcome = if name.ends_with(".whl") {
            list(file, &content, &mut findings).map(|members| wheels.push((content, members)))
        } else {
            read_sdist(file, name.clone()).map(|sdist| examined.push(sdist))
        };
        if let Err(error) = outcome {
            if is_systems(&error) {
                return Err(Error::io(path, error));
            }
            findings.push(Code::BadZip.at(
                name,
                format!("it cannot be read: {error}"),
                FETCH_AGAIN,
            ));
        }
    }

    let mut tasks = Vec::new();
    for (wheel, (content, members)) in wheels.iter().enumerate() {
        tasks.extend(members.iter().map(|member| (wheel, content, member)));
    }
    // Inflating one member is serial, so the longest must start first.
    tasks.sort_by_key(|(_, _, member)| Reverse(member.size));
    let read = tasks
        .into_iter()
        .par_bridge()
        .map(|(wheel, content, stored)| {
            interrupt::check()?;
            Ok((
                wheel,
                read_member(content, stored, &inspect).at(content.origin())?,
            ))
        });
    let mut by_wheel: Vec<_> = wheels.iter().map(|_| Vec::new()).collect();
    for (wheel, member) in read.collect::<Result<Vec<_>>>()? {
        by_wheel[wheel].push(member);
    }
    for ((content, _), mut members) in wheels.iter().zip(by_wheel) {
        members.sort_by(|a, b| a.path.cmp(&b.path));
        examined.extend(consistency::describe(
            file_name(content.origin()),
            members,
            &mut findings,
        ));
    }
    Ok((examined, findings))
}

/// The errors in the files themselves, whatever they hold. Every byte is read.
pub fn damage_in(paths: &[PathBuf]) -> Result<Vec<Finding>> {
    let (wheels, mut findings) = examine(paths, |_, _| Ok(()))?;
    findings.extend(wheels.iter().flat_map(Examined::corrupt_members));
    findings.retain(Finding::is_blocking);
    Ok(findings)
}

fn list(file: File, content: &Content, findings: &mut Vec<Finding>) -> io::Result<Vec<Stored>> {
    let mut zip = ZipArchive::new(BufReader::new(file))?;
    findings.extend(structural_faults(
        &file_name(content.origin()),
        &mut zip,
        &content.open()?,
    )?);
    let mut members = Vec::new();
    for index in 0..zip.len() {
        let entry = zip.by_index_data(index)?;
        if !entry.is_dir() {
            members.push(Stored {
                path: String::from_utf8_lossy(entry.name_raw()).into_owned(),
                header_start: entry.header_start(),
                stored_size: entry.compressed_size(),
                size: entry.size(),
                crc: entry.crc32(),
                is_deflated: entry.compression() != CompressionMethod::Stored,
            });
        }
    }
    // Members that share their bytes could make a small file take any amount of time.
    let stored = members
        .iter()
        .fold(0u64, |sum, member| sum.saturating_add(member.stored_size));
    if stored > content.size() {
        return Err(malformed("its members add up to more than the file"));
    }
    Ok(members)
}

fn read_member<T>(
    wheel: &Content,
    stored: &Stored,
    inspect: impl Fn(&str, &dyn ReadAt) -> io::Result<T>,
) -> io::Result<ExaminedMember<T>> {
    let zip = wheel.open()?;
    let read = || {
        let start = structure::LocalHeader::read(&zip, stored.header_start)?.data_start;
        let window = Window::new(&zip, start, stored.stored_size, "its data")?;
        let (data, digests) = member::open(window, stored.size, stored.is_deflated)?;
        if digests.crc != stored.crc {
            return Err(malformed("its CRC is wrong"));
        }
        let contents = if consistency::is_metadata(&stored.path) {
            read_metadata(&stored.path, &*data)?
        } else {
            Contents::Inspected(inspect(consistency::installed_path(&stored.path), &*data)?)
        };
        Ok((Some(digests.sha256), contents))
    };
    let (sha256, contents) = match read() {
        Err(error) if is_malformed(&error) => (
            None,
            Contents::Corrupt(format!("in {}, {error}", file_name(wheel.origin()))),
        ),
        outcome => outcome?,
    };
    Ok(ExaminedMember {
        path: stored.path.clone(),
        size: stored.size,
        stored_size: stored.stored_size,
        sha256,
        contents,
    })
}

fn read_metadata<T>(path: &str, data: &dyn ReadAt) -> io::Result<Contents<T>> {
    // RECORD has a line for each member, so it may be much longer than the others.
    if data.size() > MAX_METADATA && !path.ends_with("/RECORD") {
        return Ok(Contents::Corrupt(
            "it is over the limit of 16 MiB".to_owned(),
        ));
    }
    data.peek(0, u64::MAX).map(Contents::Metadata)
}

fn read_sdist<T>(file: File, file_name: String) -> io::Result<Examined<T>> {
    let identity = consistency::identify_sdist(file_name, &Sdist::read(file)?)?;
    Ok(Examined {
        identity,
        members: Vec::new(),
    })
}
