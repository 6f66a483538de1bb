//! hipcc: compiles, links and runs a HIP program, as docs/devel.md tells users to.

use std::env::{self, consts::EXE_SUFFIX};
use std::fs;
use std::process::{Command, Stdio};

use super::numbers::{self, Expected};
use super::reply::{Result, announce};
use super::simulator;
use crate::simulation;
use crate::smoke::cases::Program;
use crate::smoke::fault::Fault;
use crate::smoke::protocol::{Libraries, Verified};

const SOURCE: &str = include_str!("../scripts/program.hip");
const COUNT: usize = 100;

pub fn build_and_run(program: &Program, hip: &Libraries) -> Result<Verified> {
    let is_simulated = simulation::inherited().is_some();
    let name = format!("program{EXE_SUFFIX}");
    announce("hipcc");
    fs::write(program.folder.join("program.hip"), SOURCE).map_err(cannot_start)?;
    let mut hipcc = Command::new(&program.hipcc);
    // hipcc hands its arguments to a shell, so they hold no folder's name.
    hipcc.current_dir(&program.folder);
    hipcc.arg(format!("--offload-arch={}", program.target));
    hipcc.args(["program.hip", "-o", &name]);
    if is_simulated {
        hipcc.args(["-DSIMULATED", "-ldl"]);
    }
    output_of(hipcc.stdout(Stdio::inherit()))?;

    announce("the program");
    let mut run = Command::new(program.folder.join(name));
    if cfg!(windows) {
        // A program has no RPATH there, so it gets the folders that `rocm-sdk run` would give it.
        let files = hip.libraries.iter().flat_map(|each| &each.load_order);
        let ours = files.map(|file| file.parent().on_disk(&hip.site));
        let theirs = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths(ours.chain(env::split_paths(&theirs)));
        run.env("PATH", path.map_err(cannot_start)?);
    }
    let printed = output_of(&mut run)?;
    let line = |label| printed.lines().find_map(|line| line.strip_prefix(label));
    let outcome = check(line("squares:").unwrap_or_default());
    match line("events:").and_then(|json| serde_json::from_str(json).ok()) {
        Some(events) => simulator::judge(&hip.site, outcome, events),
        None => outcome,
    }
}

fn check(squares: &str) -> Result<Verified> {
    let squares = squares
        .split_whitespace()
        .map_while(|each| each.parse().ok());
    let mut squares: Vec<f64> = squares.collect();
    squares.resize(COUNT, f64::NAN);
    numbers::check(&squares, 1, |root| Expected::exactly((root * root) as f64))
}

fn output_of(command: &mut Command) -> Result<String> {
    let command = command.stdin(Stdio::null()).stderr(Stdio::inherit());
    let output = command.output().map_err(cannot_start)?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        false => Err(output.status.into()),
    }
}

fn cannot_start(error: impl ToString) -> Fault {
    Fault::CannotStart(error.to_string())
}
