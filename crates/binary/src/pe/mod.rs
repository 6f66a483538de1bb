//! PE files, read a table at a time. They are never edited, so that their signatures hold.
//!
//! goblin decodes the records. Its own parser wants the whole file in memory, which a gigabyte
//! DLL inside a zip cannot offer, and does not read delay imports.

#[cfg(test)]
mod against_llvm;
mod exports;
mod image;
mod imports;

use std::{fmt, io};

use goblin::pe::characteristic::IMAGE_FILE_DLL;
use rocwheel_base::read::ReadAt;
use serde::{Deserialize, Serialize};

pub use exports::{Export, Exports, MAX_FORWARDS};
pub use image::Image;
pub use imports::{Dependency, Symbol};

/// All that the Windows loader cares about in one DLL or program.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Module {
    pub machine: u16,
    pub is_program: bool,
    /// It has a certificate table. Nothing here says that the signature is good.
    pub is_signed: bool,
    pub linker: LinkerVersion,
    pub dependencies: Vec<Dependency>,
    pub exports: Exports,
}

/// Microsoft's linker writes the version of its toolset here.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct LinkerVersion {
    pub major: u8,
    pub minor: u8,
}

impl fmt::Display for LinkerVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

impl Module {
    pub fn read(image: &Image) -> io::Result<Self> {
        let standard = &image.optional.standard_fields;
        let directories = &image.optional.data_directories;
        Ok(Self {
            machine: image.coff.machine,
            is_program: image.coff.characteristics & IMAGE_FILE_DLL == 0,
            is_signed: directories.get_certificate_table().is_some(),
            linker: LinkerVersion {
                major: standard.major_linker_version,
                minor: standard.minor_linker_version,
            },
            dependencies: imports::read(image)?,
            exports: Exports::read(image)?,
        })
    }

    /// `None` for a file that only starts as PE files do.
    pub fn of(data: &dyn ReadAt) -> io::Result<Option<Self>> {
        Image::read(data)?.as_ref().map(Self::read).transpose()
    }

    /// The DLLs that it imports from or forwards to.
    pub fn needed(&self) -> impl Iterator<Item = &str> {
        let imported = self.dependencies.iter().map(|needed| needed.dll.as_str());
        imported.chain(self.exports.forwarded_to())
    }
}
