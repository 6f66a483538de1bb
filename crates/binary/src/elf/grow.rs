//! Makes room for new tables at the end of an ELF file's address space.
//!
//! The program header table neither moves nor grows: GNU strip breaks a library whose table has
//! moved, and old kernels cannot start such a program. So the last segment is lengthened, with
//! its `.bss` written out as zeros. No address changes.

use std::io;

use goblin::elf::program_header::{PF_R, PF_W, PT_LOAD, PT_NOTE, PT_NULL};
use goblin::elf::section_header::{SHT_NOBITS, SHT_NULL};
use goblin::elf::{ProgramHeader, SectionHeader};
use rocwheel_base::content::Content;
use rocwheel_base::read::malformed;

use super::Image;
use super::image::MAX_ADDRESS;

/// The largest `.bss` that is written out as zeros. For a larger one, a note's program header is
/// turned into a new segment instead.
const MAX_SPELLED_OUT_BSS: u64 = 1 << 20;
const MAX_ALIGN: u64 = 1 << 30;

#[derive(Debug, Clone, Copy)]
pub(super) struct Place {
    pub offset: u64,
    pub address: u64,
    pub size: u64,
}

impl Place {
    pub fn split(self, size: u64) -> (Self, Self) {
        let rest = Self {
            offset: self.offset + size,
            address: self.address + size,
            size: self.size - size,
        };
        (Self { size, ..self }, rest)
    }

    pub fn assign_to_segment(self, segment: &mut ProgramHeader) {
        segment.p_offset = self.offset;
        (segment.p_vaddr, segment.p_paddr) = (self.address, self.address);
        (segment.p_filesz, segment.p_memsz) = (self.size, self.size);
    }

    pub fn assign_to_section(self, section: &mut SectionHeader) {
        (section.sh_offset, section.sh_addr, section.sh_size) =
            (self.offset, self.address, self.size);
    }
}

/// Adds `size` loaded bytes, all zero, and updates `image` to match. The caller writes it back.
pub(super) fn append_space(
    image: &mut Image,
    content: &mut Content,
    size: u64,
    writable: bool,
) -> io::Result<Place> {
    let is_sane = |s: &ProgramHeader| {
        s.p_filesz <= s.p_memsz && s.p_vaddr.max(s.p_memsz) < MAX_ADDRESS && s.p_align <= MAX_ALIGN
    };
    let last = image
        .segments
        .iter()
        .rposition(|segment| segment.p_type == PT_LOAD);
    let last = last
        .filter(|_| image.loads().all(is_sane) && image.loads().is_sorted_by_key(|s| s.p_vaddr));
    let mut last =
        last.ok_or_else(|| malformed("its loadable segments are out of order or range"))?;

    let tail = &image.segments[last];
    if tail.p_memsz - tail.p_filesz > MAX_SPELLED_OUT_BSS || (writable && tail.is_executable()) {
        last = add_segment(image, last).unwrap_or(last);
    }
    if image.segments[last].p_filesz == 0 {
        start_at_end_of_file(&mut image.segments[last], content);
    }

    let old = image.segments[last].clone();
    let start = (old.p_vaddr + old.p_memsz).next_multiple_of(16) - old.p_vaddr;
    let insert_at = old.p_offset + old.p_filesz;
    let inserted =
        (start + size - old.p_filesz).next_multiple_of(alignment_from(image, insert_at, last)?);
    content.insert_zeros(insert_at, inserted);
    shift(image, insert_at, inserted, &old);

    let segment = &mut image.segments[last];
    segment.p_offset = old.p_offset;
    (segment.p_filesz, segment.p_memsz) = (start + size, start + size);
    segment.p_flags |= if writable { PF_W } else { 0 };
    Ok(Place {
        offset: old.p_offset + start,
        address: old.p_vaddr + start,
        size,
    })
}

/// Turns a program header that the loader can do without into an empty last segment, and returns
/// its index. The note's section stays, so debuggers still find the build ID.
fn add_segment(image: &mut Image, last: usize) -> Option<usize> {
    let find = |kind| {
        image
            .segments
            .iter()
            .rposition(|segment| segment.p_type == kind)
    };
    let spare = find(PT_NULL).or(find(PT_NOTE))?;
    let tail = &image.segments[last];
    let p_align = tail.p_align.max(4096);
    let address = (tail.p_vaddr + tail.p_memsz).next_multiple_of(p_align);
    let segment = ProgramHeader {
        p_type: PT_LOAD,
        p_flags: PF_R,
        p_vaddr: address,
        p_paddr: address,
        p_align,
        ..ProgramHeader::default()
    };
    image.segments.remove(spare);
    let index = if spare < last { last } else { last + 1 };
    image.segments.insert(index, segment);
    Some(index)
}

/// A segment with no bytes may claim any offset, even one inside another segment.
fn start_at_end_of_file(segment: &mut ProgramHeader, content: &mut Content) {
    let padding = segment.p_vaddr.wrapping_sub(content.size()) % segment.p_align.max(4096);
    content.insert_zeros(content.size(), padding);
    segment.p_offset = content.size();
}

/// The multiple by which everything from `offset` on may move.
fn alignment_from(image: &Image, offset: u64, grown: usize) -> io::Result<u64> {
    let mut alignment = 64;
    for (index, segment) in image.segments.iter().enumerate() {
        if segment.p_type != PT_LOAD || index == grown || segment.p_filesz == 0 {
            continue;
        }
        if segment.p_offset >= offset {
            alignment = alignment.max(segment.p_align).max(4096);
        } else if segment.p_offset + segment.p_filesz > offset {
            return Err(malformed("its last segment ends inside another"));
        }
    }
    Ok(alignment)
}

/// Moves every file offset from `from` on, except those of what lies in the segment that grew.
fn shift(image: &mut Image, from: u64, by: u64, grown: &ProgramHeader) {
    let moved = |offset: u64| {
        if offset >= from {
            offset.wrapping_add(by)
        } else {
            offset
        }
    };
    let in_grown = |address: u64| {
        address
            .checked_sub(grown.p_vaddr)
            .filter(|&at| at <= grown.p_memsz)
    };
    image.header.e_phoff = moved(image.header.e_phoff);
    image.header.e_shoff = moved(image.header.e_shoff);
    for segment in &mut image.segments {
        if in_grown(segment.p_vaddr).is_none() {
            segment.p_offset = moved(segment.p_offset);
        }
    }
    for section in image.sections.iter_mut().filter(|s| s.sh_type != SHT_NULL) {
        match in_grown(section.sh_addr).filter(|_| section.is_alloc()) {
            Some(at) if section.sh_type == SHT_NOBITS => section.sh_offset = grown.p_offset + at,
            Some(_) => {}
            None => section.sh_offset = moved(section.sh_offset),
        }
    }
}
