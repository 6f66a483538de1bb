//! Lays out what the public libraries link to, in columns from left to right.

use std::collections::{BTreeMap, BTreeSet};

use rocwheel_base::paths::{self, SitePath};
use rocwheel_check::Report;
use serde::Serialize;

#[derive(Debug, Default, Serialize)]
pub(super) struct Graph<'a> {
    nodes: Vec<Node<'a>>,
    /// From a library to one that it needs, as indices into `nodes`.
    edges: Vec<(usize, usize)>,
    columns: usize,
    rows: usize,
}

#[derive(Debug, Serialize)]
struct Node<'a> {
    name: &'a str,
    column: usize,
    row: usize,
    is_public: bool,
    ships: bool,
}

impl<'a> Graph<'a> {
    /// Families have the same libraries, so nodes are file names.
    pub fn of(dependencies: &'a BTreeMap<SitePath, Vec<String>>, report: &'a Report) -> Self {
        let mut needs = BTreeMap::<&str, BTreeSet<&str>>::new();
        for (path, needed) in dependencies {
            needs
                .entry(paths::file_name(path))
                .or_default()
                .extend(needed.iter().map(String::as_str));
        }
        let libraries = report
            .packages
            .iter()
            .flat_map(|package| package.manifest.libraries.values());
        let public: BTreeSet<_> = libraries
            .map(|library| paths::file_name(&library.path))
            .collect();

        // A library is placed to the right of everything that needs it. The bound ends a cycle.
        let mut columns = BTreeMap::new();
        let mut layer = public.clone();
        for column in 0..=needs.len() {
            columns.extend(layer.iter().map(|&name| (name, column)));
            layer = layer
                .iter()
                .filter_map(|name| needs.get(name))
                .flatten()
                .copied()
                .collect();
        }
        let used = Vec::from_iter(BTreeSet::from_iter(columns.values().copied()));

        let mut graph = Self {
            columns: used.len(),
            ..Self::default()
        };
        for (column, depth) in used.iter().enumerate() {
            // A library is placed near what needs it, so that fewer edges cross.
            let first_needer = |name: &&str| {
                let needs_it =
                    |node: &&Node| needs.get(node.name).is_some_and(|n| n.contains(name));
                graph
                    .nodes
                    .iter()
                    .filter(needs_it)
                    .map(|node| node.row)
                    .min()
            };
            let mut names: Vec<_> = columns
                .keys()
                .copied()
                .filter(|n| columns[n] == *depth)
                .collect();
            names.sort_by_cached_key(first_needer);
            graph.rows = graph.rows.max(names.len());
            graph
                .nodes
                .extend(names.into_iter().enumerate().map(|(row, name)| Node {
                    name,
                    column,
                    row,
                    is_public: public.contains(name),
                    ships: needs.contains_key(name),
                }));
        }
        let indices: BTreeMap<_, _> = graph.nodes.iter().map(|node| node.name).zip(0..).collect();
        for (name, &from) in &indices {
            let needed = needs.get(name).into_iter().flatten();
            graph
                .edges
                .extend(needed.filter_map(|name| Some((from, *indices.get(name)?))));
        }
        graph
    }
}
