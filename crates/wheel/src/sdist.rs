//! The selector's `.tar.gz`, which is small enough to handle in memory.

use std::collections::BTreeMap;
use std::io::{self, Read};

use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use rocwheel_base::read::{malformed, read_to_limit};

use super::Timestamp;

#[derive(Debug, Default)]
pub struct Sdist {
    /// By path below its one top folder.
    pub files: BTreeMap<String, Vec<u8>>,
    pub time: Timestamp,
}

impl Sdist {
    pub fn read(file: impl Read) -> io::Result<Self> {
        let tar = read_to_limit(MultiGzDecoder::new(file), "it")?;
        let mut sdist = Self::default();
        for entry in tar::Archive::new(&tar[..]).entries()? {
            let mut entry = entry?;
            let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            if let Some((_, path)) = path
                .split_once('/')
                .filter(|_| entry.header().entry_type().is_file())
            {
                sdist.time = Timestamp::from_unix(entry.header().mtime()? as i64);
                entry.read_to_end(sdist.files.entry(path.to_owned()).or_default())?;
            }
        }
        Ok(sdist)
    }

    pub fn metadata(&self) -> io::Result<&[u8]> {
        let metadata = self.files.get("PKG-INFO").map(Vec::as_slice);
        metadata.ok_or_else(|| malformed("it has no PKG-INFO"))
    }

    pub fn to_bytes(&self, top_folder: &str) -> io::Result<Vec<u8>> {
        let mut archive =
            tar::Builder::new(GzEncoder::new(Vec::new(), flate2::Compression::default()));
        for (path, bytes) in &self.files {
            let mut header = tar::Header::new_ustar();
            header.set_size(bytes.len() as u64);
            header.set_mode(0o644);
            header.set_mtime(self.time.unix());
            header.set_uid(0);
            header.set_gid(0);
            archive.append_data(&mut header, format!("{top_folder}/{path}"), &bytes[..])?;
        }
        archive.into_inner()?.finish()
    }
}
