//! The input's entries, with the wheel that claims each and what its bytes turn out to be.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::io;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use rocwheel_base::content::{Content, Source};
use rocwheel_base::error::{At, Result};
use rocwheel_base::paths::{self, PrefixPath};
use rocwheel_base::read::{ReadAt, is_malformed};
use rocwheel_binary::elf::{Image, Linkage};
use rocwheel_binary::{Format, launcher, mentions};
use rocwheel_model::artifact::Artifact;
use rocwheel_model::layout::{Claim, Layout, Role};

use super::{PlannedFile, claims};
use crate::input::{Entry, Input, Layer};

pub(super) struct Catalog<'a> {
    pub layout: &'a Layout,
    pub layers: Vec<Layer>,
    shared_layers: BTreeSet<usize>,
    /// In overlay order.
    pub entries: Vec<(Entry, Claim<'a>)>,
    pub unlisted: Vec<PathBuf>,
    pub artifacts: Vec<(PathBuf, Arc<Artifact>)>,
    /// The user's rules that decide some file, and those files. Nothing overrules them.
    pub used_rules: HashSet<usize>,
    pub decided_by_user: HashSet<PathBuf>,
    /// Other software's libraries in the input, by name. They ship only if they are needed.
    pub third_party: HashMap<String, Source>,
    /// Text files that the input lacks, by path in the prefix.
    pub added_to_core: BTreeMap<PrefixPath, String>,
    inspected: RefCell<HashMap<PathBuf, PlannedFile>>,
    opened: RefCell<HashMap<PathBuf, Rc<BTreeSet<String>>>>,
}

impl<'a> Catalog<'a> {
    pub fn new(input: Input, layout: &'a Layout) -> Self {
        let mut catalog = Self {
            layout,
            layers: input.layers,
            shared_layers: claims::shared_layers(&input.entries, layout),
            entries: Vec::new(),
            unlisted: input.unlisted,
            artifacts: input.artifacts,
            used_rules: HashSet::new(),
            decided_by_user: HashSet::new(),
            third_party: HashMap::new(),
            added_to_core: BTreeMap::new(),
            inspected: RefCell::default(),
            opened: RefCell::default(),
        };
        for entry in input.entries {
            let claim = catalog.claim_by_rule(&entry);
            catalog.entries.push((entry, claim));
        }
        catalog.claim_renamed_artifacts();
        catalog
    }

    /// Whether an entry is from a tree that ROCm shares with other software.
    pub fn is_shared(&self, entry: &Entry) -> bool {
        self.shared_layers.contains(&entry.layer)
    }

    /// The entries that are for no family in particular.
    pub fn generic(&self) -> Vec<&(Entry, Claim<'a>)> {
        self.entries
            .iter()
            .filter(|(entry, _)| entry.target().is_none())
            .collect()
    }

    pub fn claimed(&self, role: Role) -> impl Iterator<Item = &Entry> {
        let entries = self.entries.iter();
        entries.filter_map(move |(entry, claim)| (*claim == Claim::Wheel(role)).then_some(entry))
    }

    /// The names of the libraries that a binary or a script may open at run time.
    pub fn opened_by(&self, path: &PrefixPath, file: &PlannedFile) -> Result<Rc<BTreeSet<String>>> {
        let opens = file
            .linkage
            .as_ref()
            .is_some_and(|linkage| linkage.opens_libraries());
        if !(opens || file.is_script(path)) || self.layout.opaque.matches(path) {
            return Ok(Rc::default());
        }
        if let Some(names) = self.opened.borrow().get(file.content.origin()) {
            return Ok(names.clone());
        }
        let found = file
            .content
            .parse(|data| match library_paths(data, opens) {
                // The checks name the damage.
                Err(error) if is_malformed(&error) => Ok(BTreeSet::new()),
                found => found,
            })?;
        let names = found.iter().map(|path| paths::file_name(path));
        let names = names
            .filter(|name| mentions::is_library_name(name))
            .map(str::to_owned);
        let names = Rc::new(BTreeSet::from_iter(names));
        (self.opened.borrow_mut()).insert(file.content.origin().to_owned(), names.clone());
        Ok(names)
    }

    /// Reads a file's headers, once however many families take it.
    pub fn inspect(&self, source: &Source) -> Result<PlannedFile> {
        if let Some(file) = self.inspected.borrow().get(&source.path) {
            return Ok(file.clone());
        }
        let file = inspect(source.clone().into()).at(source.origin())?;
        self.inspected
            .borrow_mut()
            .insert(source.path.clone(), file.clone());
        Ok(file)
    }
}

fn library_paths(data: &dyn ReadAt, is_elf: bool) -> io::Result<BTreeSet<String>> {
    const NEEDLES: &[&str] = &[".so"];
    match is_elf.then(|| Image::read(data)).transpose()?.flatten() {
        Some(image) => mentions::in_elf(&image, data, NEEDLES),
        None => mentions::find(data, NEEDLES),
    }
}

pub(super) fn inspect(content: Content) -> io::Result<PlannedFile> {
    let data = content.open()?;
    let format = Format::of(&data)?;
    // An edit would bury a launcher's trailer.
    let is_editable = format == Format::Elf && launcher::target_of(&data)?.is_none();
    let linkage = match is_editable.then(|| read_linkage(&data)) {
        // The checks name the damage.
        Some(Err(error)) if is_malformed(&error) => None,
        linkage => linkage.transpose()?.flatten(),
    };
    let head = (format == Format::Script)
        .then(|| data.peek(0, 256))
        .transpose()?;
    let shebang =
        head.and_then(|head| Some(String::from_utf8_lossy(&head).lines().next()?.to_owned()));
    Ok(PlannedFile {
        content,
        executable: format.is_executable(),
        shebang,
        linkage: linkage.map(Arc::new),
    })
}

pub(super) fn read_linkage(data: &dyn ReadAt) -> io::Result<Option<Linkage>> {
    Image::read(data)?.map_or(Ok(None), |image| Linkage::read(&image, data))
}
