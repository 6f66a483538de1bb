//! Target IDs such as `gfx90a:sramecc+:xnack-`, and GPU names inside file names.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A processor and its features. `None` means that the feature may be on or off.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TargetId {
    pub processor: String,
    pub sramecc: Option<bool>,
    pub xnack: Option<bool>,
}

impl TargetId {
    pub fn parse(text: &str) -> Self {
        let feature = |name: &str| {
            let mut settings = text.split(':').skip(1);
            settings.find_map(|setting| Some(setting.strip_prefix(name)? == "+"))
        };
        Self {
            processor: text.split(':').next().unwrap_or(text).to_owned(),
            sramecc: feature("sramecc"),
            xnack: feature("xnack"),
        }
    }

    /// This ID with each subset of its features, the most specific first.
    pub fn generalizations(&self) -> Vec<Self> {
        let mut ids = Vec::new();
        for sramecc in [self.sramecc, None] {
            for xnack in [self.xnack, None] {
                let id = Self {
                    sramecc,
                    xnack,
                    ..self.clone()
                };
                if !ids.contains(&id) {
                    ids.push(id);
                }
            }
        }
        ids
    }
}

impl fmt::Display for TargetId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.processor)?;
        for (name, setting) in [("sramecc", self.sramecc), ("xnack", self.xnack)] {
            if let Some(on) = setting {
                write!(f, ":{name}{}", if on { '+' } else { '-' })?;
            }
        }
        Ok(())
    }
}

/// The last GPU or generic target that a path names.
///
/// MIOpen appends a compute-unit count with no separator (`gfx90878` is gfx908), so the name's
/// length decides where it ends: three digits up to gfx9, four from gfx10 on.
pub fn gpu_in_name(path: &str) -> Option<&str> {
    path.rmatch_indices("gfx").find_map(|(start, _)| {
        let rest = &path[start + 3..];
        let version = rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '-');
        let len = if version.starts_with("generic") {
            rest.len() - version.len() + "generic".len()
        } else {
            let len = match rest.bytes().next()? {
                b'1' => 4,
                b'6'..=b'9' => 3,
                _ => return None,
            };
            let is_digit = |b: u8| matches!(b, b'0'..=b'9' | b'a'..=b'f');
            rest.get(..len)?.bytes().all(is_digit).then_some(len)?
        };
        Some(&path[start..start + 3 + len])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_gpu_in_real_file_names() {
        for (name, gpu) in [
            ("Kernels.so-000-gfx90a-xnack+.hsaco", Some("gfx90a")),
            ("TensileLibrary_lazy_gfx1100.dat", Some("gfx1100")),
            (
                "library/gfx942/TensileLibrary_Type_fallback.dat",
                Some("gfx942"),
            ),
            ("gfx90878.kdb", Some("gfx908")),
            ("gfx90a6e.HIP.fdb.txt", Some("gfx90a")),
            ("gfx1030_36.db.txt", Some("gfx1030")),
            ("gfx1250100.db.txt", Some("gfx1250")),
            ("blas_lib_gfx10-3-generic.kpack", Some("gfx10-3-generic")),
            ("blas_lib_gfx110X.kpack", None),
            ("TensileLibrary_Type_DD_fallback.dat", None),
            ("gfx", None),
            ("gfx9é", None),
        ] {
            assert_eq!(gpu_in_name(name), gpu, "{name}");
        }
    }

    #[test]
    fn generalizes_most_specific_first() {
        let ids = TargetId::parse("gfx90a:sramecc+:xnack-").generalizations();
        let ids: Vec<_> = ids.iter().map(TargetId::to_string).collect();
        let expected = [
            "gfx90a:sramecc+:xnack-",
            "gfx90a:sramecc+",
            "gfx90a:xnack-",
            "gfx90a",
        ];
        assert_eq!(ids, expected);
    }
}
