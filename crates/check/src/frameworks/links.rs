//! Whether a framework finds the libraries that the SDK has, and the table with which
//! `rocm-sdk link` makes it. docs/guide-frameworks.md describes that table.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use rocwheel_base::finding::Code;
use rocwheel_base::paths::SitePath;
use rocwheel_base::text;
use serde::{Deserialize, Serialize};

use super::guest::{Guest, top_folder};
use super::libraries::Fit;
use super::sdk::Sdk;
use super::{Framework, Judge};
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

impl Judge<'_> {
    pub(super) fn check_links(
        &self,
        guest: &Guest,
        fits: &[Fit],
        sdk: &Sdk,
        framework: &mut Framework,
    ) {
        let preloaded = sdk.preloaded(&guest.preloads);
        let each_need = fits.iter().flat_map(|fit| {
            let present = fit.present.iter();
            present.map(|(name, file)| (fit.path, *name, *file))
        });
        let mut needs = Vec::from_iter(each_need.filter(|(.., file)| !preloaded.contains(file)));
        let wanted = BTreeSet::from_iter(needs.iter().filter_map(|(.., file)| sdk.address(file)));
        let in_a_library = needs.iter().map(|(path, ..)| *path);
        let in_a_library = in_a_library.filter(|path| !guest.binaries[path].is_program());
        let in_a_library = BTreeSet::from_iter(in_a_library);
        let modules = self.modules_that_load(guest, &in_a_library);

        // Whatever a framework is built on has been imported before it.
        let mut bases = self.hosts(guest);
        let frameworks = self.frameworks.iter().copied();
        bases.extend(frameworks.filter(|other| guest.requires_always(&other.name)));
        for base in bases {
            let preloaded = sdk.preloaded(&base.preloads);
            let is_linked_by_base = |name| base.needs().any(|(_, other)| other == name);
            needs.retain(|(_, name, file)| !preloaded.contains(file) && !is_linked_by_base(*name));
        }
        if needs.is_empty() {
            return;
        }

        // One that has an RPATH is linked too, so that it gets the family in use.
        let dist_info = self.dist_info_of(guest);
        if let Some(dist_info) = dist_info.clone().filter(|_| !modules.is_empty()) {
            let link = framework.link.get_or_insert_with(|| Link {
                name: guest.name.clone(),
                dist_info,
                modules: modules.clone(),
                libraries: BTreeSet::new(),
            });
            link.libraries.extend(wanted);
        }

        let mut links = self.links.frameworks.iter();
        let link = links.find(|link| Some(&link.dist_info) == dist_info.as_ref());
        let is_linked = |file| {
            link.zip(sdk.address(file))
                .is_some_and(|(l, a)| l.libraries.contains(&a))
        };
        let met = sdk.met_by_rpath(guest);
        needs.retain(|&(path, name, file)| {
            !is_linked(file) && !met.contains(&(path.clone(), name.to_owned()))
        });
        let Some((first, ..)) = needs.first() else {
            return;
        };
        let unfound = text::list(BTreeSet::from_iter(needs.iter().map(|(_, name, _)| name)));
        let addresses = needs.iter().filter_map(|(.., file)| sdk.address(file));
        let short_names = BTreeSet::from_iter(addresses.map(|address| address.library));
        let remedy = if in_a_library.is_empty() || (dist_info.is_some() && modules.is_empty()) {
            "No import loads it, so start its program with `rocm-sdk run -- PROGRAM`.".to_owned()
        } else {
            format!(
                "Run `rocm-sdk link`. Its author can instead call rocm_sdk.initialize_process(preload_shortnames={:?}) first.",
                Vec::from_iter(short_names)
            )
        };
        let cause = format!(
            "{guest} will not find {unfound}, which {} has",
            self.release()
        );
        (framework.findings).push(Code::UnlinkedLibrary.at(first, cause, remedy));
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
