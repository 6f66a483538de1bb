//! PyTorch: whether three of its operations work on each covered GPU and, if not, whose fault it is.

use rocwheel_base::error::Result;
use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::{paths, text};
use rocwheel_check::frameworks::Framework;
use rocwheel_model::frameworks::FRAMEWORKS;
use rocwheel_model::names;

use super::compute;
use crate::smoke::cases::Suite;
use crate::smoke::context::Context;
use crate::smoke::device::Device;
use crate::smoke::fault::Failure;
use crate::smoke::probe::Usable;
use crate::smoke::protocol::Job;
use crate::smoke::report::{Check, Outcome, Stage, StageName};

const SCRIPT: &str = include_str!("../scripts/torch_operations.py");

struct Operation {
    name: &'static str,
    /// What the script calls it.
    argument: &'static str,
    /// The SDK's libraries that torch may hand it to. It cannot do without the first.
    libraries: &'static [Suite],
}

const BLAS: &[Suite] = &[Suite::Rocblas, Suite::Hipblaslt];
const OPERATIONS: [Operation; 3] = [
    Operation {
        name: "torch.bmm",
        argument: "bmm",
        libraries: BLAS,
    },
    Operation {
        name: "conv2d",
        argument: "conv2d",
        libraries: &[Suite::Miopen],
    },
    // The fused kernels are torch's own. Without them it multiplies matrices.
    Operation {
        name: "attention",
        argument: "attention",
        libraries: BLAS,
    },
];

pub fn run(
    context: &Context,
    usable: &[Usable],
    frameworks: &[Framework],
    earlier: [&Stage; 2],
) -> Result<Stage> {
    let skip = |reason| Ok(Stage::skipped(StageName::PyTorch, reason));
    let is_torch = |each: &&Framework| names::same(&each.name, &FRAMEWORKS.pytorch.name);
    let torch = match (
        frameworks.iter().find(is_torch),
        compute::obstacle(context, usable),
    ) {
        (None, _) => return skip("it is not installed"),
        (Some(torch), _) if !torch.uses_rocm => return skip("it is not a ROCm build"),
        _ if context.sdk.simulation.is_some() => return skip("it is not run on a simulated GPU"),
        (_, Some(reason)) => return skip(reason),
        (Some(torch), _) if torch.findings.iter().any(Finding::is_blocking) => {
            return skip("the Install stage says why it cannot work");
        }
        (Some(torch), None) => torch,
    };
    let (mut checks, mut findings) = (Vec::new(), Vec::new());
    for Usable { device, .. } in usable {
        for (index, operation) in OPERATIONS.iter().enumerate() {
            let arguments = ["-c", SCRIPT, operation.argument].map(String::from);
            let job = Job::Run(context.spawner.python.clone(), arguments.into());
            let Err(failure) = context.worker_on(device).run::<()>(&job)? else {
                let detail = "the result matches the CPU's";
                checks.push(Check::new(operation.name, Outcome::Passed, detail).on(device));
                continue;
            };
            checks.push(Check::failed(operation.name, &failure).on(device));
            findings.push(explain(operation, device, &failure, torch, earlier));
            // Then torch may not even import, and the others would only say so again.
            if index == 0 {
                break;
            }
        }
    }
    let passed = checks.iter().filter(|c| c.outcome == Outcome::Passed);
    let devices: Vec<_> = usable.iter().map(|usable| usable.device).collect();
    let summary = format!(
        "{} of {} operations of {} passed on {}",
        passed.count(),
        OPERATIONS.len() * devices.len(),
        torch.version,
        text::sample(&devices, 2)
    );
    Ok(Stage::done(StageName::PyTorch, summary, checks, findings))
}

/// The Load and Compute stages have run the same libraries on the same GPU without torch.
fn explain(
    operation: &Operation,
    device: &Device,
    failure: &Failure,
    torch: &Framework,
    [loaded, computed]: [&Stage; 2],
) -> Finding {
    let has = |library: Suite, outcome| {
        let mut checks = computed.checks.iter();
        checks.any(|c| {
            (c.library, c.device, c.outcome) == (Some(library), Some(device.index), outcome)
        })
    };
    let (main, mut libraries) = (operation.libraries[0], operation.libraries.iter());
    let is_named = |file: &str| {
        failure
            .output
            .iter()
            .any(|line| line.contains(paths::file_name(file)))
    };
    let mut load_faults = loaded.findings.iter().filter(|each| each.is_blocking());
    let (blame, remedy) = match libraries.find(|library| has(**library, Outcome::Failed)) {
        _ if torch.has_another_rocm => (
            "the SDK is not at fault, since this torch uses another ROCm".to_owned(),
            "Install a build of torch that depends on these wheels.".to_owned(),
        ),
        _ if let Some(fault) = load_faults.find(|each| is_named(&each.file)) => (
            format!(
                "the SDK is at fault, since {} does not load without torch either",
                fault.file
            ),
            "Mend what the Load stage reports.".to_owned(),
        ),
        Some(library) => (
            format!("the SDK is at fault, since {library} fails without torch too"),
            "Mend what the Compute stage reports.".to_owned(),
        ),
        None if has(main, Outcome::Passed) => (
            format!("torch is at fault, since the SDK's {main} works without it"),
            format!(
                "Install another build of torch for {}, and send the output of --json to whoever built this one.",
                device.target
            ),
        ),
        None => (
            format!("the SDK may be at fault, since it has no {main} that was shown to work"),
            format!(
                "Install a ROCm release whose {main} runs on {}.",
                device.target
            ),
        ),
    };
    let cause = format!(
        "{} failed on {device}, and {blame}: {failure}",
        operation.name
    );
    Code::TorchFailed.at("torch", cause, remedy)
}
