//! Vector arithmetic on integers and bits.

use super::value::{Flag, LaneNumber, Value};
use super::{Meaning, each, wide};
use crate::{bits, join, signed};

pub fn meaning(name: &str) -> Option<Meaning> {
    let name = name.strip_prefix("v_")?;
    let of_any_type = || match name.rsplit_once('_')? {
        (operation, "u16") => extremes::<u16>(operation),
        (operation, "i16") => extremes::<i16>(operation),
        (operation, "u32") => extremes::<u32>(operation),
        (operation, "i32") => extremes::<i32>(operation),
        _ => None,
    };
    (arithmetic(name).or_else(|| logic(name)))
        .or_else(|| short(name))
        .or_else(of_any_type)
}

fn arithmetic(name: &str) -> Option<Meaning> {
    Some(match name {
        "add_nc_u32" | "add_nc_i32" => wide!(|a: u32, b: u32| a.wrapping_add(b)),
        "sub_nc_u32" | "sub_nc_i32" => wide!(|a: u32, b: u32| a.wrapping_sub(b)),
        "subrev_nc_u32" => wide!(|a: u32, b: u32| b.wrapping_sub(a)),
        "add_co_u32" => wide!(|a: u32, b: u32| add(a, b, false)),
        "sub_co_u32" => wide!(|a: u32, b: u32| subtract(a, b, false)),
        "subrev_co_u32" => wide!(|a: u32, b: u32| subtract(b, a, false)),
        "add_co_ci_u32" => wide!(|a: u32, b: u32, c: Flag| add(a, b, c.0)),
        "sub_co_ci_u32" => wide!(|a: u32, b: u32, c: Flag| subtract(a, b, c.0)),
        "subrev_co_ci_u32" => wide!(|a: u32, b: u32, c: Flag| subtract(b, a, c.0)),
        "add3_u32" => wide!(|a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_add(c)),
        "xad_u32" => wide!(|a: u32, b: u32, c: u32| (a ^ b).wrapping_add(c)),
        "lshl_add_u32" => wide!(|a: u32, b: u32, c: u32| a.wrapping_shl(b).wrapping_add(c)),
        "lshl_add_u64" => wide!(|a: u64, b: u32, c: u64| (a << (b & 7)).wrapping_add(c)),
        "add_lshl_u32" => wide!(|a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_shl(c)),
        "mul_lo_u32" => wide!(|a: u32, b: u32| a.wrapping_mul(b)),
        "mul_hi_u32" => wide!(|a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        "mul_hi_i32" => wide!(|a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as i32),
        "mul_u32_u24" => wide!(|a: u32, b: u32| product_u24(a, b) as u32),
        "mul_i32_i24" => wide!(|a: u32, b: u32| product_i24(a, b) as u32),
        "mul_hi_u32_u24" => each!(|a: u32, b: u32| (product_u24(a, b) >> 32) as u32),
        "mul_hi_i32_i24" => each!(|a: u32, b: u32| (product_i24(a, b) >> 32) as u32),
        "mad_u32_u24" => wide!(|a: u32, b: u32, c: u32| (product_u24(a, b) as u32).wrapping_add(c)),
        "mad_i32_i24" => wide!(|a: u32, b: u32, c: u32| (product_i24(a, b) as u32).wrapping_add(c)),
        "mad_u64_u32" => wide!(|a: u32, b: u32, c: u64| {
            let sum = (u64::from(a) * u64::from(b)).wrapping_add(c);
            (sum, sum < c)
        }),
        "mad_i64_i32" => each!(|a: i32, b: i32, c: i64| {
            let sum = i128::from(a) * i128::from(b) + i128::from(c);
            (sum as i64, sum < 0)
        }),
        "sad_u32" => each!(|a: u32, b: u32, c: u32| a.abs_diff(b).wrapping_add(c)),
        "sad_u8" => each!(|a: u32, b: u32, c: u32| {
            let difference = |at| bits(a, at, 8).abs_diff(bits(b, at, 8));
            c.wrapping_add([0, 8, 16, 24].map(difference).iter().sum())
        }),
        _ => return dot_product(name, false),
    })
}

fn logic(name: &str) -> Option<Meaning> {
    Some(match name {
        "mov_b32" => wide!(|a: u32| a),
        "mov_b64" => wide!(|a: u64| a),
        "cndmask_b32" => wide!(|a: u32, b: u32, c: Flag| if c.0 { b } else { a }),
        "not_b32" => wide!(|a: u32| !a),
        "and_b32" => wide!(|a: u32, b: u32| a & b),
        "or_b32" => wide!(|a: u32, b: u32| a | b),
        "xor_b32" => wide!(|a: u32, b: u32| a ^ b),
        "xnor_b32" => wide!(|a: u32, b: u32| !(a ^ b)),
        "or3_b32" => wide!(|a: u32, b: u32, c: u32| a | b | c),
        "xor3_b32" => wide!(|a: u32, b: u32, c: u32| a ^ b ^ c),
        "and_or_b32" => wide!(|a: u32, b: u32, c: u32| a & b | c),
        "lshl_or_b32" => wide!(|a: u32, b: u32, c: u32| a.wrapping_shl(b) | c),
        "lshlrev_b32" => wide!(|a: u32, b: u32| b.wrapping_shl(a)),
        "lshrrev_b32" => wide!(|a: u32, b: u32| b.wrapping_shr(a)),
        "ashrrev_i32" => wide!(|a: u32, b: i32| b.wrapping_shr(a)),
        "lshlrev_b64" => wide!(|a: u32, b: u64| b.wrapping_shl(a)),
        "lshrrev_b64" => wide!(|a: u32, b: u64| b.wrapping_shr(a)),
        "ashrrev_i64" => wide!(|a: u32, b: i64| b.wrapping_shr(a)),
        "bfe_u32" => wide!(|a: u32, low: u32, width: u32| bits(a, low & 31, width & 31)),
        "bfe_i32" => wide!(|a: i32, low: u32, width: u32| match width & 31 {
            0 => 0,
            width => signed(a.wrapping_shr(low) as u32, width),
        }),
        "bfi_b32" => wide!(|mask: u32, b: u32, c: u32| mask & b | !mask & c),
        "bfm_b32" => each!(|width: u32, low: u32| bits(!0, 0, width & 31).wrapping_shl(low)),
        "bfrev_b32" => each!(|a: u32| a.reverse_bits()),
        "alignbit_b32" => wide!(|a: u32, b: u32, c: u32| (join(b, a) >> (c & 31)) as u32),
        "alignbyte_b32" => each!(|a: u32, b: u32, c: u32| (join(b, a) >> (8 * (c & 3))) as u32),
        "perm_b32" => wide!(|a: u32, b: u32, picks: u32| {
            let byte = |at| pick_byte(a, b, bits(picks, at, 8)) << at;
            byte(0) | byte(8) | byte(16) | byte(24)
        }),
        "clz_i32_u32" => each!(|a: u32| if a == 0 { !0 } else { a.leading_zeros() }),
        "ctz_i32_b32" => each!(|a: u32| if a == 0 { !0 } else { a.trailing_zeros() }),
        "cls_i32" => each!(|a: i32| if a == a >> 31 {
            !0
        } else {
            (a ^ a >> 31).leading_zeros()
        }),
        "bcnt_u32_b32" => wide!(|a: u32, b: u32| a.count_ones().wrapping_add(b)),
        "mbcnt_lo_u32_b32" => {
            each!(|a: u32, b: u32, lane: LaneNumber| count_below(join(a, 0), lane).wrapping_add(b))
        }
        "mbcnt_hi_u32_b32" => {
            each!(|a: u32, b: u32, lane: LaneNumber| count_below(join(0, a), lane).wrapping_add(b))
        }
        _ => return None,
    })
}

fn short(name: &str) -> Option<Meaning> {
    Some(match name {
        "mov_b16" => wide!(|a: u16| a),
        "cndmask_b16" => wide!(|a: u16, b: u16, c: Flag| if c.0 { b } else { a }),
        "not_b16" => each!(|a: u16| !a),
        "and_b16" => wide!(|a: u16, b: u16| a & b),
        "or_b16" => wide!(|a: u16, b: u16| a | b),
        "xor_b16" => each!(|a: u16, b: u16| a ^ b),
        "lshlrev_b16" => wide!(|a: u16, b: u16| b << (a & 15)),
        "lshrrev_b16" => wide!(|a: u16, b: u16| b >> (a & 15)),
        "ashrrev_i16" => wide!(|a: u16, b: i16| b >> (a & 15)),
        "add_nc_u16" | "add_nc_i16" => wide!(|a: u16, b: u16| a.wrapping_add(b)),
        "sub_nc_u16" | "sub_nc_i16" => wide!(|a: u16, b: u16| a.wrapping_sub(b)),
        "subrev_nc_u16" => each!(|a: u16, b: u16| b.wrapping_sub(a)),
        "mul_lo_u16" => wide!(|a: u16, b: u16| a.wrapping_mul(b)),
        "mad_u16" | "mad_i16" => wide!(|a: u16, b: u16, c: u16| a.wrapping_mul(b).wrapping_add(c)),
        "mad_u32_u16" => {
            each!(|a: u16, b: u16, c: u32| (u32::from(a) * u32::from(b)).wrapping_add(c))
        }
        "mad_i32_i16" => {
            each!(|a: i16, b: i16, c: i32| (i32::from(a) * i32::from(b)).wrapping_add(c))
        }
        _ => return None,
    })
}

/// What an integer instruction means with the `clamp` modifier.
pub fn saturating(name: &str) -> Option<Meaning> {
    Some(match name.strip_prefix("v_")? {
        "add_nc_u32" => each!(|a: u32, b: u32| a.saturating_add(b)),
        "sub_nc_u32" => each!(|a: u32, b: u32| a.saturating_sub(b)),
        "subrev_nc_u32" => each!(|a: u32, b: u32| b.saturating_sub(a)),
        "add_co_u32" => each!(|a: u32, b: u32| (a.saturating_add(b), a > !b)),
        "sub_co_u32" => each!(|a: u32, b: u32| (a.saturating_sub(b), a < b)),
        "add_nc_i32" => each!(|a: i32, b: i32| a.saturating_add(b)),
        "sub_nc_i32" => each!(|a: i32, b: i32| a.saturating_sub(b)),
        "add_nc_u16" => each!(|a: u16, b: u16| a.saturating_add(b)),
        "sub_nc_u16" => each!(|a: u16, b: u16| a.saturating_sub(b)),
        "add_nc_i16" => wide!(|a: i16, b: i16| a.saturating_add(b)),
        "sub_nc_i16" => wide!(|a: i16, b: i16| a.saturating_sub(b)),
        name => return dot_product(name, true),
    })
}

/// `dot4_i32_i8` and its like. The decoder spells out gfx11's mixed signs, as in `dot4_i32_u8_i8`.
fn dot_product(name: &str, saturates: bool) -> Option<Meaning> {
    let words: Vec<_> = name.strip_prefix("dot")?.split('_').collect();
    let [count, result @ ("i32" | "u32"), first, ..] = words[..] else {
        return None;
    };
    let signs = [first, words.last()?].map(|of| of.starts_with('i'));
    let is_signed = result == "i32";
    Some(match (count, saturates) {
        ("4", false) => {
            wide!(|a: u32, b: u32, c: u32| (dot(8, signs, a, b) as u32).wrapping_add(c))
        }
        _ => {
            let width = 32 / count.parse::<u32>().ok()?;
            each!(|a: u32, b: u32, c: u32| match dot(width, signs, a, b) {
                sum if !saturates => (sum as u32).wrapping_add(c),
                sum if is_signed =>
                    (sum + i64::from(c as i32)).clamp(i32::MIN.into(), i32::MAX.into()) as u32,
                sum => (sum + i64::from(c)).min(u32::MAX.into()) as u32,
            })
        }
    })
}

#[inline(always)]
fn dot(width: u32, signs: [bool; 2], a: u32, b: u32) -> i64 {
    let element = |word: u32, is_signed: bool| {
        i64::from(if is_signed {
            signed(word, width)
        } else {
            bits(word, 0, width) as i32
        })
    };
    let mut sum = 0;
    for index in 0..32 / width {
        sum += element(a >> (index * width), signs[0]) * element(b >> (index * width), signs[1]);
    }
    sum
}

fn extremes<T: Value + Ord>(operation: &str) -> Option<Meaning> {
    let of_three: fn(T, T, T) -> T = match operation {
        "min" => return Some(wide!(|a: T, b: T| a.min(b))),
        "max" => return Some(wide!(|a: T, b: T| a.max(b))),
        "min3" => |a, b, c| a.min(b).min(c),
        "max3" => |a, b, c| a.max(b).max(c),
        "minmax" => |a, b, c| a.min(b).max(c),
        "maxmin" => |a, b, c| a.max(b).min(c),
        "med3" => |a, b, c| a.min(b).max(a.max(b).min(c)),
        _ => return None,
    };
    Some(each!(|a: T, b: T, c: T| of_three(a, b, c)))
}

#[inline(always)]
pub fn add(a: u32, b: u32, carry: bool) -> (u32, bool) {
    let sum = a.wrapping_add(b).wrapping_add(carry.into());
    (sum, (sum < a) | (sum == a) & carry)
}

#[inline(always)]
pub fn subtract(a: u32, b: u32, borrow: bool) -> (u32, bool) {
    (
        a.wrapping_sub(b).wrapping_sub(borrow.into()),
        (a < b) | (a == b) & borrow,
    )
}

#[inline(always)]
fn product_u24(a: u32, b: u32) -> u64 {
    u64::from(bits(a, 0, 24)) * u64::from(bits(b, 0, 24))
}

#[inline(always)]
fn product_i24(a: u32, b: u32) -> i64 {
    i64::from(signed(a, 24)) * i64::from(signed(b, 24))
}

fn count_below(mask: u64, lane: LaneNumber) -> u32 {
    (mask & !(u64::MAX << lane.0)).count_ones()
}

/// One of the eight bytes, the sign of one of the four halves, or a constant.
#[inline(always)]
fn pick_byte(high: u32, low: u32, pick: u32) -> u32 {
    let byte = bits(if pick & 4 == 0 { low } else { high }, 8 * (pick & 3), 8);
    let sign = bits(
        if pick & 2 == 0 { low } else { high },
        16 * (pick & 1) + 15,
        1,
    );
    let constant = if pick == 12 { 0 } else { 0xff };
    if pick < 8 {
        byte
    } else if pick < 12 {
        sign * 0xff
    } else {
        constant
    }
}
