//! Conversions. One to an integer saturates and makes 0 of NaN, as Rust's `as` does.

use super::small_float::{Float8, f32_to_f16_towards_zero};
use super::value::{Bits, F16};
use super::{Meaning, Setting, each, wide};
use crate::{Generation, join};

fn pack(low: u16, high: u16) -> u32 {
    u32::from(low) | u32::from(high) << 16
}

pub fn meaning(name: &str, setting: Setting) -> Option<Meaning> {
    if name == "v_pack_b32_f16" {
        return Some(wide!(|a: Bits<16>, b: Bits<16>| pack(
            a.0 as u16, b.0 as u16
        )));
    }
    Some(match name.strip_prefix("v_cvt_")? {
        "f32_i32" => wide!(|a: i32| a as f32),
        "f32_u32" => wide!(|a: u32| a as f32),
        "f64_i32" => wide!(|a: i32| f64::from(a)),
        "f64_u32" => wide!(|a: u32| f64::from(a)),
        "f16_i16" => each!(|a: i16| F16(a.into())),
        "f16_u16" => each!(|a: u16| F16(a.into())),
        "i32_f32" => each!(|a: f32| a as i32),
        "u32_f32" => each!(|a: f32| a as u32),
        "i32_f64" => each!(|a: f64| a as i32),
        "u32_f64" => each!(|a: f64| a as u32),
        "i16_f16" => each!(|a: F16| a.0 as i16),
        "u16_f16" => each!(|a: F16| a.0 as u16),
        "floor_i32_f32" => each!(|a: f32| a.floor() as i32),
        "nearest_i32_f32" => each!(|a: f32| (f64::from(a) + 0.5).floor() as i32),
        "f16_f32" => wide!(|a: f32| F16(a)),
        "f32_f16" => wide!(|a: F16| a.0),
        "f32_f64" => wide!(|a: f64| a as f32),
        "f64_f32" => wide!(|a: f32| f64::from(a)),
        "i32_i16" => each!(|a: i16| i32::from(a)),
        "u32_u16" => each!(|a: u16| u32::from(a)),
        "pk_rtz_f16_f32" => {
            each!(|a: f32, b: f32| f32_to_f16_towards_zero(a) | f32_to_f16_towards_zero(b) << 16)
        }
        "pk_u16_u32" => each!(|a: u32, b: u32| pack(a.min(0xffff) as u16, b.min(0xffff) as u16)),
        "pk_i16_i32" => each!(|a: i32, b: i32| {
            let narrow = |x: i32| x.clamp(-0x8000, 0x7fff) as u16;
            pack(narrow(a), narrow(b))
        }),
        conversion => match conversion.strip_prefix("f32_ubyte") {
            Some(byte) => {
                let shift = 8 * byte.parse::<u32>().ok()?;
                wide!(|a: u32| f32::from((a >> shift) as u8))
            }
            None => of_float8(conversion, setting)?,
        },
    })
}

fn of_float8(conversion: &str, setting: Setting) -> Option<Meaning> {
    let name = conversion.split('_').find(|word| word.ends_with('8'))?;
    let format = Float8::named(name, setting.generation >= Generation::Gfx12)?;
    Some(match &*conversion.replace(name, "f8") {
        "f32_f8" => each!(|a: u32| format.to_f32(a)),
        "pk_f32_f8" => each!(|a: u16| {
            let [low, high] = a
                .to_le_bytes()
                .map(|byte| format.to_f32(byte.into()).to_bits());
            join(low, high)
        }),
        "pk_f8_f32" => each!(|a: f32, b: f32| (format.round(a) | format.round(b) << 8) as u16),
        _ => return None,
    })
}
