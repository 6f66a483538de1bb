//! Hands a wheel's members to a caller that reads each once, and verifies them in the same pass.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use flate2::CrcReader;
use flate2::bufread::DeflateDecoder;
use rayon::prelude::*;
use rocwheel_base::content::{Content, Source};
use rocwheel_base::error::{At, Error, Result};
use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::interrupt;
use rocwheel_base::read::{Window, malformed, read_to_limit};
use rocwheel_base::sha256::Sha256;

use super::examined::{Contents, ExaminedMember, Identity};
use super::structure::LocalHeader;
use super::{Stored, consistency, file_name, list};

pub struct Unpacked<T> {
    /// `None` if its metadata is unreadable, which is among the findings.
    pub identity: Option<Identity>,
    /// What the caller made of each member but the metadata, in archive order.
    pub members: Vec<T>,
    /// How its files differ from `RECORD`. Other faults of the zip do not outlive unpacking.
    pub findings: Vec<Finding>,
}

/// `take` gets each member's path, size and bytes.
pub fn unpack<T: Send>(
    wheel: &Path,
    take: impl Fn(&str, u64, &mut dyn Read) -> Result<T> + Sync,
) -> Result<Unpacked<T>> {
    let content = Content::from(Source::stat(wheel).at(wheel)?);
    let stored = list(File::open(wheel).at(wheel)?, &content, &mut Vec::new());
    let stored = stored.map_err(|error| Error::undecodable(wheel, error))?;
    let read = stored.par_iter().map(|each| member(&content, each, &take));
    let (examined, taken): (Vec<_>, Vec<_>) = read.collect::<Result<_>>()?;

    let mut findings = Vec::new();
    let examined = consistency::describe(file_name(wheel), examined, &mut findings);
    findings.retain(|finding| examined.is_none() || finding.code == Code::BadRecord);
    Ok(Unpacked {
        identity: examined.map(|examined| examined.identity),
        members: taken.into_iter().flatten().collect(),
        findings,
    })
}

fn member<T>(
    wheel: &Content,
    stored: &Stored,
    take: impl Fn(&str, u64, &mut dyn Read) -> Result<T>,
) -> Result<(ExaminedMember<()>, Option<T>)> {
    interrupt::check()?;
    let damaged = |error| Error::undecodable(wheel.origin(), error);
    let zip = wheel.open().at(wheel.origin())?;
    let header = LocalHeader::read(&zip, stored.header_start).map_err(damaged)?;
    let window = Window::new(&zip, header.data_start, stored.stored_size, &stored.path);
    let window = BufReader::with_capacity(64 << 10, window.map_err(damaged)?);
    let plain: Box<dyn Read> = match stored.is_deflated {
        true => Box::new(DeflateDecoder::new(window)),
        false => Box::new(window),
    };
    let mut data = Hashed {
        data: CrcReader::new(plain).take(stored.size.saturating_add(1)),
        sha256: Sha256::default(),
    };
    let (contents, taken) = if consistency::is_metadata(&stored.path) {
        let bytes = read_to_limit(&mut data, &stored.path).map_err(damaged)?;
        (Contents::Metadata(bytes), None)
    } else {
        let taken = take(&stored.path, stored.size, &mut data)?;
        (Contents::Inspected(()), Some(taken))
    };
    io::copy(&mut data, &mut io::sink()).map_err(damaged)?;
    zip.ensure_unchanged().at(wheel.origin())?;
    if data.data.limit() != 1 || data.data.get_ref().crc().sum() != stored.crc {
        let cause = format!("{} has the wrong CRC or size", stored.path);
        return Err(damaged(malformed(cause)));
    }
    let examined = ExaminedMember {
        path: stored.path.clone(),
        size: stored.size,
        stored_size: stored.stored_size,
        sha256: Some(data.sha256.finish()),
        contents,
    };
    Ok((examined, taken))
}

struct Hashed<R> {
    data: R,
    sha256: Sha256,
}

impl<R: Read> Read for Hashed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.data.read(buffer)?;
        self.sha256.update(&buffer[..len]);
        Ok(len)
    }
}
