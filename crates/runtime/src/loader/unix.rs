//! Loading through glibc.

use std::error::Error as _;
use std::ffi::{c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr::NonNull;
use std::{fs, io};

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LAZY, RTLD_LOCAL, RTLD_NOW};
use rocwheel_model::manifest::PublicLibrary;

use super::Scope;

/// Loads a library after what it needs.
pub fn load(site: &Path, library: &PublicLibrary, scope: Scope) -> io::Result<()> {
    for dependency in library.load_order.iter().filter(|p| **p != library.path) {
        // Lazily, because it may take symbols from a library that comes later.
        open_with(&dependency.on_disk(site), RTLD_LAZY | RTLD_LOCAL)?;
    }
    open(&library.path.on_disk(site), scope)
}

/// Loads one file, and leaves its dependencies to the system's loader.
pub fn open(file: &Path, scope: Scope) -> io::Result<()> {
    match scope {
        Scope::Global => open_with(file, RTLD_NOW | RTLD_GLOBAL),
        Scope::Local => open_with(file, RTLD_NOW | RTLD_LOCAL),
    }
}

fn open_with(file: &Path, flags: c_int) -> io::Result<()> {
    // SAFETY: running the library's initialisers is what the caller asks for, and its finalisers
    // run only at exit because the handle is never closed.
    let library = unsafe { Library::open(Some(file), flags) };
    library
        .map(std::mem::forget)
        .map_err(|error| io::Error::other(error.source().unwrap_or(&error).to_string()))
}

/// The definition that a library loaded now would bind to: the first in the global scope.
pub fn global_symbol(name: &str) -> Option<NonNull<c_void>> {
    // SAFETY: the address is handed on untyped, and nothing is ever unloaded.
    let symbol = unsafe { Library::this().get::<*mut c_void>(name) };
    NonNull::new(symbol.ok()?.into_raw())
}

/// The shared libraries in this process, with links resolved.
pub fn loaded_files() -> io::Result<Vec<PathBuf>> {
    let maps = fs::read("/proc/self/maps")?;
    let maps = String::from_utf8_lossy(&maps);
    let paths = maps
        .lines()
        .filter_map(|line| Some(&line[line.find('/')?..]));
    let mut files: Vec<_> = paths
        .filter(|p| p.contains(".so"))
        .map(PathBuf::from)
        .collect();
    files.dedup();
    Ok(files)
}
