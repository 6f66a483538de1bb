//! A GPU on the PCI bus, of any vendor.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::smoke::knowledge::KNOWLEDGE;

pub const AMD: u32 = 0x1002;
const DISPLAY_CLASS: u32 = 0x03;
const ACCELERATOR_CLASS: u32 = 0x12;

#[derive(Debug, Clone, Serialize)]
pub struct Card {
    pub address: String,
    pub vendor: u32,
    pub device: u32,
    pub driver: Option<String>,
}

impl Card {
    /// The GPUs that Linux lists. `root` is the folder that holds `sys`.
    pub(super) fn all(root: &Path) -> Vec<Self> {
        let devices = entries(&root.join("sys/bus/pci/devices"));
        devices
            .iter()
            .filter_map(|folder| Self::read(folder))
            .collect()
    }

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

pub(super) fn text(path: &Path) -> Option<String> {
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
