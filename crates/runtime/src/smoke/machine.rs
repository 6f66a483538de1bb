//! What the system says about this machine's GPUs and their driver, and the variables that bend it.
//!
//! These are facts only. They explain HIP's list of devices; they never overrule it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use rocwheel_model::layout::Os;
use serde::Serialize;

use super::knowledge::KNOWLEDGE;

pub const AMD: u32 = 0x1002;
const DISPLAY_CLASS: u32 = 0x03;
const ACCELERATOR_CLASS: u32 = 0x12;

#[derive(Debug, Clone, Serialize)]
pub struct Machine {
    pub kernel: Option<String>,
    pub wsl: bool,
    pub amdgpu_loaded: bool,
    pub kfd: DeviceFile,
    pub dxg: DeviceFile,
    /// The GPUs that the driver offers for computing.
    pub nodes: Vec<Node>,
    /// Every vendor's GPUs on the PCI bus.
    pub cards: Vec<Card>,
    pub variables: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DeviceFile {
    Absent,
    #[cfg_attr(windows, expect(dead_code))]
    Denied,
    Usable,
}

#[derive(Debug, Clone, Serialize)]
pub struct Node {
    pub number: u32,
    /// What the GPU is, whatever `HSA_OVERRIDE_GFX_VERSION` says.
    pub target: String,
    pub render_path: String,
    pub render: DeviceFile,
}

#[derive(Debug, Clone, Serialize)]
pub struct Card {
    pub address: String,
    pub vendor: u32,
    pub device: u32,
    pub driver: Option<String>,
}

impl Machine {
    /// `root` is the folder that holds `dev`, `proc` and `sys`.
    pub fn read(root: &Path) -> Self {
        let variables = env::vars_os().map(|(name, value)| {
            (
                name.to_string_lossy().into_owned(),
                value.to_string_lossy().into_owned(),
            )
        });
        let variables = variables.filter(|(name, _)| KNOWLEDGE.reported_variables.matches(name));
        match variables.collect() {
            #[cfg(windows)]
            variables if root == Path::new("/") => super::os::machine(variables),
            variables => Self::of_linux(root, variables),
        }
    }

    fn of_linux(root: &Path, variables: BTreeMap<String, String>) -> Self {
        let kernel = text(&root.join("proc/sys/kernel/osrelease"));
        let dxg = DeviceFile::at(&root.join("dev/dxg"));
        let is_microsofts = |kernel: &String| kernel.to_lowercase().contains("microsoft");
        let nodes = entries(&root.join("sys/class/kfd/kfd/topology/nodes"));
        let mut nodes: Vec<_> = nodes
            .iter()
            .filter_map(|node| Node::read(root, node))
            .collect();
        nodes.sort_by_key(|node| node.number);
        Self {
            wsl: dxg != DeviceFile::Absent || kernel.as_ref().is_some_and(is_microsofts),
            kernel,
            amdgpu_loaded: root.join("sys/module/amdgpu").exists(),
            kfd: DeviceFile::at(&root.join("dev/kfd")),
            dxg,
            nodes,
            cards: entries(&root.join("sys/bus/pci/devices"))
                .iter()
                .filter_map(|card| Card::read(card))
                .collect(),
            variables,
        }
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

    /// The name and value of the mask that HIP lays over ROCr's.
    pub fn hip_mask(&self) -> Option<(&'static str, &str)> {
        let names = ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"].into_iter();
        names
            .filter_map(|name| Some((name, self.variable(name)?)))
            .find(|(_, mask)| !mask.is_empty())
    }

    /// The value of `HIP_VISIBLE_DEVICES` that leaves only this one of HIP's devices.
    pub fn mask_for(&self, index: usize) -> String {
        let chosen = self
            .hip_mask()
            .and_then(|(_, mask)| mask.split(',').nth(index));
        chosen.map_or_else(|| index.to_string(), |token| token.trim().to_owned())
    }

    /// The driver's GPUs in HIP's order. All of them, if a mask names GPUs by UUID.
    pub fn visible_nodes(&self) -> Vec<&Node> {
        let mut nodes: Vec<_> = self
            .nodes
            .iter()
            .filter(|node| node.render == DeviceFile::Usable)
            .collect();
        let masks = [
            self.variable("ROCR_VISIBLE_DEVICES"),
            self.hip_mask().map(|(_, mask)| mask),
        ];
        for mask in masks
            .into_iter()
            .flatten()
            .take_while(|mask| !mask.contains("GPU-"))
        {
            let chosen = |token: &str| nodes.get(token.trim().parse::<usize>().ok()?).copied();
            nodes = mask.split(',').map_while(chosen).collect();
        }
        nodes
    }
}

impl DeviceFile {
    #[cfg(windows)]
    fn at(_: &Path) -> Self {
        Self::Absent
    }

