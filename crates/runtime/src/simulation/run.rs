//! `rocm-sdk run --simulate`: runs a command on a simulated GPU, and never lets it pass falsely.

use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus};

use rocwheel_base::error::{At, Result};
use rocwheel_base::text;
use rocwheel_model::layout::Layout;
use rocwheel_model::manifest::Manifest;
use signal_hook::low_level::signal_name;

use super::Simulation;
use super::journal::{Journal, pass_on_failure};
use super::supervisor::Supervisor;

pub struct Request<'a> {
    /// The extension module in the core wheel.
    pub module: &'a Path,
    /// That wheel's manifest, which has the GPUs that its builder's layout added.
    pub manifest: &'a Path,
    pub target: &'a str,
    pub time_limit: u64,
    /// The program, and then its arguments.
    pub command: &'a [OsString],
}

/// The inner error is that the program could not be started.
pub fn run(request: &Request) -> Result<io::Result<ExitStatus>> {
    let Request { manifest, .. } = *request;
    let [program, arguments @ ..] = request.command else {
        return Ok(Err(io::ErrorKind::NotFound.into()));
    };
    let recorded = fs::read(manifest).and_then(|bytes| Manifest::parse(&bytes));
    let mut layout = Layout::builtin();
    layout.learn(&recorded.at(manifest)?.layouts, &manifest.to_string_lossy())?;

    let supervisor = Supervisor::new().at(Path::new(program))?;
    let mut simulation = Simulation::new(
        request.module,
        request.target,
        &layout.gpus,
        request.time_limit,
    )?;
    let journal_path = simulation.folder.path().join("journal");
    let mut journal = Journal::create(&journal_path).at(&journal_path)?;
    let outer_journal = simulation.settings.journal.replace(journal_path.clone());
    simulation.settings.keeps_events = false;

    let mut command = Command::new(program);
    simulation.setup().apply(command.args(arguments));
    let target = &simulation.settings.gpu.target;
    say(&format!(
        "the GPU is a simulated {target}; no real GPU is used"
    ));
    let child = match supervisor.spawn(&mut command) {
        Ok(child) => child,
        Err(error) => return Ok(Err(error)),
    };
    let interrupted = || {
        if let Some(path) = simulation.settings.interruption() {
            // Without it, the kernel still ends at its time limit.
            let _ = fs::write(path, "\n");
        }
    };
    let mut relay = || {
        journal
            .catch_up()
            .map(|news| news.iter().for_each(|line| say(line)))
    };
    let ended =
        std::iter::repeat_with(|| relay().and_then(|()| supervisor.poll(child, interrupted)))
            .find_map(Result::transpose);
    let killed = supervisor.clear_up();
    let status = relay()
        .and(ended.expect("the search is endless"))
        .at(&journal_path)?;

    if killed > 0 {
        let processes = text::count(killed, "background job");
        say(&format!(
            "the simulated GPU ends with the command, so {processes} had to be killed"
        ));
    }
    if let Some(signal) = status.signal() {
        let name = signal_name(signal).map_or(format!("signal {signal}"), str::to_owned);
        say(&format!("the command was ended by {name}"));
    }
    let computed = text::count(journal.computed, "kernel");
    if journal.unfinished() > 0 {
        let kernels = text::count(journal.unfinished(), "kernel");
        say(&format!(
            "error: a process ended while the simulated GPU was still running {kernels}"
        ));
    }
    Ok(Ok(match journal.failed + journal.unfinished() {
        0 => {
            say(&format!("the simulated GPU computed {computed}"));
            status
        }
        failed => {
            say(&format!(
                "error: the simulated GPU computed {computed} and failed on {failed}, so the \
                 command's results are not to be trusted"
            ));
            if let Some(outer) = &outer_journal {
                pass_on_failure(outer).at(outer)?;
            }
            const EXIT_1: i32 = 1 << 8;
            if status.success() {
                ExitStatus::from_raw(EXIT_1)
            } else {
                status
            }
        }
    }))
}

fn say(message: &str) {
    let _ = io::stderr().write_all(format!("rocm-sdk: {message}\n").as_bytes());
}
