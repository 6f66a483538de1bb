//! Vector arithmetic. Each encoding fills in the same [`Fields`], from which one function builds
//! the operation.

use super::{Decoder, FIRST_VECTOR, LITERAL, require};
use crate::instruction::{Alu, Op, Part, Place, Rest, Source, Target};
use crate::meaning::{self, Kind, Meaning, Type};
use crate::wave::{ACCUMULATORS, VCC};
use crate::{bit, bits};

const SDWA: u32 = 249;

#[derive(Clone, Copy, Default)]
pub struct Fields {
    pub target: u32,
    pub sources: [u32; 3],
    /// The register for the lanes' flags, and the one with the flags that they take, if not VCC.
    pub flags: Option<u32>,
    pub carries: Option<u32>,
    /// A bit for each source. The fourth bit of `high` is for the target.
    pub abs: u32,
    pub neg: u32,
    pub high: u32,
    pub clamps: bool,
    pub scale: u32,
    /// Whether the top bit of a 16-bit operand's register number picks the upper half.
    pub is_true16: bool,
    /// Whether a 16-bit result clears the upper half.
    pub clears: bool,
    pub sdwa: Option<u32>,
}

/// Instructions whose last source is the destination or the literal, as their three-source forms.
fn with_all_sources(name: &str, fields: &mut Fields) -> String {
    let [a, b, _] = fields.sources;
    let target = FIRST_VECTOR + fields.target;
    let operation = name.split('_').nth(1).unwrap_or_default();
    let (general, sources) = match operation {
        "fmac" => ("fma", [a, b, target]),
        "mac" => ("mad", [a, b, target]),
        "dot2c" | "dot4c" | "dot8c" => (&operation[..4], [a, b, target]),
        "fmaak" | "madak" => (&operation[..3], [a, b, LITERAL]),
        "fmamk" | "madmk" => (&operation[..3], [a, LITERAL, b]),
        _ => return name.to_owned(),
    };
    if sources[2] == target {
        fields.high = fields.high & !4 | fields.high >> 1 & 4;
    }
    (fields.sources, fields.clears) = (sources, false);
    name.replacen(operation, general, 1)
}

impl Decoder {
    /// VOP1, VOP2 and VOPC, with the word of SDWA or DPP that may follow.
    pub(super) fn short_vector(&mut self) -> Option<Op> {
        let mut fields = Fields {
            target: self.field(0, 17, 8),
            sources: [self.field(0, 0, 9), FIRST_VECTOR + self.field(0, 9, 8), 0],
            is_true16: self.version >= 11,
            clears: self.version == 9,
            ..Fields::default()
        };
        let name = match self.field(0, 25, 6) {
            0x3f => self.opcode("vop1", self.field(0, 9, 8)),
            0x3e => self.opcode("vopc", self.field(0, 17, 8)),
            opcode => self.opcode("vop2", opcode),
        }?;
        if fields.sources[0] == SDWA && self.version < 11 {
            self.sub_word(name, &mut fields);
        }
        let shuffle = self.shuffle(&mut fields)?;
        self.vector(name, fields)?.shuffled(shuffle)
    }

    fn sub_word(&mut self, name: &str, fields: &mut Fields) {
        self.length = 2;
        let word = self.words[1];
        let file = |is_scalar| if is_scalar { 0 } else { FIRST_VECTOR };
        fields.sources[0] = file(bit(word, 23)) + bits(word, 0, 8);
        fields.sources[1] = file(bit(word, 31)) + self.field(0, 9, 8);
        fields.neg = bits(word, 20, 1) | bits(word, 28, 1) << 1;
        fields.abs = bits(word, 21, 1) | bits(word, 29, 1) << 1;
        fields.sdwa = Some(word);
        if name.starts_with("v_cmp") {
            fields.flags = bit(word, 15).then_some(bits(word, 8, 7));
        } else {
            (fields.clamps, fields.scale) = (bit(word, 13), bits(word, 14, 2));
        }
    }

