//! Adds the DLLs that packed ones need, transitively: from the input, where no rule claims them,
//! or from the search path.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::rc::Rc;

use rocwheel_base::content::{Content, Source};
use rocwheel_base::error::{At, Result};
use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::paths;
use rocwheel_base::read::{ReadAt, is_malformed};
use rocwheel_binary::Format;
use rocwheel_binary::pe::Module;
use rocwheel_model::layout::{Claim, Role};

use crate::input::Entry;
use crate::plan::{Catalog, Release, SearchPath, adopt};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// Goes into its usual wheel, with its kernels.
    Rocm,
    /// Goes into the wheel that needs it, unless core has it.
    ThirdParty,
}

/// A file that is packed already.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Present {
    /// In lower case.
    name: String,
    is_in_core: bool,
}

impl Present {
    fn new(path: &str, role: Role) -> Self {
        Self {
            name: paths::file_name(path).to_lowercase(),
            is_in_core: role == Role::Core,
        }
    }
}

struct Gatherer<'g, 'l> {
    catalog: &'g mut Catalog<'l>,
    search_path: &'g SearchPath,
    findings: &'g mut Vec<Finding>,
    modules: HashMap<PathBuf, Option<Rc<Module>>>,
}

pub fn add_needed_dlls(
    catalog: &mut Catalog,
    release: &Release,
    search_path: &SearchPath,
    findings: &mut Vec<Finding>,
) -> Result<()> {
    let system = &catalog.layout.windows.system;
    for (entry, claim) in &mut catalog.entries {
        if system.matches(entry.path.file_name()) {
            *claim = Claim::LeftOut {
                reason: "part of Windows",
            };
        }
    }
    let mut gatherer = Gatherer {
        catalog,
        search_path,
        findings,
        modules: HashMap::new(),
    };
    // Generic files first, so that what they pull into core does not depend on the families.
    for family in std::iter::once(None).chain(release.built.iter().map(Some)) {
        for kind in [Kind::Rocm, Kind::ThirdParty] {
            let entries = release.entries_for(gatherer.catalog, family).into_iter();
            let packed = entries.filter_map(|(entry, claim)| match claim {
                Claim::Wheel(role @ (Role::Core | Role::Libraries)) => Some((entry.clone(), *role)),
                _ => None,
            });
            gatherer.gather(packed.collect(), kind)?;
        }
    }
    Ok(())
}

impl Gatherer<'_, '_> {
    fn gather(&mut self, mut pending: Vec<(Entry, Role)>, kind: Kind) -> Result<()> {
        let layout = self.catalog.layout;
        // Core's needs are met first, and only from core.
        pending.sort_by_key(|(_, role)| *role == Role::Core);

        let mut present: BTreeSet<_> = pending
            .iter()
            .map(|(e, role)| Present::new(&e.path, *role))
            .collect();
        while let Some((needer, role)) = pending.pop() {
            let source = needer
                .source()
                .filter(|_| !layout.opaque.matches(&needer.path));
            let Some(module) = source.map(|s| self.module(s)).transpose()?.flatten() else {
                continue;
            };
            let mut names: Vec<_> = module.needed().map(str::to_owned).collect();
            names.extend(self.opened_by(&needer, &present)?);
            for name in names {
                let is_rocm = layout.is_rocm_library(&name);
                let has = |role| present.contains(&Present::new(&name, role));
                if is_rocm != (kind == Kind::Rocm)
                    || !layout.windows.may_pack(&name)
                    || (has(Role::Core) || has(role) || (is_rocm && has(Role::Libraries)))
                {
                    continue;
                }
                for (entry, role) in self.supply(&name, &needer, role, module.machine, kind)? {
                    present.insert(Present::new(&entry.path, role));
                    self.catalog
                        .entries
                        .push((entry.clone(), Claim::Wheel(role)));
                    pending.push((entry, role));
                }
            }
        }
        Ok(())
    }

