//! Host binaries and GPU code, judged by their own bytes and never by the machine that reads them.

pub mod device;
#[cfg(feature = "host")]
pub mod elf;
#[cfg(feature = "host")]
pub mod launcher;
#[cfg(feature = "host")]
pub mod mentions;
#[cfg(feature = "host")]
pub mod offload;
mod os;
pub mod pe;
mod target;

use std::io;

use rocwheel_base::read::ReadAt;

use crate::device::code_object::is_code_object;

pub use os::Os;
pub use target::Target;

/// What a file's first bytes say that it is.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Format {
    /// ELF for a CPU.
    Elf,
    /// ELF for a GPU. Never edited.
    CodeObject,
    /// A Windows DLL or program, if its second header agrees.
    Pe,
    Script,
    Other,
}

impl Format {
    pub fn of(data: &dyn ReadAt) -> io::Result<Self> {
        let head = data.peek(0, 64)?;
        Ok(match &head[..] {
            _ if is_code_object(&head) => Self::CodeObject,
            [0x7f, b'E', b'L', b'F', ..] => Self::Elf,
            [b'M', b'Z', ..] => Self::Pe,
            [b'#', b'!', ..] => Self::Script,
            _ => Self::Other,
        })
    }

    /// File modes come from content, so that every file system gives the same wheel.
    pub fn is_executable(self) -> bool {
        matches!(self, Self::Elf | Self::Pe | Self::Script)
    }
}
