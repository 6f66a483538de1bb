//! Windows blames the DLL that was asked for, whichever one is at fault. This follows the import
//! tables to the real one.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rocwheel_base::content::{Content, Source};
use rocwheel_binary::pe::{Export, MAX_FORWARDS, Module, Symbol};
use rocwheel_model::layout::{Layout, Patterns};

use super::own::system_provides;

/// Finds the file that an import of this name binds to.
type Locate<'a> = &'a dyn Fn(&str) -> Option<PathBuf>;

/// A DLL, and what is wrong with it.
type Fault = (String, String);

/// `culprit: complaint (error N)`, which is the form that glibc's messages have.
pub fn explain(file: &Path, error: &io::Error, locate: Locate) -> String {
    let code = error.raw_os_error().unwrap_or_default();
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let mut search = Search {
        locate,
        system: Layout::builtin().windows.system,
        trusts_system: true,
        modules: HashMap::new(),
    };
    let file = if file.is_absolute() {
        Some(file.to_owned())
    } else {
        locate(&name)
    };
    let file = file.filter(|file| file.is_file());
    let found = search.visit(&name, file.clone(), &[]).or_else(|| {
        (search.trusts_system, search.modules) = (false, HashMap::new());
        search.visit(&name, file, &[])
    });
    let (culprit, complaint) = found.unwrap_or_else(|| {
        let words = error.to_string();
        let words = words.split(" (os error").next().unwrap_or_default();
        (name.into_owned(), words.trim_end_matches('.').to_owned())
    });
    format!("{culprit}: {complaint} (error {code})")
}

struct Search<'a> {
    locate: Locate<'a>,
    /// Windows's own DLLs. Some are names with no file.
    system: Patterns,
    /// They are suspected last, since asking about one loads it.
    trusts_system: bool,
    /// Each sound DLL and its file, by name in lower case.
    modules: HashMap<String, (Rc<Module>, PathBuf)>,
}

impl Search<'_> {
    /// The first fault from this DLL down.
    fn visit(&mut self, name: &str, file: Option<PathBuf>, needers: &[&str]) -> Option<Fault> {
        let blame = |complaint: String| {
            let complaint = match needers {
                [] => complaint,
                _ => format!("{} needs it, but {complaint}", needers.join(" -> ")),
            };
            Some((name.to_owned(), complaint))
        };
        let Some(file) = file else {
            return blame("it cannot be found".to_owned());
        };
        let Some(module) = module_at(&file).map(Rc::new) else {
            return blame(format!("{} is damaged or is not a DLL", file.display()));
        };
        if module.machine != OWN_MACHINE {
            return blame(format!("{} is for another CPU", file.display()));
        }
        self.modules
            .insert(name.to_lowercase(), (module.clone(), file));

        let chain = [needers, &[name]].concat();
        let needs = module.dependencies.iter();
        needs
            .filter(|needed| !needed.is_delayed)
            .find_map(|needed| {
                let mut symbols = needed.symbols.iter();
                self.reach(&needed.dll, &chain)
                    .or_else(|| symbols.find_map(|symbol| self.bind(&needed.dll, symbol, &chain)))
            })
    }

    fn reach(&mut self, dll: &str, needers: &[&str]) -> Option<Fault> {
        if self.system.matches(dll) {
            return self.blame_system(dll, None, needers);
        }
        if self.modules.contains_key(&dll.to_lowercase()) {
            return None;
        }
        self.visit(dll, (self.locate)(dll), needers)
    }

    fn blame_system(&self, dll: &str, symbol: Option<&Symbol>, needers: &[&str]) -> Option<Fault> {
        (!self.trusts_system && !system_provides(dll, symbol)).then(|| {
            let (chain, what) = (
                needers.join(" -> "),
                symbol.map_or("it".to_owned(), Symbol::to_string),
            );
            (
                dll.to_owned(),
                format!("{chain} needs {what}, which this version of Windows lacks"),
            )
        })
    }

    /// Follows one import through forwarders, each of which brings in its DLL.
    fn bind(&mut self, dll: &str, symbol: &Symbol, needers: &[&str]) -> Option<Fault> {
        if needers.len() > MAX_FORWARDS {
            return None;
        }
        if self.system.matches(dll) {
            return self.blame_system(dll, Some(symbol), needers);
        }
        let (provider, file) = self.modules.get(&dll.to_lowercase())?.clone();
        match provider.exports.get(symbol) {
            Some(Export::Own) => None,
            Some(Export::Forwarded { dll: to, symbol }) => {
                let chain = [needers, &[dll]].concat();
                self.reach(to, &chain)
                    .or_else(|| self.bind(to, symbol, &chain))
            }
            None => {
                let (chain, file) = (needers.join(" -> "), file.display());
                Some((
                    dll.to_owned(),
                    format!("{chain} needs {symbol}, which {file} lacks"),
                ))
            }
        }
    }
}

const OWN_MACHINE: u16 = if cfg!(target_arch = "aarch64") {
    goblin::pe::header::COFF_MACHINE_ARM64
} else {
    goblin::pe::header::COFF_MACHINE_X86_64
};

fn module_at(file: &Path) -> Option<Module> {
    let content = Content::from(Source::stat(file).ok()?);
    Module::of(&content.open().ok()?).ok()?
}
