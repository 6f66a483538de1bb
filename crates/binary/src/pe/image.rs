//! A PE file's headers, and its bytes by the addresses that they have once it is loaded.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io;

use goblin::pe::header::{CoffHeader, PE_MAGIC, PE_POINTER_OFFSET, SIZEOF_COFF_HEADER};
use goblin::pe::optional_header::{MAGIC_64, OptionalHeader};
use goblin::pe::section_table::SIZEOF_SECTION_TABLE;
use rocwheel_base::read::{ReadAt, Window, malformed};
use scroll::{LE, Pread};

const PAGE: u64 = 64 << 10;
const MAX_PAGES: usize = 1024;
/// Tables may share their bytes, so a small file could ask for any amount of time and memory.
const MAX_TABLE_BYTES: usize = 128 << 20;
/// What keeping one entry costs, beyond its bytes.
const ENTRY_COST: usize = 32;
/// Windows XP's limit. Later versions allow more, but no linker writes them.
const MAX_SECTIONS: u16 = 96;

struct Section {
    name: [u8; 8],
    address: u64,
    offset: u64,
    /// The part that is in the file, less the padding. The rest is zeros.
    stored: u64,
    size: u64,
}

pub struct Image<'a> {
    data: &'a dyn ReadAt,
    pub coff: CoffHeader,
    pub(super) optional: OptionalHeader,
    sections: Vec<Section>,
    /// A cache, because the tables point back and forth and a zip member is slow to seek in.
    pages: RefCell<HashMap<u64, Vec<u8>>>,
    budget: Cell<usize>,
}

impl<'a> Image<'a> {
    /// `None` if there is no PE signature where the DOS header points.
    pub fn read(data: &'a dyn ReadAt) -> io::Result<Option<Self>> {
        let word = |offset| {
            data.peek(offset, 4)
                .map(|b| b.pread_with::<u32>(0, LE).ok())
        };
        let Some(start) = word(PE_POINTER_OFFSET.into())?.map(u64::from) else {
            return Ok(None);
        };
        if word(start)? != Some(PE_MAGIC) {
            return Ok(None);
        }
        let bytes = data.bytes(start + 4, SIZEOF_COFF_HEADER as u64, "the COFF header")?;
        let coff: CoffHeader = bytes.pread_with(0, LE).map_err(malformed)?;
        let start = start + 4 + bytes.size();
        let len = coff.size_of_optional_header.into();
        let bytes = data.bytes(start, len, "the optional header")?;
        let optional: OptionalHeader = bytes.pread_with(0, LE).map_err(malformed)?;
        if coff.number_of_sections > MAX_SECTIONS {
            return Err(malformed(format!("it has over {MAX_SECTIONS} sections")));
        }
        let table_len = u64::from(coff.number_of_sections) * SIZEOF_SECTION_TABLE as u64;
        let table = data.bytes(start + len, table_len, "the section table")?;
        let sections = table.chunks(SIZEOF_SECTION_TABLE);
        let sections = sections.map(|header| Section::read(header, data));
        if let Some(signature) = optional.data_directories.get_certificate_table() {
            let (offset, len) = (signature.virtual_address, signature.size);
            data.require(offset.into(), len.into(), "its signature")?;
        }
        Ok(Some(Self {
            data,
            coff,
            optional,
            sections: sections.collect::<io::Result<_>>()?,
            pages: RefCell::default(),
            // Tables may lie in zero fill, where a small file could make them any length.
            budget: Cell::new(MAX_TABLE_BYTES.min(data.size().saturating_mul(16) as usize)),
        }))
    }

    /// The bytes of a section, if it has any. An image keeps eight letters of each name.
    pub fn section(&self, name: &str) -> io::Result<Option<Window<'a>>> {
        let is_named = |s: &&Section| s.name.split(|&b| b == 0).next() == Some(name.as_bytes());
        let found = self.sections.iter().find(is_named);
        (found.filter(|section| section.stored > 0))
            .map(|section| Window::new(self.data, section.offset, section.stored, name))
            .transpose()
    }

    pub(super) fn pointer_size(&self) -> u64 {
        match self.optional.standard_fields.magic {
            MAGIC_64 => 8,
            _ => 4,
        }
    }

    pub(super) fn bytes<const N: usize>(&self, address: u64, what: &str) -> io::Result<[u8; N]> {
        self.spend(N + ENTRY_COST)?;
        let mut bytes = [0; N];
        for (byte, address) in bytes.iter_mut().zip(address..) {
            *byte = self.byte(address, what)?;
        }
        Ok(bytes)
    }

    pub(super) fn u32(&self, address: u64, what: &str) -> io::Result<u32> {
        self.bytes(address, what).map(u32::from_le_bytes)
    }

    pub(super) fn string(&self, address: u64, what: &str) -> io::Result<String> {
        let mut text = Vec::new();
        loop {
            self.spend(1)?;
            match self.byte(address + text.len() as u64, what)? {
                0 => return Ok(String::from_utf8_lossy(&text).into_owned()),
                byte => text.push(byte),
            }
        }
    }

    fn spend(&self, bytes: usize) -> io::Result<()> {
        let left = self.budget.get().checked_sub(bytes);
        let too_large = || malformed("its import and export tables are over the limit of 128 MiB");
        self.budget.set(left.ok_or_else(too_large)?);
        Ok(())
    }

    fn byte(&self, address: u64, what: &str) -> io::Result<u8> {
        let mut sections = self.sections.iter();
        let section = sections.find(|s| (s.address..s.address + s.size).contains(&address));
        let section = section.ok_or_else(|| malformed(format!("{what} is in no section")))?;
        if address - section.address >= section.stored {
            return Ok(0);
        }
        let offset = section.offset + (address - section.address);
        let mut pages = self.pages.borrow_mut();
        if pages.len() > MAX_PAGES {
            return Err(malformed(format!("{what} is spread over more than 64 MiB")));
        }
        let page = match pages.entry(offset / PAGE) {
            Entry::Occupied(page) => page.into_mut(),
            Entry::Vacant(slot) => slot.insert(self.data.peek(offset / PAGE * PAGE, PAGE)?),
        };
        Ok(page[(offset % PAGE) as usize])
    }
}

impl Section {
    fn read(header: &[u8], data: &dyn ReadAt) -> io::Result<Self> {
        let field = |offset| header.u32_at(offset, "a section header").map(u64::from);
        let virtual_size = field(8)?;
        let virtual_address = field(12)?;
        let size_of_raw_data = field(16)?;
        let pointer_to_raw_data = field(20)?;
        let size = match virtual_size {
            0 => size_of_raw_data,
            size => size,
        };
        if size_of_raw_data > 0 {
            data.require(pointer_to_raw_data, size_of_raw_data, "a section")?;
        }
        Ok(Self {
            name: *header.first_chunk().expect("a header has 40 bytes"),
            address: virtual_address,
            offset: pointer_to_raw_data,
            stored: size.min(size_of_raw_data),
            size,
        })
    }
}
