//! Which GPUs a piece of device code is for, and which kernels it has.

use std::hash::{DefaultHasher, Hasher};
use std::io;

use goblin::elf::section_header::SHT_NOBITS;
use rocwheel_base::read::{ReadAt, Window, malformed};
use rocwheel_binary::device::bundle::{self, Bundle};
use rocwheel_binary::device::code_object::{BuiltFor, is_code_object};
use rocwheel_binary::device::{TargetId, kpack, wrapper};
use rocwheel_binary::elf::Image;
use rocwheel_binary::pe;
use serde::{Deserialize, Serialize};

/// One code object of a bundle that is too large to hold.
const MAX_HELD: u64 = 128 << 20;

/// A kernel's name, hashed: Tensile's run to 500 characters, and a family has 100,000 of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct KernelId(u64);

impl KernelId {
    pub fn of(name: &str) -> Self {
        let mut hasher = DefaultHasher::new();
        hasher.write(name.as_bytes());
        Self(hasher.finish())
    }
}

/// One code object.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GpuCode {
    /// What its entry in a bundle says that it is for.
    pub label: Option<TargetId>,
    /// What its own header says; `None` for bitcode or SPIR-V, which have no such header.
    pub built_for: Option<BuiltFor>,
    /// The bytes that it takes up in its file; in a compressed bundle, a proportional part.
    pub size: u64,
    pub is_compressed: bool,
    /// Sorted. Not gathered for code inside a host binary, whose kernels no database names.
    kernels: Vec<KernelId>,
}

impl GpuCode {
    pub fn kernels(&self) -> &[KernelId] {
        &self.kernels
    }

    pub fn has(&self, kernel: KernelId) -> bool {
        self.kernels.binary_search(&kernel).is_ok()
    }
}

/// The device code of a host binary.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Embedded {
    /// For each translation unit, its code objects.
    pub bundles: Vec<Vec<GpuCode>>,
    /// Where the code has gone, if it was split off, and the translation units that ask for it.
    pub kpack: Option<(kpack::Reference, Vec<u64>)>,
}

/// The sections in which a host binary keeps its device code.
pub struct DeviceSections<'a> {
    pub fat_binary: Option<Window<'a>>,
    wrappers: Option<Window<'a>>,
    reference: Option<Window<'a>>,
}

impl<'a> DeviceSections<'a> {
    pub fn of_elf(image: &Image, data: &'a dyn ReadAt) -> io::Result<Self> {
        let section = |name: &str| {
            let found = image.section_named(data, name)?;
            (found.filter(|section| section.sh_type != SHT_NOBITS))
                .map(|section| Window::new(data, section.sh_offset, section.sh_size, name))
                .transpose()
        };
        Ok(Self {
            fat_binary: section(".hip_fatbin")?,
            wrappers: section(".hipFatBinSegment")?,
            reference: section(".rocm_kpack_ref")?,
        })
    }

    pub fn of_pe(image: &'a pe::Image) -> io::Result<Self> {
        Ok(Self {
            fat_binary: image.section(".hip_fat")?,
            wrappers: image.section(".hipFatB")?,
            reference: image.section(".kpackrf")?,
        })
    }

    pub fn reference(&self) -> io::Result<Option<kpack::Reference>> {
        let parse = |section: Window| kpack::Reference::parse(&section.peek(0, u64::MAX)?);
        self.reference.map(parse).transpose()
    }
}

impl Embedded {
    pub(super) fn read(sections: &DeviceSections) -> io::Result<Self> {
        let mut embedded = Self::default();
        if let Some(reference) = sections.reference()? {
            let wrappers = sections.wrappers;
            let wrappers = wrappers.map_or(Ok(Vec::new()), |data| data.peek(0, u64::MAX))?;
            let units = (wrappers.chunks_exact(wrapper::SIZE))
                .filter(|record| record.starts_with(wrapper::KPACK_MAGIC))
                .map(|wrapper| wrapper.u64_at(16, "a fat binary wrapper"));
            embedded.kpack = Some((reference, units.collect::<io::Result<_>>()?));
        } else if let Some(section) = sections.fat_binary {
            bundle::for_each(&section, |_, bundle| {
                embedded.bundles.push(entries(bundle, false)?);
                Ok(())
            })?;
        }
        Ok(embedded)
    }
}

pub(super) fn read_code_object(data: &dyn ReadAt) -> io::Result<GpuCode> {
    Ok(GpuCode {
        label: None,
        built_for: Some(BuiltFor::read(data)?),
        size: data.size(),
        is_compressed: false,
        kernels: kernels(data)?,
    })
}

pub(super) fn read_bundle(data: &dyn ReadAt) -> io::Result<Vec<GpuCode>> {
    entries(&Bundle::read(data, 0)?, true)
}

fn entries(bundle: &Bundle, with_kernels: bool) -> io::Result<Vec<GpuCode>> {
    let plain_size: u128 = bundle.entries.iter().map(|e| u128::from(e.size)).sum();
    let mut found = Vec::new();
    for entry in bundle.entries.iter().filter(|entry| entry.size > 0) {
        let label = entry.target();
        if label.is_none() && !entry.is_portable() {
            continue;
        }
        let payload = bundle.payload(entry)?;
        let proportional = u128::from(entry.size) * u128::from(bundle.stored_size) / plain_size;
        let mut code = GpuCode {
            label,
            built_for: None,
            size: entry.size.min(proportional as u64),
            is_compressed: bundle.is_compressed(),
            kernels: Vec::new(),
        };
        let must_hold = with_kernels && bundle.is_streamed() && entry.size <= MAX_HELD;
        let head = payload.peek(0, if must_hold { entry.size } else { 64 })?;
        if is_code_object(&head) {
            code.built_for = Some(BuiltFor::read(&head)?);
            if with_kernels {
                code.kernels = kernels(if must_hold { &head } else { &payload })?;
            }
        } else if !entry.is_portable() && !head.starts_with(b"BC\xc0\xde") {
            return Err(malformed(format!("{} is not a code object", entry.id)));
        }
        found.push(code);
    }
    Ok(found)
}

/// HIP finds a kernel by its descriptor, the symbol `<name>.kd`.
fn kernels(data: &dyn ReadAt) -> io::Result<Vec<KernelId>> {
    let image = Image::read(data)?.ok_or_else(|| malformed("it is not 64-bit ELF"))?;
    let mut kernels = Vec::new();
    for (symbol, _) in image.symbols(data)?.iter().filter(|(s, _)| s.st_shndx != 0) {
        let name = image.string(symbol.st_name as u64)?;
        kernels.extend(name.strip_suffix(".kd").map(KernelId::of));
    }
    kernels.sort_unstable();
    Ok(kernels)
}
