//! Loads, stores and atomics. The name says what is moved, and the encoding says where.

use super::{Decoder, require};
use crate::instruction::{
    Access, Action, Control, Lane, Op, Part, Permutation, Place, Rest, ScalarLoad, Space,
};
use crate::meaning::atomic;
use crate::wave::{ACCUMULATORS, DISCARD};
use crate::{Generation, signed};

/// The type in a name, such as `u8` or `b128`, as its letter and its size in bytes.
fn data_type(name: &str) -> Option<(char, u8)> {
    name.split('_').find_map(|word| {
        let bits: u32 = word.strip_prefix(['b', 'u', 'i', 'f'])?.parse().ok()?;
        Some((word.chars().next()?, (bits / 8) as u8))
    })
}

fn is_cache_control(name: &str) -> bool {
    name.split('_')
        .any(|word| word.starts_with("inv") || word.starts_with("wb"))
}

/// The fields that all vector memory encodings have.
struct Fields {
    space: Space,
    lane: Option<u32>,
    offset: i32,
    /// The register that is stored, and the one that is loaded.
    data: u32,
    target: u32,
    is_accumulator: bool,
    returns_old: bool,
}

impl Decoder {
    pub(super) fn scalar_load(&mut self) -> Option<Op> {
        let (opcode, offset) = match self.version {
            12 => (self.field(0, 13, 6), signed(self.words[1], 24)),
            _ => (self.field(0, 18, 8), signed(self.words[1], 21)),
        };
        let name = self.opcode("smem", opcode)?;
        let target = self.register(self.field(0, 6, 7))?;
        match name {
            "s_memtime" | "s_memrealtime" => return Some(Op::Control(Control::Clock(target))),
            _ if is_cache_control(name) || name.contains("prefetch") => return Some(Op::Nothing),
            _ => require(name.starts_with("s_load") || name.starts_with("s_buffer_load"))?,
        }
        let (has_immediate, has_register) = (self.flag(0, 17), self.flag(0, 14));
        let (register, offset) = match self.version {
            9 if has_immediate && !has_register => (Place::Constant(0), offset),
            9 if !has_register => (self.word(self.field(1, 0, 7))?, 0),
            9 if !has_immediate => (self.word(self.field(1, 25, 7))?, 0),
            _ => (self.word(self.field(1, 25, 7))?, offset),
        };
        let (letter, bytes) = data_type(name)?;
        Some(Op::ScalarLoad(ScalarLoad {
            target,
            bytes,
            is_signed: letter == 'i',
            base: 2 * self.field(0, 0, 6) as u8,
            is_buffer: name.contains("buffer"),
            register,
            offset,
        }))
    }

    pub(super) fn lds(&mut self) -> Option<Op> {
        let low = if self.version == 9 { 17 } else { 18 };
        let name = self.opcode("ds", self.field(0, low, 8))?;
        require(!self.flag(0, low - 1))?;
        let [address, data, other, target] = [0, 8, 16, 24].map(|low| self.field(1, low, 8));
        let offset = self.field(0, 0, 16);
        let fields = Fields {
            space: Space::Lds,
            lane: Some(address),
            offset: offset as i32,
            data,
            target,
            is_accumulator: self.generation.has_unified_registers() && self.flag(0, 25),
            returns_old: name.contains("_rtn"),
        };
        let bank = ACCUMULATORS * u16::from(fields.is_accumulator);
        let permute = |source: u32, by| {
            Op::Lane(Lane::Permute {
                target: bank + target as u16,
                source: source as u16,
                by,
            })
        };
        match name {
            "ds_nop" => return Some(Op::Nothing),
            // Higher offsets ask for rotations and FFT patterns.
            "ds_swizzle_b32" => {
                return (offset < 0xc000)
                    .then(|| permute(address, Permutation::Swizzle(offset as u16)));
            }
            "ds_permute_b32" | "ds_bpermute_b32" => {
                let span = if matches!(self.version, 10 | 11) {
                    32
                } else {
                    self.setting.lanes
                };
                let by = Permutation::Addressed {
                    address: address as u16,
                    offset,
                    gathers: name == "ds_bpermute_b32",
                    span,
                };
                return Some(permute(u32::from(bank) + data, by));
            }
            _ => {}
        }
        let mut access = self.access(&name[3..].replace("_rtn", ""), fields)?;
        let other = bank + other as u16;
        if let Action::Atomic {
            other: Some(expected),
            ..
        } = &mut access.action
        {
            *expected = other;
            // Before gfx11, the value to compare with comes first.
            if self.version < 11 {
                std::mem::swap(expected, &mut access.first.0);
            }
        } else if name.contains("2addr") {
            let unit = i32::from(access.bytes) * if name.contains("stride64") { 64 } else { 1 };
            let second = if name.contains("store") {
                other
            } else {
                access.first.0 + u16::from(access.bytes / 4)
            };
            access.first.1 = unit * (offset & 0xff) as i32;
            access.second = Some((second, unit * (offset >> 8) as i32));
        }
        Some(Op::Access(access))
    }

