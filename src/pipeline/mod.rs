//! `rocwheel build`: input, plan, check, write, verify.

mod advice;
mod tree;
mod wheels;

use std::fs;
use std::path::{Path, PathBuf};

use indicatif::ProgressBar;
use pep440_rs::Version;
use rocwheel_base::error::{At, Error, Result};
use rocwheel_base::finding::{Code, Waiver};
use rocwheel_base::{interrupt, paths, text};
use rocwheel_check::Report;
use rocwheel_model::layout::{Layout, Role};
use rocwheel_pack::input::Input;
use rocwheel_pack::plan::{Plan, Request, SearchPath, Shape};
use rocwheel_pack::runtime::Runtime;
use rocwheel_pack::selector::{Selector, selector};
use rocwheel_wheel::cache::{self, Cache};
use rocwheel_wheel::{Compression, Settings, Staging, Timestamp, Wheel};
use serde::Serialize;

use crate::provenance::Provenance;
pub use tree::tree_of;

#[derive(Debug, Default)]
pub struct Options {
    pub inputs: Vec<PathBuf>,
    /// `None` for a development version of the ROCm that the input says it is.
    pub version: Option<Version>,
    pub families: Vec<String>,
    pub release_families: Vec<String>,
    pub shape: Shape,
    pub out: PathBuf,
    pub search_path: Vec<PathBuf>,
    pub layout: Option<String>,
    pub platform_tag: Option<String>,
    pub compression: Compression,
    pub keep_all_targets: bool,
    pub cache: Option<cache::Settings>,
    pub dry_run: bool,
    pub waivers: Vec<Waiver>,
    pub native_module: PathBuf,
    pub runtimes: Vec<PathBuf>,
}

#[derive(Debug, Serialize)]
pub struct Outcome {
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

pub fn build(options: &Options, progress: &ProgressBar) -> Result<Outcome> {
    let settings = Settings {
        compression: options.compression,
        time: Timestamp::from_environment()?,
    };
    let layout = Layout::load(options.layout.as_deref())?;
    let input = Input::scan(&options.inputs, Some(&options.out), &layout)?;
    let layout = input.layout(&layout, options.layout.as_deref())?;
    let version = options
        .version
        .clone()
        .map_or_else(|| default_version(&input), Ok)?;
    let provenance = Provenance::of(&input, &options.search_path);
    let mut plan = Plan::make(Request {
        input,
        layout: &layout,
        families: &options.families,
        release_families: &options.release_families,
        shape: options.shape.clone(),
        search_path: &SearchPath::new(&options.search_path)?,
        runtime: Some(&Runtime::gather(&options.runtimes, &options.native_module)?),
    })?;
    if !options.keep_all_targets {
        plan.thin(&layout)?;
    }
    let files = plan
        .payloads
        .iter()
        .flat_map(|payload| payload.files.values());
    let contents = files.map(|file| &file.content);
    let cache = Cache::new(options.cache.as_ref(), &options.native_module, contents)?;
    let tree = tree_of(&plan, options.platform_tag.as_deref(), &layout, &cache)?;
    let waivers = [
        &layout.waivers[..],
        &options.waivers,
        &placeholder_waivers(&plan),
    ]
    .concat();
    let mut outcome = Outcome {
        version: version.to_string(),
        dry_run: options.dry_run,
        wheels: Vec::new(),
        cache: None,
        report: rocwheel_check::trees(&[tree], &layout, &waivers),
    };
    if !outcome.report.is_sound() {
        (outcome.cache, _) = cache.close();
        return Ok(outcome);
    }

    let mut wheels = wheels::all(&plan, &outcome.report, &layout, &version, options);
    let mut sdists = Vec::new();
    for (folder, release) in plan.release.selectors() {
        match selector(&release, &version, &layout, settings.time) {
            Selector::Wheel(wheel) => wheels.push(wheel),
            Selector::Sdist { file_name, bytes } => {
                sdists.push((paths::join(folder, &file_name), bytes))
            }
        }
    }
    outcome.wheels = wheels
        .iter()
        .map(|wheel| Output::of(wheel, options.dry_run))
        .collect();
    outcome
        .wheels
        .extend(sdists.iter().map(|(file_name, bytes)| Output {
            file: file_name.clone(),
            size: (!options.dry_run).then_some(bytes.len() as u64),
            installed_size: 0,
            file_count: 0,
            members: Vec::new(),
        }));

    if !options.dry_run {
        provenance.record(&mut wheels, &plan.payloads, &cache)?;
        interrupt::catch();
        let staging = Staging::new(&options.out)?;
        let sizes = rocwheel_wheel::write_all(&wheels, &staging, settings, &cache, progress)?;
        for (output, size) in outcome.wheels.iter_mut().zip(sizes) {
            output.size = Some(size);
        }
        for (file_name, bytes) in &sdists {
            fs::write(staging.partial(file_name), bytes).at(staging.final_path(file_name))?;
        }
        interrupt::check()?;
        // The selector comes last, so that it is never there without what it pins.
        staging.publish(outcome.wheels.iter().map(|output| output.file.as_str()))?;
    }
    let mut late = advice::on(&outcome, &options.out, &layout);
    let (usage, trouble) = cache.close();
    outcome.cache = usage;
    late.extend(trouble);
    outcome.report.extend(late, &waivers);
    Ok(outcome)
}

/// TheRock's script takes it from its own checkout, which is where the artifacts have it from.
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

/// A profiler wheel that is there only because the selector offers it has nothing in it.
fn placeholder_waivers(plan: &Plan) -> Vec<Waiver> {
    let empty = plan
        .payloads
        .iter()
        .filter(|payload| payload.role == Role::Profiler && payload.files.is_empty());
    let waivers = empty.map(|payload| format!("{}:{}", Code::EmptyPayload, payload.dir).parse());
    waivers.flatten().collect()
}

impl Output {
    fn of(wheel: &Wheel, with_members: bool) -> Self {
        let members = wheel.members.iter().filter(|_| with_members);
        Self {
            file: wheel.file_name.clone(),
            size: None,
            installed_size: wheel.installed_size(),
            file_count: wheel.members.len() + 2,
            members: members.map(|member| member.path.clone()).collect(),
        }
    }
}
