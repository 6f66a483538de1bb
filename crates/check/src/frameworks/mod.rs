//! Frameworks: other people's wheels that need ROCm. Will each work with this SDK, on these GPUs?
//!
//! They are not held to rocwheel's packaging rules. What does not stop one from working is a note.

mod gpu_code;
mod guest;
mod libraries;
mod links;
mod parts;
mod pytorch;
mod sdk;
mod symbols;

use std::collections::BTreeSet;

use rocwheel_base::error::Result;
use rocwheel_base::finding::{Code, Finding, Severity};
use rocwheel_base::text;
use rocwheel_model::frameworks::FRAMEWORKS;
use rocwheel_model::layout::{Layout, Os};
use rocwheel_model::names;
use rocwheel_wheel::environment::distributions;
use rocwheel_wheel::pip::Pip;
use serde::Serialize;

use crate::tree::{Origin, Tree};
pub use guest::Guest;
pub use links::{Link, LinkedLibrary, Links};
use sdk::Sdk;

/// The verdict on one framework, or on a part of one.
#[derive(Debug, Clone, Serialize)]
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
    /// What `rocm-sdk link` would do for it.
    #[serde(skip)]
    pub link: Option<Link>,
}

impl Framework {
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
    let guests = guests.into_iter();
    let guests: Vec<_> = guests.map(|each| (each, each.uses_rocm(layout))).collect();
    let frameworks = guests.iter().filter(|(_, uses_rocm)| *uses_rocm);
    let frameworks: Vec<_> = frameworks.map(|(guest, _)| *guest).collect();
    let all: Vec<_> = guests.iter().map(|(guest, _)| *guest).collect();
    let sdks = Sdk::of_each_family(tree, layout, &frameworks);
    let judge = Judge {
        tree,
        layout,
        links: Links::beside(tree),
        guests: &all,
        frameworks: &frameworks,
        asked: gpus,
    };
    let verdicts = guests.iter();
    let verdicts =
        verdicts.filter_map(|&(guest, uses_rocm)| judge.verdict(guest, uses_rocm, &sdks));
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
    fn verdict(&self, guest: &Guest, uses_rocm: bool, sdks: &[Sdk]) -> Option<Framework> {
        let mut framework = Framework {
            name: guest.name.clone(),
            version: guest.version.clone(),
            uses_rocm,
            works: true,
            libraries: BTreeSet::new(),
            gpus: BTreeSet::new(),
            findings: self.mismatched_parts(guest, uses_rocm),
            link: None,
        };
        (framework.findings).extend(self.pytorch_findings(guest, uses_rocm));
        if uses_rocm {
            let in_use = self.check_libraries(guest, sdks, &mut framework);
            self.check_gpu_code(guest, &in_use, &mut framework);
            if guest.dist_info.is_some() {
                framework.findings.extend(guest.findings.iter().cloned());
            }
        } else if framework.findings.is_empty() {
            return None;
        }
        framework.works = !framework.findings.iter().any(|finding| {
            finding.is_blocking()
                || (finding.code, finding.severity) == (Code::UnlinkedLibrary, Severity::Warning)
        });
        // Nobody asked about an installed one, and the SDK may be there for another.
        let is_pytorch = (FRAMEWORKS.pytorch.parts).matches(&names::normalized(&guest.name));
        if guest.dist_info.is_some() && !is_pytorch {
            for finding in &mut framework.findings {
                finding.severity = finding.severity.max(Severity::Warning);
            }
        }
        framework.findings.sort();
        framework.findings.dedup();
        Some(framework)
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
