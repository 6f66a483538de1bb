//! Takes the home folder and the user's name out of a report, so that it can be posted.

use std::env;
use std::path::{Path, PathBuf};

use regex::{Captures, Regex, escape};
use serde::Serialize;
use serde_json::{Value, json};

const HOME: &str = "~";
const USER: &str = "<user>";

/// The JSON with `~` for the home folder, and `<user>` for the user's name in any other path.
/// A command for a POSIX shell gets variables instead, so that it still runs.
pub fn masked(report: &impl Serialize) -> Value {
    let mut report = json!(report);
    let home = env::home_dir();
    let real_home = home.as_ref().and_then(|home| home.canonicalize().ok());
    let variables = ["USER", "LOGNAME", "USERNAME"].into_iter();
    let names = variables.filter_map(|name| Some((env::var(name).ok()?, format!("${{{name}}}"))));
    let folders = [(&home, "${HOME##*/}"), (&real_home, USER)].into_iter();
    let folders = folders.filter_map(|(home, in_command)| {
        let name = home.as_ref()?.file_name()?.to_str()?;
        Some((name.to_owned(), in_command.to_owned()))
    });
    let homes = Vec::from_iter([&real_home, &home].into_iter().flatten().cloned());
    Mask::new(&homes, names.chain(folders)).apply(&mut report);
    report
}

struct Mask {
    homes: Vec<Regex>,
    /// Each with what stands for it in a command.
    names: Vec<(Regex, String)>,
    path: Regex,
}

impl Mask {
    fn new(homes: &[PathBuf], names: impl Iterator<Item = (String, String)>) -> Self {
        let homes = homes.iter().filter(|home| home.parent().is_some());
        let names = names.filter(|(name, _)| !name.is_empty());
        Self {
            homes: homes.filter_map(|home| whole_folder(home)).collect(),
            names: names
                .filter_map(|(name, in_command)| Some((whole_name(&name)?, in_command)))
                .collect(),
            path: Regex::new(r#"(^|[\s"'=:(])([~/]|\$HOME/|[A-Za-z]:\\)\S+"#)
                .expect("the pattern is valid"),
        }
    }

    fn apply(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.apply(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.apply(field)),
            _ => {}
        }
    }

    /// Commands stand between backticks. A shell expands nothing between single quotes.
    fn text(&self, text: &str) -> String {
        let parts = text.split('`').enumerate().map(|(index, part)| {
            self.part(part, cfg!(unix) && index % 2 == 1 && !part.contains('\''))
        });
        Vec::from_iter(parts).join("`")
    }

    fn part(&self, text: &str, is_command: bool) -> String {
        let home = if is_command { "$HOME" } else { HOME };
        let homes = self.homes.iter();
        let text = homes.fold(text.to_owned(), |text, regex| replace(&text, regex, home));
        // Only paths are searched, since a user may be called `test` or `rocm`.
        let without_names = |path: &Captures| {
            (self.names.iter()).fold(path[0].to_owned(), |path, (regex, in_command)| {
                replace(&path, regex, if is_command { in_command } else { USER })
            })
        };
        self.path.replace_all(&text, without_names).into_owned()
    }
}

fn whole_folder(home: &Path) -> Option<Regex> {
    let home = escape(home.to_string_lossy().trim_end_matches(['/', '\\']));
    Regex::new(&format!(r"(^|[^\w/]){home}($|[^\w-])")).ok()
}

fn whole_name(name: &str) -> Option<Regex> {
    // `_` counts as a word boundary, except for a user named like part of `_rocm_sdk_core`.
    let mut words = "_rocm_sdk_core_libraries_devel".split('_');
    let edge = match words.any(|word| word == name) {
        true => r"\W",
        false => r"[\W_]",
    };
    Regex::new(&format!("(^|{edge}){}($|{edge})", escape(name))).ok()
}

/// Puts `mask` between the two edges that `regex` captures.
fn replace(text: &str, regex: &Regex, mask: &str) -> String {
    let masked = |edges: &Captures| format!("{}{mask}{}", &edges[1], &edges[2]);
    regex.replace_all(text, masked).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_paths_and_leaves_words_alone() {
        let mask = Mask::new(
            &["/home/test/".into(), "/".into()],
            [("rocm", "${USER}"), ("test", "${HOME##*/}")]
                .map(|(a, b)| (a.into(), b.into()))
                .into_iter(),
        );
        for (text, expected) in [
            ("/home/test", "~"),
            (r"in D:\rocm\venv", r"in D:\<user>\venv"),
            (
                "Cannot read \"/home/test/venv/x\"",
                "Cannot read \"~/venv/x\"",
            ),
            ("/home/test/a:/home/test/b", "~/a:~/b"),
            ("/scratch/test_rocm6", "/scratch/<user>_rocm6"),
            ("/home/tester/a", "/home/tester/a"),
            (
                "`/scratch/rocm/python -f \"/home/test/test a\"` in /home/test",
                "`/scratch/${USER}/python -f \"$HOME/${HOME##*/} a\"` in ~",
            ),
            ("`ls '/a$/rocm'`", "`ls '/a$/<user>'`"),
            (
                "/mnt/home/test/a /tmp/miopen-rocm",
                "/mnt/home/<user>/a /tmp/miopen-<user>",
            ),
            (
                "run rocm-sdk test on /a/_rocm_sdk_core",
                "run rocm-sdk test on /a/_rocm_sdk_core",
            ),
        ] {
            assert_eq!(mask.text(text), expected);
        }
    }
}
