//! Scalar arithmetic and control flow.

use super::{Decoder, LITERAL, require};
use crate::instruction::{Alu, Condition, Control, Op, Place, Source, Target};
use crate::meaning::{self, Kind, Type};
use crate::memory::{LDS_APERTURE, SCRATCH_APERTURE};
use crate::wave::{EXEC, Mode, VCC};
use crate::{Generation, bits, signed};

const HINTS: [&str; 9] = [
    "s_nop",
    "s_wait",
    "s_clause",
    "s_delay_alu",
    "s_setprio",
    "s_inst_prefetch",
    "s_set_inst_prefetch",
    "s_icache_inv",
    "s_version",
];

fn is_hint(name: &str) -> bool {
    HINTS.iter().any(|hint| name.starts_with(hint))
}

impl Decoder {
    pub(super) fn scalar(&mut self) -> Option<Op> {
        let (target, first, second) = (
            self.field(0, 16, 7),
            self.field(0, 0, 8),
            self.field(0, 8, 8),
        );
        match self.words[0] >> 23 {
            0x17f => self.program_control(),
            0x17e => {
                let name = self.opcode("sopc", target)?;
                if name == "s_set_gpr_idx_on" {
                    return Some(Op::Control(Control::IndexOn(
                        self.word(first)?,
                        second & 15,
                    )));
                }
                self.scalar_alu(name, 0, &[first, second]).map(Op::Scalar)
            }
            0x17d => {
                let name = self.opcode("sop1", second)?;
                self.one_source(name, target, first)
            }
            0x160.. => self.with_immediate(target),
            _ => {
                let (name, sources) = match self.opcode("sop2", self.field(0, 23, 7))? {
                    "s_fmac_f32" => ("s_fma_f32", [first, second, target]),
                    "s_fmac_f16" => ("s_fma_f16", [first, second, target]),
                    "s_fmaak_f32" => ("s_fma_f32", [first, second, LITERAL]),
                    "s_fmamk_f32" => ("s_fma_f32", [first, LITERAL, second]),
                    name => (name, [first, second, 0]),
                };
                self.scalar_alu(name, target, &sources).map(Op::Scalar)
            }
        }
    }

    fn scalar_alu(&mut self, name: &str, target: u32, numbers: &[u32]) -> Option<Alu> {
        let meaning = meaning::scalar(name, self.setting)?;
        let mut sources = [Source::new(Place::None, Type::NONE); 4];
        for (index, of) in meaning.sources.into_iter().enumerate() {
            sources[index] = match of.kind {
                _ if of.bits == 0 => break,
                Kind::Flag => Source::new(Place::Scc, of),
                _ => self.source(*numbers.get(index)?, of)?,
            };
        }
        let place = match meaning.result.bits {
            0 => Place::None,
            _ => Place::Scalar(self.register(target)?),
        };
        let target = Target::new(place, meaning.result);
        Some(Alu::new(meaning, sources, target))
    }

    fn one_source(&mut self, name: &str, target: u32, source: u32) -> Option<Op> {
        const REAL_TIME: u32 = 0x83;
        const GROUP_BARRIER: u32 = 193;
        let link = self.register(target);
        let jump = |address, link| Control::Jump {
            address,
            offset: 0,
            link,
        };
        Some(Op::Control(match name {
            "s_getpc_b64" => jump(None, link),
            "s_setpc_b64" => jump(Some(self.register(source)?), None),
            "s_swappc_b64" => jump(Some(self.register(source)?), link),
            "s_sendmsg_rtn_b64" if source == REAL_TIME => Control::Clock(link?),
            "s_barrier_signal" if source == GROUP_BARRIER => Control::Barrier {
                signals: true,
                waits: false,
            },
            "s_cmov_b32" | "s_cmov_b64" => {
                let name = name.replace("cmov", "cselect");
                return self
                    .scalar_alu(&name, target, &[source, target])
                    .map(Op::Scalar);
            }
            "s_movrels_b32" | "s_movrels_b64" | "s_movreld_b32" | "s_movreld_b64" => {
                let alu = self.scalar_alu(&format!("s_mov{}", &name[9..]), target, &[source])?;
                let source = name.starts_with("s_movrels");
                return Some(Op::Relative {
                    alu,
                    source,
                    target: !source,
                });
            }
            _ if name.contains("_saveexec") => {
                let name = name.replace("_saveexec", "");
                return self
                    .scalar_alu(&name, target, &[source, EXEC.into()])
                    .map(Op::SaveExec);
            }
            // `s_bitset` reads its destination.
            _ => {
                return self
                    .scalar_alu(name, target, &[source, target])
                    .map(Op::Scalar);
            }
        }))
    }

