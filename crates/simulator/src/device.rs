//! The one simulated GPU: what it says about itself, and which code it accepts.

use rocwheel_binary::device::{GpuTable, TargetId};

use crate::status::{Error, Result, Status};

pub const MEMORY: u64 = 16 << 30;
pub const MAX_GROUP_SIZE: u32 = 1024;
pub const LDS_SIZE: u32 = 64 << 10;
/// The size of `hipDeviceProp_tR0600`.
pub const PROPERTIES_SIZE: usize = 1472;
const COMPUTE_UNITS: u32 = 48;
const CLOCK_KHZ: u32 = 2_000_000;

pub struct Device {
    /// Every feature that the GPU can switch is either on or off.
    pub target: TargetId,
    pub table: GpuTable,
}

impl Device {
    pub fn new(name: &str) -> Result<Self> {
        let table = GpuTable::builtin();
        let asked = TargetId::parse(name);
        let processor = &asked.processor;
        let Some(gpu) = table.gpus.get(processor) else {
            return Err(Status::InvalidDevice.because(format!("{processor} is not a known GPU")));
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
            return Err(Status::InvalidDevice.because(format!("{processor} has no mode {mode}")));
        }
        Ok(Self { target, table })
    }

    pub fn runs(&self, code: &TargetId) -> bool {
        self.table.runs_on(code, &self.target)
    }

    /// The major and minor version: (9, 0) for gfx90a, (11, 5) for gfx1151.
    pub fn version(&self) -> (u32, u32) {
        let digits = &self.target.processor["gfx".len()..self.target.processor.len() - 1];
        let number: u32 = digits.parse().unwrap_or(0);
        (number / 10, number % 10)
    }

    fn wave_size(&self) -> u32 {
        if self.version().0 < 10 { 64 } else { 32 }
    }

    fn is_integrated(&self) -> bool {
        self.table.gpus[&self.target.processor].integrated
    }

    /// A `hipDeviceProp_tR0600`.
    pub fn properties(&self) -> [u8; PROPERTIES_SIZE] {
        let mut bytes = [0; PROPERTIES_SIZE];
        let mut put = |offset: usize, value: &[u8]| {
            bytes[offset..][..value.len()].copy_from_slice(value);
        };
        let (major, minor) = self.version();
        put(0, format!("Simulated {}", self.target.processor).as_bytes()); // name
        put(288, &MEMORY.to_le_bytes()); // totalGlobalMem
        put(296, &LDS_SIZE.to_le_bytes()); // sharedMemPerBlock
        put(304, &65536_u32.to_le_bytes()); // regsPerBlock
        put(308, &self.wave_size().to_le_bytes()); // warpSize
        put(320, &MAX_GROUP_SIZE.to_le_bytes()); // maxThreadsPerBlock
        put(324, &MAX_GROUP_SIZE.to_le_bytes().repeat(3)); // maxThreadsDim
        put(336, &i32::MAX.to_le_bytes().repeat(3)); // maxGridSize
        put(348, &CLOCK_KHZ.to_le_bytes()); // clockRate
        put(360, &major.to_le_bytes());
        put(364, &minor.to_le_bytes());
        put(388, &COMPUTE_UNITS.to_le_bytes()); // multiProcessorCount
        put(396, &[self.is_integrated().into()]); // integrated
        put(624, &2048_u32.to_le_bytes()); // maxThreadsPerMultiProcessor
        put(640, &LDS_SIZE.to_le_bytes()); // sharedMemPerMultiprocessor
        put(1160, self.target.to_string().as_bytes()); // gcnArchName
        put(1416, &LDS_SIZE.to_le_bytes()); // maxSharedMemoryPerMultiProcessor
        bytes
    }

    /// The value of a `hipDeviceAttribute_t`.
    pub fn attribute(&self, attribute: i32) -> Result<u32> {
        Ok(match attribute {
            16 => self.is_integrated().into(), // Integrated
            29..=31 => i32::MAX as u32,        // MaxGridDimX, Y, Z
            56 => MAX_GROUP_SIZE,              // MaxThreadsPerBlock
            63 | 10015 => COMPUTE_UNITS,       // MultiprocessorCount, PhysicalMultiProcessorCount
            74 => LDS_SIZE,                    // MaxSharedMemoryPerBlock
            87 => self.wave_size(),            // WarpSize
            88 => 1,                           // MemoryPoolsSupported
            _ => return Err(Error::Unmodelled(format!("attribute {attribute}"))),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_has_a_setting_for_each_of_its_modes() {
        let spelled = |name| Device::new(name).ok().map(|gpu| gpu.target.to_string());
        assert_eq!(spelled("gfx1100").unwrap(), "gfx1100");
        assert_eq!(spelled("gfx90a").unwrap(), "gfx90a:sramecc+:xnack-");
        assert_eq!(spelled("gfx90a:xnack+").unwrap(), "gfx90a:sramecc+:xnack+");
        for name in ["", "gfx9999", "gfx1100:xnack+", "gfx90a:xnack", "gfx90a:"] {
            assert_eq!(spelled(name), None, "{name}");
        }
    }
}
