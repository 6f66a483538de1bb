//! Where each lane's access goes.

use crate::instruction::Space;
use crate::memory::{LDS_APERTURE, SCRATCH_APERTURE};
use crate::wave::{LANES, Row, Wave, lanes_of};
use crate::{Stop, bit, bits, join, split, unsupported};

/// What an instruction's lanes add their own addresses to.
#[derive(Clone, Copy)]
pub enum Origin {
    Lds,
    Flat,
    Global,
    Based(u64),
    Scratch(u32),
    Buffer { base: u64, size: u64, offset: u32 },
}

#[derive(Clone, Copy)]
pub enum Location {
    Lds(usize),
    Scratch(usize),
    /// With the number of bytes that the buffer has from there.
    Global(u64, u64),
}

impl Origin {
    #[inline(always)]
    pub fn of(space: Space, wave: &Wave) -> Result<Self, Stop> {
        const CHECKS_BYTES: u32 = 3;
        Ok(match space {
            Space::Lds => Self::Lds,
            Space::Flat => Self::Flat,
            Space::Global { base } => {
                base.map_or(Self::Global, |base| Self::Based(wave.pair(base)))
            }
            Space::Scratch { base } => Self::Scratch(base.map_or(0, |base| wave.scalar(base))),
            Space::Buffer {
                descriptor,
                offset,
                version,
            } => {
                let (start, offset) = (wave.pair(descriptor), wave.uniform(offset) as u32);
                let [size, flags] = split(wave.pair(descriptor + 2));
                let (is_swizzled, adds_lane) = (start >> 63 == 1, bit(flags, 23));
                if is_swizzled && adds_lane {
                    // The stack. Its base and scalar offset count the bytes of a whole wave.
                    return Ok(Self::Scratch(
                        (start as u32).wrapping_add(offset) / wave.lanes as u32,
                    ));
                }
                let is_raw = if version == 9 {
                    start >> 48 & 0x3fff == 0
                } else {
                    bits(flags, 28, 2) == CHECKS_BYTES
                };
                if size != 0 && (is_swizzled || adds_lane || !is_raw) {
                    return unsupported("a structured buffer");
                }
                Self::Buffer {
                    base: start << 16 >> 16,
                    size: size.into(),
                    offset,
                }
            }
        })
    }

    #[inline(always)]
    pub fn locate(self, [low, high]: [u32; 2], offset: i32) -> Location {
        let global =
            |address: u64| Location::Global(address.wrapping_add_signed(offset.into()), u64::MAX);
        let local = low.wrapping_add_signed(offset);
        match self {
            Self::Lds => Location::Lds(local as usize),
            Self::Flat if join(0, high) == LDS_APERTURE => Location::Lds(local as usize),
            Self::Flat if join(0, high) == SCRATCH_APERTURE => Location::Scratch(local as usize),
            Self::Flat | Self::Global => global(join(low, high)),
            Self::Based(base) => global(base.wrapping_add(low.into())),
            Self::Scratch(base) => Location::Scratch(base.wrapping_add(local) as usize),
            Self::Buffer {
                base,
                size,
                offset: scalar,
            } => {
                let within =
                    (u64::from(low) + u64::from(scalar)).wrapping_add_signed(offset.into());
                Location::Global(base.wrapping_add(within), size.saturating_sub(within))
            }
        }
    }
}

/// How many of `len` bytes are moved if there is only `room` for some. Bounds are checked a word
/// at a time; beyond them, loads give zero and stores are dropped.
#[inline(always)]
pub fn inside(len: usize, room: u64) -> usize {
    if room >= len as u64 {
        len
    } else {
        room as usize & !3
    }
}

/// One half of a wave's part in an access.
pub struct Lanes {
    pub origin: Origin,
    pub first: usize,
    pub enabled: u32,
    pub addresses: [Row; 2],
}

impl Lanes {
    #[inline(always)]
    pub fn locate(&self, lane: usize, offset: i32) -> Location {
        self.origin.locate(
            [self.addresses[0].0[lane], self.addresses[1].0[lane]],
            offset,
        )
    }

    #[inline(always)]
    pub fn each(&self) -> impl Iterator<Item = usize> {
        lanes_of(self.enabled.into()).map(|lane| lane % LANES)
    }
}
