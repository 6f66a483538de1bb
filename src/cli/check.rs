use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use rocwheel_base::error::Result;
use rocwheel_check::Report;
use rocwheel_check::frameworks::with_broken_named;
use rocwheel_runtime::simulation::DEFAULT_TIME_LIMIT;
use rocwheel_runtime::smoke::{Run, Spawner};
use serde::Serialize;

use super::{InputFlags, index, libraries, on_threads, output, test};
use crate::simulate::simulate;
use crate::subject::Subject;

/// Prove, with no GPU, that libraries will load and find every kernel
#[derive(Args)]
#[command(after_help = "Examples:
  rocwheel check dist
  rocwheel check dist --simulate
  rocwheel check .venv
  rocwheel check framework.whl dist --family gfx1100
  rocwheel check /opt/rocm --family gfx1151")]
pub struct Check {
    /// Wheels, a folder of them, an index, an environment, an install prefix or TheRock artifacts
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    #[command(flatten)]
    input: InputFlags,

    /// Also run GEMMs on a simulated GPU, for every target. This runs the wheels' code, so use it
    /// only on wheels that you trust
    #[arg(long)]
    simulate: bool,

    /// The Python that runs the simulation, if the wheels need a newer glibc than this one has
    #[arg(long, value_name = "EXECUTABLE", requires = "simulate")]
    python: Option<PathBuf>,

    /// How long one simulated kernel may take
    #[arg(long, value_name = "SECONDS", requires = "simulate", default_value_t = DEFAULT_TIME_LIMIT, value_parser = test::seconds())]
    time_limit: u64,
}

#[derive(Serialize)]
struct Document<'a> {
    #[serde(flatten)]
    report: &'a Report,
    #[serde(skip_serializing_if = "Option::is_none")]
    simulated: Option<&'a [Run]>,
}

impl Check {
    pub fn run(self, interpreter: &Path, native_module: &Path, json: bool) -> Result<bool> {
        let recipe = self.input.recipe(native_module);
        let spawner = Spawner {
            python: self.python.unwrap_or_else(|| interpreter.to_owned()),
            module: native_module.to_owned(),
            time_limit: Duration::from_secs(self.time_limit),
        };
        let (report, runs) = on_threads(self.input.jobs, || {
            let (paths, damage) = index::resolve(&self.paths)?;
            let mut report = Subject::judge(&paths, &recipe, damage)?;
            let runs = self
                .simulate
                .then(|| simulate(&paths, &recipe, &spawner, &mut report));
            Ok((report, runs.transpose()?))
        })?;
        if json {
            let (report, simulated) = (&report, runs.as_deref());
            output::json(report.is_sound(), &Document { report, simulated });
        } else {
            let verdict = if report.is_sound() {
                "Sound"
            } else {
                "Not sound"
            };
            let tally = output::tally(&report.findings);
            let runs: String = runs.iter().flatten().map(describe).collect();
            let verdict = with_broken_named(format!("{verdict}: {tally}."), &report.frameworks);
            let verdict = output::inert(&verdict);
            output::print(&format!("{}{runs}{verdict}\n", output::report(&report)));
        }
        Ok(report.is_sound())
    }
}

fn describe(run: &Run) -> String {
    let heading = format!(
        "{} on a simulated {}: {}",
        run.package, run.target, run.outcome
    );
    let rows = libraries::rows(&run.checks)
        .into_iter()
        .chain(libraries::only_loaded(&run.only_loaded))
        .map(|row| format!("  {row}"));
    let lines = [heading].into_iter().chain(rows);
    lines
        .map(|line| output::inert(&line) + "\n")
        .collect::<String>()
        + "\n"
}
