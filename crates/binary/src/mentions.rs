//! File names among a binary's string constants, or in a script.
//!
//! No table says what a program passes to `dlopen`, or where it looks for its data. These do.

use std::collections::BTreeSet;
use std::io;

use memchr::memmem::Finder;
use rocwheel_base::read::{ReadAt, Window};

use crate::elf::Image;
use crate::pe;

const MAX_MENTION_LEN: usize = 200;
const MAX_MENTIONS: usize = 10_000;
const SCAN_BLOCK: u64 = 1 << 20;

/// [`find`], in the constants of an ELF file.
pub fn in_elf(image: &Image, data: &dyn ReadAt, needles: &[&str]) -> io::Result<BTreeSet<String>> {
    let Some(section) = image.section_named(data, ".rodata")? else {
        return Ok(BTreeSet::new());
    };
    let constants = Window::new(data, section.sh_offset, section.sh_size, ".rodata")?;
    find(&constants, needles)
}

/// [`find`], in the constants of a PE file.
pub fn in_pe(image: &pe::Image, needles: &[&str]) -> io::Result<BTreeSet<String>> {
    let constants = image.section(".rdata")?;
    constants.map_or(Ok(BTreeSet::new()), |constants| find(&constants, needles))
}

/// Whether any of `texts` is anywhere in `data`.
pub fn has_any(data: &dyn ReadAt, texts: &[String]) -> io::Result<bool> {
    let finders = Vec::from_iter(texts.iter().map(Finder::new));
    for offset in (0..data.size()).step_by(SCAN_BLOCK as usize) {
        let block = data.peek(offset, SCAN_BLOCK + MAX_MENTION_LEN as u64)?;
        if finders.iter().any(|finder| finder.find(&block).is_some()) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether it is a bare name such as `libz.so` or `libz.so.1.3`.
pub fn is_library_name(text: &str) -> bool {
    let is_version = |version: &str| {
        let mut numbers = version.split('.');
        numbers.next() == Some("") && numbers.all(|number| number.parse::<u32>().is_ok())
    };
    let parts = text
        .strip_prefix("lib")
        .and_then(|rest| rest.split_once(".so"));
    parts.is_some_and(|(stem, version)| {
        !stem.is_empty() && !stem.contains('/') && is_version(version)
    })
}

/// The names in `data` that have one of `needles` in them.
pub fn find(data: &dyn ReadAt, needles: &[&str]) -> io::Result<BTreeSet<String>> {
    const MARGIN: u64 = MAX_MENTION_LEN as u64 + 1;
    let is_name_byte = |byte: &&u8| byte.is_ascii_alphanumeric() || b"._-+/".contains(byte);
    let finders = Vec::from_iter(needles.iter().map(Finder::new));
    let mut mentions = BTreeSet::new();
    for offset in (0..data.size()).step_by(SCAN_BLOCK as usize) {
        let before = MARGIN.min(offset);
        let block_len = before + (SCAN_BLOCK + MARGIN).min(data.size() - offset);
        let block = data.peek(offset - before, block_len)?;
        let hits = finders.iter().flat_map(|finder| finder.find_iter(&block));
        for hit in hits.filter(|&hit| (before..before + SCAN_BLOCK).contains(&(hit as u64))) {
            let (left, right) = block.split_at(hit);
            let left = left.iter().rev().take(MARGIN as usize);
            let right = right.iter().take(MARGIN as usize);
            let name = &block[hit - left.take_while(is_name_byte).count()
                ..hit + right.take_while(is_name_byte).count()];
            if name.len() <= MAX_MENTION_LEN && mentions.len() < MAX_MENTIONS {
                mentions.insert(String::from_utf8_lossy(name).into_owned());
            }
        }
    }
    Ok(mentions)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_a_name_whole_wherever_a_block_ends() {
        for offset in SCAN_BLOCK - 20..SCAN_BLOCK + 2 {
            let data = [&vec![0; offset as usize][..], b"libhiprtc.so.7\0"].concat();
            let mentions = find(&data, &[".so"]).unwrap();
            assert_eq!(Vec::from_iter(mentions), ["libhiprtc.so.7"]);
        }
    }
}
