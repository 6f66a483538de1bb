//! Takes the end of a section out of an ELF file, leaving a hole in its address space.
//!
//! No address changes. What follows the section in its segment, usually the unwind tables, then
//! needs another program header, and the table of those can neither move nor grow (see `grow`).
//! So it joins the next segment if that costs it no protection, or takes a header that the
//! loader can do without.

use std::io;

use goblin::elf::program_header::{
    PF_X, PT_GNU_RELRO, PT_INTERP, PT_LOAD, PT_NOTE, PT_NULL, PT_PHDR,
};
use goblin::elf::section_header::SHT_NULL;
use goblin::elf::{ProgramHeader, SectionHeader};
use rocwheel_base::content::Content;
use rocwheel_base::read::malformed;

use super::Image;
use super::image::MAX_ADDRESS;

const PAGE: u64 = 4096;

/// Replaces a section with `kept`, which must be no longer, and writes the headers.
pub(super) fn replace_section(
    image: &mut Image,
    content: &mut Content,
    index: usize,
    mut kept: Content,
) -> io::Result<()> {
    let old = image.sections[index].clone();
    let home = home_segment(image, &old)?;
    let (end, kept_size) = (old.sh_addr + old.sh_size, kept.size());
    let alignment = image.loads().map(|s| s.p_align).fold(PAGE, u64::max);
    let cut = (old.sh_size - kept_size) / alignment * alignment;
    kept.pad_to(old.sh_size - cut);
    content.replace(old.sh_offset, old.sh_size, &kept);
    image.sections[index].sh_size = kept_size;
    if cut == 0 {
        return image.write_headers(content);
    }

    let whole = image.segments[home].clone();
    let code = image.sections.iter().filter(|s| s.is_executable());
    let head_is_code = (code.map(|s| s.sh_addr)).any(|at| (whole.p_vaddr..end).contains(&at));
    let flags = |is_code| whole.p_flags & if is_code { !0 } else { !PF_X };
    let followers = (image.sections.iter())
        .filter(|s| s.is_alloc() && s.sh_size > 0)
        .filter(|s| (end..whole.p_vaddr + whole.p_memsz).contains(&s.sh_addr));
    let tail_start = followers.clone().map(|s| s.sh_addr).min();
    let tail_is_code = followers.clone().any(SectionHeader::is_executable);
    move_offsets(image, old.sh_offset + old.sh_size, cut.wrapping_neg());
    let head = &mut image.segments[home];
    head.p_filesz = old.sh_addr + kept_size - head.p_vaddr;
    head.p_memsz = head.p_filesz;
    head.p_flags = flags(head_is_code);

    if let Some(start) = tail_start {
        let skipped = start - whole.p_vaddr;
        let tail = ProgramHeader {
            p_offset: whole.p_offset + skipped - cut,
            p_vaddr: start,
            p_paddr: start,
            p_filesz: whole.p_filesz - skipped,
            p_memsz: whole.p_filesz - skipped,
            p_flags: flags(tail_is_code),
            ..whole
        };
        if tail_is_code || tail.is_write() || !join_next(image, content, home, &tail, alignment) {
            take_spare_header(image, home, tail)?;
        }
    }
    image.write_headers(content)
}

