//! The names of a release's distributions. They are TheRock's, because indexes route by name.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::layout::Role;

pub const SELECTOR: &str = "rocm";
const ROLES: [(&str, Role); 5] = [
    ("rocm-sdk-core", Role::Core),
    ("rocm-sdk-libraries", Role::Libraries),
    ("rocm-sdk-device", Role::Device),
    ("rocm-sdk-devel", Role::Devel),
    ("rocm-profiler", Role::Profiler),
];

/// The name of a role's wheel, or of a family's own.
pub fn distribution(role: Role, family: Option<&str>) -> String {
    let stem = ROLES.iter().find(|(_, own)| *own == role);
    let (stem, _) = stem.expect("only a release's own wheels are named");
    family.map_or(stem.to_string(), |family| format!("{stem}-{family}"))
}

/// The Python package that a distribution is named for. It keeps its letter case.
pub fn package_dir(distribution: &str) -> String {
    distribution.replace('-', "_")
}

/// The folder of a distribution's ROCm files in site-packages.
pub fn payload_dir(distribution: &str) -> String {
    format!("_{}", package_dir(distribution))
}

/// The form in which installers compare names (PEP 503).
pub fn normalized(name: &str) -> String {
    let words = name.split(['-', '_', '.']).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_lowercase()
}

/// The form in file names.
pub fn escaped(name: &str) -> String {
    normalized(name).replace('-', "_")
}

/// A name or version as part of a URL, where `+` would be read as a space.
pub fn in_url(text: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, ESCAPED).to_string()
}

/// A distribution pins only those of a lower rank.
pub fn dependency_rank(name: &str) -> u8 {
    match role(name) {
        _ if same(name, SELECTOR) => 3,
        Role::Core => 0,
        Role::Libraries => 1,
        _ => 2,
    }
}

pub fn same(a: &str, b: &str) -> bool {
    normalized(a) == normalized(b)
}

/// A name's role, and what follows the role in it.
fn split(name: &str) -> Option<(Role, String)> {
    let name = normalized(name) + "-";
    ROLES.iter().find_map(|(stem, role)| {
        let rest = name.strip_prefix(stem)?.strip_prefix('-')?;
        Some((*role, rest.trim_end_matches('-').to_owned()))
    })
}

pub fn role(name: &str) -> Role {
    split(name).map_or(Role::Other, |(role, _)| role)
}

/// The family or GPU that a distribution is named for.
pub fn family_in(name: &str) -> Option<String> {
    split(name)
        .map(|(_, rest)| rest)
        .filter(|rest| !rest.is_empty())
}

/// Whether a path in site-packages is, or lies in, what the devel wheel is expanded to.
pub fn is_devel_root(path: &str) -> bool {
    path.starts_with(&payload_dir(&distribution(Role::Devel, None)))
}

pub fn is_rocm(name: &str) -> bool {
    same(name, SELECTOR) || role(name) != Role::Other
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_role_and_family_from_any_spelling() {
        let name = "rocm_sdk_libraries_gfx110X.dgpu";
        assert_eq!(role(name), Role::Libraries);
        assert_eq!(family_in(name).unwrap(), "gfx110x-dgpu");
        assert_eq!(family_in("rocm-sdk-libraries"), None);
        assert_eq!(role("rocm-sdk-device-gfx942"), Role::Device);
        assert_eq!(role("rocm-sdk-corel"), Role::Other);
    }
}
