//! Loads the wheels' libraries into this process, by absolute path and in the manifest's order.
//!
//! Nothing is ever unloaded: ROCm's libraries leave threads and exit handlers behind.

#![allow(unsafe_code)]

#[cfg(windows)]
mod culprit;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod own;

use std::path::Path;
use std::{fs, io};

use rocwheel_model::manifest::{Manifest, PublicLibrary};

pub use own::*;

/// Whether libraries that are loaded later can bind to this one's symbols.
#[derive(Debug, Clone, Copy)]
pub enum Scope {
    Global,
    Local,
}

/// The library with this short name in the wheel that has this manifest, and its site-packages.
pub fn look_up<'a>(manifest: &'a Path, name: &str) -> io::Result<(&'a Path, PublicLibrary)> {
    let refuse = |cause: &dyn ToString| {
        io::Error::other(format!("{}: {}", manifest.display(), cause.to_string()))
    };
    let parsed = fs::read(manifest).and_then(|bytes| Manifest::parse(&bytes));
    let library = parsed
        .map_err(|error| refuse(&error))?
        .libraries
        .remove(name);
    let library = library.ok_or_else(|| refuse(&format!("it does not list {name}")))?;
    let site = manifest.ancestors().nth(3);
    Ok((site.unwrap_or(Path::new("")), library))
}
