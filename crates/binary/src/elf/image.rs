//! The headers and dynamic table of a 64-bit little-endian ELF file.
//!
//! goblin decodes the records. Its whole-file parser is of no use here, because it needs all of
//! a gigabyte library in memory.

use std::io;

use goblin::container::{Container, Ctx};
use goblin::elf::dynamic::{DT_NULL, DT_STRSZ, DT_STRTAB};
use goblin::elf::header::{EI_CLASS, EI_DATA, ELFCLASS64, ELFDATA2LSB};
use goblin::elf::program_header::{PT_DYNAMIC, PT_LOAD};
use goblin::elf::section_header::SHT_NOBITS;
use goblin::elf::{Dyn, Header, ProgramHeader, SectionHeader};
use rocwheel_base::content::Content;
use rocwheel_base::read::{ReadAt, malformed};
use scroll::ctx::{SizeWith, TryFromCtx, TryIntoCtx};
use scroll::{LE, Pread, Pwrite};

/// Above this, sums of addresses and sizes could overflow in an edit. No real file comes near it.
pub(super) const MAX_ADDRESS: u64 = 1 << 40;

const CTX: Ctx = Ctx {
    container: Container::Big,
    le: LE,
};

pub(super) fn decode<T>(
    data: &dyn ReadAt,
    offset: u64,
    count: u64,
    what: &str,
) -> io::Result<Vec<T>>
where
    T: SizeWith<Ctx> + for<'a> TryFromCtx<'a, Ctx, Error = goblin::error::Error>,
{
    /// LLVM has a tenth as many symbols.
    const MAX_RECORDS: u64 = 2_000_000;
    let size = T::size_with(&CTX);
    data.require(offset, count.saturating_mul(size as u64), what)?;
    if count > MAX_RECORDS {
        return Err(malformed(format!(
            "{what} is over the limit of {MAX_RECORDS} entries"
        )));
    }
    let bytes = data.bytes(offset, count * size as u64, what)?;
    let records = bytes
        .chunks_exact(size)
        .map(|record| record.pread_with(0, CTX));
    records.collect::<Result<_, _>>().map_err(malformed)
}

pub(super) fn encode<T>(records: &[T]) -> Vec<u8>
where
    T: Clone + SizeWith<Ctx> + TryIntoCtx<Ctx, Error = goblin::error::Error>,
{
    let size = T::size_with(&CTX);
    let mut bytes = vec![0; size * records.len()];
    for (slot, record) in bytes.chunks_exact_mut(size).zip(records) {
        slot.pwrite_with(record.clone(), 0, CTX)
            .expect("the slot is a record long");
    }
    bytes
}

/// The NUL-terminated string at `offset` of a string table.
pub(super) fn string_at(table: &[u8], offset: u64) -> io::Result<&str> {
    let tail = usize::try_from(offset)
        .ok()
        .and_then(|offset| table.get(offset..));
    let text = tail.and_then(|tail| {
        std::ffi::CStr::from_bytes_until_nul(tail)
            .ok()?
            .to_str()
            .ok()
    });
    text.ok_or_else(|| {
        malformed(format!(
            "it has no name at offset {offset} of a string table"
        ))
    })
}

/// The section headers alone, of a file that is known to be 64-bit and little-endian.
pub fn sections(data: &dyn ReadAt) -> io::Result<Vec<SectionHeader>> {
    let head = data.bytes(0, 64, "the ELF header")?;
    let header: Header = head.pread(0).map_err(malformed)?;
    let offset = if header.e_shnum == 0 {
        0
    } else {
        header.e_shoff
    };
    decode(
        data,
        offset,
        header.e_shnum.into(),
        "the section header table",
    )
}

#[derive(Debug, Clone)]
pub struct Image {
    pub header: Header,
    pub segments: Vec<ProgramHeader>,
    pub sections: Vec<SectionHeader>,
    /// Up to the terminator; empty for a file that the dynamic loader has nothing to do with.
    pub dynamic: Vec<Dyn>,
    pub strings: Vec<u8>,
}

