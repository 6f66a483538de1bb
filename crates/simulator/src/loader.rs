//! Finds the code object for the simulated GPU in a file, in memory, in a library's fat binary
//! or in its kpack archives.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rocwheel_base::read::{ReadAt, Window};
use rocwheel_binary::device::TargetId;
use rocwheel_binary::device::bundle::{self, Bundle};
use rocwheel_binary::device::code_object::BuiltFor;
use rocwheel_binary::device::kpack::{Archive, Reference};
use rocwheel_binary::device::wrapper::{FAT_BINARY_MAGIC, KPACK_MAGIC};

use crate::code_object::{self, CodeObject};
use crate::device::Device;
use crate::status::{Error, Result, Status};

/// A code object and where it came from.
pub struct Module {
    pub origin: String,
    pub code: CodeObject,
}

struct Source {
    file: File,
    size: u64,
}

impl Source {
    fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        Ok(Self { file, size })
    }

    /// This process's memory. HIP takes images as pointers with no length, and read this way a
    /// damaged one gives an error instead of a crash.
    fn process() -> io::Result<Self> {
        let file = File::open("/proc/self/mem")?;
        let size = i64::MAX as u64;
        Ok(Self { file, size })
    }

    /// Up to 64 KiB, or as much as can be read.
    fn head(&self, offset: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; 64 << 10];
        let len = self.file.read_at(&mut bytes, offset)?;
        bytes.truncate(len);
        Ok(bytes)
    }
}

impl ReadAt for Source {
    fn size(&self) -> u64 {
        self.size
    }

    fn fill(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.file.read_exact_at(buffer, offset)
    }
}

fn named(origin: String, load: impl FnOnce() -> Result<CodeObject>) -> Result<Module> {
    let code = load().map_err(|error| error.about(&origin))?;
    Ok(Module { origin, code })
}

pub fn from_file(path: &Path, device: &Device) -> Result<Module> {
    named(path.display().to_string(), || {
        parse(&unbundle(&Source::open(path)?, device)?)
    })
}

pub(crate) fn from_memory(address: u64, device: &Device) -> Result<Module> {
    let process = Source::process()?;
    let head = process.head(address)?;
    if let Some(path) = open_file_starting_with(&head) {
        return from_file(&path, device);
    }
    named("an image in memory".to_owned(), || {
        parse(&unbundle(&Window::tail(&process, address), device)?)
    })
}

/// Tensile reads a code object itself and passes the bytes on while the file is still open.
/// Finding that file gives the image a name and a length.
fn open_file_starting_with(image: &[u8]) -> Option<PathBuf> {
    let descriptors = fs::read_dir("/proc/self/fd").ok()?;
    descriptors.flatten().find_map(|descriptor| {
        let path = fs::read_link(descriptor.path()).ok()?;
        let has_content = fs::metadata(&path).is_ok_and(|file| file.is_file() && file.len() > 0);
        let head = has_content.then(|| Source::open(&path)?.head(0))?.ok()?;
        image.starts_with(&head).then_some(path)
    })
}

/// The code behind the wrapper that `library` passed to `__hipRegisterFatBinary`.
pub(crate) fn from_wrapper(wrapper: u64, library: &Path, device: &Device) -> Result<Module> {
    const WHAT: &str = "the fat binary's wrapper";
    let process = Source::process()?;
    let wrapper = process.bytes(wrapper, 24, WHAT)?;
    let (pointer, index) = (wrapper.u64_at(8, WHAT)?, wrapper.u64_at(16, WHAT)?);
    if wrapper.starts_with(KPACK_MAGIC) {
        let reference = Reference::parse(&process.head(pointer)?)?;
        return from_kpack(&reference, index, library, device);
    }
    named(library.display().to_string(), || {
        if !wrapper.starts_with(FAT_BINARY_MAGIC) {
            return Err(Status::InvalidImage.because(format!("{WHAT} has an unknown magic")));
        }
        parse(&unbundle(&Window::tail(&process, pointer), device)?)
    })
}

fn from_kpack(reference: &Reference, index: u64, library: &Path, gpu: &Device) -> Result<Module> {
    let key = reference.key(index);
    let folder = library.parent().unwrap_or(library);
    let candidates = reference.archives_for(&gpu.target);
    for path in candidates.iter().map(|path| folder.join(path)) {
        let Ok(source) = Source::open(&path) else {
            continue;
        };
        let archive = Archive::read(&source).map_err(|e| Error::from(e).about(path.display()))?;
        let blobs = archive.code.get(&key).into_iter().flatten().cloned();
        if let Some(blob) = best_for(gpu, blobs) {
            return named(path.display().to_string(), || {
                parse(&unbundle(&archive.extract(&source, blob)?, gpu)?)
            });
        }
    }
    Err(Status::NoBinaryForGpu.because(format!(
        "{}: no kpack archive has {key} for {} (tried {})",
        library.display(),
        gpu.target,
        candidates.join(", ")
    )))
}

/// Code for the GPU itself is preferred to code for its generic target.
fn best_for<T>(device: &Device, choices: impl Iterator<Item = (TargetId, T)>) -> Option<T> {
    choices
        .filter(|(target, _)| device.runs(target))
        .min_by_key(|(target, _)| target.processor != device.target.processor)
        .map(|(_, choice)| choice)
}

fn parse(file: &[u8]) -> Result<CodeObject> {
    Ok(CodeObject::parse(file)?)
}

/// The ELF file for `device` that `image` is or, if it is an offload bundle, holds.
pub fn unbundle(image: &dyn ReadAt, device: &Device) -> Result<Vec<u8>> {
    if !bundle::is_bundle(&image.peek(0, 24)?) {
        return read_elf(image, device);
    }
    let bundle = Bundle::read(image, 0)?;
    let entries = bundle.entries.iter().filter(|entry| entry.size > 0);
    let targeted = (entries.clone()).filter_map(|entry| Some((entry.target()?, entry)));
    if let Some(entry) = best_for(device, targeted.clone()) {
        return read_elf(&bundle.payload(entry)?, device);
    }
    if entries.clone().any(|entry| entry.is_portable()) {
        return Err(Error::Unmodelled("SPIR-V".to_owned()));
    }
    let held: Vec<_> = targeted.map(|(target, _)| target.to_string()).collect();
    Err(Status::NoBinaryForGpu.because(format!(
        "it has no code for {}, only for [{}]",
        device.target,
        held.join(", ")
    )))
}

fn read_elf(data: &dyn ReadAt, device: &Device) -> Result<Vec<u8>> {
    let built_for = BuiltFor::read(data)?.target(&device.table);
    if !built_for.as_ref().is_some_and(|code| device.runs(code)) {
        let code = built_for.map_or("an unknown GPU".to_owned(), |code| code.to_string());
        let cause = format!("it is code for {code}, not {}", device.target);
        return Err(Status::NoBinaryForGpu.because(cause));
    }
    Ok(data.bytes(0, code_object::stored_size(data)?, "the code object")?)
}
