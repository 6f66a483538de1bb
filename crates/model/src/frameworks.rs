//! The names in `layouts/frameworks.toml`, which explains them.

use std::sync::LazyLock;

use rocwheel_base::pattern::Patterns;
use serde::Deserialize;

pub static FRAMEWORKS: LazyLock<Frameworks> = LazyLock::new(|| {
    let text = include_str!("../../../layouts/frameworks.toml");
    let mut known: Frameworks = toml::from_str(text).expect("frameworks.toml is valid");
    let of_other_builds = known.other_builds.iter_mut();
    let file_names = [
        &mut known.unpacked_libraries,
        &mut known.common_libraries,
        &mut known.pytorch.libraries,
    ];
    (of_other_builds.map(|build| &mut build.libraries))
        .chain(file_names)
        .for_each(Patterns::ignore_case);
    known
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Frameworks {
    pub unpacked_libraries: Patterns,
    pub rocm_symbols: Patterns,
    pub common_libraries: Patterns,
    pub llvm_libraries: Vec<String>,
    pub other_builds: Vec<OtherBuild>,
    pub pytorch: PyTorch,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct OtherBuild {
    pub made_for: String,
    pub libraries: Patterns,
    pub labels: Patterns,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct PyTorch {
    pub name: String,
    pub parts: Patterns,
    pub gpu_parts: Patterns,
    pub kernel_prefix: String,
    pub libraries: Patterns,
    pub version_file: String,
}
