//! A wave's registers.

use crate::{join, split};

/// The lanes of a row. A wave of 64 has two rows for each register, and is run as two halves.
pub const LANES: usize = 32;

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Row(pub [u32; LANES]);

/// Accumulators follow the 256 ordinary vector registers.
pub const ACCUMULATORS: u16 = 256;
/// Two rows for a source whose lanes have been shuffled. They lie beyond the reach of the widest
/// operand that starts at the last accumulator.
pub const SHUFFLED: u16 = 544;
/// Two rows for each source of an instruction, where it is put if it is not a plain register.
pub const STAGING: u16 = SHUFFLED + 2;
pub type File = [Row; STAGING as usize + 8];

// Scalar registers have gfx11's numbers.
pub const VCC: u8 = 106;
pub const TTMP: u8 = 108;
pub const M0: u8 = 125;
pub const EXEC: u8 = 126;
/// Takes what is written to `null`.
pub const DISCARD: u8 = 128;

/// The MODE register.
#[derive(Clone, Copy, Default)]
pub struct Mode(pub u32);

impl Mode {
    pub const ROUNDING: u32 = 0xf;
    pub const DENORMALS: u32 = 0xf0;
    pub const DX10_CLAMP: u32 = 1 << 8;
    pub const IEEE: u32 = 1 << 9;
    pub const FP16_OVERFLOW: u32 = 1 << 23;

    /// The bit that lets subnormal floats of this width in. The next one lets them out.
    #[inline(always)]
    pub fn keeps_inputs(bits: u8) -> u32 {
        if bits == 32 { 1 << 4 } else { 1 << 6 }
    }

    #[inline(always)]
    pub fn has(self, flags: u32) -> bool {
        self.0 & flags == flags
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Running,
    /// It waits for something that another wave, or the host, will do.
    Sleeping,
    AtBarrier,
    Ended,
}

pub struct Wave {
    pub pc: u64,
    pub state: State,
    pub lanes: usize,
    pub mode: Mode,
    pub scc: bool,
    /// Set while gfx9's `s_set_gpr_idx_on` adds M0 to register numbers.
    pub is_indexing: bool,
    /// How many barriers it has reached.
    pub barriers: u64,
    pub scalars: [u32; 256],
    pub halves: Vec<File>,
    /// The lanes' stacks, end to end. Empty until one is used.
    pub scratch: Vec<u8>,
}

impl Wave {
    /// A wave at its start. It takes over the vector registers of an `old` one, uncleared.
    pub fn new(pc: u64, lanes: usize, mode: Mode, old: Option<Self>) -> Self {
        let (mut halves, mut scratch) =
            old.map(|old| (old.halves, old.scratch)).unwrap_or_default();
        halves.resize_with(lanes / LANES, || [Row::default(); _]);
        scratch.clear();
        Self {
            pc,
            state: State::Running,
            lanes,
            mode,
            scc: false,
            is_indexing: false,
            barriers: 0,
            scalars: [0; 256],
            halves,
            scratch,
        }
    }

    #[inline(always)]
    pub fn scalar(&self, register: u8) -> u32 {
        self.scalars[usize::from(register)]
    }

    #[inline(always)]
    pub fn set_scalar(&mut self, register: u8, value: u32) {
        self.scalars[usize::from(register)] = value;
    }

    #[inline(always)]
    pub fn pair(&self, register: u8) -> u64 {
        join(self.scalar(register), self.scalar(register.wrapping_add(1)))
    }

    #[inline(always)]
    pub fn set_pair(&mut self, register: u8, value: u64) {
        self.scalars[usize::from(register)..][..2].copy_from_slice(&split(value));
    }

    /// A register, or a pair of them, that has a bit for each lane.
    #[inline(always)]
    pub fn mask(&self, register: u8) -> u64 {
        self.pair(register) & u64::MAX >> (64 - self.lanes)
    }

    /// Whether every lane is active.
    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.scalar(EXEC) == u32::MAX && (self.lanes == LANES || self.scalar(EXEC + 1) == u32::MAX)
    }

    #[inline(always)]
    pub fn set_mask(&mut self, register: u8, mask: u64) {
        match self.lanes {
            LANES => self.set_scalar(register, mask as u32),
            _ => self.set_pair(register, mask),
        }
    }

    #[inline(always)]
    pub fn vector(&self, register: u16, lane: usize) -> u32 {
        self.halves[lane / LANES][usize::from(register)].0[lane % LANES]
    }

    #[inline(always)]
    pub fn set_vector(&mut self, register: u16, lane: usize, value: u32) {
        self.halves[lane / LANES][usize::from(register)].0[lane % LANES] = value;
    }
}

/// The numbers of a mask's set bits.
#[inline(always)]
pub fn lanes_of(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(lane)
    })
}