/// The segment that holds a section.
fn home_segment(image: &Image, section: &SectionHeader) -> io::Result<usize> {
    let is_sane = |s: &ProgramHeader| {
        let values = [s.p_offset, s.p_vaddr, s.p_filesz, s.p_memsz, s.p_align];
        values.iter().all(|&value| value < MAX_ADDRESS)
    };
    let end_in_file = |s: &ProgramHeader| s.p_offset + s.p_filesz;
    let loads: Vec<_> = image.loads().filter(|s| s.p_filesz > 0).collect();
    let in_order = |pair: &[&ProgramHeader]| {
        end_in_file(pair[0]) <= pair[1].p_offset
            && pair[0].p_vaddr + pair[0].p_memsz <= pair[1].p_vaddr
    };
    if !image.segments.iter().all(is_sane) || !loads.windows(2).all(in_order) {
        return Err(malformed("its loadable segments are out of order or range"));
    }
    let holds = |s: &ProgramHeader| {
        let within = section.sh_addr.checked_sub(s.p_vaddr);
        s.p_type == PT_LOAD
            && within
                .is_some_and(|within| section.sh_offset.checked_sub(within) == Some(s.p_offset))
            && section.sh_offset + section.sh_size <= end_in_file(s)
            && s.p_filesz == s.p_memsz
    };
    // The loader protects that range as a whole, and fails if it has a hole.
    let is_in_relro =
        |s: &ProgramHeader| s.p_vaddr <= section.sh_addr && section.sh_addr < s.p_vaddr + s.p_memsz;
    if image.segment(PT_GNU_RELRO).is_some_and(is_in_relro) {
        return Err(malformed("its device code lies in the RELRO range"));
    }
    (image.segments.iter().position(holds))
        .ok_or_else(|| malformed("its device code lies in no segment that can be cut"))
}

/// Adds `by`, which may wrap, to every file offset from `from` on.
fn move_offsets(image: &mut Image, from: u64, by: u64) {
    let sections = image.sections.iter_mut().filter(|s| s.sh_type != SHT_NULL);
    let offsets = (image.segments.iter_mut().map(|s| &mut s.p_offset))
        .chain(sections.map(|s| &mut s.sh_offset))
        .chain([&mut image.header.e_phoff, &mut image.header.e_shoff]);
    for offset in offsets.filter(|offset| **offset >= from) {
        *offset = offset.wrapping_add(by);
    }
}

/// Extends the next segment downwards over `tail`, if it is read-only once it is relocated.
fn join_next(
    image: &mut Image,
    content: &mut Content,
    home: usize,
    tail: &ProgramHeader,
    alignment: u64,
) -> bool {
    let mut later = image.segments[home + 1..].iter();
    let Some(next) = later.find(|s| s.p_type == PT_LOAD).cloned() else {
        return false;
    };
    let starts_there = |s: &ProgramHeader| s.p_vaddr == next.p_vaddr;
    let is_protected = !next.is_write() || image.segment(PT_GNU_RELRO).is_some_and(starts_there);
    let distance = next.p_vaddr.wrapping_sub(tail.p_vaddr);
    // A segment maps one range, so the gap between the two must be equal in the file and in memory.
    let padding = (next.p_offset.checked_sub(tail.p_offset))
        .and_then(|in_file| distance.checked_sub(in_file))
        .filter(|&padding| padding % alignment == 0 && padding <= 2 * alignment);
    let Some(padding) = padding.filter(|_| is_protected && !next.is_executable()) else {
        return false;
    };
    content.insert_zeros(next.p_offset, padding);
    move_offsets(image, next.p_offset, padding);
    for segment in &mut image.segments {
        if matches!(segment.p_type, PT_LOAD | PT_GNU_RELRO) && starts_there(segment) {
            segment.p_offset = tail.p_offset;
            (segment.p_vaddr, segment.p_paddr) = (tail.p_vaddr, tail.p_vaddr);
            segment.p_filesz += distance;
            segment.p_memsz += distance;
        }
    }
    true
}

/// Only a program needs PT_PHDR. A note's section stays, so debuggers still find the build ID.
fn take_spare_header(image: &mut Image, home: usize, tail: ProgramHeader) -> io::Result<()> {
    let is_program = image.segment(PT_INTERP).is_some();
    let spare = [PT_NULL, PT_PHDR, PT_NOTE]
        .into_iter()
        .filter(|&kind| !(is_program && kind == PT_PHDR))
        .find_map(|kind| image.segments.iter().rposition(|s| s.p_type == kind))
        .ok_or_else(|| malformed("it has no program header to spare for what follows the code"))?;
    image.segments.remove(spare);
    let index = if spare < home { home } else { home + 1 };
    image.segments.insert(index, tail);
    Ok(())
}
