//! The checks on one device. They share a worker, which starts HIP once and is replaced only after
//! a failure.

use std::fmt::Display;

use rocwheel_base::error::Result;
use rocwheel_base::finding::Finding;
use rocwheel_base::paths::SitePath;

use super::subject::Subject;
use super::{excuses, program};
use crate::smoke::cases::{Case, Suite};
use crate::smoke::child::Worker;
use crate::smoke::context::Context;
use crate::smoke::explain::failures;
use crate::smoke::fault::{Failure, Fault};
use crate::smoke::knowledge::HIP;
use crate::smoke::probe::Usable;
use crate::smoke::protocol::{Job, Libraries, Verified};
use crate::smoke::report::{Check, Outcome};
use crate::smoke::simulation::Simulated;

pub struct Session<'a> {
    context: &'a Context<'a>,
    usable: &'a Usable<'a>,
    unloadable: &'a [SitePath],
    worker: Worker<'a>,
    pub checks: Vec<Check>,
    pub findings: Vec<Finding>,
}

impl<'a> Session<'a> {
    pub fn new(context: &'a Context, usable: &'a Usable, unloadable: &'a [SitePath]) -> Self {
        let worker = match &context.sdk.simulation {
            Some(simulation) => {
                let has_choice = context.sdk.families().count() > 1;
                let family = usable.kernels.manifest.family.as_deref();
                context.simulating_worker(simulation, family.filter(|_| has_choice))
            }
            None => context.worker_on(usable.device),
        };
        Self {
            context,
            usable,
            unloadable,
            worker,
            checks: Vec::new(),
            findings: Vec::new(),
        }
    }

    pub fn run(&mut self, suite: Suite) -> Result<()> {
        let (context, device) = (self.context, self.usable.device);
        if suite == Suite::Hipcc && !context.options.full {
            return Ok(());
        }
        let installed = |name| Some(context.sdk.library(name, Some(self.usable.kernels))?.1);
        let Some(library) = installed(suite.short_name()) else {
            if suite.is_expected() {
                self.skip(suite, "all", context.sdk.why_absent());
            }
            return Ok(());
        };
        let subject = Subject {
            suite,
            library,
            backend: installed(suite.backend()).unwrap_or(library),
        };
        if let Some(reason) = self.obstacle(&subject) {
            self.skip(suite, "all", reason);
            return Ok(());
        }
        if suite != Suite::Hipcc {
            return self.solve(&subject, suite.cases(device, context.options.full));
        }
        match program::prepare(context, device)? {
            Ok((case, _folder)) => self.solve(&subject, vec![case])?,
            Err(reason) => self.skip(suite, "all", reason),
        }
        Ok(())
    }

    fn obstacle(&self, Subject { suite, library, .. }: &Subject) -> Option<String> {
        let (sdk, device) = (&self.context.sdk, self.usable.device);
        let names = [suite.short_name(), suite.backend()];
        // Without rocBLAS, it may be all that there is to compute with.
        let can_wait = !self.context.options.full && sdk.has(Suite::Rocblas.short_name());
        if self.unloadable.contains(&library.path) {
            Some("it does not load".to_owned())
        } else if (names.iter()).any(|name| sdk.is_unsupported(name, &device.target)) {
            Some(format!("it does not support {}", device.target))
        } else {
            let reason = "it compiles its kernel first, so it waits for --full";
            (can_wait && suite.waits_for_full(device.kind)).then(|| reason.to_owned())
        }
    }

    fn solve(&mut self, subject: &Subject, cases: Vec<Case>) -> Result<()> {
        let (context, suite) = (self.context, subject.suite);
        let libraries = Libraries {
            through_sdk: context.sdk.request([HIP, suite.short_name()]),
            ..context.sdk.with_hip(Some(subject.library))
        };
        let mut reason_to_stop = None;
        for case in cases {
            if let Some(reason) = reason_to_stop {
                self.skip(suite, &case, reason);
                continue;
            }
            let job = Job::Compute(libraries.clone(), case.clone());
            match self.worker.run(&job)? {
                Ok(verified) => self.pass(suite, &case, verified),
                Err(failure) => reason_to_stop = self.fail(subject, &case, failure),
            }
        }
        Ok(())
    }

    fn pass(&mut self, suite: Suite, case: &Case, verified: Verified) {
        let detail = match verified.compared {
            0 => "it gave a code object".to_owned(),
            compared => format!("{compared} results match the CPU's"),
        };
        let check = Check {
            gflops: verified.gflops,
            ..Check::new(case, Outcome::Passed, detail).solving(case)
        };
        match self.context.sdk.simulation {
            Some(_) => self.record(suite, as_simulated(check, verified)),
            None => self.record(suite, check),
        }
    }

    /// Returns the reason, if there is one, to leave the suite's other cases untried.
    fn fail(
        &mut self,
        subject: &Subject,
        case: &Case,
        mut failure: Failure,
    ) -> Option<&'static str> {
        let (context, usable, suite) = (self.context, self.usable, subject.suite);
        if context.sdk.simulation.is_some() && failure.is_simulators_time_limit() {
            let seconds = context.spawner.time_limit.as_secs();
            failure.fault = Fault::Hung { seconds };
        }
        if let Some(excuse) = excuses::find(context, usable, subject, case, &failure) {
            self.findings.extend(excuse.finding);
            self.skip(suite, case, excuse.reason);
            return None;
        }
        let blamed = (suite, subject.blamed_for(&failure));
        let finding = failures::compute_failure(context, usable, blamed, case, &failure);
        self.findings.push(finding);
        self.record(suite, Check::failed(case, &failure));
        match failure.fault {
            Fault::Hung { .. } => Some("an earlier check hung"),
            _ => failures::is_runtime_fault(&failure).then_some("the HIP runtime failed"),
        }
    }

    fn skip(&mut self, suite: Suite, name: impl Display, reason: impl Display) {
        self.record(suite, Check::new(name, Outcome::Skipped, reason));
    }

    fn record(&mut self, suite: Suite, check: Check) {
        self.checks.push(Check {
            library: Some(suite),
            ..check.on(self.usable.device)
        });
    }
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
