//! The guests of an environment.
//!
//! It may have gigabytes of them. So a first pass reads only which libraries each binary links to,
//! and a second reads the binaries of the few that have to do with ROCm.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use rayon::prelude::*;
use rocwheel_base::content::{Content, Source};
use rocwheel_base::error::Result;
use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::interrupt;
use rocwheel_base::paths::SitePath;
use rocwheel_base::read::ReadAt;
use rocwheel_model::frameworks::FRAMEWORKS;
use rocwheel_model::layout::Layout;
use rocwheel_model::names;
use rocwheel_wheel::Requirement;
use rocwheel_wheel::environment::Distribution;

use super::{
    Binary, Guest, Listed, Preloads, is_distinctive, is_named_as_a_library, is_rocm_library,
    names_hip,
};

/// Where TheRock's guide has a package call `rocm_sdk`.
const INITIALIZER: &str = "_rocm_init.py";

/// A guest after the first pass. Names are in lower case, as Windows compares them.
struct Glance {
    guest: Guest,
    site: PathBuf,
    has_rocm_in_sight: bool,
    /// What ties it to other guests: the libraries that it has, and those that it leaves to them.
    own: HashSet<String>,
    borrowed: HashSet<String>,
}

impl Guest {
    /// Of several of one name, the first counts. One that lists no files is left out.
    pub fn installed(distributions: &[Distribution], layout: &Layout) -> Result<Vec<Self>> {
        let mut seen = HashSet::new();
        let mut distributions = Vec::from_iter(distributions);
        distributions.retain(|each| {
            !names::is_rocm(&each.name) && seen.insert(names::normalized(&each.name))
        });
        let guests = distributions
            .par_iter()
            .filter_map(|each| listed(each).ok());
        let mut guests: Vec<_> = guests.collect();
        mark_replaced(&mut guests);
        let glances = guests
            .into_par_iter()
            .map(|guest| Glance::at(guest, layout));
        let mut glances: Vec<_> = glances.collect();

        let in_sight = || glances.iter().filter(|glance| glance.has_rocm_in_sight);
        let is_relevant = |glance: &Glance| {
            glance.has_rocm_in_sight || in_sight().any(|framework| glance.is_tied_to(framework))
        };
        let relevant: Vec<_> = glances.iter().map(is_relevant).collect();
        let chosen = glances.par_iter_mut().zip(relevant);
        chosen.for_each(|(glance, is_relevant)| {
            if is_relevant {
                glance.read_the_rest();
            }
        });
        interrupt::check()?;
        Ok(glances.into_iter().map(|glance| glance.guest).collect())
    }

    /// Test data may be malformed on purpose, and people delete what they do not use.
    fn damage(&self, path: &SitePath, error: &io::Error) -> Option<Finding> {
        let name = path.file_name();
        let is_essential = FRAMEWORKS.pytorch.libraries.matches(name)
            || self.needs().any(|(_, needed)| needed == name);
        let code = match fs::metadata(path.on_disk(self.site()?)) {
            Ok(now) if now.len() < self.files[path].size? => Code::CorruptFile,
            Err(_) if is_essential => Code::MissingFile,
            _ => return None,
        };
        let cause = format!("{self} installed it whole, but: {error}");
        Some(code.at(
            path,
            cause,
            format!("Install {} again, as you did before.", self.name),
        ))
    }

    fn possible_binaries(&self) -> impl ParallelIterator<Item = &SitePath> {
        let is_program = |name: &str| !name.contains('.') || name.ends_with(".exe");
        let own = self
            .files
            .par_iter()
            .filter(|(_, listed)| !listed.is_replaced);
        own.map(|(path, _)| path)
            .filter(move |path| is_named_as_a_library(path) || is_program(path.file_name()))
    }
}

