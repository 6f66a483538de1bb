//! `RECORD`: the CSV list of a wheel's files, with their hashes and sizes.

use std::io;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use rocwheel_base::read::malformed;
use serde::{Deserialize, Serialize};

const MAX_ROWS: usize = 1_000_000;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RecordEntry {
    pub path: String,
    /// Like `sha256=...`; empty for RECORD itself.
    pub hash: String,
    pub size: Option<u64>,
}

pub fn hash_field(sha256: &[u8; 32]) -> String {
    format!("sha256={}", BASE64_URL_SAFE_NO_PAD.encode(sha256))
}

pub fn write_record(entries: impl IntoIterator<Item = RecordEntry>) -> Vec<u8> {
    let mut writer = csv::WriterBuilder::new()
        .has_headers(false)
        .from_writer(Vec::new());
    for entry in entries {
        writer
            .serialize(entry)
            .expect("writing to memory cannot fail");
    }
    writer.into_inner().expect("writing to memory cannot fail")
}

pub fn read_record(bytes: &[u8]) -> io::Result<Vec<RecordEntry>> {
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .from_reader(bytes);
    let rows = reader.deserialize().take(MAX_ROWS + 1);
    let entries: Vec<_> = rows.collect::<Result<_, _>>().map_err(malformed)?;
    if entries.len() > MAX_ROWS {
        return Err(malformed(format!(
            "it is over the limit of {MAX_ROWS} rows"
        )));
    }
    Ok(entries)
}
