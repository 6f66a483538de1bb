//! What a Windows machine is taken to provide, and what its user may have to install.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};

use super::Patterns;

/// DLLs that are neither Windows's nor ROCm's.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Supplier {
    /// As it stands in a sentence: `the display driver`.
    pub name: String,
    #[serde(deserialize_with = "any_case")]
    pub files: Patterns,
    /// Users can be asked to have it, so needing it is a warning and not an error.
    #[serde(default)]
    pub on_host: bool,
    /// A copy from the search path may be packed.
    #[serde(default)]
    pub pack: bool,
    pub remedy: String,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Windows {
    #[serde(deserialize_with = "any_case")]
    pub system: Patterns,
    #[serde(deserialize_with = "any_case")]
    pub python_provides: Patterns,
    #[serde(deserialize_with = "any_case")]
    pub python_loads: Patterns,
    #[serde(deserialize_with = "any_case")]
    pub toolset_runtimes: Patterns,
    suppliers: Vec<Supplier>,
    opens: BTreeMap<String, Vec<String>>,
    /// The COFF machine number for each platform tag.
    tags: BTreeMap<String, u16>,
}

fn any_case<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Patterns, D::Error> {
    let mut patterns = Patterns::deserialize(deserializer)?;
    patterns.ignore_case();
    Ok(patterns)
}

impl Windows {
    pub(super) fn extend(&mut self, more: Self) {
        self.system.extend(more.system);
        self.python_provides.extend(more.python_provides);
        self.python_loads.extend(more.python_loads);
        self.toolset_runtimes.extend(more.toolset_runtimes);
        self.suppliers.splice(..0, more.suppliers);
        let opens = more.opens.into_iter();
        self.opens
            .extend(opens.map(|(dll, opened)| (dll.to_lowercase(), opened)));
        self.tags.extend(more.tags);
    }

    pub fn supplier(&self, dll: &str) -> Option<&Supplier> {
        (self.suppliers.iter()).find(|supplier| supplier.files.matches(dll))
    }

    pub fn may_pack(&self, dll: &str) -> bool {
        !self.system.matches(dll) && self.supplier(dll).is_none_or(|supplier| supplier.pack)
    }

    /// The DLLs that this one opens at run time by a name that it puts together.
    pub fn opened_by(&self, dll: &str) -> &[String] {
        self.opens.get(&dll.to_lowercase()).map_or(&[], |dlls| dlls)
    }

    pub fn tag(&self, machine: u16) -> Option<&str> {
        let found = self.tags.iter().find(|(_, known)| **known == machine);
        found.map(|(tag, _)| tag.as_str())
    }
}
