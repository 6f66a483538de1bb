//! The system and CPU that a host binary is for.

use std::io;

use rocwheel_base::read::{ReadAt, is_malformed};
use scroll::{LE, Pread};

use crate::{Format, Os, pe};

const ELF_MACHINE_OFFSET: usize = 18;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    pub os: Os,
    /// As that system's binary format numbers it.
    pub machine: u16,
}

impl Target {
    /// `None` for any other file, and for a damaged one.
    pub fn of(data: &dyn ReadAt) -> io::Result<Option<Self>> {
        let head = data.peek(0, 64)?;
        let (os, machine) = match Format::of(&head)? {
            Format::Elf => (Os::Linux, head.pread_with(ELF_MACHINE_OFFSET, LE).ok()),
            Format::Pe => match pe::Image::read(data) {
                Err(error) if is_malformed(&error) => return Ok(None),
                image => (Os::Windows, image?.map(|image| image.coff.machine)),
            },
            _ => return Ok(None),
        };
        Ok(machine.map(|machine| Self { os, machine }))
    }
}
