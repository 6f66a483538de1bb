//! Where this machine's loader would find a library that no wheel leads it to. Only an installed
//! guest is judged by this; a wheel may go to any machine.

use std::path::PathBuf;
use std::{env, fs};

use super::guest::Binary;

/// It has the path of each library of the system, as a C string.
const LOADER_CACHE: &str = "/etc/ld.so.cache";

pub fn library_for(binary: &Binary, name: &str) -> Option<PathBuf> {
    let fixed = binary.linkage()?.run_path.entries.iter().map(PathBuf::from);
    search(fixed, name)
}

/// Whether a library that has no folders of its own to search would find this one.
pub fn has(name: &str) -> bool {
    let system = env::var_os("SystemRoot").map(|root| PathBuf::from(root).join("System32"));
    search(system.into_iter(), name).is_some()
}

fn search(first: impl Iterator<Item = PathBuf>, name: &str) -> Option<PathBuf> {
    let variable = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let folders = first.chain(env::split_paths(&variable));
    let files = folders.filter(|folder| folder.is_absolute());
    let mut files = files.map(|folder| folder.join(name)).chain(cached(name));
    files.find(|file| file.is_file())
}

fn cached(name: &str) -> Option<PathBuf> {
    let cache = fs::read(LOADER_CACHE).ok()?;
    let strings = cache.split(|&byte| byte == 0);
    let mut paths = strings.filter_map(|bytes| str::from_utf8(bytes).ok().map(PathBuf::from));
    paths.find(|path| path.is_absolute() && path.ends_with(name))
}
