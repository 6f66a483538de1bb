//! All that the dynamic loader cares about in one ELF file.

use std::collections::BTreeMap;
use std::io;

use goblin::elf::dynamic::{DT_NEEDED, DT_RPATH, DT_RUNPATH, DT_SONAME};
use goblin::elf::program_header::PT_INTERP;
use goblin::elf::sym::{STB_GLOBAL, STB_LOCAL};
use rocwheel_base::paths::{self, SitePath};
use rocwheel_base::read::{ReadAt, malformed};
use serde::{Deserialize, Serialize};

use super::Image;
use super::symbols::VersionNeed;

/// Names may share their bytes in the file, so a small one could ask for any amount of memory.
const MAX_NAME_BYTES: usize = 256 << 20;

/// DT_RPATH or DT_RUNPATH. Where a file has both, the loader ignores DT_RPATH.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RunPath {
    pub entries: Vec<String>,
    /// A RUNPATH yields to `LD_LIBRARY_PATH`, and is not passed on to dependencies.
    pub is_runpath: bool,
}

/// The folder of a tree that an RPATH entry of the file at `path` names.
pub fn follow_origin<T>(
    files: &BTreeMap<SitePath, T>,
    path: &SitePath,
    entry: &str,
) -> Option<SitePath> {
    path.parent().follow(RunPath::after_origin(entry)?, files)
}

impl RunPath {
    pub fn is_relocatable(entry: &str) -> bool {
        Self::after_origin(entry).is_some()
    }

    /// The part of an entry after `$ORIGIN`; `None` for one that is not relative to the file.
    pub fn after_origin(entry: &str) -> Option<&str> {
        let rest = entry
            .strip_prefix("$ORIGIN")
            .or(entry.strip_prefix("${ORIGIN}"))?;
        (rest.is_empty() || rest.starts_with('/')).then_some(rest)
    }

    /// The entry that leads a file in one folder to another.
    pub fn entry(from: &SitePath, to: &SitePath) -> String {
        let entry = format!("$ORIGIN/{}", paths::relative(from, to));
        entry.trim_end_matches('/').to_owned()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Import {
    pub name: Box<str>,
    /// Index into [`Linkage::version_needs`].
    need: Option<u16>,
    /// A weak import may stay undefined.
    pub strong: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Linkage {
    pub machine: u16,
    pub is_program: bool,
    pub soname: Option<String>,
    pub needed: Vec<String>,
    pub run_path: RunPath,
    pub version_needs: BTreeMap<u16, VersionNeed>,
    pub imports: Vec<Import>,
    version_definitions: BTreeMap<u16, String>,
    /// Names and version indices, sorted.
    exports: Vec<(Box<str>, u16)>,
}

impl Linkage {
    /// `None` for a static program, an object file or a debug file.
    pub fn read(image: &Image, data: &dyn ReadAt) -> io::Result<Option<Self>> {
        let mut budget = MAX_NAME_BYTES;
        let mut name_at = |offset: u64| {
            let name = image.string(offset)?;
            budget = (budget.checked_sub(name.len()))
                .ok_or_else(|| malformed("its names add up to more than 256 MiB"))?;
            io::Result::Ok(name)
        };
        let mut linkage = Self {
            machine: image.header.e_machine,
            is_program: image.segment(PT_INTERP).is_some(),
            version_definitions: image.version_definitions(data)?,
            ..Self::default()
        };
        for entry in &image.dynamic {
            match entry.d_tag {
                DT_NEEDED => linkage.needed.push(name_at(entry.d_val)?.to_owned()),
                DT_SONAME => linkage.soname = Some(name_at(entry.d_val)?.to_owned()),
                _ => {}
            }
        }
        if let Some(offset) = image.value(DT_RUNPATH).or(image.value(DT_RPATH)) {
            let text = name_at(offset)?;
            linkage.run_path = RunPath {
                entries: text.split_terminator(':').map(str::to_owned).collect(),
                is_runpath: image.value(DT_RUNPATH).is_some(),
            };
        }
        let needs = image.version_needs(data)?.into_iter();
        linkage.version_needs = needs.flat_map(|record| record.versions).collect();
        for (symbol, version) in image.symbols(data)? {
            if symbol.st_name == 0 || symbol.st_bind() == STB_LOCAL {
                continue;
            }
            let name = name_at(symbol.st_name as u64)?.into();
            if symbol.st_shndx == 0 {
                let need = linkage
                    .version_needs
                    .contains_key(&version)
                    .then_some(version);
                let strong = symbol.st_bind() == STB_GLOBAL;
                linkage.imports.push(Import { name, need, strong });
            } else {
                linkage.exports.push((name, version));
            }
        }
        linkage.exports.sort_unstable();
        let is_static =
            linkage.needed.is_empty() && linkage.soname.is_none() && linkage.exports.is_empty();
        Ok((!is_static).then_some(linkage))
    }

    pub fn version_of(&self, import: &Import) -> Option<&VersionNeed> {
        self.version_needs.get(&import.need?)
    }

    /// Whether the loader would bind an import of this name and version to this file. A symbol
    /// that is defined with no version satisfies any.
    pub fn exports(&self, name: &str, version: Option<&str>) -> bool {
        let first = self.exports.partition_point(|(other, _)| **other < *name);
        let mut candidates =
            (self.exports[first..].iter()).take_while(|(other, _)| **other == *name);
        candidates.any(|(_, index)| {
            let defined = self.version_definitions.get(index);
            defined
                .zip(version)
                .is_none_or(|(defined, wanted)| defined == wanted)
        })
    }

    pub fn export_names(&self) -> impl Iterator<Item = &str> {
        self.exports.iter().map(|(name, _)| &**name)
    }

    /// The loader accepts a library that defines no versions, whichever version is asked for.
    pub fn defines_version(&self, version: &str) -> bool {
        self.version_definitions.is_empty()
            || self
                .version_definitions
                .values()
                .any(|name| name == version)
    }

    /// A symbol that needs this version, for messages.
    pub fn symbol_needing(&self, need: u16) -> Option<&str> {
        let import = self.imports.iter().find(|import| import.need == Some(need));
        import.map(|import| &*import.name)
    }

    /// Whether it is nothing but another name for the one library that it needs.
    pub fn is_forwarder(&self) -> bool {
        self.needed.len() == 1
            && self.soname.is_none()
            && self.imports.is_empty()
            && self.exports.is_empty()
    }

    pub fn opens_libraries(&self) -> bool {
        self.imports
            .iter()
            .any(|import| matches!(&*import.name, "dlopen" | "dlmopen"))
    }
}
