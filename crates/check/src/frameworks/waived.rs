//! A builder may waive a library's `missing-library`, for users who do not need that library. A
//! framework that loads it does.

use std::collections::BTreeSet;

use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::paths::SitePath;

use super::guest::Guest;
use super::libraries::Fit;
use super::sdk::Sdk;
use super::{Judge, machine};

impl Judge<'_> {
    pub(super) fn unloadable_libraries(
        &self,
        guest: &Guest,
        fits: &[Fit],
        sdk: &Sdk,
    ) -> Option<Finding> {
        let linked = fits
            .iter()
            .flat_map(|fit| fit.present.values().map(|library| (fit.path, *library)));
        let preloaded = (guest.preloads.required.iter())
            .filter_map(|(path, name)| Some((path, sdk.public_library(name)?.0)));
        linked.chain(preloaded).find_map(|(user, library)| {
            let lack = self.waived_lack(library, guest)?;
            let (library, release) = (library.file_name(), self.release());
            let finding = Code::MissingLibrary.at(
                user,
                format!("{guest} loads {library}, which needs {lack}, and {release} was built without it"),
                format!(
                    "Install {lack} on the machine, or a ROCm release that has it, or a build of {} that does without {library}.",
                    guest.name
                ),
            );
            // The machine that a wheel goes to may have it.
            Some(finding.error_if(guest.is_installed()))
        })
    }

    /// The first library that is missing when this one is loaded, if that was waived.
    fn waived_lack(&self, library: &SitePath, guest: &Guest) -> Option<String> {
        let manifests = self.tree.manifests.values();
        let mut public = manifests.flat_map(|manifest| manifest.libraries.values());
        let files = &public.find(|each| each.path == *library)?.load_order;
        let loaded = BTreeSet::from_iter(files.iter().map(|file| file.file_name().to_lowercase()));
        let waivers = self.tree.waivers();
        let is_waived = |file: &&SitePath| {
            let fault = Code::MissingLibrary.at(file, "", "");
            waivers.iter().any(|waiver| waiver.covers(&fault))
        };
        let needs = files.iter().filter(is_waived);
        let needs = needs.filter_map(|file| self.tree.facts(file)?.needed(self.layout));
        needs.flatten().find(|name| {
            let is_supplied = loaded.contains(&name.to_lowercase())
                || self.layout.platform.leaves_to_host(name)
                || self.is_left_to_the_driver(name)
                || (guest.is_installed() && machine::has(name));
            !is_supplied
        })
    }
}
