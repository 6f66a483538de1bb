//! Whether the installed PyTorch goes with these wheels. Its metadata tells, so it is not imported.

use std::fs;

use rocwheel_base::error::Result;
use rocwheel_base::finding::{Code, Finding};
use rocwheel_model::names;
use rocwheel_wheel::Requirement;
use rocwheel_wheel::pip::Change;

use super::device::Device;
use super::knowledge::KNOWLEDGE;
use super::sdk::Sdk;

pub struct Torch {
    pub version: String,
    pub is_rocm: bool,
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
        let remedy = sdk.pip.remedy(&Change {
            uninstall: vec!["torch".to_owned()],
            install: vec!["torch".to_owned(), format!("rocm=={}", sdk.version)],
            ..Change::default()
        });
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
        let prefix = &KNOWLEDGE.torch_kernel_prefix;
        let extra = format!("device-{}", device.target);
        let for_device = self
            .requirements
            .iter()
            .filter(|each| each.is_in_extra(&extra));
        let mut wanted: Vec<_> = for_device
            .map(|each| each.name.clone())
            .filter(|name| name.starts_with(prefix))
            .collect();
        if wanted.is_empty() && sdk.versions().keys().any(|name| name.starts_with(prefix)) {
            wanted.push(format!("{prefix}{}", device.target));
        }
        let missing = wanted
            .iter()
            .find(|name| sdk.distribution(name).is_none())?;
        let cause = format!("its kernels for {device} are in {missing}, which is not installed");
        let remedy = sdk
            .pip
            .install([format!("torch[{extra}]=={}", self.version)]);
        Some(Code::TorchMismatch.at("torch", cause, remedy))
    }
}
