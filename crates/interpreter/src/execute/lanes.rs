//! Moves between lanes.

use crate::instruction::{Lane, Permutation, Place, Shuffle};
use crate::wave::{EXEC, LANES, SHUFFLED, Wave, lanes_of};
use crate::{bit, bits, join};

/// Fills the `SHUFFLED` rows, and gives the lanes that the operation then writes.
pub fn shuffle(shuffle: &Shuffle, wave: &mut Wave) -> u64 {
    let active = wave.mask(EXEC);
    let mut enabled = active & shuffle.enabled;
    for lane in lanes_of(enabled) {
        let from =
            shuffle.from[lane].filter(|from| shuffle.reads_inactive || active >> from & 1 == 1);
        if from.is_none() && !shuffle.reads_zero {
            enabled &= !(1 << lane);
        }
        for word in 0..2 {
            let value = from.map_or(0, |from| wave.vector(shuffle.register + word, from.into()));
            wave.set_vector(SHUFFLED + word, lane, value);
        }
    }
    enabled
}

pub fn run(lane: &Lane, wave: &mut Wave) {
    match *lane {
        Lane::Read {
            target,
            source,
            lane,
        } => {
            let lane = match lane {
                Place::None => wave.mask(EXEC).trailing_zeros() as usize,
                lane => wave.uniform(lane) as usize,
            };
            wave.set_scalar(target, wave.vector(source, lane % wave.lanes));
        }
        Lane::Write {
            target,
            source,
            lane,
        } => {
            wave.set_vector(
                target,
                wave.uniform(lane) as usize % wave.lanes,
                wave.uniform(source) as u32,
            );
        }
        Lane::Permute {
            target,
            source,
            ref by,
        } => {
            let values = permuted(source, by, wave);
            for lane in lanes_of(wave.mask(EXEC)) {
                if let Some(value) = values[lane] {
                    wave.set_vector(target, lane, value);
                }
            }
        }
    }
}

/// What each active lane gets, if it is written.
fn permuted(source: u16, by: &Permutation, wave: &Wave) -> [Option<u32>; 64] {
    let active = wave.mask(EXEC);
    let read = |from: usize| (active >> from & 1 == 1).then(|| wave.vector(source, from));
    let mut values = [Some(0); 64];
    for lane in lanes_of(active) {
        values[lane] = match *by {
            Permutation::Rows {
                picks,
                crosses,
                reads_inactive,
                reads_zero,
            } => {
                let [low, high] = picks.map(|place| wave.uniform(place) as u32);
                let row = lane & !15 ^ if crosses { 16 } else { 0 };
                let from = row + (join(low, high) >> (4 * (lane & 15)) & 15) as usize;
                match reads_inactive {
                    true => Some(wave.vector(source, from)),
                    false => read(from).or(reads_zero.then_some(0)),
                }
            }
            Permutation::SwapHalves => {
                (wave.lanes > LANES).then(|| wave.vector(source, lane ^ LANES))
            }
            Permutation::Swizzle(pattern) => {
                read(swizzled(pattern.into(), lane as u32) as usize).or(Some(0))
            }
            Permutation::Addressed {
                address,
                offset,
                gathers,
                span,
            } => {
                let other = lane / span * span
                    + wave.vector(address, lane).wrapping_add(offset) as usize / 4 % span;
                if !gathers {
                    values[other] = read(lane);
                    continue;
                }
                read(other).or(Some(0))
            }
        };
    }
    values
}

fn swizzled(pattern: u32, lane: u32) -> u32 {
    if bit(pattern, 15) {
        return lane & !3 | bits(pattern, 2 * (lane & 3), 2);
    }
    let [and, or, xor] = [0, 5, 10].map(|low| bits(pattern, low, 5));
    lane & 32 | (lane & and | or) ^ xor
}
