//! The import table and the delay-import table.

use std::{fmt, io};

use goblin::pe::import::{ImportDirectoryEntry, SIZEOF_IMPORT_DIRECTORY_ENTRY};
use rocwheel_base::read::malformed;
use scroll::{LE, Pread};
use serde::{Deserialize, Serialize};

use super::Image;

const IMPORTS: &str = "the import table";
const DELAY_IMPORTS: &str = "the delay-import table";
// The delay-load directory table, which goblin does not define.
const SIZEOF_DELAY_ENTRY: usize = 32;
const DELAY_NAME_OFFSET: u64 = 4;
const DELAY_IMPORT_NAME_TABLE_OFFSET: u64 = 16;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Symbol {
    Name(Box<str>),
    Ordinal(u16),
}

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => f.write_str(name),
            Self::Ordinal(ordinal) => write!(f, "ordinal {ordinal}"),
        }
    }
}

/// What a module takes from one DLL.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Dependency {
    pub dll: String,
    /// It is loaded at the first call, so a fault shows only then.
    pub is_delayed: bool,
    pub symbols: Vec<Symbol>,
}

pub(super) fn read(image: &Image) -> io::Result<Vec<Dependency>> {
    let directories = &image.optional.data_directories;
    let mut found = Vec::new();
    if let Some(table) = directories.get_import_table() {
        for address in (table.virtual_address.into()..).step_by(SIZEOF_IMPORT_DIRECTORY_ENTRY) {
            let bytes = image.bytes::<SIZEOF_IMPORT_DIRECTORY_ENTRY>(address, IMPORTS)?;
            let entry: ImportDirectoryEntry = bytes.pread_with(0, LE).map_err(malformed)?;
            if entry.name_rva == 0 {
                break;
            }
            // Some linkers write only the table that the loader fills in.
            let lookups = match entry.import_lookup_table_rva {
                0 => entry.import_address_table_rva,
                lookups => lookups,
            };
            found.push(Dependency {
                dll: image.string(entry.name_rva.into(), IMPORTS)?,
                is_delayed: false,
                symbols: symbols(image, lookups, IMPORTS)?,
            });
        }
    }
    if let Some(table) = directories.get_delay_import_descriptor() {
        for address in (u64::from(table.virtual_address)..).step_by(SIZEOF_DELAY_ENTRY) {
            let name = image.u32(address + DELAY_NAME_OFFSET, DELAY_IMPORTS)?;
            if name == 0 {
                break;
            }
            let lookups = image.u32(address + DELAY_IMPORT_NAME_TABLE_OFFSET, DELAY_IMPORTS)?;
            found.push(Dependency {
                dll: image.string(name.into(), DELAY_IMPORTS)?,
                is_delayed: true,
                symbols: symbols(image, lookups, DELAY_IMPORTS)?,
            });
        }
    }
    Ok(found)
}

fn symbols(image: &Image, table: u32, what: &str) -> io::Result<Vec<Symbol>> {
    const HINT_SIZE: u64 = 2;
    let size = image.pointer_size();
    let mut symbols = Vec::new();
    for address in (u64::from(table)..).step_by(size as usize) {
        let (low, high) = (
            image.u32(address, what)?,
            image.u32(address + size - 4, what)?,
        );
        let is_ordinal = high >> 31 == 1;
        symbols.push(match low {
            _ if is_ordinal => Symbol::Ordinal(low as u16),
            0 => break,
            _ => Symbol::Name(image.string(u64::from(low) + HINT_SIZE, what)?.into()),
        });
    }
    Ok(symbols)
}
