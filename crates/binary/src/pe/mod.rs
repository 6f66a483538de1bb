//! PE files, read a table at a time. They are never edited, so that their signatures hold.
//!
//! goblin decodes the records. Its own parser wants the whole file in memory, which a gigabyte
//! DLL inside a zip cannot offer, and does not read delay imports.

#[cfg(test)]
mod against_llvm;
mod exports;
mod image;
mod imports;

use std::io;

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
    /// Major and minor. Microsoft's linker writes its toolset's version here.
    pub linker: (u8, u8),
    pub dependencies: Vec<Dependency>,
    pub exports: Exports,
}

impl Module {
    pub fn read(image: &Image) -> io::Result<Self> {
        let standard = &image.optional.standard_fields;
        let directories = &image.optional.data_directories;
        Ok(Self {
            machine: image.coff.machine,
            is_program: image.coff.characteristics & IMAGE_FILE_DLL == 0,
            is_signed: directories.get_certificate_table().is_some(),
            linker: (standard.major_linker_version, standard.minor_linker_version),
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
