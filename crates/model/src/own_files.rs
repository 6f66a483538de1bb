//! The files that rocwheel itself adds to the wheels that it builds.

use rocwheel_base::paths::PrefixPath;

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
pub fn is_added_by_packager(path: &PrefixPath) -> bool {
    match path.split_once('/') {
        Some(("__pycache__", name)) => name.starts_with("__init__."),
        Some((folder, _)) => [manifest::FOLDER, THEROCK_DEVEL_LINKS].contains(&folder),
        None => path.as_str() == "__init__.py" || is_in_core(path),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_top_of_a_payload_is_the_packagers() {
        let is_added = |path| is_added_by_packager(&PrefixPath::new(path));
        for path in [
            "__init__.py",
            "__pycache__/__init__.cpython-311.pyc",
            "_native.pyd",
            SIMULATOR,
            ".rocwheel/rocm-sdk-core.json",
            ".devel_links/gfx942.json",
        ] {
            assert!(is_added(path), "{path}");
        }
        for path in [
            "share/amd_smi/amdsmi/__init__.py",
            "lib/_native.so",
            ".info/version",
        ] {
            assert!(!is_added(path), "{path}");
        }
    }
}
