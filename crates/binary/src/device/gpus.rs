//! The table of GPUs in `layouts/gpus.toml`.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::device::TargetId;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Gpu {
    pub product: String,
    /// The low byte of a code object's `e_flags`.
    pub machine: Option<u8>,
    /// The interpreter's name for its instruction set. With none, kernels are only launched.
    pub instructions: Option<String>,
    /// The features that it can switch, as they are usually set: `sramecc+:xnack-`.
    pub modes: String,
    /// The generic target whose code this GPU also runs.
    pub generic: Option<String>,
    /// Targets that are this GPU with other code generation, such as `gfx1250-strict`.
    pub variants: Vec<String>,
    pub integrated: bool,
    /// Short names of the libraries that upstream does not build for this GPU.
    pub excluded: Vec<String>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct GpuTable {
    pub gpus: BTreeMap<String, Gpu>,
    pub generic_targets: BTreeMap<String, u8>,
}

impl GpuTable {
    pub const SOURCE: &str = include_str!("../../../../layouts/gpus.toml");

    pub fn builtin() -> Self {
        toml::from_str(Self::SOURCE).expect("layouts/gpus.toml is valid")
    }

    /// The GPU or generic target that an ELF machine number stands for.
    pub fn processor(&self, machine: u8) -> Option<&str> {
        let gpus = self.gpus.iter().map(|(name, gpu)| (name, gpu.machine));
        let generics = self.generic_targets.iter().map(|(n, m)| (n, Some(*m)));
        gpus.chain(generics)
            .find(|(_, number)| *number == Some(machine))
            .map(|(name, _)| name.as_str())
    }

    /// Whether code built for `code` runs on `device`. A feature matches if either side leaves it
    /// unset. One that the GPU cannot switch is ignored, because compilers set its bits anyway.
    pub fn runs_on(&self, code: &TargetId, device: &TargetId) -> bool {
        let gpu = self.gpus.get(&device.processor);
        let mut other_names = gpu
            .iter()
            .flat_map(|gpu| gpu.generic.iter().chain(&gpu.variants));
        let agree = |feature: &str, a: Option<bool>, b: Option<bool>| {
            a.zip(b).is_none_or(|(a, b)| a == b) || !self.has_mode(&device.processor, feature)
        };
        (code.processor == device.processor || other_names.any(|name| *name == code.processor))
            && agree("xnack", code.xnack, device.xnack)
            && agree("sramecc", code.sramecc, device.sramecc)
    }

    /// Whether a GPU can switch a feature. One that is not in the table may switch any.
    pub fn has_mode(&self, gpu: &str, feature: &str) -> bool {
        (self.gpus.get(gpu)).is_none_or(|gpu| gpu.modes.contains(feature))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_runs_on_its_own_gpu_and_mode_or_through_a_generic_target() {
        let table = GpuTable::builtin();
        let runs = |code, device| table.runs_on(&TargetId::parse(code), &TargetId::parse(device));
        assert!(runs("gfx90a", "gfx90a:sramecc+:xnack-"));
        assert!(runs("gfx90a:xnack-", "gfx90a:sramecc+:xnack-"));
        assert!(!runs("gfx90a:xnack+", "gfx90a:sramecc+:xnack-"));
        assert!(runs("gfx1250:xnack+", "gfx1250:xnack-"));
        assert!(runs("gfx1250-strict", "gfx1250"));
        assert!(runs("gfx11-generic", "gfx1151"));
        assert!(runs("gfx9-generic", "gfx906"));
        assert!(!runs("gfx9-generic", "gfx908"));
        assert!(!runs("gfx1100", "gfx1101"));
    }

    #[test]
    fn machine_numbers_are_unique() {
        let table = GpuTable::builtin();
        for (name, gpu) in &table.gpus {
            assert_eq!(table.processor(gpu.machine.unwrap()), Some(name.as_str()));
        }
        for (name, machine) in &table.generic_targets {
            assert_eq!(table.processor(*machine), Some(name.as_str()));
        }
    }
}
