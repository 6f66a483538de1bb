//! Windows host code: will each DLL and program load, with every symbol, on a machine that has
//! only Windows?

mod dependencies;
mod hygiene;
mod loader;
mod names;

use std::collections::HashSet;

use rocwheel_base::paths;
use rocwheel_model::manifest::PublicLibrary;

use crate::checks::Checker;
use loader::{Loader, Process};

/// The load of one binary into a fresh process.
struct Trial<'a> {
    process: Process<'a>,
    /// Users load or run it themselves, so what stops it is an error.
    is_essential: bool,
}

impl Checker<'_> {
    /// `commands` are the programs that users run.
    pub(super) fn check_windows_code(&mut self, commands: &HashSet<String>) {
        let (tree, layout) = (self.tree, self.layout);
        let loader = Loader::new(tree, layout);
        let mut trials = Vec::new();
        for (path, binary) in tree.windows_binaries() {
            let process = loader.load(path, binary);
            let is_public = self.record_dll(path, &process);
            trials.push(Trial {
                process,
                is_essential: is_public || commands.contains(path),
            });
        }
        // The first trial to meet a fault reports it, so those that make it an error go first.
        trials.sort_by_key(|trial| !trial.is_essential);
        self.check_imports(&trials, &loader);
        self.check_dll_hygiene();
        self.check_windows_names();
    }

    /// Enters a public library in its wheel's manifest. Of several names, the longest wins: it has
    /// the version, and `amdhip64.dll` is an older runtime than `amdhip64_6.dll`.
    fn record_dll(&mut self, path: &str, process: &Process) -> bool {
        let Some(name) = self.short_name(path) else {
            return false;
        };
        let libraries = &mut self.package_report(path).manifest.libraries;
        let length = |path| paths::file_name(path).len();
        if libraries
            .get(name)
            .is_none_or(|other| length(&other.path) < length(path))
        {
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
