//! PyTorch: whether its `torch.bmm` works on each covered GPU.

use rocwheel_base::error::Result;
use rocwheel_base::finding::Code;
use rocwheel_base::text;

use super::compute;
use crate::smoke::context::Context;
use crate::smoke::explain::failures;
use crate::smoke::probe::Usable;
use crate::smoke::protocol::Job;
use crate::smoke::report::{Check, Outcome, Stage, StageName};
use crate::smoke::torch::Torch;

pub fn run(context: &Context, usable: &[Usable]) -> Result<Stage> {
    let skip = |reason| Ok(Stage::skipped(StageName::PyTorch, reason));
    let torch = match (
        Torch::installed(&context.sdk)?,
        compute::obstacle(context, usable),
    ) {
        (None, _) => return skip("it is not installed"),
        (Some(torch), _) if !torch.is_rocm => return skip("it is not a ROCm build"),
        _ if context.sdk.simulation.is_some() => return skip("it is not run on a simulated GPU"),
        (_, Some(reason)) => return skip(reason),
        (Some(torch), None) => torch,
    };
    let script = ["-c", include_str!("../scripts/torch_bmm.py")].map(String::from);
    let job = Job::Run(context.spawner.python.clone(), script.into());
    let (mut checks, mut findings) = (Vec::new(), Vec::new());
    for Usable { device, .. } in usable {
        let check = match context.worker_on(device).run(&job)? {
            Ok(()) => Check::new(
                "torch.bmm",
                Outcome::Passed,
                "the product matches the CPU's",
            ),
            Err(failure) => {
                let remedy = format!(
                    "If the compute stage passed, the fault is in this build of torch: {}.",
                    failures::REPORT
                );
                findings.push(Code::TorchFailed.at(
                    "torch",
                    format!("torch.bmm on {device}: {failure}"),
                    remedy,
                ));
                Check::failed("torch.bmm", &failure)
            }
        };
        checks.push(check.on(device));
    }
    let devices: Vec<_> = usable.iter().map(|usable| usable.device).collect();
    let summary = format!(
        "torch.bmm of {} on {}",
        torch.version,
        text::sample(&devices, 2)
    );
    Ok(Stage::done(StageName::PyTorch, summary, checks, findings))
}