    fn with_immediate(&mut self, register: u32) -> Option<Op> {
        const ZERO: u32 = 128;
        let name = self.opcode("sopk", self.field(0, 23, 5))?;
        let immediate = signed(self.words[0], 16);
        let (name, numbers, at) = match name {
            _ if is_hint(name) => return Some(Op::Nothing),
            "s_call_b64" => {
                let (offset, link) = (4 * immediate, self.register(register));
                return Some(Op::Control(Control::Jump {
                    address: None,
                    offset,
                    link,
                }));
            }
            "s_getreg_b32" | "s_setreg_b32" | "s_setreg_imm32_b32" => {
                return self.hardware_register(name, register);
            }
            "s_movk_i32" => ("s_mov_b32".to_owned(), [ZERO, ZERO], 0),
            "s_cmovk_i32" => ("s_cselect_b32".to_owned(), [ZERO, register], 0),
            _ => (name.replace("k_", "_"), [register, ZERO], 1),
        };
        let mut alu = self.scalar_alu(&name, register, &numbers)?;
        let value = if name.ends_with("u32") {
            immediate & 0xffff
        } else {
            immediate
        };
        alu.sources[at].place = Place::Constant(value as u64);
        Some(Op::Scalar(alu))
    }

    fn hardware_register(&mut self, name: &str, register: u32) -> Option<Op> {
        const MODE: u32 = 1;
        const APERTURES: u32 = 15;
        const FLAT_SCRATCH: [u32; 2] = [20, 21];
        const SCHEDULING: u32 = 26;
        const CYCLES: u32 = 29;
        let (id, shift, mask) = (
            self.field(0, 0, 6),
            self.field(0, 6, 5),
            u32::MAX >> (31 - self.field(0, 11, 5)),
        );
        if name != "s_getreg_b32" {
            let source = self.word(if name == "s_setreg_b32" {
                register
            } else {
                LITERAL
            })?;
            return match id {
                MODE => Some(Op::Control(Control::SetMode {
                    source,
                    shift,
                    mask,
                })),
                SCHEDULING if self.version == 12 => Some(Op::Nothing),
                _ => (self.version == 10 && FLAT_SCRATCH.contains(&id)).then_some(Op::Nothing),
            };
        }
        if id == MODE {
            let target = self.register(register)?;
            return Some(Op::Control(Control::GetMode {
                target,
                shift,
                mask,
            }));
        }
        if id == CYCLES && (Generation::Gfx10_3..Generation::Gfx12).contains(&self.generation) {
            require(shift == 0 && mask >= 0xf_ffff)?;
            return Some(Op::Control(Control::Cycles(self.register(register)?)));
        }
        require(id == APERTURES && self.version < 12)?;
        let apertures = LDS_APERTURE >> 32 | SCRATCH_APERTURE >> 48;
        let mut alu = self.scalar_alu("s_mov_b32", register, &[0])?;
        alu.sources[0].place = Place::Constant(apertures >> shift & u64::from(mask));
        Some(Op::Scalar(alu))
    }

    fn program_control(&mut self) -> Option<Op> {
        const INTERRUPT: u32 = 1;
        const FREE_REGISTERS: u32 = 3;
        let immediate = self.field(0, 0, 16);
        let branch = |condition| Control::Branch(condition, 4 * signed(immediate, 16));
        let set_mode = |field: u32| Control::SetMode {
            source: Place::Constant(bits(immediate, 0, 4).into()),
            shift: field.trailing_zeros(),
            mask: 15,
        };
        Some(Op::Control(
            match self.opcode("sopp", self.field(0, 16, 7))? {
                "s_endpgm" => Control::End,
                "s_trap" => Control::Trap(immediate as u16),
                "s_sleep" => Control::Sleep,
                "s_barrier" => Control::Barrier {
                    signals: true,
                    waits: true,
                },
                "s_barrier_wait" if immediate == 0xffff => Control::Barrier {
                    signals: false,
                    waits: true,
                },
                "s_branch" => branch(Condition::Always),
                "s_cbranch_scc0" => branch(Condition::Scc(false)),
                "s_cbranch_scc1" => branch(Condition::Scc(true)),
                "s_cbranch_vccz" => branch(Condition::Any(VCC, false)),
                "s_cbranch_vccnz" => branch(Condition::Any(VCC, true)),
                "s_cbranch_execz" => branch(Condition::Any(EXEC, false)),
                "s_cbranch_execnz" => branch(Condition::Any(EXEC, true)),
                "s_round_mode" => set_mode(Mode::ROUNDING),
                "s_denorm_mode" => set_mode(Mode::DENORMALS),
                "s_set_gpr_idx_off" => Control::IndexOff,
                "s_sendmsg" if immediate == INTERRUPT => Control::Interrupt,
                "s_sendmsg" if immediate == FREE_REGISTERS && self.version >= 11 => {
                    return Some(Op::Nothing);
                }
                name => return is_hint(name).then_some(Op::Nothing),
            },
        ))
    }
}
