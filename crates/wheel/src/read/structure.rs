//! The rules that pip, uv and PyPI hold a zip to. Python's `zipfile` forgives most breaches, so a
//! wheel can pass every local test and still be refused by uv, which reads it front to back.

use std::io::{self, Read, Seek};

use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::paths;
use rocwheel_base::read::{ReadAt, malformed};
use zip::{CompressionMethod, ZipArchive};

use super::directory::{self, REFUSED_FLAGS};

const REMEDY: &str = "Build or download the wheel again; some tools that retag wheels do this.";
const ZIP64_MARKER: u64 = 0xffff_ffff;
const ZIP64_FIELD_ID: u16 = 1;
const LOCAL_HEADER_SIZE: u64 = 30;
const DEFLATED: u16 = 8;
const HAS_DESCRIPTOR: u16 = 1 << 3;
const HEADER: &str = "a zip header";
const DISAGREES: &str = "disagrees with the central directory";

/// What the central directory says about a member.
struct CentralEntry {
    name: String,
    start: u64,
    crc: u32,
    /// Uncompressed, then compressed, which is their order in a zip64 field.
    sizes: [u64; 2],
    is_stored: bool,
}

pub fn structural_faults<R: Read + Seek>(
    wheel: &str,
    zip: &mut ZipArchive<R>,
    bytes: &dyn ReadAt,
) -> io::Result<Vec<Finding>> {
    let mut findings = Vec::new();
    let mut fault = |cause: String| findings.push(Code::BadZip.at(wheel, cause, REMEDY));
    if zip.has_duplicate_names() {
        fault("two of its members have the same name".to_owned());
    }
    if let Some(breach) = directory::breach(bytes, zip.central_directory_start(), zip.len() as u64)?
    {
        fault(breach.to_owned());
    }
    let mut members = Vec::new();
    for index in 0..zip.len() {
        let entry = zip.by_index_data(index)?;
        let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
        let is_plain_path = paths::from_typed(&name).as_deref() == Some(name.trim_end_matches('/'));
        let is_known = matches!(
            entry.compression(),
            CompressionMethod::Stored | CompressionMethod::Deflated
        );
        let tests = [
            (!is_plain_path, "is not a plain relative path"),
            (
                name.contains(|c: char| c.is_control() || c == '\u{fffd}'),
                "has a name that is not plain UTF-8 text",
            ),
            (
                name.contains(['\u{2028}', '\u{2029}']),
                "has a line separator, at which installers split RECORD",
            ),
            (
                entry.is_symlink(),
                "is a link, which installers turn into a text file",
            ),
            (
                !is_known || entry.encrypted(),
                "is neither stored nor deflated",
            ),
            (!entry.comment_raw().is_empty(), "has a comment"),
            (
                entry.is_dir() && (entry.size(), entry.crc32()) != (0, 0),
                "is a folder with content",
            ),
        ];
        for (_, breach) in tests.iter().filter(|(applies, _)| *applies) {
            fault(format!("{name:?} {breach}"));
        }
        members.push(CentralEntry {
            name,
            start: entry.header_start(),
            crc: entry.crc32(),
            sizes: [entry.size(), entry.compressed_size()],
            is_stored: entry.compression() == CompressionMethod::Stored,
        });
    }

    members.sort_by_key(|member| member.start);
    let mut has_descriptors = false;
    let mut expected = Some(0);
    for member in &members {
        if expected.is_some_and(|start| start != member.start) {
            fault(format!(
                "there is a gap or an overlap before {}",
                member.name
            ));
        }
        let local = LocalHeader::read(bytes, member.start)?;
        if let Some(breach) = local.breach(member) {
            fault(format!("the local header of {} {breach}", member.name));
        }
        let end = local.data_start.saturating_add(member.sizes[1]);
        if local.has_descriptor && !has_descriptor_at(bytes, end, member.crc)? {
            fault(format!(
                "{} lacks the data descriptor that it announces",
                member.name
            ));
        }
        has_descriptors |= local.has_descriptor;
        expected = (!local.has_descriptor).then_some(end);
    }
    if expected.is_some_and(|start| start != zip.central_directory_start()) {
        fault("there is a gap or an overlap before its central directory".to_owned());
    }
    if has_descriptors {
        let cause = "it has data descriptors, which PyPI refuses";
        findings.push(Code::BadZip.at(wheel, cause, REMEDY).as_warning());
    }
    Ok(findings)
}

