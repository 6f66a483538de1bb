//! The names in `layouts/formats.toml`, which explains them.

use std::sync::LazyLock;

use serde::Deserialize;

pub static FORMATS: LazyLock<Formats> = LazyLock::new(|| {
    toml::from_str(include_str!("../../../layouts/formats.toml")).expect("formats.toml is valid")
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Formats {
    mention_parts: Vec<String>,
    pub endings: Endings,
    pub components: Components,
    pub compressed_bundles: CompressedBundles,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CompressedBundles {
    pub version: u16,
    pub needs: Vec<Ability>,
}

/// Something that a public library must be able to do, and how to tell that it can.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ability {
    pub library: String,
    pub signs: Vec<String>,
    #[serde(default, rename = "or-in-dependency")]
    pub may_be_in_dependency: bool,
    pub otherwise: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Endings {
    pub assembly_code_object: String,
    pub source_code_object: String,
    pub tensile: String,
    pub tensile_yaml: String,
    pub compressed: String,
    pub kpack: String,
    pub sqlite: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Components {
    pub all: Vec<String>,
    pub needed_at_run_time: Vec<String>,
    pub libraries: String,
    pub development: String,
    pub tests: String,
}

impl Formats {
    pub fn mention_parts(&self) -> Vec<&str> {
        self.mention_parts.iter().map(String::as_str).collect()
    }

    /// The name that a Tensile file has when it is not compressed.
    pub fn uncompressed<'a>(&self, name: &'a str) -> &'a str {
        name.strip_suffix(&self.endings.compressed).unwrap_or(name)
    }
}
