//! The ROCm libraries that a framework needs: does the SDK have them, and will it find them?

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use rocwheel_base::finding::{Code, Finding, Severity};
use rocwheel_base::paths::SitePath;
use rocwheel_base::text;
use rocwheel_binary::device::gpu_in_name;
use rocwheel_model::layout::{Os, Role};
use rocwheel_model::names;

use super::guest::{Binary, Guest, is_platform_library, is_rocm_library};
use super::sdk::Sdk;
use super::{Framework, Judge, machine, symbols};

/// How the SDK meets the needs of one binary.
pub(super) struct Fit<'a> {
    pub path: &'a SitePath,
    /// By needed name.
    pub present: BTreeMap<&'a str, &'a SitePath>,
    other_versions: BTreeMap<&'a str, &'a str>,
    absent: BTreeSet<&'a str>,
    lacking_symbols: Vec<String>,
}

impl Fit<'_> {
    /// How far the ROCm that it was built for is from this one.
    fn distance(&self) -> [usize; 3] {
        [
            self.other_versions.len(),
            self.lacking_symbols.len(),
            self.absent.len(),
        ]
    }
}

/// What is left of a path without its numbers and GPU. Binaries that differ in nothing else are
/// builds of one thing, among which their package chooses at run time.
pub(super) fn variant_stem(path: &SitePath) -> String {
    let mut path = path.to_string();
    while let Some(gpu) = gpu_in_name(&path) {
        path = path.replace(gpu, "");
    }
    path.replace(|c: char| c.is_ascii_digit(), "")
}

