//! Operations on a row of lanes, written so that the compiler vectorises them.

use crate::wave::{LANES, Row};

impl Row {
    #[inline(always)]
    pub fn from_fn(value: impl Fn(usize) -> u32) -> Self {
        let mut row = Self::default();
        for lane in 0..LANES {
            row.0[lane] = value(lane);
        }
        row
    }

    #[inline(always)]
    pub fn change(&mut self, change: impl Fn(u32) -> u32) {
        for word in &mut self.0 {
            *word = change(*word);
        }
    }

    /// Copies the `bits` of the lanes in `enabled`.
    #[inline(always)]
    pub fn merge(&mut self, from: &Self, enabled: u32, bits: u32) {
        if enabled & bits == u32::MAX {
            *self = *from;
            return;
        }
        for lane in 0..LANES {
            let mask = (enabled >> lane & 1).wrapping_neg() & bits;
            self.0[lane] = self.0[lane] & !mask | from.0[lane] & mask;
        }
    }

    /// Gathers a row of zeros and ones into a mask.
    #[inline(always)]
    pub fn to_mask(self) -> u32 {
        let mut mask = 0;
        for lane in 0..LANES {
            mask |= self.0[lane] << lane;
        }
        mask
    }
}
