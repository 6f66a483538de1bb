//! `--compress-kernels`: stores plain GPU code as compressed bundles, which HIP unpacks by itself.
//!
//! Deflate sees 32 KiB, and kernels repeat over megabytes. docs/compression.md has the rules.

use std::io;

use rocwheel_base::content::{Content, Scratch};
use rocwheel_base::error::{At, Result};
use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::paths::SitePath;
use rocwheel_base::read::{ReadAt, malformed};
use rocwheel_base::text;
use rocwheel_binary::device::bundle::{self, Container};
use rocwheel_binary::device::code_object::{BuiltFor, is_code_object};
use rocwheel_binary::offload;
use rocwheel_model::formats::FORMATS;
use rocwheel_model::layout::{Layout, Role};
use rocwheel_wheel::cache::Cache;

use super::carrier::{Carrier, Member, damage_in, rewrite_each};
use super::{Payload, Plan};

const UNLESS_SIZE_MATTERS: &str = "Nothing to do, unless its size matters.";

/// Whether the GPU code in a file of a wheel, if it has any, is known to be read by HIP alone.
pub fn may_be_compressed(role: Role, path: &SitePath, is_elf: bool, layout: &Layout) -> bool {
    let path = path.in_prefix();
    matches!(role, Role::Libraries | Role::Device)
        && (is_elf || layout.is_hip_module(&path))
        && !layout.opaque.matches(&path)
}

/// The GPU that a bare code object's entry is to name, or why it must stay bare.
pub fn entry_processor(code: &BuiltFor, layout: &Layout) -> io::Result<String> {
    match layout.gpus.processor(code.machine) {
        None => Err(malformed(
            "it is for a GPU that has no `machine` in the layout",
        )),
        // HIP 6.3 loads such a file, but does not know the name in a bundle.
        Some(name) if name.ends_with("generic") => Err(malformed(format!(
            "not every HIP would find {name} in a bundle"
        ))),
        Some(name) => Ok(name.to_owned()),
    }
}

struct Compressor<'a> {
    layout: &'a Layout,
    cache: &'a Cache,
    scratch: &'a Scratch,
}

impl Plan {
    pub fn compress_kernels(&mut self, layout: &Layout, cache: &Cache) -> Result<()> {
        let before: Vec<_> = self.payloads.iter().map(file_sizes).collect();
        let mut members = Vec::new();
        for Payload { role, files, .. } in &mut self.payloads {
            let own = files.iter_mut().filter(|(path, file)| {
                may_be_compressed(*role, path, file.linkage.is_some(), layout)
            });
            members.extend(own.map(|(path, file)| Member {
                path,
                file,
                purpose: (),
            }));
        }
        let compressor = Compressor {
            layout,
            cache,
            scratch: &self.scratch,
        };
        let rewrite = |copies: &mut [Member<()>]| compressor.compress_file(copies);
        self.findings
            .extend(rewrite_each(members, rewrite, left_plain)?);

        let payloads = self.payloads.iter().zip(&before);
        (self.findings).extend(payloads.filter_map(|(now, before)| gain(now, before)));
        self.has_compressed_kernels = true;
        Ok(())
    }
}

impl Compressor<'_> {
    fn compress_file(&self, copies: &mut [Member<()>]) -> Result<Vec<Finding>> {
        let file = &copies[0].file;
        let carrier = match file.linkage {
            Some(_) => Carrier::of_elf(&file.content)?,
            None => self.as_bundle(&file.content)?.map(Carrier::of_bundle),
        };
        let Some(carrier) = carrier else {
            return Ok(Vec::new());
        };
        // A bundle that must stay plain does not hold back the file's others.
        let bundles = carrier.map_bundles(|stored| match self.compress_bundle(stored) {
            Err(error) if damage_in(&error).is_some() => Ok(Err(error)),
            other => other.map(Ok),
        })?;
        let new = bundles.iter().map(|new| new.as_ref().ok()?.as_ref());
        if let Some(new) = carrier.with(new)? {
            copies.iter_mut().for_each(|copy| _ = copy.shrink_to(&new));
        }
        let refusals = Vec::from_iter(
            bundles
                .iter()
                .filter_map(|new| damage_in(new.as_ref().err()?)),
        );
        let note = |copy: &Member<()>| match refusals[..] {
            [] => None,
            [first, ..] if refusals.len() == bundles.len() => Some(left_plain(copy.path, first)),
            [first, ..] => {
                let (some, all) = (refusals.len(), bundles.len());
                let cause = format!(
                    "the code of {some} of its {all} bundles stays as it is, because {first}"
                );
                Some(Code::NotCompressed.at(copy.path, cause, UNLESS_SIZE_MATTERS))
            }
        };
        Ok(copies.iter().filter_map(note).collect())
    }

    /// `None` for a file that is no GPU code. The checks name it if it should be.
    fn as_bundle(&self, file: &Content) -> Result<Option<Content>> {
        file.parse(|data| {
            let head = data.peek(0, 64)?;
            if !is_code_object(&head) {
                return Ok(bundle::is_bundle(&head).then(|| file.clone()));
            }
            let processor = entry_processor(&BuiltFor::read(&head)?, self.layout)?;
            offload::wrap(file, &processor).map(Some)
        })
    }

    /// `None` if it is compressed already, has no code, or would not shrink.
    fn compress_bundle(&self, stored: &Content) -> Result<Option<Content>> {
        if !stored.parse(|data| offload::is_plain_code(data))? {
            return Ok(None);
        }
        let container = Container {
            version: FORMATS.compressed_bundles.version,
            method: Container::ZSTD,
        };
        let fingerprint = self.cache.fingerprint_input(stored)?;
        let compressed = self.cache.get_or(fingerprint, "compress", || {
            offload::compress(stored, container).at(stored.origin())
        })?;
        let stored_anew = compressed.map(|bytes| self.scratch.store(&bytes));
        stored_anew.transpose().at(stored.origin())
    }
}

fn file_sizes(payload: &Payload) -> Vec<u64> {
    let files = payload.files.values();
    files.map(|file| file.content.size()).collect()
}

fn gain(payload: &Payload, before: &[u64]) -> Option<Finding> {
    let sizes = before.iter().copied().zip(file_sizes(payload));
    let (before, after): (Vec<_>, Vec<_>) = sizes.filter(|(old, new)| new < old).unzip();
    let cause = format!(
        "in {}, the GPU code of {} is compressed, from {} to {}",
        payload.distribution,
        text::count(before.len(), "file"),
        text::size(before.iter().sum()),
        text::size(after.iter().sum()),
    );
    (!before.is_empty()).then(|| Code::Compressed.at(&payload.dir, cause, "Nothing to do."))
}

fn left_plain(path: &SitePath, error: &io::Error) -> Finding {
    let cause = format!("its GPU code stays as it is, because {error}");
    Code::NotCompressed.at(path, cause, UNLESS_SIZE_MATTERS)
}
