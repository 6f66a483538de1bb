//! Tells ROCm's files from other software's, in a tree that holds both.

use std::collections::BTreeMap;

use rocwheel_base::paths;
use serde::Deserialize;

use super::{Folder, PathPatterns, Patterns};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Projects {
    pub shared_markers: PathPatterns,
    pub own_markers: PathPatterns,
    common_folders: Patterns,
    names: Patterns,
    likely_names: Patterns,
    bundled_names: Patterns,
    /// By a pattern for files: the folders of their licences.
    pub license_folders: BTreeMap<String, Patterns>,
}

impl Projects {
    /// The name in a path that says whose file it is, less `lib`: `rocblas` in
    /// `include/rocblas/rocblas.h`, and `rocblas.so.4` in `lib/librocblas.so.4`.
    pub fn name_in<'p>(&self, path: &'p str) -> &'p str {
        let mut folders = paths::parent(path).split('/');
        let own = folders.find(|name| !name.is_empty() && !self.common_folders.matches(name));
        let name = own.unwrap_or(paths::file_name(path));
        name.strip_prefix("lib").unwrap_or(name)
    }

    pub fn is_rocms(&self, path: &str) -> bool {
        self.names.matches(self.name_in(path))
    }

    /// Whether ROCm's version and licence are its own, and not only those of what bundles it.
    pub fn is_rocms_own_work(&self, path: &str) -> bool {
        self.is_rocms(path) && !self.bundled_names.matches(self.name_in(path))
    }

    /// Whether it is named as a project of ROCm's that is newer than the layout might be.
    pub fn may_be_rocms(&self, path: &str) -> bool {
        self.is_rocms(path) || self.likely_names.matches(self.name_in(path))
    }

    pub(super) fn extend(&mut self, mut more: Self) {
        more.names.ignore_case();
        (more.license_folders.values_mut()).for_each(Patterns::ignore_case);
        self.shared_markers.extend(more.shared_markers);
        self.own_markers.extend(more.own_markers);
        self.common_folders.extend(more.common_folders);
        self.names.extend(more.names);
        self.likely_names.extend(more.likely_names);
        self.bundled_names.extend(more.bundled_names);
        self.license_folders.extend(more.license_folders);
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Compiler {
    pub drivers: PathPatterns,
    pub clang: PathPatterns,
    pub front_ends: PathPatterns,
    pub root_variables: Vec<String>,
    pub linker: PathPatterns,
    pub device_libraries: PathPatterns,
    pub other_homes: PathPatterns,
    pub home: Option<Folder>,
    /// Relative to a home.
    pub files: Patterns,
}

impl Compiler {
    pub(super) fn extend(&mut self, more: Self) {
        self.drivers.extend(more.drivers);
        self.clang.extend(more.clang);
        self.front_ends.extend(more.front_ends);
        self.root_variables.extend(more.root_variables);
        self.linker.extend(more.linker);
        self.device_libraries.extend(more.device_libraries);
        self.other_homes.extend(more.other_homes);
        self.home = more.home.or(self.home.take());
        self.files.extend(more.files);
    }
}

#[cfg(test)]
mod tests {
    use crate::layout::Layout;

    #[test]
    fn a_namesake_is_not_rocms() {
        let projects = Layout::builtin().projects;
        for path in [
            "include/hip/hip_runtime.h",
            "include/hipblaslt-export.h",
            "lib/libMIOpen.so.1",
            "lib/cmake/hsa-runtime64/hsa-runtime64-config.cmake",
            "lib/python3.12/site-packages/rocpd/__init__.py",
            "share/doc/librocblas4/copyright",
        ] {
            assert!(projects.is_rocms(path), "{path}");
        }
        for path in [
            "lib/librocksdb.so.9",
            "lib/libamd.so.3",
            "lib/libdrm_amdgpu.so.1",
            "include/Eigen/src/Core/arch/HIP/hcc/math_constants.h",
            "include/drm/amdgpu_drm.h",
            "lib/python3.12/site-packages/rocm_sdk/__init__.py",
            "lib/python3.12/site-packages/torch/lib/libamdhip64.so",
        ] {
            assert!(!projects.is_rocms(path), "{path}");
        }
    }
}
