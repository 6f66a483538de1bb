//! The one way from build inputs to a tree, so that `check` judges what `build` would write.

use std::path::{Path, PathBuf};

use rocwheel_base::error::Result;
use rocwheel_base::finding::{Code, Waiver};
use rocwheel_base::pattern::Pattern;
use rocwheel_check::tree::{Origin, Package, Tree};
use rocwheel_model::layout::{Layout, Role};
use rocwheel_pack::input::Input;
use rocwheel_pack::plan::{Plan, Request, SearchPath, Shape};
use rocwheel_pack::runtime::Runtime;
use rocwheel_wheel::cache::{self, Cache};

/// Everything that the user has said about what the wheels are to hold.
#[derive(Debug, Default)]
pub struct Recipe {
    pub families: Vec<String>,
    pub release_families: Vec<String>,
    pub shape: Shape,
    pub search_path: Vec<PathBuf>,
    pub layout: Option<String>,
    pub platform_tag: Option<String>,
    pub keep_all_targets: bool,
    pub compress_kernels: bool,
    /// Comma lists of the only public libraries to pack.
    pub only: Vec<String>,
    pub waivers: Vec<Waiver>,
    /// The file of this very code.
    pub native_module: PathBuf,
    /// The wheels given as `--runtime`.
    pub runtimes: Vec<PathBuf>,
    pub cache: Option<cache::Settings>,
    /// False for the commands that only predict a build.
    pub writes_wheels: bool,
}

pub struct Prepared {
    pub plan: Plan,
    /// What the plan's wheels will install.
    pub tree: Tree,
    pub cache: Cache,
}

impl Recipe {
    /// Lists the inputs, less earlier output in `out`. Adapts `layout` to the system they are for.
    pub fn scan(
        &self,
        inputs: &[PathBuf],
        out: Option<&Path>,
        layout: &mut Layout,
    ) -> Result<Input> {
        let input = Input::scan(inputs, out, layout)?;
        *layout = input.layout(layout, self.layout.as_deref())?;
        Ok(input)
    }

    pub fn plan(&self, input: Input, layout: &Layout) -> Result<Plan> {
        let runtime = Runtime::gather(&self.runtimes, &self.native_module)?;
        // An input for another platform is not at fault because no --runtime was given to check it.
        let is_foreign = |target| runtime.modules(target).is_empty();
        let goes_without = !self.writes_wheels && input.target(layout)?.is_some_and(is_foreign);
        Plan::make(Request {
            input,
            layout,
            families: &self.families,
            release_families: &self.release_families,
            only: &self.only,
            shape: self.shape.clone(),
            search_path: &SearchPath::new(&self.search_path)?,
            runtime: (!goes_without).then_some(&runtime),
        })
    }

    pub fn prepare(&self, input: Input, layout: &Layout) -> Result<Prepared> {
        let mut plan = self.plan(input, layout)?;
        let mut cache = Cache::open(self.cache.as_ref(), &self.native_module)?;
        if !self.keep_all_targets {
            plan.thin(layout, &cache)?;
        }
        if self.compress_kernels {
            plan.compress_kernels(layout, &cache)?;
        }
        let files = plan
            .payloads
            .iter()
            .flat_map(|payload| payload.files.values());
        cache.add_files(files.map(|file| &file.content))?;
        plan.require_decompressor(layout, &cache)?;
        let tree = tree_of(&plan, self.platform_tag.as_deref(), layout, &cache)?;
        Ok(Prepared { plan, tree, cache })
    }

    /// The waivers of the layout and of the command line, and those that a plan needs.
    pub fn waivers(&self, layout: &Layout, plan: Option<&Plan>) -> Vec<Waiver> {
        let payloads = plan.iter().flat_map(|plan| &plan.payloads);
        // A profiler wheel may exist only because the selector offers it.
        let placeholders =
            payloads.filter(|payload| payload.role == Role::Profiler && payload.files.is_empty());
        let placeholders = placeholders.map(|payload| Waiver {
            code: Code::EmptyPayload,
            files: Some(Pattern::literal(&payload.dir)),
            reason: None,
        });
        let given = layout.waivers.iter().chain(&self.waivers).cloned();
        given.chain(placeholders).collect()
    }
}

fn tree_of(
    plan: &Plan,
    platform_tag: Option<&str>,
    layout: &Layout,
    cache: &Cache,
) -> Result<Tree> {
    let mut tree = Tree {
        targets: plan.release.targets.clone(),
        only: plan.only.clone(),
        has_compressed_kernels: plan.has_compressed_kernels,
        unpacked: plan.unpacked.clone(),
        origin: Origin::Plan,
        findings: plan.findings.clone(),
        ..Tree::default()
    };
    let platform_tags = platform_tag.iter().flat_map(|set| set.split('.'));
    let platform_tags: Vec<_> = platform_tags.map(str::to_owned).collect();
    let mut files = Vec::new();
    for (index, payload) in plan.payloads.iter().enumerate() {
        tree.packages.push(Package {
            name: payload.distribution.clone(),
            version: None,
            role: payload.role,
            dir: payload.dir.clone(),
            family: payload.family.clone(),
            platform_tags: platform_tags.clone(),
        });
        let planned = payload.files.iter();
        files.extend(planned.map(|(path, file)| (index, path, &file.content)));
    }
    tree.add_contents(&files, layout, cache)?;
    Ok(tree)
}
