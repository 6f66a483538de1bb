//! Leaves out of a family's wheel the device code that none of its GPUs can run.
//!
//! Core is never thinned: it must be the same whichever family a job builds.

use std::collections::BTreeSet;
use std::io;

use rocwheel_base::content::{Content, Scratch};
use rocwheel_base::error::Result;
use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::paths::SitePath;
use rocwheel_base::read::ReadAt;
use rocwheel_base::text;
use rocwheel_binary::device::{GpuTable, TargetId, bundle, gpu_in_name};
use rocwheel_binary::offload::{self, Thinned};
use rocwheel_model::layout::{Layout, Role};
use rocwheel_wheel::cache::Cache;

use super::Plan;
use super::carrier::{Carrier, Member, damage_in, rewrite_each};

/// The GPUs of a wheel.
type Targets<'p> = &'p [String];

struct Thinner<'a> {
    gpus: &'a GpuTable,
    cache: &'a Cache,
    scratch: &'a Scratch,
}

impl Plan {
    pub fn thin(&mut self, layout: &Layout, cache: &Cache) -> Result<()> {
        let mut members = Vec::new();
        for payload in &mut self.payloads {
            if payload.role == Role::Libraries {
                // With device wheels, one libraries wheel serves the whole release.
                let targets = (payload.family.as_ref())
                    .map_or(&self.release.targets, |family| &family.targets);
                let own = payload.files.iter_mut();
                let own = own.filter(|(path, _)| !layout.opaque.matches(&path.in_prefix()));
                members.extend(own.map(|(path, file)| Member {
                    path,
                    file,
                    purpose: &targets[..],
                }));
            }
        }
        let thinner = Thinner {
            gpus: &layout.gpus,
            cache,
            scratch: &self.scratch,
        };
        let notes = rewrite_each(members, |copies| thinner.thin_file(copies), kept_whole)?;
        self.findings.extend(notes);
        Ok(())
    }
}

impl Thinner<'_> {
    fn thin_file(&self, copies: &mut [Member<Targets>]) -> Result<Vec<Finding>> {
        let Some(carrier) = carrier_of(&copies[0])? else {
            return Ok(Vec::new());
        };
        let wheels: Vec<_> = copies.iter().map(|copy| copy.purpose).collect();
        let bundles = carrier.map_bundles(|stored| self.thin_bundle(stored, &wheels))?;
        let mut notes = Vec::new();
        for (wheel, copy) in copies.iter_mut().enumerate() {
            let own: Vec<_> = bundles.iter().map(|by_wheel| &by_wheel[wheel]).collect();
            match carrier.with(own.iter().map(|thinned| thinned.bundle.as_ref())) {
                Ok(content) => notes.extend(apply(copy, &own, content)),
                Err(error) => match damage_in(&error) {
                    Some(cause) => notes.push(kept_whole(copy.path, cause)),
                    None => return Err(error),
                },
            }
        }
        Ok(notes)
    }

    /// What becomes of a bundle in each wheel. A compressed one is decoded once for them all, and
    /// not at all if the cache has each result.
    fn thin_bundle(&self, stored: &Content, wheels: &[Targets]) -> Result<Vec<Thinned>> {
        let keep = |targets| move |code: &TargetId| may_run(self.gpus, code, targets);
        if !bundle::is_compressed(&stored.parse(|data| data.peek(0, 4))?) {
            return stored.parse(|data| {
                let bundle = offload::read(data)?;
                let thin = |&targets| offload::thin(&bundle, stored, &keep(targets));
                wheels.iter().map(thin).collect()
            });
        }
        let fingerprint = self.cache.fingerprint_input(stored)?;
        stored.parse(|data| {
            let mut decoded = None;
            let thin = |&targets| {
                let work = ("thin", targets, self.gpus);
                let thinned = self.cache.get_or(fingerprint, work, || {
                    let bundle = decoded.take().map_or_else(|| offload::read(data), Ok)?;
                    offload::thin_compressed(decoded.insert(bundle), &keep(targets))
                })?;
                let bundle = thinned.bundle.map(|bytes| self.scratch.store(&bytes));
                Ok(Thinned {
                    bundle: bundle.transpose()?,
                    removed: thinned.removed,
                    unknown: thinned.unknown,
                })
            };
            wheels.iter().map(thin).collect()
        })
    }
}

/// Code goes only if it is certain not to run. Features never decide: a user can switch xnack.
fn may_run(table: &GpuTable, code: &TargetId, targets: &[String]) -> bool {
    let name = code.processor.as_str();
    let is_known = if name.ends_with("generic") {
        table.generic_targets.contains_key(name)
            && targets.iter().all(|gpu| table.gpus.contains_key(gpu))
    } else {
        gpu_in_name(name) == Some(name)
    };
    !is_known || (targets.iter()).any(|gpu| table.runs_on(code, &TargetId::parse(gpu)))
}

fn carrier_of(Member { path, file, .. }: &Member<Targets>) -> Result<Option<Carrier>> {
    if file.linkage.is_some() {
        return Carrier::of_elf(&file.content);
    }
    let head = file.content.parse(|data| data.peek(0, 64))?;
    // A bundle that is named for a GPU should hold nothing else, and the checks say if it does.
    let is_shared_bundle = bundle::is_bundle(&head) && gpu_in_name(&path.in_prefix()).is_none();
    Ok(is_shared_bundle.then(|| Carrier::of_bundle(file.content.clone())))
}

fn apply(copy: &mut Member<Targets>, bundles: &[&Thinned], new: Option<Content>) -> Vec<Finding> {
    let mut notes = Vec::new();
    for id in BTreeSet::from_iter(bundles.iter().flat_map(|bundle| &bundle.unknown)) {
        let cause = format!("its entry {id:?} names no AMD GPU, so it is kept");
        notes.push(Code::NotThinned.at(copy.path, cause, "Nothing to do."));
    }
    if let Some((before, after)) = new.and_then(|new| copy.shrink_to(&new)) {
        let removed = BTreeSet::from_iter(bundles.iter().flat_map(|bundle| &bundle.removed));
        let cause = format!(
            "its code for {} is removed, which takes it from {} to {}",
            text::list(removed),
            text::size(before),
            text::size(after),
        );
        notes.push(Code::Thinned.at(copy.path, cause, "To keep it, pass --keep-all-targets."));
    }
    notes
}

fn kept_whole(path: &SitePath, error: &io::Error) -> Finding {
    let cause = format!("it keeps the code of every GPU, because {error}");
    Code::NotThinned.at(path, cause, "Nothing to do, unless its size matters.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_goes_only_if_it_is_certain_not_to_run() {
        let table = GpuTable::builtin();
        for (code, gpu, stays) in [
            ("gfx90a:xnack+", "gfx90a", true),
            ("gfx90a:sramecc-:xnack-", "gfx90a", true),
            ("gfx908", "gfx90a", false),
            ("gfx9-generic", "gfx906", true),
            ("gfx9-generic", "gfx908", false),
            ("gfx1300", "gfx1100", false),
            ("gfx13-generic", "gfx1100", true),
            ("gfx12-generic", "gfx1299", true),
            ("gfx906+xnack", "gfx1100", true),
        ] {
            let found = may_run(&table, &TargetId::parse(code), &[gpu.to_owned()]);
            assert_eq!(found, stays, "{code} on {gpu}");
        }
    }
}
