//! What atomics make of a word in memory.

use super::value::{Halves, Value};
use crate::{join, split};

/// Gives the new value from the old one, the data, and a second operand if there is one.
pub type Atomic = fn(u64, u64, u64) -> u64;

fn as_type<T: Value>(old: u64, data: u64, change: impl Fn(T, T) -> T) -> u64 {
    let [low, high] = change(T::read(split(old)), T::read(split(data))).words();
    join(low, high)
}

pub fn atomic(operation: &str, of: &str) -> Option<Atomic> {
    Some(match (operation, of) {
        ("swap", _) => |_, data, _| data,
        ("cmpswap", "u32" | "u64") => {
            |old, data, expected| if old == expected { data } else { old }
        }
        ("and", _) => |old, data, _| old & data,
        ("or", _) => |old, data, _| old | data,
        ("xor", _) => |old, data, _| old ^ data,
        ("add", "u32" | "u64") => |old, data, _| old.wrapping_add(data),
        ("sub", "u32" | "u64") => |old, data, _| old.wrapping_sub(data),
        ("inc", _) => |old, limit, _| if old >= limit { 0 } else { old + 1 },
        ("dec", _) => |old, limit, _| {
            if old == 0 || old > limit {
                limit
            } else {
                old - 1
            }
        },
        ("min", "u32" | "u64") => |old, data, _| old.min(data),
        ("max", "u32" | "u64") => |old, data, _| old.max(data),
        ("min", "i32") => |old, data, _| as_type(old, data, i32::min),
        ("max", "i32") => |old, data, _| as_type(old, data, i32::max),
        ("min", "i64") => |old, data, _| as_type(old, data, i64::min),
        ("max", "i64") => |old, data, _| as_type(old, data, i64::max),
        ("add", "f32") => |old, data, _| as_type(old, data, |a: f32, b| a + b),
        ("add", "f64") => |old, data, _| as_type(old, data, |a: f64, b| a + b),
        ("min", "f32") => |old, data, _| as_type(old, data, libm::fminimum_numf),
        ("max", "f32") => |old, data, _| as_type(old, data, libm::fmaximum_numf),
        ("min", "f64") => |old, data, _| as_type(old, data, libm::fminimum_num),
        ("max", "f64") => |old, data, _| as_type(old, data, libm::fmaximum_num),
        ("pk_add", "f16") => |old, data, _| {
            as_type(old, data, |Halves(a), Halves(b)| {
                Halves([a[0] + b[0], a[1] + b[1]])
            })
        },
        _ => return None,
    })
}
