//! Accounts for the input that is in no wheel.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use rocwheel_base::content::Content;
use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::paths;
use rocwheel_base::text;
use rocwheel_base::walk::UNREADABLE;
use rocwheel_model::layout::Claim;

use super::assemble::resolve_links;
use super::assign::overlay;
use super::unused::count_by_folder;
use super::{Catalog, Payload, Release};
use crate::input::{Entry, Node};

/// More unclaimed files than this in one folder make one finding.
const MAX_LISTED: usize = 3;
const GIVE_A_RULE: &str =
    "To pack any of them, give them a rule in a layout of your own (--layout).";

impl Catalog<'_> {
    /// Reports the files that no rule gives to a wheel, and returns where each is by its name.
    pub fn report_unpacked(
        &self,
        payloads: &[Payload],
        release: &Release,
        findings: &mut Vec<Finding>,
    ) -> BTreeMap<String, PathBuf> {
        let shipped = shipped_origins(payloads);
        findings.extend(self.report_unused(release, &shipped));
        let packed = self.packed_origins(shipped);
        let mut by_name = BTreeMap::new();
        let mut left_out: BTreeMap<&str, Vec<&Entry>> = BTreeMap::new();
        let (mut unclaimed, mut others, mut unasked) = (Vec::new(), Vec::new(), Vec::new());
        for (entry, claim) in &self.entries {
            match claim {
                _ if packed.contains(&*entry.origin) => continue,
                Claim::Wheel(_) => continue,
                Claim::LeftOut { reason } => left_out.entry(reason).or_default().push(entry),
                Claim::OtherSoftware => others.push(entry),
                Claim::NotAskedFor => unasked.push(entry),
                Claim::Unclaimed if matches!(entry.node, Node::Unpackable(UNREADABLE)) => {
                    let remedy = "Make it readable, or leave it out with a layout rule.";
                    findings.push(Code::UnpackableFile.at(
                        entry.origin.display(),
                        UNREADABLE,
                        remedy,
                    ));
                }
                Claim::Unclaimed => unclaimed.push(&*entry.origin),
            }
            by_name.insert(
                paths::file_name(&entry.path).to_owned(),
                entry.origin.clone(),
            );
        }

        findings.extend(left_out.iter().map(|(reason, entries)| {
            let cause = format!(
                "the layout leaves out {} as \"{reason}\", starting with this one: {}",
                amount(entries),
                count_by_folder(entries)
            );
            Code::LeftOut.at(entries[0].origin.display(), cause, GIVE_A_RULE)
        }));
        findings.extend(others.first().map(|first| {
            let cause = format!(
                "{} are other software's, starting with this one: {}",
                amount(&others),
                count_by_folder(&others)
            );
            Code::LeftOut.at(first.origin.display(), cause, GIVE_A_RULE)
        }));
        findings.extend((!unasked.is_empty()).then(|| {
            Code::LeftOut.at(
                "--only",
                format!("it leaves out {}: {}", amount(&unasked), count_by_folder(&unasked)),
                "To pack any of them, name their library too, or list them as its `companions` in a layout.",
            )
        }));
        let in_use: HashSet<_> = packed.iter().flat_map(|path| path.ancestors()).collect();
        findings.extend(by_folder(
            unclaimed,
            &in_use,
            "no rule claims it, so it is in no wheel",
            "Give it a rule in a layout of your own (--layout), with wheel = \"none\" if it is not wanted.",
        ));
        findings.extend(by_folder(
            self.unlisted.iter().map(PathBuf::as_path),
            &in_use,
            "it is in no folder that artifact_manifest.txt lists, so it is in no wheel",
            "List its stage folder in the manifest, spelled as it is on disk.",
        ));
        for path in &self.unlisted {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            by_name.insert(name.into(), path.clone());
        }
        findings.extend(self.unused_rules());
        by_name
    }

    /// Where all that some wheel takes lies in the input, and the links that lead to it.
    fn packed_origins<'p>(&'p self, mut packed: HashSet<&'p Path>) -> HashSet<&'p Path> {
        let all = overlay(self.entries.iter().map(|(entry, _)| entry));
        let leads_to_packed = |link: &Entry| {
            let real = resolve_links(&link.path, &all).and_then(|path| all.get(&path).copied());
            real.is_some_and(|real| packed.contains(&*real.origin))
        };
        let others = self.entries.iter().filter(|(entry, claim)| {
            matches!(claim, Claim::Wheel(_))
                || (matches!(entry.node, Node::Link(_)) && leads_to_packed(entry))
        });
        let others: Vec<_> = others.map(|(entry, _)| &*entry.origin).collect();
        packed.extend(others);
        packed
    }

    fn unused_rules(&self) -> impl Iterator<Item = Finding> {
        let rules = self.layout.rules.iter().enumerate();
        let unused = rules.filter(|(index, _)| !self.used_rules.contains(index));
        unused
            .filter_map(|(_, rule)| rule.written_at.as_ref())
            .map(|place| {
                let remedy = "Correct its patterns, or remove it.";
                Code::UnusedRule.at(place, "this rule decides no file", remedy)
            })
    }
}

fn shipped_origins(payloads: &[Payload]) -> HashSet<&Path> {
    let contents = payloads.iter().flat_map(|payload| {
        let files = payload.files.values().chain(payload.in_tar.values());
        (payload.licenses.values()).chain(files.map(|file| &file.content))
    });
    contents.map(Content::origin).collect()
}

/// A warning for each file, or one for many: those of the widest folder that no wheel draws on.
fn by_folder<'a>(
    files: impl IntoIterator<Item = &'a Path>,
    in_use: &HashSet<&Path>,
    cause: &str,
    remedy: &str,
) -> Vec<Finding> {
    let mut folders = BTreeMap::<&Path, Vec<&Path>>::new();
    for file in files {
        let unused = file
            .ancestors()
            .skip(1)
            .take_while(|folder| !in_use.contains(folder));
        let folder = unused.last().or(file.parent()).unwrap_or(file);
        folders.entry(folder).or_default().push(file);
    }
    let mut findings = Vec::new();
    for (folder, files) in folders {
        let warn = |file: &Path, cause: &str| Code::UnclaimedFile.at(file.display(), cause, remedy);
        if files.len() > MAX_LISTED {
            let more = files.len() - 1;
            findings.push(warn(
                files[0],
                &format!("{cause}; nor are {more} more in {}", folder.display()),
            ));
        } else {
            findings.extend(files.iter().map(|file| warn(file, cause)));
        }
    }
    findings
}

/// `3 files of 1.20 MB`.
fn amount(entries: &[&Entry]) -> String {
    let sources = entries.iter().filter_map(|entry| entry.source());
    let bytes = sources.map(|source| source.size).sum();
    format!(
        "{} of {}",
        text::count(entries.len(), "file"),
        text::size(bytes)
    )
}
