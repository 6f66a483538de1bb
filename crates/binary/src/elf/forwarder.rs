//! An empty library that needs one other. It stands in for a link, which a wheel cannot hold.
//!
//! `dlopen` of its name loads the real library, or finds it loaded, and `dlsym` searches both. A
//! copy under the second name would be loaded a second time, with state of its own.

use std::io;

use goblin::elf::dynamic::{
    DT_HASH, DT_NEEDED, DT_NULL, DT_RPATH, DT_STRSZ, DT_STRTAB, DT_SYMENT, DT_SYMTAB,
};
use goblin::elf::program_header::{PF_R, PF_W, PT_DYNAMIC, PT_GNU_STACK, PT_LOAD};
use goblin::elf::section_header::{
    SHF_ALLOC, SHF_WRITE, SHT_DYNAMIC, SHT_DYNSYM, SHT_HASH, SHT_STRTAB,
};
use goblin::elf::{Dyn, Header, ProgramHeader, SectionHeader, Sym};
use rocwheel_base::content::Content;
use rocwheel_base::read::malformed;

use super::Image;
use super::image::encode;

/// The ELF header and three program headers.
const HEADERS_SIZE: u64 = 64 + 3 * 56;
const SYMBOL_SIZE: u64 = 24;
/// The largest page of any CPU that ROCm runs on.
const PAGE: u64 = 1 << 16;
/// One empty bucket, and a chain for the null symbol.
const EMPTY_HASH_TABLE: [u32; 4] = [1, 1, 0, 0];
/// The index of each section that another refers to.
const DYNSYM: u32 = 2;
const DYNSTR: u32 = 3;

/// A forwarder for the same CPU as `library`, which it finds as `needed` through `rpath`.
pub fn forwarder(library: &Content, needed: &str, rpath: &str) -> io::Result<Content> {
    let model = Image::read(&library.open()?)?.ok_or_else(|| malformed("it is not 64-bit ELF"))?;
    let strings = format!("\0{needed}\0{rpath}\0");
    let mut file = Sections::default();
    let hash_table = EMPTY_HASH_TABLE.map(u32::to_le_bytes).concat();
    let hash = file.add(".hash", SHT_HASH, &hash_table);
    let symbols = file.add(".dynsym", SHT_DYNSYM, &encode(&[Sym::default()]));
    let names = file.add(".dynstr", SHT_STRTAB, strings.as_bytes());
    let entries = [
        (DT_NEEDED, 1),
        (DT_RPATH, needed.len() as u64 + 2),
        (DT_HASH, hash),
        (DT_SYMTAB, symbols),
        (DT_SYMENT, SYMBOL_SIZE),
        (DT_STRTAB, names),
        (DT_STRSZ, strings.len() as u64),
        (DT_NULL, 0),
    ];
    let table = encode(&entries.map(|(d_tag, d_val)| Dyn { d_tag, d_val }));
    let dynamic = file.add(".dynamic", SHT_DYNAMIC, &table);
    let segment = |p_type, start, size, p_align| ProgramHeader {
        p_type,
        // glibc before 2.35 writes to the dynamic table.
        p_flags: PF_R | PF_W,
        p_offset: start,
        p_vaddr: start,
        p_paddr: start,
        p_filesz: size,
        p_memsz: size,
        p_align,
    };
    let segments = vec![
        segment(PT_LOAD, 0, file.content.size(), PAGE),
        segment(PT_DYNAMIC, dynamic, table.len() as u64, 8),
        segment(PT_GNU_STACK, 0, 0, 16),
    ];

    let (mut content, sections) = file.finish();
    let header = Header {
        e_entry: 0,
        e_phoff: 64,
        e_phnum: segments.len() as u16,
        e_shoff: content.size(),
        e_shentsize: 64,
        e_shnum: sections.len() as u16,
        e_shstrndx: sections.len() as u16 - 1,
        ..model.header
    };
    let image = Image {
        header,
        segments,
        sections,
        ..model
    };
    image.write_headers(&mut content)?;
    Ok(content)
}

/// The loader needs no sections, but `strip` and `patchelf` do. Addresses equal file offsets.
struct Sections {
    content: Content,
    headers: Vec<SectionHeader>,
    names: String,
}

impl Default for Sections {
    fn default() -> Self {
        let mut content = Content::default();
        content.pad_to(HEADERS_SIZE);
        Self {
            content,
            headers: vec![SectionHeader::default()],
            names: "\0.shstrtab\0".to_owned(),
        }
    }
}

impl Sections {
    /// Adds a section that is loaded, and returns its address.
    fn add(&mut self, name: &str, sh_type: u32, bytes: &[u8]) -> u64 {
        let (sh_link, sh_entsize, flags) = match sh_type {
            SHT_HASH => (DYNSYM, 4, SHF_ALLOC),
            SHT_DYNSYM => (DYNSTR, SYMBOL_SIZE, SHF_ALLOC),
            SHT_DYNAMIC => (DYNSTR, 16, SHF_ALLOC | SHF_WRITE),
            _ => (0, 0, SHF_ALLOC),
        };
        let start = self.append(bytes);
        self.headers.push(SectionHeader {
            sh_name: self.names.len(),
            sh_type,
            sh_flags: flags.into(),
            sh_addr: start,
            sh_offset: start,
            sh_size: bytes.len() as u64,
            sh_link,
            // The index of the first symbol that is not local.
            sh_info: (sh_type == SHT_DYNSYM).into(),
            sh_addralign: 8,
            sh_entsize,
        });
        self.names += &format!("{name}\0");
        start
    }

    fn append(&mut self, bytes: &[u8]) -> u64 {
        let start = self.content.size();
        self.content.append(&Content::literal(bytes));
        self.content.pad_to(self.content.size().next_multiple_of(8));
        start
    }

    fn finish(mut self) -> (Content, Vec<SectionHeader>) {
        let names = std::mem::take(&mut self.names);
        let sh_offset = self.append(names.as_bytes());
        self.headers.push(SectionHeader {
            sh_name: 1,
            sh_type: SHT_STRTAB,
            sh_offset,
            sh_size: names.len() as u64,
            sh_addralign: 1,
            ..SectionHeader::default()
        });
        (self.content, self.headers)
    }
}
