//! Whether a framework finds the libraries that the SDK has, and the table with which
//! `rocm-sdk link` makes it. docs/guide-frameworks.md describes that table.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::paths::SitePath;
use rocwheel_base::text;
use serde::{Deserialize, Serialize};

use super::guest::{Guest, top_folder};
use super::libraries::Fit;
use super::sdk::Sdk;
use super::{Framework, Judge, machine};
use crate::tree::{Origin, Tree};

const SCHEMA: u32 = 1;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Links {
    schema: u32,
    pub frameworks: Vec<Link>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Link {
    pub name: String,
    /// The link holds while this folder exists, since another version may be for another ROCm. It is
    /// relative to the SDK's site-packages if it lies there.
    pub dist_info: PathBuf,
    /// The first import of any of these loads the libraries.
    pub modules: BTreeSet<String>,
    pub libraries: BTreeSet<LinkedLibrary>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LinkedLibrary {
    /// The short name of a public library.
    pub library: String,
    /// That library's file, or another, from that library's folder.
    pub file: String,
}

impl Links {
    /// The name, less its ending, of each file that `rocm-sdk link` puts in site-packages.
    pub const STEM: &str = "_rocm_sdk_link";

    pub fn new(frameworks: Vec<Link>) -> Self {
        let schema = SCHEMA;
        Self { schema, frameworks }
    }

    /// Those in force. If they are damaged there are none, and linking again mends that.
    pub(super) fn beside(tree: &Tree) -> Self {
        let Origin::Installed { site_packages } = &tree.origin else {
            return Self::default();
        };
        let file = |ending| site_packages.join(Self::STEM).with_extension(ending);
        let table = fs::read(file("json")).ok();
        let links = table.and_then(|table| serde_json::from_slice::<Self>(&table).ok());
        let is_hooked = file("pth").is_file() && file("py").is_file();
        let links = links.filter(|links| links.schema == SCHEMA && is_hooked);
        links.unwrap_or_default()
    }
}

/// A library of the SDK that a binary links to.
struct Need<'a> {
    binary: &'a SitePath,
    name: &'a str,
    file: &'a SitePath,
}

impl Judge<'_> {
    pub(super) fn check_links(
        &self,
        guest: &Guest,
        fits: &[Fit],
        sdk: &Sdk,
        framework: &mut Framework,
    ) {
        let mut needs = self.not_preloaded(guest, fits, sdk);
        // One that has an RPATH is linked too, so that it gets the family in use.
        let link = self.link_for(guest, &needs, sdk);
        let is_linkable = match guest.is_installed() {
            true => link.is_some(),
            false => needs
                .iter()
                .any(|need| !guest.binaries[need.binary].is_program()),
        };
        if let Some(more) = link {
            let link = framework.link.get_or_insert_with(|| more.clone());
            link.libraries.extend(more.libraries);
        }
        let met_by_rpath = sdk.met_by_rpath(guest);
        needs.retain(|need| {
            !met_by_rpath.contains(&(need.binary.clone(), need.name.to_owned()))
                && !self.is_met_here(guest, need, sdk)
        });
        if !guest.preloads.is_open {
            (framework.findings).extend(self.unlinked(guest, &needs, sdk, is_linkable));
        }
    }

    /// The needs that neither it nor what it is built on is known to have loaded first.
    fn not_preloaded<'f>(&self, guest: &Guest, fits: &[Fit<'f>], sdk: &Sdk) -> Vec<Need<'f>> {
        let bases = self.bases(guest);
        let loaders = bases.iter().copied().chain([guest]);
        let preloaded = BTreeSet::from_iter(loaders.flat_map(|own| sdk.preloaded(&own.preloads)));
        let linked = bases.iter().flat_map(|base| base.needs());
        let linked = BTreeSet::from_iter(linked.map(|(_, name)| name));
        let needs = fits.iter().flat_map(|fit| {
            let binary = fit.path;
            (fit.present.iter()).map(move |(name, file)| Need { binary, name, file })
        });
        let is_unmet = |need: &Need| !preloaded.contains(need.file) && !linked.contains(need.name);
        needs.filter(is_unmet).collect()
    }

    /// `None` unless it is installed, and an import leads to one of these needs.
    fn link_for(&self, guest: &Guest, needs: &[Need], sdk: &Sdk) -> Option<Link> {
        let binaries = needs.iter().map(|need| need.binary);
        let libraries = binaries.filter(|path| !guest.binaries[path].is_program());
        let modules = self.modules_that_load(guest, &libraries.collect());
        Some(Link {
            name: guest.name.clone(),
            dist_info: self.dist_info_of(guest).filter(|_| !modules.is_empty())?,
            modules,
            libraries: needs
                .iter()
                .filter_map(|need| sdk.address(need.file))
                .collect(),
        })
    }

    /// Whether a link meets a need, or a variable such as those of `rocm-sdk run`.
    fn is_met_here(&self, guest: &Guest, need: &Need, sdk: &Sdk) -> bool {
        let (Some(site), Some(dist_info)) = (guest.site(), self.dist_info_of(guest)) else {
            return false;
        };
        let mut links = self.links.frameworks.iter();
        let link = links.find(|link| link.dist_info == dist_info);
        let address = sdk.address(need.file);
        link.zip(address)
            .is_some_and(|(link, address)| link.libraries.contains(&address))
            || machine::library_for(&guest.binaries[need.binary], need.name)
                .is_some_and(|found| found == need.file.on_disk(site))
    }

    fn unlinked(
        &self,
        guest: &Guest,
        needs: &[Need],
        sdk: &Sdk,
        is_linkable: bool,
    ) -> Option<Finding> {
        let first = needs.first()?;
        let unfound = text::list(BTreeSet::from_iter(needs.iter().map(|need| need.name)));
        let addresses = needs.iter().filter_map(|need| sdk.address(need.file));
        let short_names = BTreeSet::from_iter(addresses.map(|address| address.library));
        let remedy = match is_linkable {
            true => format!(
                "Run `rocm-sdk link`. Its author can instead call rocm_sdk.initialize_process(preload_shortnames={:?}) first.",
                Vec::from_iter(short_names)
            ),
            false => {
                "No import loads it, so start its program with `rocm-sdk run -- PROGRAM`.".into()
            }
        };
        let release = self.release();
        let cause = format!("{guest} will not find {unfound}, which {release} has");
        Some(Code::UnlinkedLibrary.at(first.binary, cause, remedy))
    }

    /// Its own modules, and those of any package in whose folder it puts a plugin.
    fn modules_that_load(
        &self,
        guest: &Guest,
        libraries: &BTreeSet<&SitePath>,
    ) -> BTreeSet<String> {
        if libraries.is_empty() {
            return BTreeSet::new();
        }
        let mut modules = guest.modules();
        let is_own = |folder: &&str| (modules.iter()).any(|m| m.split('.').next() == Some(folder));
        let folders = libraries.iter().filter_map(|path| top_folder(path));
        let shared = BTreeSet::from_iter(folders.filter(|folder| !is_own(folder)));
        let sharers = self.guests.iter();
        let sharers = sharers.filter(|other| shared.iter().any(|folder| other.has_folder(folder)));
        modules.extend(sharers.flat_map(|other| other.modules()));
        modules
    }

    fn dist_info_of(&self, guest: &Guest) -> Option<PathBuf> {
        let (Some(folder), Origin::Installed { site_packages }) =
            (&guest.dist_info, &self.tree.origin)
        else {
            return None;
        };
        Some(folder.strip_prefix(site_packages).unwrap_or(folder).into())
    }
}