/// Its signature is optional.
fn has_descriptor_at(bytes: &dyn ReadAt, start: u64, crc: u32) -> io::Result<bool> {
    let head = bytes.peek(start, 8)?;
    let fields = head.strip_prefix(b"PK\x07\x08").unwrap_or(&head);
    Ok(fields.starts_with(&crc.to_le_bytes()))
}

pub(super) struct LocalHeader {
    pub data_start: u64,
    name: Vec<u8>,
    has_descriptor: bool,
    flags: u16,
    method: u16,
    crc: u32,
    sizes: [u64; 2],
    zip64_fields: Vec<Vec<u8>>,
}

impl LocalHeader {
    pub fn read(bytes: &dyn ReadAt, start: u64) -> io::Result<Self> {
        let fixed = bytes.bytes(start, LOCAL_HEADER_SIZE, HEADER)?;
        if !fixed.starts_with(b"PK\x03\x04") {
            return Err(malformed(format!("there is no zip header at byte {start}")));
        }
        let u16_at = |data: &[u8], at: usize| u16::from_le_bytes([data[at], data[at + 1]]);
        let flags = u16_at(&fixed, 6);
        let crc = fixed.u32_at(14, HEADER)?;
        let compressed_size = fixed.u32_at(18, HEADER)?;
        let uncompressed_size = fixed.u32_at(22, HEADER)?;
        let name_len = u64::from(u16_at(&fixed, 26));
        let extra_len = u64::from(u16_at(&fixed, 28));

        let variable = bytes.bytes(start + LOCAL_HEADER_SIZE, name_len + extra_len, HEADER)?;
        let (name, mut extra) = variable.split_at(name_len as usize);
        let mut zip64_fields = Vec::new();
        while extra.len() >= 4 {
            let (field, rest) = extra.split_at(extra.len().min(4 + usize::from(u16_at(extra, 2))));
            if u16_at(field, 0) == ZIP64_FIELD_ID {
                zip64_fields.push(field[4..].to_vec());
            }
            extra = rest;
        }
        Ok(Self {
            data_start: start + LOCAL_HEADER_SIZE + name_len + extra_len,
            name: name.to_vec(),
            has_descriptor: flags & HAS_DESCRIPTOR != 0,
            flags,
            method: u16_at(&fixed, 8),
            crc,
            sizes: [uncompressed_size.into(), compressed_size.into()],
            zip64_fields,
        })
    }

    fn breach(&self, central: &CentralEntry) -> Option<&'static str> {
        let marked = self
            .sizes
            .iter()
            .filter(|&&size| size == ZIP64_MARKER)
            .count();
        let mut sizes = self.sizes;
        match &self.zip64_fields[..] {
            [] => {}
            [field] if field.len() == marked * 8 => {
                let values = field
                    .as_chunks()
                    .0
                    .iter()
                    .map(|&value| u64::from_le_bytes(value));
                let slots = sizes.iter_mut().filter(|size| **size == ZIP64_MARKER);
                slots.zip(values).for_each(|(slot, value)| *slot = value);
            }
            // Python before 3.11.4 wrote both sizes in both places.
            [field] if field.len() == 16 => {}
            _ => return Some("has a zip64 field that does not match its sizes, which uv refuses"),
        }
        let method = if central.is_stored { 0 } else { DEFLATED };
        if self.method != method
            || self.flags & REFUSED_FLAGS != 0
            || self.name != central.name.as_bytes()
        {
            return Some(DISAGREES);
        }
        if self.has_descriptor {
            let is_refused = central.is_stored && !central.name.ends_with('/');
            return is_refused.then_some("leaves a stored member's size open, which uv refuses");
        }
        ((self.crc, sizes) != (central.crc, central.sizes)).then_some(DISAGREES)
    }
}
