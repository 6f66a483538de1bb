//! The state in which waves start, from the dispatch packet and the kernel's descriptor.

use crate::meaning::Setting;
use crate::memory::Memory;
use crate::wave::{ACCUMULATORS, EXEC, Mode, Row, TTMP, Wave};
use crate::{Dispatch, Generation, Stop, bit, bits, join, split, unsupported};

const MAX_GROUP_ITEMS: u64 = 1024;
const MAX_LDS: usize = 64 << 10;
const LDS_GRANULE: usize = 512;
/// A work-item's stack: the most that any of these GPUs can address.
const MAX_SCRATCH: usize = 2 << 20;
/// A kernel whose arguments are preloaded starts with this much code for firmware that cannot.
const PRELOAD_HEADER: u64 = 256;
/// The descriptor of the stack as a buffer: swizzled, unbounded, and indexed by lane.
const SCRATCH_BUFFER: [u32; 4] = [0, 1 << 31, u32::MAX, 1 << 23];

pub struct Launch {
    pub setting: Setting,
    pub entry: u64,
    pub lds_size: usize,
    pub scratch_size: usize,
    /// The work-items of the grid, and of a whole group, along each axis.
    grid: [u32; 3],
    group: [u32; 3],
    mode: Mode,
    vector_registers: usize,
    user_registers: Vec<u32>,
    /// The descriptor's second word of resources, which says what follows the user registers.
    resources: u32,
}

fn words(memory: &mut Memory, address: u64, what: &str) -> Result<[u32; 16], Stop> {
    let outside = |_| {
        Stop::Fault(format!(
            "its {what}, at {address:#x}, is outside any allocation"
        ))
    };
    let bytes: [u8; 64] = memory.read(address).map_err(outside)?;
    Ok(std::array::from_fn(|index| {
        u32::from_le_bytes(bytes.as_chunks().0[index])
    }))
}

impl Launch {
    pub fn read(dispatch: &Dispatch, memory: &mut Memory) -> Result<Self, Stop> {
        let generation = dispatch.generation;
        let packet = words(memory, dispatch.packet, "packet")?;
        let (address, arguments) = (join(packet[8], packet[9]), join(packet[10], packet[11]));
        let descriptor = words(memory, address, "descriptor")?;
        let [.., floats, resources, properties, _] = descriptor;
        let lanes = if bit(properties, 10) && generation.version() > 9 {
            32
        } else {
            64
        };
        // gfx12 has no bits for these two.
        let special = match generation {
            Generation::Gfx12 => Mode::DX10_CLAMP,
            _ => (Mode::DX10_CLAMP * bits(floats, 21, 1)) | (Mode::IEEE * bits(floats, 23, 1)),
        };
        let mode =
            Mode(bits(floats, 12, 8) | special | (Mode::FP16_OVERFLOW * bits(floats, 26, 1)))
                .checked()?;
        let granule = if lanes == 32 || generation.has_unified_registers() {
            8
        } else {
            4
        };
        let mut launch = Self {
            setting: Setting {
                generation,
                lanes,
                is_ieee: mode.has(Mode::IEEE),
                has_ecc: dispatch.has_ecc,
            },
            entry: address.wrapping_add(join(descriptor[4], descriptor[5])),
            lds_size: (packet[7].max(descriptor[0]) as usize).next_multiple_of(LDS_GRANULE),
            scratch_size: packet[6].max(descriptor[1]) as usize,
            grid: [packet[3], packet[4], packet[5]],
            group: [packet[1] & 0xffff, packet[1] >> 16, packet[2] & 0xffff],
            mode,
            vector_registers: ((bits(floats, 0, 6) as usize + 1) * granule)
                .min(ACCUMULATORS.into()),
            user_registers: Vec::new(),
            resources,
        };
        launch.check()?;
        launch.set_user_registers(dispatch, properties, arguments, memory)?;
        Ok(launch)
    }

    fn check(&self) -> Result<(), Stop> {
        let items: u64 = self.group.iter().map(|&side| u64::from(side)).product();
        if !(1..=MAX_GROUP_ITEMS).contains(&items) {
            return Err(Stop::Fault(format!(
                "its work-group has {items} items, not 1 to {MAX_GROUP_ITEMS}"
            )));
        }
        for (what, size, limit) in [
            ("LDS", self.lds_size, MAX_LDS),
            ("stack", self.scratch_size, MAX_SCRATCH),
        ] {
            if size > limit {
                return Err(Stop::Fault(format!(
                    "it asks for {size} bytes of {what}, and there are {limit}"
                )));
            }
        }
        Ok(())
    }

