//! Lists a tar archive as `walk` lists a folder. An entry or link that leaves it is refused.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use rocwheel_base::error::{At, Error, Result};
use rocwheel_base::read::malformed;
use rocwheel_base::walk::{MAX_DEPTH, MAX_FILES, unpackable_name};
use rocwheel_base::{interrupt, paths};
use rocwheel_wheel::{Metered, TarMeter};
use tar::EntryType;

use super::spool::{Quota, max_decoded};
use super::{Found, Node};

/// What `zstd --long=31` asks for.
const MAX_WINDOW_LOG: u32 = 31;
const MAX_PADDING: u64 = 1 << 30;

/// The tar stream in a file, whatever it is compressed with.
pub(super) fn decoder(archive: &Path) -> Result<Box<dyn Read>> {
    if !archive.metadata().at(archive)?.is_file() {
        return Err(not_an_archive(archive));
    }
    let mut file = BufReader::with_capacity(1 << 18, File::open(archive).at(archive)?);
    Ok(match file.fill_buf().at(archive)? {
        [0xfd, b'7', b'z', b'X', b'Z', ..] => Box::new(lzma_rust2::XzReader::new(file, true)),
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
        // pzstd starts with a skippable frame.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            let mut decoder = zstd::Decoder::with_buffer(file).at(archive)?;
            decoder.window_log_max(MAX_WINDOW_LOG).at(archive)?;
            Box::new(Zstd(decoder))
        }
        head if head.get(257..262) == Some(b"ustar") => Box::new(file),
        _ => return Err(not_an_archive(archive)),
    })
}

fn not_an_archive(path: &Path) -> Error {
    let cause = "it is not a folder, a wheel, or a tar archive (plain, gzip, xz or zstd)";
    let remedy = "Download it again, or unpack it and name the folder.";
    Error::new(path.display(), cause, remedy)
}

/// The `zstd` crate gives every error one kind, but a window that does not fit in memory is no damage.
struct Zstd<R>(R);

impl<R: Read> Read for Zstd<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(
            |error| match error.to_string().contains("not enough memory") {
                true => io::Error::new(io::ErrorKind::OutOfMemory, error),
                false => error,
            },
        )
    }
}

/// Visits each entry with its path, and makes sure that the archive ends where it should.
/// `archive` is where the stream comes from, for messages.
pub(super) fn for_each_entry<R: Read>(
    archive: &Path,
    stream: R,
    mut visit: impl FnMut(&str, &mut tar::Entry<Metered<R>>) -> Result<()>,
) -> Result<()> {
    let unreadable = |error| Error::undecodable(archive, error);
    let meter = TarMeter::default();
    let mut tar = meter.archive(stream);
    let (mut entries, mut count) = (tar.entries().map_err(unreadable)?, 0);
    while let Some(mut entry) = meter.next(&mut entries).map_err(unreadable)? {
        interrupt::check()?;
        let kind = entry.header().entry_type();
        count += 1;
        if kind == EntryType::XGlobalHeader && count <= MAX_FILES {
            continue;
        }
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let path =
            inside("", &name).ok_or_else(|| leaves(archive, &format!("its entry {name}")))?;
        if count > MAX_FILES || path.matches('/').count() >= MAX_DEPTH {
            let cause = format!("it has over {MAX_FILES} entries or {MAX_DEPTH} levels of folders");
            return Err(Error::new(
                archive.display(),
                cause,
                "Archive the ROCm folder alone.",
            ));
        }
        visit(&path, &mut entry)?;
        if is_file(kind) {
            io::copy(&mut entry, &mut io::sink()).map_err(unreadable)?;
        }
    }
    read_padding(tar.into_inner()).map_err(unreadable)
}

