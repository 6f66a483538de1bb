//! The libraries that a guest's Python asks `rocm_sdk` for, read from its source without running it.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use rocwheel_base::paths::SitePath;
use rocwheel_base::read::ReadAt;

/// Only generated tables are larger.
const MAX_SOURCE: u64 = 4 << 20;
/// ROCm has some forty libraries.
const MAX_NAMES: usize = 200;
const MAX_LIST: usize = 4096;

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

static PROSE: LazyLock<Regex> = LazyLock::new(|| regex(r#"(?s)""".*?"""|'''.*?'''|#[^\n]*"#));
static STRING: LazyLock<Regex> = LazyLock::new(|| regex(r#"["']([\w-]+)["']"#));
static LIST: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?m)^[ \t]*(\w+)[ \t]*(?::[^=\n]*)?=[ \t]*[\[(]([^\])]*)"));
static LOADING_BY_HAND: LazyLock<Regex> =
    LazyLock::new(|| regex(r"CDLL|WinDLL|LoadLibrary|add_dll_directory"));
static CATCHES_LACK: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^except(\s*:|.*\b((Base)?Exception|OSError|FileNotFoundError)\b)"));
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
        let (guarded, lists) = (guarded_ranges(&source), constant_lists(&source));
        let loads_by_hand = LOADING_BY_HAND.is_match(&source);
        let mut preloads = Self::default();
        for request in REQUEST.captures_iter(&source) {
            let only_finds = request["verb"].starts_with("find");
            let names = match request.name("variable").map(|name| name.as_str()) {
                _ if only_finds && !loads_by_hand => continue,
                Some("None") => continue,
                Some(variable) => {
                    preloads.is_open = true;
                    lists.get(variable).copied().flatten().unwrap_or_default()
                }
                None => &request["names"],
            };
            let names = STRING.captures_iter(names).map(|name| name[1].to_owned());
            let names = names.take(MAX_NAMES.saturating_sub(preloads.required.len()));
            let start = request.get_match().start();
            let next = guarded.partition_point(|range| range.end <= start);
            if only_finds || guarded.get(next).is_some_and(|own| own.contains(&start)) {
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

/// The items of each list that a variable is set to; `None` if it is set more than once.
fn constant_lists(source: &str) -> HashMap<&str, Option<&str>> {
    let mut lists = HashMap::new();
    for assignment in LIST.captures_iter(source) {
        let (_, [variable, items]) = assignment.extract();
        let entry = lists.entry(variable).and_modify(|list| *list = None);
        entry.or_insert(Some(items).filter(|items| items.len() < MAX_LIST));
    }
    lists
}

/// The parts of the source, in order, in which the lack of a library raises no exception.
fn guarded_ranges(source: &str) -> Vec<Range<usize>> {
    let mut ranges: Vec<Range<usize>> = Vec::new();
    // Each open `try`: its indentation, its start and, once known, the end of its body.
    let mut open: Vec<(usize, usize, Option<usize>)> = Vec::new();
    let mut start = 0;
    for line in source.split_inclusive('\n') {
        let statement = line.trim_start();
        let indentation = line.len() - statement.len();
        let is_handler = statement.starts_with("except");
        if !statement.is_empty() {
            open.retain(|&(own, ..)| own < indentation || (own == indentation && is_handler));
        }
        match open.last_mut() {
            Some((_, from, end)) if is_handler => {
                let body = *from..*end.get_or_insert(start);
                if CATCHES_LACK.is_match(statement) {
                    ranges.truncate(ranges.partition_point(|inner| inner.start < body.start));
                    ranges.push(body);
                }
            }
            _ if statement.starts_with("try:") => open.push((indentation, start, None)),
            _ => {}
        }
        start += line.len();
    }
    ranges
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
        assert_reads(
            "try:\n  f()\n\nexcept: 0\nelse:\n  preload_libraries('a')",
            "a",
            "",
        );
        assert_reads(
            "try:\n  preload_libraries('a')\nexcept ImportError: 0",
            "a",
            "",
        );
        assert_reads(
            "try:\n try:\n  preload_libraries('a')\n except E: 0\nexcept OSError: 0",
            "",
            "a",
        );
        assert_reads("CDLL(find_libraries('a')[0])", "", "a");
        assert_reads("find_libraries('a')", "", "");
        assert_reads("'''Call preload_libraries('a').'''", "", "");
        assert_reads("N = ['a']\nN = ['b']\npreload_libraries(*N)", "", "");
    }
}
