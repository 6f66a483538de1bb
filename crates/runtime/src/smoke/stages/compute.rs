//! Compute: each library solves its problems on each covered GPU. The other GPUs are hidden, because
//! a library can fail on all of them if it sees one that it has no kernels for.

use rocwheel_base::error::Result;
use rocwheel_base::finding::Finding;
use rocwheel_base::paths::SitePath;
use rocwheel_base::text;

use crate::smoke::cases::{Case, Suite};
use crate::smoke::context::{Context, Depth};
use crate::smoke::explain::{failures, variables};
use crate::smoke::fault::{Failure, Fault};
use crate::smoke::probe::Usable;
use crate::smoke::protocol::{Job, Libraries, Verified};
use crate::smoke::report::{Check, Outcome, Stage, StageName};
use crate::smoke::sdk::HIP;
use crate::smoke::simulation::{self, Simulated};

pub fn run(context: &Context, usable: &[Usable], unloadable: &[SitePath]) -> Result<Stage> {
    if let Some(reason) = obstacle(context, usable) {
        return Ok(Stage::skipped(StageName::Compute, reason));
    }
    let (mut checks, mut findings) = (Vec::new(), Vec::new());
    for usable in usable {
        for suite in Suite::ALL {
            let done = run_suite(context, usable, suite, unloadable, &mut findings)?;
            let library = Some(suite);
            checks.extend(done.into_iter().map(|check| Check {
                library,
                ..check.on(usable.device)
            }));
        }
    }
    let count = |outcome| {
        checks
            .iter()
            .filter(|check| check.outcome == outcome)
            .count()
    };
    let (passed, failed) = (count(Outcome::Passed), count(Outcome::Failed));
    let devices: Vec<_> = usable.iter().map(|usable| usable.device).collect();
    let summary = format!(
        "{passed} of {} checks passed on {}",
        passed + failed,
        text::sample(&devices, 2)
    );
    Ok(match passed + failed {
        0 => Stage {
            checks,
            ..Stage::skipped(StageName::Compute, "no library can run")
        },
        _ => Stage::done(StageName::Compute, summary, checks, findings),
    })
}

/// Why no kernel is to be launched.
pub fn obstacle(context: &Context, usable: &[Usable]) -> Option<&'static str> {
    match context.options.depth {
        Depth::NoGpu => Some("--no-gpu"),
        Depth::List => Some("--list"),
        Depth::Compute if !context.needs_gpu() => Some("no math libraries are installed"),
        Depth::Compute
            if variables::overrides(context)
                .iter()
                .any(Finding::is_blocking) =>
        {
            Some("it is not safe to launch kernels under this override")
        }
        Depth::Compute => usable
            .is_empty()
            .then_some("there is no GPU that the wheels cover"),
    }
}

fn run_suite(
    context: &Context,
    usable: &Usable,
    suite: Suite,
    unloadable: &[SitePath],
    findings: &mut Vec<Finding>,
) -> Result<Vec<Check>> {
    let (sdk, device, name) = (&context.sdk, usable.device, suite.short_name());
    let skip = |reason: &str| Ok(vec![Check::new("all", Outcome::Skipped, reason)]);
    let Some((_, library)) = sdk.library(name, Some(usable.kernels)) else {
        return skip("it is not installed");
    };
    if unloadable.contains(&library.path) {
        return skip("it does not load");
    }
    if sdk.is_unsupported(name, &device.target) {
        return skip(&format!("it does not support {}", device.target));
    }

    let is_simulated = sdk.simulation.is_some();
    let mut worker = if let Some(simulation) = &sdk.simulation {
        let has_choice = sdk.families().count() > 1;
        let family = usable.kernels.manifest.family.as_deref();
        context.simulating_worker(simulation, family.filter(|_| has_choice))
    } else {
        context.worker_on(device)
    };
    let libraries = Libraries {
        through_sdk: sdk.request([HIP, name]),
        ..sdk.with_hip(Some(library))
    };
    let mut checks = Vec::new();
    let mut reason_to_stop = None;
    for case in suite.cases(&device.target_id, device.kind, context.options.full) {
        let cannot_simulate = (is_simulated && matches!(case, Case::Convolution))
            .then_some("it compiles and times its kernels on a real GPU");
        if let Some(reason) = reason_to_stop.or(cannot_simulate) {
            checks.push(Check::new(&case, Outcome::Skipped, reason));
            continue;
        }
        match worker.run(&Job::Compute(libraries.clone(), case.clone()))? {
            Ok(
                verified @ Verified {
                    compared, gflops, ..
                },
            ) => {
                let detail = match compared {
                    0 if suite == Suite::Miopen => "it chose its solvers".to_owned(),
                    0 => "it gave a code object".to_owned(),
                    _ => format!("{compared} results match the CPU's"),
                };
                let check = Check {
                    gflops,
                    ..Check::new(&case, Outcome::Passed, detail).solving(&case)
                };
                checks.push(match is_simulated {
                    true => as_simulated(check, verified),
                    false => check,
                });
            }
            Err(Failure {
                fault: fault @ Fault::Unmodelled(_),
                ..
            }) => {
                let cause = format!("{suite} {case} on {device}: {fault}");
                findings.push(simulation::unchecked(&library.path, cause));
                checks.push(Check::new(&case, Outcome::Skipped, fault));
            }
            Err(Failure {
                fault: Fault::NoAlgorithm,
                ..
            }) if let Case::Hipblaslt(gemm) = &case
                && sdk
                    .layout
                    .may_lack_type(name, &gemm.element.name(), &device.target) =>
            {
                let reason = format!(
                    "this ROCm has no kernels of that type for {}",
                    device.target
                );
                checks.push(Check::new(&case, Outcome::Skipped, reason));
            }
            Err(mut failure) => {
                if is_simulated && failure.is_simulators_time_limit() {
                    let seconds = context.spawner.time_limit.as_secs();
                    failure.fault = Fault::Hung { seconds };
                }
                reason_to_stop = match failure.fault {
                    Fault::Hung { .. } => Some("an earlier check hung"),
                    _ => failures::is_runtime_fault(&failure).then_some("the HIP runtime failed"),
                };
                findings.push(failures::compute_failure(
                    context,
                    usable,
                    (suite, library),
                    &case,
                    &failure,
                ));
                checks.push(Check::failed(&case, &failure));
            }
        }
    }
    Ok(checks)
}

/// Labels a passed check with what the simulator did and did not show.
fn as_simulated(check: Check, verified: Verified) -> Check {
    let simulated = Simulated {
        level: verified.launches.iter().map(|launch| launch.level).min(),
        launches: verified.launches,
        unmodelled: verified.unmodelled,
    };
    let detail = match (simulated.level, simulated.reason()) {
        (None, _) => format!("simulated, no kernel: {}", check.detail),
        (_, None) => format!("simulated, computed: {}", check.detail),
        (_, Some(reason)) => format!("simulated, launched only: {reason}"),
    };
    Check {
        detail,
        simulated: Some(simulated),
        ..check
    }
}
