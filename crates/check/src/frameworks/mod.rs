//! Frameworks: other people's wheels that need ROCm. Will each work with this SDK, on these GPUs?
//!
//! They are not held to rocwheel's packaging rules. What does not stop one from working is a note.

mod gpu_code;
mod guest;
mod libraries;
mod links;
mod machine;
mod parts;
mod pytorch;
mod sdk;
mod symbols;
mod waived;

use std::collections::BTreeSet;
use std::ptr;

use rocwheel_base::error::Result;
use rocwheel_base::finding::{Code, Finding, Severity};
use rocwheel_base::text;
use rocwheel_model::layout::{Layout, Os};
use rocwheel_model::names;
use rocwheel_wheel::environment::distributions;
use rocwheel_wheel::pip::Pip;
use serde::Serialize;

use crate::tree::{Origin, Tree};
pub use guest::{Binary, Guest, Preloads};
pub use links::{Link, LinkedLibrary, Links};
use sdk::Sdk;

/// The verdict on one framework, or on a part of one.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Framework {
    pub name: String,
    pub version: String,
    /// False for a part that was built for something else.
    pub uses_rocm: bool,
    /// Nothing was found that stops it.
    pub works: bool,
    /// The ROCm libraries that it links to and does not bring itself.
    pub libraries: BTreeSet<String>,
    /// The GPUs that it has code for. Empty if it compiles all its kernels at run time.
    pub gpus: BTreeSet<String>,
    #[serde(skip)]
    pub findings: Vec<Finding>,
    /// It has a HIP runtime without the SDK: its own, or the machine's.
    #[serde(skip)]
    pub has_another_rocm: bool,
    /// What `rocm-sdk link` would do for it.
    #[serde(skip)]
    pub link: Option<Link>,
}

impl Framework {
    /// Says whether it works, and gives each finding the severity that it has for this guest.
    fn weigh(&mut self, guest: &Guest) {
        let is_fault = |finding: &Finding| {
            finding.is_blocking()
                || (finding.code == Code::UnlinkedLibrary && !self.has_another_rocm)
        };
        self.works = !self.findings.iter().any(is_fault);
        // Nobody asked about an installed one, and only PyTorch is taken to be what the SDK is for.
        if guest.is_installed() {
            for finding in self.findings.iter_mut().filter(|finding| is_fault(finding)) {
                finding.severity = match guest.is_part_of_pytorch() {
                    true => Severity::Error,
                    false => Severity::Warning,
                };
            }
        }
        self.findings.sort();
        self.findings.dedup();
    }

    pub fn summary(&self) -> String {
        let state = if self.works {
            "no fault found"
        } else {
            "will not work"
        };
        match &Vec::from_iter(&self.gpus)[..] {
            [] => state.to_owned(),
            gpus => format!("{state}; has code for {}", text::sample(gpus, 8)),
        }
    }
}

/// Judges the wheels that were `named` against each SDK among `trees`, and with them whatever is
/// installed beside one. `gpus` are those that the user asked for.
pub fn check(
    named: &[Guest],
    trees: &[Tree],
    layout: &Layout,
    gpus: &[String],
) -> Result<(Vec<Framework>, Vec<Finding>)> {
    let (mut frameworks, mut findings) = (Vec::new(), Vec::new());
    let sdks = || trees.iter().filter(|tree| !tree.packages.is_empty());
    for tree in sdks() {
        let layout = tree.layout(layout);
        let mut installed = match &tree.origin {
            Origin::Installed { site_packages } => {
                Guest::installed(&distributions(site_packages)?, &layout)?
            }
            _ => Vec::new(),
        };
        let fitting = || named.iter().filter(|guest| guest.runs_on(layout.os));
        installed.retain(|old| !fitting().any(|new| names::same(&new.name, &old.name)));
        findings.extend(fitting().flat_map(|guest| parts::collisions(guest, tree)));
        frameworks.extend(judge(fitting().chain(&installed), tree, &layout, gpus));
    }
    let has_sdk = |guest: &&Guest| sdks().any(|tree| guest.runs_on(tree.layout(layout).os));
    for os in [Os::Linux, Os::Windows] {
        let alone = named.iter().filter(|guest| !has_sdk(guest));
        let alone = alone.filter(|guest| guest.os.unwrap_or(layout.os) == os);
        if let alone @ [_, ..] = &Vec::from_iter(alone)[..] {
            let guests = alone.iter().copied();
            frameworks.extend(judge(guests, &Tree::default(), &layout.on(os), gpus));
        }
    }
    findings.extend(named.iter().flat_map(|guest| guest.findings.clone()));
    findings.extend(frameworks.iter().flat_map(|each| each.findings.clone()));
    Ok((frameworks, findings))
}

