//! Libraries that a binary needs, or opens at run time, and will not find.

use std::collections::{HashMap, HashSet};

use rocwheel_base::finding::Code;
use rocwheel_base::paths::SitePath;
use rocwheel_binary::elf::RunPath;
use rocwheel_binary::mentions::is_library_name;
use rocwheel_model::own_files::is_module;

use crate::checks::Checker;
use crate::facts::{Facts, HostBinary};
use crate::loading::linux::{Loader, Process};
use crate::loading::{Need, Resolution};

type Trial<'a> = crate::checks::host::Trial<'a, HostBinary>;

const SUPPLY: &str = "Add it to the input, or give the folder that holds it as --search-path.";

/// The paths of the tree's files, by file name.
type Shipped<'a> = HashMap<&'a str, Vec<&'a SitePath>>;

impl<'a> Checker<'a> {
    pub(super) fn check_dependencies(&mut self, trials: &[Trial<'a>], loader: &Loader) {
        let mut shipped = Shipped::new();
        for path in self.tree.files.keys().filter(|path| path.contains(".so")) {
            shipped.entry(path.file_name()).or_default().push(path);
        }
        let mut reported = HashSet::new();
        for trial in trials {
            let process = trial.process;
            let is_plugin = self
                .layout
                .plugins
                .matches(&process.root().path.in_prefix());
            for (index, needer) in process.loaded.iter().enumerate() {
                for Need {
                    name, resolution, ..
                } in &needer.needs
                {
                    match resolution {
                        Resolution::Host if index == 0 => self.add_host_library(needer.path, name),
                        // The program that opens a plugin has loaded ROCm's libraries already.
                        Resolution::Missing if is_plugin && shipped.contains_key(name.as_str()) => {
                        }
                        Resolution::Missing if reported.insert((needer.path, name)) => {
                            let cause = format!("{} -> {name}", process.chain(index));
                            self.add_missing(
                                needer.path,
                                cause,
                                name,
                                &shipped,
                                trial.is_essential,
                            );
                        }
                        _ => {}
                    }
                }
            }
            self.check_opens(process, loader, &shipped);
        }
    }

    fn add_host_library(&mut self, path: &SitePath, name: &str) {
        self.add(Code::HostLibrary.at(
            path,
            format!("it needs {name} from the user's machine"),
            "Tell users to install it, or pack it with --search-path if a copy of its own will do.",
        ));
    }

    fn add_missing(
        &mut self,
        path: &SitePath,
        need: String,
        name: &str,
        shipped: &Shipped,
        is_essential: bool,
    ) {
        let is_nearby = |other: &&&SitePath| self.tree.can_meet(path, other);
        let nearby = shipped
            .get(name)
            .and_then(|paths| paths.iter().find(is_nearby));
        let (state, remedy) = match nearby.map(|other| (other, &*self.tree.files[*other].facts)) {
            None if let Some(version) = self.other_version(name, shipped) => (
                format!("is another ROCm's: the wheels have {version}"),
                format!(
                    "Build it against this ROCm, or leave it out. To ship it broken, pass --allow 'missing-library:{}'.",
                    path.file_name()
                ),
            ),
            None => ("is in no wheel".to_owned(), self.remedy_for(name, SUPPLY)),
            Some((other, Facts::Host(_))) => {
                let entry = RunPath::entry(&path.parent(), &other.parent());
                (
                    format!("ships as {other}, where the loader will not find it"),
                    format!("Add {entry} to its RPATH, as `rocwheel build` does."),
                )
            }
            Some((other, _)) => (
                format!("ships as {other}, but that is not a library for this machine"),
                "Replace that file with the library.".to_owned(),
            ),
        };
        let finding = Code::MissingLibrary.at(path, format!("{need}, which {state}"), remedy);
        self.add(finding.error_if(is_essential));
    }

    /// The SONAME under which the wheels have the part of the runtime that `name` is a version of.
    fn other_version(&self, name: &str, shipped: &Shipped) -> Option<String> {
        let part = self.layout.runtime.iter().find(|part| part.matches(name))?;
        let files = shipped
            .iter()
            .filter(|(other, _)| part.matches(other))
            .flat_map(|(_, paths)| paths);
        let sonames =
            files.filter_map(|path| self.tree.facts(path)?.host()?.linkage.soname.clone());
        sonames.max().filter(|_| !name.ends_with(".so"))
    }

    /// No table shows what a library passes to `dlopen`. The layout declares what it cannot do
    /// without, and its strings give the exact names.
    fn check_opens(&mut self, process: &Process, loader: &Loader, shipped: &Shipped) {
        let layout = self.layout;
        let (path, binary) = (process.root().path, process.root().binary);
        let finds = |name: &&str| {
            let loaded = process.loaded.iter();
            let mut sonames = loaded.filter_map(|loaded| loaded.binary.linkage.soname.as_deref());
            sonames.any(|soname| soname == *name) || loader.find(process, 0, name).is_some()
        };
        let mut mentioned: Vec<_> = binary.mentions.iter().map(String::as_str).collect();
        mentioned.retain(|name| is_library_name(name));

        let opens = self
            .short_name(path)
            .map(|name| &layout.libraries[name].opens);
        for pattern in opens
            .into_iter()
            .flatten()
            .map(|name| &layout.libraries[name].linux)
        {
            let mut names: Vec<_> = mentioned
                .extract_if(.., |name| pattern.matches(name))
                .collect();
            if names.is_empty() {
                names.extend(shipped.keys().filter(|name| pattern.matches(name)));
            }
            if !names.iter().any(finds) {
                let name =
                    (names.iter().max()).map_or(pattern.to_string(), |name| name.to_string());
                let cause = format!("{} opens {name} at run time", path.file_name());
                self.add_missing(path, cause, &name, shipped, true);
            }
        }

        // Our own module embeds the layouts, so it mentions every library without opening it.
        if !binary.linkage.opens_libraries() || is_module(path.file_name()) {
            return;
        }
        let stem = |name: &'_ str| name.split(".so").next().unwrap_or(name).to_owned();
        let found_stems: HashSet<_> = mentioned.iter().copied().filter(finds).map(stem).collect();
        for name in mentioned {
            let sibling = shipped
                .keys()
                .filter(|other| stem(other) == stem(name))
                .min();
            if found_stems.contains(&stem(name))
                || layout.optional_opens.matches(name)
                || (sibling.is_none() && !layout.is_rocm_library(name))
            {
                continue;
            }
            let state = sibling.map_or("no wheel has it".to_owned(), |other| {
                format!("it will not find that name; {other} ships")
            });
            self.add(Code::RuntimeName.at(
                path,
                format!("it may open {name} at run time, but {state}"),
                "If users need that feature, pack the library, or list the name under `aliases` in a layout.",
            ));
        }
    }
}
