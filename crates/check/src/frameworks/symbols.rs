//! The symbols that a guest's binary imports and its libraries lack.

use rocwheel_binary::elf::{Import, Linkage};
use rocwheel_binary::pe::Module;
use rocwheel_model::frameworks::FRAMEWORKS;
use rocwheel_model::layout::{Layout, Platform};

use super::guest::{Binary, Guest, is_platform_library};
use super::sdk::Sdk;

/// What it takes from ROCm that the SDK does not have. `neighbours` are the guests in its process.
pub fn lacking_in_sdk(binary: &Binary, sdk: &Sdk, neighbours: &[&Guest]) -> Vec<String> {
    if let Some(module) = binary.module() {
        return lacking_exports(module, |dll| Some(&sdk.library(dll)?.1.windows()?.module));
    }
    let Some(linkage) = binary.linkage() else {
        return Vec::new();
    };
    let of_sdk = sdk.libraries().filter_map(|(_, facts)| facts.host());
    let providers = of_sdk.map(|library| &library.linkage);
    let providers: Vec<_> = providers.chain(linkages(neighbours)).collect();
    let is_rocms = |import: &Import| match linkage.version_of(import) {
        Some(need) => sdk.library(&need.library).is_some(),
        None => FRAMEWORKS.rocm_symbols.matches(&import.name),
    };
    let mut lacking = unprovided(linkage, &providers, is_rocms);
    if lacking.is_empty() {
        // The loader refuses a library that lacks a needed version, even if no symbol uses it.
        let needs = linkage.version_needs.values().filter(|need| {
            let library = sdk.library(&need.library).and_then(|(_, f)| f.host());
            !need.weak && library.is_some_and(|own| !own.linkage.defines_version(&need.version))
        });
        lacking.extend(needs.map(|need| format!("version {}", need.version)));
    }
    lacking
}

/// What it takes from the guests that it extends, and that they do not have. The first of
/// `neighbours` is its own guest.
pub fn lacking_in_hosts(binary: &Binary, neighbours: &[&Guest], layout: &Layout) -> Vec<String> {
    let library = |name: &str| neighbours.iter().find_map(|guest| guest.library(name));
    let is_borrowed = |name: &str| neighbours[0].library(name).is_none() && library(name).is_some();
    if let Some(module) = binary.module() {
        let borrowed = |dll: &str| library(dll).filter(|_| is_borrowed(dll))?.module();
        return lacking_exports(module, borrowed);
    }
    // A library that is not at hand could have any symbol, unless its interface is C.
    let is_known = |name: &str| {
        library(name).is_some()
            || is_platform_library(name, layout)
            || layout.is_runtime(name)
            || FRAMEWORKS.common_libraries.matches(name)
    };
    let linkage = binary.linkage();
    let Some(linkage) = linkage.filter(|_| binary.needed().any(is_borrowed)) else {
        return Vec::new();
    };
    if !binary.needed().all(is_known) {
        return Vec::new();
    }
    let is_hosts = |import: &Import| {
        import.name.starts_with("_Z")
            && linkage.version_of(import).is_none()
            && !layout.platform.cxx_runtime_symbols.matches(&import.name)
            && !Platform::is_glibc_symbol(&import.name)
    };
    unprovided(linkage, &Vec::from_iter(linkages(neighbours)), is_hosts)
}

fn linkages<'a>(guests: &[&'a Guest]) -> impl Iterator<Item = &'a Linkage> {
    let binaries = guests.iter().flat_map(|guest| guest.binaries.values());
    binaries.filter_map(Binary::linkage)
}

fn unprovided(
    importer: &Linkage,
    providers: &[&Linkage],
    is_judged: impl Fn(&Import) -> bool,
) -> Vec<String> {
    let imports = importer.imports.iter();
    let judged = imports.filter(|import| import.strong && is_judged(import));
    let lacking = judged.filter_map(|import| {
        let name = &*import.name;
        let version = importer.version_of(import).map(|need| &*need.version);
        let is_provided = providers.iter().any(|own| own.exports(name, version));
        (!is_provided).then(|| version.map_or(name.to_owned(), |v| format!("{name}@{v}")))
    });
    lacking.collect()
}

fn lacking_exports<'a>(importer: &Module, dll: impl Fn(&str) -> Option<&'a Module>) -> Vec<String> {
    let mut lacking = Vec::new();
    // A delayed import fails only if it is called.
    for dependency in importer.dependencies.iter().filter(|d| !d.is_delayed) {
        if let Some(provider) = dll(&dependency.dll) {
            let symbols = dependency.symbols.iter();
            let absent = symbols.filter(|symbol| provider.exports.get(symbol).is_none());
            lacking.extend(absent.map(ToString::to_string));
        }
    }
    lacking
}
