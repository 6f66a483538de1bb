//! What a whole run shows. No failure is not enough: if the wheels can compute, they must have.

use std::fmt;

use super::cases::{Case, Suite};
use super::context::{Context, Depth};
use super::device::DeviceKind;
use super::report::{Check, Outcome, Stage};
use super::simulation::{Level, Simulated};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Verdict {
    ComputedOnGpu,
    ComputedOnStandIn,
    ComputedOnSimulator,
    PartlyComputedOnSimulator,
    LaunchedOnSimulator,
    NothingToCompute,
    StageFailed,
    NothingVerified,
    NothingLaunched,
}

impl Verdict {
    pub fn of(context: &Context, stages: &[Stage]) -> Self {
        if stages.iter().any(|stage| stage.outcome == Outcome::Failed) {
            return Self::StageFailed;
        }
        let has_rocblas = context.sdk.has(Suite::Rocblas.short_name());
        // Where rocBLAS is installed, only its GEMMs count: they are what most users depend on.
        let is_proof = |case: &Case| match case {
            Case::Rocblas(_) => true,
            Case::Program(_) => !context.needs_gpu(),
            Case::Saxpy | Case::Compile { .. } => false,
            _ => !has_rocblas,
        };
        let checks = || stages.iter().flat_map(|stage| &stage.checks);
        let proof = checks().find(|check| {
            check.outcome == Outcome::Passed && check.case.as_ref().is_some_and(is_proof)
        });
        match proof.and_then(|check| check.ran_on) {
            Some(DeviceKind::Gpu) => Self::ComputedOnGpu,
            Some(DeviceKind::StandIn) => Self::ComputedOnStandIn,
            Some(DeviceKind::Simulated) => Self::of_simulated(&Vec::from_iter(checks())),
            None if context.needs_gpu() && context.options.depth == Depth::Compute => {
                Self::NothingVerified
            }
            None if context.sdk.simulation.is_some() && context.options.depth == Depth::Compute => {
                Self::NothingLaunched
            }
            None => Self::NothingToCompute,
        }
    }

    /// For checks that ran on the simulator, of which none failed.
    pub fn of_simulated(checks: &[&Check]) -> Self {
        let reached = |level| !at_level(checks.iter().copied(), level).is_empty();
        match (reached(Level::Computed), reached(Level::Launched)) {
            (true, false) => Self::ComputedOnSimulator,
            (true, true) => Self::PartlyComputedOnSimulator,
            (false, true) => Self::LaunchedOnSimulator,
            (false, false) => Self::NothingLaunched,
        }
    }

    pub fn has_passed(self) -> bool {
        !matches!(
            self,
            Self::StageFailed | Self::NothingVerified | Self::NothingLaunched
        )
    }

    pub fn sentence(self) -> String {
        let word = if self.has_passed() {
            "Passed"
        } else {
            "Failed"
        };
        format!("{word}: {self}.")
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ComputedOnGpu => "the GPU computed right answers with these wheels",
            Self::ComputedOnStandIn => {
                "a stand-in computed right answers on the CPU. No GPU was used"
            }
            Self::ComputedOnSimulator => {
                "a simulated GPU computed right answers. No real GPU was used"
            }
            Self::PartlyComputedOnSimulator => {
                "a simulated GPU computed some answers right, and only launched the rest. \
                 No real GPU was used"
            }
            Self::LaunchedOnSimulator => {
                "the kernels launched on a simulated GPU. No numbers were computed"
            }
            Self::NothingToCompute => "the install is sound. Nothing was computed",
            Self::StageFailed => "these wheels were not shown to work here",
            Self::NothingVerified => "no GEMM was verified",
            Self::NothingLaunched => "no kernel reached the simulated GPU",
        })
    }
}

fn at_level<'a>(checks: impl IntoIterator<Item = &'a Check>, level: Level) -> Vec<&'a Simulated> {
    let simulated = checks
        .into_iter()
        .filter_map(|check| check.simulated.as_ref());
    simulated.filter(|each| each.level == Some(level)).collect()
}

/// `simulated: 11 computed, 1 launched (why)`, for the passed checks of one library.
pub fn levels(checks: &[&Check]) -> Option<String> {
    checks.iter().find(|check| check.simulated.is_some())?;
    let [computed, launched] =
        [Level::Computed, Level::Launched].map(|level| at_level(checks.iter().copied(), level));
    let why = launched.first().and_then(|first| first.reason());
    let parts = [
        (!computed.is_empty()).then(|| format!("{} computed", computed.len())),
        why.map(|why| format!("{} launched ({why})", launched.len())),
    ];
    Some(
        match Vec::from_iter(parts.into_iter().flatten()).join(", ") {
            levels if levels.is_empty() => "simulated: no kernel".to_owned(),
            levels => format!("simulated: {levels}"),
        },
    )
}
