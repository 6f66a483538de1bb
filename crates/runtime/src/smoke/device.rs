//! A device as HIP lists it.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Device {
    /// As HIP counts, after the user's masks.
    pub index: usize,
    pub name: String,
    /// Such as `gfx90a`.
    pub target: String,
    /// Such as `gfx90a:sramecc+:xnack-`.
    pub target_id: String,
    pub memory: u64,
    pub integrated: bool,
    pub kind: DeviceKind,
    /// Whether an installed wheel has kernels for it.
    pub covered: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DeviceKind {
    Gpu,
    /// The sample SDK's runtime, which computes on the CPU.
    StandIn,
    Simulated,
}

impl Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let noun = match self.kind {
            DeviceKind::Gpu => "GPU",
            DeviceKind::StandIn => "stand-in",
            DeviceKind::Simulated => "simulated GPU",
        };
        write!(f, "{noun} {} ({})", self.index, self.target)
    }
}
