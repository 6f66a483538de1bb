//! Values in a layout that check themselves as they are read, so that a mistake has a line.

use std::fmt;
use std::ops::Deref;

use rocwheel_base::paths::{self, PrefixPath};
use serde::{Deserialize, Serialize};

/// Declares a string type whose values have passed a check, and are in its normal form.
macro_rules! checked_string {
    ($(#[$doc:meta])* $name:ident, $expected:literal, $normalize:expr) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                let normalize: fn(&str) -> Option<String> = $normalize;
                (normalize(text.trim()).map(Self))
                    .ok_or_else(|| format!("{text:?} is not {}", $expected))
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

checked_string!(
    /// A folder inside a wheel's payload. It may end up in an RPATH, where `:` and `$` are syntax.
    Folder,
    "a relative folder such as lib/llvm/lib",
    |text| paths::from_typed(text).filter(|path| !path.is_empty() && !path.contains([':', '$']))
);

impl Folder {
    pub fn path(&self) -> PrefixPath {
        PrefixPath::new(&**self)
    }
}

checked_string!(GpuName, "a GPU name such as gfx1100", |text| Some(
    text.to_lowercase()
)
.filter(|name| rocwheel_binary::device::gpu_in_name(name) == Some(name)));

checked_string!(
    /// Becomes part of a distribution's name and of a Python identifier.
    FamilyName,
    "a family name: up to 64 letters and digits joined by hyphens, such as gfx110X-dgpu",
    |text| {
        let is_word = |word: &str| !word.is_empty() && word.bytes().all(|b| b.is_ascii_alphanumeric());
        let name = text.replace('_', "-");
        let reserved = ["all", "generic"].contains(&name.to_lowercase().as_str());
        (name.len() <= 64 && name.split('-').all(is_word) && !reserved).then_some(name)
    }
);
