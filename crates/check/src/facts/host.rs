//! What a host library or program needs, provides and carries.

use std::collections::BTreeSet;
use std::io;

use memchr::memmem::Finder;
use rocwheel_base::read::ReadAt;
use rocwheel_binary::elf::{Flaw, Image, Linkage};
use rocwheel_binary::launcher;
use serde::{Deserialize, Serialize};

use super::{Embedded, Facts};

/// Parts of the names of libraries and kernel files.
const NEEDLES: [&str; 6] = [".so", ".dll", "/library", ".dat", ".hsaco", ".model"];
const MAX_MENTION_LEN: usize = 200;
const MAX_MENTIONS: usize = 10_000;
const SCAN_BLOCK: u64 = 1 << 20;

#[derive(Debug, Serialize, Deserialize)]
pub struct HostBinary {
    pub linkage: Linkage,
    /// The way to the program that it runs, if it is a launcher.
    pub launches: Option<String>,
    pub flaws: Vec<Flaw>,
    pub embedded: Embedded,
    /// The file names among its string constants. They tell which version of a library this is,
    /// and what it may open at run time.
    pub mentions: BTreeSet<String>,
}

/// What a host binary carries, whichever system it is for.
#[derive(Clone, Copy)]
pub struct Carried<'a> {
    pub embedded: &'a Embedded,
    pub mentions: &'a BTreeSet<String>,
    pub launches: Option<&'a str>,
}

impl Carried<'_> {
    pub fn mentions_part(&self, part: &str) -> bool {
        self.mentions.iter().any(|mention| mention.contains(part))
    }
}

pub(super) fn read_elf(data: &dyn ReadAt) -> io::Result<Facts> {
    let Some(image) = Image::read(data)? else {
        return Ok(Facts::ForeignElf);
    };
    let Some(linkage) = Linkage::read(&image, data)? else {
        return Ok(Facts::Plain);
    };
    let mut mentions = BTreeSet::new();
    if let Some(constants) = image.section_named(data, ".rodata")? {
        data.require(constants.sh_offset, constants.sh_size, ".rodata")?;
        mentions = find_mentions(data, constants.sh_offset, constants.sh_size)?;
    }
    Ok(Facts::Host(Box::new(HostBinary {
        launches: linkage
            .is_program
            .then(|| launcher::target_of(data))
            .transpose()?
            .flatten(),
        flaws: image.flaws(),
        embedded: Embedded::read_elf(&image, data)?,
        linkage,
        mentions,
    })))
}

pub(super) fn find_mentions(
    data: &dyn ReadAt,
    start: u64,
    len: u64,
) -> io::Result<BTreeSet<String>> {
    const MARGIN: u64 = MAX_MENTION_LEN as u64 + 1;
    let is_name_byte = |byte: &&u8| byte.is_ascii_alphanumeric() || b"._-+/".contains(byte);
    let finders = NEEDLES.map(Finder::new);
    let mut mentions = BTreeSet::new();
    for offset in (start..start + len).step_by(SCAN_BLOCK as usize) {
        let before = MARGIN.min(offset - start);
        let block_len = before + (SCAN_BLOCK + MARGIN).min(start + len - offset);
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
            let mentions = find_mentions(&data, 0, data.size()).unwrap();
            assert_eq!(Vec::from_iter(mentions), ["libhiprtc.so.7"]);
        }
    }
}