    pub(super) fn flat(&mut self) -> Option<Op> {
        const FLAT: u32 = 0;
        const SCRATCH: u32 = 1;
        const NO_BASE: u32 = 0x7f;
        let is_gfx12 = self.version == 12;
        self.length += usize::from(is_gfx12);
        let (opcode, segment, base, address) = match self.version {
            12 => (
                self.field(0, 14, 8),
                self.field(0, 24, 2),
                self.field(0, 0, 7),
                self.field(2, 0, 8),
            ),
            version => {
                let segment = self.field(0, if version == 11 { 16 } else { 14 }, 2);
                (
                    self.field(0, 18, 7),
                    segment,
                    self.field(1, 16, 7),
                    self.field(1, 0, 8),
                )
            }
        };
        let name = self.opcode(["flat", "scratch", "global"].get(segment as usize)?, opcode)?;
        if is_cache_control(name) {
            return Some(Op::Control(Control::Fence));
        }
        let has_address = match self.generation {
            _ if segment != SCRATCH => true,
            Generation::Gfx12 => self.flag(1, 17),
            Generation::Gfx11 | Generation::Gfx11_5 => self.flag(1, 23),
            Generation::Gfx942 => self.flag(0, 13),
            _ if self.version == 9 => base == NO_BASE,
            _ => self.register(base) == Some(DISCARD),
        };
        // On gfx9 and gfx10 this bit otherwise sends the data to LDS.
        require(
            self.version > 10
                || !self.flag(0, 13)
                || self.generation == Generation::Gfx942 && segment == SCRATCH,
        )?;
        let base = self
            .register(base)
            .filter(|&register| register != DISCARD && base != NO_BASE);
        let (offset, returns_old) = match self.version {
            9 => (signed(self.words[0], 13), self.flag(0, 16)),
            10 => (signed(self.words[0], 12), self.flag(0, 16)),
            11 => (signed(self.words[0], 13), self.flag(0, 14)),
            _ => (signed(self.words[2] >> 8, 24), self.flag(1, 20)),
        };
        require(segment != FLAT || offset >= 0 || is_gfx12)?;
        let fields = Fields {
            space: match segment {
                FLAT => Space::Flat,
                SCRATCH => Space::Scratch { base },
                _ => Space::Global { base },
            },
            lane: has_address.then_some(address),
            offset,
            data: self.field(1, if is_gfx12 { 23 } else { 8 }, 8),
            target: self.field(1, if is_gfx12 { 0 } else { 24 }, 8),
            is_accumulator: self.generation.has_unified_registers() && self.flag(1, 23),
            returns_old,
        };
        self.access(name.split_once('_')?.1, fields).map(Op::Access)
    }

