//! Finds all that an ELF file says about addresses in one of its sections, so that what lies
//! there can move: relocations, the words that they apply to, and symbols.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

use goblin::elf::SectionHeader;
use goblin::elf::dynamic::{DT_REL, DT_RELA, DT_RELASZ};
use goblin::elf::header::{EM_AARCH64, EM_X86_64};
use goblin::elf::reloc::{R_AARCH64_RELATIVE, R_X86_64_RELATIVE};
use goblin::elf::section_header::{SHT_DYNSYM, SHT_SYMTAB};
use goblin::elf::sym::Sym;
use rocwheel_base::read::{ReadAt, malformed};

use super::image::{Image, decode};

const DT_RELRSZ: u64 = 35;
const DT_RELR: u64 = 36;
const DT_ANDROID_RELA: u64 = 0x6000_0011;
const RECORD_SIZE: u64 = 24;
const RELOCATIONS: &str = "the relocation table";

/// A word that holds an address once the file is loaded.
#[derive(Debug, PartialEq)]
pub(super) struct Pointer {
    pub target: u64,
    /// The file offsets at which the target address is stored. Empty if a symbol supplies it.
    pub fields: Vec<u64>,
}

/// The pointers to `range`, by their own address. `known` are words that are pointers even
/// without a relocation, as in a program with fixed addresses.
pub(super) fn pointers(
    image: &Image,
    data: &dyn ReadAt,
    range: &Range<u64>,
    known: &[u64],
) -> io::Result<BTreeMap<u64, Pointer>> {
    let relative = match image.header.e_machine {
        EM_X86_64 => R_X86_64_RELATIVE,
        EM_AARCH64 => R_AARCH64_RELATIVE,
        _ => return Err(malformed("it is for neither x86-64 nor AArch64")),
    };
    if image
        .value(DT_REL)
        .or(image.value(DT_ANDROID_RELA))
        .is_some()
    {
        return Err(malformed("its relocations are neither RELA nor RELR"));
    }
    let outside = |address: u64| match range.contains(&address) {
        true => Err(malformed("a relocation changes its device code")),
        false => Ok(address),
    };
    let mut found = BTreeMap::new();
    let mut words = Words::new(image, data);
    let (_, relr) = table(image, data, DT_RELR, DT_RELRSZ)?;
    for address in relr_addresses(&relr).chain(known.iter().copied()) {
        let (field, target) = words.at(outside(address)?)?;
        if range.contains(&target) {
            let fields = vec![field];
            found.insert(address, Pointer { target, fields });
        }
    }

    let symbols = image.symbols(data)?;
    let (start, records) = table(image, data, DT_RELA, DT_RELASZ)?;
    for (index, &[address, info, addend]) in (0..).zip(records.as_chunks().0) {
        outside(address)?;
        let symbol = symbols.get((info >> 32) as usize);
        let symbol = symbol.filter(|(s, _)| s.st_shndx != 0 && range.contains(&s.st_value));
        let pointer = match symbol {
            _ if info as u32 == relative && range.contains(&addend) => Pointer {
                target: addend,
                fields: vec![start + index * RECORD_SIZE + 16, words.at(address)?.0],
            },
            Some(_) if addend != 0 => return Err(malformed("it points into a bundle")),
            Some((symbol, _)) => Pointer {
                target: symbol.st_value,
                fields: Vec::new(),
            },
            None => continue,
        };
        found.insert(address, pointer);
    }
    Ok(found)
}

/// The symbols of a section, each with the file offset of its record.
pub(super) fn symbols_in(
    image: &Image,
    data: &dyn ReadAt,
    section: usize,
) -> io::Result<Vec<(u64, Sym)>> {
    let is_table = |s: &&SectionHeader| matches!(s.sh_type, SHT_SYMTAB | SHT_DYNSYM);
    let mut found = Vec::new();
    for table in image.sections.iter().filter(is_table) {
        let count = table.sh_size / RECORD_SIZE;
        let symbols: Vec<Sym> = decode(data, table.sh_offset, count, "a symbol table")?;
        let offsets = (table.sh_offset..).step_by(RECORD_SIZE as usize);
        found.extend(offsets.zip(symbols).filter(|(_, s)| s.st_shndx == section));
    }
    Ok(found)
}

/// A relocation table's file offset and words.
fn table(image: &Image, data: &dyn ReadAt, tag: u64, size: u64) -> io::Result<(u64, Vec<u64>)> {
    let size = image.value(size).unwrap_or(0);
    if size == 0 {
        return Ok((0, Vec::new()));
    }
    let start = image.table(tag, RELOCATIONS)?;
    let start = start.ok_or_else(|| malformed(format!("{RELOCATIONS} has no address")))?;
    let bytes = data.bytes(start, size, RELOCATIONS)?;
    let words = bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes);
    Ok((start, words.collect()))
}

/// An even entry is an address; an odd one is a bitmap of the 63 words after the last.
fn relr_addresses(entries: &[u64]) -> impl Iterator<Item = u64> {
    let mut next = 0u64;
    entries.iter().flat_map(move |&entry| {
        let (start, bitmap, words) = match entry & 1 {
            0 => (entry, 1, 1),
            _ => (next, entry >> 1, 63),
        };
        next = start.wrapping_add(words * 8);
        let bits = (0..words).filter(move |bit| bitmap >> bit & 1 == 1);
        bits.map(move |bit| start.wrapping_add(bit * 8))
    })
}

/// Reads words by address, a block at a time: a library has a million of them, in order.
struct Words<'a> {
    image: &'a Image,
    data: &'a dyn ReadAt,
    block: Vec<u8>,
    block_start: u64,
}

impl<'a> Words<'a> {
    fn new(image: &'a Image, data: &'a dyn ReadAt) -> Self {
        Self {
            image,
            data,
            block: Vec::new(),
            block_start: 0,
        }
    }

    /// A word's file offset and value.
    fn at(&mut self, address: u64) -> io::Result<(u64, u64)> {
        const WORD: &str = "a relocated word";
        let offset = self.image.file_offset(address, WORD)?;
        if offset < self.block_start || offset + 8 > self.block_start + self.block.size() {
            (self.block, self.block_start) = (self.data.peek(offset, 1 << 14)?, offset);
        }
        Ok((offset, self.block.u64_at(offset - self.block_start, WORD)?))
    }
}
