//! Other copies of the wheels' libraries that got into a process.

use std::path::{Path, PathBuf};

use rocwheel_base::content::{Content, Source};
use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::paths;
use rocwheel_binary::elf::{Image, Linkage};
use rocwheel_model::names;

use super::variables;
use crate::smoke::sdk::Sdk;

pub fn is_same(a: &Path, b: &Path) -> bool {
    same_file::is_same_file(a, b).unwrap_or(false)
}

fn is_forwarder(file: &Path) -> bool {
    let read = |content: Content| {
        let data = content.open()?;
        Image::read(&data)?.map_or(Ok(None), |image| Linkage::read(&image, &data))
    };
    let linkage = Source::stat(file).map(Content::from).and_then(read);
    linkage.is_ok_and(|linkage| linkage.is_some_and(|linkage| linkage.is_forwarder()))
}

/// The libraries in a process that are not the wheels' own copies. A hard link is the same copy.
pub fn among(sdk: &Sdk, loaded: &[PathBuf]) -> Vec<Finding> {
    let libraries = sdk
        .packages()
        .flat_map(|package| package.manifest.libraries.values());
    let platform = &sdk.layout.platform;
    let mut ours: Vec<_> = libraries.flat_map(|library| &library.load_order).collect();
    ours.retain(|path| !platform.python_loads.matches(paths::file_name(path)));
    // On Windows only ROCm's own DLLs are kept from sharing a name with Python's.
    ours.retain(|path| !cfg!(windows) || sdk.layout.is_rocm_library(paths::file_name(path)));
    let stem = |name: &str| name.split(".so").next().map(str::to_lowercase);
    let shadow = |file: &PathBuf| {
        let name = file.file_name()?.to_string_lossy();
        let namesakes: Vec<_> = ours
            .iter()
            .filter(|path| stem(paths::file_name(path)) == stem(&name))
            .collect();
        let own = namesakes.first()?;
        if namesakes
            .iter()
            .any(|path| is_same(&path.on_disk(&sdk.site), file))
            || is_forwarder(file)
            || sdk.waives_second_copy(file)
        {
            return None;
        }
        let cause = format!(
            "another copy is loaded beside it or in its place: {}",
            file.display()
        );
        let remedy = remedy_for(sdk, file);
        Some(Code::ShadowedLibrary.at(own, cause, remedy))
    };
    loaded.iter().filter_map(shadow).collect()
}

fn remedy_for(sdk: &Sdk, copy: &Path) -> String {
    let brings_it = |entry: &String| {
        let entry = Path::new(entry);
        is_same(entry, copy) || copy.parent().is_some_and(|folder| is_same(entry, folder))
    };
    let by_variable = ["LD_PRELOAD", "LD_LIBRARY_PATH"]
        .into_iter()
        .find_map(|name| {
            let entry = variables::entries(name).into_iter().find(brings_it)?;
            Some(variables::take_out(name, &entry))
        });
    match copy.strip_prefix(&sdk.site) {
        Ok(path) if names::is_devel_root(&path.to_string_lossy()) => {
            "Run `rocm-sdk init`, which makes the devel root's copy a link again.".to_owned()
        }
        _ if cfg!(windows) => {
            "Remove the program that injects the other copy, or report this as a fault.".to_owned()
        }
        _ => by_variable.unwrap_or_else(|| {
            "Take what loads the other copy out of LD_PRELOAD and /etc/ld.so.preload.".to_owned()
        }),
    }
}
