//! Device code that belongs to a host binary: in its fat binary, or split off into kpack archives.

use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::paths::{self, SitePath};
use rocwheel_binary::device::kpack::Reference;
use rocwheel_binary::device::{TargetId, gpu_in_name, wrapper};
use rocwheel_model::layout::Role;

use super::usual_device;
use crate::checks::{Checker, Status};
use crate::facts::{AnyBinary, Facts, GpuCode};

impl Checker<'_> {
    pub(super) fn check_embedded(
        &mut self,
        path: &SitePath,
        binary: AnyBinary,
        targets: &[String],
    ) {
        let embedded = binary.embedded;
        if embedded.bundles.is_empty() && embedded.kpack.is_none() {
            return self.note_hidden_code(path);
        }
        // A plugin that is named for a GPU is loaded on no other.
        let only_gpu = gpu_in_name(path.file_name());
        for gpu in targets
            .iter()
            .filter(|gpu| only_gpu.is_none_or(|only| only == *gpu))
        {
            let device = usual_device(gpu);
            let status = match &embedded.kpack {
                Some((reference, units)) => {
                    self.check_first_kpack(path, reference, units, gpu);
                    self.check_kpack(path, reference, units, &device)
                }
                None => {
                    let serves =
                        |codes: &&Vec<GpuCode>| codes.iter().any(|c| self.runs(c, &device));
                    let served = embedded.bundles.iter().filter(serves).count();
                    let holds = match embedded.bundles.iter().all(Vec::is_empty) {
                        // Thinning may have taken the other GPUs' code already.
                        true => "code for none of this wheel's GPUs".to_owned(),
                        false => self.describe(embedded.bundles.iter().flatten()),
                    };
                    let cause = format!("its fat binary has {holds}");
                    self.judge(path, gpu, served, embedded.bundles.len(), cause)
                }
            };
            self.cover(path, gpu, status);
        }
    }

    /// Without section headers, a fat binary cannot be found.
    fn note_hidden_code(&mut self, path: &SitePath) {
        let binary = self.tree.facts(path).and_then(Facts::host);
        let mut imports = binary.iter().flat_map(|binary| &binary.linkage.imports);
        if imports.any(|import| &*import.name == wrapper::REGISTER) {
            self.add(Code::UncheckedKernels.at(
                path,
                "it registers GPU code, but has no section that holds any, so it is neither checked nor thinned",
                "Pack a copy that still has its section headers.",
            ));
        }
    }

    fn check_kpack(
        &mut self,
        path: &SitePath,
        reference: &Reference,
        units: &[u64],
        device: &TargetId,
    ) -> Status {
        let table = &self.layout.gpus;
        let known = table.gpus.get(&device.processor).into_iter();
        let other_names = known.flat_map(|gpu| gpu.variants.iter().chain(&gpu.generic));
        let with_ecc = TargetId {
            sramecc: Some(true),
            ..device.clone()
        };
        let ids = [with_ecc]
            .into_iter()
            .chain(other_names.map(|name| TargetId::parse(name)));
        let places = ids.flat_map(|id| reference.archives_for(&id));
        let places: Vec<_> = places.filter_map(|p| path.parent().resolve(&p)).collect();
        let present: Vec<_> = places
            .iter()
            .filter_map(|p| Some((p, self.tree.facts(p)?)))
            .collect();
        let gpu = &device.processor;
        let Some(&(first, _)) = present.first() else {
            if self.is_excluded(path, gpu) {
                return Status::Unsupported;
            }
            let plain = reference
                .archives_for(&TargetId::parse(gpu))
                .into_iter()
                .next();
            let archive = plain.and_then(|p| path.parent().resolve(&p));
            let archive = archive.unwrap_or(path.to_owned());
            let cause = format!(
                "{} keeps its code for {gpu} here, but it is not there",
                path.file_name()
            );
            let remedy = self.remedy_for(
                paths::file_name(&archive),
                "Add that GPU's artifacts or device wheel.",
            );
            let finding = Code::MissingKernelFile.at(&archive, cause, remedy);
            // The archive of a library with a database is shared with rocBLAS, and never a gap.
            let library = self
                .short_name(path)
                .map(|name| &self.layout.libraries[name]);
            if library.is_some_and(|library| library.kernels.is_some()) {
                self.add(finding);
                return Status::Missing;
            }
            return self.lack_code(path, gpu, finding);
        };
        let archives = present.iter().filter_map(|(_, facts)| match facts {
            Facts::Kpack(archive) => Some(archive),
            _ => None,
        });
        let archives: Vec<_> = archives.collect();
        if archives.is_empty() {
            return Status::Missing;
        }
        let has_key = |key: &str| {
            let mut entries = archives.iter().filter_map(|a| a.code.get(key)).flatten();
            entries.any(|(target, _)| table.runs_on(target, device))
        };
        let serves =
            |unit: &&u64| has_key(&reference.key(**unit)) || has_key(&reference.kernel_name);
        let served = units.iter().filter(serves).count();
        let cause = format!(
            "{first} should hold it under the name {}",
            reference.kernel_name
        );
        self.judge(path, gpu, served, units.len(), cause)
    }

    /// Some translation units are built for only some GPUs, so only a total lack is an error.
    fn judge(
        &mut self,
        path: &SitePath,
        gpu: &str,
        served: usize,
        units: usize,
        detail: String,
    ) -> Status {
        const REMEDY: &str = "Build the library for that GPU, or leave the GPU out.";
        if served == units {
            return Status::Complete;
        }
        if self.is_excluded(path, gpu) {
            return Status::Unsupported;
        }
        if served > 0 {
            let cause = format!(
                "{} of its {units} translation units have no code for {gpu}",
                units - served
            );
            self.add(Code::MissingDeviceCode.at(path, cause, REMEDY).as_warning());
            return Status::Complete;
        }
        let finding =
            Code::MissingDeviceCode.at(path, format!("it has no code for {gpu}; {detail}"), REMEDY);
        self.lack_code(path, gpu, finding)
    }

    fn lack_code(&mut self, path: &SitePath, gpu: &str, finding: Finding) -> Status {
        let library = self.short_name(path);
        if let Some(library) = library.filter(|library| self.layout.may_lack(library, gpu)) {
            return self.add_gap(finding, library, gpu);
        }
        self.add(finding.error_if(self.must_have_code(path)));
        Status::Missing
    }

    /// ROCm 7.14's loader takes the first archive that is there for a GPU's modes, and no other.
    fn check_first_kpack(
        &mut self,
        path: &SitePath,
        reference: &Reference,
        units: &[u64],
        gpu: &str,
    ) {
        for xnack in [false, true] {
            let device = TargetId {
                sramecc: Some(true),
                xnack: Some(xnack),
                ..TargetId::parse(gpu)
            };
            let places = reference.archives_for(&device).into_iter();
            let mut archives = places.filter_map(|place| {
                let place = path.parent().resolve(&place)?;
                match self.tree.facts(&place)? {
                    Facts::Kpack(archive) => Some((place, archive)),
                    _ => None,
                }
            });
            let Some((first_path, first)) = archives.next() else {
                continue;
            };
            let keys = units
                .iter()
                .map(|&unit| reference.key(unit))
                .chain([reference.kernel_name.clone()]);
            let lacking: Vec<_> = keys.filter(|key| !first.code.contains_key(key)).collect();
            if let Some((hidden, _)) =
                archives.find(|(_, later)| lacking.iter().any(|key| later.code.contains_key(key)))
            {
                self.add(Code::ShadowedKpack.at(
                    first_path,
                    format!("it lacks code that {} has, and ROCm 7.14's loader looks no further", paths::file_name(&hidden)),
                    "Merge the two archives, or make sure that the packed loader is newer than 7.14.",
                ));
            }
        }
    }

    fn is_excluded(&self, path: &SitePath, gpu: &str) -> bool {
        (self.short_name(path)).is_some_and(|name| self.layout.excludes(name, gpu))
    }

    fn must_have_code(&self, path: &SitePath) -> bool {
        let library = self
            .short_name(path)
            .map(|name| &self.layout.libraries[name]);
        library.is_some_and(|library| library.wheel == Role::Libraries)
    }
}
