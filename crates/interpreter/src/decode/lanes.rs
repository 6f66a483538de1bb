//! Instructions and modifiers that move data between lanes.

use super::vector::Fields;
use super::{Decoder, FIRST_VECTOR, require};
use crate::instruction::{Lane, Op, Permutation, Place, Shuffle};
use crate::wave::SHUFFLED;
use crate::{Generation, bit, bits};

const DPP8: u32 = 233;
const DPP8_READING_INACTIVE: u32 = 234;
const DPP16: u32 = 250;

impl Op {
    pub(super) fn shuffled(self, shuffle: Option<Shuffle>) -> Option<Self> {
        match (self, shuffle) {
            (op, None) => Some(op),
            (Self::Vector(mut alu), Some(mut shuffle)) => {
                let Place::Vector(register) = alu.sources[0].place else {
                    return None;
                };
                (shuffle.register, alu.sources[0].place) = (register, Place::Vector(SHUFFLED));
                alu.plan();
                Some(Self::Shuffled(alu, shuffle))
            }
            _ => None,
        }
    }
}

impl Decoder {
    /// Takes the word of DPP, if the first source says that there is one.
    pub(super) fn shuffle(&mut self, fields: &mut Fields) -> Option<Option<Shuffle>> {
        let form = fields.sources[0];
        if form != DPP16 && (self.version == 9 || form != DPP8 && form != DPP8_READING_INACTIVE) {
            return Some(None);
        }
        let (word, is_short) = (self.words[self.length], self.length == 1);
        self.length += 1;
        fields.sources[0] = FIRST_VECTOR + bits(word, 0, 8);
        let mut shuffle = Shuffle {
            register: 0,
            from: Box::new([None; 64]),
            enabled: 0,
            reads_zero: form != DPP16 || bit(word, 19),
            reads_inactive: form == DPP8_READING_INACTIVE || form == DPP16 && bit(word, 18),
        };
        for lane in 0..64 {
            let (from, is_enabled) = match form {
                DPP16 => (
                    self.dpp_source(bits(word, 8, 9), lane)?,
                    bit(word, 28 + lane / 16) && bit(word, 24 + lane / 4 % 4),
                ),
                _ => (Some(lane & !7 | bits(word, 8 + 3 * (lane & 7), 3)), true),
            };
            shuffle.from[lane as usize] = from.map(|from| from as u8);
            shuffle.enabled |= u64::from(is_enabled) << lane;
        }
        if form == DPP16 && is_short {
            fields.neg = bits(word, 20, 1) | bits(word, 22, 1) << 1;
            fields.abs = bits(word, 21, 1) | bits(word, 23, 1) << 1;
        }
        Some(Some(shuffle))
    }

    /// The lane that `lane` reads, if any.
    fn dpp_source(&self, control: u32, lane: u32) -> Option<Option<u32>> {
        let (row, column, count) = (lane & !15, lane & 15, control & 15);
        let in_row = |column: u32| (column < 16).then(|| row + column);
        Some(match (control, self.version) {
            (..=0xff, _) => Some(lane & !3 | bits(control, 2 * (lane & 3), 2)),
            (0x101..=0x10f, _) => in_row(column + count),
            (0x111..=0x11f, _) => in_row(column.wrapping_sub(count)),
            (0x121..=0x12f, _) => in_row(column.wrapping_sub(count) & 15),
            (0x138, 9) => lane.checked_sub(1),
            (0x140, _) => Some(lane ^ 15),
            (0x141, _) => Some(lane ^ 7),
            (0x142, 9) => row.checked_sub(1),
            (0x143, 9) => (lane >= 32).then_some(31),
            (0x150..=0x15f, _) if self.generation >= Generation::Gfx90a => in_row(count),
            (0x160..=0x16f, 10..) => in_row(column ^ count),
            _ => return None,
        })
    }

    pub(super) fn lane(&mut self, name: &str, fields: Fields) -> Option<Lane> {
        let [first, second, third] = fields.sources;
        let source = first.checked_sub(FIRST_VECTOR).map(|number| number as u16);
        let target = fields.target as u16;
        let mut uniform = |number| self.word(number).filter(|_| number < FIRST_VECTOR);
        let by = match name {
            "v_readfirstlane_b32" | "v_readlane_b32" => {
                let lane = if name == "v_readlane_b32" {
                    uniform(second)?
                } else {
                    Place::None
                };
                return Some(Lane::Read {
                    target: self.register(fields.target)?,
                    source: source?,
                    lane,
                });
            }
            "v_writelane_b32" => {
                return Some(Lane::Write {
                    target,
                    source: uniform(first)?,
                    lane: uniform(second)?,
                });
            }
            "v_permlane64_b32" => Permutation::SwapHalves,
            _ => {
                require(matches!(name, "v_permlane16_b32" | "v_permlanex16_b32"))?;
                Permutation::Rows {
                    picks: [uniform(second)?, uniform(third)?],
                    crosses: name == "v_permlanex16_b32",
                    reads_inactive: bit(fields.high, 0),
                    reads_zero: bit(fields.high, 1),
                }
            }
        };
        Some(Lane::Permute {
            target,
            source: source?,
            by,
        })
    }
}
