//! Keeps the packed LLVM from modules that have their own, such as Triton.
//!
//! A preload makes comgr global, and glibc then makes all that comgr links global too.

use std::collections::BTreeSet;

use rocwheel_base::error::{Error, Result};
use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::read::is_malformed;
use rocwheel_binary::elf::{Linkage, conceal};
use rocwheel_model::frameworks::FRAMEWORKS;
use rocwheel_model::layout::Layout;

use super::Payload;

pub(super) fn llvm(
    payload: &mut Payload,
    layout: &Layout,
    findings: &mut Vec<Finding>,
) -> Result<()> {
    let public = payload
        .binaries()
        .filter(|(path, _)| layout.public_library_at(path).is_some());
    let preloaded = BTreeSet::from_iter(public.flat_map(|(_, own)| own.needed.clone()));
    let is_llvm = |name: &str| {
        FRAMEWORKS
            .llvm_libraries
            .iter()
            .any(|start| name.starts_with(start))
    };
    let libraries = payload
        .binaries()
        .filter(|(path, own)| is_llvm(path.file_name()) && !own.is_forwarder());
    let libraries = Vec::from_iter(libraries.map(|(path, own)| (path.clone(), own.clone())));
    for (path, linkage) in libraries {
        // People link against the compiler's own LLVM, and load plugins into it. So that one stays
        // as usable as it was, and `rocm_sdk` hides its symbols in memory.
        let is_private = payload.vendored.contains(&path);
        let content = &mut payload
            .files
            .get_mut(&path)
            .expect("it was just listed")
            .content;
        match conceal(content, is_private) {
            Ok(Some(edited)) => *content = edited,
            Ok(None) if is_exposed(&linkage, &preloaded) => {
                findings.push(Code::ExposedLlvm.at(
                    path,
                    "its symbols do not have one version, so after a preload a module with its own LLVM may bind to them and crash",
                    "Link it with LLVM's own version script, as LLVM's build does.",
                ));
            }
            Err(error) if !is_malformed(&error) => return Err(Error::io(content.origin(), error)),
            // The checks report damage.
            Ok(None) | Err(_) => {}
        }
    }
    Ok(())
}

/// Whether a preload would put symbols of LLVM's in the global scope.
fn is_exposed(library: &Linkage, preloaded: &BTreeSet<String>) -> bool {
    let is_llvms = |symbol: &str| symbol.starts_with("LLVM") || symbol.contains("4llvm");
    (library.soname.as_ref()).is_some_and(|name| preloaded.contains(name))
        && library.export_names().any(is_llvms)
}
