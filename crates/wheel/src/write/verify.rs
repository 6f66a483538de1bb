//! Reads a wheel back with an independent zip reader before it gets its name.
//!
//! The checks have parsed every edited binary from the same pieces that were written. So this only
//! confirms the zip's structure, and the first bytes of each edited member. `check` inflates all.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use rocwheel_base::content::{Content, Source};
use rocwheel_base::read::{ReadAt, malformed};
use zip::ZipArchive;

use crate::Wheel;
use crate::read::structural_faults;

const HEADERS: u64 = 4096;

pub(super) fn wheel(path: &Path, planned: &Wheel) -> io::Result<()> {
    let differs = |what: &str| malformed(format!("it does not read back as written: {what}"));
    let mut zip = ZipArchive::new(BufReader::new(File::open(path)?))?;
    let whole = Content::from(Source::stat(path)?);
    if let Some(fault) = structural_faults(&planned.file_name, &mut zip, &whole.open()?)?.first() {
        return Err(differs(&fault.cause));
    }
    if zip.len() != planned.file_count() {
        return Err(differs("the number of members"));
    }
    for (index, member) in planned.members.iter().enumerate() {
        let entry = zip.by_index_data(index)?;
        if entry.name_raw() != member.path.as_bytes() || entry.size() != member.content.size() {
            return Err(differs(&member.path));
        }
        if member.content.is_edited() {
            let mut head = Vec::new();
            zip.by_index(index)?.take(HEADERS).read_to_end(&mut head)?;
            if head != member.content.open()?.peek(0, HEADERS)? {
                return Err(differs(&member.path));
            }
        }
    }
    Ok(())
}