/// The frameworks among `guests`, judged against the SDK that `tree` holds.
pub fn judge<'a>(
    guests: impl IntoIterator<Item = &'a Guest>,
    tree: &Tree,
    layout: &Layout,
    gpus: &[String],
) -> Vec<Framework> {
    let guests = Vec::from_iter(guests);
    let mut frameworks = guests.clone();
    frameworks.retain(|guest| guest.uses_rocm(layout));
    let sdks = Sdk::of_each_family(tree, layout, &frameworks);
    let judge = Judge {
        tree,
        layout,
        links: Links::beside(tree),
        guests: &guests,
        frameworks: &frameworks,
        asked: gpus,
    };
    let verdicts = guests
        .iter()
        .filter_map(|guest| judge.verdict(guest, &sdks));
    verdicts.collect()
}

/// A command's last sentence, and after it the names of the frameworks that will not work.
pub fn with_broken_named(verdict: String, frameworks: &[Framework]) -> String {
    let broken = frameworks.iter().filter(|each| !each.works);
    match text::list(BTreeSet::from_iter(broken.map(|each| &each.name))) {
        names if names.is_empty() => verdict,
        names => format!("{verdict} Will not work: {names}."),
    }
}

/// Each check is a method, in the file for its subject.
struct Judge<'a> {
    tree: &'a Tree,
    layout: &'a Layout,
    links: Links,
    guests: &'a [&'a Guest],
    /// The guests that use ROCm.
    frameworks: &'a [&'a Guest],
    asked: &'a [String],
}

impl Judge<'_> {
    /// `None` for a guest that neither uses ROCm nor is in the way of one that does.
    fn verdict(&self, guest: &Guest, sdks: &[Sdk]) -> Option<Framework> {
        let mut framework = Framework {
            name: guest.name.clone(),
            version: guest.version.clone(),
            uses_rocm: self.is_framework(guest),
            findings: [self.mismatched_parts(guest), self.pytorch_findings(guest)].concat(),
            ..Framework::default()
        };
        if framework.uses_rocm {
            let in_use = self.check_libraries(guest, sdks, &mut framework);
            self.check_gpu_code(guest, &in_use, &mut framework);
        } else if framework.findings.is_empty() {
            framework
                .findings
                .extend(self.made_for_another_vendor(guest));
        }
        if guest.is_installed() && (framework.uses_rocm || guest.is_named_for_rocm()) {
            framework.findings.extend(guest.findings.iter().cloned());
        }
        if !framework.uses_rocm && framework.findings.is_empty() {
            return None;
        }
        framework.weigh(guest);
        Some(framework)
    }

    fn is_framework(&self, guest: &Guest) -> bool {
        self.frameworks.iter().any(|each| ptr::eq(*each, guest))
    }

    /// The guests that are imported before `guest`, and whose libraries it can therefore use.
    fn bases(&self, guest: &Guest) -> Vec<&Guest> {
        let frameworks = self.frameworks.iter().copied();
        let required = frameworks.filter(|other| guest.requires_always(&other.name));
        self.hosts(guest).into_iter().chain(required).collect()
    }

    /// The guests whose libraries `guest` links to.
    fn hosts(&self, guest: &Guest) -> Vec<&Guest> {
        let guests = self.guests.iter().copied();
        Vec::from_iter(guests.filter(|other| guest.extends(other, self.layout)))
    }

    /// `None` unless the SDK is installed.
    fn pip(&self) -> Option<Pip> {
        let Origin::Installed { site_packages } = &self.tree.origin else {
            return None;
        };
        Some(Pip::of(site_packages, &distributions(site_packages).ok()?))
    }

    /// `ROCm 6.4.0`.
    fn release(&self) -> String {
        let version = self.tree.version();
        version.map_or("this ROCm".to_owned(), |version| format!("ROCm {version}"))
    }
}

impl Guest {
    fn runs_on(&self, os: Os) -> bool {
        self.os.is_none_or(|own| own == os)
    }
}
