//! Dynamic symbols and their versions.

use std::collections::BTreeMap;
use std::io;

use goblin::elf::dynamic::{
    DT_GNU_HASH, DT_HASH, DT_SYMTAB, DT_VERDEF, DT_VERDEFNUM, DT_VERNEED, DT_VERNEEDNUM, DT_VERSYM,
};
use goblin::elf::section_header::SHT_DYNSYM;
use goblin::elf::sym::Sym;
use goblin::elf::sym::sym64::SIZEOF_SYM;
use goblin::elf::symver::{VER_FLG_BASE, VER_FLG_WEAK, VERSYM_VERSION};
use rocwheel_base::read::{ReadAt, malformed};
use scroll::ctx::TryFromCtx;
use scroll::{Endian, LE, Pread};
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

/// A version that a library defines.
pub(super) struct DefinitionRecord {
    /// Where `index` is stored.
    pub index_field: u64,
    pub index: u16,
    pub name: String,
}

// goblin reads these only through section headers, and from a file that is wholly in memory.

#[derive(Pread)]
struct Verneed {
    _vn_version: u16,
    vn_cnt: u16,
    vn_file: u32,
    vn_aux: u32,
    vn_next: u32,
}

#[derive(Pread)]
struct Vernaux {
    _vna_hash: u32,
    vna_flags: u16,
    vna_other: u16,
    vna_name: u32,
    vna_next: u32,
}

#[derive(Pread)]
struct Verdef {
    _vd_version: u16,
    vd_flags: u16,
    vd_ndx: u16,
    _vd_cnt: u16,
    _vd_hash: u32,
    vd_aux: u32,
    vd_next: u32,
}

const VN_FILE_OFFSET: u64 = 4;
const VD_NDX_OFFSET: u64 = 4;

/// Up to `count` records with their offsets. `next` gives the distance from each to the next.
fn linked_records<T>(
    data: &dyn ReadAt,
    first: u64,
    count: u64,
    next: fn(&T) -> u32,
) -> io::Result<Vec<(u64, T)>>
where
    T: for<'a> TryFromCtx<'a, Endian, Error = scroll::Error>,
{
    let mut records = Vec::new();
    let mut offset = first;
    for _ in 0..count.min(MAX_VERSIONS) {
        let bytes = data.bytes(offset, size_of::<T>() as u64, VERSIONS)?;
        let record = bytes.pread_with(0, LE).map_err(malformed)?;
        let distance = next(&record);
        records.push((offset, record));
        if distance == 0 {
            break;
        }
        offset += u64::from(distance);
    }
    Ok(records)
}

impl Image {
    pub(super) fn version_needs(&self, data: &dyn ReadAt) -> io::Result<Vec<NeedRecord>> {
        let Some(first) = self.table(DT_VERNEED, VERSIONS)? else {
            return Ok(Vec::new());
        };
        let count = self.value(DT_VERNEEDNUM).unwrap_or(MAX_VERSIONS);
        let (mut records, mut total) = (Vec::new(), 0);
        for (offset, need) in linked_records(data, first, count, |need: &Verneed| need.vn_next)? {
            let library = self.string(need.vn_file)?.to_owned();
            let first_aux = offset + u64::from(need.vn_aux);
            let mut versions = Vec::new();
            for (_, aux) in linked_records(data, first_aux, need.vn_cnt.into(), |aux: &Vernaux| {
                aux.vna_next
            })? {
                let version = VersionNeed {
                    library: library.clone(),
                    version: self.string(aux.vna_name)?.to_owned(),
                    weak: aux.vna_flags & VER_FLG_WEAK != 0,
                };
                versions.push((aux.vna_other & VERSYM_VERSION, version));
            }
            total += versions.len() as u64;
            if total > MAX_VERSIONS {
                return Err(malformed(format!("{VERSIONS} has too many entries")));
            }
            records.push(NeedRecord {
                name_field: offset + VN_FILE_OFFSET,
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
        let records = self.definition_records(data)?.into_iter();
        Ok(records.map(|own| (own.index, own.name)).collect())
    }

    pub(super) fn definition_records(
        &self,
        data: &dyn ReadAt,
    ) -> io::Result<Vec<DefinitionRecord>> {
        let mut definitions = Vec::new();
        let Some(first) = self.table(DT_VERDEF, VERSIONS)? else {
            return Ok(definitions);
        };
        let count = self.value(DT_VERDEFNUM).unwrap_or(MAX_VERSIONS);
        for (offset, definition) in
            linked_records(data, first, count, |definition: &Verdef| definition.vd_next)?
        {
            if definition.vd_flags & VER_FLG_BASE == 0 {
                // It is the first field of the first Verdaux.
                let vda_name = data.u32_at(offset + u64::from(definition.vd_aux), VERSIONS)?;
                definitions.push(DefinitionRecord {
                    index_field: offset + VD_NDX_OFFSET,
                    index: definition.vd_ndx,
                    name: self.string(vda_name)?.to_owned(),
                });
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
    pub(super) fn symbol_count(&self, data: &dyn ReadAt) -> io::Result<u64> {
        const HASH: &str = "the symbol hash table";
        let u32_at = |offset| data.u32_at(offset, HASH).map(u64::from);
        if let Some(section) = self.sections.iter().find(|s| s.sh_type == SHT_DYNSYM) {
            return Ok(section.sh_size / SIZEOF_SYM as u64);
        }
        if let Some(table) = self.table(DT_HASH, HASH)? {
            let nchain = u32_at(table + 4)?;
            return Ok(nchain);
        }
        let Some(table) = self.table(DT_GNU_HASH, HASH)? else {
            return Ok(0);
        };
        // A header of four words is followed by the Bloom filter, the buckets and the chains.
        let (nbuckets, symoffset, bloom_size) =
            (u32_at(table)?, u32_at(table + 4)?, u32_at(table + 8)?);
        let buckets_at = table + 16 + bloom_size * 8;
        let chains_at = buckets_at + nbuckets * 4;
        let buckets = data.bytes(buckets_at, nbuckets * 4, HASH)?;
        let (buckets, _) = buckets.as_chunks();
        let chain_starts = buckets
            .iter()
            .map(|&bucket| u64::from(u32::from_le_bytes(bucket)));
        let Some(mut last) = chain_starts.max().filter(|&start| start >= symoffset) else {
            return Ok(symoffset);
        };
        // The lowest bit marks the end of a chain, and the last chain ends with the last symbol.
        while u32_at(chains_at + (last - symoffset) * 4)? & 1 == 0 {
            last += 1;
        }
        Ok(last + 1)
    }
}
