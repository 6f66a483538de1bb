//! Picks a wheel's licences from a tree that has those of hundreds of packages.
//!
//! The tree does not say which package a file came from, but a licence's folder is named after
//! its package, and a package after its library: `libelf.so.1` has `share/doc/libelf1t64`.

use std::collections::BTreeSet;

use rocwheel_model::layout::{Pattern, Patterns};

use super::{Catalog, Payload};

/// What lies directly in `share/licenses` is no one package's.
const FOR_EVERY_WHEEL: &str = "licenses";

pub(super) fn from_shared_trees(payload: &mut Payload, catalog: &Catalog) {
    let layout = catalog.layout;
    let entries = catalog.entries.iter().map(|(entry, _)| entry);
    let mut licenses = entries
        .filter(|e| catalog.is_shared(e) && layout.licenses.matches(&e.path))
        .peekable();
    if licenses.peek().is_none() {
        return;
    }

    let mut held: Vec<_> = payload.files.keys().map(|path| path.in_prefix()).collect();
    // Vendored libraries count under the names that they came with.
    held.extend(
        payload
            .renames
            .keys()
            .map(|name| layout.library_dir().join(name)),
    );
    let programs = payload.binaries().map(|(path, _)| path.file_name());
    let names = held
        .iter()
        .map(|path| layout.projects.name_in(path))
        .chain(programs);
    let names: BTreeSet<_> = names.map(Name::of_file).collect();
    let is_held = |files: &String| {
        Pattern::try_from(files.clone())
            .is_ok_and(|files| held.iter().any(|path| files.matches(path)))
    };
    let exceptions = layout.projects.license_folders.iter();
    let exceptions: Vec<&Patterns> = exceptions
        .filter(|(files, _)| is_held(files))
        .map(|(_, folders)| folders)
        .collect();

    for entry in licenses {
        let folder = entry.path.parent();
        let package = folder.file_name();
        let is_ours = package == FOR_EVERY_WHEEL
            || exceptions.iter().any(|folders| folders.matches(package))
            || names.iter().any(|name| name.is_of_package(package));
        if let Some(source) = entry.source().filter(|_| is_ours) {
            (payload.licenses).insert(entry.path.to_string(), source.clone().into());
        }
    }
}

/// A file's name, as a package would spell it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Name {
    stem: String,
    /// The first number after `.so`; empty if there is none.
    major: String,
}

impl Name {
    fn of_file(name: &str) -> Self {
        let (stem, version) = name.split_once(".so.").unwrap_or((name, ""));
        Self {
            stem: letters_and_digits(stem.split('.').next().unwrap_or(stem)),
            major: version.split('.').next().unwrap_or_default().to_owned(),
        }
    }

    fn is_of_package(&self, package: &str) -> bool {
        let plain = ["-dev", "-devel", "-lib", "-libs", "t64"]
            .iter()
            .fold(package, |name, end| name.trim_end_matches(end));
        letters_and_digits(plain)
            .strip_prefix(&self.stem)
            .is_some_and(|version| {
                !self.stem.is_empty()
                    && version.bytes().all(|byte| byte.is_ascii_digit())
                    && (version.is_empty() || version.starts_with(&self.major))
            })
    }
}

fn letters_and_digits(name: &str) -> String {
    let name = name.strip_prefix("lib").unwrap_or(name).to_lowercase();
    name.chars().filter(char::is_ascii_alphanumeric).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_package_is_named_after_its_file() {
        for (file, package, fits) in [
            ("libelf.so.1", "libelf1t64", true),
            ("libLLVM.so.21.1", "libllvm21", true),
            ("libLLVM.so.21.1", "libllvm19", false),
            ("librocm_smi64.so.1", "librocm-smi64-1", true),
            ("rocm_smi", "rocm-smi-lib", true),
            ("rocblas", "librocblas-dev", true),
            ("lld", "lld-21", true),
            ("libz.so.1", "libz3-4", false),
            ("libhipblas.so.2", "libhipblaslt1", false),
        ] {
            assert_eq!(
                Name::of_file(file).is_of_package(package),
                fits,
                "{file} {package}"
            );
        }
    }
}
