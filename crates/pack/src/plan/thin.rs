//! Leaves out of a family's wheel the device code that none of its GPUs can run.
//!
//! Core is never thinned: it must be the same whichever family a job builds.

use std::io;

use rayon::prelude::*;
use rocwheel_base::content::Scratch;
use rocwheel_base::error::{At, Result};
use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::paths::SitePath;
use rocwheel_base::read::{ReadAt, is_malformed};
use rocwheel_base::{interrupt, text};
use rocwheel_binary::device::bundle::is_bundle;
use rocwheel_binary::device::{GpuTable, TargetId, gpu_in_name};
use rocwheel_binary::offload::{self, Keep, Thinned};
use rocwheel_binary::{Format, elf};
use rocwheel_model::layout::{Layout, Role};

use super::{Plan, PlannedFile};

impl Plan {
    pub fn thin(&mut self, layout: &Layout) -> Result<()> {
        let mut files = Vec::new();
        for payload in &mut self.payloads {
            if payload.role == Role::Libraries {
                // With device wheels, one libraries wheel serves the whole release.
                let targets = (payload.family.as_ref())
                    .map_or(&self.release.targets, |family| &family.targets);
                let own = payload.files.iter_mut();
                let own = own.filter(|(path, _)| !layout.opaque.matches(&path.in_prefix()));
                files.extend(own.map(|(path, file)| (path, file, targets)));
            }
        }
        let (gpus, scratch) = (&layout.gpus, Scratch::default());
        let notes = files.into_par_iter().map(|(path, file, targets)| {
            interrupt::check()?;
            let keep = |code: &TargetId| may_run(gpus, code, targets);
            match thinned(path, file, &keep, &scratch) {
                Err(error) if is_malformed(&error) => Ok(vec![kept_whole(path, &error)]),
                Err(error) => Err(error).at(file.content.origin()),
                Ok(thinned) => Ok(thinned.map_or(Vec::new(), |t| apply(path, file, t))),
            }
        });
        let notes: Vec<_> = notes.collect::<Result<_>>()?;
        self.findings.extend(notes.into_iter().flatten());
        Ok(())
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

fn thinned(
    path: &SitePath,
    file: &PlannedFile,
    keep: Keep,
    scratch: &Scratch,
) -> io::Result<Option<Thinned>> {
    let head = file.content.open()?.peek(0, 64)?;
    if file.linkage.is_some() && Format::of(&head)? == Format::Elf {
        elf::thin(&file.content, keep, scratch)
    } else if is_bundle(&head) && gpu_in_name(&path.in_prefix()).is_none() {
        // One that is named for a GPU should hold nothing else, and the checks say if it does.
        offload::thin(&file.content, keep, scratch).map(Some)
    } else {
        Ok(None)
    }
}

fn apply(path: &SitePath, file: &mut PlannedFile, thinned: Thinned) -> Vec<Finding> {
    let mut notes = Vec::new();
    for id in &thinned.unknown {
        let cause = format!("its entry {id:?} names no AMD GPU, so it is kept");
        notes.push(Code::NotThinned.at(path, cause, "Nothing to do."));
    }
    let (before, after) = (file.content.size(), thinned.content.size());
    if !thinned.removed.is_empty() && after < before {
        let cause = format!(
            "its code for {} is removed, which takes it from {} to {}",
            text::list(thinned.removed),
            text::size(before),
            text::size(after),
        );
        notes.push(Code::Thinned.at(path, cause, "To keep it, pass --keep-all-targets."));
        file.content = thinned.content;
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
