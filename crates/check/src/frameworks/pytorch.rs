//! What is asked of PyTorch alone, since it is what most people install the SDK for.

use rocwheel_base::finding::{Code, Finding};
use rocwheel_model::frameworks::FRAMEWORKS;
use rocwheel_model::names;
use rocwheel_wheel::pip::Change;

use super::Judge;
use super::guest::{Guest, device_extra};

impl Judge<'_> {
    pub(super) fn pytorch_findings(&self, guest: &Guest) -> Vec<Finding> {
        let uses_rocm = self.is_framework(guest);
        if !guest.is_pytorch() {
            return Vec::from_iter(uses_rocm.then(|| self.lack_of_pytorch(guest)).flatten());
        }
        let lacking_kernels = self.asked.iter().filter(|_| guest.is_installed());
        let lacking_kernels = lacking_kernels.filter_map(|gpu| self.lack_of_kernels(guest, gpu));
        let mismatch = self.mismatch(guest, uses_rocm);
        mismatch.into_iter().chain(lacking_kernels).collect()
    }

    fn mismatch(&self, torch: &Guest, uses_rocm: bool) -> Option<Finding> {
        let version = self.tree.version()?;
        let replacement = Change {
            uninstall: vec![torch.name.clone()],
            install: vec![torch.name.clone(), format!("rocm=={version}")],
            ..Change::default()
        };
        let remedy = match self.pip().filter(|_| torch.is_installed()) {
            Some(pip) => pip.remedy(&replacement),
            None => format!("Use a build of PyTorch for {}.", self.release()),
        };
        let report = |cause: String| Code::TorchMismatch.at(&torch.name, cause, &remedy);
        if !uses_rocm {
            return Some(report(format!("{torch} is not a ROCm build")));
        }
        if let Some(wanted) = torch.refusal_of(names::SELECTOR, version) {
            return Some(report(format!(
                "{torch} was built for rocm{wanted}, not {version}"
            )));
        }
        let is_independent = torch.requirements(names::SELECTOR).next().is_none();
        let cause = format!("{torch} does not depend on these wheels, and may use another ROCm");
        is_independent.then(|| report(cause).as_warning())
    }

    /// Recent builds keep their own kernels in further wheels, which an extra for each GPU names.
    fn lack_of_kernels(&self, torch: &Guest, gpu: &str) -> Option<Finding> {
        let prefix = &FRAMEWORKS.pytorch.kernel_prefix;
        let extra = device_extra(gpu);
        let installed =
            Vec::from_iter(self.guests.iter().map(|each| names::normalized(&each.name)));
        let mut wanted = torch.kernel_wheels(gpu);
        if wanted.is_empty() && installed.iter().any(|name| name.starts_with(prefix)) {
            wanted.push(format!("{prefix}{gpu}"));
        }
        let missing = wanted.iter().find(|name| !installed.contains(name))?;
        Some(
            Code::TorchMismatch.at(
                &torch.name,
                format!("its kernels for {gpu} are in {missing}, which is not installed"),
                self.pip()?
                    .install([format!("{}[{extra}]=={}", torch.name, torch.version)]),
            ),
        )
    }

    /// An installed extension of a PyTorch that is not there.
    fn lack_of_pytorch(&self, guest: &Guest) -> Option<Finding> {
        if !guest.is_installed() || self.guests.iter().any(|other| other.is_pytorch()) {
            return None;
        }
        let is_pytorchs = |name| FRAMEWORKS.pytorch.libraries.matches(name);
        let mut needs = guest.needs();
        let (path, name) = needs.find(|(_, n)| is_pytorchs(n) && guest.library(n).is_none())?;
        Some(Code::MissingLibrary.at(
            path,
            format!("{guest} links to {name}, and PyTorch is not installed"),
            format!("Install a build of PyTorch for {}.", self.release()),
        ))
    }
}
