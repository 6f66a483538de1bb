//! The GPUs that Linux's driver offers for computing, and the device files that reach them.

use std::path::Path;

use rocwheel_base::error::Result;
use serde::{Deserialize, Serialize};

use crate::smoke::python;

/// `rocm_sdk` must read the driver's list without native code, so its reader is used here too.
const FAMILIES: &str = include_str!("../../../../../python/rocm_sdk/_families.py");

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Topology {
    pub nodes: Vec<Node>,
    /// The numbers of the nodes that HIP will list, in its order.
    #[serde(skip_serializing)]
    pub visible: Vec<u32>,
    /// The names of the variables that hide or reorder GPUs, in the order in which they apply.
    #[serde(skip_serializing)]
    pub masks: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Node {
    pub number: u32,
    /// What the GPU is, whatever `HSA_OVERRIDE_GFX_VERSION` says.
    pub target: String,
    pub render_path: String,
    #[serde(skip_deserializing)]
    pub render: DeviceFile,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DeviceFile {
    #[default]
    Absent,
    Denied,
    Usable,
}

impl Topology {
    pub fn read(root: &Path, python: &Path) -> Result<Self> {
        let script = include_str!("../scripts/describe_gpus.py");
        let mut topology: Self = python::ask(python, script, &[FAMILIES.as_ref(), root.as_ref()])?;
        for node in &mut topology.nodes {
            node.render = DeviceFile::at(&root.join(node.render_path.trim_start_matches('/')));
        }
        Ok(topology)
    }
}

impl DeviceFile {
    #[cfg(windows)]
    pub fn at(_: &Path) -> Self {
        Self::Absent
    }

    #[cfg(unix)]
    pub fn at(path: &Path) -> Self {
        use rustix::fs::{Access, access};
        use rustix::io::Errno;
        match access(path, Access::READ_OK | Access::WRITE_OK) {
            Ok(()) => Self::Usable,
            Err(Errno::ACCESS | Errno::PERM) => Self::Denied,
            Err(_) => Self::Absent,
        }
    }
}