    pub(super) fn buffer(&mut self) -> Option<Op> {
        let is_gfx12 = self.version == 12;
        self.length += usize::from(is_gfx12);
        let opcode = self.field(
            0,
            if is_gfx12 { 14 } else { 18 },
            if self.version == 9 { 7 } else { 8 },
        );
        let name = self.opcode("buffer", opcode)?;
        if is_cache_control(name) {
            return Some(Op::Control(Control::Fence));
        }
        let [has_offset, has_index, reports_failure] = match self.version {
            12 => [(1, 30), (1, 31), (0, 22)],
            11 => [(1, 22), (1, 23), (1, 21)],
            _ => [(0, 12), (0, 13), (1, 23)],
        }
        .map(|(word, index)| self.flag(word, index));
        let is_accumulator = reports_failure && self.generation.has_unified_registers();
        require(!has_index && reports_failure == is_accumulator)?;
        let (descriptor, scalar, address, data, offset) = match is_gfx12 {
            true => (
                self.field(1, 9, 7),
                self.field(0, 0, 7),
                self.field(2, 0, 8),
                self.field(1, 0, 8),
                self.field(2, 8, 24),
            ),
            false => (
                4 * self.field(1, 16, 5),
                self.field(1, 24, 8),
                self.field(1, 0, 8),
                self.field(1, 8, 8),
                self.field(0, 0, 12),
            ),
        };
        let fields = Fields {
            space: Space::Buffer {
                descriptor: descriptor as u8,
                offset: self.word(scalar)?,
                version: self.version,
            },
            lane: has_offset.then_some(address),
            offset: signed(offset, 24),
            data,
            target: data,
            is_accumulator,
            returns_old: if is_gfx12 {
                self.flag(1, 20)
            } else {
                self.flag(0, 14)
            },
        };
        let mut access = self.access(&name[7..], fields)?;
        if self.version < 11 && self.flag(0, 16) {
            require(name == "buffer_load_b32")?;
            access.action = Action::LoadToLds;
        }
        Some(Op::Access(access))
    }

    /// `name` has lost its first word: `load_d16_hi_u8`, `atomic_add_x2`, `max_f32`.
    fn access(&self, name: &str, fields: Fields) -> Option<Access> {
        let bank = ACCUMULATORS * u16::from(fields.is_accumulator);
        let (data, target) = (bank + fields.data as u16, bank + fields.target as u16);
        let words: Vec<_> = name.split('_').collect();
        let has = |word| words.contains(&word);
        require(
            !["format", "addtid", "tr", "lds", "block", "src2"]
                .into_iter()
                .any(has),
        )?;
        let (bytes, register, action) = match words[0] {
            "store" => (
                data_type(name)?.1,
                data,
                Action::Store {
                    shift: 16 * u8::from(has("hi")),
                },
            ),
            "load" => {
                let (letter, bytes) = data_type(name)?;
                let part = if has("d16") {
                    Part::half(has("hi"))
                } else {
                    Part::WHOLE
                };
                let rest = if self.setting.has_ecc {
                    Rest::Zero
                } else {
                    Rest::Kept
                };
                (
                    bytes,
                    target,
                    Action::Load {
                        is_signed: letter == 'i',
                        part,
                        rest,
                    },
                )
            }
            _ => {
                // Older names leave out the type if it is unsigned, and end in `x2` if it is long.
                let name = name.trim_start_matches("atomic_").trim_end_matches("_x2");
                let (operation, of) = name.rsplit_once('_').unwrap_or((name, "b32"));
                let of = if has("x2") {
                    of.replace("32", "64")
                } else {
                    of.to_owned()
                };
                let bytes = if of.ends_with("64") { 8 } else { 4 };
                let action = Action::Atomic {
                    change: atomic(operation, &of.replace("b3", "u3").replace("b6", "u6"))?,
                    other: (operation == "cmpswap").then_some(data + u16::from(bytes / 4)),
                    old: fields.returns_old.then_some(target),
                };
                (bytes, data, action)
            }
        };
        Some(Access {
            space: fields.space,
            lane: fields.lane.map(|register| register as u16),
            bytes,
            action,
            first: (register, fields.offset),
            second: None,
        })
    }
}
