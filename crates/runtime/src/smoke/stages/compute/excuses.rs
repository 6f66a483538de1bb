//! The failures that count as skips: those that the build has accepted, and those that say nothing
//! about the wheels.

use rocwheel_base::finding::{Code, Finding, Severity};
use rocwheel_base::paths::{self, SitePath};
use rocwheel_binary::device::gpu_in_name;
use rocwheel_check::Status;

use super::subject::Subject;
use crate::smoke::cases::Case;
use crate::smoke::context::Context;
use crate::smoke::explain::{failures, needs};
use crate::smoke::fault::{Failure, Fault};
use crate::smoke::probe::Usable;
use crate::smoke::sdk::Sdk;
use crate::smoke::simulation;

pub struct Excuse {
    pub reason: String,
    /// It does not fail the test.
    pub finding: Option<Finding>,
}

pub fn find(
    context: &Context,
    usable: &Usable,
    subject: &Subject,
    case: &Case,
    failure: &Failure,
) -> Option<Excuse> {
    let (sdk, device, suite) = (&context.sdk, usable.device, subject.suite);
    let (file, gpu) = (&subject.library.path, &device.target);
    let is_simulated = sdk.simulation.is_some();
    let (reason, finding) = match (case, &failure.fault) {
        (_, fault @ Fault::Unmodelled(_)) => {
            let cause = format!("{suite} {case} on {device}: {fault}");
            (fault.to_string(), Some(simulation::unchecked(file, cause)))
        }
        (Case::Hipblaslt(gemm), Fault::NoAlgorithm)
            if (sdk.layout).may_lack_type(suite.short_name(), &gemm.element.name(), gpu) =>
        {
            let reason = format!("this ROCm has no kernels of that type for {gpu}");
            (reason, None)
        }
        // Another version of its interface may serve the user's programs.
        (_, Fault::NoSuchFunction) if !suite.is_expected() => {
            let cause = format!("{suite} was not checked: {failure}");
            let remedy = "If your programs call that function, install a release that has it.";
            let finding = Code::CallFailed.at(file, cause, remedy).as_warning();
            (failure.to_string(), Some(finding))
        }
        // RCCL reads the card's files in /sys and asks ROCm SMI, and the simulator has neither.
        (Case::AllReduce, _) if is_simulated && needs::is_rccl_without_system(failure) => {
            let cause = format!("{suite} {case} on {device}: {failure}");
            let reason = "it cannot start on the simulated GPU".to_owned();
            (reason, Some(simulation::unchecked(file, cause)))
        }
        // Programs that use one GPU do without it, so this is a warning.
        (Case::AllReduce, _) if needs::is_rccl_without_system(failure) => {
            let blamed = (suite, subject.library);
            let finding = failures::compute_failure(context, usable, blamed, case, failure);
            let reason = "the system stops it from starting".to_owned();
            (reason, Some(finding))
        }
        (Case::AllReduce, _) if context.machine.wsl && needs::is_rccls_start(failure) => {
            ("it does not start on WSL".to_owned(), None)
        }
        // The machine that simulates need not be the one that will run the wheels.
        (Case::Convolution, _) if is_simulated && let Some(path) = needs::compiler(failure) => {
            let finding = needs::missing_compiler(file, path).as_warning();
            (format!("it lacks its compiler, {path}"), Some(finding))
        }
        _ => {
            let waived = waived_cause(sdk, usable, subject, case, failure)?;
            let blamed = (suite, subject.blamed_for(failure));
            let finding = Finding {
                waived: true,
                ..failures::compute_failure(context, usable, blamed, case, failure)
            };
            let reason = format!("the build waived {}: {}", waived.code, waived.cause);
            (reason, Some(finding))
        }
    };
    Some(Excuse { reason, finding })
}

/// The waived lack of kernels for this GPU, in this library or one that it calls, that explains a
/// failure. A lack that was not waived, or a failure of another kind, leaves it unexplained.
fn waived_cause<'a>(
    sdk: &'a Sdk,
    Usable { device, kernels }: &Usable,
    subject: &Subject,
    case: &Case,
    failure: &Failure,
) -> Option<&'a Finding> {
    if failures::is_runtime_fault(failure) || matches!(failure.fault, Fault::Hung { .. }) {
        return None;
    }
    let gpu = device.target.as_str();
    let cells = sdk.checked.coverage.iter();
    let lacking = cells.filter(|cell| cell.target == gpu && cell.status == Status::Missing);
    let lacking = lacking.filter_map(|cell| Some(sdk.library(&cell.library, Some(kernels))?.1));
    let lacking: Vec<_> = lacking
        .filter(|library| subject.relies_on(library))
        .collect();

    let is_about_them = |finding: &&Finding| {
        lacking.iter().any(|library| {
            let is_within = |folder: &str| {
                finding.file == folder || paths::below(folder, &finding.file).is_some()
            };
            finding.file == library.path.as_str()
                || library.kernels.as_deref().is_some_and(is_within)
                || (is_kpack(finding) && finding.cause.contains(library.path.file_name()))
        })
    };
    let is_for_this_gpu = |finding: &&Finding| {
        let mut words = finding.cause.split_whitespace();
        let file = SitePath::new(&finding.file).in_prefix();
        let named = (sdk.layout.gpu_of(&file)).or_else(|| words.find_map(gpu_in_name));
        named.is_none_or(|named| named == gpu)
    };
    let errors = (sdk.checked.findings.iter()).filter(|f| f.severity == Severity::Error);
    let causes: Vec<_> = errors
        .filter(is_about_them)
        .filter(is_for_this_gpu)
        .collect();
    if causes.iter().any(|cause| !cause.waived) {
        return None;
    }
    (causes.into_iter()).find(|cause| explains(cause, case, failure))
}

/// Whether a lack of kernels can make a case fail in this way.
fn explains(lack: &Finding, case: &Case, failure: &Failure) -> bool {
    let is_wrong = matches!(failure.fault, Fault::Wrong(_));
    // A library that lacks its embedded code may launch nothing and report success. A GEMM's
    // kernels are in a database, though.
    if lack.code == Code::MissingDeviceCode || is_kpack(lack) {
        let is_gemm = matches!(
            case,
            Case::Rocblas(_) | Case::Hipblaslt(_) | Case::Hipblas(_)
        );
        return !(is_wrong && is_gemm);
    }
    // One that lacks a file of its database returns an error, or names the file as it aborts.
    let names_it = (failure.output.iter()).any(|line| line.contains(paths::file_name(&lack.file)));
    let is_refusal = matches!(failure.fault, Fault::Status(_) | Fault::NoAlgorithm);
    let uses_database = !matches!(case, Case::Saxpy);
    !is_wrong && (names_it || (uses_database && (is_refusal || lack.code == Code::NoKernels)))
}

fn is_kpack(finding: &Finding) -> bool {
    finding.file.ends_with(".kpack")
}
