//! The ROCm wheels in the environment under test.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::OnceLock;

use rocwheel_base::error::{Error, Result};
use rocwheel_base::paths::SitePath;
use rocwheel_check::frameworks::{self, Framework, Guest};
use rocwheel_check::tree::Tree;
use rocwheel_check::{PackageReport, Status};
use rocwheel_model::layout::{Layout, Os, Role};
use rocwheel_model::manifest::{Manifest, PublicLibrary};
use rocwheel_model::names;
use rocwheel_wheel::environment::{self, Distribution};
use rocwheel_wheel::pip::Pip;

use super::knowledge::HIP;
use super::protocol::{Libraries, SdkRequest};
use super::python::Python;
use crate::simulation::Simulation;

pub struct Sdk {
    pub site: PathBuf,
    pub version: String,
    /// Where Python looks for packages.
    python_path: Vec<PathBuf>,
    pub layout: Layout,
    /// What the static checks found.
    pub checked: rocwheel_check::Report,
    tree: Tree,
    /// Everything that Python can import, in the order that it looks.
    pub distributions: Vec<Distribution>,
    /// Writes the pip commands of remedies.
    pub pip: Pip,
    /// By the requirement that names their wheel.
    pub damaged_files: OnceLock<BTreeMap<String, Vec<String>>>,
    /// What takes the place of the driver, if anything does.
    pub simulation: Option<Simulation>,
}

impl Sdk {
    pub fn find(python: &Python) -> Result<Self> {
        // Like Python, this skips a folder that cannot be read.
        let found = python
            .path
            .iter()
            .flat_map(|folder| environment::distributions(folder));
        let distributions: Vec<_> = found.flatten().collect();
        let rocm = distributions
            .iter()
            .filter(|each| names::is_rocm(&each.name));
        let anchor = rocm.min_by_key(|each| names::role(&each.name) != Role::Core);
        let Some(anchor) = anchor else {
            let remedy = "Name another environment with --python, or install `rocm[libraries]` \
                          there with the --index-url of whoever built the wheels.";
            return Err(Error::new(
                python.executable.display(),
                "it has no ROCm wheels",
                remedy,
            ));
        };
        let site = anchor
            .dist_info
            .parent()
            .unwrap_or(&anchor.dist_info)
            .to_owned();
        // The wheels find one another by relative paths, and only core's folder is checked.
        let math =
            || (distributions.iter()).filter(|each| names::role(&each.name) == Role::Libraries);
        if let Some(apart) = math()
            .next()
            .filter(|_| !math().any(|each| each.dist_info.starts_with(&site)))
        {
            return Err(Error::new(
                apart.dist_info.display(),
                format!("it is not beside {}, in {}", anchor.name, site.display()),
                "Install all the ROCm wheels in one environment.",
            ));
        }
        let (checked, tree, layout) = rocwheel_check::installed(&site)?;
        Ok(Self {
            version: anchor.version.clone(),
            layout: layout.on(Os::HERE).into_owned(),
            checked,
            tree,
            python_path: python.path.clone(),
            pip: Pip::of(&site, &distributions),
            site,
            distributions,
            damaged_files: OnceLock::new(),
            simulation: None,
        })
    }

    /// The verdict on each installed framework, for these GPUs. None is imported.
    pub fn frameworks(&self, gpus: &[String]) -> Result<Vec<Framework>> {
        let guests = Guest::installed(&self.distributions, &self.layout)?;
        Ok(frameworks::judge(&guests, &self.tree, &self.layout, gpus))
    }

    pub fn distribution(&self, name: &str) -> Option<&Distribution> {
        self.distributions
            .iter()
            .find(|each| names::same(&each.name, name))
    }

    pub fn versions(&self) -> BTreeMap<String, String> {
        let relevant = self
            .distributions
            .iter()
            .rev()
            .filter(|each| names::is_rocm(&each.name) || each.name.contains("torch"));
        relevant
            .map(|each| (names::normalized(&each.name), each.version.clone()))
            .collect()
    }

