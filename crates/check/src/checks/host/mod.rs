//! Host code: will each library and program load, on which machines, and with every symbol?

mod dependencies;
mod hygiene;
mod sdk;
mod symbols;
mod tag;
mod windows;

use std::collections::HashSet;

use rocwheel_base::finding::Code;
use rocwheel_base::paths::SitePath;

use super::Checker;
use crate::loading::{Process, Processes};

/// The load of one binary into a fresh process.
pub struct Trial<'a, Binary> {
    process: &'a Process<'a, Binary>,
    /// Users load or run it themselves, so what stops it is an error.
    is_essential: bool,
}

impl<'a> Checker<'a> {
    pub(super) fn check_host_code(&mut self, processes: &'a Processes<'a>) {
        let commands = self.check_launchers();
        self.check_one_runtime();
        self.check_compiler();
        match processes {
            Processes::Linux(loader, processes) => {
                let trials = self.trials(processes, &commands);
                self.check_dependencies(&trials, loader);
                self.check_symbols(&trials);
                self.check_hygiene();
                self.check_platform_tags();
            }
            Processes::Windows(loader, processes) => {
                let trials = self.trials(processes, &commands);
                self.check_imports(&trials, loader);
                self.check_dll_hygiene();
                self.check_windows_names();
            }
        }
    }

    /// The first trial to meet a fault reports it, so those that make it an error come first.
    fn trials<B>(
        &self,
        processes: &'a [Process<'a, B>],

        commands: &HashSet<SitePath>,
    ) -> Vec<Trial<'a, B>> {
        let trial = |process: &'a Process<'a, B>| {
            let path = process.root().path;
            let is_essential = self.short_name(path).is_some() || commands.contains(path);
            Trial {
                process,
                is_essential,
            }
        };
        let mut trials: Vec<_> = processes.iter().map(trial).collect();
        trials.sort_by_key(|trial| !trial.is_essential);
        trials
    }

    /// Returns the programs that users depend on: the main tools, and what their launchers start.
    fn check_launchers(&mut self) -> HashSet<SitePath> {
        let manifests = self.report.packages.iter().map(|package| &package.manifest);
        let mut commands: HashSet<_> = manifests
            .flat_map(|manifest| manifest.tools.values().cloned())
            .filter(|path| self.layout.is_main_tool(&path.in_prefix()))
            .collect();
        for (path, binary) in self.tree.all_binaries() {
            let Some(program) = binary.launches else {
                continue;
            };
            let is_tool = self.layout.is_main_tool(&path.in_prefix());
            let target = path.parent().resolve(program).unwrap_or_default();
            if !self.tree.files.contains_key(&target) {
                let cause = format!("it stands for a link to {program}, which is not there");
                let finding =
                    Code::MissingFile.at(path, cause, "Build or install the wheel again.");
                self.add(finding.error_if(is_tool));
            }
            commands.extend(is_tool.then_some(target));
        }
        commands
    }
}
