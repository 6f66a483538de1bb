//! Matches a file with its package by name, where nothing lists a package's files: `libelf.so.1` is
//! `libelf1t64`'s.

/// A file's name, as a package would spell it.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FileStem {
    stem: String,
    /// The first number after `.so`; empty if there is none.
    major: String,
}

#[derive(Debug)]
pub struct Package {
    pub name: String,
    /// Less what only says which part of a project it holds.
    plain: String,
}

impl FileStem {
    pub fn of(name: &str) -> Self {
        let (stem, version) = name.split_once(".so.").unwrap_or((name, ""));
        Self {
            stem: letters_and_digits(stem.split('.').next().unwrap_or(stem)),
            major: version.split('.').next().unwrap_or_default().to_owned(),
        }
    }

    pub fn is_of(&self, package: &Package) -> bool {
        (package.plain.strip_prefix(&self.stem)).is_some_and(|version| {
            !self.stem.is_empty()
                && version.bytes().all(|byte| byte.is_ascii_digit())
                && (version.is_empty() || version.starts_with(&self.major))
        })
    }
}

impl Package {
    pub fn named(name: &str) -> Self {
        let plain = ["-dev", "-devel", "-lib", "-libs", "t64"]
            .iter()
            .fold(name, |name, end| name.trim_end_matches(end));
        Self {
            name: name.to_owned(),
            plain: letters_and_digits(plain),
        }
    }
}

fn letters_and_digits(name: &str) -> String {
    let name = name.strip_prefix("lib").unwrap_or(name).to_lowercase();
    name.chars().filter(char::is_ascii_alphanumeric).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_package_is_named_after_its_file() {
        for (file, package, fits) in [
            ("libelf.so.1", "libelf1t64", true),
            ("libLLVM.so.21.1", "libllvm21", true),
            ("libLLVM.so.21.1", "libllvm19", false),
            ("librocm_smi64.so.1", "librocm-smi64-1", true),
            ("rocm_smi", "rocm-smi-lib", true),
            ("rocblas", "librocblas-dev", true),
            ("lld", "lld-21", true),
            ("libz.so.1", "libz3-4", false),
            ("libhipblas.so.2", "libhipblaslt1", false),
        ] {
            assert_eq!(
                FileStem::of(file).is_of(&Package::named(package)),
                fits,
                "{file} {package}"
            );
        }
    }
}
