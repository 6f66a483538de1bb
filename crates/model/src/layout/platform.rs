//! What the user's machine is taken to provide, and which manylinux tag follows from that.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use serde::Deserialize;

use super::Patterns;

/// A version such as `2.17` or `3.4.30`, ordered by number.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Dotted(Vec<u32>);

impl FromStr for Dotted {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts: Result<_, _> = text.split('.').map(str::parse).collect();
        parts
            .map(Self)
            .map_err(|_| format!("{text:?} is not a version such as 2.28"))
    }
}

impl TryFrom<String> for Dotted {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for Dotted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts: Vec<_> = self.0.iter().map(u32::to_string).collect();
        f.write_str(&parts.join("."))
    }
}

/// A platform tag such as `manylinux_2_28_x86_64`.
#[derive(Debug, PartialEq)]
pub struct Manylinux<'a> {
    pub glibc: Dotted,
    pub cpu: &'a str,
}

impl<'a> Manylinux<'a> {
    /// Takes the older spellings too.
    pub fn parse(tag: &'a str) -> Option<Self> {
        let (glibc, cpu) = match tag.strip_prefix("manylinux")?.split_once('_')? {
            ("1", cpu) => (vec![2, 5], cpu),
            ("2010", cpu) => (vec![2, 12], cpu),
            ("2014", cpu) => (vec![2, 17], cpu),
            ("", rest) => {
                let (major, rest) = rest.split_once('_')?;
                let (minor, cpu) = rest.split_once('_')?;
                (vec![major.parse().ok()?, minor.parse().ok()?], cpu)
            }
            _ => return None,
        };
        let glibc = Dotted(glibc);
        Some(Self { glibc, cpu })
    }
}

impl fmt::Display for Manylinux<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let glibc = self.glibc.to_string().replace('.', "_");
        write!(f, "manylinux_{glibc}_{}", self.cpu)
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Architecture {
    pub name: String,
    pub machine: u16,
    pub oldest: Dotted,
}

#[derive(Debug, Clone, Deserialize)]
struct Policy {
    glibc: Dotted,
    /// The newest version allowed for each other prefix, such as `GLIBCXX`.
    #[serde(flatten)]
    newest: BTreeMap<String, Dotted>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Platform {
    pub provides: Patterns,
    host: Patterns,
    pub host_only: Patterns,
    pub python_loads: Patterns,
    pub cxx_runtime_symbols: Patterns,
    architectures: Vec<Architecture>,
    policies: Vec<Policy>,
    named_versions: BTreeMap<String, Dotted>,
}

impl Platform {
    pub(super) fn extend(&mut self, more: Self) {
        self.provides.extend(more.provides);
        self.host.extend(more.host);
        self.host_only.extend(more.host_only);
        self.python_loads.extend(more.python_loads);
        self.cxx_runtime_symbols.extend(more.cxx_runtime_symbols);
        self.architectures.extend(more.architectures);
        self.policies.extend(more.policies);
        self.policies.sort_by(|a, b| a.glibc.cmp(&b.glibc));
        self.named_versions.extend(more.named_versions);
    }

    /// Whether a wheel may have its own copy of a library.
    pub fn may_pack(&self, library: &str) -> bool {
        !self.provides.matches(library) && !self.host_only.matches(library)
    }

    pub fn leaves_to_host(&self, library: &str) -> bool {
        self.host.matches(library) || self.host_only.matches(library)
    }

    pub fn is_glibc_symbol(name: &str) -> bool {
        static SYMBOLS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
            let lines = include_str!("../../../../layouts/glibc-symbols.txt").lines();
            lines
                .filter(|line| !line.starts_with('#'))
                .flat_map(str::split_whitespace)
                .collect()
        });
        SYMBOLS.contains(name)
    }

    pub fn architecture(&self, machine: u16) -> Option<&Architecture> {
        self.architectures
            .iter()
            .find(|architecture| architecture.machine == machine)
    }

    /// The oldest glibc whose tag allows a symbol version of the platform's, such as
    /// `GLIBCXX_3.4.30`. `None` if no known policy does.
    pub fn glibc_for(&self, version: &str) -> Option<Dotted> {
        if let Some(glibc) = self.named_versions.get(version) {
            return Some(glibc.clone());
        }
        let (prefix, number) = version.split_once('_')?;
        let number: Dotted = number.parse().ok()?;
        if prefix == "GLIBC" {
            return Some(Dotted(number.0.into_iter().take(2).collect()));
        }
        let allows = |policy: &&Policy| policy.newest.get(prefix).is_some_and(|n| number <= *n);
        self.policies
            .iter()
            .find(allows)
            .map(|policy| policy.glibc.clone())
    }

    /// The lowest known policy that covers `glibc`; beyond them, `glibc` itself.
    pub fn policy_covering(&self, glibc: Dotted) -> Dotted {
        let mut known = self.policies.iter().map(|policy| &policy.glibc);
        known
            .find(|policy| **policy >= glibc)
            .cloned()
            .unwrap_or(glibc)
    }

    pub fn newest_policy(&self) -> Dotted {
        self.policies
            .last()
            .expect("the built-in policies are always loaded")
            .glibc
            .clone()
    }
}