impl Judge<'_> {
    /// Returns the binaries that the framework would use with this SDK.
    pub(super) fn check_libraries<'g>(
        &self,
        guest: &'g Guest,
        sdks: &[Sdk],
        framework: &mut Framework,
    ) -> BTreeSet<&'g SitePath> {
        let neighbours = [vec![guest], self.bases(guest)].concat();
        let is_brought = |name: &str| neighbours.iter().any(|own| own.library(name).is_some());
        let left_to_others = |binary: &'g Binary| {
            let names = binary.needed();
            names.filter(|name| !is_platform_library(name, self.layout) && !is_brought(name))
        };
        let is_rocms = |name: &&str| is_rocm_library(name, self.layout);
        let rocm_needs = |binary| Vec::from_iter(left_to_others(binary).filter(is_rocms));

        // Programs beside a package's libraries are its tests and tools.
        let mut binaries = Vec::from_iter(&guest.binaries);
        let links_rocm = |binary: &Binary| binary.needed().any(|name| is_rocms(&name));
        if (binaries.iter()).any(|(_, binary)| !binary.is_program() && links_rocm(binary)) {
            binaries.retain(|(_, binary)| !binary.is_program());
        }
        let users = binaries.iter().filter(|(_, own)| links_rocm(own));
        let needs = users.flat_map(|(_, own)| left_to_others(own));
        let (of_rocm, of_host): (BTreeSet<_>, BTreeSet<_>) = needs.partition(is_rocms);
        framework.findings.extend(note_on_host(guest, &of_host));
        framework.findings.extend(self.refused_release(guest));
        framework.libraries = of_rocm.iter().map(ToString::to_string).collect();
        if sdks.is_empty() && !(of_rocm.is_empty() && guest.preloads.required.is_empty()) {
            framework.findings.push(Code::UncheckedFramework.at(
                &guest.name,
                format!(
                    "{guest} needs ROCm, but no SDK for {} was given",
                    self.layout.os
                ),
                "Name ROCm's wheels, or an environment that has them, after it.",
            ));
        }

        let mut in_use = BTreeSet::from_iter(binaries.iter().map(|(path, _)| *path));
        // The SDK's libraries would bring a second runtime into its process.
        let mut own_libraries = neighbours.iter().flat_map(|each| each.binaries.keys());
        if own_libraries.any(|path| self.layout.is_runtime(path.file_name())) {
            framework.has_another_rocm = true;
            return in_use;
        }
        let machines = self.machines_runtime(guest);
        framework.has_another_rocm = machines.is_some();
        for sdk in sdks {
            let fits = (binaries
                .iter()
                .map(|(path, own)| (path, own, rocm_needs(own))))
            .filter(|(_, _, needs)| !needs.is_empty())
            .map(|(path, own, needs)| self.fit(path, own, &needs, sdk, &neighbours));
            let (fits, passed_over) = choose_variants(fits.collect());
            in_use.retain(|path| !passed_over.contains(path.as_str()));
            let mut misfits = Vec::from_iter(self.other_rocm(guest, &fits));
            if !self.needs_another_runtime(&fits) {
                misfits.extend(self.absent_libraries(guest, &fits, sdk));
                misfits.extend(self.unloadable_libraries(guest, &fits, sdk));
                self.check_links(guest, &fits, sdk, framework);
            }
            framework
                .findings
                .extend(misfits.into_iter().map(|misfit| match &machines {
                    Some(runtime) => Finding {
                        cause: format!(
                            "{}. It will use {} instead",
                            misfit.cause,
                            runtime.display()
                        ),
                        ..misfit.with_severity(Severity::Note)
                    },
                    None => misfit,
                }));
        }
        in_use
    }

    /// The HIP runtime outside the wheels that an installed framework finds, unless it asks for theirs.
    fn machines_runtime(&self, guest: &Guest) -> Option<PathBuf> {
        let asks_for_sdk = guest.requires_always(names::SELECTOR) || !guest.preloads.is_empty();
        let site = guest.site().filter(|_| !asks_for_sdk)?;
        let (path, name) = guest
            .needs()
            .find(|(_, name)| self.layout.is_runtime(name))?;
        machine::library_for(&guest.binaries[path], name).filter(|file| !file.starts_with(site))
    }

    fn fit<'f>(
        &self,
        path: &'f SitePath,
        binary: &Binary,
        needs: &[&'f str],
        sdk: &Sdk<'f>,
        neighbours: &[&Guest],
    ) -> Fit<'f> {
        let mut fit = Fit {
            path,
            present: BTreeMap::new(),
            other_versions: BTreeMap::new(),
            absent: BTreeSet::new(),
            lacking_symbols: Vec::new(),
        };
        for &name in needs {
            if let Some((file, _)) = sdk.library(name) {
                fit.present.insert(name, file);
            } else if let Some(ours) = sdk.other_version(name) {
                fit.other_versions.insert(name, ours);
            } else if !self.is_left_to_the_driver(name) {
                fit.absent.insert(name);
            }
        }
        // An ELF import does not say which library it is from, so it may be from one that is absent.
        if fit.present.len() == needs.len() || binary.module().is_some() {
            fit.lacking_symbols = symbols::lacking_in_sdk(binary, sdk, neighbours);
        }
        fit
    }

    pub(super) fn is_left_to_the_driver(&self, name: &str) -> bool {
        let supplier = self.layout.windows.supplier(name);
        self.layout.os == Os::Windows && supplier.is_some_and(|supplier| supplier.on_host)
    }

    /// Then nothing else about it matters, and to link it could put two runtimes in its process.
    fn needs_another_runtime(&self, fits: &[Fit]) -> bool {
        let mut present = fits.iter().flat_map(|fit| fit.present.keys());
        let others = Vec::from_iter(fits.iter().flat_map(|fit| fit.other_versions.keys()));
        let is_runtime = |name: &&str| self.layout.is_runtime(name);
        others.iter().copied().any(is_runtime) || (!others.is_empty() && !present.any(is_runtime))
    }

    fn other_rocm(&self, guest: &Guest, fits: &[Fit]) -> Option<Finding> {
        let first = fits.iter().find(|fit| fit.distance()[..2] != [0, 0])?;
        let versions = BTreeMap::from_iter(fits.iter().flat_map(|fit| &fit.other_versions));
        let symbols = BTreeSet::from_iter(fits.iter().flat_map(|fit| &fit.lacking_symbols));
        let release = self.release();
        let detail = if versions.is_empty() {
            let symbols = text::sample(&Vec::from_iter(symbols), 3);
            format!("it needs {symbols}, which {release} does not have")
        } else {
            let (needed, ours) = (text::list(versions.keys()), text::list(versions.values()));
            format!("it needs {needed}, and {release} has {ours}")
        };
        Some(self.built_for_another_rocm(guest, first.path, &detail))
    }

    /// PyTorch's requirement has a finding of its own.
    fn refused_release(&self, guest: &Guest) -> Option<Finding> {
        let version = self
            .tree
            .version()
            .filter(|_| !guest.is_pytorch() && guest.requires_always(names::SELECTOR))?;
        let wanted = guest.refusal_of(names::SELECTOR, version)?;
        let detail = format!("it requires rocm{wanted}, and this is {}", self.release());
        Some(self.built_for_another_rocm(guest, &guest.name, &detail))
    }

    fn built_for_another_rocm(&self, guest: &Guest, file: &str, detail: &str) -> Finding {
        let (name, release) = (&guest.name, self.release());
        Code::OtherRocm.at(
            file,
            format!("{guest} is built for another ROCm: {detail}"),
            format!(
                "Install a build of {name} for {release}, or the ROCm that this one is for. Its author can build one with rocm[devel]."
            ),
        )
    }

    fn absent_libraries(&self, guest: &Guest, fits: &[Fit], sdk: &Sdk) -> Vec<Finding> {
        let linked = (fits.iter()).flat_map(|fit| fit.absent.iter().map(|name| (fit.path, *name)));
        let required = guest.preloads.required.iter();
        let preloaded = (required.filter(|(_, name)| self.preload_fails(name, sdk)))
            .map(|(path, name)| (path, name.as_str()));
        let findings = [
            self.absence(guest, "links to", linked.collect()),
            self.absence(guest, "has rocm_sdk preload", preloaded.collect()),
        ];
        findings.into_iter().flatten().collect()
    }

    /// `rocm_sdk` passes over a library that is optional, or that this system never has.
    fn preload_fails(&self, short_name: &str, sdk: &Sdk) -> bool {
        let mut manifests = self.tree.manifests.values();
        self.layout.libraries.get(short_name).is_none_or(|library| {
            !library.optional
                && !library.file_name(self.layout.os).to_string().is_empty()
                && sdk.public_library(short_name).is_none()
                && !manifests.any(|manifest| manifest.driver_libraries.contains_key(short_name))
        })
    }

    fn absence(&self, guest: &Guest, verb: &str, needs: Vec<(&SitePath, &str)>) -> Option<Finding> {
        let (file, _) = needs.first()?;
        let absent = BTreeSet::from_iter(needs.iter().map(|(_, name)| *name));
        let is_math = |name: &&str| {
            let by_file = self.layout.library_named(name).map(|(_, library)| library);
            let library = by_file.or(self.layout.libraries.get(*name));
            library.is_some_and(|library| library.wheel == Role::Libraries)
        };
        let has_math = (self.tree.packages.iter()).any(|package| package.role == Role::Libraries);
        let (only, is_in_core) = (&self.tree.only, |name: &String| !is_math(&name.as_str()));
        let (state, remedy) = match self.pip().zip(self.tree.version()) {
            _ if !only.is_empty() && (has_math || only.iter().all(is_in_core)) => (
                format!("which {} does not have, as it was built with --only {}", self.release(), text::list(only)),
                "Use a release that was built with those libraries in --only too, or without that flag.".to_owned(),
            ),
            _ if has_math || !absent.iter().any(is_math) => (
                format!("which {} does not have", self.release()),
                format!(
                    "Install a ROCm release that has what it needs, or a build of {} that does without.",
                    guest.name
                ),
            ),
            Some((pip, version)) => (
                "and ROCm's libraries wheel is not installed".to_owned(),
                pip.install([format!("rocm[libraries]=={version}")]),
            ),
            None => (
                "and ROCm's libraries wheel was not given".to_owned(),
                "Name that wheel too, or the folder of the whole release.".to_owned(),
            ),
        };
        let cause = format!("{guest} {verb} {}, {state}", text::list(absent));
        Some(Code::MissingLibrary.at(file, cause, remedy))
    }
}

/// Keeps those variants of each binary that are nearest to this ROCm. Returns the others' paths too.
fn choose_variants(fits: Vec<Fit>) -> (Vec<Fit>, BTreeSet<String>) {
    let mut nearest = BTreeMap::new();
    for fit in &fits {
        let distance = nearest
            .entry(variant_stem(fit.path))
            .or_insert(fit.distance());
        *distance = fit.distance().min(*distance);
    }
    let (chosen, passed_over): (Vec<_>, Vec<_>) =
        (fits.into_iter()).partition(|fit| fit.distance() == nearest[&variant_stem(fit.path)]);
    let paths = passed_over.iter().map(|fit| fit.path.to_string());
    (chosen, paths.collect())
}

fn note_on_host(guest: &Guest, libraries: &BTreeSet<&str>) -> Option<Finding> {
    let libraries = Vec::from_iter(libraries);
    (!libraries.is_empty()).then(|| {
        let libraries = text::sample(&libraries, 8);
        let cause = format!("{guest} also needs {libraries}, from the machine or another package");
        let finding = Code::HostLibrary.at(&guest.name, cause, "See that they are installed.");
        finding.with_severity(Severity::Note)
    })
}
