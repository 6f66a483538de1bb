//! `rocwheel build`: input, plan, check, write, verify.

mod advice;
mod installable;
mod tools;
mod wheels;

use std::fs;
use std::path::{Path, PathBuf};

use indicatif::ProgressBar;
use pep440_rs::Version;
use rocwheel_base::error::{At, Error, Result};
use rocwheel_base::paths;
use rocwheel_base::{interrupt, text};
use rocwheel_check::Report;
use rocwheel_model::layout::Layout;
use rocwheel_pack::input::Input;
use rocwheel_pack::selector::{Selector, selector};
use rocwheel_wheel::cache;
use rocwheel_wheel::{Compression, Settings, Staging, Timestamp, Wheel};
use serde::Serialize;

use crate::prepare::{Prepared, Recipe};
use crate::provenance::{self, Provenance};

#[derive(Debug, Default)]
pub struct Options {
    pub inputs: Vec<PathBuf>,
    /// `None` for a development version of the ROCm that the input says it is.
    pub version: Option<Version>,
    pub recipe: Recipe,
    pub out: PathBuf,
    pub compression: Compression,
    pub dry_run: bool,
}

#[derive(Debug, Serialize)]
pub struct Built {
    pub version: String,
    pub dry_run: bool,
    /// Empty if the checks refused the build.
    pub wheels: Vec<Output>,
    /// `None` without `--cache`.
    pub cache: Option<cache::Usage>,
    #[serde(flatten)]
    pub report: Report,
}

#[derive(Debug, Serialize)]
pub struct Output {
    pub file: String,
    /// `None` in a dry run.
    pub size: Option<u64>,
    pub installed_size: u64,
    pub file_count: usize,
    /// The paths that it would install; only in a dry run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<String>,
}

pub fn build(options: &Options, progress: &ProgressBar) -> Result<Built> {
    let settings = Settings {
        compression: options.compression,
        time: Timestamp::from_environment()?,
    };
    let recipe = &options.recipe;
    let mut layout = Layout::load(recipe.layout.as_deref())?;
    let input = recipe.scan(&options.inputs, Some(&options.out), &mut layout)?;
    let version = options
        .version
        .clone()
        .map_or_else(|| default_version(&input), Ok)?;
    let mut provenance = Provenance::of(&input, &recipe.search_path, &layout)?;
    let Prepared { plan, tree, cache } = recipe.prepare(input, &layout)?;
    let waivers = recipe.waivers(&layout, Some(&plan));
    let savings = match recipe.compress_kernels {
        true => Vec::new(),
        false => advice::savings(&plan, &tree, &layout, &cache)?,
    };
    let mut built = Built {
        version: version.to_string(),
        dry_run: options.dry_run,
        wheels: Vec::new(),
        cache: None,
        report: rocwheel_check::trees(&[tree], &layout, &waivers),
    };
    if !built.report.is_sound() {
        (built.cache, _) = cache.close();
        return Ok(built);
    }

    let accounts = (plan.payloads.iter()).map(|payload| provenance.account_for(payload, &layout));
    let accounts: Vec<_> = accounts.collect::<Result<_>>()?;
    let mut wheels = wheels::all(&plan, &accounts, &built.report, &layout, &version, recipe);
    let faults = Vec::from_iter(wheels.iter().flat_map(installable::faults));
    if !faults.is_empty() {
        // No waiver can make such a wheel install.
        built.report.findings.splice(..0, faults);
        (built.cache, _) = cache.close();
        return Ok(built);
    }
    let mut sdists = Vec::new();
    for (folder, release) in plan.release.selectors() {
        let selector = selector(&release, &version, &layout, settings.time);
        let core = &mut wheels[0];
        core.selectors
            .push(selector.pins(&version).at(&options.out)?);
        match selector {
            Selector::Wheel(wheel) => wheels.push(wheel),
            Selector::Sdist { file_name, bytes } => {
                sdists.push((paths::join(folder, &file_name), bytes))
            }
        }
    }
    built.wheels = wheels
        .iter()
        .map(|wheel| Output::of(wheel, options.dry_run))
        .collect();
    built
        .wheels
        .extend(sdists.iter().map(|(file_name, bytes)| Output {
            file: file_name.clone(),
            size: (!options.dry_run).then_some(bytes.len() as u64),
            installed_size: 0,
            file_count: 0,
            members: Vec::new(),
        }));

    if !options.dry_run {
        provenance::record(&mut wheels, &plan.payloads, accounts, &cache)?;
        interrupt::catch();
        let staging = Staging::new(&options.out)?;
        let sizes = rocwheel_wheel::write_all(&wheels, &staging, settings, &cache, progress)?;
        for (output, size) in built.wheels.iter_mut().zip(sizes) {
            output.size = Some(size);
        }
        for (file_name, bytes) in &sdists {
            fs::write(staging.partial(file_name), bytes).at(staging.final_path(file_name))?;
        }
        interrupt::check()?;
        // The selector comes last, so that it is never there without what it pins.
        staging.publish(built.wheels.iter().map(|output| output.file.as_str()))?;
    }
    let mut late = advice::on(&built, &options.out, &layout);
    late.extend(savings);
    let (usage, trouble) = cache.close();
    built.cache = usage;
    late.extend(trouble);
    built.report.extend(late, &waivers);
    Ok(built)
}

/// The version that the artifacts state, or else the one in the `version.json` of a TheRock checkout.
fn default_version(input: &Input) -> Result<Version> {
    let in_checkout = || {
        let file: serde_json::Value =
            serde_json::from_str(&text::read(Path::new("version.json")).ok()?).ok()?;
        Some(file["rocm-version"].as_str()?.to_owned())
    };
    let rocm = input.declared()?.rocm_version.or_else(in_checkout);
    rocm.and_then(|rocm| format!("{rocm}.dev0").parse().ok())
        .ok_or_else(|| {
            let cause = "neither the artifacts nor a version.json here say which ROCm this is";
            Error::new("--version", cause, "Give the version.")
        })
}

impl Output {
    fn of(wheel: &Wheel, with_members: bool) -> Self {
        Self {
            file: wheel.file_name.clone(),
            size: None,
            installed_size: wheel.installed_size(),
            file_count: wheel.file_count(),
            members: wheel.paths().filter(|_| with_members).collect(),
        }
    }
}
