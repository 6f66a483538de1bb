//! Keeps CMake packages, pkg-config files and scripts working after the files that they name move.
//!
//! Two things move: folders such as `lib/x86_64-linux-gnu` become `lib`, and the prefix as a whole
//! ends up in site-packages. The checks read the result, and warn of any path that is still wrong.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::{Captures, Regex};
use rocwheel_base::content::Content;
use rocwheel_base::error::Result;
use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::paths::{self, PrefixPath};
use rocwheel_base::read::ReadAt;
use rocwheel_model::layout::{Claim, Layout};

use super::assign::{Overlay, overlay};
use super::{Catalog, PlannedFile};
use crate::input::{Entry, Layer};

const MAX_SIZE: u64 = 1 << 20;
/// The characters of a path in these files.
const PATH: &str = r"[\w.+/-]";

/// Matches a line that says where the package itself is: one that sets its prefix, a target's
/// property, or any of pkg-config's.
static DESCRIBES_PACKAGE: LazyLock<Regex> = LazyLock::new(|| {
    let line = r"^\s*set\s*\(\s*\w*PREFIX(?:_DIR)?\s|^\s*(?:INTERFACE|IMPORTED)_|^[\w.]+[=:]";
    Regex::new(line).expect("it is valid")
});

pub(super) struct Relocator<'a> {
    catalog: &'a Catalog<'a>,
    /// What some wheel takes.
    packed: Overlay<'a>,
    rewriters: Vec<Rewriter<'a>>,
}

impl<'a> Relocator<'a> {
    pub fn new(catalog: &'a Catalog) -> Self {
        let packed = (catalog.entries.iter()).filter(|(_, claim)| matches!(claim, Claim::Wheel(_)));
        let rewriters = catalog
            .layers
            .iter()
            .map(|layer| Rewriter::new(layer, catalog.layout));
        Self {
            catalog,
            packed: overlay(packed.map(|(entry, _)| entry)),
            rewriters: rewriters.collect(),
        }
    }

    pub fn apply(
        &self,
        entry: &Entry,
        file: &mut PlannedFile,
        findings: &mut Vec<Finding>,
    ) -> Result<()> {
        let own_folder = match entry.path.rsplit('.').next() {
            Some("cmake") => Some("${CMAKE_CURRENT_LIST_DIR}"),
            Some("pc") => Some("${pcfiledir}"),
            _ if file.is_script(&entry.path) => None,
            _ => return Ok(()),
        };
        if self.catalog.layout.opaque.matches(&entry.path) {
            return Ok(());
        }
        let rewriter = &self.rewriters[entry.layer];
        if file.content.size() > MAX_SIZE {
            let cause = "it is over the limit of 1 MiB, so any paths in it to folders that move are left as they are";
            let finding =
                Code::CannotEdit.at(entry.origin.display(), cause, "Correct them by hand.");
            findings.extend(rewriter.moved.is_some().then(|| finding.as_warning()));
            return Ok(());
        }
        let bytes = file.content.parse(|data| data.peek(0, MAX_SIZE))?;
        let Ok(original) = String::from_utf8(bytes) else {
            return Ok(());
        };
        let folder = paths::parent(&entry.path);
        let mut text = original.clone();
        if let Some(own_folder) = own_folder {
            if let Some(old_path) = &entry.moved_from {
                text = rewriter.correct_upward_paths(&text, paths::parent(old_path), folder);
            }
            let lines = text.split_inclusive('\n').map(|line| {
                rewriter.make_relative(line, |path| {
                    let path = &PrefixPath::new(path);
                    let is_packed =
                        self.packed.contains_key(path) || path.is_folder_in(&self.packed);
                    // Elsewhere, /usr/include is where the system's own headers are looked for.
                    let is_ours = DESCRIBES_PACKAGE.is_match(line)
                        || self.catalog.layout.projects.is_rocms(path);
                    (is_packed && is_ours)
                        .then(|| format!("{own_folder}/{}", paths::relative(folder, path)))
                })
            });
            text = lines.collect();
        }
        text = rewriter.rename_folders(&text);
        if text != original {
            file.content
                .replace(0, file.content.size(), &Content::literal(text));
        }
        Ok(())
    }
}

/// The edits for one input.
struct Rewriter<'a> {
    layout: &'a Layout,
    /// Matches a moved folder where it follows the prefix.
    moved: Option<Regex>,
    /// Matches an absolute path into the input.
    absolute: Option<Regex>,
}

