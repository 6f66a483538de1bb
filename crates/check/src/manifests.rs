//! Derives each wheel's manifest from the files of a tree. Nothing is judged here.

use rocwheel_base::paths::SitePath;
use rocwheel_model::layout::{Layout, Os, Role};
use rocwheel_model::manifest::{Manifest, PublicLibrary};

use crate::loading::{Processes, Resolution, linux, windows};
use crate::tree::{Package, Tree};
use crate::{defects, kernel_folder};

/// One for each of the tree's packages, in its order. The waivers are left empty.
pub fn derive(tree: &Tree, layout: &Layout, processes: &Processes) -> Vec<Manifest> {
    let packages = tree.packages.iter();
    let mut manifests: Vec<_> = packages
        .map(|package| describe(package, tree, layout))
        .collect();
    let owner = |path: &SitePath| tree.files[path].package;
    for path in tree
        .files
        .keys()
        .filter(|path| layout.tools.matches(&path.in_prefix()))
    {
        let name = path.file_name().trim_end_matches(".exe");
        manifests[owner(path)]
            .tools
            .insert(name.to_owned(), path.clone());
    }
    match processes {
        Processes::Linux(_, processes) => {
            for process in processes {
                add_elf(&mut manifests[owner(process.root().path)], process, layout);
            }
        }
        Processes::Windows(_, processes) => {
            for process in processes {
                add_dll(&mut manifests[owner(process.root().path)], process, layout);
            }
        }
    }
    for (name, library) in manifests
        .iter_mut()
        .flat_map(|manifest| &mut manifest.libraries)
    {
        add_kernels(library, name, tree, layout);
    }
    defects::add_variables(&mut manifests, tree, layout);
    manifests
}

fn describe(package: &Package, tree: &Tree, layout: &Layout) -> Manifest {
    let mut manifest = Manifest::new(&package.name, package.role);
    if let Some(family) = &package.family {
        manifest.family = Some(family.name.clone());
        manifest.targets = family.targets.clone();
    }
    if package.role == Role::Core {
        manifest.targets = tree.targets.clone();
    }
    manifest.only = tree.only.clone();
    manifest.compressed_kernels =
        tree.has_compressed_kernels && matches!(package.role, Role::Libraries | Role::Device);
    manifest.layouts = layout.documents.clone();
    manifest
}

/// If a public library has several file names, its SONAME is the one that is listed.
fn add_elf(manifest: &mut Manifest, process: &linux::Process, layout: &Layout) {
    let root = process.root();
    let left_to_host = root
        .needs
        .iter()
        .filter(|need| need.resolution == Resolution::Host);
    manifest
        .host_libraries
        .extend(left_to_host.map(|need| need.name.clone()));
    let Some(name) = layout.public_library_at(root.path) else {
        return;
    };
    let is_soname = root.binary.linkage.soname.as_deref() == Some(root.path.file_name());
    if is_soname || !manifest.libraries.contains_key(name) {
        let library = PublicLibrary {
            path: root.path.to_owned(),
            load_order: process.load_order(),
            ..PublicLibrary::default()
        };
        manifest.libraries.insert(name.to_owned(), library);
    }
}

/// If a public library has several file names, the longest is the one that is listed. It has the
/// version: `amdhip64.dll` is an older runtime than `amdhip64_6.dll`.
fn add_dll(manifest: &mut Manifest, process: &windows::Process, layout: &Layout) {
    let root = process.root();
    for need in &root.needs {
        if need.resolution == Resolution::Host {
            let dll = need.name.to_lowercase();
            if let Some((name, _)) = layout.library_named(&dll) {
                manifest
                    .driver_libraries
                    .insert(name.to_owned(), dll.clone());
            }
            manifest.host_libraries.insert(dll);
        }
    }
    let Some(name) = layout.public_library_at(root.path) else {
        return;
    };
    let length = |path: &SitePath| path.file_name().len();
    let listed = manifest.libraries.get(name);
    if listed.is_none_or(|listed| length(&listed.path) < length(root.path)) {
        let load_order = process.load_order();
        let exclusive = load_order
            .iter()
            .filter(|path| is_exclusive(path, process, layout));
        let library = PublicLibrary {
            path: root.path.to_owned(),
            exclusive: exclusive.cloned().collect(),
            load_order,
            ..PublicLibrary::default()
        };
        manifest.libraries.insert(name.to_owned(), library);
    }
}

/// Imports bind to the first DLL of a name that a process loads, so another copy of one of ROCm's
/// would take its place. Third-party DLLs are meant to be shared with Python, and a DLL that is only
/// opened at run time is opened by its path.
fn is_exclusive(path: &SitePath, process: &windows::Process, layout: &Layout) -> bool {
    let dll = path.file_name();
    let Some((name, _)) = layout.library_named(dll) else {
        return false;
    };
    let mut opened = layout.libraries.values().flat_map(|library| &library.opens);
    let mut imported = process
        .loaded
        .iter()
        .flat_map(|loaded| loaded.binary.module.needed());
    !opened.any(|opened| opened == name) || imported.any(|other| other.eq_ignore_ascii_case(dll))
}

fn add_kernels(library: &mut PublicLibrary, name: &str, tree: &Tree, layout: &Layout) {
    let binary = tree
        .facts(&library.path)
        .and_then(|facts| facts.any_binary());
    if let (Some(rules), Some(binary)) = (&layout.libraries[name].kernels, binary)
        && let Some(folder) = kernel_folder::of(tree, &library.path, binary, rules)
    {
        library.kernels = tree.has_folder(&folder).then_some(folder);
        library.kernels_variable = rules
            .windows
            .variable
            .clone()
            .filter(|_| layout.os == Os::Windows);
    }
}