    /// The names in the search path of what `needer` opens at run time and the input lacks.
    fn opened_by(&self, needer: &Entry, present: &BTreeSet<Present>) -> Result<Vec<String>> {
        let (layout, own_name) = (self.catalog.layout, needer.path.file_name());
        let mut names = layout.windows.opened_by(own_name).to_vec();
        let library = layout.library_named(own_name).filter(|_| names.is_empty());
        for opened in library.iter().flat_map(|(_, library)| &library.opens) {
            let pattern = &layout.libraries[opened].windows;
            let is_new = |name: &String| {
                !present
                    .iter()
                    .any(|dll| dll.name.eq_ignore_ascii_case(name))
            };
            let mut offered = self.search_path.names()?;
            offered.retain(|name| pattern.matches(name) && is_new(name));
            if offered.is_empty() {
                continue;
            }
            // Prefer the version that its strings name. Otherwise take any, unless one is packed already.
            let source = needer.source().expect("it is a DLL");
            let content = Content::from(source.clone());
            let bytes = content.open().and_then(|data| data.peek(0, u64::MAX));
            let bytes = bytes.at(&needer.origin)?;
            let is_named = |name: &&String| memchr::memmem::find(&bytes, name.as_bytes()).is_some();
            let lacks_any = !present.iter().any(|dll| pattern.matches(&dll.name));
            let any = offered.first().filter(|_| lacks_any);
            names.extend(offered.iter().find(is_named).or(any).cloned());
        }
        Ok(names)
    }

    /// The entries that bring in one DLL, each with its wheel.
    fn supply(
        &mut self,
        name: &str,
        needer: &Entry,
        needer_role: Role,
        machine: u16,
        kind: Kind,
    ) -> Result<Vec<(Entry, Role)>> {
        let layout = self.catalog.layout;
        let mut newest_first = self.catalog.entries.iter().rev();
        let in_input = newest_first.find(|(entry, claim)| {
            entry.artifact.is_none()
                && matches!(claim, Claim::Unclaimed | Claim::Wheel(Role::Devel))
                && entry
                    .path
                    .below(&layout.library_dir())
                    .is_some_and(|file| file.eq_ignore_ascii_case(name))
        });
        if let Some((entry, _)) = in_input {
            let mut entry = entry.clone();
            entry.artifact = needer.artifact.clone().filter(|a| a.target.is_some());
            return Ok(vec![(entry, needer_role)]);
        }
        for file in self.search_path.candidates_in_any_case(name)? {
            let module = self.module(&Source::stat(&file).at(&file)?)?;
            if module.is_none_or(|module| module.machine != machine) {
                continue;
            }
            if kind == Kind::ThirdParty {
                self.findings.push(Code::VendoredLibrary.at(
                    file.display(),
                    format!("it comes from the search path, for {}", needer.path.file_name()),
                    "See that its licence allows this, and put the text in the input's share/licenses.",
                ));
            }
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            let entries = adopt::library_entries(&name, &file, needer, layout)?.into_iter();
            let with_role = entries.map(|entry| match layout.claim(&entry.path, None) {
                Claim::Wheel(role) if kind == Kind::Rocm => (entry, role),
                _ => (entry, needer_role),
            });
            return Ok(with_role.collect());
        }
        Ok(Vec::new())
    }

    /// `None` for another kind of file, and for a damaged one, which the checks name.
    fn module(&mut self, source: &Source) -> Result<Option<Rc<Module>>> {
        if !self.modules.contains_key(&source.path) {
            let content = Content::from(source.clone());
            let read = content.open().and_then(|data| match Format::of(&data)? {
                Format::Pe => Module::of(&data),
                _ => Ok(None),
            });
            let module = match read {
                Err(error) if is_malformed(&error) => None,
                read => read.at(&source.path)?,
            };
            self.modules
                .insert(source.path.clone(), module.map(Rc::new));
        }
        Ok(self.modules[&source.path].clone())
    }
}
