//! The members that are written last: the stamp, the SBOM and RECORD, which hold the other members' hashes.

use std::collections::HashMap;
use std::fs::File;
use std::io;

use rocwheel_base::sha256::Sha256;

use super::archive::{Archive, Entry};
use super::deflate::Deflater;
use crate::record::{RecordEntry, hash_field, write_record};
use crate::stamp::{self, Stamp};
use crate::{Wheel, sbom, states_version};

/// The level for members that `promote` rewrites. It is fixed, because `promote` cannot know what
/// `--compression` was and must give the bytes that `build` would.
const LEVEL: i32 = 6;

pub(super) fn fixed_level(path: &str) -> Option<i32> {
    states_version(path).then_some(LEVEL)
}

/// Adds them, given each member's SHA-256. Returns the wheel's size.
pub(super) fn close(
    archive: &mut Archive<File>,
    wheel: &Wheel,
    hashes: &[[u8; 32]],
    stamp: &Stamp,
) -> io::Result<u64> {
    let members = || wheel.members.iter().zip(hashes);
    let by_path: HashMap<_, _> = members()
        .map(|(member, hash)| (&*member.path, hash))
        .collect();
    let sbom_json = wheel.sbom.to_json(|path| *by_path[path]);
    let own = |name| format!("{}/{name}", wheel.dist_info);
    let entry = |path: String, content: Option<(&[u8; 32], u64)>| RecordEntry {
        path,
        hash: content
            .map(|(hash, _)| hash_field(hash))
            .unwrap_or_default(),
        size: content.map(|(_, size)| size),
    };
    let mut listed: Vec<_> = members()
        .map(|(member, hash)| entry(member.path.clone(), Some((hash, member.content.size()))))
        .collect();
    for (name, bytes) in [(stamp::PATH, stamp.to_json()), (sbom::PATH, sbom_json)] {
        listed.push(entry(
            own(name),
            Some((&Sha256::of(&bytes), bytes.len() as u64)),
        ));
        append_generated(archive, &own(name), bytes)?;
    }
    listed.push(entry(own("RECORD"), None));
    append_generated(archive, &own("RECORD"), write_record(listed))?;
    archive.finish()
}

pub(super) fn append_generated(
    archive: &mut Archive<File>,
    path: &str,
    bytes: Vec<u8>,
) -> io::Result<()> {
    let stream = Deflater::default().compress(&bytes, LEVEL, true);
    let deflated = stream.len() < bytes.len();
    archive.begin(Entry {
        path: path.to_owned(),
        deflated,
        size: bytes.len() as u64,
        ..Entry::default()
    })?;
    archive.write(if deflated { &stream } else { &bytes })?;
    archive.end(crc32fast::hash(&bytes))
}
