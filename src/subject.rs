//! `rocwheel check`: recognises each PATH by its content and makes trees of them.

use std::fs;
use std::path::{Path, PathBuf};

use rocwheel_base::error::Result;
use rocwheel_base::finding::Waiver;
use rocwheel_check::Report;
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
}

impl Subject {
    /// Wheels are taken as one set, and build inputs as the wheels that they would become.
    pub fn load(paths: &[PathBuf], recipe: &Recipe) -> Result<Self> {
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
        if !wheels.is_empty() {
            wheels.sort();
            wheels.dedup();
            trees.extend(Tree::of_wheels(&wheels, &mut layout)?);
            let last = trees.last_mut().expect("wheels make a tree");
            (last.findings).extend(other_entries(&named)?.iter().map(|path| unread(path)));
        }
        for tree in &mut trees {
            hold_to_families(tree, &recipe.families, &layout)?;
        }
        let mut plan = None;
        if !inputs.is_empty() {
            let input = recipe.scan(&inputs, None, &mut layout)?;
            let prepared = recipe.prepare(input, &layout)?;
            trees.push(prepared.tree);
            plan = Some(prepared.plan);
        }
        let waivers = recipe.waivers(&layout, plan.as_ref());
        Ok(Self {
            trees,
            layout,
            waivers,
        })
    }

    pub fn check(&self) -> Report {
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

/// For built wheels, `--family` asks whether they serve those GPUs, whatever they claim.
fn hold_to_families(tree: &mut Tree, lists: &[String], layout: &Layout) -> Result<()> {
    let asked = layout.families_named(lists, &tree.targets, "--family")?;
    let mut unclaimed: Vec<_> = asked
        .into_iter()
        .flat_map(|family| family.targets)
        .collect();
    if unclaimed.is_empty() {
        return Ok(());
    }
    let asked = unclaimed.clone();
    let mut families: Vec<_> = (tree.packages.iter_mut())
        .filter_map(|package| package.family.as_mut())
        .collect();
    unclaimed.retain(|gpu| !families.iter().any(|family| family.has(gpu)));
    for family in &mut families {
        family.targets.retain(|gpu| asked.contains(gpu));
        family.targets.extend(unclaimed.iter().cloned());
    }
    Ok(())
}
