//! `rocwheel check`: recognises each PATH by its content and makes trees of them.

use std::path::PathBuf;

use rocwheel_base::error::Result;
use rocwheel_base::finding::Waiver;
use rocwheel_check::Report;
use rocwheel_check::tree::Tree;
use rocwheel_model::layout::Layout;
use rocwheel_pack::input::Input;
use rocwheel_pack::plan::{Plan, Request, SearchPath, Shape};
use rocwheel_wheel::cache::Cache;
use rocwheel_wheel::distributions_at;
use rocwheel_wheel::environment::site_packages;

use crate::pipeline::tree_of;

#[derive(Debug, Default)]
pub struct Options {
    pub paths: Vec<PathBuf>,
    pub families: Vec<String>,
    pub search_path: Vec<PathBuf>,
    pub layout: Option<String>,
    pub waivers: Vec<Waiver>,
}

/// What the paths hold, ready to be checked or described.
pub struct Subject {
    pub trees: Vec<Tree>,
    pub layout: Layout,
    waivers: Vec<Waiver>,
}

pub fn check(options: &Options) -> Result<Report> {
    Ok(Subject::load(options)?.check())
}

impl Subject {
    /// Wheels are taken as one set, and build inputs as the wheels that they would become.
    pub fn load(options: &Options) -> Result<Self> {
        let mut layout = Layout::load(options.layout.as_deref())?;
        let (mut trees, mut wheels, mut inputs) = (Vec::new(), Vec::new(), Vec::new());
        for path in &options.paths {
            let found = distributions_at(path)?;
            if let Some(site) = site_packages(path)? {
                trees.push(Tree::of_environment(&site, &mut layout)?);
            } else if found.is_empty() {
                inputs.push(path.clone());
            } else {
                wheels.extend(found);
            }
        }
        if !wheels.is_empty() {
            wheels.sort();
            wheels.dedup();
            trees.extend(Tree::of_wheels(&wheels, &mut layout)?);
        }
        for tree in &mut trees {
            hold_to_families(tree, &options.families, &layout)?;
        }
        if !inputs.is_empty() {
            let plan = plan(&inputs, options, &mut layout)?;
            trees.push(tree_of(&plan, None, &layout, &Cache::default())?);
        }
        let waivers = [&layout.waivers[..], &options.waivers].concat();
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

/// Also adapts the layout to the system that the inputs are for.
pub fn plan(inputs: &[PathBuf], options: &Options, layout: &mut Layout) -> Result<Plan> {
    let input = Input::scan(inputs, None, layout)?;
    *layout = input.layout(layout, options.layout.as_deref())?;
    Plan::make(Request {
        input,
        layout,
        families: &options.families,
        release_families: &[],
        shape: Shape::default(),
        search_path: &SearchPath::new(&options.search_path)?,
        runtime: None,
    })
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
