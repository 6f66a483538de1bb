//! The export table.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use goblin::pe::export::{ExportDirectoryTable, SIZEOF_EXPORT_DIRECTORY_TABLE};
use rocwheel_base::read::malformed;
use scroll::{LE, Pread};
use serde::{Deserialize, Serialize};

use super::{Image, Symbol};

const EXPORTS: &str = "the export table";
/// Real chains of forwarders have two or three links; a longer one is a loop.
pub const MAX_FORWARDS: usize = 32;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Export {
    Own,
    /// The loader looks there instead.
    Forwarded {
        dll: String,
        symbol: Symbol,
    },
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Exports {
    pub by_ordinal: BTreeMap<u16, Export>,
    pub ordinals: BTreeMap<Box<str>, u16>,
}

impl Exports {
    pub(super) fn read(image: &Image) -> io::Result<Self> {
        let mut exports = Self::default();
        let Some(directory) = image.optional.data_directories.get_export_table() else {
            return Ok(exports);
        };
        let start = u64::from(directory.virtual_address);
        let bytes = image.bytes::<SIZEOF_EXPORT_DIRECTORY_TABLE>(start, EXPORTS)?;
        let table: ExportDirectoryTable = bytes.pread_with(0, LE).map_err(malformed)?;
        let ordinal = |index: u64| (u64::from(table.ordinal_base) + index) as u16;
        let entry = |table: u32, index: u64| {
            let word = image.u32(u64::from(table) + index * 4, EXPORTS);
            word.map(u64::from)
        };
        for index in 0..table.address_table_entries.into() {
            let export = match entry(table.export_address_table_rva, index)? {
                0 => continue,
                address if (start..start + u64::from(directory.size)).contains(&address) => {
                    forwarder(&image.string(address, EXPORTS)?)?
                }
                _ => Export::Own,
            };
            exports.by_ordinal.insert(ordinal(index), export);
        }
        for index in 0..table.number_of_name_pointers.into() {
            let name = image.string(entry(table.name_pointer_rva, index)?, EXPORTS)?;
            let slot = image.bytes(u64::from(table.ordinal_table_rva) + index * 2, EXPORTS)?;
            let ordinal = ordinal(u16::from_le_bytes(slot).into());
            exports.ordinals.insert(name.into(), ordinal);
        }
        Ok(exports)
    }

    /// Unlike the names of DLLs, those of symbols must match in letter case.
    pub fn get(&self, symbol: &Symbol) -> Option<&Export> {
        self.by_ordinal.get(match symbol {
            Symbol::Name(name) => self.ordinals.get(name)?,
            Symbol::Ordinal(ordinal) => ordinal,
        })
    }

    pub fn forwarded_to(&self) -> BTreeSet<&str> {
        let targets = self.by_ordinal.values().filter_map(|export| match export {
            Export::Own => None,
            Export::Forwarded { dll, .. } => Some(dll.as_str()),
        });
        targets.collect()
    }
}

/// `NTDLL.RtlAllocateHeap`, `python311.dll.PyList_New` or `other.#12`.
fn forwarder(text: &str) -> io::Result<Export> {
    let (dll, symbol) = (text.rsplit_once('.')).ok_or_else(|| {
        malformed(format!(
            "it forwards an export to {text:?}, which is no DLL"
        ))
    })?;
    let ordinal = symbol.strip_prefix('#').and_then(|n| n.parse().ok());
    let extension = if dll.contains('.') { "" } else { ".dll" };
    Ok(Export::Forwarded {
        dll: format!("{dll}{extension}"),
        symbol: ordinal.map_or_else(|| Symbol::Name(symbol.into()), Symbol::Ordinal),
    })
}
