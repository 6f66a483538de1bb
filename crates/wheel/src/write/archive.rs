//! A zip writer that takes members which are already compressed.
//!
//! The `zip` crate cannot, short of a second copy on disk, and `rawzip` writes data descriptors,
//! which PyPI refuses. This one seeks back to fill in a header instead. `zip` stays the reader,
//! and so checks it.

use std::io::{self, Seek, SeekFrom, Write};

use super::Timestamp;

const MARKER: u64 = 0xffff_ffff;
const MAX_COUNT: u64 = 0xffff;
const UTF8_NAMES: u16 = 1 << 11;
const MADE_ON_UNIX: u16 = 3 << 8;
const VERSION: u16 = 20;
const VERSION_ZIP64: u16 = 45;

/// Little-endian fields, end to end.
macro_rules! fields {
    ($($field:expr),* $(,)?) => { [$(&$field.to_le_bytes()[..]),*].concat() };
}

#[derive(Debug, Clone, Default)]
pub struct Entry {
    pub path: String,
    pub executable: bool,
    pub deflated: bool,
    pub size: u64,
    pub crc: u32,
    pub stored_size: u64,
    pub header_start: u64,
    pub data_start: u64,
}

pub struct Archive<W> {
    output: W,
    position: u64,
    time: Timestamp,
    /// Values from here on go in zip64 fields. Tests lower it.
    zip64_from: u64,
    pub entries: Vec<Entry>,
}

impl<W: Write + Seek> Archive<W> {
    pub fn new(output: W, time: Timestamp) -> Self {
        Self {
            output,
            position: 0,
            time,
            zip64_from: MARKER,
            entries: Vec::new(),
        }
    }

    /// Starts a member. Its CRC and stored size may still be unknown.
    pub fn begin(&mut self, mut entry: Entry) -> io::Result<()> {
        entry.header_start = self.position;
        self.write(&self.local_header(&entry))?;
        entry.data_start = self.position;
        self.entries.push(entry);
        Ok(())
    }

    /// Ends the member, and corrects its header if that was written with a guess.
    pub fn end(&mut self, crc: u32) -> io::Result<()> {
        let entry = self.entries.last_mut().expect("a member was begun");
        let actual = (crc, self.position - entry.data_start);
        if (entry.crc, entry.stored_size) != actual {
            (entry.crc, entry.stored_size) = actual;
            let entry = entry.clone();
            self.output.seek(SeekFrom::Start(entry.header_start))?;
            self.output.write_all(&self.local_header(&entry))?;
            self.output.seek(SeekFrom::Start(self.position))?;
        }
        Ok(())
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.position += bytes.len() as u64;
        self.output.write_all(bytes)
    }

    pub fn copy(&mut self, mut stored: impl io::Read) -> io::Result<()> {
        self.position += io::copy(&mut stored, &mut self.output)?;
        Ok(())
    }

    /// The header is written first, so this goes by the plain size, plus what deflate could add.
    fn has_large_sizes(&self, entry: &Entry) -> bool {
        entry.size + entry.size / 256 >= self.zip64_from
    }

    /// What the local and the central header share, and the zip64 field. uv insists that the field
    /// holds exactly the values that overflow, and that a local header's never holds the offset.
    fn common_fields(&self, entry: &Entry, large_offset: Option<u64>) -> (Vec<u8>, Vec<u8>) {
        let mut sizes = [entry.size, entry.stored_size];
        let mut large = Vec::new();
        if self.has_large_sizes(entry) {
            large.extend(std::mem::replace(&mut sizes, [MARKER; 2]));
        }
        large.extend(large_offset);
        let mut extra = Vec::new();
        if !large.is_empty() {
            extra = fields![1u16, large.len() as u16 * 8];
            extra.extend(large.iter().flat_map(|value| value.to_le_bytes()));
        }
        let is_zip64 = self.has_large_sizes(entry) || entry.header_start >= self.zip64_from;
        let common = fields![
            if is_zip64 { VERSION_ZIP64 } else { VERSION },
            UTF8_NAMES,
            if entry.deflated { 8u16 } else { 0 },
            self.time.dos(),
            entry.crc,
            sizes[1] as u32,
            sizes[0] as u32,
            entry.path.len() as u16,
            extra.len() as u16,
        ];
        (common, extra)
    }

