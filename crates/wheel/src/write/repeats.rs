//! Finds the parts of a fat binary that repeat, so that each is compressed once.
//!
//! Deflate looks back only 32 KiB and gains nothing from them, but it need not do the work again.
//! A translation unit's string tables are the same for every GPU, and for sibling GPUs so is much
//! of its machine code: a third of rocBLAS's fat binary.

use std::collections::HashMap;
use std::io;

use goblin::elf::section_header::{SHT_NOBITS, SHT_PROGBITS};
use rayon::prelude::*;
use rocwheel_base::content::Content;
use rocwheel_base::read::{ReadAt, Window, is_malformed};
use rocwheel_binary::Format;
use rocwheel_binary::device::bundle;
use rocwheel_binary::device::code_object::is_code_object;
use rocwheel_binary::elf::{Image, sections};
use serde::{Deserialize, Serialize};

/// A repeated range becomes a chunk of its own, which costs size. Shorter ones are not worth that.
pub(super) const MIN_LEN: u64 = 64 << 10;
const BLOCK: u64 = 64 << 10;
/// Bounds the comparisons among sections of one length.
const MAX_VARIANTS: usize = 32;

/// A range whose bytes are also elsewhere in the file.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct RepeatedRange {
    pub offset: u64,
    pub len: u64,
    /// The offset of the first range with these bytes, which may be this one.
    pub first: u64,
}

/// The ranges are sorted and do not overlap. Only an uncompressed fat binary has any.
pub(super) fn find(content: &Content, data: &dyn ReadAt) -> io::Result<Vec<RepeatedRange>> {
    let sections = match device_sections(data) {
        Err(error) if is_malformed(&error) => return Ok(Vec::new()),
        sections => sections?,
    };
    let mut by_len = HashMap::<_, Vec<_>>::new();
    let mut end = 0;
    for (offset, len) in sections {
        if offset >= end {
            by_len.entry(len).or_default().push(offset);
            end = offset + len;
        }
    }
    let groups = by_len.par_iter().map(|(&len, offsets)| {
        let data = content.open()?;
        let (mut repeats, mut left) = (Vec::new(), offsets.clone());
        for _ in 0..MAX_VARIANTS {
            let Some((&first, others)) = left.split_first() else {
                break;
            };
            let (mut same, mut rest) = (vec![first], Vec::new());
            for &other in others {
                let is_same = are_equal(&data, first, other, len)?;
                if is_same {
                    same.push(other);
                } else {
                    rest.push(other);
                }
            }
            if same.len() > 1 {
                repeats.extend(
                    same.into_iter()
                        .map(|offset| RepeatedRange { offset, len, first }),
                );
            }
            left = rest;
        }
        Ok(repeats)
    });
    let mut repeats = groups.collect::<io::Result<Vec<_>>>()?.concat();
    repeats.sort_by_key(|repeat| repeat.offset);
    Ok(repeats)
}

/// The offset and length of each large section of each code object, in order.
fn device_sections(data: &dyn ReadAt) -> io::Result<Vec<(u64, u64)>> {
    let image = (Format::of(data)? == Format::Elf).then(|| Image::read(data));
    let Some(image) = image.transpose()?.flatten() else {
        return Ok(Vec::new());
    };
    let fat = image.section_named(data, ".hip_fatbin")?;
    let Some(fat) = fat.filter(|section| section.sh_type == SHT_PROGBITS) else {
        return Ok(Vec::new());
    };
    let window = Window::new(data, fat.sh_offset, fat.sh_size, ".hip_fatbin")?;
    if bundle::is_compressed(&window.peek(0, 4)?) {
        return Ok(Vec::new());
    }
    let mut found = Vec::new();
    bundle::for_each_unverified(&window, |start, bundle| {
        for entry in (bundle.entries.iter()).filter(|e| e.size > 0 && !bundle.is_compressed()) {
            let code = bundle.payload(entry)?;
            if !is_code_object(&code.peek(0, 64)?) {
                continue;
            }
            for section in sections(&code)? {
                if section.sh_size >= MIN_LEN && section.sh_type != SHT_NOBITS {
                    code.require(section.sh_offset, section.sh_size, "a section")?;
                    let offset = fat.sh_offset + start + entry.offset + section.sh_offset;
                    found.push((offset, section.sh_size));
                }
            }
        }
        Ok(())
    })?;
    found.sort_unstable();
    Ok(found)
}

fn are_equal(data: &dyn ReadAt, first: u64, second: u64, len: u64) -> io::Result<bool> {
    let mut blocks = [vec![0; BLOCK as usize], vec![0; BLOCK as usize]];
    for at in (0..len).step_by(BLOCK as usize) {
        for (block, start) in blocks.iter_mut().zip([first, second]) {
            block.truncate((len - at) as usize);
            data.fill(start + at, block)?;
        }
        if blocks[0] != blocks[1] {
            return Ok(false);
        }
    }
    Ok(true)
}
