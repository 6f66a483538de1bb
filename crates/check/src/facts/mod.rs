//! The little that the checks need to know about a file, gathered once. The checks never see
//! its bytes, so it does not matter whether it lies in a zip, on disk or only in a plan.

mod devel;
mod device;
mod host;
mod tensile;
mod windows;

use std::io;

use rocwheel_base::paths;
use rocwheel_base::read::{ReadAt, is_malformed, malformed};
use rocwheel_binary::Format;
use rocwheel_binary::device::{bundle, kpack};
use rocwheel_model::artifact::DIST_INFO;
use rocwheel_model::formats::FORMATS;
use rocwheel_model::layout::Layout;
use rocwheel_model::manifest::Manifest;
use rocwheel_model::own_files::DEVEL_TAR;
use serde::{Deserialize, Serialize};

pub use devel::DevelRoot;
pub use device::{DeviceSections, Embedded, GpuCode, KernelId};
pub use host::{AnyBinary, HostBinary};
pub use tensile::{Solution, TensileFile};
pub use windows::WindowsBinary;

const LFS_POINTER: &[u8] = b"version https://git-lfs.";
/// Parsed, JSON can take sixteen times its size.
const MAX_DOCUMENT: u64 = 16 << 20;
const SQLITE_MAGIC: &[u8] = b"SQLite format 3\0";

#[derive(Debug, Serialize, Deserialize)]
pub enum Facts {
    /// Nothing that a check looks into.
    Plain,
    /// What a failed copy or download leaves: nothing, zeros, a web page or a bare `#!`.
    Remnant,
    /// A script, or ELF that is linked statically.
    Program,
    Host(Box<HostBinary>),
    Windows(Box<WindowsBinary>),
    /// 32-bit or big-endian ELF.
    ForeignElf,
    /// A code object, or a bundle of them.
    Device(Vec<GpuCode>),
    Kpack(kpack::Archive),
    /// A `.dat` file. Other programs use that extension too, so it is damaged only if a kernel
    /// database turns out to need it.
    Tensile(Result<TensileFile, String>),
    /// A small file that describes its wheel.
    Document(Vec<u8>),
    Devel(Box<DevelRoot>),
    /// SQLite with a write-ahead log. Even to read it, a user must be able to write beside it.
    WalDatabase,
    LfsPointer,
    Corrupt(String),
}

/// What a file's name promises. Files with the same bytes and kind have the same facts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    CodeObject,
    Kpack,
    Tensile,
    TensileZlib,
    Sqlite,
    Document,
    DevelTar,
    /// The layout says to copy it and ask nothing.
    Opaque,
    Any,
}

impl Kind {
    pub fn of(path: &str) -> Self {
        let endings = &FORMATS.endings;
        let has = |ending: &str| path.ends_with(ending);
        match paths::file_name(path) {
            DEVEL_TAR => Self::DevelTar,
            _ if has(&endings.assembly_code_object) || has(&endings.source_code_object) => {
                Self::CodeObject
            }
            _ if has(&endings.kpack) => Self::Kpack,
            _ if has(&endings.tensile) => Self::Tensile,
            name if FORMATS.uncompressed(name).ends_with(&endings.tensile) => Self::TensileZlib,
            _ if has(&endings.sqlite) => Self::Sqlite,
            _ if Manifest::is_path(path) || path.ends_with(DIST_INFO) => Self::Document,
            _ => Self::Any,
        }
    }
}

impl Facts {
    /// Damage is a fact; only a failed read is an error.
    pub fn gather(kind: Kind, data: &dyn ReadAt) -> io::Result<Self> {
        match read(kind, data) {
            Err(error) if is_malformed(&error) => Ok(Self::Corrupt(error.to_string())),
            result => result,
        }
    }

