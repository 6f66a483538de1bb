//! Puts an input's files where Windows and the DLLs will look for them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::{paths, text};
use rocwheel_model::layout::{KernelFormat, Kernels, Layout};

use crate::input::Entry;

/// A library with a kernel database, and the folder in the prefix that it reads.
struct Home<'a> {
    library: &'a str,
    kernels: &'a Kernels,
    folder: String,
}

/// One folder of one input. Artifacts for different GPUs never meet.
type Place = (usize, Option<String>, String);

pub fn arrange(entries: &mut Vec<Entry>, layout: &Layout, findings: &mut Vec<Finding>) {
    let homes = homes(layout);
    let usual = layout.library_dirs.iter().map(|folder| &**folder);
    respell(entries, usual.chain(homes.iter().map(|h| &*h.folder)));
    for (place, home) in strays(entries, &homes, layout) {
        findings.extend(bring_home(entries, &place, home));
    }
}

fn homes(layout: &Layout) -> Vec<Home<'_>> {
    let homes = layout.libraries.iter().filter_map(|(library, described)| {
        let kernels = described.kernels.as_ref()?;
        let is_its_own = |place: &&String| {
            let mut own = kernels.folders.iter();
            !place.contains('*') && own.any(|folder| paths::below(folder, place).is_some())
        };
        let mut places = kernels.search.iter();
        let place = places.find(is_its_own).or(kernels.search.first())?;
        Some(Home {
            library,
            kernels,
            folder: paths::resolve(layout.library_dir(), place)?,
        })
    });
    homes.collect()
}

/// Gives each folder one spelling, and a file the spelling of the one that it overlays. Two names
/// in one input that differ only in case stay as they are, for the checks to report.
fn respell<'a>(entries: &mut [Entry], usual_folders: impl Iterator<Item = &'a str>) {
    fn spell(folder: &str, known: &mut HashMap<String, String>) -> String {
        folder.split('/').fold(String::new(), |above, name| {
            let path = paths::join(&above, name);
            known.entry(path.to_lowercase()).or_insert(path).clone()
        })
    }
    let (mut folders, mut files) = (HashMap::new(), HashMap::new());
    for folder in usual_folders {
        spell(folder, &mut folders);
    }
    for entry in entries {
        let folder = spell(paths::parent(&entry.path), &mut folders);
        let path = paths::join(&folder, paths::file_name(&entry.path));
        let first = files.entry(path.to_lowercase());
        let (layer, spelling) = first.or_insert((entry.layer, path.clone()));
        entry.path = if *layer == entry.layer {
            path
        } else {
            spelling.clone()
        };
    }
}

fn place(entry: &Entry, folder: &str) -> Place {
    let target = entry.target().map(str::to_owned);
    (entry.layer, target, folder.to_owned())
}

/// An entry's path below a place, if it lies there.
fn within<'e>(entry: &'e Entry, (layer, target, folder): &Place) -> Option<&'e str> {
    let is_same_input = entry.layer == *layer && entry.target() == target.as_deref();
    paths::below(folder, &entry.path).filter(|_| is_same_input)
}

/// The databases that lie elsewhere than their library's folder, the deepest first.
fn strays<'h>(
    entries: &[Entry],
    homes: &'h [Home<'h>],
    layout: &Layout,
) -> Vec<(Place, &'h Home<'h>)> {
    let mut found = BTreeMap::new();
    for home in homes {
        let declared = home.kernels.windows.strays.iter();
        for folder in declared.filter_map(|stray| paths::resolve(layout.library_dir(), stray)) {
            let inside = |entry: &&Entry| paths::below(&folder, &entry.path).is_some();
            let inside = entries.iter().filter(inside);
            found.extend(inside.map(|entry| (place(entry, &folder), home)));
        }
    }
    let is_any_index = |entry: &&Entry| homes.iter().any(|h| h.kernels.is_index(&entry.path));
    for index in entries.iter().filter(is_any_index) {
        let mut folder = paths::parent(&index.path);
        if paths::file_name(folder).starts_with("gfx") {
            folder = paths::parent(folder);
        }
        let place = place(index, folder);
        if let Some(home) = owner(&place, entries, homes) {
            found.insert(place, home);
        }
    }
    found.retain(|(_, _, folder), home| *folder != home.folder);
    found.into_iter().rev().collect()
}

/// Whose Tensile database a folder is: the library that its path names. A bare `library` folder
/// is told by the files that only hipBLASLt has.
fn owner<'h>(place: &Place, entries: &[Entry], homes: &'h [Home<'h>]) -> Option<&'h Home<'h>> {
    let folder = place.2.to_lowercase();
    let is_named = |home: &&Home| folder.split('/').any(|name| name == home.library);
    let has_its_files = |home: &&Home| {
        let mut files = entries.iter().filter_map(|entry| within(entry, place));
        files.any(|path| home.kernels.is_extra(path))
    };
    let is_plain = |home: &&Home| home.kernels.format == KernelFormat::Tensile;
    match homes.iter().find(is_named) {
        None if paths::file_name(&folder) == "library" => {
            (homes.iter().find(has_its_files)).or(homes.iter().find(is_plain))
        }
        named => named,
    }
}

/// Where the input has this place's files, even if they have been moved since.
fn folder_on_disk(entry: &Entry, place: &Place) -> Option<String> {
    let depth = within(entry, place)?.split('/').count();
    Some(entry.origin.ancestors().nth(depth)?.display().to_string())
}

/// What lies in the right folder wins, whole: two builds' kernels must never be mixed.
fn bring_home(entries: &mut Vec<Entry>, stray: &Place, home: &Home) -> Option<Finding> {
    let Home {
        library,
        kernels,
        folder,
    } = home;
    let at_home = (stray.0, stray.1.clone(), folder.clone());
    // Either folder may lie inside the other.
    let is_stray = |entry: &Entry| {
        within(entry, stray).is_some()
            && (within(entry, &at_home).is_none() || stray.2.len() > folder.len())
    };
    let (strays, others): (Vec<_>, Vec<_>) = entries.iter().partition(|entry| is_stray(entry));
    let stray_paths = BTreeSet::from_iter(strays.iter().filter_map(|entry| within(entry, stray)));
    let is_rival = |path| kernels.marks_database(path) || stray_paths.contains(path);
    let rival = (others.iter()).find(|entry| within(entry, &at_home).is_some_and(is_rival));

    let on_disk = folder_on_disk(strays.first()?, stray)?;
    let count = text::count(strays.len(), "file");
    if let Some(rival) = rival {
        let kept = folder_on_disk(rival, &at_home)?;
        entries.retain(|entry| !is_stray(entry));
        return Some(Code::LeftOut.at(
            on_disk,
            format!("{library} has kernels in {kept} too, and two sets are never mixed"),
            "If these are the right ones, remove the others.",
        ));
    }
    for entry in entries.iter_mut().filter(|entry| is_stray(entry)) {
        entry.path = paths::join(folder, within(entry, stray)?);
        // TheRock gives whatever it does not expect to the component for programs.
        if let Some(artifact) = &mut entry.artifact {
            Arc::make_mut(artifact).component = "lib".to_owned();
        }
    }
    Some(Code::MovedKernels.at(
        on_disk,
        format!("{library} looks in {folder}, so the wheel has {count} from here in that folder"),
        "Nothing to do.",
    ))
}