    #[cfg(unix)]
    fn at(path: &Path) -> Self {
        use rustix::fs::{Access, access};
        use rustix::io::Errno;
        match access(path, Access::READ_OK | Access::WRITE_OK) {
            Ok(()) => Self::Usable,
            Err(Errno::ACCESS | Errno::PERM) => Self::Denied,
            Err(_) => Self::Absent,
        }
    }
}

impl Node {
    /// `None` for a CPU.
    fn read(root: &Path, folder: &Path) -> Option<Self> {
        let properties = text(&folder.join("properties"))?;
        let property = |key: &str| {
            let value = properties
                .lines()
                .find_map(|line| line.strip_prefix(key)?.strip_prefix(' '));
            value?
                .trim()
                .parse::<u32>()
                .ok()
                .filter(|value| *value != 0)
        };
        let version = property("simd_count").and(property("gfx_target_version"))?;
        let render_path = format!("dev/dri/renderD{}", property("drm_render_minor")?);
        Some(Self {
            number: file_name(folder)?.parse().ok()?,
            target: target_name([version / 10_000, version / 100 % 100, version % 100]),
            render: DeviceFile::at(&root.join(&render_path)),
            render_path: format!("/{render_path}"),
        })
    }
}

impl Card {
    /// `None` for a device that is not a GPU.
    fn read(folder: &Path) -> Option<Self> {
        let number =
            |name| u32::from_str_radix(text(&folder.join(name))?.strip_prefix("0x")?, 16).ok();
        let card = Self {
            address: file_name(folder)?,
            vendor: number("vendor")?,
            device: number("device")?,
            driver: fs::read_link(folder.join("driver"))
                .ok()
                .and_then(|link| file_name(&link)),
        };
        let class = number("class")? >> 16;
        (class == DISPLAY_CLASS || (class == ACCELERATOR_CLASS && card.vendor == AMD))
            .then_some(card)
    }

    /// Why ROCm cannot use it, if it is a GPU that someone might expect ROCm to use.
    pub fn why_unusable(&self) -> Option<String> {
        if self.vendor != AMD {
            let vendor = KNOWLEDGE
                .other_vendors
                .iter()
                .find(|other| other.vendor == self.vendor)?;
            return Some(format!("ROCm does not run on {} GPUs", vendor.name));
        }
        let old = KNOWLEDGE
            .too_old
            .iter()
            .find(|old| (old.first..=old.last).contains(&self.device));
        let by_driver = (self.driver.as_deref() == Some("radeon")).then_some("early Radeon");
        let product = old.map(|old| old.product.as_str()).or(by_driver)?;
        Some(format!(
            "no ROCm release supports this GPU ({product}): it is too old"
        ))
    }
}

pub fn target_name([major, minor, step]: [u32; 3]) -> String {
    format!("gfx{major}{minor:x}{step:x}")
}

fn text(path: &Path) -> Option<String> {
    Some(fs::read_to_string(path).ok()?.trim().to_owned())
}

fn file_name(path: &Path) -> Option<String> {
    Some(path.file_name()?.to_string_lossy().into_owned())
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