    fn local_header(&self, entry: &Entry) -> Vec<u8> {
        let (common, extra) = self.common_fields(entry, None);
        [b"PK\x03\x04", &common[..], entry.path.as_bytes(), &extra].concat()
    }

    fn central_header(&self, entry: &Entry) -> Vec<u8> {
        let large_offset = Some(entry.header_start).filter(|&start| start >= self.zip64_from);
        let (common, extra) = self.common_fields(entry, large_offset);
        // pip wants the regular-file bits as well.
        let mode: u32 = if entry.executable {
            0o100_755
        } else {
            0o100_644
        };
        let offset = large_offset.map_or(entry.header_start, |_| MARKER) as u32;
        let made_by = fields![MADE_ON_UNIX | VERSION_ZIP64];
        let rest = fields![0u16, 0u16, 0u16, mode << 16, offset];
        [
            b"PK\x01\x02",
            &made_by[..],
            &common,
            &rest,
            entry.path.as_bytes(),
            &extra,
        ]
        .concat()
    }

    /// Writes the central directory, and returns the archive's size.
    pub fn finish(&mut self) -> io::Result<u64> {
        let start = self.position;
        let headers = self
            .entries
            .iter()
            .flat_map(|entry| self.central_header(entry));
        self.write(&Vec::from_iter(headers))?;
        let (count, size) = (self.entries.len() as u64, self.position - start);
        if count >= MAX_COUNT || start.max(size) >= self.zip64_from {
            let version = VERSION_ZIP64;
            let record = fields![
                44u64,
                MADE_ON_UNIX | version,
                version,
                0u64,
                count,
                count,
                size,
                start
            ];
            let locator = fields![0u32, self.position, 1u32];
            self.write(&[b"PK\x06\x06", &record[..], b"PK\x06\x07", &locator].concat())?;
        }
        let count = count.min(MAX_COUNT) as u16;
        let [size, start] =
            [size, start].map(|n| if n < self.zip64_from { n } else { MARKER } as u32);
        self.write(
            &[
                b"PK\x05\x06",
                &fields![0u32, count, count, size, start, 0u16][..],
            ]
            .concat(),
        )?;
        self.output.flush()?;
        Ok(self.position)
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Cursor, Read};

    use super::*;
    use crate::read::structural_faults;

    #[test]
    fn random_archives_are_strictly_valid_at_any_zip64_threshold() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..200 {
            let mut archive = Archive::new(Cursor::new(Vec::new()), Timestamp::default());
            archive.zip64_from = rng.u64(1..3000);
            let files: Vec<Vec<u8>> = (0..rng.usize(1..6))
                .map(|_| (0..rng.usize(..900)).map(|_| rng.u8(..)).collect())
                .collect();
            for (index, bytes) in files.iter().enumerate() {
                let entry = Entry {
                    path: format!("é/{index}"),
                    size: bytes.len() as u64,
                    executable: index % 2 == 1,
                    ..Entry::default()
                };
                archive.begin(entry).unwrap();
                archive.write(bytes).unwrap();
                archive.end(crc32fast::hash(bytes)).unwrap();
            }
            archive.finish().unwrap();

            let bytes = archive.output.into_inner();
            let mut zip = zip::ZipArchive::new(Cursor::new(&bytes)).unwrap();
            assert_eq!(structural_faults("x.whl", &mut zip, &bytes).unwrap(), []);
            for (index, expected) in files.iter().enumerate() {
                let mut member = zip.by_name(&format!("é/{index}")).unwrap();
                assert_eq!(member.unix_mode(), Some([0o100_644, 0o100_755][index % 2]));
                let mut actual = Vec::new();
                member.read_to_end(&mut actual).unwrap();
                assert_eq!(actual, *expected);
            }
        }
    }

    #[test]
    fn holds_more_than_65535_members() {
        let mut archive = Archive::new(Cursor::new(Vec::new()), Timestamp::default());
        for path in (0..70_000).map(|index| index.to_string()) {
            archive
                .begin(Entry {
                    path,
                    ..Entry::default()
                })
                .unwrap();
            archive.end(0).unwrap();
        }
        archive.finish().unwrap();
        assert_eq!(zip::ZipArchive::new(archive.output).unwrap().len(), 70_000);
    }
}
