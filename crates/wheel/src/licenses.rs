//! A wheel's licences, as PEP 639 has them declared.

use std::collections::{BTreeMap, BTreeSet};

use rocwheel_base::content::Content;

/// The terms of the code that rocwheel itself puts in wheels.
pub const OWN_LICENSE: &str = env!("CARGO_PKG_LICENSE");
pub const OWN_LICENSE_PATH: &str = "rocwheel/LICENSE";
pub const OWN_LICENSE_TEXT: &str = include_str!("../../../LICENSE");

#[derive(Debug, Clone, Default)]
pub struct Licenses {
    /// By path below `licenses/`.
    pub files: BTreeMap<String, Content>,
    /// The paths of those that are not UTF-8.
    pub not_text: BTreeSet<String>,
    /// SPDX's, for the whole wheel.
    pub expression: Option<String>,
}

impl Licenses {
    pub fn own() -> Self {
        let text = Content::literal(OWN_LICENSE_TEXT.replace("\r\n", "\n"));
        Self {
            files: [(OWN_LICENSE_PATH.to_owned(), text)].into(),
            not_text: BTreeSet::new(),
            expression: Some(OWN_LICENSE.to_owned()),
        }
    }

    /// The files that `License-File` may name. The others ship all the same.
    pub(crate) fn declared(&self) -> impl Iterator<Item = &String> {
        let is_valid = |path: &str| !path.contains("..") && !path.contains(['*', '\\', ':']);
        (self.files.keys()).filter(move |path| is_valid(path) && !self.not_text.contains(*path))
    }
}
