//! Puts smaller bundles in an ELF file's fat binary.
//!
//! Each translation unit has a wrapper, which points at its bundle in `.hip_fatbin`. The new bundles
//! are packed at the start of the section, every pointer and symbol follows its bundle, and `shrink`
//! cuts the rest out of the file. A file that is laid out otherwise is an error, and the caller
//! keeps the file as it was.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use goblin::elf::SectionHeader;
use goblin::elf::section_header::{SHT_NOBITS, SHT_PROGBITS};
use goblin::elf::sym::STT_SECTION;
use rocwheel_base::content::Content;
use rocwheel_base::read::{ReadAt, malformed};

use super::image::encode;
use super::pointers::{Pointer, pointers, symbols_in};
use super::{Image, shrink};
use crate::device::{repack, wrapper};

pub struct FatBinary {
    image: Image,
    /// Of `.hip_fatbin`.
    index: usize,
    /// Every pointer into the section, whether or not it is in a wrapper.
    pointers: BTreeMap<u64, Pointer>,
    /// The addresses that the wrappers point to.
    starts: BTreeSet<u64>,
}

/// A bundle's new address and bytes, by its old address.
type Moves<'a> = BTreeMap<u64, (u64, &'a Content)>;

impl FatBinary {
    /// `None` for a file that has none.
    pub fn read(data: &dyn ReadAt) -> io::Result<Option<Self>> {
        let Some(image) = Image::read(data)? else {
            return Ok(None);
        };
        let section = image.section_named(data, ".hip_fatbin")?;
        let Some(section) = section.filter(|s| s.sh_type == SHT_PROGBITS && s.sh_size > 0) else {
            return Ok(None);
        };
        data.require(section.sh_offset, section.sh_size, ".hip_fatbin")?;
        let range = section.sh_addr..section.sh_addr.saturating_add(section.sh_size);
        let index = image.sections.iter().position(|other| other == section);

        let wrappers = image.section_named(data, ".hipFatBinSegment")?;
        let wrappers = wrappers.ok_or_else(|| malformed("it has no .hipFatBinSegment"))?;
        let bytes = data.bytes(wrappers.sh_offset, wrappers.sh_size, ".hipFatBinSegment")?;
        let mut fields = Vec::new();
        for (index, record) in bytes.chunks(wrapper::SIZE).enumerate() {
            if record
                .strip_prefix(wrapper::FAT_BINARY_MAGIC)
                .is_none_or(|rest| !rest.starts_with(wrapper::VERSION))
            {
                return Err(malformed("it has an unknown kind of fat binary wrapper"));
            }
            let within = index * wrapper::SIZE + wrapper::POINTER_OFFSET;
            fields.push(wrappers.sh_addr.wrapping_add(within as u64));
        }
        let pointers = pointers(&image, data, &range, &fields)?;
        let starts = fields.iter().map(|field| Some(pointers.get(field)?.target));
        let starts: Option<BTreeSet<_>> = starts.collect();
        let starts = (starts.filter(|starts| starts.first() == Some(&range.start)))
            .ok_or_else(|| malformed("its wrappers do not account for .hip_fatbin"))?;
        Ok(Some(Self {
            index: index.expect("it is one of them"),
            image,
            pointers,
            starts,
        }))
    }

    /// The bundles of the `file` that this was read from, each with the padding after it.
    pub fn bundles(&self, file: &Content) -> Vec<Content> {
        let section = self.section();
        let starts = self.starts.iter().map(|start| start - section.sh_addr);
        let ends = starts.clone().skip(1).chain([section.sh_size]);
        (starts.zip(ends))
            .map(|(start, end)| file.slice(section.sh_offset + start, end - start))
            .collect()
    }

    /// The `file` with other bundles in the place of its own. None may be larger than it was.
    pub fn with_bundles(&self, file: &Content, bundles: &[Content]) -> io::Result<Content> {
        let start = self.section().sh_addr;
        let (mut packed, mut moves) = (Content::default(), Moves::new());
        for (&old, bundle) in self.starts.iter().zip(bundles) {
            // A bundle gets no stricter alignment than it had, so its address never rises.
            let alignment = 1 << (old | repack::ALIGNMENT).trailing_zeros();
            let new = (start + packed.size()).next_multiple_of(alignment);
            packed.pad_to(new - start);
            packed.append(bundle);
            moves.insert(old, (new, bundle));
        }
        let uncut = self.redirected(file, &moves, packed.size())?;
        let mut cut = uncut.clone();
        shrink::replace_section(&mut self.image.clone(), &mut cut, self.index, packed)?;
        if !self.is_intact_in(&cut, &uncut, &moves)? {
            return Err(malformed("once cut, it did not read back as planned"));
        }
        Ok(cut)
    }

    fn section(&self) -> &SectionHeader {
        &self.image.sections[self.index]
    }

    /// Makes pointers and symbols follow their bundles.
    fn redirected(&self, original: &Content, moves: &Moves, new_size: u64) -> io::Result<Content> {
        let mut content = original.clone();
        let moved = |old| {
            moves
                .get(&old)
                .ok_or_else(|| malformed("it points into a bundle"))
        };
        for pointer in self.pointers.values() {
            let (new, _) = moved(pointer.target)?;
            for &field in &pointer.fields {
                content.overwrite(field, &new.to_le_bytes());
            }
        }
        let section = self.section();
        for (offset, mut symbol) in symbols_in(&self.image, &original.open()?, self.index)? {
            if symbol.st_value >= section.sh_addr.saturating_add(section.sh_size) {
                // AMD's clang puts the section last, so `_end` and `_edata` mark its end. GNU ld
                // rounds `_end` up to a word.
                symbol.st_value = section.sh_addr + new_size;
            } else if symbol.st_type() != STT_SECTION {
                let (new, bundle) = moved(symbol.st_value)?;
                symbol.st_value = *new;
                symbol.st_size = symbol.st_size.min(bundle.size());
            }
            content.overwrite(offset, &encode(&[symbol]));
        }
        Ok(content)
    }

    /// Parses the cut file as the loader would map it: each pointer must lead to its bundle,
    /// and each other section must have its address and the bytes that it had in `uncut`.
    fn is_intact_in(&self, cut: &Content, uncut: &Content, moves: &Moves) -> io::Result<bool> {
        let Some(now) = Self::read(&cut.open()?)? else {
            return Ok(false);
        };
        let loaded = |address, len| {
            let offset = now.image.file_offset(address, "a section")?;
            let last = now.image.file_offset(address + len - 1, "a section")?;
            io::Result::Ok((last == offset + len - 1).then(|| cut.slice(offset, len)))
        };
        let is_same = |a: Option<Content>, b: &Content| a.is_some_and(|a| a.has_pieces_of(b));
        let mut is_intact =
            now.image.flaws() == self.image.flaws() && now.pointers.keys().eq(self.pointers.keys());
        for (old, new) in self.pointers.values().zip(now.pointers.values()) {
            let (_, bundle) = &moves[&old.target];
            is_intact &= is_same(loaded(new.target, bundle.size())?, bundle);
        }
        for old in &self.image.sections {
            let has_bytes = old.is_alloc() && old.sh_type != SHT_NOBITS && old.sh_size > 0;
            if has_bytes && old != self.section() {
                let expected = uncut.slice(old.sh_offset, old.sh_size);
                is_intact &= expected.size() == old.sh_size
                    && is_same(loaded(old.sh_addr, old.sh_size)?, &expected);
            }
        }
        Ok(is_intact)
    }
}
