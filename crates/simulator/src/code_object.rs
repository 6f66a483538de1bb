//! A code object as the runtime sees it once loaded: an image, and the kernels in it.

use std::collections::HashMap;
use std::io;

use goblin::elf::Elf;
use goblin::elf::program_header::PT_LOAD;
use rocwheel_base::read::{ReadAt, malformed};
use serde::Deserialize;

const NT_AMDGPU_METADATA: u32 = 32;
/// How much larger than its file an image may be.
const MAX_ZERO_FILL: u64 = 64 << 20;

pub struct CodeObject {
    /// The segments, each at its address.
    pub image: Vec<u8>,
    /// The address of each kernel's descriptor, by the kernel's name.
    descriptors: HashMap<String, u64>,
    /// The msgpack note. It is large and seldom needed, so it is parsed on demand.
    metadata: Vec<u8>,
    /// Places in the image that hold the address of another place in it.
    pointers: Vec<(usize, u64)>,
}

/// The fields of a `<kernel>.kd` symbol.
#[derive(Debug, Clone, Default)]
pub struct Descriptor {
    pub lds_size: u32,
    pub scratch_size: u32,
    pub arguments_size: u32,
    /// The first instruction's place in the image.
    pub entry: u64,
    pub rsrc2: u32,
    pub properties: u16,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Argument {
    #[serde(rename = ".offset")]
    pub offset: u32,
    #[serde(rename = ".size")]
    pub size: u32,
    /// Starts with `hidden_` if the runtime supplies the value.
    #[serde(rename = ".value_kind")]
    pub kind: String,
}

#[derive(Deserialize)]
struct Metadata {
    #[serde(rename = "amdhsa.kernels")]
    kernels: Vec<KernelMetadata>,
}

#[derive(Deserialize)]
struct KernelMetadata {
    #[serde(rename = ".symbol")]
    symbol: String,
    #[serde(rename = ".args", default)]
    arguments: Vec<Argument>,
}

/// Where an ELF file ends, for callers that hand over only its start.
pub fn stored_size(data: &dyn ReadAt) -> io::Result<u64> {
    const HEADER: &str = "the code object's header";
    let section_count = data.u32_at(60, HEADER)? & 0xffff;
    Ok((data.u64_at(40, HEADER)?).saturating_add(64 * u64::from(section_count)))
}

impl CodeObject {
    pub fn parse(file: &[u8]) -> io::Result<Self> {
        let elf = Elf::parse(file).map_err(|error| malformed(format!("it is damaged: {error}")))?;
        let mut image = Vec::new();
        for segment in elf.program_headers.iter().filter(|h| h.p_type == PT_LOAD) {
            file.require(segment.p_offset, segment.p_filesz, "a segment")?;
            let end = (segment.p_vaddr).saturating_add(segment.p_memsz.max(segment.p_filesz));
            if end > file.size() + MAX_ZERO_FILL {
                return Err(malformed(format!("a segment ends at address {end:#x}")));
            }
            image.resize(image.len().max(end as usize), 0);
            let stored = &file[segment.file_range()];
            image[segment.p_vaddr as usize..][..stored.len()].copy_from_slice(stored);
        }
        // The linker leaves only 64-bit addresses, of a symbol or of the image's start.
        let mut pointers = Vec::new();
        for relocation in &elf.dynrelas {
            image.require(relocation.r_offset, 8, "a relocation")?;
            let symbol = elf.dynsyms.get(relocation.r_sym).unwrap_or_default();
            let target = (symbol.st_value).wrapping_add_signed(relocation.r_addend.unwrap_or(0));
            pointers.push((relocation.r_offset as usize, target));
        }
        let descriptors = elf.dynsyms.iter().filter_map(|symbol| {
            let name = elf.dynstrtab.get_at(symbol.st_name)?.strip_suffix(".kd")?;
            Some((name.to_owned(), symbol.st_value))
        });
        let notes = elf.iter_note_headers(file).into_iter().flatten();
        let metadata = notes
            .map_while(Result::ok)
            .find(|note| note.n_type == NT_AMDGPU_METADATA);
        Ok(Self {
            image,
            descriptors: descriptors.collect(),
            metadata: metadata.map(|note| note.desc.to_vec()).unwrap_or_default(),
            pointers,
        })
    }

    /// The image as it must be when it is placed at `base`.
    pub fn relocated(&self, base: u64) -> Vec<u8> {
        let mut image = self.image.clone();
        for &(place, target) in &self.pointers {
            image[place..][..8].copy_from_slice(&base.wrapping_add(target).to_le_bytes());
        }
        image
    }

    pub fn has_kernel(&self, name: &str) -> bool {
        self.descriptors.contains_key(name)
    }

    pub fn descriptor(&self, kernel: &str) -> io::Result<Descriptor> {
        const WHAT: &str = "a kernel descriptor";
        let address = self.descriptors.get(kernel).copied();
        let address = address.ok_or_else(|| malformed(format!("it has no kernel {kernel}")))?;
        let fields = self.image.bytes(address, 64, WHAT)?;
        let entry = address.wrapping_add(fields.u64_at(16, WHAT)?);
        self.image.require(entry, 4, "a kernel's code")?;
        Ok(Descriptor {
            lds_size: fields.u32_at(0, WHAT)?,
            scratch_size: fields.u32_at(4, WHAT)?,
            arguments_size: fields.u32_at(8, WHAT)?,
            entry,
            rsrc2: fields.u32_at(52, WHAT)?,
            properties: fields.u32_at(56, WHAT)? as u16,
        })
    }

    pub fn arguments(&self, kernel: &str) -> io::Result<Vec<Argument>> {
        let metadata: Metadata = rmp_serde::from_slice(&self.metadata)
            .map_err(|error| malformed(format!("its metadata cannot be read: {error}")))?;
        (metadata.kernels.into_iter())
            .find(|entry| entry.symbol.strip_suffix(".kd") == Some(kernel))
            .map(|entry| entry.arguments)
            .ok_or_else(|| malformed(format!("its metadata does not describe {kernel}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_file_cannot_ask_for_a_huge_image() {
        let file = include_bytes!("../../../fuzz/regressions/segment-at-a-huge-address");
        let error = CodeObject::parse(file).err().unwrap();
        assert!(error.to_string().contains("ends at address"), "{error}");
    }
}
