//! Lists a tar archive as `walk` lists a folder. An entry or link that leaves it is refused.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use rocwheel_base::error::{At, Error, Result};
use rocwheel_base::paths;
use rocwheel_base::walk::{MAX_DEPTH, MAX_FILES, unpackable_name};
use tar::EntryType;

use super::spool::{Quota, damaged};
use super::{Found, Node};

/// What `zstd --long=31` asks for.
const MAX_WINDOW_LOG: u32 = 31;

/// The tar stream in a file, whatever it is compressed with.
pub(super) fn decoder(archive: &Path) -> Result<Box<dyn Read>> {
    let mut file = BufReader::with_capacity(1 << 18, File::open(archive).at(archive)?);
    Ok(match file.fill_buf().at(archive)? {
        [0xfd, b'7', b'z', b'X', b'Z', ..] => Box::new(lzma_rust2::XzReader::new(file, true)),
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
        // pzstd starts with a skippable frame.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            let mut decoder = zstd::Decoder::with_buffer(file).at(archive)?;
            decoder.window_log_max(MAX_WINDOW_LOG).at(archive)?;
            Box::new(decoder)
        }
        head if head.get(257..262) == Some(b"ustar") => Box::new(file),
        _ => {
            let cause = "it is not a folder, a wheel, or a tar archive (plain, gzip, xz or zstd)";
            let remedy = "Download it again, or unpack it and name the folder.";
            return Err(Error::new(archive.display(), cause, remedy));
        }
    })
}

/// `archive` is where the stream comes from, for messages.
pub(super) fn list(archive: &Path, stream: impl Read, quota: &Quota) -> Result<Vec<Found>> {
    let unreadable = |error: io::Error| damaged(archive, error);
    let mut tar = tar::Archive::new(stream);
    // As when it is unpacked, the last entry of a name wins.
    let mut nodes = BTreeMap::<String, Node>::new();
    for (count, entry) in tar.entries().map_err(unreadable)?.enumerate() {
        let entry = entry.map_err(unreadable)?;
        let kind = entry.header().entry_type();
        if kind == EntryType::XGlobalHeader {
            continue;
        }
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let link =
            String::from_utf8_lossy(&entry.link_name_bytes().unwrap_or_default()).into_owned();
        let path =
            inside("", &name).ok_or_else(|| leaves(archive, &format!("its entry {name}")))?;
        if count == MAX_FILES || path.matches('/').count() >= MAX_DEPTH {
            let cause = format!("it has over {MAX_FILES} entries or {MAX_DEPTH} levels of folders");
            return Err(Error::new(
                archive.display(),
                cause,
                "Archive the ROCm folder alone.",
            ));
        }
        let link_leaves = || leaves(archive, &format!("its link {name} -> {link}"));
        let node = match kind {
            EntryType::Directory => continue,
            _ if str::from_utf8(&entry.path_bytes()).is_err() => {
                Node::Unpackable("its name is not UTF-8")
            }
            _ if let Some(node) = unpackable_name(&path) => node,
            EntryType::Symlink => {
                Node::Link(inside(paths::parent(&path), &link).ok_or_else(link_leaves)?)
            }
            EntryType::Link => {
                let twin = nodes
                    .get(&inside("", &link).ok_or_else(link_leaves)?)
                    .cloned();
                twin.ok_or_else(|| {
                    damaged(archive, format!("{name} links to {link}, which it lacks"))
                })?
            }
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                Node::File(quota.store(archive, &path, entry.size(), entry)?)
            }
            _ => Node::Unpackable("it is a pipe, socket or device"),
        };
        nodes.insert(path, node);
    }
    // The checksum of a compressed stream comes after the last entry.
    io::copy(&mut tar.into_inner().take(1 << 30), &mut io::sink()).map_err(unreadable)?;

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
