//! VOP3P: packed arithmetic, mixed precision, dot products and matrices.

use super::vector::Fields;
use super::{Decoder, FIRST_VECTOR, names, require};
use crate::instruction::{Alu, Layout, Matrix, Op, Part, Place};
use crate::meaning::{Element, Kind, Type};
use crate::wave::ACCUMULATORS;
use crate::{Generation, bit};

/// The fields for the upper half of the result, a bit for each source.
#[derive(Clone, Copy)]
struct Upper {
    high: u32,
    neg: u32,
}

impl Decoder {
    pub(super) fn packed(&mut self) -> Option<Op> {
        let name = self.opcode("vop3p", self.field(0, 16, 7))?;
        let mut fields = Fields {
            target: self.field(0, 0, 8),
            sources: [0, 9, 18].map(|low| self.field(1, low, 9)),
            neg: self.field(1, 29, 3),
            high: self.field(0, 11, 3),
            clamps: self.flag(0, 15),
            ..Fields::default()
        };
        let upper = Upper {
            high: self.field(1, 27, 2) | self.field(0, 14, 1) << 2,
            neg: self.field(0, 8, 3),
        };
        let shuffle = self.shuffle(&mut fields)?;
        let op = match name.split('_').nth(1)? {
            "pk" => self.halves(&names::common(&name.replace("_pk", "")), fields, upper)?,
            "fma" | "mad" => Op::Vector(self.mixed(name, fields, upper)?),
            "mfma" | "wmma" => Op::Matrix(Box::new(self.matrix(name, fields, upper)?)),
            "accvgpr" => {
                let [source, ..] = &mut fields.sources;
                match name {
                    "v_accvgpr_write_b32" => fields.target += u32::from(ACCUMULATORS),
                    _ => *source = FIRST_VECTOR + u32::from(ACCUMULATORS) + (*source & 0xff),
                }
                Op::Vector(self.alu("v_mov_b32", fields)?)
            }
            _ => Op::Vector(self.dot_product(name, fields, upper)?),
        };
        op.shuffled(shuffle)
    }

    pub(super) fn packed_accumulation(&mut self, mut fields: Fields) -> Option<Op> {
        require(fields.sdwa.is_none() && fields.neg | fields.abs == 0)?;
        fields.sources[2] = FIRST_VECTOR + fields.target;
        (fields.is_true16, fields.clears) = (false, false);
        self.halves("v_fma_f16", fields, Upper { high: 7, neg: 0 })
    }

    /// A packed instruction is its plain form, twice.
    fn halves(&mut self, name: &str, mut lower: Fields, Upper { high, neg }: Upper) -> Option<Op> {
        let mut upper = Fields {
            high: high | 8,
            neg,
            ..lower
        };
        if name == "v_mov_b32" {
            (upper.sources[0], upper.high) = (lower.sources[1], lower.high >> 1);
        }
        let is_wide = name.ends_with("32");
        upper.target += u32::from(is_wide);
        lower.high &= 7;
        let mut half = |fields: Fields| {
            let mut alu = self.alu(name, fields)?;
            for (index, source) in (0..).zip(&mut alu.sources) {
                if is_wide && bit(fields.high, index) {
                    source.place = match source.place {
                        Place::Vector(register) => Place::Vector(register + 1),
                        Place::Scalar(register) => Place::Scalar(register + 1),
                        Place::Constant(value) => Place::Constant(value >> 32),
                        place => place,
                    };
                }
            }
            alu.plan();
            Some(alu)
        };
        Some(Op::Pair(Box::new([half(lower)?, half(upper)?])))
    }

    /// `v_fma_mix`: each source is an f32, or either half of a register.
    fn mixed(&mut self, name: &str, fields: Fields, upper: Upper) -> Option<Alu> {
        let high = if name.contains("mixhi") { 8 } else { 0 };
        let name = name
            .replace("mix_f32", "f32")
            .replace("mixlo", "mix")
            .replace("mixhi", "mix");
        let mut alu = self.alu(
            &name,
            Fields {
                abs: upper.neg,
                high,
                ..fields
            },
        )?;
        for (index, source) in (0..3).zip(&mut alu.sources) {
            if bit(upper.high, index) {
                source.place = self.place(fields.sources[index as usize], Type::F16)?;
                (source.part, source.widens) = (Part::half(bit(fields.high, index)), true);
            }
        }
        alu.plan();
        Some(alu)
    }

