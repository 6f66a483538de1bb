//! The worker process: the only place where the smoke test touches ROCm's libraries.

#![allow(unsafe_code)]

mod api;
mod device;
mod hipblaslt;
mod hiprtc;
mod miopen;
mod numbers;
mod rocblas;
mod simulator;

use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::cases::Case;
use super::os;
use super::protocol::{Fault, Job, Libraries, MARKER, Message, Verified};
use crate::loader::{self, Scope};

type Result<T = ()> = std::result::Result<T, Fault>;

/// Does the jobs that arrive on stdin, until it closes.
pub fn work() {
    for job in os::jobs() {
        send(&Message::Done(perform(job)));
    }
}

fn send(message: &Message) {
    // A library may have left a line unfinished.
    let line = format!("\n{MARKER}{}\n", json!(message));
    let _ = io::stdout().write_all(line.as_bytes());
}

fn announce(function: &str) {
    send(&Message::Calling(function.to_owned()));
}

fn perform(job: Job) -> Result<Value> {
    Ok(match job {
        Job::Open(file) => {
            announce(os::LOAD_FUNCTION);
            loader::open(&file, Scope::Local).map_err(cannot_load)?;
            json!(loader::loaded_files().map_err(cannot_load)?)
        }
        Job::Load(libraries) => {
            load(&libraries)?;
            json!(loader::loaded_files().map_err(cannot_load)?)
        }
        Job::Run(program, arguments) => json!(run(&program, &arguments)?),
        Job::ListDevices(libraries) => {
            load(&libraries)?;
            json!(device::inventory()?)
        }
        Job::Compute(libraries, case) => {
            load(&libraries)?;
            json!(match libraries.simulation {
                Some(_) => simulator::watch(&libraries.site, || compute(&case))?,
                None => compute(&case)?,
            })
        }
    })
}

fn cannot_load(error: io::Error) -> Fault {
    Fault::CannotLoad(error.to_string())
}

/// As `import torch` does.
fn load(
    Libraries {
        site,
        simulation,
        libraries,
    }: &Libraries,
) -> Result {
    announce(os::LOAD_FUNCTION);
    simulation.iter().try_for_each(simulator::start)?;
    let load = |library| loader::load(site, library, Scope::Global).map_err(cannot_load);
    libraries.iter().try_for_each(load)
}

fn run(program: &Path, arguments: &[String]) -> Result {
    match Command::new(program)
        .args(arguments)
        .stdin(Stdio::null())
        .status()
    {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(status.into()),
        Err(error) => Err(Fault::CannotStart(error.to_string())),
    }
}

fn compute(case: &Case) -> Result<Verified> {
    match case {
        Case::Rocblas(gemm) => rocblas::gemm(gemm),
        Case::Saxpy => rocblas::saxpy(),
        Case::Hipblaslt(gemm) => hipblaslt::matmul(gemm),
        Case::Convolution => miopen::convolution(false),
        Case::ConvolutionSetup => miopen::convolution(true),
        Case::Compile { target, headers } => hiprtc::compile(target, *headers),
    }
}
