//! Writes a wheel again under another version. Only the few members that state the version are
//! decoded; the rest are copied as they are stored.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use rocwheel_base::interrupt;
use rocwheel_base::read::{malformed, read_to_limit};
use rocwheel_base::sha256::Sha256;
use zip::{CompressionMethod, ZipArchive};

use super::Timestamp;
use super::archive::{Archive, Entry};
use super::closing::append_generated;
use crate::record::{hash_field, read_record, write_record};
use crate::{in_dist_info, states_version};

/// Small enough that Ctrl-C is noticed promptly.
const COPY_STEP: u64 = 64 << 20;

pub fn repack(
    source: &Path,
    output: File,
    rename: impl Fn(&str) -> String,
    rewrite: impl Fn(&str, &[u8]) -> io::Result<Vec<u8>>,
) -> io::Result<u64> {
    let mut zip = ZipArchive::new(BufReader::new(File::open(source)?))?;
    let mut stored = File::open(source)?;
    let time = zip.by_index_data(0)?.last_modified();
    let mut archive = Archive::new(output, time.map(Timestamp::from_zip).unwrap_or_default());
    let mut rewritten = HashMap::new();
    for index in 0..zip.len() {
        let member = zip.by_index_raw(index)?;
        let path = member.name()?.into_owned();
        let start = member
            .data_start()
            .ok_or_else(|| malformed("a member has no data"))?;
        let entry = Entry {
            path: rename(&path),
            executable: member.unix_mode().is_some_and(|mode| mode & 0o100 != 0),
            deflated: member.compression() != CompressionMethod::Stored,
            size: member.size(),
            crc: member.crc32(),
            stored_size: member.compressed_size(),
            ..Entry::default()
        };
        drop(member);
        if in_dist_info(&path) == Some("RECORD") {
            let mut entries = read_record(&read_to_limit(zip.by_index(index)?, &path)?)?;
            for listed in &mut entries {
                if let Some((hash, size)) = rewritten.remove(&listed.path) {
                    (listed.hash, listed.size) = (hash, Some(size));
                }
                listed.path = rename(&listed.path);
            }
            append_generated(&mut archive, &entry.path, write_record(entries))?;
        } else if states_version(&path) {
            let bytes = rewrite(&path, &read_to_limit(zip.by_index(index)?, &path)?)?;
            rewritten.insert(path, (hash_field(&Sha256::of(&bytes)), bytes.len() as u64));
            append_generated(&mut archive, &entry.path, bytes)?;
        } else {
            let (crc, len) = (entry.crc, entry.stored_size);
            archive.begin(entry)?;
            stored.seek(SeekFrom::Start(start))?;
            for offset in (0..len).step_by(COPY_STEP as usize) {
                interrupt::check().map_err(|_| io::ErrorKind::Interrupted)?;
                archive.copy((&stored).take(COPY_STEP.min(len - offset)))?;
            }
            archive.end(crc)?;
        }
    }
    archive.finish()
}