impl<'a> Rewriter<'a> {
    fn new(layer: &Layer, layout: &'a Layout) -> Self {
        let any_of = |texts: Vec<&String>| {
            let escaped: Vec<_> = texts.into_iter().map(|text| regex::escape(text)).collect();
            (!escaped.is_empty()).then(|| escaped.join("|"))
        };
        let compile =
            |pattern: String| Regex::new(&pattern).expect("its variable parts are escaped");
        // `${CUDA_ROOT}/lib64` is another prefix's folder.
        let prefix = r#"\$\{?(?i-u:\w*(?:prefix|rocm|hip)\w*)\}?"?/|\.\./|["']"#;
        Self {
            layout,
            moved: any_of(layer.moved_folders.iter().collect())
                .map(|folders| compile(format!(r"({prefix})({folders})([^\w.+-]|$)"))),
            absolute: any_of(layer.locations.iter().rev().collect())
                .map(|roots| compile(format!(r#"(^|[\s"=;(]|-[IL])(?:{roots})({PATH}*)"#))),
        }
    }

    fn rename_folders(&self, text: &str) -> String {
        let rename = |found: &Captures| {
            // By itself, "lib64" may be a folder of any prefix, and often one of several to try.
            if !found[1].ends_with('/') && !found[2].contains('/') {
                return found[0].to_owned();
            }
            let folder = self.layout.moved(&format!("{}/", &found[2]));
            format!("{}{}{}", &found[1], folder.trim_end_matches('/'), &found[3])
        };
        (self.moved.as_ref()).map_or(text.into(), |moved| moved.replace_all(text, rename).into())
    }

    /// `spell` gives the relative form of a path in the prefix, if it should have one.
    fn make_relative(&self, text: &str, spell: impl Fn(&str) -> Option<String>) -> String {
        let replace = |found: &Captures| {
            let rest = Some(&found[2]).filter(|rest| rest.is_empty() || rest.starts_with('/'));
            let path = rest.and_then(|rest| paths::resolve("", rest));
            let relative = path.and_then(|path| spell(&self.new_place(&path)));
            relative.map_or(found[0].to_owned(), |relative| {
                format!("{}{}", &found[1], relative.trim_end_matches('/'))
            })
        };
        (self.absolute.as_ref()).map_or(text.into(), |absolute| {
            absolute.replace_all(text, replace).into()
        })
    }

    /// Corrects the `..` paths in a file that has moved from the folder `old` to `new`.
    fn correct_upward_paths(&self, text: &str, old: &str, new: &str) -> String {
        static UPWARD_PATH: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(&format!(r"\$\{{(\w+)\}}/(\.\.{PATH}*)")).expect("it is valid")
        });
        let own_folder = names_of_own_folder(text);
        let text = UPWARD_PATH.replace_all(text, |found: &Captures| {
            match paths::resolve(old, &found[2]).filter(|_| own_folder.contains(&found[1])) {
                Some(target) => {
                    let relative_path = paths::relative(new, &self.new_place(&target));
                    let slash = if found[2].ends_with('/') { "/" } else { "" };
                    format!("${{{}}}/{relative_path}{slash}", &found[1])
                }
                None => found[0].to_owned(),
            }
        });
        let depth = |folder: &str| folder.split('/').count();
        drop_steps(&text, depth(old), depth(old).saturating_sub(depth(new)))
    }

    /// Where a file or a folder of the input ends up.
    fn new_place(&self, path: &str) -> String {
        self.layout
            .moved(&format!("{path}/"))
            .trim_matches('/')
            .to_owned()
    }
}

/// Matches a command that sets one variable from another: those two, and the mode.
static DERIVATION: LazyLock<Regex> = LazyLock::new(|| {
    let command =
        r#"(?m)^[ \t]*get_filename_component\s*\(\s*(\w+)\s+"?\$\{(\w+)\}"?\s+(\w+)\s*\)"#;
    Regex::new(command).expect("it is valid")
});

fn takes_parent(mode: &str) -> bool {
    matches!(mode, "PATH" | "DIRECTORY")
}

/// The variables that end up holding the folder of the file itself.
fn names_of_own_folder(text: &str) -> HashSet<&str> {
    let mut files = HashSet::from(["CMAKE_CURRENT_LIST_FILE"]);
    let mut folders = HashSet::from(["CMAKE_CURRENT_LIST_DIR", "pcfiledir"]);
    for (_, [name, source, mode]) in DERIVATION.captures_iter(text).map(|found| found.extract()) {
        let (is_file, is_folder) = (files.contains(source), folders.contains(source));
        if is_file && !takes_parent(mode) {
            files.insert(name);
        } else if is_file || (is_folder && !takes_parent(mode)) {
            folders.insert(name);
        } else {
            folders.remove(name);
        }
    }
    folders
}

/// `install(EXPORT)` reaches the prefix by taking a variable's parent once for each folder. This
/// drops `surplus` such lines for each variable that climbs all of `depth`.
fn drop_steps(text: &str, depth: usize, surplus: usize) -> String {
    let mut steps = HashMap::<&str, usize>::new();
    let lines = text.split_inclusive('\n').filter(|line| {
        match DERIVATION.captures(line).map(|found| found.extract().1) {
            Some([name, source, mode]) if name == source && takes_parent(mode) => {
                let taken = steps.entry(name).or_default();
                *taken += 1;
                !(depth - surplus < *taken && *taken <= depth)
            }
            _ => true,
        }
    });
    lines.collect()
}
