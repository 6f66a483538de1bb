//! Brings in third-party libraries from the search path or the input, transitively.
//!
//! Each gets a SONAME of its own, made from its content. The loader keeps one library for each
//! SONAME in a process, and PyTorch and Triton bring their own LLVM and zstd.

use rocwheel_base::content::Content;
use rocwheel_base::error::Result;
use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::paths;
use rocwheel_model::layout::Role;

use super::search::supplied_names;
use super::{Catalog, Payload, SearchPath};

/// A library goes into the wheel that needs it, unless one of the wheels `below` has it. What a
/// device wheel needs goes into the libraries wheel, since two device wheels could need one file.
pub(super) fn third_party(
    payload: &mut Payload,
    below: &[&Payload],
    later: &[Payload],
    catalog: &Catalog,
    search_path: &SearchPath,
    findings: &mut Vec<Finding>,
) -> Result<()> {
    let layout = catalog.layout;
    let is_device_wheel =
        |other: &&Payload| payload.role == Role::Libraries && other.dir == payload.dir;
    let devices: Vec<_> = later.iter().filter(is_device_wheel).collect();
    let mut supplied = supplied_names(below.iter().chain(&devices).copied().chain([&*payload]));
    let mut pending: Vec<_> = payload
        .binaries()
        .chain(devices.iter().flat_map(|device| device.binaries()))
        .map(|(_, linkage)| linkage.clone())
        .collect();
    while let Some(needer) = pending.pop() {
        for name in needer.needed.iter().map(|name| paths::file_name(name)) {
            if supplied.contains(name) || layout.is_rocm_library(name) {
                continue;
            }
            let Some(file) = search_path.library(name, needer.machine, catalog)? else {
                continue;
            };
            let linkage = file
                .linkage
                .clone()
                .expect("the search path gives only libraries");
            let stock_name = linkage.soname.as_deref().map_or(name, paths::file_name);
            let unique = unique_name(stock_name, &file.content)?;
            let path = payload.path(&layout.vendor_dir().join(&unique));
            findings.push(Code::VendoredLibrary.at(
                &path,
                format!(
                    "it is other software's: {}",
                    file.content.origin().display()
                ),
                "See that its licence allows this, and put the text in the input's share/licenses.",
            ));
            supplied.insert(name.to_owned());
            payload.renames.insert(name.to_owned(), unique);
            payload.vendored.insert(path.clone());
            payload.files.insert(path, file);
            pending.push(linkage);
        }
    }
    Ok(())
}

/// `libzstd.so.1` becomes `libzstd-1a2b3c4d.so.1`.
fn unique_name(name: &str, content: &Content) -> Result<String> {
    let [a, b, c, d, ..] = content.sha256()?;
    let hash = u32::from_be_bytes([a, b, c, d]);
    let (stem, suffix) = name.split_at(name.find(".so").unwrap_or(name.len()));
    Ok(format!("{stem}-{hash:08x}{suffix}"))
}
