//! `rocwheel check`: recognises each PATH by its content and makes trees of them.

use std::fs;
use std::path::{Path, PathBuf};

use rocwheel_base::error::Result;
use rocwheel_base::finding::{Code, Finding, Waiver, apply_waivers};
use rocwheel_check::Report;
use rocwheel_check::frameworks::{self, Guest};
use rocwheel_check::tree::Tree;
use rocwheel_model::layout::Layout;
use rocwheel_model::names;
use rocwheel_pack::input;
use rocwheel_wheel::environment::{distributions, site_packages};
use rocwheel_wheel::{distributions_at, other_entries, unread};

use crate::prepare::Recipe;

/// What the paths hold, ready to be checked or described.
pub struct Subject {
    pub trees: Vec<Tree>,
    pub layout: Layout,
    waivers: Vec<Waiver>,
    /// The wheels that are not ROCm's own, if they were set apart from the trees.
    guests: Vec<Guest>,
    guest_wheels: Vec<PathBuf>,
    /// The GPUs of `--family`.
    gpus: Vec<String>,
}

impl Subject {
    /// Wheels are taken as one set, and build inputs as the wheels that they would become.
    pub fn load(paths: &[PathBuf], recipe: &Recipe) -> Result<Self> {
        Self::load_apart(paths, recipe, |_| false)
    }

    /// The verdict on ROCm's own wheels, and on the frameworks that are given or installed with them.
    /// `earlier` is what was found on the way to the paths.
    pub fn judge(paths: &[PathBuf], recipe: &Recipe, earlier: Vec<Finding>) -> Result<Report> {
        Self::load_apart(paths, recipe, Guest::is_wheel)?.verdict(earlier)
    }

    /// That verdict, with a tree for each framework's wheel too, which adds no finding.
    pub fn describe(
        paths: &[PathBuf],
        recipe: &Recipe,
        earlier: Vec<Finding>,
    ) -> Result<(Self, Report)> {
        let mut subject = Self::load_apart(paths, recipe, Guest::is_wheel)?;
        let mut report = subject.verdict(earlier)?;
        let trees = Tree::of_wheels(&subject.guest_wheels, &mut subject.layout)?;
        let theirs = rocwheel_check::trees(&trees, &subject.layout, &[]);
        report.packages.extend(theirs.packages);
        report.coverage.extend(theirs.coverage);
        subject.trees.extend(trees);
        Ok((subject, report))
    }

    fn verdict(&self, earlier: Vec<Finding>) -> Result<Report> {
        let Self {
            trees,
            layout,
            guests,
            gpus,
            ..
        } = self;
        let (frameworks, findings) = frameworks::check(guests, trees, layout, gpus)?;
        let mut report = Report {
            frameworks,
            ..self.check()
        };
        let unpacker = Vec::from_iter(report.defective_unpacker());
        report.extend([earlier, findings, unpacker].concat(), &self.waivers);
        Ok(report)
    }

    fn load_apart(paths: &[PathBuf], recipe: &Recipe, is_guest: fn(&Path) -> bool) -> Result<Self> {
        let mut layout = Layout::load(recipe.layout.as_deref())?;
        let (mut trees, mut wheels, mut inputs) = (Vec::new(), Vec::new(), Vec::new());
        let mut named = Vec::new();
        for path in paths {
            if let Some(site) = environment_at(path, &layout)? {
                trees.push(Tree::of_environment(&site, &mut layout)?);
                continue;
            }
            let found = distributions_at(path)?;
            if found.is_empty() || input::is_prefix_or_artifacts(path) {
                inputs.push(path.clone());
            } else {
                named.push(path.clone());
            }
            wheels.extend(found);
        }
        wheels.sort();
        wheels.dedup();
        let (mut guests, mut guest_wheels, mut own) = (Vec::new(), Vec::new(), Vec::new());
        for wheel in &wheels {
            let guest = is_guest(wheel).then(|| Guest::of_wheel(wheel));
            // One of ROCm's may have been renamed.
            match guest.transpose()?.filter(|it| !names::is_rocm(&it.name)) {
                Some(guest) => {
                    guests.push(guest);
                    guest_wheels.push(wheel.clone());
                }
                None => own.push(wheel.clone()),
            }
        }
        if !wheels.is_empty() {
            trees.extend(Tree::of_wheels(&own, &mut layout)?);
            let last = trees.last_mut().expect("wheels make a tree");
            (last.findings).extend(other_entries(&named)?.iter().map(|path| unread(path)));
        }
        for tree in &mut trees {
            let asked = gpus_of(&recipe.families, &tree.targets, &layout)?;
            hold_to_gpus(tree, asked);
        }
        let mut plan = None;
        if !inputs.is_empty() {
            let input = recipe.scan(&inputs, None, &mut layout)?;
            let prepared = recipe.prepare(input, &layout)?;
            trees.push(prepared.tree);
            plan = Some(prepared.plan);
        }
        let waivers = recipe.waivers(&layout, plan.as_ref());
        let known = Vec::from_iter(trees.iter().flat_map(|tree| tree.targets.clone()));
        Ok(Self {
            gpus: gpus_of(&recipe.families, &known, &layout)?,
            trees,
            layout,
            waivers,
            guests,
            guest_wheels,
        })
    }

    /// What was passed over in its folders.
    pub fn unread(&self) -> Vec<Finding> {
        let findings = self.trees.iter().flat_map(|tree| &tree.findings);
        let mut unread = Vec::from_iter(findings.filter(|f| f.code == Code::UnreadInput).cloned());
        apply_waivers(&mut unread, &self.waivers);
        unread
    }

    fn check(&self) -> Report {
        rocwheel_check::trees(&self.trees, &self.layout, &self.waivers)
    }
}

/// The site-packages of an environment, unless its ROCm is conda's packages and not wheels. Then it
/// is a prefix, as it is to `build`.
fn environment_at(path: &Path, layout: &Layout) -> Result<Option<PathBuf>> {
    let Some(site) = site_packages(path)? else {
        return Ok(None);
    };
    let mut libraries = fs::read_dir(path.join(layout.library_dir().as_str()))
        .into_iter()
        .flatten()
        .flatten();
    let has_runtime = libraries.any(|file| layout.is_runtime(&file.file_name().to_string_lossy()));
    let is_prefix = has_runtime
        && !distributions(&site)?
            .iter()
            .any(|each| names::is_rocm(&each.name));
    Ok((!is_prefix).then_some(site))
}

/// The GPUs that `--family` names. `known` are those of the release.
fn gpus_of(lists: &[String], known: &[String], layout: &Layout) -> Result<Vec<String>> {
    let families = layout.families_named(lists, known, "--family")?.into_iter();
    Ok(families.flat_map(|family| family.targets).collect())
}

/// For built wheels, `--family` asks whether they serve those GPUs, whatever they claim.
fn hold_to_gpus(tree: &mut Tree, asked: Vec<String>) {
    if asked.is_empty() {
        return;
    }
    let mut families: Vec<_> = (tree.packages.iter_mut())
        .filter_map(|package| package.family.as_mut())
        .collect();
    let mut unclaimed = asked.clone();
    unclaimed.retain(|gpu| !families.iter().any(|family| family.has(gpu)));
    for family in &mut families {
        family.targets.retain(|gpu| asked.contains(gpu));
        family.targets.extend(unclaimed.iter().cloned());
    }
}
