//! Turns a generation's words into an [`Instruction`].
//!
//! `None` means that the instruction, or the way it is used, has no meaning here.

mod lanes;
mod memory;
mod names;
mod packed;
mod scalar;
mod vector;

use crate::instruction::{Instruction, Op, Place, Source};
use crate::meaning::{Kind, Setting, Type, f32_to_f16};
use crate::memory::{LDS_APERTURE, SCRATCH_APERTURE};
use crate::wave::{DISCARD, M0};
use crate::{Generation, bits};

/// No instruction has more words.
pub const MAX_WORDS: usize = 3;

/// The operand number that stands for the word after the instruction.
const LITERAL: u32 = 255;
const FIRST_VECTOR: u32 = 256;

/// The error names the instruction.
pub fn decode(words: [u32; MAX_WORDS], setting: Setting) -> Result<Instruction, String> {
    let mut decoder = Decoder {
        words,
        setting,
        generation: setting.generation,
        version: setting.generation.version(),
        length: 1,
        has_literal: false,
        name: "",
    };
    let op = decoder.any();
    let (name, length) = (
        decoder.name,
        decoder.length + usize::from(decoder.has_literal),
    );
    match op.filter(|_| length <= MAX_WORDS) {
        Some(op) => Ok(Instruction {
            name,
            size: 4 * length as u8,
            op,
        }),
        None => {
            let words: Vec<_> = words
                .iter()
                .take(length)
                .map(|word| format!("{word:08x}"))
                .collect();
            Err(match name {
                "" => words.join(" "),
                name => format!("`{name}` ({})", words.join(" ")),
            })
        }
    }
}

struct Decoder {
    words: [u32; MAX_WORDS],
    setting: Setting,
    generation: Generation,
    version: u32,
    /// In words, without the literal.
    length: usize,
    has_literal: bool,
    name: &'static str,
}

impl Decoder {
    fn any(&mut self) -> Option<Op> {
        let word = self.words[0];
        match word >> 30 {
            0 | 1 => return self.short_vector(),
            2 => return self.scalar(),
            _ => self.length = 2,
        }
        match (word >> 26, self.version) {
            (0x30, 9) | (0x3d, 10..) => self.scalar_load(),
            (0x34, 9) if word >> 23 == 0x1a7 => self.packed(),
            (0x33, 10..) if word >> 24 == 0xcc => self.packed(),
            (0x34, 9) | (0x35, 10..) => self.long_vector(),
            (0x32, 11..) => self.dual(),
            (0x36, _) => self.lds(),
            (0x37, ..12) | (0x3b, 12) => self.flat(),
            (0x38, ..12) | (0x31, 12) => self.buffer(),
            _ => None,
        }
    }

    /// Looks an opcode up, and gives the name by which its meaning is known.
    fn opcode(&mut self, encoding: &'static str, opcode: u32) -> Option<&'static str> {
        let entry = names::find(self.generation, encoding, opcode)?;
        self.name = entry.own;
        Some(&entry.common)
    }

    fn field(&self, word: usize, low: u32, width: u32) -> u32 {
        bits(self.words[word], low, width)
    }

    fn flag(&self, word: usize, index: u32) -> bool {
        self.field(word, index, 1) == 1
    }

    /// A scalar register. gfx11 swapped the numbers of M0 and `null`.
    fn register(&self, number: u32) -> Option<u8> {
        Some(match (number, self.version >= 11) {
            (124, false) | (125, true) => M0,
            (124 | 125, _) => DISCARD,
            (..128, _) => number as u8,
            _ => return None,
        })
    }

    fn source(&mut self, number: u32, of: Type) -> Option<Source> {
        Some(Source::new(self.place(number, of)?, of))
    }

    fn word(&mut self, number: u32) -> Option<Place> {
        self.place(number, Type::B32)
    }

    fn place(&mut self, number: u32, of: Type) -> Option<Place> {
        Some(Place::Constant(match number {
            FIRST_VECTOR.. => return Some(Place::Vector((number - FIRST_VECTOR) as u16)),
            ..128 => match self.register(number)? {
                DISCARD => 0,
                register => return Some(Place::Scalar(register)),
            },
            128..=192 => (number - 128).into(),
            193..=208 => (192 - i64::from(number)) as u64,
            235 => LDS_APERTURE,
            237 => SCRATCH_APERTURE,
            240..=248 => float_constant(number - 240, of),
            253 => return Some(Place::Scc),
            LITERAL => {
                self.has_literal = true;
                let word = *self.words.get(self.length)?;
                match of.kind {
                    _ if of.bits == 64 && of.is_float() => u64::from(word) << 32,
                    Kind::Signed => word as i32 as u64,
                    _ => word.into(),
                }
            }
            _ => return None,
        }))
    }
}

fn float_constant(index: u32, of: Type) -> u64 {
    // The last is 1/2π, a unit in the last place short of the nearest f64.
    const VALUES: [f64; 9] = [
        0.5,
        -0.5,
        1.0,
        -1.0,
        2.0,
        -2.0,
        4.0,
        -4.0,
        f64::from_bits(0x3fc4_5f30_6dc9_c882),
    ];
    let value = VALUES[index as usize];
    match of.bits {
        64 => value.to_bits(),
        _ if of.kind == Kind::Halves || of.bits == 16 && of.is_float() => {
            f32_to_f16(value as f32).into()
        }
        _ => (value as f32).to_bits().into(),
    }
}

/// For `?`: the instruction is unknown unless this holds.
fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}
