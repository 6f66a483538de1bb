//! Globs over `/`-separated paths, as layouts and waivers spell them.

use std::fmt;

use globset::{Glob, GlobBuilder, GlobMatcher};
use regex::Regex;
use serde::{Deserialize, Serialize, Serializer};

use crate::paths::PrefixPath;

/// A glob in which `*` stays within one folder and `**` crosses them. The default matches nothing.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern {
    glob: Glob,
    matcher: std::sync::OnceLock<GlobMatcher>,
}

impl Pattern {
    /// Matches this path and no other.
    pub fn literal(path: &str) -> Self {
        Self::new(&globset::escape(path), false).expect("an escaped glob is valid")
    }

    pub fn matches(&self, path: &str) -> bool {
        let matcher = self.matcher.get_or_init(|| self.glob.compile_matcher());
        matcher.is_match(path)
    }

    /// Python's globs have no alternatives, so this one matches more.
    pub fn to_python_glob(&self) -> String {
        let choice = Regex::new(r"\*?\{.*\}\*?").expect("it is valid");
        choice.replace(self.glob.glob(), "*").into_owned()
    }

    pub fn ignore_case(&mut self) {
        *self = Self::new(self.glob.glob(), true).expect("it was valid before");
    }

    fn new(text: &str, ignore_case: bool) -> Result<Self, globset::Error> {
        let glob = GlobBuilder::new(text)
            .literal_separator(true)
            .empty_alternates(true)
            .case_insensitive(ignore_case)
            .build();
        Ok(Self {
            glob: glob?,
            matcher: Default::default(),
        })
    }
}

impl Default for Pattern {
    fn default() -> Self {
        Self::new("", false).expect("the empty glob is valid")
    }
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        const MAX_LEN: usize = 1000;
        let text = text.trim().replace('\\', "/");
        let mut text = text
            .trim_start_matches("./")
            .trim_start_matches('/')
            .to_owned();
        if text.ends_with('/') {
            text.push_str("**");
        }
        if text.is_empty() || text.len() > MAX_LEN || text.matches('{').count() > 32 {
            return Err(format!(
                "a pattern has 1 to {MAX_LEN} characters and at most 32 groups"
            ));
        }
        Self::new(&text, false).map_err(|error| error.to_string())
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.glob.fmt(f)
    }
}

impl Serialize for Pattern {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
pub struct Patterns(Vec<Pattern>);

impl Patterns {
    pub fn matches(&self, path: &str) -> bool {
        self.0.iter().any(|pattern| pattern.matches(path))
    }

    pub fn extend(&mut self, more: Self) {
        self.0.extend(more.0);
    }

    pub fn ignore_case(&mut self) {
        self.0.iter_mut().for_each(Pattern::ignore_case);
    }
}

/// Patterns over paths in an install prefix.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct PathPatterns(Patterns);

impl PathPatterns {
    pub fn matches(&self, path: &PrefixPath) -> bool {
        self.0.matches(path)
    }

    pub fn extend(&mut self, more: Self) {
        self.0.extend(more.0);
    }

    pub fn ignore_case(&mut self) {
        self.0.ignore_case();
    }
}