    pub fn packages(&self) -> impl Iterator<Item = &PackageReport> {
        self.checked.packages.iter()
    }

    /// A library from any wheel.
    pub fn has(&self, library: &str) -> bool {
        self.packages()
            .any(|package| package.manifest.libraries.contains_key(library))
    }

    /// Why a library that no wheel has is not tested.
    pub fn why_absent(&self) -> String {
        match Vec::from_iter(self.checked.only()).join(",") {
            only if only.is_empty() => "it is not installed".to_owned(),
            only => format!("the wheels were built with --only {only}"),
        }
    }

    /// The wheels of math libraries or kernels.
    pub fn math_packages(&self) -> impl Iterator<Item = &PackageReport> {
        self.packages()
            .filter(|package| matches!(package.manifest.role, Role::Libraries | Role::Device))
    }

    /// The wheels that were built for this GPU.
    pub fn covering(&self, target: &str) -> impl Iterator<Item = &PackageReport> {
        self.math_packages()
            .filter(move |package| package.manifest.targets.iter().any(|t| t == target))
    }

    /// The copy of a library that goes with these kernels, and its wheel.
    pub fn library(
        &self,
        name: &str,
        kernels: Option<&PackageReport>,
    ) -> Option<(&PackageReport, &PublicLibrary)> {
        let beside =
            |package: &PackageReport| kernels.is_some_and(|kernels| kernels.dir == package.dir);
        let mut packages = self
            .packages()
            .filter(|package| package.manifest.role == Role::Core || beside(package));
        packages.find_map(|package| Some((package, package.manifest.libraries.get(name)?)))
    }

    /// The name of the display driver's HIP runtime, if the wheels rely on that.
    pub fn driver_hip(&self) -> Option<&str> {
        let mut manifests = self.packages().map(|package| &package.manifest);
        manifests.find_map(|manifest| Some(manifest.driver_libraries.get(HIP)?.as_str()))
    }

    /// The libraries wheels. Several are installed only if each family has its own.
    pub fn families(&self) -> impl Iterator<Item = &PackageReport> {
        self.packages()
            .filter(|package| package.manifest.role == Role::Libraries)
    }

    /// `None` if `rocm_sdk` is not installed.
    pub fn request<'a>(
        &self,
        short_names: impl IntoIterator<Item = &'a str>,
    ) -> Option<SdkRequest> {
        self.distribution(names::SELECTOR)?;
        Some(SdkRequest {
            python_path: self.python_path.clone(),
            short_names: short_names.into_iter().map(str::to_owned).collect(),
        })
    }

    /// The variables that the installed manifests have `rocm_sdk` set, unless the user has.
    pub fn recorded_variables(&self) -> BTreeMap<String, String> {
        let installed = self.packages().filter_map(|package| {
            let path = package.manifest.path(&package.dir).on_disk(&self.site);
            Manifest::parse(&std::fs::read(path).ok()?).ok()
        });
        let libraries = installed.flat_map(|manifest| manifest.libraries.into_values());
        libraries.flat_map(|library| library.variables).collect()
    }

    /// HIP, and then `more`.
    pub fn with_hip(&self, more: Option<&PublicLibrary>) -> Libraries {
        let hip = self.library(HIP, None).map(|(_, library)| library);
        let drivers = self.driver_hip().map(|name| PublicLibrary {
            path: SitePath::new(name),
            ..PublicLibrary::default()
        });
        let hip = hip.or(drivers.as_ref());
        Libraries {
            site: self.site.clone(),
            through_sdk: None,
            libraries: hip.into_iter().chain(more).cloned().collect(),
        }
    }

    /// Whether upstream leaves this GPU out of this library, and these wheels do too.
    pub fn is_unsupported(&self, library: &str, target: &str) -> bool {
        let mut cells = self
            .checked
            .coverage
            .iter()
            .filter(|cell| cell.library == library && cell.target == target);
        let excluded = self.layout.excludes(library, target);
        match cells.next().map(|cell| cell.status) {
            Some(Status::Complete) => false,
            status => excluded || status == Some(Status::Unsupported),
        }
    }
}