    /// VOP3.
    pub(super) fn long_vector(&mut self) -> Option<Op> {
        const FIRST_GFX9_VOP3_ONLY: u32 = 0x1c0;
        let opcode = self.field(0, 16, 10);
        let name = self.opcode("vop3", opcode)?;
        let mut fields = Fields {
            target: self.field(0, 0, 8),
            sources: [0, 9, 18].map(|low| self.field(1, low, 9)),
            carries: Some(self.field(1, 18, 9)),
            neg: self.field(1, 29, 3),
            clamps: self.flag(0, 15),
            scale: self.field(1, 27, 2),
            clears: self.version == 9
                && (opcode < FIRST_GFX9_VOP3_ONLY || self.name.contains("legacy")),
            ..Fields::default()
        };
        if ["_co_", "div_scale", "mad_u64", "mad_i64"]
            .iter()
            .any(|word| name.contains(word))
        {
            fields.flags = Some(self.field(0, 8, 7));
        } else {
            (fields.abs, fields.high) = (self.field(0, 8, 3), self.field(0, 11, 4));
            fields.flags = Some(fields.target);
        }
        let shuffle = self.shuffle(&mut fields)?;
        self.vector(name, fields)?.shuffled(shuffle)
    }

    /// VOPD: two operations in one instruction.
    pub(super) fn dual(&mut self) -> Option<Op> {
        let first = self.field(1, 24, 8);
        let second = self.field(1, 17, 7) << 1 | !first & 1;
        let opcodes = [self.field(0, 22, 4), self.field(0, 17, 5)];
        let mut half = |word, opcode, target| {
            let name = self.opcode("vopd", opcode)?;
            let sources = [
                self.field(word, 0, 9),
                FIRST_VECTOR + self.field(word, 9, 8),
                0,
            ];
            self.alu(
                name,
                Fields {
                    target,
                    sources,
                    ..Fields::default()
                },
            )
        };
        let second = half(1, opcodes[1], second)?;
        Some(Op::Pair(Box::new([half(0, opcodes[0], first)?, second])))
    }

    fn vector(&mut self, name: &str, mut fields: Fields) -> Option<Op> {
        let [source, ..] = fields.sources;
        Some(match name {
            "v_nop" => Op::Nothing,
            "v_pk_fmac_f16" => return self.packed_accumulation(fields),
            "v_swap_b16" | "v_swap_b32" => {
                let name = name.replace("swap", "mov");
                let back = Fields {
                    target: source.checked_sub(FIRST_VECTOR)?,
                    sources: [FIRST_VECTOR + fields.target, 0, 0],
                    ..fields
                };
                Op::Pair(Box::new([self.alu(&name, fields)?, self.alu(&name, back)?]))
            }
            "v_accvgpr_mov_b32" => {
                require(source >= FIRST_VECTOR)?;
                fields.target += u32::from(ACCUMULATORS);
                fields.sources[0] += u32::from(ACCUMULATORS);
                Op::Vector(self.alu("v_mov_b32", fields)?)
            }
            "v_movrels_b32" | "v_movreld_b32" | "v_movrelsd_b32" => Op::Relative {
                alu: self.alu("v_mov_b32", fields)?,
                source: name != "v_movreld_b32",
                target: name != "v_movrels_b32",
            },
            _ if name.starts_with("v_s_") => {
                let mut alu = self.alu(&name.replace("v_s_", "v_"), fields)?;
                require(!matches!(alu.sources[0].place, Place::Vector(_)) && fields.high == 0)?;
                alu.target.place = Place::Scalar(self.register(fields.target)?);
                Op::Scalar(alu)
            }
            _ if name.contains("lane") => Op::Lane(self.lane(name, fields)?),
            _ => Op::Vector(self.alu(name, fields)?),
        })
    }

