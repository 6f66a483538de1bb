//! DLLs that a binary will not find, and symbols that those it finds do not export.

use std::collections::{BTreeMap, BTreeSet};

use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::paths::SitePath;
use rocwheel_base::text;

use crate::checks::Checker;
use crate::facts::{Facts, WindowsBinary};
use crate::loading::windows::{Loader, Process};
use crate::loading::{Edge, Need, Resolution};

type Trial<'a> = crate::checks::host::Trial<'a, WindowsBinary>;

const SUPPLY: &str = "Add it to the input, or give the folder that holds it as --search-path.";
const REBUILD: &str = "Pack DLLs from one build, or link it again against those that ship.";

impl Checker<'_> {
    pub fn check_imports(&mut self, trials: &[Trial], loader: &Loader) {
        let mut reported = BTreeSet::new();
        for Trial {
            process,
            is_essential,
        } in trials
        {
            for (index, loaded) in process.loaded.iter().enumerate() {
                let faults = [
                    self.missing_dlls(process, index, loader),
                    missing_symbols(process, index),
                ];
                for (dll, finding) in faults.into_iter().flatten() {
                    if reported.insert((loaded.path, finding.code, dll.to_lowercase())) {
                        self.add(finding.error_if(*is_essential));
                    }
                }
            }
            self.check_host_dlls(process);
            self.check_opened_names(process);
            self.check_runtime_ages(process);
        }
    }

    /// A DLL that is only forwarded to counts once an import leads there.
    fn missing_dlls<'p>(
        &self,
        process: &'p Process,
        index: usize,
        loader: &Loader,
    ) -> Vec<(&'p str, Finding)> {
        let needer = &process.loaded[index];
        // The program that opens a plugin has loaded ROCm's libraries already.
        let is_plugin = self
            .layout
            .plugins
            .matches(&process.root().path.in_prefix());
        let mut found = Vec::new();
        for Need {
            name: dll,
            edge,
            resolution,
        } in &needer.needs
        {
            let shipped = loader.named(dll, needer.path);
            let chain = process.chain(index);
            let need = match (resolution, edge) {
                _ if is_plugin && !shipped.is_empty() => continue,
                (Resolution::Missing, Edge::Import) => format!("{chain} -> {dll}"),
                (Resolution::Missing, Edge::Delayed) => format!("{chain} -> {dll} (delay-loaded)"),
                (Resolution::Missing, Edge::Open) => format!("{chain} opens {dll} at run time"),
                _ => continue,
            };
            let (state, remedy) =
                self.explain_absence(process, dll, needer.path, shipped.first().copied());
            let cause = format!("{need}, which {state}");
            found.push((
                dll.as_str(),
                Code::MissingLibrary.at(needer.path, cause, remedy),
            ));
        }
        found
    }

    fn explain_absence(
        &self,
        process: &Process,
        dll: &str,
        needer: &SitePath,
        shipped: Option<&SitePath>,
    ) -> (String, String) {
        let layout = self.layout;
        let machine = |path| match self.tree.facts(path) {
            Some(Facts::Windows(binary)) => Some(binary.module.machine),
            _ => None,
        };
        let dir = |path| &self.tree.package_of(path).dir;
        match (shipped, layout.windows.supplier(dll)) {
            (Some(other), _) if machine(other) != machine(needer) => (
                format!("ships as {other}, but that is not a DLL for this machine"),
                "Replace that file with the DLL.".to_owned(),
            ),
            (Some(other), _) if self.tree.may_be_without(needer, other) => (
                format!("ships as {other}, but core can be installed without that wheel"),
                "Send both files to one wheel, with a rule in a layout.".to_owned(),
            ),
            (Some(other), _) => (
                format!("ships as {other}, where Windows will not look"),
                match dir(other) == dir(needer) {
                    true => format!("Put it in {}.", needer.in_prefix().parent()),
                    // The loader ignores PATH, so that helps only a program.
                    false if !process.root().binary.module.is_program => {
                        format!("Put it in {}.", layout.library_dir())
                    }
                    false => format!(
                        "Send both files to one folder of one wheel, or have users put {} on PATH.",
                        &other.parent()
                    ),
                },
            ),
            (None, Some(supplier)) => (
                format!("is part of {}, not of Windows", supplier.name),
                supplier.remedy.clone(),
            ),
            (None, None) => {
                let is_hip = layout.is_runtime(dll);
                let supply = match is_hip {
                    true => &format!(
                        "{SUPPLY} To use the display driver's, give --layout windows-driver."
                    ),
                    false => SUPPLY,
                };
                let mut unpacked = self.tree.unpacked.keys();
                let spelling = unpacked.find(|name| name.eq_ignore_ascii_case(dll));
                let remedy = self.remedy_for(spelling.map_or(dll, |name| name), supply);
                ("is in no wheel".to_owned(), remedy)
            }
        }
    }

    fn check_host_dlls(&mut self, process: &Process) {
        let root = process.root();
        let mut by_supplier: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for Need {
            name: dll,
            resolution,
            ..
        } in &root.needs
        {
            let (Resolution::Host, Some(supplier)) =
                (resolution, self.layout.windows.supplier(dll))
            else {
                continue;
            };
            by_supplier
                .entry((&supplier.name, &supplier.remedy))
                .or_default()
                .push(dll.to_lowercase());
        }
        for ((supplier, remedy), dlls) in by_supplier {
            let cause = format!("it needs {} from {supplier}", text::list(dlls));
            self.add(Code::HostLibrary.at(root.path, cause, remedy));
        }
    }

    /// Warns if a DLL opens another by one name, and a different version of that one ships.
    fn check_opened_names(&mut self, process: &Process) {
        let (layout, root) = (self.layout, process.root());
        let short_name = |dll: &str| layout.library_named(dll).map(|(name, _)| name);
        let is_declared = !layout.windows.opened_by(root.path.file_name()).is_empty();
        for Need {
            name: dll,
            edge,
            resolution,
        } in &root.needs
        {
            if is_declared || *edge != Edge::Open || !matches!(resolution, Resolution::Loaded(_)) {
                continue;
            }
            let mentions = root.binary.mentions.iter();
            let named: Vec<_> = mentions
                .filter(|name| short_name(name) == short_name(dll))
                .collect();
            if !named.is_empty() && !named.contains(&dll) {
                self.add(Code::RuntimeName.at(
                    root.path,
                    format!(
                        "it may open {} at run time, but {dll} ships",
                        text::list(named)
                    ),
                    "Pack that DLL too. The HIP SDK has it under two names.",
                ));
            }
        }
    }

    /// A Visual C++ runtime runs what older toolsets built, but not what newer ones did.
    fn check_runtime_ages(&mut self, process: &Process) {
        let root = process.root();
        for Need {
            name: dll,
            resolution,
            ..
        } in &root.needs
        {
            if let Resolution::Loaded(index) = resolution
                && self.layout.windows.toolset_runtimes.matches(dll)
                && let runtime = &process.loaded[*index]
                && let (own, needed) = (runtime.binary.module.linker, root.binary.module.linker)
                && own.major == needed.major
                && own < needed
            {
                let user = root.path.file_name();
                self.add(Code::OldRuntime.at(
                    runtime.path,
                    format!(
                        "it is from toolset {own}, but {user} was linked by {needed} and may crash with it"
                    ),
                    "Pack the runtime of the newest toolset in use, or leave it to the Redistributable.",
                ));
            }
        }
    }
}

fn missing_symbols<'p>(process: &'p Process, index: usize) -> Vec<(&'p str, Finding)> {
    let needer = &process.loaded[index];
    let mut found = Vec::new();
    for needed in &needer.binary.module.dependencies {
        let dll = needed.dll.as_str();
        if !matches!(process.resolution(dll), Some(Resolution::Loaded(_))) {
            continue;
        }
        let lacking = needed.symbols.iter().filter_map(|symbol| {
            Some(match process.lacking(dll, symbol)? {
                end if end == (dll, symbol) => symbol.to_string(),
                (other, name) => format!("{symbol} (forwarded to {name} in {other})"),
            })
        });
        let lacking: Vec<_> = lacking.collect();
        if !lacking.is_empty() {
            let (chain, symbols) = (process.chain(index), text::sample(&lacking, 5));
            let cause = format!("{chain} needs what {dll} does not provide: {symbols}");
            found.push((dll, Code::MissingSymbol.at(needer.path, cause, REBUILD)));
        }
    }
    found
}
