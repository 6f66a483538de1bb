//! One layout file, and how a chain of them becomes a [`Layout`].

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

use rocwheel_base::error::{Error, Result};
use rocwheel_base::finding::Waiver;
use rocwheel_base::text;
use rocwheel_binary::device::{Gpu, GpuTable};
use serde::Deserialize;
use toml::Spanned;

use super::{
    Compiler, FamilyName, Folder, GpuName, Layout, Library, Os, PathPatterns, Pattern, Patterns,
    Platform, Projects, Role, Rule, Windows,
};

const SCHEMA: u32 = 1;
const MAX_EXTENDS_DEPTH: usize = 8;
const REMEDY: &str = "Correct that line; docs/layouts.md describes every key.";

/// Facts that hold whichever file rules are used.
const FOUNDATION: [&str; 5] = [
    GpuTable::SOURCE,
    include_str!("../../../../layouts/libraries.toml"),
    include_str!("../../../../layouts/manylinux.toml"),
    include_str!("../../../../layouts/projects.toml"),
    include_str!("../../../../layouts/win32.toml"),
];
const DEFAULT: &str = "linux";
/// The first is only a base for the others.
const BUILTIN: [(&str, &str); 4] = [
    (
        "artifacts",
        include_str!("../../../../layouts/artifacts.toml"),
    ),
    ("linux", include_str!("../../../../layouts/linux.toml")),
    ("windows", include_str!("../../../../layouts/windows.toml")),
    (
        "windows-driver",
        include_str!("../../../../layouts/windows-driver.toml"),
    ),
];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Document {
    #[serde(rename = "schema")]
    _schema: Option<u32>,
    extends: Option<Spanned<String>>,
    os: Option<Os>,
    gpus: BTreeMap<GpuName, Gpu>,
    generic_targets: BTreeMap<String, u8>,
    families: BTreeMap<FamilyName, Spanned<Vec<GpuName>>>,
    libraries: BTreeMap<String, Spanned<Library>>,
    platform: Platform,
    windows: Windows,
    projects: Projects,
    compiler: Compiler,
    new_artifacts_like: BTreeMap<Role, String>,
    rules: Vec<Spanned<Rule>>,
    allow: Vec<Waiver>,
    library_dirs: Vec<Folder>,
    vendor_dir: Option<Folder>,
    #[serde(rename = "move")]
    moves: BTreeMap<Folder, Folder>,
    every_gpu: PathPatterns,
    licenses: PathPatterns,
    opaque: PathPatterns,
    aliases: PathPatterns,
    plugins: PathPatterns,
    python_extensions: PathPatterns,
    optional_opens: Patterns,
    tools: PathPatterns,
    information_tools: PathPatterns,
    side_tools: PathPatterns,
    tool_arguments: BTreeMap<String, Vec<String>>,
    runtime: Vec<Pattern>,
    pytorch_preloads: Vec<String>,
    profiler_python_path: Vec<Folder>,
}

/// Read on its own first, so that a newer layout is refused for its version and not for a key.
#[derive(Deserialize)]
struct Versioned {
    schema: Option<Spanned<u32>>,
}

struct File<'a> {
    /// `None` for a built-in layout.
    path: Option<&'a Path>,
    text: &'a str,
}

impl File<'_> {
    fn place(&self, offset: usize) -> String {
        let line = 1 + self
            .text
            .bytes()
            .take(offset)
            .filter(|&b| b == b'\n')
            .count();
        format!(
            "{}:{line}",
            self.path.unwrap_or(Path::new("built-in layout")).display()
        )
    }

    fn parse<T: serde::de::DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(self.text).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            Error::new(self.place(offset), error.message(), REMEDY)
        })
    }
}

fn builtin_text(name: &str) -> Option<&'static str> {
    let mut builtin = BUILTIN.iter();
    builtin.find_map(|(known, text)| known.eq_ignore_ascii_case(name.trim()).then_some(*text))
}

fn not_found(place: &str, name: &str) -> Error {
    let names = text::list(BUILTIN.iter().skip(1).map(|(name, _)| name));
    let cause = format!("{name} is neither a built-in layout nor a file");
    Error::new(
        place,
        cause,
        format!("Name a TOML file, or one of: {names}."),
    )
}

impl Layout {
    pub fn builtin() -> Self {
        Self::load(None).expect("the built-in layouts are valid")
    }

    /// Loads a built-in layout by name, or a file.
    pub fn load(name: Option<&str>) -> Result<Self> {
        let mut layout = Self::default();
        for text in FOUNDATION {
            layout.add(&File { path: None, text }, 0)?;
        }
        layout.add_named(name.unwrap_or(DEFAULT), Path::new(""), "--layout", 0)?;
        Ok(layout)
    }

