//! What the ELF header of a GPU code object says it was built for.

use std::io;

use goblin::elf::header::ELFMAG;
use rocwheel_base::read::{ReadAt, malformed};
use serde::{Deserialize, Serialize};

use crate::device::{GpuTable, TargetId};

pub const EM_AMDGPU: u16 = 224;
const HEADER_SIZE: u64 = 64;
/// From code object v4 on, a feature is two bits: unsupported, any, off, on.
const ABI_VERSION_V4: u8 = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct BuiltFor {
    pub machine: u8,
    pub sramecc: Option<bool>,
    pub xnack: Option<bool>,
}

pub fn is_code_object(head: &[u8]) -> bool {
    head.starts_with(ELFMAG) && head.get(18..20) == Some(&EM_AMDGPU.to_le_bytes())
}

impl BuiltFor {
    pub fn read(data: &dyn ReadAt) -> io::Result<Self> {
        let header = data.bytes(0, HEADER_SIZE, "the code object's header")?;
        if !is_code_object(&header) {
            return Err(malformed("it is not an AMD GPU code object"));
        }
        let flags = header.u32_at(48, "e_flags")?;
        let feature = |shift: u32| {
            let setting = (flags >> shift) & 3;
            (header[8] >= ABI_VERSION_V4 && setting >= 2).then_some(setting == 3)
        };
        Ok(Self {
            machine: flags as u8,
            sramecc: feature(10),
            xnack: feature(8),
        })
    }

    /// `None` for a GPU that is newer than the table.
    pub fn target(self, table: &GpuTable) -> Option<TargetId> {
        Some(TargetId {
            processor: table.processor(self.machine)?.to_owned(),
            sramecc: self.sramecc,
            xnack: self.xnack,
        })
    }
}
