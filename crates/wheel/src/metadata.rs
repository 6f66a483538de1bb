//! `METADATA` and `WHEEL`: writing ours, and reading anyone's.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::io;

use pep440_rs::Version;
use rocwheel_base::read::malformed;
use rocwheel_model::names;

use super::entry_points::{self, ConsoleScript};
use super::sbom::Sbom;
use super::{Licenses, Member, Wheel};

/// The oldest Python that the native module and `rocm_sdk` support.
const REQUIRES_PYTHON: &str = ">=3.10";

#[derive(Debug)]
pub struct Metadata<'a> {
    pub name: &'a str,
    pub version: &'a Version,
    pub summary: String,
    /// Markdown. It has no version in it, so that `promote` can leave it as it is.
    pub description: String,
    /// Distributions that it always needs, at its own version.
    pub requires: Vec<String>,
    /// What each extra adds, also at its own version.
    pub extras: BTreeMap<String, Vec<Pin>>,
    pub licenses: Licenses,
    pub scripts: Vec<ConsoleScript>,
}

#[derive(Debug, Clone)]
pub struct Pin {
    pub distribution: String,
    /// The `sys_platform`, if it is needed on only one.
    pub platform: Option<&'static str>,
}

impl<'a> Metadata<'a> {
    pub fn new(name: &'a str, version: &'a Version, summary: impl Into<String>) -> Self {
        Self {
            name,
            version,
            summary: summary.into(),
            description: String::new(),
            requires: Vec::new(),
            extras: BTreeMap::new(),
            licenses: Licenses::default(),
            scripts: Vec::new(),
        }
    }

    /// `rocm_sdk_core-7.0.0`.
    pub fn stem(&self) -> String {
        format!("{}-{}", names::escaped(self.name), self.version)
    }

    /// The member that installers put beside the console scripts, under this name.
    pub fn script_path(&self, file_name: &str) -> String {
        format!("{}.data/scripts/{file_name}", self.stem())
    }

    pub fn text(&self) -> String {
        self.fields() + &self.body()
    }

    /// For an sdist, whose backend narrows the requirements.
    pub fn pkg_info(&self) -> String {
        self.fields() + "Dynamic: Requires-Dist\n" + &self.body()
    }

    fn body(&self) -> String {
        let Self { name, summary, .. } = self;
        format!("\n# {name}\n\n{summary}.\n\n{}", self.description)
    }

    fn fields(&self) -> String {
        let Self { name, version, .. } = self;
        let mut text = String::new();
        let mut add = |key: &str, value: &str| _ = writeln!(text, "{key}: {value}");
        add("Metadata-Version", "2.4");
        add("Name", name);
        add("Version", &version.to_string());
        add("Summary", &self.summary);
        add("Requires-Python", REQUIRES_PYTHON);
        add("Description-Content-Type", "text/markdown");
        if let Some(expression) = &self.licenses.expression {
            add("License-Expression", expression);
        }
        for path in self.licenses.declared() {
            add("License-File", path);
        }
        for needed in &self.requires {
            add("Requires-Dist", &format!("{needed}=={version}"));
        }
        for (extra, requires) in &self.extras {
            add("Provides-Extra", extra);
            for Pin {
                distribution: needed,
                platform,
            } in requires
            {
                let only = platform.map_or(String::new(), |name| {
                    format!("sys_platform == \"{name}\" and ")
                });
                add(
                    "Requires-Dist",
                    &format!("{needed}=={version}; {only}extra == \"{extra}\""),
                );
            }
        }
        text
    }

    /// A wheel of these files, followed by its `.dist-info`.
    pub fn wheel(&self, platform_tag: &str, mut members: Vec<Member>) -> Wheel {
        let dist_info = format!("{}.dist-info", self.stem());
        members.sort_by(|a, b| a.path.cmp(&b.path));
        members.extend(self.licenses.files.iter().map(|(path, content)| Member {
            path: format!("{dist_info}/licenses/{path}"),
            content: content.clone(),
            executable: false,
        }));
        let mut add =
            |name: &str, text| members.push(Member::text(format!("{dist_info}/{name}"), text));
        add("METADATA", self.text());
        let is_pure = platform_tag == "any";
        let mut wheel =
            format!("Wheel-Version: 1.0\nGenerator: rocwheel\nRoot-Is-Purelib: {is_pure}\n");
        wheel.extend(
            platform_tag
                .split('.')
                .map(|tag| format!("Tag: py3-none-{tag}\n")),
        );
        add("WHEEL", wheel);
        if !self.scripts.is_empty() {
            add(entry_points::PATH, entry_points::text(&self.scripts));
        }
        Wheel {
            file_name: format!("{}-py3-none-{platform_tag}.whl", self.stem()),
            dist_info,
            sbom: Sbom {
                name: self.name.to_owned(),
                version: self.version.clone(),
                origins: BTreeMap::new(),
            },
            members,
            built_on: Vec::new(),
            selectors: Vec::new(),
        }
    }
}

/// The `Key: value` lines at the top of a metadata file.
#[derive(Debug, Default)]
pub struct Headers(Vec<(String, String)>);

impl Headers {
    pub fn parse(bytes: &[u8]) -> io::Result<Self> {
        const MAX_SIZE: usize = 1 << 20;
        let text = String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_SIZE)]);
        let lines = text.lines().take_while(|line| !line.is_empty());
        if bytes.len() > MAX_SIZE && lines.clone().count() == text.lines().count() {
            return Err(malformed(
                "its metadata's fields are over the limit of 1 MiB",
            ));
        }
        let pairs = lines.filter_map(|line| line.split_once(':'));
        let pairs = pairs.map(|(key, value)| (key.to_owned(), value.trim().to_owned()));
        Ok(Self(pairs.collect()))
    }

    pub fn all<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a str> {
        let matching = self
            .0
            .iter()
            .filter(move |(name, _)| name.eq_ignore_ascii_case(key));
        matching.map(|(_, value)| value.as_str())
    }

    pub fn first<'a>(&'a self, key: &'a str) -> Option<&'a str> {
        self.all(key).next()
    }

    /// The platform parts of a `WHEEL` file's tags, sorted.
    pub fn platform_tags(&self) -> Vec<String> {
        let platforms = self.all("Tag").filter_map(|tag| tag.rsplit('-').next());
        let mut tags: Vec<_> = platforms
            .flat_map(|tags| tags.split('.'))
            .map(str::to_owned)
            .collect();
        tags.sort();
        tags.dedup();
        tags
    }
}

/// A post-release repacks the same build, so its wheels go with the release's.
pub fn release_of(version: &Version) -> Version {
    version.clone().with_post(None)
}