impl Glance {
    fn at(guest: Guest, layout: &Layout) -> Self {
        let site = &guest.site().unwrap_or(Path::new("")).to_owned();
        let needs = |path| read(site, path, Binary::needed_by).unwrap_or_default();
        let needed: BTreeSet<_> = guest.possible_binaries().flat_map_iter(needs).collect();
        let own = guest.possible_binaries();
        let own: HashSet<_> = own.map(|path| path.file_name().to_lowercase()).collect();
        let distinctive = needed.iter().filter(|name| is_distinctive(name, layout));
        let borrowed = distinctive.map(|name| name.to_lowercase());
        let may_preload = |path: &SitePath| {
            let is_outermost = path.in_prefix().as_str() == "__init__.py";
            let preloads = || read(site, path, |data| Preloads::read(path, data));
            path.file_name() == INITIALIZER
                || (is_outermost && preloads().is_ok_and(|own| !own.is_empty()))
        };
        Self {
            has_rocm_in_sight: needed.iter().any(|name| is_rocm_library(name, layout))
                || guest.is_pytorch()
                || guest.is_named_for_rocm()
                || guest.requirements(names::SELECTOR).next().is_some()
                || guest.files.keys().any(may_preload),
            borrowed: borrowed.filter(|name| !own.contains(name)).collect(),
            own,
            site: site.to_owned(),
            guest,
        }
    }

    fn is_tied_to(&self, other: &Self) -> bool {
        !self.borrowed.is_disjoint(&other.own) || !other.borrowed.is_disjoint(&self.own)
    }

    fn read_the_rest(&mut self) {
        let (site, guest) = (&self.site, &mut self.guest);
        let binaries = guest.possible_binaries();
        let binaries = binaries.map(|path| (path.clone(), read(site, path, Binary::read)));
        let mut unread = Vec::new();
        for (path, outcome) in binaries.collect::<Vec<_>>() {
            match outcome {
                Ok(binary) => guest.binaries.extend(binary.map(|binary| (path, binary))),
                Err(error) => unread.push((path, error)),
            }
        }
        let damage = unread
            .iter()
            .filter_map(|(path, error)| guest.damage(path, error));
        guest.findings = damage.collect();
        if !self.has_rocm_in_sight {
            return;
        }
        let sources = guest.files.par_iter().map(|(path, _)| path);
        let preloads = (sources.filter(|path| path.ends_with(".py")))
            .filter_map(|path| read(site, path, |data| Preloads::read(path, data)).ok());
        for more in preloads.collect::<Vec<_>>() {
            guest.preloads.extend(more);
        }
        guest.names_hip = guest.is_pytorch()
            && fs::read(site.join(&FRAMEWORKS.pytorch.version_file)).is_ok_and(|s| names_hip(&s));
    }
}

/// All that its `.dist-info` folder says.
fn listed(distribution: &Distribution) -> Result<Guest> {
    let metadata = distribution.headers("METADATA")?;
    let name = metadata.first("Name").unwrap_or(&distribution.name);
    let version = metadata.first("Version").unwrap_or(&distribution.version);
    let mut files = distribution.files()?;
    files.retain(|file| !file.path.ends_with(".pyc") && !file.path.contains(".dist-info/"));
    let files = files.into_iter().map(|file| {
        let listed = Listed {
            size: file.size,
            ..Listed::default()
        };
        (SitePath::new(file.path), listed)
    });
    let requires = metadata.all("Requires-Dist").map(Requirement::parse);
    Ok(Guest {
        name: name.to_owned(),
        version: version.to_owned(),
        dist_info: Some(distribution.dist_info.clone()),
        requires: requires.collect(),
        files: files.collect(),
        ..Guest::default()
    })
}

/// Where two guests have installed a library at one path, finds out whose is there now.
fn mark_replaced(guests: &mut [Guest]) {
    let mut claims = HashMap::<_, Vec<_>>::new();
    for guest in guests {
        let site = guest.site().unwrap_or(Path::new("")).to_owned();
        for (path, listed) in &mut guest.files {
            if is_named_as_a_library(path) {
                claims.entry(path.on_disk(&site)).or_default().push(listed);
            }
        }
    }
    for (file, claims) in claims {
        let size = fs::metadata(file).ok().map(|now| now.len());
        if size.is_some() && claims.iter().any(|listed| listed.size == size) {
            for listed in claims {
                listed.is_replaced = listed.size != size;
            }
        }
    }
}

fn read<T>(
    site: &Path,
    path: &SitePath,
    parse: impl FnOnce(&dyn ReadAt) -> io::Result<T>,
) -> io::Result<T> {
    parse(&Content::from(Source::stat(&path.on_disk(site))?).open()?)
}
