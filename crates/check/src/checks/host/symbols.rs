//! Every strong import must have a provider in its process, at the version that it asks for.

use std::collections::{BTreeSet, HashMap, HashSet};

use rocwheel_base::finding::Code;
use rocwheel_base::paths::SitePath;
use rocwheel_base::text;
use rocwheel_binary::elf::Import;
use rocwheel_model::layout::Platform;

use crate::checks::Checker;
use crate::facts::HostBinary;
use crate::loading::linux::{Loaded, Process};
use crate::loading::{Need, Resolution};

type Trial<'a> = crate::checks::host::Trial<'a, HostBinary>;

const REBUILD: &str = "Pack libraries from one build, or link it again against those that ship.";

impl<'a> Checker<'a> {
    pub(super) fn check_symbols(&mut self, trials: &[Trial<'a>]) {
        // A binary's own dependencies nearly always provide all of its imports. Only the rest are
        // looked up again in each larger process that loads it.
        let mut unresolved: HashMap<&SitePath, Vec<&Import>> = HashMap::new();
        for Trial { process, .. } in trials {
            let root = process.root();
            let mut imports: Vec<_> = root.binary.linkage.imports.iter().collect();
            imports.retain(|import| import.strong && !self.is_provided(import, root, process));
            unresolved.insert(root.path, imports);
        }
        let mut reported = HashSet::new();
        for trial in trials {
            let process = trial.process;
            let is_whole =
                |need: &Need| !matches!(need.resolution, Resolution::Missing | Resolution::Damaged);
            if !process.needs().all(is_whole) {
                continue;
            }
            let is_plugin = self
                .layout
                .plugins
                .matches(&process.root().path.in_prefix());
            for (index, loaded) in process.loaded.iter().enumerate() {
                let mut lacking = unresolved[loaded.path].clone();
                lacking.retain(|import| !is_plugin && !self.is_provided(import, loaded, process));
                let versions = lacking_versions(loaded, process);
                if !(lacking.is_empty() && versions.is_empty()) && reported.insert(loaded.path) {
                    self.add_lacking(trial, index, &lacking, &versions);
                }
            }
        }
    }

    fn is_provided(&self, import: &Import, importer: &Loaded, process: &Process) -> bool {
        let platform = &self.layout.platform;
        let name = &*import.name;
        let need = importer.binary.linkage.version_of(import);
        let is_exported = || {
            let version = need.map(|need| need.version.as_str());
            (process.loaded.iter()).any(|loaded| loaded.binary.linkage.exports(name, version))
        };
        let has_cxx_runtime = || {
            let runtime = if name.starts_with("_Unwind_") {
                "libgcc_s"
            } else {
                "libstdc++"
            };
            process.needs().any(|Need { name: library, .. }| {
                library.starts_with(runtime) || library.starts_with("libstdc++")
            })
        };
        match need {
            // The platform's own symbol versions are checked with the platform tag.
            Some(need) => platform.provides.matches(&need.library) || is_exported(),
            None => {
                is_exported()
                    || Platform::is_glibc_symbol(name)
                    || (platform.cxx_runtime_symbols.matches(name) && has_cxx_runtime())
                    || (name.trim_start_matches('_').starts_with("Py")
                        && self
                            .layout
                            .python_extensions
                            .matches(&importer.path.in_prefix()))
            }
        }
    }

    fn add_lacking(
        &mut self,
        trial: &Trial,
        index: usize,
        imports: &[&Import],
        versions: &[String],
    ) {
        let process = trial.process;
        let Loaded { path, binary, .. } = process.loaded[index];
        let hosts = process
            .needs()
            .filter(|need| need.resolution == Resolution::Host);
        let hosts: BTreeSet<_> = hosts.map(|need| need.name.as_str()).collect();
        let (mut missing, mut unchecked) = (versions.to_vec(), Vec::new());
        for import in imports {
            let need = binary.linkage.version_of(import);
            let host_may_provide = need.map_or(!hosts.is_empty(), |n| hosts.contains(&*n.library));
            let list = if host_may_provide {
                &mut unchecked
            } else {
                &mut missing
            };
            list.push(match need {
                Some(need) => format!("{}@{} from {}", import.name, need.version, need.library),
                None => import.name.to_string(),
            });
        }
        if !missing.is_empty() {
            let (chain, missing) = (process.chain(index), text::sample(&missing, 5));
            let cause = format!("{chain} needs what nothing provides: {missing}");
            self.add(
                Code::MissingSymbol
                    .at(path, cause, REBUILD)
                    .error_if(trial.is_essential),
            );
        }
        if !unchecked.is_empty() {
            let (symbols, hosts) = (text::sample(&unchecked, 3), text::list(hosts));
            let cause = format!("only the user's own {hosts} can provide {symbols}");
            self.add(Code::UncheckedSymbols.at(
                path,
                cause,
                "Run `rocm-sdk test` on that machine.",
            ));
        }
    }
}

/// The loader refuses a library that lacks a needed version, even if no symbol uses it.
fn lacking_versions(loaded: &Loaded, process: &Process) -> Vec<String> {
    let needs = loaded.binary.linkage.version_needs.values();
    let lacking = needs.filter(|need| {
        let found = loaded
            .needs
            .iter()
            .find(|needed| needed.name == need.library);
        let Some(Resolution::Loaded(provider)) = found.map(|needed| needed.resolution) else {
            return false;
        };
        !need.weak
            && !process.loaded[provider]
                .binary
                .linkage
                .defines_version(&need.version)
    });
    let describe = lacking.map(|need| format!("version {} of {}", need.version, need.library));
    describe.collect()
}
