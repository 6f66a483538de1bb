//! Takes the home folder and the user's name out of a report, so that it can be posted.

use std::env;
use std::path::PathBuf;

use regex::{Captures, Regex, escape};
use serde::Serialize;
use serde_json::{Value, json};

/// The JSON with `~` for the home folder, and `<user>` for the user's name in any other path.
pub fn masked(report: &impl Serialize) -> Value {
    let mut report = json!(report);
    let home = env::home_dir();
    let homes = [
        home.as_ref().and_then(|home| home.canonicalize().ok()),
        home,
    ];
    let homes: Vec<PathBuf> = homes.into_iter().flatten().collect();
    let names = ["USER", "LOGNAME", "USERNAME"]
        .into_iter()
        .flat_map(env::var);
    Mask::new(&homes, names).apply(&mut report);
    report
}

struct Mask {
    homes: Vec<Regex>,
    names: Vec<Regex>,
    path: Regex,
}

impl Mask {
    fn new(homes: &[PathBuf], names: impl Iterator<Item = String>) -> Self {
        let regex = |pattern: String| Regex::new(&pattern).ok();
        let homes = homes.iter().filter(|home| home.parent().is_some());
        let whole_folder = |home: &PathBuf| {
            let home = escape(home.to_string_lossy().trim_end_matches(['/', '\\']));
            regex(format!(r"(^|[^\w/]){home}($|[^\w-])"))
        };
        let folder_names = homes
            .clone()
            .filter_map(|home| Some(home.file_name()?.to_str()?.to_owned()));
        let names = names.chain(folder_names).filter(|name| !name.is_empty());
        Self {
            homes: homes.filter_map(whole_folder).collect(),
            names: names
                .filter_map(|name| {
                    // `_` counts as a word boundary, except for a user named like part of `_rocm_sdk_core`.
                    let is_ours = "_rocm_sdk_core_libraries_devel"
                        .split('_')
                        .any(|word| word == name);
                    let edge = if is_ours { r"\W" } else { r"[\W_]" };
                    regex(format!("(^|{edge}){}($|{edge})", escape(&name)))
                })
                .collect(),
            path: Regex::new(r#"(^|[\s"'=:(])([~/]|[A-Za-z]:\\)\S+"#)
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

    fn text(&self, text: &str) -> String {
        let replace =
            |with| move |text: String, regex: &Regex| regex.replace_all(&text, with).into_owned();
        let text = self
            .homes
            .iter()
            .fold(text.to_owned(), replace("${1}~${2}"));
        // Only paths are searched, since a user may be called `test` or `rocm`.
        let without_names = |path: &Captures| {
            self.names
                .iter()
                .fold(path[0].to_owned(), replace("${1}<user>${2}"))
        };
        self.path.replace_all(&text, without_names).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_paths_and_leaves_words_alone() {
        let mask = Mask::new(
            &["/home/test/".into(), "/".into()],
            ["rocm".to_owned()].into_iter(),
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
