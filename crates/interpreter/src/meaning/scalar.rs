//! Scalar arithmetic. A flag, as a source or as a result, is SCC.

use super::integer::{add, subtract};
use super::value::{Bits, F16, Flag, Value};
use super::{Meaning, Setting, each, f16_to_f32, vector};
use crate::{Generation, bits, signed};

/// Most results set SCC if they are not zero.
fn tested<T: Value + Default + PartialEq>(value: T) -> (T, bool) {
    (value, value != T::default())
}

pub fn meaning(name: &str, setting: Setting) -> Option<Meaning> {
    let name = name.strip_prefix("s_")?;
    let of_either_width = || match name.rsplit_once('_')? {
        (operation, "b32") => {
            logic(operation).map(|f| each!(|a: u32, b: u32| tested(f(a.into(), b.into()) as u32)))
        }
        (operation, "b64") => logic(operation).map(|f| each!(|a: u64, b: u64| tested(f(a, b)))),
        _ => None,
    };
    let as_in_a_lane = || {
        const SHARED: [&str; 10] = [
            "mov_b32",
            "mov_b64",
            "mul_hi_u32",
            "mul_hi_i32",
            "bfm_b32",
            "clz_i32_u32",
            "ctz_i32_b32",
            "cls_i32",
            "cmp_",
            "cvt_",
        ];
        let is_shared = SHARED.iter().any(|shared| name.starts_with(shared))
            || name.ends_with("_f32")
            || name.ends_with("_f16");
        vector(&format!("v_{name}"), setting).filter(|_| is_shared)
    };
    (arithmetic(name, setting.generation).or_else(|| fields(name)))
        .or_else(of_either_width)
        .or_else(as_in_a_lane)
}

fn logic(operation: &str) -> Option<fn(u64, u64) -> u64> {
    Some(match operation {
        "and" => |a, b| a & b,
        "or" => |a, b| a | b,
        "xor" => |a, b| a ^ b,
        "nand" => |a, b| !(a & b),
        "nor" => |a, b| !(a | b),
        "xnor" => |a, b| !(a ^ b),
        "and_not0" => |a, b| !a & b,
        "or_not0" => |a, b| !a | b,
        "and_not1" => |a, b| a & !b,
        "or_not1" => |a, b| a | !b,
        _ => return None,
    })
}

fn arithmetic(name: &str, generation: Generation) -> Option<Meaning> {
    // In the later manuals, `s_max` sets SCC on a tie too.
    let ties = generation == Generation::Gfx942 || generation >= Generation::Gfx11;
    Some(match name {
        "add_u32" => each!(|a: u32, b: u32| a.overflowing_add(b)),
        "sub_u32" => each!(|a: u32, b: u32| a.overflowing_sub(b)),
        "add_i32" => each!(|a: i32, b: i32| a.overflowing_add(b)),
        "sub_i32" => each!(|a: i32, b: i32| a.overflowing_sub(b)),
        "addc_u32" => each!(|a: u32, b: u32, c: Flag| add(a, b, c.0)),
        "subb_u32" => each!(|a: u32, b: u32, c: Flag| subtract(a, b, c.0)),
        "add_nc_u64" => each!(|a: u64, b: u64| a.wrapping_add(b)),
        "sub_nc_u64" => each!(|a: u64, b: u64| a.wrapping_sub(b)),
        "mul_i32" => each!(|a: i32, b: i32| a.wrapping_mul(b)),
        "mul_u64" => each!(|a: u64, b: u64| a.wrapping_mul(b)),
        "abs_i32" => each!(|a: i32| tested(a.wrapping_abs())),
        "absdiff_i32" => each!(|a: i32, b: i32| tested(a.wrapping_sub(b).wrapping_abs())),
        "min_i32" => each!(|a: i32, b: i32| (a.min(b), a < b)),
        "min_u32" => each!(|a: u32, b: u32| (a.min(b), a < b)),
        "max_i32" => each!(|a: i32, b: i32| (a.max(b), a > b || a == b && ties)),
        "max_u32" => each!(|a: u32, b: u32| (a.max(b), a > b || a == b && ties)),
        "cselect_b32" => each!(|a: u32, b: u32, c: Flag| if c.0 { a } else { b }),
        "cselect_b64" => each!(|a: u64, b: u64, c: Flag| if c.0 { a } else { b }),
        "sext_i32_i8" => each!(|a: u32| signed(a, 8)),
        "sext_i32_i16" => each!(|a: u32| signed(a, 16)),
        "cvt_hi_f32_f16" => each!(|a: Bits<32>| f16_to_f32((a.0 >> 16) as u32)),
        "cvt_f32_f16" => each!(|a: F16| a.0),
        "lshl1_add_u32" | "lshl2_add_u32" | "lshl3_add_u32" | "lshl4_add_u32" => {
            let shift = name.as_bytes()[4] - b'0';
            each!(|a: u32, b: u32| {
                let sum = (u64::from(a) << shift) + u64::from(b);
                (sum as u32, sum >> 32 != 0)
            })
        }
        _ => return None,
    })
}

