//! Dynamic symbols and their versions.

use std::collections::BTreeMap;
use std::io;

use goblin::elf::dynamic::{
    DT_GNU_HASH, DT_HASH, DT_SYMTAB, DT_VERDEF, DT_VERDEFNUM, DT_VERNEED, DT_VERNEEDNUM, DT_VERSYM,
};
use goblin::elf::section_header::SHT_DYNSYM;
use goblin::elf::sym::Sym;
use goblin::elf::symver::{VER_FLG_BASE, VER_FLG_WEAK, VERSYM_VERSION};
use rocwheel_base::read::{ReadAt, malformed};
use serde::{Deserialize, Serialize};

use super::image::{Image, decode};

/// A version's index has 15 bits, so no sound table has more entries.
const MAX_VERSIONS: u64 = 1 << 15;
const VERSIONS: &str = "the symbol version table";

/// A version that one library needs from another.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct VersionNeed {
    pub library: String,
    pub version: String,
    pub weak: bool,
}

/// One library's record in the version needs.
pub(super) struct NeedRecord {
    /// Where the offset of the library's name is stored.
    pub name_field: u64,
    pub library: String,
    /// By the index that symbols use.
    pub versions: Vec<(u16, VersionNeed)>,
}

/// The offsets of up to `count` records, each of which holds the distance to the next at `link`.
fn chain(data: &dyn ReadAt, first: u64, count: u64, link: u64) -> io::Result<Vec<u64>> {
    let mut offsets = Vec::new();
    let mut offset = first;
    for _ in 0..count.min(MAX_VERSIONS) {
        offsets.push(offset);
        match data.u32_at(offset + link, VERSIONS)? {
            0 => break,
            next => offset += u64::from(next),
        }
    }
    Ok(offsets)
}

impl Image {
    fn version_records(
        &self,
        data: &dyn ReadAt,
        tag: u64,
        count: u64,
        link: u64,
    ) -> io::Result<Vec<u64>> {
        match self.table(tag, VERSIONS)? {
            Some(first) => chain(data, first, self.value(count).unwrap_or(MAX_VERSIONS), link),
            None => Ok(Vec::new()),
        }
    }

    pub(super) fn version_needs(&self, data: &dyn ReadAt) -> io::Result<Vec<NeedRecord>> {
        let word = |offset| data.u32_at(offset, VERSIONS);
        let mut records = Vec::new();
        let mut total = 0;
        for need in self.version_records(data, DT_VERNEED, DT_VERNEEDNUM, 12)? {
            let library = self.string(word(need + 4)?)?.to_owned();
            let (count, first) = (word(need)? >> 16, need + u64::from(word(need + 8)?));
            let mut versions = Vec::new();
            for aux in chain(data, first, count.into(), 12)? {
                let flags_and_index = word(aux + 4)?;
                let version = VersionNeed {
                    library: library.clone(),
                    version: self.string(word(aux + 8)?)?.to_owned(),
                    weak: flags_and_index as u16 & VER_FLG_WEAK != 0,
                };
                versions.push(((flags_and_index >> 16) as u16 & VERSYM_VERSION, version));
            }
            total += versions.len() as u64;
            if total > MAX_VERSIONS {
                return Err(malformed(format!("{VERSIONS} has too many entries")));
            }
            records.push(NeedRecord {
                name_field: need + 4,
                library,
                versions,
            });
        }
        Ok(records)
    }

    /// The versions that this library defines, by the index that symbols use.
    pub(super) fn version_definitions(
        &self,
        data: &dyn ReadAt,
    ) -> io::Result<BTreeMap<u16, String>> {
        let word = |offset| data.u32_at(offset, VERSIONS);
        let mut definitions = BTreeMap::new();
        for definition in self.version_records(data, DT_VERDEF, DT_VERDEFNUM, 16)? {
            if (word(definition)? >> 16) as u16 & VER_FLG_BASE == 0 {
                let name = word(definition + u64::from(word(definition + 12)?))?;
                definitions.insert(word(definition + 4)? as u16, self.string(name)?.to_owned());
            }
        }
        Ok(definitions)
    }

    /// Each dynamic symbol with its version index.
    pub fn symbols(&self, data: &dyn ReadAt) -> io::Result<Vec<(Sym, u16)>> {
        const SYMBOLS: &str = "the dynamic symbol table";
        let Some(offset) = self.table(DT_SYMTAB, SYMBOLS)? else {
            return Ok(Vec::new());
        };
        let count = self.symbol_count(data)?;
        let symbols: Vec<Sym> = decode(data, offset, count, SYMBOLS)?;
        let versions = match self.table(DT_VERSYM, VERSIONS)? {
            Some(offset) => data.bytes(offset, count * 2, VERSIONS)?,
            None => vec![0; symbols.len() * 2],
        };
        let versions = versions.as_chunks().0.iter();
        let indices = versions.map(|&index| u16::from_le_bytes(index) & VERSYM_VERSION);
        Ok(symbols.into_iter().zip(indices).collect())
    }

    /// The dynamic table does not say how many symbols there are. Where the section headers have
    /// been stripped, the hash table tells.
    fn symbol_count(&self, data: &dyn ReadAt) -> io::Result<u64> {
        const HASH: &str = "the symbol hash table";
        let word = |offset| data.u32_at(offset, HASH).map(u64::from);
        if let Some(section) = self.sections.iter().find(|s| s.sh_type == SHT_DYNSYM) {
            return Ok(section.sh_size / 24);
        }
        if let Some(table) = self.table(DT_HASH, HASH)? {
            return word(table + 4);
        }
        let Some(table) = self.table(DT_GNU_HASH, HASH)? else {
            return Ok(0);
        };
        let (bucket_count, first_hashed) = (word(table)?, word(table + 4)?);
        let buckets_at = table + 16 + word(table + 8)? * 8;
        let buckets = data.bytes(buckets_at, bucket_count * 4, HASH)?;
        let starts = buckets
            .as_chunks()
            .0
            .iter()
            .map(|&b| u64::from(u32::from_le_bytes(b)));
        let Some(mut last) = starts.max().filter(|&start| start >= first_hashed) else {
            return Ok(first_hashed);
        };
        while word(buckets_at + (bucket_count + last - first_hashed) * 4)? & 1 == 0 {
            last += 1;
        }
        Ok(last + 1)
    }
}
