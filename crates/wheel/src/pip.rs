//! The pip commands that remedies give.
//!
//! ROCm's names belong to strangers on PyPI, so a command that installs always says where from.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};

use pep440_rs::Version;
use percent_encoding::percent_decode_str;
use rocwheel_model::layout::Role;
use rocwheel_model::names;
use serde::Deserialize;

use crate::environment::Distribution;

/// Left as it is, this names no index, so nothing is installed.
const PLACEHOLDER: &str = "--index-url INDEX";
const PLACEHOLDER_MEANING: &str = "INDEX is the index that these wheels came from; if that was a \
    folder, give `--no-index --find-links FOLDER` instead.";

/// Writes commands for one environment, for the installer that put ROCm there.
#[derive(Debug, Clone)]
pub struct Pip {
    /// The command, up to `install` or `uninstall`.
    program: String,
    /// uv takes the environment after that word.
    uv_flags: Option<String>,
    is_prerelease: bool,
    /// The flags that name where the wheels came from, if the installer recorded it.
    source: Option<String>,
}

/// What is to be done to an environment, in this order.
#[derive(Debug, Default)]
pub struct Change {
    /// Names.
    pub uninstall: Vec<String>,
    /// Requirements that replace what is installed, whatever its version.
    pub reinstall: Vec<String>,
    /// Requirements that bring what they depend on.
    pub install: Vec<String>,
}

impl Pip {
    /// `installed` is everything in the environment, whose ROCm wheels are in `site`.
    pub fn of(site: &Path, installed: &[Distribution]) -> Self {
        let rocm = installed.iter().filter(|each| names::is_rocm(&each.name));
        let leader = rocm.min_by_key(|each| {
            let is_selector = names::same(&each.name, names::SELECTOR);
            (!is_selector, names::role(&each.name) != Role::Core)
        });
        let installer = leader.and_then(|each| note_of(each, "INSTALLER"));
        let is_uv = installer.is_some_and(|installer| installer.trim() == "uv");
        let has_pip = installed.iter().any(|each| each.name == "pip");
        let python = python_of(site).map(|python| quoted(python.display()));
        // A user's own folder, or Debian's, is named for a Python that lies elsewhere.
        let named = versioned_name(site);
        let version = leader.and_then(|each| each.version.parse::<Version>().ok());
        Self {
            program: match (&python, &named) {
                _ if is_uv => "uv pip".to_owned(),
                (Some(python), _) if !has_pip => format!("pip --python {python}"),
                // PowerShell takes a line that starts with a quote for a string.
                (Some(python), _) if cfg!(windows) && python.starts_with('"') => {
                    format!("& {python} -m pip")
                }
                (Some(python), _) | (_, Some(python)) => format!("{python} -m pip"),
                (None, None) => "pip".to_owned(),
            },
            uv_flags: is_uv.then(|| match (python, named) {
                (Some(python), _) => format!(" --python {python}"),
                (_, Some(python)) => format!(" --system --python {python}"),
                (None, None) => format!(" --target {}", quoted(site.display())),
            }),
            is_prerelease: version.is_some_and(|version| version.any_prerelease()),
            source: leader.and_then(source_of),
        }
    }

    /// The remedy that installs these requirements.
    pub fn install(&self, requirements: impl IntoIterator<Item = String>) -> String {
        self.remedy(&Change {
            install: requirements.into_iter().collect(),
            ..Change::default()
        })
    }

    /// The remedy that replaces these wheels' files.
    pub fn reinstall(&self, requirements: impl IntoIterator<Item = String>) -> String {
        self.remedy(&Change {
            reinstall: requirements.into_iter().collect(),
            ..Change::default()
        })
    }

    /// The commands that move to the newest release of another index. Nothing is removed unless
    /// that could be installed.
    pub fn switch_to(&self, index: &str, requirement: String, obsolete: &[String]) -> String {
        let flags = format!("--force-reinstall --upgrade --pre --index-url {index}");
        let install = self.command("install", &flags, &[requirement]);
        match obsolete {
            [] => install,
            _ => format!(
                "{install}, then {}",
                self.command("uninstall", self.yes(), obsolete)
            ),
        }
    }

