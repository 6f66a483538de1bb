//! The tree that a plan's wheels will install.

use rocwheel_base::error::Result;
use rocwheel_check::tree::{Package, Tree};
use rocwheel_model::layout::Layout;
use rocwheel_pack::plan::Plan;
use rocwheel_wheel::cache::Cache;

pub fn tree_of(
    plan: &Plan,
    platform_tag: Option<&str>,
    layout: &Layout,
    cache: &Cache,
) -> Result<Tree> {
    let mut tree = Tree {
        targets: plan.release.targets.clone(),
        unpacked: plan.unpacked.clone(),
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
        files.extend(planned.map(|(path, file)| (index, path.as_str(), &file.content)));
    }
    tree.add_contents(&files, layout, cache)?;
    Ok(tree)
}