    pub fn any_binary(&self) -> Option<AnyBinary<'_>> {
        let (embedded, mentions, launches) = match self {
            Self::Host(own) => (&own.embedded, &own.mentions, &own.launches),
            Self::Windows(own) => (&own.embedded, &own.mentions, &own.launches),
            _ => return None,
        };
        Some(AnyBinary {
            embedded,
            mentions,
            launches: launches.as_deref(),
        })
    }

    /// The code objects that it is or carries.
    pub fn gpu_code(&self) -> Vec<&GpuCode> {
        self.bundles().into_iter().flatten().collect()
    }

    /// Its GPU code, bundle by bundle. A bare code object counts as one.
    pub fn bundles(&self) -> Vec<&[GpuCode]> {
        match (self, self.any_binary()) {
            (Self::Device(codes), _) => vec![codes],
            (_, Some(binary)) => binary.embedded.bundles.iter().map(Vec::as_slice).collect(),
            _ => Vec::new(),
        }
    }

    /// The libraries that a host binary links to, other than the platform's.
    pub fn needed(&self, layout: &Layout) -> Option<Vec<String>> {
        let (names, platform): (Vec<_>, _) = match self {
            Self::Host(binary) => (binary.linkage.needed.clone(), &layout.platform.provides),
            Self::Windows(binary) => (
                binary.module.needed().map(Into::into).collect(),
                &layout.windows.system,
            ),
            _ => return None,
        };
        Some(
            names
                .into_iter()
                .filter(|name| !platform.matches(name))
                .collect(),
        )
    }

    pub fn exported(&self) -> Vec<String> {
        match self {
            Self::Host(binary) => binary.linkage.export_names().map(Into::into).collect(),
            Self::Windows(binary) => binary
                .module
                .exports
                .ordinals
                .keys()
                .map(Box::to_string)
                .collect(),
            _ => Vec::new(),
        }
    }

    pub fn is_forwarder(&self) -> bool {
        self.host()
            .is_some_and(|binary| binary.linkage.is_forwarder())
    }

    pub fn host(&self) -> Option<&HostBinary> {
        match self {
            Self::Host(binary) => Some(binary),
            _ => None,
        }
    }

    pub fn windows(&self) -> Option<&WindowsBinary> {
        match self {
            Self::Windows(binary) => Some(binary),
            _ => None,
        }
    }
}

fn read(kind: Kind, data: &dyn ReadAt) -> io::Result<Facts> {
    let head = data.peek(0, 100)?;
    let format = Format::of(&head)?;
    Ok(match kind {
        Kind::Opaque => Facts::Plain,
        _ if head.starts_with(LFS_POINTER) => Facts::LfsPointer,
        Kind::Document if data.size() > MAX_DOCUMENT => {
            return Err(malformed("it is over the limit of 16 MiB"));
        }
        Kind::Document => Facts::Document(data.peek(0, u64::MAX)?),
        Kind::Tensile | Kind::TensileZlib => {
            match TensileFile::read(data, kind == Kind::TensileZlib) {
                Err(error) if !is_malformed(&error) => return Err(error),
                result => Facts::Tensile(result.map_err(|error| error.to_string())),
            }
        }
        Kind::DevelTar => Facts::Devel(Box::new(DevelRoot::read_tar(data)?)),
        Kind::Kpack => Facts::Kpack(kpack::Archive::read(data)?),
        Kind::Sqlite => require_whole_sqlite(&head, data).map(|()| sqlite(&head))?,
        _ if head.starts_with(SQLITE_MAGIC) => sqlite(&head),
        _ if bundle::is_bundle(&head) => Facts::Device(device::read_bundle(data)?),
        _ if kind == Kind::CodeObject || format == Format::CodeObject => {
            Facts::Device(vec![device::read_code_object(data)?])
        }
        _ if format == Format::Elf => host::read_elf(data)?,
        _ if format == Format::Pe => windows::read_pe(data)?,
        _ if is_remnant(&head) => Facts::Remnant,
        _ if format == Format::Script => Facts::Program,
        _ => Facts::Plain,
    })
}

fn is_remnant(head: &[u8]) -> bool {
    let text = head.trim_ascii().to_ascii_lowercase();
    let data = text.strip_prefix(b"#!").unwrap_or(&text);
    data.iter().all(|&byte| byte == 0)
        || text.starts_with(b"<!doctype html")
        || text.starts_with(b"<html")
}

fn sqlite(head: &[u8]) -> Facts {
    /// The versions of the format for writing and for reading.
    const WAL: &[u8] = &[2, 2];
    match head.get(18..20) {
        Some(WAL) => Facts::WalDatabase,
        _ => Facts::Plain,
    }
}

fn require_whole_sqlite(head: &[u8], data: &dyn ReadAt) -> io::Result<()> {
    let (true, Some(&[high, low]), Some(&[a, b, c, d])) = (
        head.starts_with(SQLITE_MAGIC),
        head.get(16..18),
        head.get(28..32),
    ) else {
        return Err(malformed("it is not an SQLite database"));
    };
    let page_size = match u16::from_be_bytes([high, low]) {
        1 => 1 << 16,
        size => u64::from(size),
    };
    let pages = u64::from(u32::from_be_bytes([a, b, c, d]));
    data.require(0, pages * page_size, "its last page")
}
