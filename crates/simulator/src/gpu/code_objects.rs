//! Names a kernel and its file, from the list of code objects that the runtime keeps for debuggers.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use goblin::elf::dynamic::{DT_STRTAB, DT_SYMTAB};
use goblin::elf64::dynamic::{Dyn, SIZEOF_DYN};
use goblin::elf64::header::{Header, SIZEOF_EHDR};
use goblin::elf64::program_header::{PT_DYNAMIC, ProgramHeader, SIZEOF_PHDR};
use goblin::elf64::sym::{SIZEOF_SYM, Sym};
use rocwheel_binary::device::code_object::is_code_object;
use scroll::Pread;

use super::{field, origin};
use crate::driver::memory::{Memory, PAGE};
use crate::lock;

const MAX_CODE_OBJECTS: usize = 1 << 20;
const MAX_NAME: u64 = 64 << 10;

/// The start of a `link_map`.
struct Link {
    base: u64,
    uri: u64,
    next: u64,
}

/// This process's memory. The runtime may change its list at any time, and read this way a stale
/// pointer gives an error instead of a crash.
struct Process(File);

impl Process {
    fn open() -> Option<Self> {
        File::open("/proc/self/mem").ok().map(Self)
    }

    fn read(&self, address: u64, len: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; len];
        let len = self.0.read_at(&mut bytes, address).ok()?;
        Some(bytes[..len].to_vec())
    }

    fn link(&self, address: u64) -> Option<Link> {
        let bytes = self.read(address, 32)?;
        let [base, uri, next] = [0, 8, 24].map(|offset| field(&bytes, offset, 8));
        Some(Link { base, uri, next })
    }
}

enum Origin {
    /// The files that were open when it was loaded. They are read only if a name is needed.
    Among(Vec<PathBuf>),
    Settled(Option<PathBuf>),
}

#[derive(Default)]
pub struct CodeObjects {
    /// The address of the runtime's `r_debug`.
    list: AtomicU64,
    /// By the address that each code object was loaded at.
    origins: Mutex<HashMap<u64, Origin>>,
}

impl CodeObjects {
    pub fn listed_at(&self, address: u64) {
        self.list.store(address, Ordering::Relaxed);
    }

    /// The runtime loads a code object by copying it to VRAM, and its file is often still open.
    pub fn notice_copy(&self, memory: &Memory, to: u64) {
        let head = memory.read(to, SIZEOF_EHDR as u64).unwrap_or_default();
        if is_code_object(&head) {
            lock(&self.origins).insert(to, Origin::Among(origin::open_files()));
        }
    }

    fn holding(&self, process: &Process, descriptor: u64) -> Option<Link> {
        let first = field(&process.read(self.list.load(Ordering::Relaxed), 16)?, 8, 8);
        std::iter::successors(process.link(first), |link| process.link(link.next))
            .take(MAX_CODE_OBJECTS)
            .filter(|link| link.base <= descriptor)
            .max_by_key(|link| link.base)
    }

    pub fn kernel_name(&self, memory: &Memory, descriptor: u64) -> Option<String> {
        let base = self.holding(&Process::open()?, descriptor)?.base;
        let read = |address: u64, len: usize| memory.read(base.checked_add(address)?, len as u64);
        let header: Header = read(0, SIZEOF_EHDR)?.pread(0).ok()?;
        let segments = read(header.e_phoff, usize::from(header.e_phnum) * SIZEOF_PHDR)?;
        let dynamic = (segments.chunks(SIZEOF_PHDR))
            .filter_map(|bytes| bytes.pread::<ProgramHeader>(0).ok())
            .find(|segment| segment.p_type == PT_DYNAMIC)?;
        let dynamic = read(dynamic.p_vaddr, dynamic.p_memsz as usize)?;
        let table = |tag| {
            let mut entries = (dynamic.chunks(SIZEOF_DYN)).filter_map(|e| e.pread::<Dyn>(0).ok());
            Some(entries.find(|entry| entry.d_tag == tag)?.d_val)
        };
        // The linker puts the names after the symbols.
        let (symbols, names) = (table(DT_SYMTAB)?, table(DT_STRTAB)?);
        (read(symbols, names.checked_sub(symbols)? as usize)?.chunks(SIZEOF_SYM))
            .filter_map(|bytes| bytes.pread::<Sym>(0).ok())
            .filter(|symbol| symbol.st_value == descriptor - base)
            .find_map(|symbol| {
                let name = text_at(memory, base + names + u64::from(symbol.st_name))?;
                Some(name.strip_suffix(".kd")?.to_owned())
            })
    }

    /// The file that the kernel came from, if one can be shown to hold its code object.
    pub fn file_of(&self, memory: &Memory, descriptor: u64) -> Option<PathBuf> {
        let process = Process::open()?;
        let link = self.holding(&process, descriptor)?;
        let mut origins = lock(&self.origins);
        let origin = origins.get_mut(&link.base)?;
        if let Origin::Among(open_files) = origin {
            // What comes before the descriptors is loaded as it is in the file.
            let head = memory.read(link.base, (descriptor - link.base).min(PAGE))?;
            let uri = process.read(link.uri, MAX_NAME as usize)?;
            *origin = Origin::Settled(origin::find(&head, uri.pread(0).ok()?, open_files));
        }
        match origin {
            Origin::Settled(file) => file.clone(),
            Origin::Among(_) => None,
        }
    }
}

fn text_at(memory: &Memory, address: u64) -> Option<String> {
    let mapping = memory.mapping_at(address)?;
    let len = MAX_NAME.min(mapping.address + mapping.len - address);
    Some(memory.read(address, len)?.pread::<&str>(0).ok()?.to_owned())
}
