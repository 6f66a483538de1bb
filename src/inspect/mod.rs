//! `rocwheel inspect`: what is inside, and where the bytes go.

mod graph;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use rocwheel_base::paths::{self, SitePath};
use rocwheel_check::Report;
use rocwheel_check::facts::Facts;
use rocwheel_check::tree::{File, Tree};
use rocwheel_model::layout::Layout;
use rocwheel_model::manifest::Manifest;
use serde::Serialize;
use serde_json::json;

use crate::html;
use crate::subject::Subject;
use graph::Graph;

/// The key for bytes that are not one GPU's code.
pub const SHARED: &str = "shared";
const TEMPLATE: &str = include_str!("../../templates/inspect.html");

#[derive(Debug, Serialize)]
pub struct Inspection {
    pub contents: Vec<Contents>,
    /// The file names of the libraries that each host binary links to, the platform's aside.
    pub dependencies: BTreeMap<SitePath, Vec<String>>,
    #[serde(flatten)]
    pub report: Report,
}

/// One package, in the order of the report's.
#[derive(Debug, Serialize)]
pub struct Contents {
    pub package: String,
    pub installed_size: u64,
    /// Compressed; `None` unless it was read from a wheel.
    pub size: Option<u64>,
    /// The largest first.
    pub parts: Vec<Part>,
}

/// A library with its kernels, or a folder of other files.
#[derive(Debug, Default, Serialize)]
pub struct Part {
    pub name: String,
    pub file_count: usize,
    pub installed_size: u64,
    pub size: Option<u64>,
    /// Installed bytes, by GPU or [`SHARED`].
    pub by_gpu: BTreeMap<String, u64>,
}

impl Inspection {
    pub fn of(subject: &Subject, report: Report) -> Self {
        let mut inspection = Self {
            contents: Vec::new(),
            dependencies: BTreeMap::new(),
            report,
        };
        for tree in &subject.trees {
            let layout = &*tree.layout(&subject.layout);
            inspection.contents.extend(contents(tree, layout));
            let files = tree.files.iter();
            let binaries =
                files.filter_map(|(path, file)| Some((path.clone(), file.facts.needed(layout)?)));
            inspection.dependencies.extend(binaries);
        }
        inspection
    }

    /// One page that needs nothing else.
    pub fn to_html(&self) -> String {
        let parts = self.contents.iter().flat_map(|contents| &contents.parts);
        let gpus: BTreeSet<_> = parts.clone().flat_map(|part| part.by_gpu.keys()).collect();
        let tables = self
            .report
            .coverage
            .chunk_by(|a, b| a.package == b.package)
            .map(|cells| {
                let targets: BTreeSet<_> = cells.iter().map(|cell| &cell.target).collect();
                let mut rows = BTreeMap::<_, BTreeMap<_, _>>::new();
                for cell in cells {
                    rows.entry(&cell.library)
                        .or_default()
                        .insert(&cell.target, cell.status);
                }
                json!({"package": cells[0].package, "targets": targets, "rows": rows})
            });
        let groups = self
            .report
            .findings
            .chunk_by(|a, b| (a.severity, a.code) == (b.severity, b.code));
        let values = json!({
            "is_sound": self.report.is_sound(),
            "packages": self.report.packages,
            "contents": self.contents,
            "gpus": Vec::from_iter(gpus.into_iter().filter(|gpu| *gpu != SHARED)),
            "largest": parts.map(|part| part.installed_size).max().unwrap_or(0).max(1),
            "tables": Vec::from_iter(tables),
            "graph": Graph::of(&self.dependencies, &self.report),
            "findings": Vec::from_iter(groups),
        });
        html::render(TEMPLATE, &values)
    }
}

fn contents(tree: &Tree, layout: &Layout) -> Vec<Contents> {
    let mut parts: Vec<BTreeMap<String, Part>> =
        tree.packages.iter().map(|_| BTreeMap::new()).collect();
    for (path, file) in &tree.files {
        let name = part_name(path, file, layout);
        let part = parts[file.package].entry(name.clone()).or_default();
        part.name = name;
        part.file_count += 1;
        part.installed_size += file.size;
        part.size = file.stored_size.map(|size| size + part.size.unwrap_or(0));
        for (gpu, size) in bytes_by_gpu(path, file, layout) {
            *part.by_gpu.entry(gpu).or_default() += size;
        }
    }
    let packages = tree.packages.iter().zip(parts).map(|(package, parts)| {
        let mut parts: Vec<_> = parts.into_values().collect();
        parts.sort_by_key(|part| Reverse(part.installed_size));
        Contents {
            package: package.name.clone(),
            installed_size: parts.iter().map(|part| part.installed_size).sum(),
            size: parts.iter().map(|part| part.size).sum(),
            parts,
        }
    });
    packages.collect()
}

/// The public library that a file is or belongs to, else its own name or its folder's.
pub fn part_name(path: &SitePath, file: &File, layout: &Layout) -> String {
    let (inner, name) = (&path.in_prefix(), paths::file_name(path));
    let owner = layout
        .library_named(name)
        .or_else(|| layout.kernel_owner(inner));
    let folder: Vec<_> = paths::parent(inner).split('/').take(2).collect();
    match (owner, &*file.facts) {
        (Some((short_name, _)), _) => short_name.to_owned(),
        (None, Facts::Host(_) | Facts::Windows(_)) => name.to_owned(),
        _ if !inner.contains('/') => name.to_owned(),
        _ => folder.join("/") + "/",
    }
}

fn bytes_by_gpu(path: &SitePath, file: &File, layout: &Layout) -> Vec<(String, u64)> {
    if let Some(gpu) = layout
        .gpu_of(&path.in_prefix())
        .filter(|_| !Manifest::is_path(path))
    {
        return vec![(gpu.to_owned(), file.size)];
    }
    let labelled = file
        .facts
        .gpu_code()
        .into_iter()
        .filter_map(|code| Some((code.label.as_ref()?.processor.clone(), code.size)));
    let mut sizes: Vec<_> = labelled.collect();
    let rest = file
        .size
        .saturating_sub(sizes.iter().map(|(_, size)| size).sum());
    sizes.push((SHARED.to_owned(), rest));
    sizes
}