    /// This layout if it is for `os`. Otherwise the built-in one that is, with all that this one
    /// has learned.
    pub fn on(&self, os: Os) -> Cow<'_, Self> {
        if os == self.os {
            return Cow::Borrowed(self);
        }
        let mut other = Self::load(Some(&os.to_string())).expect("each system has a layout");
        (other.learn(&self.documents, "")).expect("these documents were accepted once");
        Cow::Owned(other)
    }

    fn add_named(&mut self, name: &str, folder: &Path, named_at: &str, depth: usize) -> Result<()> {
        if let Some(text) = builtin_text(name) {
            return self.add(&File { path: None, text }, depth);
        }
        let path = folder.join(name.replace('\\', "/"));
        if !path.exists() {
            return Err(not_found(named_at, &path.to_string_lossy()));
        }
        if depth > MAX_EXTENDS_DEPTH {
            let cause = format!("layouts extend one another more than {MAX_EXTENDS_DEPTH} deep");
            return Err(Error::new(
                named_at,
                cause,
                "Remove the cycle in `extends`.",
            ));
        }
        self.add_file(&path, depth)
    }

    /// `depth` counts the layouts that extend it.
    pub fn add_file(&mut self, path: &Path, depth: usize) -> Result<()> {
        let file = File {
            path: Some(path),
            text: &text::read(path)?,
        };
        self.add(&file, depth)
    }

    fn add(&mut self, file: &File, depth: usize) -> Result<()> {
        if let Some(schema) = file.parse::<Versioned>()?.schema
            && *schema.get_ref() != SCHEMA
        {
            let cause = format!("this rocwheel reads layout schema {SCHEMA}, not {schema}");
            return Err(Error::new(
                file.place(schema.span().start),
                cause,
                "Upgrade rocwheel.",
            ));
        }
        if let Some(path) = file.path {
            let remedy = "Match many files with one pattern, such as lib/kernels/**.";
            (self.bulk.add(&file.parse()?))
                .map_err(|cause| Error::new(path.display(), cause, remedy))?;
        }
        let mut document: Document = file.parse()?;
        // A later check loads only its system's default layout, so the manifest records any other.
        let is_recorded =
            file.path.is_some() || (document.extends.is_some() && document.os.is_none());
        if let Some(parent) = document.extends.take() {
            let folder = file.path.and_then(Path::parent).unwrap_or(Path::new(""));
            self.add_named(
                parent.get_ref(),
                folder,
                &file.place(parent.span().start),
                depth + 1,
            )?;
        }
        self.validate(&document, file)?;
        self.merge(document, file);
        if self.os == Os::Windows {
            self.adapt_to_windows();
        }
        if is_recorded {
            let mut knowledge: toml::Table = file.parse()?;
            knowledge.retain(|key, _| !["extends", "os", "rules", "allow"].contains(&key));
            self.documents.push(knowledge);
        }
        Ok(())
    }

    /// Adds what a build's own layouts knew, as its manifest has it.
    pub fn learn(&mut self, documents: &[toml::Table], manifest: &str) -> Result<()> {
        for document in documents {
            if !self.documents.contains(document) && !document.contains_key("extends") {
                let (path, text) = (Some(Path::new(manifest)), &document.to_string());
                self.add(&File { path, text }, 0)?;
            }
        }
        Ok(())
    }

    /// Checks what a single value cannot check about itself.
    fn validate(&self, document: &Document, file: &File) -> Result<()> {
        let refuse = |offset, cause| Err(Error::new(file.place(offset), cause, REMEDY));
        for (name, targets) in &document.families {
            if targets.get_ref().is_empty() {
                return refuse(targets.span().start, format!("family {name} has no GPUs"));
            }
        }
        let is_known =
            |name| self.libraries.contains_key(name) || document.libraries.contains_key(name);
        for (name, library) in &document.libraries {
            if let Some(unknown) = library.get_ref().opens.iter().find(|name| !is_known(*name)) {
                let cause = format!("{name} opens {unknown}, which is not in [libraries]");
                return refuse(library.span().start, cause);
            }
        }
        Ok(())
    }

    /// Named entries replace those of the same name, lists grow, and newer rules come first.
    fn merge(&mut self, document: Document, file: &File) {
        let gpus = document.gpus.into_iter();
        self.gpus
            .gpus
            .extend(gpus.map(|(name, gpu)| (name.to_string(), gpu)));
        self.gpus.generic_targets.extend(document.generic_targets);
        for (name, targets) in document.families {
            let mut targets = targets.into_inner();
            targets.sort();
            targets.dedup();
            self.families
                .retain(|known, _| !known.eq_ignore_ascii_case(&name));
            self.families.insert(name, targets);
        }
        for (name, library) in document.libraries {
            let mut library = library.into_inner();
            if let Some(replaced) = self.libraries.remove(&name) {
                library.inherit(replaced);
            }
            self.libraries.insert(name, library);
        }
        let rules = document.rules.into_iter().map(|rule| {
            let written_at = file.path.map(|_| file.place(rule.span().start));
            let mut rule = rule.into_inner();
            rule.written_at = written_at;
            rule
        });
        self.rules.splice(..0, rules);
        self.os = document.os.unwrap_or(self.os);
        self.platform.extend(document.platform);
        self.windows.extend(document.windows);
        self.projects.extend(document.projects);
        self.compiler.extend(document.compiler);
        self.new_artifacts_like.extend(document.new_artifacts_like);
        self.waivers.extend(document.allow);
        self.library_dirs.extend(document.library_dirs);
        self.vendor_dir = document.vendor_dir.or(self.vendor_dir.take());
        self.moves.extend(document.moves);
        self.every_gpu.extend(document.every_gpu);
        self.licenses.extend(document.licenses);
        self.opaque.extend(document.opaque);
        self.aliases.extend(document.aliases);
        self.plugins.extend(document.plugins);
        self.python_extensions.extend(document.python_extensions);
        self.optional_opens.extend(document.optional_opens);
        self.tools.extend(document.tools);
        self.information_tools.extend(document.information_tools);
        self.side_tools.extend(document.side_tools);
        self.tool_arguments.extend(document.tool_arguments);
        self.runtime.extend(document.runtime);
        self.profiler_python_path
            .extend(document.profiler_python_path);
        self.pytorch_preloads.extend(document.pytorch_preloads);
    }
}
