//! Gives each host binary an RPATH that reaches all that it needs, in its own wheel or below it,
//! and points it at the names under which those libraries ship.

use std::collections::{BTreeMap, HashMap};

use rocwheel_base::error::{Error, Result};
use rocwheel_base::finding::{Code, Finding, Severity};
use rocwheel_base::paths::{self, SitePath};
use rocwheel_base::read::is_malformed;
use rocwheel_binary::elf::{Edit, Linkage, RunPath, follow_origin};
use rocwheel_model::layout::Layout;

use super::Payload;

pub(super) fn all(
    payload: &mut Payload,
    below: &[&Payload],
    layout: &Layout,
    findings: &mut Vec<Finding>,
) -> Result<()> {
    let reach = Reach::new([&[&*payload], below].concat(), layout);
    let mut edits = Vec::new();
    for (path, linkage) in payload.binaries() {
        let edit = reach.edit(path, linkage, payload.vendored.contains(path), findings);
        let keeps_rpath = edit.rpath == linkage.run_path.entries && !linkage.run_path.is_runpath;
        if !keeps_rpath || edit.soname.is_some() || !edit.renames.is_empty() {
            edits.push((path.clone(), edit));
        }
    }
    for (path, edit) in edits {
        let content = &mut payload
            .files
            .get_mut(&path)
            .expect("it was just listed")
            .content;
        match edit.apply(content) {
            Ok(edited) => *content = edited,
            Err(error) if is_malformed(&error) => findings.push(Code::CannotEdit.at(
                path,
                format!("its RPATH cannot be set: {error}"),
                "Link it again, and run no ELF editor on it.",
            )),
            Err(error) => return Err(Error::io(content.origin(), error)),
        }
    }
    Ok(())
}

/// The files that one wheel's binaries may load: its own first, core's last.
struct Reach<'a> {
    payloads: Vec<&'a Payload>,
    layout: &'a Layout,
    files: BTreeMap<SitePath, ()>,
    /// The layout's library folders that exist.
    library_dirs: Vec<SitePath>,
    /// The folders that hold a file of each name.
    folders_with: HashMap<&'a str, Vec<SitePath>>,
}

impl<'a> Reach<'a> {
    fn new(payloads: Vec<&'a Payload>, layout: &'a Layout) -> Self {
        let mut reach = Self {
            payloads: payloads.clone(),
            layout,
            files: BTreeMap::new(),
            library_dirs: Vec::new(),
            folders_with: HashMap::new(),
        };
        for payload in payloads {
            reach
                .files
                .extend(payload.files.keys().map(|path| (path.clone(), ())));
            for (path, _) in payload
                .files
                .iter()
                .filter(|(_, file)| !file.is_forwarder())
            {
                reach
                    .folders_with
                    .entry(path.file_name())
                    .or_default()
                    .push(path.parent());
            }
            let dirs = layout
                .library_dirs
                .iter()
                .map(|dir| payload.path(&dir.path()));
            let holds_a_library =
                |dir: &SitePath| payload.binaries().any(|(p, _)| p.parent() == *dir);
            reach.library_dirs.extend(dirs.filter(holds_a_library));
        }
        reach
    }

    /// The name under which a needed library ships, if it does.
    fn shipped_name<'n>(&'n self, needed: &'n str) -> Option<&'n str> {
        let name = paths::file_name(needed);
        let renamed = || {
            self.payloads
                .iter()
                .find_map(|payload| payload.renames.get(name))
        };
        if self.folders_with.contains_key(name) {
            Some(name)
        } else {
            renamed().map(String::as_str)
        }
    }

    fn edit(
        &self,
        path: &SitePath,
        linkage: &Linkage,
        vendored: bool,
        findings: &mut Vec<Finding>,
    ) -> Edit {
        let mut edit = Edit {
            soname: vendored.then(|| path.file_name().to_owned()),
            ..Edit::default()
        };
        // A vendored library's own entries describe the tree that it came from.
        let inherited = linkage
            .run_path
            .entries
            .iter()
            .filter(|_| !vendored)
            .cloned();
        let (relocatable, fixed): (Vec<_>, Vec<_>) =
            inherited.partition(|e| RunPath::is_relocatable(e));
        let mut folders: Vec<_> = relocatable
            .iter()
            .filter_map(|e| follow_origin(&self.files, path, e))
            .collect();
        let already_reached = folders.len();

        let mut needs_host = false;
        for needed in &linkage.needed {
            let Some(name) = self.shipped_name(needed) else {
                needs_host |= self.layout.platform.leaves_to_host(needed);
                continue;
            };
            if name != needed {
                edit.renames.insert(needed.clone(), name.to_owned());
            }
            self.reach(name, path, &mut folders);
        }
        for name in self.opened_by(path) {
            self.reach(name, path, &mut folders);
        }
        // Nothing lists what else it may pass to `dlopen`, so its RPATH gets every library folder.
        if linkage.opens_libraries() && !vendored {
            let unreached: Vec<_> = self
                .library_dirs
                .iter()
                .filter(|dir| !folders.contains(dir))
                .collect();
            folders.extend(unreached.into_iter().cloned());
        }

        let added = folders[already_reached..].iter();
        let added = added.map(|folder| RunPath::entry(&path.parent(), folder));
        edit.rpath = relocatable.into_iter().chain(added).collect();
        if needs_host {
            // It may need these to find a host library. They come last, so the wheels' own win.
            edit.rpath.extend(fixed);
        } else if fixed.iter().any(|entry| !entry.is_empty()) {
            let cause = format!("{} is removed from its RPATH", fixed.join(":"));
            findings.push(
                Code::AbsoluteRpath
                    .at(path, cause, "Nothing to do.")
                    .with_severity(Severity::Note),
            );
        }
        edit
    }

    /// The file names of the libraries that the layout says this one opens at run time.
    fn opened_by(&self, path: &SitePath) -> Vec<&'a str> {
        let library = self.layout.library_named(path.file_name());
        let patterns = library.iter().flat_map(|(_, library)| &library.opens);
        let patterns: Vec<_> = patterns
            .map(|name| &self.layout.libraries[name].linux)
            .collect();
        let binaries = self.payloads.iter().flat_map(|payload| payload.binaries());
        let names = binaries.map(|(path, _)| path.file_name());
        if patterns.is_empty() {
            return Vec::new();
        }
        names
            .filter(|name| patterns.iter().any(|pattern| pattern.matches(name)))
            .collect()
    }

    /// Adds a folder that holds `name`, unless `folders` has one.
    fn reach(&self, name: &str, from: &SitePath, folders: &mut Vec<SitePath>) {
        let holders = self.folders_with.get(name).map_or(&[][..], Vec::as_slice);
        if !folders.iter().any(|folder| holders.contains(folder)) {
            let own = [from.parent()];
            let mut preferred = own.iter().chain(&self.library_dirs).chain(holders);
            folders.extend(preferred.find(|folder| holders.contains(folder)).cloned());
        }
    }
}