    fn dot_product(&mut self, name: &str, fields: Fields, upper: Upper) -> Option<Alu> {
        require(fields.high == 0 && upper.high & 3 == 3)?;
        let plain = Fields { neg: 0, ..fields };
        if let Some((start, width)) = name.split_once("iu") {
            let [a, b] = [0, 1].map(|index| if bit(fields.neg, index) { 'i' } else { 'u' });
            return self.alu(&format!("{start}{a}{width}_{b}{width}"), plain);
        }
        let mut alu = self.alu(name, plain)?;
        require(alu.target.of.kind == Kind::Float || fields.neg | upper.neg == 0)?;
        require(!bit(upper.neg, 2))?;
        for (index, source) in (0..2).zip(&mut alu.sources) {
            source.neg = (fields.neg >> index & 1) << 15 | (upper.neg >> index & 1) << 31;
        }
        alu.sources[2].neg = (fields.neg >> 2) << 31;
        alu.plan();
        Some(alu)
    }

    /// The name gives the types and the shape: `v_mfma_f32_32x32x4_2b_f16`, or `..._32x32x4f16`.
    fn matrix(&mut self, name: &str, fields: Fields, upper: Upper) -> Option<Matrix> {
        let (result, rest) = name[7..].split_once('_')?;
        let (shape, types) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != 'x')?);
        let shape: Vec<usize> = shape.split('x').flat_map(str::parse).collect();
        let types: Vec<_> = types
            .split('_')
            .filter(|word| word.starts_with(char::is_alphabetic))
            .collect();
        let element = |name: &str, index| Element::named(name, bit(fields.neg, index));
        let (result, a, b) = (
            element(result, 2)?,
            element(types.first()?, 0)?,
            element(types.last()?, 1)?,
        );
        let [side, _, depth] = shape[..] else {
            return None;
        };
        let register = |number: u32| number.checked_sub(FIRST_VECTOR).map(|number| number as u16);
        let mut matrix = Matrix {
            layout: if self.version == 11 {
                Layout::Wmma11
            } else {
                Layout::Wmma12
            },
            side,
            depth,
            blocks: 1,
            factors: [
                (register(fields.sources[0])?, a),
                (register(fields.sources[1])?, b),
            ],
            addend: self.place(
                fields.sources[2],
                if result == Element::F64 {
                    Type::F64
                } else {
                    Type::F32
                },
            )?,
            target: fields.target as u16,
            result,
            is_high: bit(fields.high, 2),
            saturates: fields.clamps,
        };
        match matrix.addend {
            Place::Vector(_) | Place::Constant(0) => {}
            Place::Constant(_) => require(result.bits() >= 32)?,
            _ => return None,
        }
        if self.version > 9 {
            let is_integer = matches!(result, Element::Integer { .. });
            require(upper.neg == 0 && (is_integer || fields.neg == 0 && !fields.clamps))?;
            require(self.version == 11 || self.setting.lanes == 32 && fields.high == 0)?;
            return Some(matrix);
        }
        require(result != Element::F64 || side == 16)?;
        // These fields hold CBSZ, ABID and BLGP, which broadcast blocks and lanes.
        require(self.field(0, 8, 7) == 0 && fields.neg == 0)?;
        let bank = |is_accumulator: bool| ACCUMULATORS * u16::from(is_accumulator);
        let results = bank(self.generation == Generation::Gfx908 || fields.clamps);
        matrix.factors[0].0 += bank(bit(upper.high, 0));
        matrix.factors[1].0 += bank(bit(upper.high, 1));
        if let Place::Vector(register) = &mut matrix.addend {
            *register += results;
        }
        // A lane has one word of each factor, or two. What does not fill the wave is repeated.
        let in_a_lane = match a {
            Element::F32 | Element::F64 => 1,
            Element::Bf16 if self.generation != Generation::Gfx942 && !name.ends_with("1k") => 2,
            _ if a.bits() == 8 && side * depth == 512 => 8,
            _ => 4,
        };
        Some(Matrix {
            layout: Layout::Mfma,
            blocks: 64 * in_a_lane / (side * depth),
            target: matrix.target + results,
            saturates: false,
            ..matrix
        })
    }
}
