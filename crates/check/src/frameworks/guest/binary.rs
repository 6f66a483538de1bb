//! What is read of a guest's binary. It may be gigabytes, so this is its tables and nothing else.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;

use goblin::elf::dynamic::DT_NEEDED;
use rocwheel_base::paths::SitePath;
use rocwheel_base::read::{ReadAt, Window};
use rocwheel_binary::device::bundle::{self, Entry};
use rocwheel_binary::device::kpack::Reference;
use rocwheel_binary::elf::Linkage;
use rocwheel_binary::pe::Module;
use rocwheel_binary::{Format, elf, pe};

use crate::facts::{DeviceSections, Embedded, Facts, HostBinary, WindowsBinary};

pub struct Binary {
    /// They say nothing of its GPU code or its strings.
    pub facts: Arc<Facts>,
    /// The code objects of all its bundles.
    pub code: Vec<Entry>,
    /// Where its code has gone, if that was split off.
    pub kpack: Option<Reference>,
}

impl Binary {
    /// `None` for a file that no loader links.
    pub fn read(data: &dyn ReadAt) -> io::Result<Option<Self>> {
        let (launches, embedded, mentions) = (None, Embedded::default(), BTreeSet::new());
        let format = Format::of(data)?;
        if format == Format::Elf
            && let Some(image) = elf::Image::read(data)?
            && let Some(linkage) = Linkage::read(&image, data)?
        {
            let facts = Facts::Host(Box::new(HostBinary {
                linkage,
                launches,
                flaws: Vec::new(),
                embedded,
                mentions,
            }));
            return Self::new(facts, &DeviceSections::of_elf(&image, data)?).map(Some);
        }
        if format == Format::Pe
            && let Some(image) = pe::Image::read(data)?
        {
            let facts = Facts::Windows(Box::new(WindowsBinary {
                module: Module::read(&image)?,
                launches,
                embedded,
                mentions,
            }));
            return Self::new(facts, &DeviceSections::of_pe(&image)?).map(Some);
        }
        Ok(None)
    }

    fn new(facts: Facts, sections: &DeviceSections) -> io::Result<Self> {
        let kpack = sections.reference()?;
        let fat_binary = sections.fat_binary.filter(|_| kpack.is_none());
        let entries = fat_binary.map(|section: Window| bundle::all_entries(&section));
        let mut code = entries.transpose()?.unwrap_or_default();
        code.retain(|entry| entry.size > 0 && (entry.target().is_some() || entry.is_portable()));
        let facts = Arc::new(facts);
        Ok(Self { facts, code, kpack })
    }

    /// The libraries that a file links to, at a fraction of the cost of reading it.
    pub fn needed_by(data: &dyn ReadAt) -> io::Result<Vec<String>> {
        match Format::of(data)? {
            Format::Elf if let Some(image) = elf::Image::read(data)? => {
                let entries = image.dynamic.iter().filter(|e| e.d_tag == DT_NEEDED);
                let names = entries.map(|entry| image.string(entry.d_val).map(str::to_owned));
                names.collect()
            }
            Format::Pe if let Some(module) = Module::of(data)? => {
                Ok(module.needed().map(str::to_owned).collect())
            }
            _ => Ok(Vec::new()),
        }
    }

    pub fn needed(&self) -> impl Iterator<Item = &str> {
        let linked = self.linkage().into_iter().flat_map(|own| &own.needed);
        let imported = self.module().into_iter().flat_map(Module::needed);
        linked.map(String::as_str).chain(imported)
    }

    pub fn linkage(&self) -> Option<&Linkage> {
        Some(&self.facts.host()?.linkage)
    }

    pub fn module(&self) -> Option<&Module> {
        Some(&self.facts.windows()?.module)
    }

    pub fn is_program(&self) -> bool {
        self.linkage().is_some_and(|own| own.is_program)
            || self.module().is_some_and(|own| own.is_program)
    }

    pub fn has_gpu_code(&self) -> bool {
        !self.code.is_empty() || self.kpack.is_some()
    }

    /// Whether the loader takes it for a library of this name.
    pub fn answers_to(&self, path: &SitePath, name: &str) -> bool {
        match self.linkage() {
            Some(own) => path.file_name() == name || own.soname.as_deref() == Some(name),
            None => path.file_name().eq_ignore_ascii_case(name),
        }
    }
}
