//! Host code: will each library and program load, on which machines, and with every symbol?

mod dependencies;
mod hygiene;
mod loader;
mod symbols;
mod tag;
mod windows;

use std::collections::HashSet;

use rocwheel_base::finding::Code;
use rocwheel_base::paths;
use rocwheel_base::paths::in_prefix;
use rocwheel_model::layout::Os;
use rocwheel_model::manifest::PublicLibrary;

use super::Checker;
use crate::facts::HostBinary;
use loader::{Loader, Process};

/// The load of one binary into a fresh process.
struct Trial<'a> {
    process: Process<'a>,
    /// Users load or run it themselves, so what stops it is an error.
    is_essential: bool,
}

impl<'a> Checker<'a> {
    pub(super) fn check_host_code(&mut self) {
        let (tree, layout) = (self.tree, self.layout);
        let commands = self.check_tools();
        if layout.os == Os::Windows {
            return self.check_windows_code(&commands);
        }
        let loader = Loader::new(tree, layout);
        let mut trials = Vec::new();
        for (path, binary) in tree.binaries() {
            let process = loader.load(path, binary);
            let is_public = self.record_library(path, binary, &process);
            trials.push(Trial {
                process,
                is_essential: is_public || commands.contains(path),
            });
        }
        // The first trial to meet a fault reports it, so those that make it an error go first.
        trials.sort_by_key(|trial| !trial.is_essential);
        self.check_dependencies(&trials, &loader);
        self.check_symbols(&trials);
        self.check_hygiene();
        self.check_platform_tags();
    }

    /// Enters the tools in their manifests. Returns them, and the programs that they launch.
    fn check_tools(&mut self) -> HashSet<String> {
        let (tree, layout) = (self.tree, self.layout);
        let mut commands = HashSet::new();
        for path in tree.files.keys() {
            if layout.tools.matches(in_prefix(path)) {
                let name = paths::file_name(path).trim_end_matches(".exe");
                let tools = &mut self.package_report(path).manifest.tools;
                tools.insert(name.to_owned(), path.clone());
                commands.insert(path.clone());
            }
        }
        for (path, binary) in self.tree.carriers() {
            let Some(way) = binary.launches else {
                continue;
            };
            let is_tool = self.layout.tools.matches(in_prefix(path));
            let target = paths::resolve(paths::parent(path), way).unwrap_or_default();
            if !self.tree.files.contains_key(&target) {
                let cause = format!("it stands for a link to {way}, which is not there");
                let finding =
                    Code::MissingFile.at(path, cause, "Build or install the wheel again.");
                self.add(finding.error_if(is_tool));
            }
            commands.extend(is_tool.then_some(target));
        }
        commands
    }

    /// Enters a public library in its wheel's manifest. Of several names, the SONAME wins.
    fn record_library(&mut self, path: &str, binary: &HostBinary, process: &Process) -> bool {
        let Some(name) = self.short_name(path) else {
            return false;
        };
        let libraries = &mut self.package_report(path).manifest.libraries;
        let is_soname = binary.linkage.soname.as_deref() == Some(paths::file_name(path));
        if is_soname || !libraries.contains_key(name) {
            let library = PublicLibrary {
                path: path.to_owned(),
                load_order: process.load_order(),
                kernels: None,
                kernels_variable: None,
            };
            libraries.insert(name.to_owned(), library);
        }
        true
    }
}

/// The binaries of a process, each after those that it needs, and so the first one last.
fn dependency_order<I: Iterator<Item = usize>>(
    count: usize,
    needs: impl Fn(usize) -> I,
) -> Vec<usize> {
    let mut order = Vec::new();
    let mut seen = vec![false; count];
    seen[0] = true;
    let mut stack = vec![(0, needs(0))];
    while let Some((index, pending)) = stack.last_mut() {
        match pending.find(|&need| !seen[need]) {
            Some(need) => {
                seen[need] = true;
                stack.push((need, needs(need)));
            }
            None => {
                order.push(*index);
                stack.pop();
            }
        }
    }
    order
}
