//! The libraries that a guest's Python asks `rocm_sdk` for, read from its source without running it.

use std::collections::BTreeSet;
use std::io;
use std::sync::LazyLock;

use regex::Regex;
use rocwheel_base::paths::SitePath;
use rocwheel_base::read::ReadAt;

/// Only generated tables are larger.
const MAX_SOURCE: u64 = 4 << 20;

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

static PROSE: LazyLock<Regex> = LazyLock::new(|| regex(r#"(?s)""".*?"""|'''.*?'''|#[^\n]*"#));
static STRING: LazyLock<Regex> = LazyLock::new(|| regex(r#"["']([\w-]+)["']"#));
static REQUEST: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?x)
        (?<verb> preload_shortnames \s* = | preload_libraries \s* \( | find_libraries \s* \( ) \s*
        (?: \*? (?<variable> \w+ ) | [\[(]? (?<names> [^\])]* ) )",
    )
});

/// By short name.
#[derive(Default)]
pub struct Preloads {
    /// Those whose absence raises an exception, each with the file that asks for it.
    pub required: Vec<(SitePath, String)>,
    /// Those that it can do without.
    pub optional: BTreeSet<String>,
    /// It works some names out at run time, so it may load any.
    pub is_open: bool,
}

impl Preloads {
    pub fn read(path: &SitePath, data: &dyn ReadAt) -> io::Result<Self> {
        let source = data.peek(0, MAX_SOURCE)?;
        Ok(match memchr::memmem::find(&source, b"rocm_sdk") {
            Some(_) => Self::parse(path, &String::from_utf8_lossy(&source)),
            None => Self::default(),
        })
    }

    fn parse(path: &SitePath, source: &str) -> Self {
        let source = PROSE.replace_all(source, "");
        let guarded = guarded_lines(&source);
        let mut preloads = Self::default();
        for request in REQUEST.captures_iter(&source) {
            let names = match request.name("variable") {
                Some(variable) => {
                    preloads.is_open = true;
                    only_value_of(variable.as_str(), &source).unwrap_or_default()
                }
                None => &request["names"],
            };
            let names = STRING.captures_iter(names).map(|name| name[1].to_owned());
            let start = request.get_match().start();
            let line = guarded.partition_point(|(end, _)| *end <= start);
            if request["verb"].starts_with("find") || guarded[line].1 {
                preloads.optional.extend(names);
            } else {
                (preloads.required).extend(names.map(|name| (path.clone(), name)));
            }
        }
        preloads
    }

    pub fn extend(&mut self, more: Self) {
        self.required.extend(more.required);
        self.optional.extend(more.optional);
        self.is_open |= more.is_open;
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        let required = self.required.iter().map(|(_, name)| name);
        required.chain(&self.optional)
    }

    pub fn is_empty(&self) -> bool {
        !self.is_open && self.names().next().is_none()
    }
}

/// The items of the list that a variable is set to, if it is set only once.
fn only_value_of<'a>(variable: &str, source: &'a str) -> Option<&'a str> {
    let assignment = format!(r"(?m)^\s*{variable}\s*(?::[^=\n]*)?=\s*[\[(]([^\])]*)");
    let assignment = Regex::new(&assignment).ok()?;
    let mut values = assignment.captures_iter(source);
    let value = values.next()?.get(1)?.as_str();
    values.next().is_none().then_some(value)
}

/// Where each line ends, and whether an exception that it raises is caught.
fn guarded_lines(source: &str) -> Vec<(usize, bool)> {
    let (mut lines, mut end, mut guard) = (Vec::new(), 0, None);
    for line in source.split_inclusive('\n') {
        let statement = line.trim_start();
        let indentation = line.len() - statement.len();
        if !statement.is_empty() && guard.is_some_and(|outer| indentation <= outer) {
            guard = None;
        }
        if statement.starts_with("try:") || statement.contains("suppress(") {
            guard = guard.or(Some(indentation));
        }
        end += line.len();
        lines.push((end, guard.is_some()));
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_reads(source: &str, required: &str, optional: &str) {
        let preloads = Preloads::parse(&SitePath::default(), source);
        let found = Vec::from_iter(preloads.required.into_iter().map(|(_, name)| name));
        assert_eq!(found.join(" "), required);
        assert_eq!(Vec::from_iter(preloads.optional).join(" "), optional);
    }

    #[test]
    fn a_list_is_read_however_it_is_written() {
        for source in [
            "initialize_process(preload_shortnames=['a', 'b-c'], check_version='7')",
            "initialize_process(\r\n  preload_shortnames = (\r\n \"a\", # 'x'\r\n \"b-c\"))",
            "rocm_sdk.preload_libraries('a', 'b-c', rtld_global=False)",
            "NAMES: list[str] = ['a', 'b-c']\ninitialize_process(preload_shortnames=NAMES)",
            "NAMES = ('a', 'b-c')\npreload_libraries(*NAMES)",
        ] {
            assert_reads(source, "a b-c", "");
        }
    }

    #[test]
    fn what_may_fail_is_not_required() {
        assert_reads("try:\n  preload_libraries('a')\nexcept: pass", "", "a");
        assert_reads("try:\n  f()\n\nelse:\n  preload_libraries('a')", "a", "");
        assert_reads("find_libraries('a')", "", "a");
        assert_reads("'''Call preload_libraries('a').'''", "", "");
        assert_reads("N = ['a']\nN = ['b']\npreload_libraries(*N)", "", "");
    }
}
