//! Finds hipcc's compiler in a tree that keeps LLVM elsewhere than AMD does.

use std::cmp::Reverse;

use rocwheel_base::error::Result;
use rocwheel_base::paths::{self, PrefixPath};
use rocwheel_binary::mentions;
use rocwheel_model::layout::{Claim, Folder, PathPatterns, Role};

use super::Catalog;
use crate::input::{Entry, Node};

/// Clang reads these from its own folder, by the name that it was called by.
const CONFIGURATIONS: [&str; 2] = ["bin/clang.cfg", "bin/clang++.cfg"];

/// An LLVM in the input.
struct Candidate {
    home: PrefixPath,
    /// hipcc looks for it there.
    is_named_by_driver: bool,
    has_device_libraries: bool,
}

pub(super) fn adopt(catalog: &mut Catalog) -> Result<()> {
    let compiler = &catalog.layout.compiler;
    let in_core = |patterns: &PathPatterns| {
        (catalog.claimed(Role::Core)).find(|entry| patterns.matches(&entry.path))
    };
    let (Some(driver), None, Some(usual_home)) = (
        in_core(&compiler.drivers),
        in_core(&compiler.clang),
        compiler.home.as_ref().map(Folder::path),
    ) else {
        return Ok(());
    };
    let Some(found) = best_candidate(driver, catalog)? else {
        return Ok(());
    };
    let home = match found.is_named_by_driver {
        true => &found.home,
        false => &usual_home,
    };

    // The top of a tree has other software's libraries, and Debian's LLVM has links to those.
    let is_systems_library = |entry: &Entry| {
        let leaves_home = matches!(&entry.node, Node::Link(target) if paths::below(&found.home, target).is_none());
        entry.path.parent() == found.home.join("lib") && (found.home.is_empty() || leaves_home)
    };
    let headers = outside_headers(&found.home, catalog);
    let rehome = |path: &PrefixPath| {
        let inside = paths::below(&found.home, path).filter(|rest| compiler.files.matches(rest));
        let is_header = headers
            .as_ref()
            .is_some_and(|folder| path.below(folder).is_some());
        inside
            .map(|rest| home.join(rest))
            .or(is_header.then(|| path.clone()))
    };
    let mut gained = Vec::new();
    for (entry, claim) in &mut catalog.entries {
        let is_free = entry.artifact.is_none() && !catalog.decided_by_user.contains(&entry.origin);
        let Some(path) = rehome(&entry.path).filter(|_| is_free && !is_systems_library(entry))
        else {
            continue;
        };
        (entry.path, *claim) = (path, Claim::Wheel(Role::Core));
        if let Node::Link(target) = &mut entry.node {
            *target =
                rehome(&PrefixPath::new(&*target)).map_or(target.clone(), |path| path.to_string());
        }
        if gained.is_empty() {
            // Build systems look for LLVM under AMD's two names for it.
            let names = [usual_home.clone(), PrefixPath::new(usual_home.file_name())].into_iter();
            gained.extend(names.filter(|name| name != home).map(|name| Entry {
                path: name,
                node: Node::Link(home.to_string()),
                ..entry.clone()
            }));
        }
    }
    let links = gained
        .into_iter()
        .map(|link| (link, Claim::Wheel(Role::Devel)));
    catalog.entries.extend(links);
    let options = options(home, catalog);
    for name in CONFIGURATIONS {
        (catalog.added_to_core).insert(home.join(name), options.clone());
    }
    Ok(())
}

fn best_candidate(driver: &Entry, catalog: &Catalog) -> Result<Option<Candidate>> {
    let compiler = &catalog.layout.compiler;
    let named = match driver.source() {
        Some(source) => {
            (catalog.inspect(source)?.content).parse(|data| mentions::find(data, &["llvm"]))?
        }
        None => Default::default(),
    };
    let paths = || catalog.entries.iter().map(|(entry, _)| &entry.path);
    let homes = paths().filter(|path| compiler.clang.matches(path));
    let homes = homes.map(|clang| clang.parent().parent());
    let homes = homes.filter(|home| home.is_empty() || compiler.other_homes.matches(home));
    let candidates = homes.map(|home| Candidate {
        home: home.clone(),
        is_named_by_driver: named.contains(home.join("bin").as_str()),
        has_device_libraries: paths()
            .any(|path| path.below(&home).is_some() && compiler.device_libraries.matches(path)),
    });
    // The top of a distribution's tree has only links into the real homes.
    Ok(candidates.min_by_key(|each| {
        let rank = (
            each.is_named_by_driver,
            each.has_device_libraries,
            !each.home.is_empty(),
        );
        Reverse((rank, version_of(&each.home)))
    }))
}

fn version_of(home: &str) -> Option<u32> {
    home.rsplit(|c: char| !c.is_ascii_digit())
        .next()?
        .parse()
        .ok()
}

/// Clang's own headers, if they lie at the top of the tree and not in its home, as Fedora's do.
fn outside_headers(home: &PrefixPath, catalog: &Catalog) -> Option<PrefixPath> {
    const RESOURCES: &str = "lib/clang";
    let inside = home.join(RESOURCES);
    let has_its_own =
        (catalog.entries.iter()).any(|(entry, _)| entry.path.below(&inside).is_some());
    let version = version_of(home).filter(|_| !has_its_own)?;
    Some(PrefixPath::new(format!("{RESOURCES}/{version}")))
}

/// What AMD's own configuration tells clang: use the ROCm around it, and let what it links find
/// that ROCm's libraries. A distribution's clang would look in /usr.
fn options(home: &PrefixPath, catalog: &Catalog) -> String {
    let from_bin = |folder: &PrefixPath| paths::relative(&home.join("bin"), folder);
    let mut options = format!(
        "# Written by rocwheel.\n--rocm-path='<CFGDIR>/{}'\n-frtlib-add-rpath\n",
        from_bin(&PrefixPath::default())
    );
    // Once it has a ROCm path, clang looks for the device libraries only where AMD puts them.
    let is_device_library =
        |path: &&PrefixPath| catalog.layout.compiler.device_libraries.matches(path);
    let libraries =
        (catalog.claimed(Role::Core).map(|entry| &entry.path)).filter(is_device_library);
    if let Some(path) = libraries.max_by_key(|path| path.below(home).is_some()) {
        let folder = from_bin(&path.parent());
        options += &format!("--rocm-device-lib-path='<CFGDIR>/{folder}'\n");
    }
    options
}
