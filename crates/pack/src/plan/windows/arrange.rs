//! Puts an input's files where Windows and the DLLs will look for them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::paths::{self, PrefixPath};
use rocwheel_base::text;
use rocwheel_model::formats::FORMATS;
use rocwheel_model::layout::{KernelFormat, Kernels, Layout};

use crate::input::Entry;

/// A library with a kernel database, and the folder in the prefix that it reads.
struct KernelFolder<'a> {
    library: &'a str,
    kernels: &'a Kernels,
    folder: PrefixPath,
}

/// One folder of one input.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    layer: usize,
    /// Artifacts for different GPUs go to different wheels, so their folders are different places.
    target: Option<String>,
    folder: PrefixPath,
}

pub fn arrange(entries: &mut Vec<Entry>, layout: &Layout, findings: &mut Vec<Finding>) {
    let kernel_folders = kernel_folders(layout);
    let usual = layout.library_dirs.iter().map(|folder| &**folder);
    respell(
        entries,
        usual.chain(kernel_folders.iter().map(|h| &*h.folder)),
    );
    for (place, expected) in misplaced(entries, &kernel_folders, layout) {
        findings.extend(move_database(entries, &place, expected));
    }
}

fn kernel_folders(layout: &Layout) -> Vec<KernelFolder<'_>> {
    let kernel_folders = layout.libraries.iter().filter_map(|(library, described)| {
        let kernels = described.kernels.as_ref()?;
        let is_its_own = |place: &&String| {
            let mut own = kernels.folders.iter();
            !place.contains('*') && own.any(|folder| paths::below(folder, place).is_some())
        };
        let mut places = kernels.search.iter();
        let place = places.find(is_its_own).or(kernels.search.first())?;
        Some(KernelFolder {
            library,
            kernels,
            folder: layout.library_dir().resolve(place)?,
        })
    });
    kernel_folders.collect()
}

/// Gives each folder one spelling, and a file the spelling of the one that it overlays. Two names
/// in one input that differ only in case stay as they are, for the checks to report.
fn respell<'a>(entries: &mut [Entry], usual_folders: impl Iterator<Item = &'a str>) {
    fn spell(folder: &str, known: &mut HashMap<String, PrefixPath>) -> PrefixPath {
        folder
            .split('/')
            .fold(PrefixPath::default(), |above, name| {
                let path = above.join(name);
                known.entry(path.to_lowercase()).or_insert(path).clone()
            })
    }
    let (mut folders, mut files) = (HashMap::new(), HashMap::new());
    for folder in usual_folders {
        spell(folder, &mut folders);
    }
    for entry in entries {
        let folder = spell(&entry.path.parent(), &mut folders);
        let path = folder.join(entry.path.file_name());
        let first = files.entry(path.to_lowercase());
        let (layer, spelling) = first.or_insert((entry.layer, path.clone()));
        entry.path = if *layer == entry.layer {
            path
        } else {
            spelling.clone()
        };
    }
}

fn place(entry: &Entry, folder: &PrefixPath) -> Place {
    Place {
        layer: entry.layer,
        target: entry.target().map(str::to_owned),
        folder: folder.to_owned(),
    }
}

/// An entry's path below a place, if it lies there.
fn within<'e>(entry: &'e Entry, place: &Place) -> Option<&'e str> {
    let is_same_input = entry.layer == place.layer && entry.target() == place.target.as_deref();
    paths::below(&place.folder, &entry.path).filter(|_| is_same_input)
}

/// The databases that lie elsewhere than their library's folder, the deepest first.
fn misplaced<'h>(
    entries: &[Entry],
    kernel_folders: &'h [KernelFolder<'h>],
    layout: &Layout,
) -> Vec<(Place, &'h KernelFolder<'h>)> {
    let mut found = BTreeMap::new();
    for expected in kernel_folders {
        let declared = expected.kernels.windows.misplaced_in.iter();
        for folder in declared.filter_map(|folder| layout.library_dir().resolve(folder)) {
            let inside = |entry: &&Entry| paths::below(&folder, &entry.path).is_some();
            let inside = entries.iter().filter(inside);
            found.extend(inside.map(|entry| (place(entry, &folder), expected)));
        }
    }
    let is_any_index = |entry: &&Entry| {
        kernel_folders
            .iter()
            .any(|h| h.kernels.is_index(&entry.path))
    };
    for index in entries.iter().filter(is_any_index) {
        let mut folder = index.path.parent();
        if folder.file_name().starts_with("gfx") {
            folder = folder.parent();
        }
        let place = place(index, &folder);
        if let Some(expected) = owner(&place, entries, kernel_folders) {
            found.insert(place, expected);
        }
    }
    found.retain(|place, expected| place.folder != expected.folder);
    found.into_iter().rev().collect()
}