    pub(super) fn alu(&mut self, name: &str, mut fields: Fields) -> Option<Alu> {
        let sets_exec = name.starts_with("v_cmpx");
        let name = with_all_sources(name, &mut fields).replace("v_cmpx", "v_cmp");
        let mut meaning = meaning::vector(&name, self.setting)?;
        if fields.clamps && !meaning.result.is_float() {
            (meaning, fields.clamps) = (meaning::saturating(&name)?, false);
        }
        require(fields.scale == 0 || meaning.result.is_float())?;
        let mut sources = [Source::new(Place::None, Type::NONE); 4];
        for (index, of) in meaning.sources.into_iter().enumerate() {
            sources[index] = match of.kind {
                _ if of.bits == 0 => break,
                Kind::LaneNumber => Source::new(Place::Lane, of),
                Kind::Flag => match fields.carries.filter(|_| index == 2) {
                    Some(number) => self.source(number, of).filter(|_| number < FIRST_VECTOR)?,
                    None => Source::new(Place::Scalar(VCC), of),
                },
                _ => self.vector_source(&fields, index, of)?,
            };
        }
        if matches!(&*name, "v_cvt_f32_fp8" | "v_cvt_f32_bf8") && fields.sdwa.is_none() {
            let byte = (fields.high & 1) << 1 | fields.high >> 1 & 1;
            sources[0].part = Part {
                shift: 8 * byte as u8,
                bits: 8,
            };
        }
        // From gfx10, a comparison that writes EXEC writes nothing else.
        let flags = match meaning.has_flag && !(sets_exec && self.version >= 10) {
            true => Some(self.register(fields.flags.unwrap_or(VCC.into()))?),
            false => None,
        };
        let target = target(&fields, &meaning)?;
        Some(Alu {
            flags,
            sets_exec,
            ..Alu::new(meaning, sources, target)
        })
    }

    fn vector_source(&mut self, fields: &Fields, index: usize, of: Type) -> Option<Source> {
        let (mut number, at) = (*fields.sources.get(index)?, index as u32);
        let mut is_high = bit(fields.high, at);
        if fields.is_true16 && of.bits == 16 && number >= FIRST_VECTOR {
            (is_high, number) = (bit(number, 7), number & !0x80);
        }
        let mut source = self
            .source(number, of)?
            .with_signs(bit(fields.abs, at), bit(fields.neg, at));
        match fields.sdwa.filter(|_| index < 2) {
            Some(word) => {
                source.part = selected(bits(word, 16 + 8 * at, 3))?;
                source.extends_sign = bit(word, 19 + 8 * at);
            }
            None if of.bits == 16 => source.part = Part::half(is_high),
            None => {}
        }
        Some(source)
    }
}

fn target(fields: &Fields, meaning: &Meaning) -> Option<Target> {
    let of = meaning.result;
    if of.bits == 0 {
        return Some(Target::new(Place::None, of));
    }
    let (register, is_high) = match fields.is_true16 && of.bits == 16 {
        true => (fields.target & 0x7f, bit(fields.target, 7)),
        false => (fields.target, bit(fields.high, 3)),
    };
    let mut target = Target::new(Place::Vector(register as u16), of);
    (target.scale, target.clamps) = (fields.scale as u8, fields.clamps);
    match fields.sdwa {
        Some(word) if of.bits < 64 => {
            target.part = selected(bits(word, 8, 3))?;
            target.rest = *[Rest::Zero, Rest::Sign, Rest::Kept].get(bits(word, 11, 2) as usize)?;
        }
        _ if of.bits == 16 && !fields.clears => target.part = Part::half(is_high),
        _ => {}
    }
    Some(target)
}

/// SDWA's choice of a byte, a half or the word.
fn selected(choice: u32) -> Option<Part> {
    Some(match choice {
        ..4 => Part {
            shift: 8 * choice as u8,
            bits: 8,
        },
        4 | 5 => Part::half(choice == 5),
        6 => Part::WHOLE,
        _ => return None,
    })
}
