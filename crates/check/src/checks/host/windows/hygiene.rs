//! Faults of a DLL that show only on some machines, or beside some other DLL.

use std::collections::{BTreeMap, HashMap};

use goblin::pe::header::machine_to_str;
use rocwheel_base::finding::Code;
use rocwheel_base::paths::SitePath;
use rocwheel_base::tally::commonest;
use rocwheel_base::text;

use crate::checks::Checker;
use crate::facts::Facts;

impl Checker<'_> {
    pub fn check_dll_hygiene(&mut self) {
        self.check_machines();
        self.check_dll_names();
        self.check_signatures();
    }

    /// Gives every package the tag of the commonest machine, and reports what is for another.
    fn check_machines(&mut self) {
        let tree = self.tree;
        let machines = tree
            .windows_binaries()
            .map(|(_, binary)| binary.module.machine);
        let Some(usual) = commonest(machines) else {
            return;
        };
        let name = |machine| format!("Windows on {}", machine_to_str(machine).to_lowercase());
        for (path, file) in &tree.files {
            let own = match &*file.facts {
                Facts::Windows(other) if other.module.machine != usual => {
                    name(other.module.machine)
                }
                Facts::Host(_) | Facts::ForeignElf => "Linux".to_owned(),
                _ => continue,
            };
            let cause = format!("it is for {own}, but the rest is for {}", name(usual));
            let remedy = "Leave it out, or list it under `opaque` in a layout if it is only data.";
            self.add(Code::MixedArchitectures.at(path, cause, remedy));
        }

        let tag = self.layout.windows.tag(usual);
        for (index, package) in tree.packages.iter().enumerate() {
            self.report.packages[index].platform_tag = tag.map(str::to_owned);
            let has_binaries = tree
                .windows_binaries()
                .any(|(p, _)| tree.files[p].package == index);
            let mut claimed = package
                .platform_tags
                .iter()
                .flat_map(|tags| tags.split('.'));
            let (cause, remedy) = match (tag, claimed.find(|claimed| Some(*claimed) != tag)) {
                (None, _) => (
                    format!("no platform tag is known for COFF machine {usual:#x}"),
                    "Add it to `tags` in a layout's [windows].",
                ),
                (_, Some(wrong)) if has_binaries => (
                    format!("it is for {}, but its wheel is tagged {wrong}", name(usual)),
                    "Let rocwheel choose the tag.",
                ),
                _ => continue,
            };
            self.add(Code::PlatformTag.at(&package.dir, cause, remedy));
        }
    }

    /// Imports bind to the first DLL of a name that the process has loaded.
    fn check_dll_names(&mut self) {
        let (tree, layout) = (self.tree, self.layout);
        let mut by_name: HashMap<String, Vec<&SitePath>> = HashMap::new();
        for (path, binary) in tree.windows_binaries() {
            let name = path.file_name();
            let opened_by_path = [&layout.plugins, &layout.python_extensions];
            if binary.module.is_program
                || opened_by_path.iter().any(|k| k.matches(&path.in_prefix()))
            {
                continue;
            }
            let earlier = by_name.entry(name.to_lowercase()).or_default();
            let is_duplicate =
                |other: &&&SitePath| tree.can_meet(path, other) && !tree.is_same_file(other, path);
            if let Some(other) = earlier.iter().find(is_duplicate) {
                let cause = format!("{other} has the same name, so a process may use either");
                let finding = Code::DuplicateSoname.at(path, cause, "Ship one copy.");
                self.add(finding.error_if(layout.library_named(name).is_some()));
            }
            earlier.push(path);
            if layout.windows.python_loads.matches(name) {
                self.add(Code::SharedSoname.at(
                    path,
                    format!("Python may have a {name} too, and the first to be loaded serves both"),
                    "Nothing to do, unless their versions are far apart. Then link it statically.",
                ));
            }
        }
        for (path, file) in &tree.files {
            if matches!(*file.facts, Facts::Plain | Facts::Remnant | Facts::Program)
                && self.short_name(path).is_some()
            {
                let remedy = "Replace it with a whole copy: build, fetch or install it again.";
                self.add(Code::CorruptFile.at(path, "it is not a DLL", remedy));
            }
        }
    }

    fn check_signatures(&mut self) {
        let mut by_package: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (path, binary) in self.tree.windows_binaries() {
            if !binary.module.is_signed {
                let unsigned = by_package
                    .entry(&self.tree.package_of(path).dir)
                    .or_default();
                unsigned.push(path.file_name());
            }
        }
        for (dir, names) in by_package {
            self.add(Code::Unsigned.at(
                dir,
                format!(
                    "Smart App Control may block what has no signature: {}",
                    text::sample(&names, 3)
                ),
                "Sign them before they are packed. rocwheel copies them byte for byte.",
            ));
        }
    }
}
