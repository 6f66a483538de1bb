//! What the system says about this machine's GPUs and their driver, and the variables that affect ROCm.
//!
//! These are facts only. They explain HIP's list of devices; they never overrule it.

mod card;
mod driver;
#[cfg(windows)]
mod registry;

use std::collections::BTreeMap;
use std::env;
use std::path::Path;

use rocwheel_base::error::Result;
use rocwheel_model::layout::Os;
use serde::Serialize;

use super::knowledge::KNOWLEDGE;
pub use card::{AMD, Card};
pub use driver::DeviceFile;
use driver::{Node, Topology};

#[derive(Debug, Clone, Serialize)]
pub struct Machine {
    pub kernel: Option<String>,
    pub wsl: bool,
    pub amdgpu_loaded: bool,
    pub kfd: DeviceFile,
    pub dxg: DeviceFile,
    #[serde(flatten)]
    topology: Topology,
    /// Every vendor's GPUs on the PCI bus.
    pub cards: Vec<Card>,
    pub variables: BTreeMap<String, String>,
}

impl Machine {
    /// `root` is the folder that holds `dev`, `proc` and `sys`.
    pub fn read(root: &Path, python: &Path) -> Result<Self> {
        let variables = env::vars_os().map(|(name, value)| {
            (
                name.to_string_lossy().into_owned(),
                value.to_string_lossy().into_owned(),
            )
        });
        let variables = variables.filter(|(name, _)| KNOWLEDGE.reported_variables.matches(name));
        let kernel = card::text(&root.join("proc/sys/kernel/osrelease"));
        let dxg = DeviceFile::at(&root.join("dev/dxg"));
        let is_microsofts = |kernel: &String| kernel.to_lowercase().contains("microsoft");
        let machine = Self {
            wsl: dxg != DeviceFile::Absent || kernel.as_ref().is_some_and(is_microsofts),
            kernel,
            amdgpu_loaded: root.join("sys/module/amdgpu").exists(),
            kfd: DeviceFile::at(&root.join("dev/kfd")),
            dxg,
            topology: Topology::read(root, python)?,
            cards: Card::all(root),
            variables: variables.collect(),
        };
        #[cfg(windows)]
        if root == Path::new("/") {
            return Ok(Self {
                kernel: registry::windows_build(),
                wsl: false,
                amdgpu_loaded: false,
                cards: registry::cards(),
                ..machine
            });
        }
        Ok(machine)
    }

    pub fn nodes(&self) -> &[Node] {
        &self.topology.nodes
    }

    /// The first AMD GPU that ROCm could use.
    pub fn amd_card(&self) -> Option<&Card> {
        let mut cards = self.cards.iter();
        cards.find(|card| card.vendor == AMD && card.why_unusable().is_none())
    }

    pub fn system(&self) -> String {
        format!(
            "{} {}",
            Os::HERE,
            self.kernel.as_deref().unwrap_or("of unknown version")
        )
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str)
    }

    /// The name and value of each mask, in the order in which they apply.
    pub fn masks(&self) -> impl DoubleEndedIterator<Item = (&str, &str)> {
        let names = self.topology.masks.iter();
        names.filter_map(|name| Some((name.as_str(), self.variable(name)?)))
    }

    /// The value of `HIP_VISIBLE_DEVICES` that leaves only this one of HIP's devices.
    pub fn mask_for(&self, index: usize) -> String {
        let hip_mask = self
            .masks()
            .find(|(name, _)| *name != "ROCR_VISIBLE_DEVICES");
        let chosen = hip_mask.and_then(|(_, mask)| mask.split(',').nth(index));
        chosen.map_or_else(|| index.to_string(), |token| token.trim().to_owned())
    }

    /// The driver's GPUs that HIP will list. A mask of UUIDs is not applied.
    pub fn visible_nodes(&self) -> Vec<&Node> {
        let numbered = |number: &u32| self.nodes().iter().find(|node| node.number == *number);
        self.topology.visible.iter().filter_map(numbered).collect()
    }
}
