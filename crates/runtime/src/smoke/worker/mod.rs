//! The worker process: the only place where the smoke test touches ROCm's libraries.

#![allow(unsafe_code)]

mod api;
mod comgr;
mod device;
mod hipblas;
mod hipblaslt;
mod hipcc;
mod hipfft;
mod hiprand;
mod hiprtc;
mod hipsolver;
mod hipsparse;
mod miopen;
mod numbers;
mod rccl;
mod reply;
mod rocblas;
mod simulator;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::cases::Case;
use super::fault::Fault;
use super::os;
use super::protocol::{Job, Libraries, Message, SdkRequest, Verified};
use crate::loader::{self, Scope};
use crate::simulation;
use reply::{Result, announce, cannot_load, send};

/// The `rocm_sdk` package of the environment under test. An error is the exception that it raised.
pub trait RocmSdk {
    /// Calls `find_libraries`; with `load`, first `initialize_process`, as `import torch` does.
    fn call(&self, request: &SdkRequest, load: bool) -> std::result::Result<Vec<PathBuf>, String>;
}

/// Does the jobs that arrive on stdin, until it closes.
pub fn work(rocm_sdk: &dyn RocmSdk) {
    for job in os::jobs() {
        send(&Message::Done(perform(job, rocm_sdk)));
    }
}

fn perform(job: Job, rocm_sdk: &dyn RocmSdk) -> Result<Value> {
    Ok(match job {
        Job::Open(file) => {
            announce(os::LOAD_FUNCTION);
            loader::open(&file, Scope::Local).map_err(cannot_load)?;
            json!(loader::loaded_files().map_err(cannot_load)?)
        }
        Job::Load(libraries) => {
            load(&libraries, rocm_sdk)?;
            json!(loader::loaded_files().map_err(cannot_load)?)
        }
        Job::Find(request) => json!(rocm_sdk.call(&request, false).map_err(Fault::Raised)?),
        Job::Run(program, arguments) => json!(run(&program, &arguments)?),
        Job::ListDevices(libraries) => {
            load(&libraries, rocm_sdk)?;
            json!(device::inventory()?)
        }
        Job::Unbundle(libraries) => {
            load(&libraries, rocm_sdk)?;
            json!(comgr::unbundles_rightly()?)
        }
        Job::Compute(libraries, case) => {
            load(&libraries, rocm_sdk)?;
            json!(compute(&case, &libraries)?)
        }
    })
}

fn load(wanted: &Libraries, rocm_sdk: &dyn RocmSdk) -> Result {
    announce(os::LOAD_FUNCTION);
    if simulation::inherited().is_some() {
        simulator::events()?;
    }
    if let Some(request) = &wanted.through_sdk {
        announce("rocm_sdk.initialize_process");
        rocm_sdk.call(request, true).map_err(Fault::Raised)?;
        announce(os::LOAD_FUNCTION);
    }
    // What `rocm_sdk` has loaded stays first in the search for symbols.
    for library in &wanted.libraries {
        loader::load(&wanted.site, library, Scope::Global).map_err(cannot_load)?;
    }
    Ok(())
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

fn compute(case: &Case, libraries: &Libraries) -> Result<Verified> {
    let is_simulated = simulation::inherited().is_some();
    if is_simulated && simulator::is_stand_in() {
        let what = "stand-ins that compute on the CPU";
        return Err(Fault::Unmodelled(what.to_owned()));
    }
    let outcome = match case {
        Case::Rocblas(gemm) => rocblas::gemm(gemm),
        Case::Saxpy => rocblas::saxpy(),
        Case::Hipblaslt(gemm) => hipblaslt::matmul(gemm),
        Case::Hipblas(gemm) => hipblas::sgemm(gemm),
        Case::Fft => hipfft::forward(),
        Case::Philox => hiprand::generate(),
        Case::LuSolve => hipsolver::solve(),
        Case::SparseProduct => hipsparse::product(),
        Case::AllReduce => rccl::all_reduce(),
        Case::Convolution => miopen::convolution(),
        Case::Compile { target, headers } => hiprtc::compile(target, *headers),
        // Its kernels run in another process.
        Case::Program(program) => return hipcc::build_and_run(program, libraries),
    };
    match is_simulated {
        true => simulator::judge(&libraries.site, outcome, simulator::events()?),
        false => outcome,
    }
}
