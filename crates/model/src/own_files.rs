//! The files that rocwheel itself adds to the wheels that it builds.

use crate::manifest;

const THEROCK_DEVEL_LINKS: &str = ".devel_links";
/// Holds the devel wheel's files until they are first used.
pub const DEVEL_TAR: &str = "_devel.tar";
/// Beside the extension module, on Linux. It is only ever opened by its path.
pub const SIMULATOR: &str = "librocwheel_simulator.so";

/// Whether a file name is that of the extension module, for any platform and ABI.
pub fn is_module(name: &str) -> bool {
    name.starts_with("_native.")
}

/// Whether a file of the rocwheel package is copied to the top of the core wheel.
pub fn is_in_core(name: &str) -> bool {
    is_module(name) || name == SIMULATOR
}

const GAP_RECORD: &str = "no-kernels-for-";

/// In a kernel folder, this file says that the input had the database, but not for this GPU.
pub fn gap_record(gpu: &str) -> String {
    format!("{GAP_RECORD}{gpu}.txt")
}

pub fn is_gap_record(name: &str) -> bool {
    name.starts_with(GAP_RECORD)
}

/// Whether a packager, rocwheel or TheRock's, added this file to a payload. Python may have
/// compiled it since.
pub fn is_added_by_packager(path: &str) -> bool {
    match path.split_once('/') {
        Some(("__pycache__", name)) => name.starts_with("__init__."),
        Some((folder, _)) => [manifest::FOLDER, THEROCK_DEVEL_LINKS].contains(&folder),
        None => path == "__init__.py" || is_in_core(path),
    }
}