    fn yes(&self) -> &'static str {
        if self.uv_flags.is_some() { "" } else { "--yes" }
    }

    /// Whole sentences: "Run `…`, then `…`."
    pub fn remedy(&self, change: &Change) -> String {
        let source = self.source.as_deref().unwrap_or(PLACEHOLDER);
        let (afresh, pre) = match self.uv_flags {
            // uv links files from its cache, so that may hold the same damage.
            Some(_) => (" --no-cache --link-mode copy", self.is_prerelease),
            None => ("", false),
        };
        let reinstall = format!("--force-reinstall --no-deps{afresh} {source}");
        let install = format!("{}{source}", if pre { "--pre " } else { "" });
        let steps = [
            ("uninstall", self.yes(), &change.uninstall),
            ("install", &reinstall, &change.reinstall),
            ("install", &install, &change.install),
        ];
        let steps = steps.iter().filter(|(.., wheels)| !wheels.is_empty());
        let commands = steps.map(|(verb, flags, wheels)| self.command(verb, flags, wheels));
        let commands = Vec::from_iter(commands).join(", then ");
        match commands.contains(PLACEHOLDER) {
            true => format!("Run {commands}. {PLACEHOLDER_MEANING}"),
            false => format!("Run {commands}."),
        }
    }

    fn command(&self, verb: &str, flags: &str, wheels: &[String]) -> String {
        let environment = self.uv_flags.as_deref().unwrap_or_default();
        let start = format!("{} {verb}{environment} {flags}", self.program);
        let wheels = wheels.iter().map(|wheel| format!(" \"{wheel}\""));
        format!("`{}{}`", start.trim_end(), String::from_iter(wheels))
    }
}

/// A word that a shell takes as it is.
pub fn quoted(word: impl Display) -> String {
    let word = word.to_string();
    let is_plain = |c: char| c.is_alphanumeric() || "/:._-+,@%=".contains(c);
    match word
        .chars()
        .find(|&c| !is_plain(c) && !std::path::is_separator(c))
    {
        None => word,
        Some(_) if cfg!(unix) && word.contains(['$', '`', '"', '\\', '!']) => {
            format!("'{}'", word.replace('\'', r"'\''"))
        }
        Some(_) => format!("\"{word}\""),
    }
}

/// The Python that has this folder as its own site-packages.
fn python_of(site: &Path) -> Option<PathBuf> {
    let site = std::path::absolute(site).ok()?;
    let pythons = match versioned_name(&site) {
        Some(name) => {
            let root = site.ancestors().nth(3)?;
            // Outside a virtual environment, `python` may be another version.
            let plain = root.join("pyvenv.cfg").exists().then_some("python");
            let names = plain.into_iter().chain([&*name]);
            Vec::from_iter(names.map(|name| root.join("bin").join(name)))
        }
        None if site.ends_with("Lib/site-packages") => {
            let root = site.ancestors().nth(2)?;
            vec![
                root.join("Scripts").join("python.exe"),
                root.join("python.exe"),
            ]
        }
        None => Vec::new(),
    };
    pythons.into_iter().find(|python| python.exists())
}

/// `python3.12`, for `lib/python3.12/site-packages`.
fn versioned_name(site: &Path) -> Option<String> {
    let name = site.parent()?.file_name()?.to_str()?;
    name.starts_with("python3").then(|| name.to_owned())
}

fn note_of(distribution: &Distribution, file: &str) -> Option<String> {
    fs::read_to_string(distribution.dist_info.join(file)).ok()
}

/// Installers record the address only of a wheel that they were given by its address (PEP 610).
fn source_of(distribution: &Distribution) -> Option<String> {
    #[derive(Deserialize)]
    struct DirectUrl {
        url: String,
    }
    let recorded = note_of(distribution, "direct_url.json")?;
    let DirectUrl { url } = serde_json::from_str(&recorded).ok()?;
    let (folder, _) = url.rsplit_once('/')?;
    let (index, project) = folder.rsplit_once('/')?;
    let on_disk = |url: &str| {
        let path = percent_decode_str(url.strip_prefix("file://")?).decode_utf8_lossy();
        // A drive letter follows a third slash.
        Some(PathBuf::from(path.get(usize::from(cfg!(windows))..)?))
    };
    let core = names::distribution(Role::Core, None);
    let has_core = |folder: &Path| {
        let start = format!("{}-{}-", names::escaped(&core), distribution.version);
        let mut files = fs::read_dir(folder).into_iter().flatten().flatten();
        files.any(|file| file.file_name().to_string_lossy().starts_with(&start))
    };
    if let Some(folder) = on_disk(folder).filter(|folder| has_core(folder)) {
        return Some(format!(
            "--no-index --find-links {}",
            quoted(folder.display())
        ));
    }
    // `rocwheel index` keeps each project's files in a folder of its name.
    let is_whole = on_disk(index).is_none_or(|index| has_core(&index.join(&core)));
    (project == names::normalized(&distribution.name) && is_whole)
        .then(|| format!("--index-url {}", quoted(index)))
}
