//! Spells out what a decoded instruction will do, much as LLVM would, so that tests can compare
//! the two. A packed instruction is shown as its two halves.

use crate::Generation;
use crate::decode::{MAX_WORDS, decode};
use crate::instruction::{
    Access, Action, Alu, Control, Lane, Matrix, Op, Part, Permutation, Place, Space,
};
use crate::meaning::{Kind, Setting, Type};
use crate::wave::{ACCUMULATORS, DISCARD};

pub struct Disassembly {
    pub name: &'static str,
    /// In bytes.
    pub size: usize,
    /// The operands, and the modifiers that have an effect. `None` for hints and the like.
    pub operands: Option<Vec<String>>,
}

/// Decodes the instruction that starts `words`. The error names one that is not known.
pub fn disassemble(
    generation: Generation,
    lanes: usize,
    words: [u32; MAX_WORDS],
) -> Result<Disassembly, String> {
    let instruction = decode(
        words,
        Setting {
            generation,
            lanes,
            is_ieee: true,
            has_ecc: false,
        },
    )?;
    let operands = Speller { lanes }.operands(&instruction.op);
    Ok(Disassembly {
        name: instruction.name,
        size: instruction.size.into(),
        operands: operands.map(|all| all.into_iter().filter(|text| !text.is_empty()).collect()),
    })
}

/// Registers are shown as their first and their number: `v4*2`.
fn spell(place: Place, bits: usize) -> String {
    let first = match place {
        Place::None | Place::Scc | Place::Lane | Place::Scalar(DISCARD) => return String::new(),
        Place::Constant(value) => return format!("{:#x}", value & u64::MAX >> (64 - bits.min(64))),
        Place::Vector(register @ ..ACCUMULATORS) => format!("v{register}"),
        Place::Vector(register) => format!("a{}", register - ACCUMULATORS),
        Place::Scalar(register) => format!("s{register}"),
    };
    format!("{first}*{}", bits.div_ceil(32))
}

fn vector(register: u16, bits: usize) -> String {
    spell(Place::Vector(register), bits)
}

fn scalar(register: u8, bits: usize) -> String {
    spell(Place::Scalar(register), bits)
}

fn suffix(part: Part) -> String {
    match (part.bits, part.shift) {
        (8, shift) => format!(".b{}", shift / 8),
        (_, 16) => ".h".to_owned(),
        _ => String::new(),
    }
}

fn when(condition: bool, text: &str) -> String {
    if condition {
        text.to_owned()
    } else {
        String::new()
    }
}

struct Speller {
    lanes: usize,
}

impl Speller {
    fn operands(&self, op: &Op) -> Option<Vec<String>> {
        Some(match op {
            Op::Nothing => return None,
            Op::Scalar(alu) | Op::Vector(alu) | Op::Plain(alu) | Op::Relative { alu, .. } => {
                self.alu(alu)
            }
            Op::SaveExec(alu) => self.alu(alu)[..3].to_vec(),
            Op::Pair(pair) => [
                self.alu(&pair[0]),
                vec!["::".to_owned()],
                self.alu(&pair[1]),
            ]
            .concat(),
            Op::Shuffled(alu, shuffle) => {
                let mut alu = alu.clone();
                alu.sources[0].place = Place::Vector(shuffle.register);
                self.alu(&alu)
            }
            Op::Lane(lane) => self.lane(lane),
            Op::Matrix(matrix) => self.matrix(matrix),
            Op::ScalarLoad(load) => vec![
                scalar(load.target, 8 * usize::from(load.bytes)),
                scalar(load.base, if load.is_buffer { 128 } else { 64 }),
                spell(load.register, 32),
                format!("{:#x}", load.offset),
            ],
            Op::Access(access) => self.access(access),
            Op::Control(Control::Branch(_, offset)) => vec![format!("{:#x}", (offset / 4) as u16)],
            Op::Control(Control::Jump {
                address,
                offset: 0,
                link,
            }) => [link, address]
                .into_iter()
                .flatten()
                .map(|&register| scalar(register, 64))
                .collect(),
            Op::Control(_) => return None,
        })
    }

