//! `check --simulate`: the one check that runs the wheels' code. Wheels are unpacked into a
//! temporary folder, and an environment is used where it is.

use std::collections::{BTreeMap, BTreeSet};
use std::env::consts::ARCH;
use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use pep440_rs::Version;
use rayon::prelude::*;
use rocwheel_base::error::{At, Error, Result};
use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::interrupt;
use rocwheel_base::temporary;
use rocwheel_check::Report;
use rocwheel_model::layout::{Layout, Os, Role};
use rocwheel_model::names;
use rocwheel_runtime::smoke::{self, Run, Spawner};
use rocwheel_wheel::environment::site_packages;
use rocwheel_wheel::{FileName, distributions_at, release_of};
use zip::ZipArchive;

use crate::prepare::Recipe;

/// Adds what the libraries themselves say to the static checks' `report`.
pub fn simulate(
    paths: &[PathBuf],
    recipe: &Recipe,
    spawner: &Spawner,
    report: &mut Report,
) -> Result<Vec<Run>> {
    let (mut sites, mut wheels) = (Vec::new(), BTreeSet::new());
    for path in paths {
        match (site_packages(path)?, distributions_at(path)?) {
            (Some(site), _) => sites.push(site),
            (None, found) if !found.is_empty() => wheels.extend(found),
            _ => {
                let cause = "--simulate runs wheels or an environment, and this is neither";
                let remedy = "Pack it with `rocwheel build`, then check the wheels.";
                return Err(Error::new(path.display(), cause, remedy));
            }
        }
    }
    let waivers = recipe.waivers(&Layout::load(recipe.layout.as_deref())?, None);
    let (mut runs, mut findings) = (Vec::new(), Vec::new());
    if report.is_sound() {
        let math = report
            .packages
            .iter()
            .filter(|p| p.manifest.role != Role::Core);
        let targets: BTreeSet<_> = math.flat_map(|p| p.manifest.targets.clone()).collect();
        for site in &sites {
            runs.extend(smoke::every_target(
                spawner,
                site,
                &targets,
                &waivers,
                &mut findings,
            )?);
        }
        for wheels in releases(&wheels, &mut findings).values() {
            interrupt::catch();
            let site = temporary::Folder::new().at(std::env::temp_dir())?;
            (wheels.par_iter()).try_for_each(|wheel| unpack(wheel, site.path()).at(site.path()))?;
            runs.extend(smoke::every_target(
                spawner,
                site.path(),
                &targets,
                &waivers,
                &mut findings,
            )?);
        }
        interrupt::check()?;
    }
    if runs.is_empty() && findings.is_empty() {
        let only = report.only();
        let is_core_alone = report
            .packages
            .iter()
            .map(|each| &each.manifest)
            .any(|manifest| {
                manifest.role == Role::Core
                    && only
                        .iter()
                        .all(|&name| manifest.libraries.contains_key(name))
            });
        let (cause, remedy) = match report.is_sound() {
            true if !only.is_empty() && is_core_alone => (
                "the release was built with --only, for no library that has kernels",
                "Leave out --simulate, or build it with a math library in --only.",
            ),
            true => ("no wheel has kernels", "Name the libraries' wheels too."),
            false => ("the static checks found errors", "Fix those first."),
        };
        let cause = format!("nothing was simulated: {cause}");
        findings.push(Code::UncheckedSimulation.at("--simulate", cause, remedy));
    }
    report.extend(findings, &waivers);
    Ok(runs)
}

/// The wheels that the libraries need, in the sets that are installed together.
fn releases<'a>(
    paths: &'a BTreeSet<PathBuf>,
    findings: &mut Vec<Finding>,
) -> BTreeMap<Version, Vec<&'a Path>> {
    let mut sets = BTreeMap::<_, Vec<_>>::new();
    for path in paths {
        let file_name = path.file_name().unwrap_or_default().to_string_lossy();
        let Some(named) = FileName::parse(&file_name) else {
            continue;
        };
        let (Role::Core | Role::Libraries | Role::Device, Ok(version)) =
            (names::role(named.distribution), named.version.parse())
        else {
            continue;
        };
        let platform = named.platform_tags.join(".");
        if platform == "any" || (named.os() == Some(Os::Linux) && platform.ends_with(ARCH)) {
            sets.entry(release_of(&version))
                .or_default()
                .push(path.as_path());
        } else {
            let cause = format!("it was not simulated: this machine cannot run {platform} code");
            let remedy = "The simulator needs Linux on the wheels' own CPU.";
            findings.push(Code::UncheckedSimulation.at(&file_name, cause, remedy));
        }
    }
    sets
}

fn unpack(wheel: &Path, site: &Path) -> io::Result<()> {
    Ok(ZipArchive::new(BufReader::new(File::open(wheel)?))?.extract(site)?)
}