/// The library that a Tensile folder belongs to: the one that its path names. If the path names
/// none, it is hipBLASLt's if it has files that only hipBLASLt has, and otherwise rocBLAS's.
fn owner<'h>(
    place: &Place,
    entries: &[Entry],
    kernel_folders: &'h [KernelFolder<'h>],
) -> Option<&'h KernelFolder<'h>> {
    let folder = place.folder.to_lowercase();
    let is_named =
        |expected: &&KernelFolder| folder.split('/').any(|name| name == expected.library);
    let has_its_files = |expected: &&KernelFolder| {
        let mut files = entries.iter().filter_map(|entry| within(entry, place));
        files.any(|path| expected.kernels.is_extra(path))
    };
    let is_plain = |expected: &&KernelFolder| expected.kernels.format == KernelFormat::Tensile;
    match kernel_folders.iter().find(is_named) {
        None if paths::file_name(&folder) == "library" => {
            (kernel_folders.iter().find(has_its_files)).or(kernel_folders.iter().find(is_plain))
        }
        named => named,
    }
}

/// Where the input has this place's files, even if they have been moved since.
fn folder_on_disk(entry: &Entry, place: &Place) -> Option<String> {
    let depth = within(entry, place)?.split('/').count();
    Some(entry.origin.ancestors().nth(depth)?.display().to_string())
}

/// Moves a misplaced database to where its library looks. If one is there already, the misplaced one
/// is left out altogether, because two builds' kernels must never be mixed.
fn move_database(
    entries: &mut Vec<Entry>,
    source: &Place,
    expected: &KernelFolder,
) -> Option<Finding> {
    let KernelFolder {
        library,
        kernels,
        folder,
    } = expected;
    let destination = Place {
        folder: folder.clone(),
        ..source.clone()
    };
    // Either folder may lie inside the other.
    let is_misplaced = |entry: &Entry| {
        within(entry, source).is_some()
            && (within(entry, &destination).is_none() || source.folder.len() > folder.len())
    };
    let (misplaced, others): (Vec<_>, Vec<_>) =
        entries.iter().partition(|entry| is_misplaced(entry));
    let misplaced_paths =
        BTreeSet::from_iter(misplaced.iter().filter_map(|entry| within(entry, source)));
    let is_of_a_database = |path| kernels.marks_database(path) || misplaced_paths.contains(path);
    let existing =
        (others.iter()).find(|entry| within(entry, &destination).is_some_and(is_of_a_database));

    let on_disk = folder_on_disk(misplaced.first()?, source)?;
    let count = text::count(misplaced.len(), "file");
    if let Some(existing) = existing {
        let kept = folder_on_disk(existing, &destination)?;
        entries.retain(|entry| !is_misplaced(entry));
        return Some(Code::LeftOut.at(
            on_disk,
            format!("{library} has kernels in {kept} too, and two sets are never mixed"),
            "If these are the right ones, remove the others.",
        ));
    }
    for entry in entries.iter_mut().filter(|entry| is_misplaced(entry)) {
        entry.path = folder.join(within(entry, source)?);
        // TheRock files what it does not expect under `run`, whose rules would not pack kernels.
        if let Some(artifact) = &mut entry.artifact {
            Arc::make_mut(artifact).component = FORMATS.components.libraries.clone();
        }
    }
    Some(Code::MovedKernels.at(
        on_disk,
        format!("{library} looks in {folder}, so the wheel has {count} from here in that folder"),
        "Nothing to do.",
    ))
}