/// Whether an entry in any folder has this name. Decodes no further than that entry.
pub(super) fn has_file_named(archive: &Path, name: &str) -> Result<bool> {
    let unreadable = |error| Error::undecodable(archive, error);
    let limit = max_decoded(archive.metadata().at(archive)?.len());
    let meter = TarMeter::default();
    let mut tar = meter.archive(decoder(archive)?.take(limit));
    let mut entries = tar.entries().map_err(unreadable)?;
    while let Some(mut entry) = meter.next(&mut entries).map_err(unreadable)? {
        interrupt::check()?;
        if paths::file_name(&String::from_utf8_lossy(&entry.path_bytes())) == name {
            return Ok(true);
        }
        if is_file(entry.header().entry_type()) {
            io::copy(&mut entry, &mut io::sink()).map_err(unreadable)?;
        }
    }
    Ok(false)
}

fn is_file(kind: EntryType) -> bool {
    matches!(
        kind,
        EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse
    )
}

/// A header that has been zeroed looks like the end. And a compressed stream's checksum comes last.
fn read_padding(rest: impl Read) -> io::Result<()> {
    const ZEROS: [u8; 4096] = [0; 4096];
    let (mut rest, mut block) = (rest.take(MAX_PADDING), ZEROS);
    while rest.read(&mut block)? > 0 {
        if block != ZEROS {
            return Err(malformed("it goes on after a header that is all zeros"));
        }
    }
    Ok(())
}

pub(super) fn list(archive: &Path, stream: impl Read, quota: &Quota) -> Result<Vec<Found>> {
    // As when it is unpacked, the last entry of a name wins.
    let mut nodes = BTreeMap::<String, Node>::new();
    for_each_entry(archive, stream, |path, entry| {
        let link =
            String::from_utf8_lossy(&entry.link_name_bytes().unwrap_or_default()).into_owned();
        let link_leaves = || leaves(archive, &format!("its link {path} -> {link}"));
        let node = match entry.header().entry_type() {
            EntryType::Directory => return Ok(()),
            _ if let Some(node) = unpackable_name(path) => node,
            EntryType::Symlink => {
                Node::Link(inside(paths::parent(path), &link).ok_or_else(link_leaves)?)
            }
            EntryType::Link => {
                let twin = nodes.get(&inside("", &link).ok_or_else(link_leaves)?);
                twin.cloned().ok_or_else(|| {
                    let cause = format!("{path} links to {link}, which it lacks");
                    Error::undecodable(archive, malformed(cause))
                })?
            }
            kind if is_file(kind) => Node::File(quota.store(archive, path, entry.size(), entry)?),
            _ => Node::Unpackable("it is a pipe, socket or device"),
        };
        nodes.insert(path.to_owned(), node);
        Ok(())
    })?;

    let mut found = Vec::new();
    for (path, mut node) in nodes {
        let origin = archive.join(&path);
        if let Node::File(source) = node {
            node = Node::File(source.known_as(origin.clone()));
        }
        found.push(Found { path, origin, node });
    }
    found.sort_by(|a, b| a.path.split('/').cmp(b.path.split('/')));
    Ok(found)
}

/// Where a name leads from a folder, unless that is outside the archive.
pub(super) fn inside(folder: &str, name: &str) -> Option<String> {
    let is_absolute = name.starts_with(['/', '\\']) || name.get(1..2) == Some(":");
    paths::resolve(folder, name).filter(|_| !is_absolute)
}

pub(super) fn leaves(archive: &Path, what: &str) -> Error {
    let remedy = "Make the archive again, with relative names and links that stay inside it.";
    Error::new(
        archive.display(),
        format!("{what} leads outside it"),
        remedy,
    )
}

/// The files below `folder`, as a tree of their own. A link out of it is left to `outside`.
pub(super) fn below(
    folder: &str,
    files: Vec<Found>,
    outside: impl Fn(&Found) -> Result<Option<Node>>,
) -> Result<Vec<Found>> {
    let mut inner = Vec::new();
    for file in files {
        let Some(path) = paths::below(folder, &file.path).map(str::to_owned) else {
            continue;
        };
        let node = match &file.node {
            Node::Link(target) if target == folder => Some(Node::Link(String::new())),
            Node::Link(target) => match paths::below(folder, target) {
                Some(target) => Some(Node::Link(target.to_owned())),
                None => outside(&file)?,
            },
            node => Some(node.clone()),
        };
        inner.extend(node.map(|node| Found {
            path,
            origin: file.origin,
            node,
        }));
    }
    Ok(inner)
}