    fn alu(&self, alu: &Alu) -> Vec<String> {
        let width = |of: Type| {
            if of.kind == Kind::Flag {
                self.lanes
            } else {
                of.bits.into()
            }
        };
        let target = spell(alu.target.place, width(alu.target.of)) + &suffix(alu.target.part);
        let flags = alu.flags.map(|register| scalar(register, self.lanes));
        let sources = alu.sources.iter().map(|source| {
            let mut text = spell(
                source.place,
                if source.widens { 16 } else { width(source.of) },
            );
            text += &(suffix(source.part)
                + &when(source.widens, ".f16")
                + &when(source.extends_sign, ".sext"));
            text + &when(source.abs != 0, ".abs") + &when(source.neg != 0, ".neg")
        });
        let scale = ["", "mul:2", "mul:4", "div:2"][usize::from(alu.target.scale)].to_owned();
        let modifiers = [when(alu.target.clamps, "clamp"), scale];
        [target, flags.unwrap_or_default()]
            .into_iter()
            .chain(sources)
            .chain(modifiers)
            .collect()
    }

    fn lane(&self, lane: &Lane) -> Vec<String> {
        match *lane {
            Lane::Read {
                target,
                source,
                lane,
            } => vec![scalar(target, 32), vector(source, 32), spell(lane, 32)],
            Lane::Write {
                target,
                source,
                lane,
            } => vec![vector(target, 32), spell(source, 32), spell(lane, 32)],
            Lane::Permute {
                target,
                source,
                ref by,
            } => {
                let (target, source) = (vector(target, 32), vector(source, 32));
                match *by {
                    Permutation::Rows { picks, .. } => {
                        vec![target, source, spell(picks[0], 32), spell(picks[1], 32)]
                    }
                    Permutation::Addressed {
                        address, offset, ..
                    } => {
                        vec![
                            target,
                            vector(address, 32),
                            source,
                            when(offset != 0, &format!("offset:{offset}")),
                        ]
                    }
                    _ => vec![target, source],
                }
            }
        }
    }

    fn matrix(&self, matrix: &Matrix) -> Vec<String> {
        let (result, factors) = matrix.bits_in_a_lane(self.lanes);
        let [a, b] = matrix
            .factors
            .map(|(register, _)| vector(register, factors));
        let addend = if matches!(matrix.addend, Place::Vector(_)) {
            result
        } else {
            matrix.result.bits()
        };
        vec![
            vector(matrix.target, result),
            a,
            b,
            spell(matrix.addend, addend),
        ]
    }

    fn access(&self, access: &Access) -> Vec<String> {
        let (bits, (first, offset)) = (8 * usize::from(access.bytes), access.first);
        let is_long = matches!(access.space, Space::Flat | Space::Global { base: None });
        let lane = access
            .lane
            .map(|register| vector(register, if is_long { 64 } else { 32 }));
        let second = access.second.map(|(register, _)| vector(register, bits));
        let (target, data) = match access.action {
            Action::Load { .. } => (vector(first, bits << u8::from(second.is_some())), vec![]),
            Action::LoadToLds => (String::new(), vec![]),
            Action::Store { .. } => (
                String::new(),
                vec![vector(first, bits), second.unwrap_or_default()],
            ),
            Action::Atomic { other, old, .. } => {
                let data = match other {
                    Some(other) if access.space == Space::Lds => {
                        vec![vector(first, bits), vector(other, bits)]
                    }
                    _ => vec![vector(first, bits << u8::from(other.is_some()))],
                };
                (old.map(|old| vector(old, bits)).unwrap_or_default(), data)
            }
        };
        let base = match access.space {
            Space::Global { base: Some(base) } => vec![scalar(base, 64)],
            Space::Scratch { base: Some(base) } => vec![scalar(base, 32)],
            Space::Buffer {
                descriptor, offset, ..
            } => vec![scalar(descriptor, 128), spell(offset, 32)],
            _ => vec![],
        };
        let offsets = [Some(offset), access.second.map(|(_, offset)| offset)]
            .into_iter()
            .flatten();
        let offsets = offsets
            .filter(|&offset| offset != 0)
            .map(|offset| format!("offset:{offset}"));
        let lane = vec![lane.unwrap_or_default()];
        let registers = if matches!(access.space, Space::Buffer { .. }) {
            [data, lane]
        } else {
            [lane, data]
        };
        [target]
            .into_iter()
            .chain(registers.concat())
            .chain(base)
            .chain([when(matches!(access.action, Action::LoadToLds), "lds")])
            .chain(offsets)
            .collect()
    }
}
