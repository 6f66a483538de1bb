//! Accounts for the input that is in no wheel.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use rocwheel_base::content::Content;
use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::{paths, text};
use rocwheel_model::layout::Claim;

use super::{Catalog, Payload};
use crate::input::Entry;

impl Catalog<'_> {
    /// Reports the files that no rule gives to a wheel, and returns where each is by its name.
    pub fn report_unpacked(
        &self,
        payloads: &[Payload],
        findings: &mut Vec<Finding>,
    ) -> BTreeMap<String, PathBuf> {
        let contents = payloads.iter().flat_map(|payload| {
            payload
                .licenses
                .values()
                .chain(payload.files.values().map(|file| &file.content))
        });
        let packed: HashSet<&Path> = contents.map(Content::origin).collect();
        let mut by_name = BTreeMap::new();
        let mut left_out: BTreeMap<&str, Vec<&Entry>> = BTreeMap::new();
        for (entry, claim) in self
            .entries
            .iter()
            .filter(|(e, _)| !packed.contains(&*e.origin))
        {
            match claim {
                Claim::Wheel(_) => continue,
                Claim::LeftOut { reason } => left_out.entry(reason).or_default().push(entry),
                Claim::Unclaimed => findings.push(Code::UnclaimedFile.at(
                    entry.origin.display(),
                    "no rule claims it, so it is in no wheel",
                    "Give it a rule in a layout of your own (--layout), with wheel = \"none\" if it is not wanted.",
                )),
            }
            by_name.insert(
                paths::file_name(&entry.path).to_owned(),
                entry.origin.clone(),
            );
        }
        findings.extend(
            left_out
                .iter()
                .map(|(reason, entries)| left_out_note(reason, entries)),
        );
        for path in &self.unlisted {
            let cause = "it is in no folder that artifact_manifest.txt lists, so it is in no wheel";
            let remedy = "List its stage folder in the manifest, spelled as it is on disk.";
            findings.push(Code::UnclaimedFile.at(path.display(), cause, remedy));
            by_name.insert(
                path.file_name()
                    .unwrap_or_default()
                    .to_string_lossy()
                    .into(),
                path.clone(),
            );
        }
        for (index, rule) in self.layout.rules.iter().enumerate() {
            if let Some(place) = rule
                .written_at
                .as_ref()
                .filter(|_| !self.used_rules.contains(&index))
            {
                let remedy = "Correct its patterns, or remove it.";
                findings.push(Code::UnusedRule.at(place, "this rule decides no file", remedy));
            }
        }
        by_name
    }
}

fn left_out_note(reason: &str, entries: &[&Entry]) -> Finding {
    let bytes = entries
        .iter()
        .filter_map(|entry| entry.source())
        .map(|source| source.size)
        .sum();
    Code::LeftOut.at(
        entries[0].origin.display(),
        format!(
            "the layout leaves out {} of {} as \"{reason}\", starting with this one",
            text::count(entries.len(), "file"),
            text::size(bytes),
        ),
        "To pack any of them, give them a rule in a layout of your own (--layout).",
    )
}
