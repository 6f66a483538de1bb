//! The files that rocwheel itself adds to the wheels that it builds.

use rocwheel_base::paths::PrefixPath;

const MODULE_START: &str = "_native.";
/// Holds the devel wheel's files until they are first used.
pub const DEVEL_TAR: &str = "_devel.tar";
/// Beside the extension module, on Linux. It is only ever opened by its path.
pub const SIMULATOR: &str = "librocwheel_simulator.so";

/// Whether a file name is that of the extension module, for any platform and ABI.
pub fn is_module(name: &str) -> bool {
    name.starts_with(MODULE_START)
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

/// How the paths start that a packager, rocwheel or TheRock's, adds to a payload, or that Python
/// compiles from those. `rocm_sdk` has this list too, from here.
pub const ADDED_BY_PACKAGER: [&str; 6] = [
    "__init__.py",
    "__pycache__/",
    MODULE_START,
    SIMULATOR,
    ".rocwheel/",
    ".devel_links/",
];

pub fn is_added_by_packager(path: &PrefixPath) -> bool {
    ADDED_BY_PACKAGER
        .iter()
        .any(|start| path.starts_with(start))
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
