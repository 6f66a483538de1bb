//! Whether the packed HIP and comgr read compressed bundles.
//!
//! A build runs no code, and versions do not say how LLVM was configured. So this looks in the files
//! for the signs that `layouts/formats.toml` lists.

use rocwheel_base::error::Result;
use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::paths::SitePath;
use rocwheel_base::read::is_malformed;
use rocwheel_binary::mentions::has_any;
use rocwheel_binary::pe::Module;
use rocwheel_model::formats::{Ability, FORMATS};
use rocwheel_model::layout::Layout;
use rocwheel_wheel::cache::Cache;

use super::{Plan, PlannedFile};

impl Plan {
    /// Holds the runtime to the kernels that this build, or the one that made its input, compressed.
    pub fn require_decompressor(&mut self, layout: &Layout, cache: &Cache) -> Result<()> {
        if self.has_compressed_kernels && !self.release.built.is_empty() {
            self.findings
                .extend(self.lacks_decompressor(layout, cache)?);
        }
        Ok(())
    }

    /// Why the wheels' runtime would not load what `compress_kernels` writes, if it would not.
    pub fn lacks_decompressor(&self, layout: &Layout, cache: &Cache) -> Result<Option<Finding>> {
        for ability in &FORMATS.compressed_bundles.needs {
            let is_it = |(path, file): &(&SitePath, &PlannedFile)| {
                layout.public_library_at(path) == Some(&ability.library) && !file.is_forwarder()
            };
            // The HIP SDK has the last version's DLLs too, for old programs. The current ones have
            // the version in their names.
            let Some((path, file)) = self
                .files()
                .filter(is_it)
                .max_by_key(|(path, _)| path.file_name().len())
            else {
                return Ok(Some(Code::NoDecompressor.at(
                    &self.payloads[0].dir,
                    format!(
                        "the wheels have no {}, so nothing shows that their compressed kernels can be read",
                        ability.library
                    ),
                    "Pack the original libraries without --compress-kernels. If your users' HIP is 6.3 \
                     or later, you may pass --allow no-decompressor.",
                )));
            };
            if !self.shows(file, ability, cache)? {
                let remedy =
                    "Pack a newer ROCm, or the original libraries without --compress-kernels.";
                return Ok(Some(Code::NoDecompressor.at(
                    path,
                    &ability.otherwise,
                    remedy,
                )));
            }
        }
        Ok(None)
    }

    fn shows(&self, library: &PlannedFile, ability: &Ability, cache: &Cache) -> Result<bool> {
        let has_sign = |file: &PlannedFile| {
            let search = || file.content.parse(|data| has_any(data, &ability.signs));
            cache.get_or(
                cache.fingerprint(&file.content),
                ("signs", &ability.signs),
                search,
            )
        };
        if has_sign(library)? {
            return Ok(true);
        }
        if ability.may_be_in_dependency {
            let needed = needed_by(library)?;
            for (path, file) in self.files() {
                let is_it = |name: &String| name.eq_ignore_ascii_case(path.file_name());
                if needed.iter().any(is_it) && has_sign(file)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    fn files(&self) -> impl Iterator<Item = (&SitePath, &PlannedFile)> {
        self.payloads.iter().flat_map(|payload| &payload.files)
    }
}

/// The names that a library links to as it will ship, which for a vendored one is not the input's.
fn needed_by(library: &PlannedFile) -> Result<Vec<String>> {
    library.content.parse(|data| {
        let needed = match library.linkage {
            Some(_) => super::catalog::read_linkage(data).map(|elf| elf.map(|elf| elf.needed)),
            None => Module::of(data).map(|pe| pe.map(|pe| pe.needed().map(Into::into).collect())),
        };
        match needed {
            // The checks name the damage.
            Err(error) if is_malformed(&error) => Ok(Vec::new()),
            needed => needed.map(Option::unwrap_or_default),
        }
    })
}
