//! The fields of a zip's central directory that the `zip` crate passes over and installers do not.
//! No checksum covers them.

use std::io;

use rocwheel_base::read::ReadAt;

const WHAT: &str = "the zip's directory";
const ENTRY_SIZE: u64 = 46;
const END_SIZE: u64 = 22;
const ZIP64_LOCATOR_SIZE: u64 = 20;
/// Python's `zipfile` refuses a member that asks for a later one than 6.3.
const MAX_VERSION: u64 = 63;
/// Encryption, patched data, strong encryption and a masked header.
pub(super) const REFUSED_FLAGS: u16 = 1 | 1 << 5 | 1 << 6 | 1 << 13;
const NAME_IS_UTF8: u64 = 1 << 11;

/// What is wrong with a directory of `count` entries at `start`, or with the records after it.
pub(super) fn breach(zip: &dyn ReadAt, start: u64, count: u64) -> io::Result<Option<&'static str>> {
    let mut end = start;
    while zip.peek(end, 4)? == b"PK\x01\x02" {
        let entry = zip.bytes(end, ENTRY_SIZE, WHAT)?;
        let [flags, name_len, extra_len, comment_len, disk] =
            [8, 28, 30, 32, 34].map(|at| number(&entry[at..at + 2]));
        if u64::from(entry[6]) > MAX_VERSION || flags & u64::from(REFUSED_FLAGS) != 0 || disk != 0 {
            return Ok(Some("a member asks for a zip feature that installers lack"));
        }
        if flags & NAME_IS_UTF8 == 0 && !zip.bytes(end + ENTRY_SIZE, name_len, WHAT)?.is_ascii() {
            return Ok(Some(
                "a member's name is not marked as UTF-8, so pip would garble it",
            ));
        }
        end += ENTRY_SIZE + name_len + extra_len + comment_len;
    }
    // This disk, the directory's disk, the entries on this disk and in all, its size, its start.
    let expected = [0, 0, count, count, end - start, start];
    let has_zip64 = zip.peek(end, 4)? == b"PK\x06\x06";
    let mut agrees = true;
    if has_zip64 {
        let record = zip.bytes(end, 56 + ZIP64_LOCATOR_SIZE, WHAT)?;
        let fields = [16..20, 20..24, 24..32, 32..40, 40..48, 48..56];
        agrees &= fields.map(|field| number(&record[field])) == expected
            && number(&record[4..12]) == 44
            && record[56..64] == *b"PK\x06\x07\0\0\0\0"
            && number(&record[64..72]) == end
            && number(&record[72..]) <= 1;
        end += record.len() as u64;
    }
    let record = zip.bytes(end, END_SIZE, WHAT)?;
    let fields = [4..6, 6..8, 8..10, 10..12, 12..16, 16..20].map(|field| &record[field]);
    agrees &= record.starts_with(b"PK\x05\x06")
        && fields.into_iter().zip(expected).all(|(field, expected)| {
            number(field) == expected || (has_zip64 && field.iter().all(|&byte| byte == 0xff))
        });
    Ok(if !agrees {
        Some("its last record disagrees with its central directory")
    } else if number(&record[20..]) != 0 || end + END_SIZE != zip.size() {
        Some("it has a comment or other bytes after its end")
    } else {
        None
    })
}

fn number(little_endian: &[u8]) -> u64 {
    (little_endian.iter().rev()).fold(0, |number, &byte| number << 8 | u64::from(byte))
}