impl Image {
    /// `None` for a 32-bit or big-endian file: ROCm runs on neither.
    pub fn read(data: &dyn ReadAt) -> io::Result<Option<Self>> {
        let head = data.bytes(0, 64, "the ELF header")?;
        if (head[EI_CLASS], head[EI_DATA]) != (ELFCLASS64, ELFDATA2LSB) {
            return Ok(None);
        }
        let header: Header = head.pread(0).map_err(malformed)?;
        let phnum = header.e_phnum.into();
        let phoff = if phnum == 0 { 0 } else { header.e_phoff };
        let mut image = Self {
            segments: decode(data, phoff, phnum, "the program header table")?,
            sections: sections(data)?,
            header,
            dynamic: Vec::new(),
            strings: Vec::new(),
        };
        // A separate debug file keeps the segments of its program, but none of their bytes.
        let Some(dynamic) = image
            .segment(PT_DYNAMIC)
            .filter(|s| image.has_bytes(s))
            .cloned()
        else {
            return Ok(Some(image));
        };
        for segment in image.loads().filter(|segment| segment.p_filesz > 0) {
            data.require(segment.p_offset, segment.p_filesz, "a loadable segment")?;
        }
        let offset = image.file_offset(dynamic.p_vaddr, "the dynamic table")?;
        image.dynamic = decode(data, offset, dynamic.p_filesz / 16, "the dynamic table")?;
        let end = image
            .dynamic
            .iter()
            .position(|entry| entry.d_tag == DT_NULL);
        image
            .dynamic
            .truncate(end.ok_or_else(|| malformed("its dynamic table has no end"))?);
        if let Some(offset) = image.table(DT_STRTAB, "the dynamic string table")? {
            let size = image.value(DT_STRSZ).unwrap_or(0);
            image.strings = data.bytes(offset, size, "the dynamic string table")?;
        }
        Ok(Some(image))
    }

    pub(super) fn write_headers(&self, content: &mut Content) -> io::Result<()> {
        let mut header = [0; 64];
        header.pwrite_with(self.header, 0, LE).map_err(malformed)?;
        content.overwrite(0, &header);
        content.overwrite(self.header.e_phoff, &encode(&self.segments));
        if !self.sections.is_empty() {
            content.overwrite(self.header.e_shoff, &encode(&self.sections));
        }
        Ok(())
    }

    fn has_bytes(&self, segment: &ProgramHeader) -> bool {
        let is_hollow = |s: &SectionHeader| {
            s.sh_type == SHT_NOBITS && (s.sh_addr, s.sh_size) == (segment.p_vaddr, segment.p_memsz)
        };
        segment.p_filesz > 0 && !self.sections.iter().any(is_hollow)
    }

    pub fn segment(&self, kind: u32) -> Option<&ProgramHeader> {
        self.segments.iter().find(|segment| segment.p_type == kind)
    }

    pub fn section_named(
        &self,
        data: &dyn ReadAt,
        name: &str,
    ) -> io::Result<Option<&SectionHeader>> {
        let Some(names) = self.sections.get(usize::from(self.header.e_shstrndx)) else {
            return Ok(None);
        };
        let names = data.bytes(names.sh_offset, names.sh_size, "the section names")?;
        let mut sections = self.sections.iter();
        Ok(sections.find(|s| string_at(&names, s.sh_name as u64).is_ok_and(|found| found == name)))
    }

    pub fn loads(&self) -> impl Iterator<Item = &ProgramHeader> {
        self.segments
            .iter()
            .filter(|segment| segment.p_type == PT_LOAD)
    }

    /// The value of the first dynamic entry with this tag.
    pub fn value(&self, tag: u64) -> Option<u64> {
        self.dynamic
            .iter()
            .find(|entry| entry.d_tag == tag)
            .map(|entry| entry.d_val)
    }

    pub fn string(&self, offset: impl Into<u64>) -> io::Result<&str> {
        string_at(&self.strings, offset.into())
    }

    /// The file offset of the table that a dynamic entry points to.
    pub fn table(&self, tag: u64, what: &str) -> io::Result<Option<u64>> {
        self.value(tag)
            .map(|address| self.file_offset(address, what))
            .transpose()
    }

    pub(super) fn file_offset(&self, address: u64, what: &str) -> io::Result<u64> {
        let offset = self.loads().find_map(|segment| {
            let within = address.checked_sub(segment.p_vaddr)?;
            (within < segment.p_filesz).then(|| segment.p_offset + within)
        });
        offset.ok_or_else(|| malformed(format!("{what} lies in no loadable segment")))
    }
}
