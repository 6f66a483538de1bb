//! The members that are written last: the SBOM and RECORD, which hold the other members' hashes.

use std::collections::HashMap;
use std::fs::File;
use std::io;

use rocwheel_base::sha256::Sha256;

use super::archive::{Archive, Entry};
use super::deflate::Deflater;
use crate::record::{RecordEntry, hash_field, write_record};
use crate::{Wheel, sbom, states_version};

/// The level for members that `promote` rewrites. It is fixed, because `promote` cannot know what
/// `--compression` was and must give the bytes that `build` would.
const LEVEL: i32 = 6;

pub(super) fn fixed_level(path: &str) -> Option<i32> {
    states_version(path).then_some(LEVEL)
}

/// Adds the SBOM and RECORD, given each member's SHA-256. Returns the wheel's size.
pub(super) fn close(
    archive: &mut Archive<File>,
    wheel: &Wheel,
    hashes: &[[u8; 32]],
) -> io::Result<u64> {
    let members = || wheel.members.iter().zip(hashes);
    let by_path: HashMap<_, _> = members()
        .map(|(member, hash)| (&*member.path, hash))
        .collect();
    let sbom_json = wheel.sbom.to_json(|path| *by_path[path]);
    let [sbom_path, record_path] =
        [sbom::PATH, "RECORD"].map(|name| format!("{}/{name}", wheel.dist_info));
    let entry = |path: &str, content: Option<(&[u8; 32], u64)>| RecordEntry {
        path: path.to_owned(),
        hash: content
            .map(|(hash, _)| hash_field(hash))
            .unwrap_or_default(),
        size: content.map(|(_, size)| size),
    };
    let own = [
        entry(
            &sbom_path,
            Some((&Sha256::of(&sbom_json), sbom_json.len() as u64)),
        ),
        entry(&record_path, None),
    ];
    let listed =
        members().map(|(member, hash)| entry(&member.path, Some((hash, member.content.size()))));
    let record = write_record(listed.chain(own));
    append_generated(archive, &sbom_path, sbom_json)?;
    append_generated(archive, &record_path, record)?;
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
