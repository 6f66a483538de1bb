//! Whether a framework has code for the GPUs that it is to run on.

use std::collections::{BTreeMap, BTreeSet};

use rocwheel_base::finding::{Code, Finding, Severity};
use rocwheel_base::paths::SitePath;
use rocwheel_base::text;
use rocwheel_binary::device::TargetId;
use rocwheel_binary::device::kpack::Reference;

use super::guest::{Binary, Guest, device_extra, is_rocm_library};
use super::libraries::variant_stem;
use super::{Framework, Judge};
use crate::checks::usual_device;

/// A framework may have optional modules for some GPUs only. It cannot work on a GPU once the modules
/// that have nothing for it hold one part in this many of its code.
const ESSENTIAL_SHARE: u64 = 4;

/// The GPU code of one binary, or of all the variants of one.
#[derive(Default)]
struct Module<'a> {
    path: Option<&'a SitePath>,
    targets: Vec<TargetId>,
    is_portable: bool,
    /// Its code is in archives, and those that are absent have no known size.
    is_split_off: bool,
    size: u64,
}

impl Judge<'_> {
    pub(super) fn check_gpu_code(
        &self,
        guest: &Guest,
        in_use: &BTreeSet<&SitePath>,
        framework: &mut Framework,
    ) {
        let modules = self.modules_of(guest, in_use);
        let targets = modules.iter().flat_map(|module| &module.targets);
        framework.gpus = targets.map(|target| target.processor.clone()).collect();

        let of_release = self
            .tree
            .packages
            .iter()
            .flat_map(|package| &package.family);
        let of_release = BTreeSet::from_iter(of_release.flat_map(|family| &family.targets));
        let gpus = match self.asked {
            [] => of_release,
            asked => asked.iter().collect(),
        };
        let total: u64 = modules.iter().map(|module| module.size).sum();
        let (mut unserved, mut partly_served) = (Vec::new(), Vec::new());
        for &gpu in &gpus {
            let lacking = || modules.iter().filter(|module| !self.serves(module, gpu));
            let Some(largest) = lacking().max_by_key(|module| module.size) else {
                continue;
            };
            let size: u64 = lacking().map(|module| module.size).sum();
            match size >= total / ESSENTIAL_SHARE || lacking().any(|own| own.is_split_off) {
                true => unserved.push((gpu, largest)),
                false => partly_served.push((gpu, largest)),
            }
        }

        // If no GPU was asked for, one of the release's will do.
        let is_fatal = !self.asked.is_empty() || unserved.len() == gpus.len();
        let severity = if is_fatal {
            Severity::Error
        } else {
            Severity::Note
        };
        // PyTorch's lack of a wheel of kernels has been reported.
        if framework
            .findings
            .iter()
            .any(|f| f.code == Code::TorchMismatch && f.is_blocking())
        {
            unserved.retain(|(_, module)| !module.is_split_off);
        }
        let findings = [
            self.lack_of_code(guest, &guest.to_string(), &unserved, severity),
            self.lack_of_code(
                guest,
                &format!("a small part of {guest}"),
                &partly_served,
                Severity::Note,
            ),
        ];
        framework.findings.extend(findings.into_iter().flatten());
    }

    /// `lacks` has each GPU with the largest module that has nothing for it.
    fn lack_of_code(
        &self,
        guest: &Guest,
        subject: &str,
        lacks: &[(&String, &Module)],
        severity: Severity,
    ) -> Option<Finding> {
        let (_, module) = lacks.first()?;
        let gpus = || lacks.iter().map(|(gpu, _)| gpu);
        let (name, lacking) = (&guest.name, text::list(gpus()));
        let own = BTreeSet::from_iter(module.targets.iter().map(ToString::to_string));
        let cause = match text::list(own) {
            own if own.is_empty() => format!("{subject} has no code for {lacking}, or for any GPU"),
            own => format!("{subject} has no code for {lacking}, only for {own}"),
        };
        let with_extra = gpus().filter(|gpu| !guest.kernel_wheels(gpu).is_empty());
        let extras = Vec::from_iter(with_extra.map(|gpu| device_extra(gpu))).join(",");
        let remedy = match self.pip().filter(|_| !extras.is_empty()) {
            Some(pip) => pip.install([format!("{name}[{extras}]=={}", guest.version)]),
            None => format!(
                "Install a build of {name} for {lacking}. Its author can add a GPU with --offload-arch."
            ),
        };
        Some(
            Code::MissingDeviceCode
                .at(module.path?, cause, remedy)
                .with_severity(severity),
        )
    }

    fn modules_of<'g>(&self, guest: &Guest, in_use: &BTreeSet<&'g SitePath>) -> Vec<Module<'g>> {
        let mut modules = BTreeMap::<_, Module>::new();
        // A copy of ROCm's own library does not say what the framework was built for.
        let paths = in_use.iter();
        for &path in paths.filter(|path| !is_rocm_library(path.file_name(), self.layout)) {
            let Binary { code, kpack, .. } = &guest.binaries[path];
            let module = modules.entry(variant_stem(path)).or_default();
            let split_off = kpack.iter().flat_map(|own| self.archives(path, own));
            let embedded = code
                .iter()
                .filter_map(|own| Some((own.target()?, own.size)));
            for (target, size) in embedded.chain(split_off) {
                module.path.get_or_insert(path);
                module.size = module.size.saturating_add(size);
                if !module.targets.contains(&target) {
                    module.targets.push(target);
                }
            }
            // A wheel's archives may be in other wheels, which were not named.
            if kpack.is_some() && guest.is_installed() {
                (module.path, module.is_split_off) = (Some(path), true);
            }
            module.is_portable |= code.iter().any(|entry| entry.is_portable());
        }
        let modules = modules.into_values();
        modules.filter(|module| module.path.is_some()).collect()
    }

    /// The GPUs for which some guest has an archive of a binary's code, with the size of each.
    fn archives(&self, path: &SitePath, reference: &Reference) -> Vec<(TargetId, u64)> {
        let size_of = |place: String| {
            let place = path.parent().resolve(&place)?;
            let listed = self.guests.iter().find_map(|guest| guest.files.get(&place));
            Some(listed?.size.unwrap_or_default())
        };
        let with_archive = self.layout.gpus.gpus.iter().filter_map(|(name, gpu)| {
            let usual = TargetId::parse(&format!("{name}:{}", gpu.modes));
            let generic = gpu.generic.iter().map(|name| TargetId::parse(name));
            let devices = [usual].into_iter().chain(generic);
            let mut places = devices.flat_map(|device| reference.archives_for(&device));
            Some((TargetId::parse(name), places.find_map(size_of)?))
        });
        with_archive.collect()
    }

    fn serves(&self, module: &Module, gpu: &str) -> bool {
        let (table, device) = (&self.layout.gpus, usual_device(gpu));
        module.is_portable || (module.targets.iter()).any(|code| table.runs_on(code, &device))
    }
}
