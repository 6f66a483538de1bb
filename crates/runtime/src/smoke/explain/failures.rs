//! Turns the failure of a worker into a finding that puts the blame where it belongs.

use std::fmt::Display;

use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::paths;
use rocwheel_model::manifest::PublicLibrary;

use super::{local, needs, windows};
use crate::smoke::cases::{Case, Suite};
use crate::smoke::context::Context;
use crate::smoke::fault::{Failure, Fault};
use crate::smoke::os::{CXX_HEADERS, DRIVER_LOG, DRIVER_REMEDY};
use crate::smoke::probe::Usable;

use crate::smoke::cause::REPORT;

fn code_of(fault: &Fault) -> Code {
    match fault {
        Fault::CannotLoad(_) | Fault::Raised(_) | Fault::CannotStart(_) => Code::CannotLoad,
        Fault::NoSuchFunction | Fault::Status(_) | Fault::NoAlgorithm => Code::CallFailed,
        Fault::Wrong(_) => Code::WrongResult,
        Fault::Unmodelled(_) => Code::UncheckedSimulation,
        Fault::Exit(_) | Fault::Signal(_) | Fault::Exception(_) => Code::Crash,
        Fault::Hung { .. } => Code::Hang,
    }
}

/// The remedy that is left once no local cause is found.
pub fn blame_wheels() -> String {
    format!("No cause was found on this machine, so {REPORT}.")
}

/// `local::explained` may yet find a better cause.
pub fn load_failure(context: &Context, path: &str, failure: &Failure) -> Finding {
    let (sdk, repair) = (&context.sdk, blame_wheels());
    let Fault::CannotLoad(message) = &failure.fault else {
        return code_of(&failure.fault).at(path, failure, repair);
    };
    if cfg!(windows) {
        return windows::load_failure(sdk, path, message, repair);
    }
    // glibc names the file that is at fault, which is seldom the one that was asked for.
    let (culprit, complaint) = message.split_once(": ").unwrap_or(("", message));
    if complaint.starts_with("version `")
        && sdk
            .layout
            .platform
            .provides
            .matches(paths::file_name(culprit))
    {
        let version = complaint.split(['`', '\'']).nth(1).unwrap_or(complaint);
        let remedy = match version.starts_with("GLIBC_") {
            true => "Use a newer Linux or container, or wheels that were built on an older one.",
            false => {
                "Update that library; in a conda environment, install conda-forge's libstdcxx-ng."
            }
        };
        return Code::OldPlatform.at(
            path,
            format!("it needs {version}, and {culprit} is older"),
            remedy,
        );
    }
    if complaint.starts_with("failed to map segment") {
        let remedy = "Install on a disk that is not mounted noexec, or raise `ulimit -v`.";
        return Code::CannotLoad.at(path, message, remedy);
    }
    if !complaint.starts_with("cannot open shared object file") || culprit.contains('/') {
        return Code::CannotLoad.at(path, message, repair);
    }
    let cause = format!("it needs {culprit}, which cannot be found");
    if sdk
        .packages()
        .any(|package| package.manifest.host_libraries.contains(culprit))
    {
        return Code::CannotLoad.at(
            path,
            cause,
            format!("Install {culprit} with the system's package manager."),
        );
    }
    Code::CannotLoad.at(path, cause, repair)
}

/// Every library loads alone, but `rocm_sdk` cannot load them.
pub fn sdk_failure(context: &Context, failure: &Failure) -> Finding {
    let finding = code_of(&failure.fault).at("rocm_sdk", failure, blame_wheels());
    local::explained(context, finding, failure)
}

/// Whether it happened in a HIP call that runs none of the wheels' kernels.
pub fn is_runtime_fault(failure: &Failure) -> bool {
    let function = failure.function.as_deref().unwrap_or_default();
    ["hipMalloc", "hipMemcpy", "hipFree"].contains(&function)
}

pub fn runtime_fault(context: &Context, doing: impl Display, failure: &Failure) -> Finding {
    if context.sdk.simulation.is_some() {
        let remedy = format!(
            "The simulator may not suit this HIP runtime: test on a real GPU, and {REPORT}."
        );
        return Code::RuntimeFault.at("--simulate", format!("{doing}: {failure}"), remedy);
    }
    let finding = Code::RuntimeFault.at(
        context.machine.system(),
        format!("{doing}: {failure}"),
        format!("This comes before any kernel runs, so suspect the driver: {DRIVER_REMEDY}."),
    );
    local::explained(context, finding, failure)
}

/// What the static checks found wrong with this library's kernels. HIP gives only a status.
fn damage_to<'a>(context: &'a Context, library: &PublicLibrary, gpu: &str) -> Option<&'a Finding> {
    let folder = library.kernels.as_ref()?;
    let findings = context.sdk.checked.findings.iter();
    let damage = findings.filter(|f| f.is_blocking() && paths::below(folder, &f.file).is_some());
    // A mismatch with RECORD says least.
    damage.min_by_key(|f| {
        (
            !f.file.contains(gpu),
            matches!(f.code, Code::BadRecord | Code::MissingFile),
        )
    })
}

pub fn compute_failure(
    context: &Context,
    Usable { device, .. }: &Usable,
    (suite, library): (Suite, &PublicLibrary),
    case: &Case,
    failure: &Failure,
) -> Finding {
    let doing = format!("{suite} {case} on {device}");
    if is_runtime_fault(failure) {
        return runtime_fault(context, doing, failure);
    }
    let is_simulated = context.sdk.simulation.is_some();
    let mut cause = format!("{doing}: {failure}");
    if let Some(damage) = damage_to(context, library, &device.target).filter(|_| is_simulated) {
        cause += &format!(
            ". The static checks report {}: {}",
            damage.file, damage.cause
        );
    }
    if let Some(finding) = needs::unmet(library, case, &cause, failure) {
        return local::explained(context, finding, failure);
    }
    let says = |words: &str| failure.output.iter().any(|line| line.contains(words));
    let code = code_of(&failure.fault);
    let finding = match (case, &failure.fault) {
        (Case::Compile { headers: true, .. }, Fault::Status(_)) => {
            let remedy = format!("GEMMs do not need them, but some of MIOpen's kernels do: install {CXX_HEADERS}, which brings them.");
            Code::CompileFailed.at(&library.path, cause, remedy).as_warning()
        }
        (Case::Compile { .. }, Fault::Status(_)) => Code::CompileFailed.at(&library.path, cause, format!("Please {REPORT}.")),
        _ if says("Cannot read") || says("Could not load") => {
            Code::UnreadableKernels.at(library.kernels.as_ref().unwrap_or(&library.path), cause, blame_wheels())
        }
        (_, Fault::Wrong(_)) => code.at(&library.path, cause, format!("Do not trust this GPU's results with these wheels; try another ROCm release, and {REPORT}.")),
        (_, Fault::Hung { .. }) if is_simulated => code.at(&library.path, cause, "Raise --time-limit. If the kernel never ends, its code object is damaged."),
        (_, Fault::Hung { .. }) => code.at(&library.path, cause, format!("Look for a GPU reset in {DRIVER_LOG}. On a slow machine, raise --time-limit.")),
        _ => code.at(&library.path, cause, blame_wheels()),
    };
    local::explained(context, finding, failure)
}