fn fields(name: &str) -> Option<Meaning> {
    Some(match name {
        "not_b32" => each!(|a: u32| tested(!a)),
        "not_b64" => each!(|a: u64| tested(!a)),
        "lshl_b32" => each!(|a: u32, b: u32| tested(a.wrapping_shl(b))),
        "lshl_b64" => each!(|a: u64, b: u32| tested(a.wrapping_shl(b))),
        "lshr_b32" => each!(|a: u32, b: u32| tested(a.wrapping_shr(b))),
        "lshr_b64" => each!(|a: u64, b: u32| tested(a.wrapping_shr(b))),
        "ashr_i32" => each!(|a: i32, b: u32| tested(a.wrapping_shr(b))),
        "ashr_i64" => each!(|a: i64, b: u32| tested(a.wrapping_shr(b))),
        "bfe_u32" => {
            each!(|a: u32, b: u32| tested(field(a.wrapping_shr(b).into(), b, false) as u32))
        }
        "bfe_i32" => {
            each!(|a: i32, b: u32| tested(field(a.wrapping_shr(b).into(), b, true) as u32))
        }
        "bfe_u64" => each!(|a: u64, b: u32| tested(field(a.wrapping_shr(b).into(), b, false))),
        "bfe_i64" => each!(|a: i64, b: u32| tested(field(a.wrapping_shr(b).into(), b, true))),
        "bfm_b64" => {
            each!(|width: u32, low: u32| (!u64::MAX.wrapping_shl(width)).wrapping_shl(low))
        }
        "brev_b32" => each!(|a: u32| a.reverse_bits()),
        "brev_b64" => each!(|a: u64| a.reverse_bits()),
        "bcnt1_i32_b32" => each!(|a: u32| tested(a.count_ones())),
        "bcnt1_i32_b64" => each!(|a: u64| tested(a.count_ones())),
        "ctz_i32_b64" => each!(|a: u64| if a == 0 { !0 } else { a.trailing_zeros() }),
        "clz_i32_u64" => each!(|a: u64| if a == 0 { !0 } else { a.leading_zeros() }),
        "bitset0_b32" => each!(|at: u32, old: u32| old & !1_u32.wrapping_shl(at)),
        "bitset0_b64" => each!(|at: u32, old: u64| old & !1_u64.wrapping_shl(at)),
        "bitset1_b32" => each!(|at: u32, old: u32| old | 1_u32.wrapping_shl(at)),
        "bitset1_b64" => each!(|at: u32, old: u64| old | 1_u64.wrapping_shl(at)),
        "bitcmp0_b32" => each!(|a: u32, at: u32| a.wrapping_shr(at) & 1 == 0),
        "bitcmp0_b64" => each!(|a: u64, at: u32| a.wrapping_shr(at) & 1 == 0),
        "bitcmp1_b32" => each!(|a: u32, at: u32| a.wrapping_shr(at) & 1 == 1),
        "bitcmp1_b64" => each!(|a: u64, at: u32| a.wrapping_shr(at) & 1 == 1),
        "pack_ll_b32_b16" => each!(|a: u32, b: u32| a & 0xffff | b << 16),
        "pack_lh_b32_b16" => each!(|a: u32, b: u32| a & 0xffff | b & !0xffff),
        "pack_hl_b32_b16" => each!(|a: u32, b: u32| a >> 16 | b << 16),
        "pack_hh_b32_b16" => each!(|a: u32, b: u32| a >> 16 | b & !0xffff),
        _ => return None,
    })
}

/// As many low bits of `value` as the upper half of `control` says.
fn field(value: i128, control: u32, is_signed: bool) -> u64 {
    match 128 - bits(control, 16, 7) {
        128 => 0,
        unused if is_signed => (value << unused >> unused) as u64,
        unused => ((value as u128) << unused >> unused) as u64,
    }
}
