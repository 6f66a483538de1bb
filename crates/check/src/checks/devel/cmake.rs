//! The paths that a CMake package file cannot do without.
//!
//! This is no interpreter. It follows the few commands that `install(EXPORT)` and
//! `configure_package_config_file` write, and only outside any condition, loop or function.

use std::collections::BTreeMap;

use rocwheel_base::paths::{self, SitePath};

use super::{Need, SITE, Variables};

const BLOCKS: [&str; 5] = ["if", "foreach", "while", "macro", "function"];
/// The starts of the names of target properties that hold paths.
const PROPERTIES: [&str; 6] = [
    "IMPORTED_LOCATION",
    "IMPORTED_IMPLIB",
    "INTERFACE_INCLUDE_DIRECTORIES",
    "INTERFACE_SYSTEM_INCLUDE_DIRECTORIES",
    "INTERFACE_LINK_DIRECTORIES",
    "INTERFACE_LINK_LIBRARIES",
];
const IMPORT_PREFIX: &str = "_IMPORT_PREFIX";

pub(super) fn needs(path: &SitePath, texts: &BTreeMap<SitePath, String>) -> Vec<Need> {
    let mut variables = Variables::default();
    // `X-release.cmake` is included by `X.cmake`, which works out the prefix.
    let parent = path
        .rsplit_once('-')
        .map(|(stem, _)| SitePath::new(format!("{stem}.cmake")));
    if let Some((parent, text)) = parent.and_then(|parent| texts.get_key_value(&parent)) {
        let mut inherited = Variables::default();
        run(parent, text, &mut inherited);
        variables.set(IMPORT_PREFIX, inherited.0.remove(IMPORT_PREFIX));
    }
    let paths = run(path, &texts[path], &mut variables);
    paths.into_iter().map(|path| vec![path]).collect()
}

fn run(path: &str, text: &str, variables: &mut Variables) -> Vec<String> {
    variables.set("CMAKE_CURRENT_LIST_FILE", Some(format!("{SITE}{path}")));
    variables.set(
        "CMAKE_CURRENT_LIST_DIR",
        Some(format!("{SITE}{}", paths::parent(path))),
    );
    let mut named = Vec::new();
    let mut depth = 0usize;
    for (command, arguments) in commands(text) {
        if BLOCKS.contains(&&*command) {
            depth += 1;
        } else if command
            .strip_prefix("end")
            .is_some_and(|block| BLOCKS.contains(&block))
        {
            depth = depth.saturating_sub(1);
        }
        match (&*command, &arguments[..]) {
            // A choice that we cannot follow, unless it is CMake's own for /usr and for /.
            ("set", [name, ..])
                if depth > 0 && !name.ends_with("_PREFIX") && *name != "PACKAGE_PREFIX_DIR" =>
            {
                variables.set(name, None);
            }
            _ if depth > 0 => {}
            ("set", [name, value]) => variables.set(name, variables.expand(value)),
            ("set_and_check", [name, value]) => {
                named.extend(variables.expand(value));
                variables.set(name, variables.expand(value));
            }
            ("get_filename_component", [name, value, mode]) => {
                let value = variables.expand(value).and_then(|value| match *mode {
                    "PATH" | "DIRECTORY" => Some(format!("{value}/..")),
                    "ABSOLUTE" | "REALPATH" => Some(value),
                    _ => None,
                });
                variables.set(name, value);
            }
            ("include", [file]) => named.extend(variables.expand(file)),
            ("set_target_properties", _) => {
                let holds_paths =
                    |pair: &&[&str]| PROPERTIES.iter().any(|name| pair[0].starts_with(name));
                let lists = arguments.windows(2).filter(holds_paths).map(|pair| pair[1]);
                let items = lists
                    .flat_map(|list| list.split(';'))
                    .filter(|item| !item.contains(['<', '>']));
                named.extend(items.filter_map(|item| variables.expand(item)));
            }
            _ => {}
        }
    }
    named
}

/// Each command in lower case, with its arguments.
fn commands(text: &str) -> Vec<(String, Vec<&str>)> {
    let mut commands: Vec<(String, Vec<&str>)> = Vec::new();
    let (mut rest, mut name, mut depth) = (text.trim_start_matches('\u{feff}'), "", 0usize);
    loop {
        rest = rest.trim_start();
        let until = |text: &str, end: &str| text.find(end).map_or(text.len(), |at| at + end.len());
        let (word, len) = match rest.as_bytes() {
            [] => return commands,
            [b'#', b'[', b'[', ..] => (None, until(rest, "]]")),
            [b'#', b'[', b'=', ..] => (None, until(rest, "=]")),
            [b'#', ..] => (None, until(rest, "\n")),
            [b'(', ..] => {
                if depth == 0 {
                    commands.push((name.to_lowercase(), Vec::new()));
                }
                depth += 1;
                (None, 1)
            }
            [b')', ..] => {
                depth = depth.saturating_sub(1);
                (None, 1)
            }
            [b'"', inner @ ..] => {
                let mut is_escaped = false;
                let end = inner.iter().position(|&byte| {
                    let is_end = byte == b'"' && !is_escaped;
                    is_escaped = byte == b'\\' && !is_escaped;
                    is_end
                });
                let end = 1 + end.unwrap_or(inner.len());
                (Some(&rest[1..end]), rest.len().min(end + 1))
            }
            _ => {
                let end = rest.find(|c: char| c.is_whitespace() || "()".contains(c));
                let end = end.unwrap_or(rest.len());
                (Some(&rest[..end]), end)
            }
        };
        match (word, commands.last_mut()) {
            (Some(word), Some((_, arguments))) if depth > 0 => arguments.push(word),
            (Some(word), _) => name = word,
            (None, _) => {}
        }
        rest = &rest[len..];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_is_read_to_its_end() {
        let mut rng = fastrand::Rng::with_seed(7);
        let words = [
            "set", "if", "endif", "(", ")", "\"", "\\", "#", "[[", "]]", "${a}", "${", "a", "é",
            " ", "\n",
        ];
        for _ in 0..2000 {
            let text: String = (0..30).map(|_| words[rng.usize(..words.len())]).collect();
            run("root/a.cmake", &text, &mut Variables::default());
        }
    }

    #[test]
    fn reads_commands_over_lines_and_around_comments() {
        let text = "# no(x)\r\nSET (a \"b \\\" c\" # d\n e)\n#[[ no(y) ]] if((f))";
        let expected = [
            ("set".to_owned(), vec!["a", "b \\\" c", "e"]),
            ("if".to_owned(), vec!["f"]),
        ];
        assert_eq!(commands(text), expected);
    }
}