    /// The first scalar registers of every wave: those of these values that the kernel asks for.
    fn set_user_registers(
        &mut self,
        dispatch: &Dispatch,
        properties: u32,
        arguments: u64,
        memory: &mut Memory,
    ) -> Result<(), Stop> {
        let flat_scratch = [0; 2];
        let offered: [&[u32]; 7] = [
            &SCRATCH_BUFFER,
            &split(dispatch.packet),
            &split(dispatch.queue),
            &split(arguments),
            &split(dispatch.id),
            &flat_scratch,
            &[self.scratch_size as u32],
        ];
        let asked = (0..)
            .zip(offered)
            .filter(|&(index, _)| bit(properties, index));
        self.user_registers = asked.flat_map(|(_, values)| values).copied().collect();
        let (first, count) = (bits(properties, 23, 9), bits(properties, 16, 7));
        if count > 0 {
            if !dispatch.generation.has_unified_registers() {
                return unsupported("preloading of arguments on this GPU");
            }
            self.entry = self.entry.wrapping_add(PRELOAD_HEADER);
            for index in first..first + count {
                let word = memory.read(arguments.wrapping_add(4 * u64::from(index)))?;
                self.user_registers.push(u32::from_le_bytes(word));
            }
        }
        self.user_registers
            .resize(bits(self.resources, 1, 5) as usize, 0);
        Ok(())
    }

    fn groups_along(&self) -> [u64; 3] {
        [0, 1, 2].map(|axis| self.grid[axis].div_ceil(self.group[axis]).into())
    }

    pub fn groups(&self) -> u64 {
        self.groups_along().into_iter().fold(1, u64::saturating_mul)
    }

    /// The waves of a group. `spare` has ended waves, whose memory is used again.
    pub fn waves(&self, index: u64, spare: &mut Vec<Wave>) -> Vec<Wave> {
        let [nx, ny, _] = self.groups_along();
        let id = [index % nx, index / nx % ny, index / nx / ny].map(|id| id as u32);
        // The last group along an axis may be partial.
        let size = [0, 1, 2]
            .map(|axis| self.group[axis].min(self.grid[axis] - id[axis] * self.group[axis]));
        let (lanes, items) = (self.setting.lanes, size.iter().product::<u32>() as usize);
        let count = items.div_ceil(lanes);
        let mut item = [0; 3];
        let mut new_wave = |number: usize| {
            let mut wave = Wave::new(self.entry, lanes, self.mode, spare.pop());
            self.clear_vectors(&mut wave);
            self.set_scalars(&mut wave, id, number as u32, count as u32);
            let active = lanes.min(items - number * lanes);
            wave.set_mask(EXEC, u64::MAX >> (64 - active));
            for lane in 0..active {
                self.set_item(&mut wave, lane, item);
                item = match item {
                    [x, y, z] if x + 1 < size[0] => [x + 1, y, z],
                    [_, y, z] if y + 1 < size[1] => [0, y + 1, z],
                    [_, _, z] => [0, 0, z + 1],
                };
            }
            wave
        };
        (0..count).map(&mut new_wave).collect()
    }

    /// What a register holds before it is written must not depend on which thread runs the wave.
    fn clear_vectors(&self, wave: &mut Wave) {
        for file in &mut wave.halves {
            file[..self.vector_registers].fill(Row::default());
            if self.setting.generation.has_accumulators() {
                file[ACCUMULATORS.into()..][..self.vector_registers].fill(Row::default());
            }
        }
    }

    fn set_scalars(&self, wave: &mut Wave, [x, y, z]: [u32; 3], number: u32, count: u32) {
        let generation = self.setting.generation;
        let wave_number = if generation.version() > 9 {
            number << 20
        } else {
            0
        };
        let group_info = u32::from(number == 0) << 31 | wave_number | number << 6 | count;
        let asked = (7..)
            .zip([x, y, z, group_info])
            .filter(|&(index, _)| bit(self.resources, index));
        // The wave's offset in scratch may follow, and is zero.
        let values = self
            .user_registers
            .iter()
            .copied()
            .chain(asked.map(|(_, value)| value));
        for (register, value) in wave.scalars.iter_mut().zip(values) {
            *register = value;
        }
        if generation == Generation::Gfx12 {
            wave.set_scalar(TTMP + 7, z << 16 | y & 0xffff);
            wave.set_scalar(TTMP + 8, number << 25);
            wave.set_scalar(TTMP + 9, x);
        }
    }

    fn set_item(&self, wave: &mut Wave, lane: usize, [x, y, z]: [u32; 3]) {
        if self.setting.generation.packs_item_ids() {
            return wave.set_vector(0, lane, x | y << 10 | z << 20);
        }
        for (register, id) in (0..=bits(self.resources, 11, 2) as u16).zip([x, y, z]) {
            wave.set_vector(register, lane, id);
        }
    }
}
