//! `rocwheel test`, which is also `rocm-sdk test`, and its report of one screen.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use clap::builder::RangedU64ValueParser;
use rocwheel_base::error::{Error, Result};
use rocwheel_base::finding::{Finding, Severity};
use rocwheel_base::paths;
use rocwheel_runtime::simulation::DEFAULT_TIME_LIMIT;
use rocwheel_runtime::smoke::{self, Check, Depth, Options, Report, Spawner, Stage, StageName};

use super::{libraries, output};

// These keep the report to 24 lines.
const MAX_ROWS_IN_STAGE: usize = 4;
const MAX_OTHER_FINDINGS: usize = 3;
const MAX_WAIVED: usize = 2;

/// Run real GEMMs with the installed ROCm wheels, and say why if they cannot run
#[derive(Args)]
#[command(after_help = "Examples:
  rocwheel test
  rocwheel test --no-gpu --python .venv/bin/python")]
pub struct Test {
    /// Run only the stages that need no GPU, as in a container build
    #[arg(long, conflicts_with_all = ["device", "full", "list"])]
    no_gpu: bool,
    /// Test only this GPU, as HIP numbers them
    #[arg(long, value_name = "N")]
    device: Option<usize>,
    /// Add large and tall GEMMs with their GFLOP/s, an FFT, and a program built by hipcc
    #[arg(long, conflicts_with = "list")]
    full: bool,
    /// Run the real libraries on a simulated GPU, such as gfx1100, instead of this machine's
    #[arg(long, value_name = "TARGET", conflicts_with_all = ["no_gpu", "device", "list"])]
    simulate: Option<String>,
    /// Only list the GPUs and say whether the wheels cover them
    #[arg(long)]
    list: bool,
    /// Test the environment of this Python instead
    #[arg(long, value_name = "EXECUTABLE")]
    python: Option<PathBuf>,
    /// How long one check may take before it counts as hung; with --simulate, one kernel
    #[arg(long, value_name = "SECONDS", default_value_t = DEFAULT_TIME_LIMIT, value_parser = seconds())]
    time_limit: u64,
    /// Read dev, proc and sys from this folder
    #[arg(long, hide = true, default_value = "/")]
    system_root: PathBuf,
}

pub(super) fn seconds() -> RangedU64ValueParser {
    clap::value_parser!(u64).range(1..)
}

impl Test {
    pub fn run(self, interpreter: &Path, native_module: &Path, json: bool) -> Result<bool> {
        let spawner = Spawner {
            python: self.python.unwrap_or_else(|| interpreter.to_owned()),
            module: native_module.to_owned(),
            time_limit: Duration::from_secs(self.time_limit),
        };
        let options = Options {
            depth: match (self.no_gpu, self.list) {
                (true, _) => Depth::NoGpu,
                (_, true) => Depth::List,
                _ => Depth::Compute,
            },
            device: self.device,
            full: self.full,
            simulate: self.simulate,
            system_root: self.system_root,
        };
        let mask = |error: Error| {
            serde_json::from_value(smoke::masked(&error.explanation()))
                .map_or(error, Error::Refused)
        };
        let report = smoke::run(spawner, &options).map_err(|e| if json { mask(e) } else { e })?;
        if json {
            output::json(report.passed, &smoke::masked(&report));
        } else {
            let lines = lines(&report).into_iter();
            output::print(
                &lines
                    .map(|line| output::inert(&line) + "\n")
                    .collect::<String>(),
            );
        }
        Ok(report.passed)
    }
}

fn lines(report: &Report) -> Vec<String> {
    let mut lines = Vec::new();
    for stage in &report.stages {
        let (title, rows) = match stage.name {
            StageName::Install => ("Install", stage.checks.iter().map(row).collect()),
            StageName::System => ("System", vec![]),
            StageName::Gpus => ("GPUs", stage.checks.iter().map(row).collect()),
            StageName::Load => ("Load", vec![]),
            StageName::Compute => ("Compute", libraries::rows(&stage.checks)),
            StageName::PyTorch => ("PyTorch", vec![]),
        };
        lines.push(format!(
            "{title:8} {:8} {}",
            stage.outcome.to_string(),
            stage.summary
        ));
        let rows = match stage.name {
            StageName::Compute => {
                let only_loaded = libraries::only_loaded(&report.only_loaded);
                [
                    first_few(rows, libraries::MAX_ROWS),
                    Vec::from_iter(only_loaded),
                ]
                .concat()
            }
            _ => first_few(rows, MAX_ROWS_IN_STAGE),
        };
        lines.extend(rows.iter().map(|row| format!("{:20}{row}", "")));
    }
    lines.push(String::new());
    lines.extend(waived(report));

    let advice = Stage::advice(&report.stages, &report.frameworks);
    let others = advice
        .get(1..)
        .unwrap_or_default()
        .chunk_by(|a, b| a.code == b.code);
    lines.extend(first_few(
        others.map(headline).collect(),
        MAX_OTHER_FINDINGS,
    ));
    // It names the frameworks that will not work, and then nothing may push it out of sight.
    let is_verdict_last = report.frameworks.iter().any(|framework| !framework.works);
    lines.extend((!is_verdict_last).then(|| report.verdict.clone()));
    if let Some(Finding {
        severity,
        code,
        file,
        cause,
        remedy,
        ..
    }) = &report.first
    {
        lines.push(format!("{severity}[{code}] {file}: {cause}"));
        lines.push(format!("First thing to do: {remedy}"));
    }
    lines.extend(is_verdict_last.then(|| report.verdict.clone()));
    lines
}

fn first_few(mut rows: Vec<String>, most: usize) -> Vec<String> {
    if rows.len() > most {
        let hidden = rows.split_off(most - 1).len();
        rows.push(format!("... and {hidden} more; --json lists them"));
    }
    rows
}

fn headline(alike: &[&Finding]) -> String {
    let Finding {
        severity,
        code,
        file,
        cause,
        ..
    } = alike[0];
    let times = if alike.len() > 1 {
        format!(" x{}", alike.len())
    } else {
        String::new()
    };
    let file = paths::file_name(file);
    let kind = if alike[0].waived {
        "waived".to_owned()
    } else {
        severity.to_string()
    };
    format!("{kind}[{code}]{times} {file}: {cause}")
}

/// The errors that whoever built the wheels accepted. What they stop is skipped, not passed.
fn waived(report: &Report) -> Vec<String> {
    let install = report
        .stages
        .iter()
        .filter(|stage| stage.name == StageName::Install);
    let mut waived = Vec::from_iter(install.flat_map(|stage| &stage.findings));
    waived.retain(|finding| finding.waived && finding.severity == Severity::Error);
    let alike = waived.chunk_by(|a, b| a.code == b.code);
    first_few(alike.map(headline).collect(), MAX_WAIVED)
}

fn row(check: &Check) -> String {
    format!("{}: {}", check.name, check.detail)
}
