//! What rocwheel and the simulator tell each other: [`Settings`] go in, and [`Event`]s come out.
//!
//! This is a crate of its own because linking the simulator would bring its hooks along.

use std::path::PathBuf;

use rocwheel_binary::device::{GpuTable, TargetId};
use serde::{Deserialize, Serialize};

/// Holds [`Settings`] as JSON. It starts the simulator in each process that has it loaded.
pub const VARIABLE: &str = "ROCWHEEL_SIMULATION";
pub const DEFAULT_TIME_LIMIT: u64 = 120;
/// Of the simulated GPU, in bytes.
pub const VRAM_SIZE: u64 = 16 << 30;
/// Starts each line that the simulator prints.
pub const ERROR_PREFIX: &str = "simulated GPU error: ";
/// Starts the cause of a kernel that passed the time limit.
pub const TIMED_OUT: &str = "a kernel had not ended after";
/// What its process then exits with, as under `timeout`.
pub const TIMED_OUT_STATUS: i32 = 124;
/// The journal's line for a kernel that has begun.
pub const BEGUN: &str = "+";
/// Set to 1, it has the runtime give each allocation a guard page. Otherwise small ones lie side by
/// side, and a store past the end of one would land in the next.
pub const SEPARATE_ALLOCATIONS: &str = "HSA_DISABLE_FRAGMENT_ALLOCATOR";
/// The `code_object` of a kernel whose file is not known.
pub const IN_MEMORY: &str = "an image in memory";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Settings {
    pub gpu: Gpu,
    /// For one kernel, in seconds.
    pub time_limit: u64,
    /// A file that every process appends to: a line of JSON for each event, but only an empty line
    /// for a kernel that was computed. [`BEGUN`] comes before each kernel.
    pub journal: Option<PathBuf>,
    /// Whether a process keeps its events until it takes them.
    #[serde(default)]
    pub keeps_events: bool,
}

impl Settings {
    /// A file that is written whenever the run is told to stop, as by Ctrl-C.
    pub fn interruption(&self) -> Option<PathBuf> {
        Some(self.journal.as_ref()?.with_extension("interrupted"))
    }
}

/// The one GPU that the simulator shows.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Gpu {
    /// Every feature that the GPU can switch is either on or off.
    pub target: TargetId,
    /// Major, minor and stepping: 9, 0 and 10 for gfx90a.
    pub version: [u32; 3],
    #[serde(default)]
    pub integrated: bool,
    /// The interpreter's name for its instruction set.
    pub instructions: Option<String>,
}

impl Gpu {
    pub fn product_name(&self) -> String {
        format!("Simulated {}", self.target.processor)
    }

    /// Looks up a name such as `gfx1100` or `gfx90a:xnack+`. The error is a sentence.
    pub fn named(name: &str, table: &GpuTable) -> Result<Self, String> {
        let asked = TargetId::parse(name);
        let processor = &asked.processor;
        let (Some(gpu), Some(version)) = (table.gpus.get(processor), version_of(processor)) else {
            return Err(format!("{processor} is not a known GPU"));
        };
        let usual = TargetId::parse(&format!("{processor}:{}", gpu.modes));
        let target = TargetId {
            sramecc: usual.sramecc.map(|on| asked.sramecc.unwrap_or(on)),
            xnack: usual.xnack.map(|on| asked.xnack.unwrap_or(on)),
            ..usual
        };
        let spelled = target.to_string();
        let is_set = |mode: &&str| spelled.split(':').any(|set| set == *mode);
        if let Some(mode) = name.split(':').find(|mode| !is_set(mode)) {
            return Err(format!("{processor} has no mode {mode}"));
        }
        Ok(Self {
            target,
            version,
            integrated: gpu.integrated,
            instructions: gpu.instructions.clone(),
        })
    }
}

/// The last two characters of a GPU's name are hexadecimal digits, and the rest is decimal.
fn version_of(processor: &str) -> Option<[u32; 3]> {
    let digits = processor.strip_prefix("gfx")?;
    let (major, rest) = digits.split_at_checked(digits.len().checked_sub(2)?)?;
    let rest = u32::from_str_radix(rest, 16).ok()?;
    Some([major.parse::<u8>().ok()?.into(), rest >> 4, rest & 15])
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "lowercase")]
pub enum Event {
    Launch(Launch),
    /// A real GPU or driver would have failed too.
    Refused {
        call: String,
        cause: String,
    },
    /// A request to the driver that the simulator has no answer for.
    Unmodelled {
        call: String,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launch {
    pub kernel: String,
    /// The file that it came from, or [`IN_MEMORY`].
    pub code_object: String,
    pub level: Level,
    /// Why it was not computed.
    pub reason: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// The runtime put the kernel on a queue. What it writes is undefined.
    Launched,
    /// The kernel's machine code ran to its end.
    Computed,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(name: &str) -> Option<Gpu> {
        Gpu::named(name, &GpuTable::builtin()).ok()
    }

    #[test]
    fn a_gpu_has_a_setting_for_each_of_its_modes() {
        let spelled = |name| named(name).map(|gpu| gpu.target.to_string());
        assert_eq!(spelled("gfx1100").unwrap(), "gfx1100");
        assert_eq!(spelled("gfx90a").unwrap(), "gfx90a:sramecc+:xnack-");
        assert_eq!(spelled("gfx90a:xnack+").unwrap(), "gfx90a:sramecc+:xnack+");
        for name in ["", "gfx9999", "gfx1100:xnack+", "gfx90a:xnack", "gfx90a:"] {
            assert_eq!(spelled(name), None, "{name}");
        }
    }

    #[test]
    fn the_version_is_spelled_in_the_name() {
        assert_eq!(named("gfx90a").unwrap().version, [9, 0, 10]);
        assert_eq!(named("gfx1151").unwrap().version, [11, 5, 1]);
        for name in ["gfx", "gfx9", "gfxé", "gfx11-generic", "tpu900"] {
            assert_eq!(version_of(name), None, "{name}");
        }
    }
}
