//! The floor of a build: reads, hashes and deflates every file in a folder, on every core, with
//! rocwheel's libraries and levels. It checks, joins and writes nothing, and prints the size.
//!
//! Each file in a second folder is first compressed as a bundle is, and read back.

#[path = "../../../crates/binary/src/device/encoder.rs"]
mod encoder;
#[path = "../../../crates/wheel/src/write/level.rs"]
mod level;

use std::fs::{self, File};
use std::hint::black_box;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use libdeflater::{CompressionLvl, Compressor};
use rayon::prelude::*;
use ring::digest::{SHA256, digest};

const CHUNK: u64 = 8 << 20;

fn main() -> io::Result<()> {
    let folder = std::env::args_os()
        .nth(1)
        .expect("usage: floor FOLDER [GPU-CODE]");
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
    let mut size = sizes.sum::<io::Result<usize>>()?;
    if let Some(folder) = std::env::args_os().nth(2) {
        let files = fs::read_dir(folder)?.par_bridge();
        let sizes = files.map_init(Vec::new, |plain, file| bundle(&file?.path(), plain));
        size += sizes.sum::<io::Result<usize>>()?;
    }
    println!("{size}");
    Ok(())
}

fn bundle(path: &Path, plain: &mut Vec<u8>) -> io::Result<usize> {
    plain.clear();
    let size = File::open(path)?.read_to_end(plain)? as u64;
    black_box(fast_md5::digest(plain));
    let mut encoder = encoder::zstd(Vec::new(), size, encoder::window(0))?;
    encoder.write_all(plain)?;
    let stored = encoder.finish()?;
    black_box((digest(&SHA256, &stored), crc32fast::hash(&stored)));
    zstd::bulk::decompress_to_buffer(&stored, plain)?;
    Ok(stored.len())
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
