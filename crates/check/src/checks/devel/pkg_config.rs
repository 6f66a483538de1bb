//! The paths that a pkg-config file gives to the compiler and the linker.

use rocwheel_base::paths;

use super::{Need, SITE, Variables};

pub(super) fn needs(path: &str, text: &str) -> Vec<Need> {
    let mut variables = Variables::default();
    variables.set("pcfiledir", Some(format!("{SITE}{}", paths::parent(path))));
    let mut needs = Vec::new();
    for line in text.trim_start_matches('\u{feff}').lines() {
        let line = line.split('#').next().unwrap_or_default();
        let Some(at) = line.find([':', '=']) else {
            continue;
        };
        let (key, value) = (line[..at].trim(), variables.expand(line[at + 1..].trim()));
        if line[at..].starts_with('=') {
            variables.set(key, value);
        } else if ["libs", "cflags"].contains(&&*key.to_lowercase()) {
            needs.extend(needs_of(&value.unwrap_or_default().replace('"', "")));
        }
    }
    needs
}

fn needs_of(flags: &str) -> Vec<Need> {
    let given = |flag| {
        flags
            .split_whitespace()
            .filter_map(move |word| word.strip_prefix(flag))
    };
    let folders = given("-I").chain(given("-L"));
    let mut needs: Vec<_> = folders.map(|folder| vec![folder.to_owned()]).collect();
    // The first library is the package's own. Later ones may be the system's.
    if let Some(name) = given("-l").next() {
        let names = [
            format!("lib{name}.so"),
            format!("lib{name}.a"),
            format!("{name}.lib"),
            format!("lib{name}.dll.a"),
        ];
        let ours = given("-L").filter(|folder| folder.starts_with(SITE));
        let files =
            ours.flat_map(|folder| names.iter().map(move |name| format!("{folder}/{name}")));
        needs.push(files.collect());
    }
    needs.retain(|need| !need.is_empty());
    needs
}
