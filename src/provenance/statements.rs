//! Finds what the input states about one of its files: its version and its licence.
//!
//! Only conda and wheels list each package's files. Elsewhere a file is matched with a package by
//! name, and packages that disagree state nothing.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use rocwheel_base::content::Content;
use rocwheel_base::error::Result;
use rocwheel_base::read::ReadAt;
use rocwheel_model::layout::{Layout, Pattern, Patterns};
use rocwheel_model::package::{FileStem, Package};
use rocwheel_pack::input::{Entry, Input, Node};
use rocwheel_wheel::sbom::Stated;

use super::documents::{self, VersionFile};
use super::license;

/// LLVM's, with every third party's, has 15 KB; Boost's in Debian, 2 MB.
const MAX_LICENSE: u64 = 4 << 20;
const BUILD_INFO: &str = "share/therock/therock_manifest.json";

/// A file that says something about a package.
struct Document {
    entry: Entry,
    content: Content,
    package: Package,
    /// `None` for a licence.
    kind: Option<VersionFile>,
}

pub(super) struct Statements {
    documents: Vec<Document>,
    /// By INPUT and path, for the files that a conda package lists.
    in_conda: HashMap<(usize, String), Stated>,
    in_wheels: HashMap<PathBuf, HashMap<String, Stated>>,
    /// The SONAME links to each library, which packages are named for: `libelf-0.196.so` is
    /// `libelf.so.1`.
    sonames: HashMap<String, Vec<String>>,
    /// The ROCm that TheRock says it built.
    rocm_version: Option<String>,
    /// Files, and the packages that are theirs though named otherwise.
    exceptions: Vec<(Pattern, Patterns)>,
    /// The licences that are not named for any file of the input, by their places in `documents`.
    general_licenses: Vec<usize>,
    /// What each document that has been read states.
    read: HashMap<usize, Option<String>>,
}

impl Statements {
    pub fn of(input: &Input, layout: &Layout) -> Result<Self> {
        let exceptions = (layout.projects.license_folders.iter())
            .filter_map(|(files, names)| Some((files.clone().try_into().ok()?, names.clone())));
        let mut statements = Self {
            documents: Vec::new(),
            in_conda: HashMap::new(),
            in_wheels: HashMap::new(),
            sonames: HashMap::new(),
            rocm_version: input.declared()?.rocm_version,
            exceptions: exceptions.collect(),
            general_licenses: Vec::new(),
            read: HashMap::new(),
        };
        for entry in &input.entries {
            statements.note(entry, layout)?;
        }
        let stems = LazyCell::new(|| {
            let names = (input.entries.iter())
                .filter(|entry| !layout.licenses.matches(&entry.path))
                .map(|entry| layout.projects.name_in(&entry.path));
            Vec::from_iter(BTreeSet::from_iter(names).into_iter().map(FileStem::of))
        });
        let mut general = statements.sole_licenses();
        general.retain(|&place| {
            let package = &statements.documents[place].package;
            !stems.iter().any(|stem| stem.is_of(package))
        });
        statements.general_licenses = general;
        Ok(statements)
    }

    pub fn about(&mut self, file: &Entry, layout: &Layout) -> Result<Stated> {
        if let Some(wheel) = wheel_of(file) {
            if !self.in_wheels.contains_key(wheel) {
                (self.in_wheels).insert(wheel.to_owned(), documents::of_wheel(wheel)?);
            }
            let stated = self.in_wheels[wheel].get(file.path.as_str());
            return Ok(stated.cloned().unwrap_or_default());
        }
        let path = file.moved_from.as_ref().unwrap_or(&file.path);
        if let Some(stated) = self.in_conda.get(&(file.layer, path.to_string())) {
            return Ok(stated.clone());
        }
        let is_rocms = layout.projects.is_rocms_own_work(&file.path);
        let mut version = self.package_version(file, layout)?;
        if version.is_none() && is_rocms {
            version = self.rocm_version(file)?;
        }
        let mut licenses = self.named_for(file, None, layout);
        if licenses.is_empty() && is_rocms {
            let general = self.general_licenses.iter().copied();
            licenses.extend(general.filter(|&it| self.documents[it].speaks_for(file)));
        }
        let expressions = licenses.iter().map(|&place| self.stated_by(place));
        let expressions: Option<Vec<_>> = expressions.collect::<Result<_>>()?;
        let paths = licenses.iter().map(|&it| self.documents[it].path());
        Ok(Stated {
            version,
            license: (expressions.filter(|all| !all.is_empty()))
                .map(|all| license::all_of(all.iter().map(String::as_str))),
            license_files: Vec::from_iter(BTreeSet::from_iter(paths)),
        })
    }

    fn note(&mut self, entry: &Entry, layout: &Layout) -> Result<()> {
        let name = entry.path.file_name();
        if let Node::Link(target) = &entry.node
            && name.contains(".so.")
        {
            (self.sonames.entry(target.clone()).or_default()).push(name.to_owned());
        }
        let Some(source) = entry.source().filter(|_| wheel_of(entry).is_none()) else {
            return Ok(());
        };
        let (kind, package) = match VersionFile::at(&entry.path) {
            Some((kind, package)) => (Some(kind), Package::named(package)),
            None if documents::is_conda_record(&entry.path) => {
                let listed = documents::conda_package(&entry.path, &source.clone().into())?;
                if let Some((stated, files)) = listed {
                    let keys = files.into_iter().map(|file| (entry.layer, file));
                    self.in_conda.extend(keys.map(|key| (key, stated.clone())));
                }
                return Ok(());
            }
            None if layout.licenses.matches(&entry.path) => {
                (None, Package::named(entry.path.parent().file_name()))
            }
            None => return Ok(()),
        };
        self.documents.push(Document {
            entry: entry.clone(),
            content: source.clone().into(),
            package,
            kind,
        });
        Ok(())
    }

