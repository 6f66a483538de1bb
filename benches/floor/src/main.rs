//! The floor of a build: reads, hashes and deflates every file in a folder, on every core, with
//! rocwheel's libraries and levels. It checks, joins and writes nothing, and prints the size.

#[path = "../../../crates/wheel/src/write/level.rs"]
mod level;

use std::fs::File;
use std::hint::black_box;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use libdeflater::{CompressionLvl, Compressor};
use rayon::prelude::*;
use ring::digest::{SHA256, digest};

const CHUNK: u64 = 8 << 20;

fn main() -> io::Result<()> {
    let folder = std::env::args_os().nth(1).expect("usage: floor FOLDER");
    let mut chunks = Vec::new();
    for entry in walkdir::WalkDir::new(folder) {
        let entry = entry?;
        if entry.file_type().is_file() {
            let size = entry.metadata()?.len();
            let offsets = (0..size).step_by(CHUNK as usize);
            chunks.extend(offsets.map(|offset| (entry.path().to_owned(), size, offset)));
        }
    }
    let buffers = || (Vec::new(), vec![0; 2 * CHUNK as usize]);
    let sizes = (chunks.iter().par_bridge()).map_init(buffers, |buffers, (path, size, offset)| {
        pack(path, *size, *offset, buffers)
    });
    println!("{}", sizes.sum::<io::Result<usize>>()?);
    Ok(())
}

fn pack(
    path: &Path,
    size: u64,
    offset: u64,
    buffers: &mut (Vec<u8>, Vec<u8>),
) -> io::Result<usize> {
    let (plain, packed) = buffers;
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(offset))?;
    plain.clear();
    file.take(CHUNK).read_to_end(plain)?;
    black_box((digest(&SHA256, plain), crc32fast::hash(plain)));
    if offset == 0 && plain.starts_with(b"CCOB") {
        return Ok(plain.len());
    }
    let level = CompressionLvl::new(level::by_size(size)).expect("a valid level");
    (Compressor::new(level).deflate_compress(plain, packed)).map_err(io::Error::other)
}
