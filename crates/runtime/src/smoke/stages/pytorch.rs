//! PyTorch: whether the installed build goes with these wheels, which its metadata tells without
//! an import, and whether its `torch.bmm` works.

use std::fs;

use rocwheel_base::error::Result;
use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::text;
use rocwheel_model::names;
use rocwheel_wheel::Requirement;

use super::gpus::Usable;
use super::{compute, explain};
use crate::smoke::Context;
use crate::smoke::protocol::{Device, Job};
use crate::smoke::remedies::SAME_INDEX;
use crate::smoke::report::{Check, Outcome, Stage, StageName};
use crate::smoke::sdk::Sdk;

const KERNEL_PACKAGES: &str = "amd-torch-device-";

pub struct Torch {
    version: String,
    is_rocm: bool,
    requirements: Vec<Requirement>,
}

impl Torch {
    pub fn installed(sdk: &Sdk) -> Result<Option<Self>> {
        let Some(torch) = sdk.distribution("torch") else {
            return Ok(None);
        };
        let source = fs::read_to_string(torch.dist_info.with_file_name("torch/version.py"))
            .unwrap_or_default();
        let names_hip = source
            .lines()
            .any(|line| line.starts_with("hip") && !line.trim().ends_with("None"));
        Ok(Some(Self {
            is_rocm: names_hip || torch.version.contains("rocm"),
            version: torch.version.clone(),
            requirements: torch
                .headers("METADATA")?
                .all("Requires-Dist")
                .map(Requirement::parse)
                .collect(),
        }))
    }

    pub fn mismatch(&self, sdk: &Sdk) -> Option<Finding> {
        let version = &self.version;
        let remedy = format!(
            "Run `pip uninstall torch`, then `pip install torch \"rocm=={}\"` {SAME_INDEX}.",
            sdk.version
        );
        let report = |cause: String| Code::TorchMismatch.at("torch", cause, &remedy);
        match self
            .requirements
            .iter()
            .find(|each| names::same(&each.name, "rocm"))
        {
            _ if !self.is_rocm => Some(report(format!("torch {version} is not a ROCm build"))),
            Some(rocm) => rocm.refuses(&sdk.version).then(|| {
                report(format!(
                    "torch {version} was built for rocm{}, not {}",
                    rocm.versions, sdk.version
                ))
            }),
            None => Some(
                report(format!(
                    "torch {version} does not depend on these wheels, and may use another ROCm"
                ))
                .as_warning(),
            ),
        }
    }

    /// Recent builds keep their own kernels in further wheels, which an extra for each GPU names.
    pub fn missing_kernels(&self, sdk: &Sdk, device: &Device) -> Option<Finding> {
        let extra = format!("device-{}", device.target);
        let for_device = self
            .requirements
            .iter()
            .filter(|each| each.marker.contains(&format!("\"{extra}\"")));
        let mut wanted: Vec<_> = for_device
            .map(|each| each.name.clone())
            .filter(|name| name.starts_with(KERNEL_PACKAGES))
            .collect();
        if wanted.is_empty()
            && sdk
                .versions()
                .keys()
                .any(|name| name.starts_with(KERNEL_PACKAGES))
        {
            wanted.push(format!("{KERNEL_PACKAGES}{}", device.target));
        }
        let missing = wanted
            .iter()
            .find(|name| sdk.distribution(name).is_none())?;
        let cause = format!("its kernels for {device} are in {missing}, which is not installed");
        let remedy = format!(
            "Run `pip install \"torch[{extra}]=={}\"`, {SAME_INDEX}.",
            self.version
        );
        Some(Code::TorchMismatch.at("torch", cause, remedy))
    }
}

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
        let mask = context.machine.mask_for(device.index);
        let check = match context.spawner.worker(Some(mask)).run(&job)? {
            Ok(()) => Check::new(
                "torch.bmm",
                Outcome::Passed,
                "the product matches the CPU's",
            ),
            Err(failure) => {
                let remedy = format!(
                    "If the compute stage passed, the fault is in this build of torch: {}.",
                    explain::REPORT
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
