//! Finds loaded libraries, and rewrites their import slots.

use std::collections::HashMap;
use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use goblin::elf::Elf;
use goblin::elf::program_header::PT_GNU_RELRO;

#[derive(Clone, PartialEq)]
pub struct Library {
    pub path: PathBuf,
    base: usize,
    /// How many libraries the process has unloaded. An address can come back after one of those.
    unloads: u64,
}

/// Those whose file name starts with `stem`.
pub fn loaded(stem: &str) -> Vec<Library> {
    type Search<'a> = (&'a str, Vec<Library>);

    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, to: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid record with a name, and `to` is the search below.
        let (info, name, (stem, found)) = unsafe {
            let search = &mut *to.cast::<Search>();
            (&*info, CStr::from_ptr((*info).dlpi_name), search)
        };
        let path = Path::new(OsStr::from_bytes(name.to_bytes()));
        let file_name = path.file_name().unwrap_or_default().as_bytes();
        if file_name.starts_with(stem.as_bytes()) {
            found.push(Library {
                path: path.to_owned(),
                base: info.dlpi_addr as usize,
                unloads: info.dlpi_subs,
            });
        }
        0
    }

    let mut search: Search = (stem, Vec::new());
    // SAFETY: `visit` takes a `Search`, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    search.1
}

impl Library {
    /// Points each import that has a `replacement` at it. Returns the addresses of the exports.
    pub fn redirect(
        &self,
        replacement: fn(&str) -> Option<*const ()>,
    ) -> io::Result<HashMap<String, usize>> {
        let file = fs::read(&self.path)?;
        let elf = Elf::parse(&file).map_err(io::Error::other)?;
        let name_at = |offset| elf.dynstrtab.get_at(offset).unwrap_or_default();

        self.protect_slots(&elf, libc::PROT_READ | libc::PROT_WRITE)?;
        for relocation in elf.pltrelocs.iter().chain(&elf.dynrelas) {
            let symbol = elf.dynsyms.get(relocation.r_sym).unwrap_or_default();
            if let Some(function) = replacement(name_at(symbol.st_name)) {
                let slot = (self.base + relocation.r_offset as usize) as *mut *const ();
                // SAFETY: the loader wrote a function's address here, and the page is writable.
                unsafe { slot.write(function) };
            }
        }
        self.protect_slots(&elf, libc::PROT_READ)?;

        let exports = elf.dynsyms.iter().filter(|symbol| !symbol.is_import());
        let address = |value| self.base + value as usize;
        Ok(exports
            .map(|symbol| (name_at(symbol.st_name).to_owned(), address(symbol.st_value)))
            .collect())
    }

    /// Changes the pages that the loader made read-only after it had filled them in.
    fn protect_slots(&self, elf: &Elf, protection: c_int) -> io::Result<()> {
        let page = rustix::param::page_size();
        for segment in (elf.program_headers.iter()).filter(|h| h.p_type == PT_GNU_RELRO) {
            let range = segment.vm_range();
            let [start, end] = [range.start, range.end].map(|at| (self.base + at) / page * page);
            // SAFETY: the pages are the library's, and stay readable.
            if unsafe { libc::mprotect(start as *mut c_void, end - start, protection) } != 0 {
                return Err(io::Error::last_os_error());
            }
        }
        Ok(())
    }
}