    /// The licences that are alone in their prefix or artifact.
    fn sole_licenses(&self) -> Vec<usize> {
        let mut by_owner = HashMap::<_, Vec<_>>::new();
        for (place, Document { entry, kind, .. }) in self.documents.iter().enumerate() {
            if kind.is_none() {
                let owner = (entry.layer, artifact_name(entry), entry.target());
                by_owner.entry(owner).or_default().push(place);
            }
        }
        let alone = by_owner.into_values().filter(|places| places.len() == 1);
        alone.flatten().collect()
    }

    /// The version, and the file that states it.
    fn package_version(
        &mut self,
        file: &Entry,
        layout: &Layout,
    ) -> Result<Option<(String, String)>> {
        use VersionFile::{Cmake, DebianChangelog, Header, PkgConfig};
        for kind in [DebianChangelog, Cmake, PkgConfig, Header] {
            let places = self.named_for(file, Some(kind), layout);
            if let Some(version) = self.agreed(&places)? {
                return Ok(Some(version));
            }
        }
        Ok(None)
    }

    fn rocm_version(&mut self, file: &Entry) -> Result<Option<(String, String)>> {
        let is_it = |it: &Document| {
            it.kind == Some(VersionFile::Rocm)
                && (it.entry.layer, it.entry.target()) == (file.layer, None)
        };
        let places = (0..self.documents.len()).filter(|&it| is_it(&self.documents[it]));
        let in_prefix = self.agreed(&Vec::from_iter(places))?;
        let built = (self.rocm_version.as_deref()).filter(|_| file.artifact.is_some());
        let built = built.and_then(documents::plain_version);
        Ok(in_prefix.or(built.map(|version| (version, BUILD_INFO.to_owned()))))
    }

    fn agreed(&mut self, places: &[usize]) -> Result<Option<(String, String)>> {
        let mut stated = BTreeSet::new();
        for &place in places {
            let path = self.documents[place].path();
            stated.extend(self.stated_by(place)?.map(|version| (version, path)));
        }
        let first = stated.pop_first();
        Ok(first.filter(|(first, _)| stated.iter().all(|(other, _)| other == first)))
    }

    /// The documents of the packages that are named for a file's project, else for the file.
    fn named_for(&self, file: &Entry, kind: Option<VersionFile>, layout: &Layout) -> Vec<usize> {
        let places = |fits: &dyn Fn(&Package) -> bool| {
            let is_it = |it: &Document| it.kind == kind && fits(&it.package) && it.speaks_for(file);
            Vec::from_iter((0..self.documents.len()).filter(|&it| is_it(&self.documents[it])))
        };
        let sonames = self.sonames.get(file.path.as_str()).into_iter().flatten();
        let names = [layout.projects.name_in(&file.path), file.path.file_name()];
        for name in names.into_iter().chain(sonames.map(String::as_str)) {
            let stem = FileStem::of(name);
            let found = places(&|package| stem.is_of(package));
            if !found.is_empty() {
                return found;
            }
        }
        let exceptions = self.exceptions.iter();
        let exceptions = exceptions.filter(|(files, _)| files.matches(&file.path));
        let found = exceptions.flat_map(|(_, names)| places(&|it| names.matches(&it.name)));
        found.collect()
    }

    /// A document's version or licence expression.
    fn stated_by(&mut self, place: usize) -> Result<Option<String>> {
        if let Some(stated) = self.read.get(&place) {
            return Ok(stated.clone());
        }
        let document = &self.documents[place];
        let content = &document.content;
        let stated = match document.kind {
            Some(kind) => kind.read(content, &document.package.name)?,
            None => license_text(content)?.and_then(|text| {
                license::of_debian_copyright(&text).or_else(|| license::of_text(&text))
            }),
        };
        self.read.insert(place, stated.clone());
        Ok(stated)
    }
}

impl Document {
    fn path(&self) -> String {
        self.entry.path.to_string()
    }

    /// Another family's artifact does not, so that every job of a release says the same.
    fn speaks_for(&self, file: &Entry) -> bool {
        let own = &self.entry;
        (own.layer, artifact_name(own)) == (file.layer, artifact_name(file))
            && own.target().is_none_or(|own| Some(own) == file.target())
    }
}

/// `None` unless it is UTF-8.
pub(super) fn license_text(content: &Content) -> Result<Option<String>> {
    let bytes = content.parse(|data| data.peek(0, MAX_LICENSE))?;
    Ok(String::from_utf8(bytes).ok())
}

fn artifact_name(entry: &Entry) -> Option<&str> {
    Some(&entry.artifact.as_ref()?.name)
}

fn wheel_of(entry: &Entry) -> Option<&Path> {
    entry.artifact.as_ref()?.wheel?;
    let mut ancestors = entry.origin.ancestors();
    ancestors.find(|path| rocwheel_wheel::is_distribution(path) && path.is_file())
}
