//! The facts in `layouts/diagnosis.toml`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use rocwheel_model::layout::{Dotted, Patterns};
use serde::Deserialize;

/// The short name of the HIP runtime.
pub const HIP: &str = "amdhip64";

pub static KNOWLEDGE: LazyLock<Knowledge> = LazyLock::new(|| {
    toml::from_str(include_str!("../../../../layouts/diagnosis.toml"))
        .expect("diagnosis.toml is valid")
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Knowledge {
    pub amd_index: String,
    pub wsl: Wsl,
    pub too_old: Vec<OldCards>,
    pub other_vendors: Vec<Vendor>,
    pub reported_variables: Patterns,
    pub never_tried_without: Patterns,
    pub list_variables: Patterns,
    pub compiler_variables: Vec<String>,
    pub tools_needing_a_gpu: Patterns,
    pub kernel_variables: BTreeMap<String, KernelVariable>,
    pub one_rank: OneRank,
    pub windows_errors: BTreeMap<String, String>,
    pub windows_exceptions: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Wsl {
    pub library: String,
    pub file: String,
    pub folders: Vec<String>,
    pub switch: String,
    pub on_by_default_since: Dotted,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OldCards {
    pub first: u32,
    pub last: u32,
    pub product: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OneRank {
    pub set: BTreeMap<String, String>,
    pub unset: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Vendor {
    pub vendor: u32,
    pub name: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct KernelVariable {
    pub library: String,
    #[serde(default)]
    pub gpu_subfolder: bool,
}
