//! Floating-point arithmetic. Where the hardware approximates, the result here is the nearest.

use std::f64::consts::TAU;

use super::small_float::bf16_to_f32;
use super::value::{Exact, F16, Float, Format, Halves};
use super::{Meaning, Setting, division, each, wide};

pub fn meaning(name: &str, setting: Setting) -> Option<Meaning> {
    let of_any_format = || match name.strip_prefix("v_")?.rsplit_once('_')? {
        (operation, "f16") => {
            arithmetic::<F16>(operation).or_else(|| extremes::<16>(operation, setting))
        }
        (operation, "f32") => {
            arithmetic::<f32>(operation).or_else(|| extremes::<32>(operation, setting))
        }
        (operation, "f64") => {
            arithmetic::<f64>(operation).or_else(|| extremes::<64>(operation, setting))
        }
        _ => None,
    };
    particular(name).or_else(of_any_format)
}

fn particular(name: &str) -> Option<Meaning> {
    Some(match name {
        // These round the product, and have no subnormals in any mode.
        "v_mad_f32" => wide!(|a: f32, b: f32, c: f32| mad(a, b, c)),
        "v_mad_mix_f16" => each!(|a: f32, b: f32, c: f32| F16(mad(a, b, c))),
        "v_fma_mix_f16" => wide!(|a: f32, b: f32, c: f32| F16(a.mul_add(b, c))),
        "v_ldexp_f16" => each!(|a: F16, b: i16| F16::round(libm::scalbn(a.wide(), b.into()))),
        "v_frexp_exp_i16_f16" => each!(|a: F16| exponent(a) as i16),
        "v_dot2_f32_f16" => wide!(|a: Halves, b: Halves, c: f32| dot(a.0, b.0, c) as f32),
        "v_dot2_f16_f16" => each!(|a: Halves, b: Halves, c: F16| F16::round(dot(a.0, b.0, c.0))),
        "v_dot2_f32_bf16" => wide!(|a: u32, b: u32, c: f32| dot(bf16s(a), bf16s(b), c) as f32),
        "v_trig_preop_f64" => each!(|a: f64, b: u32| two_over_pi(a, b)),
        _ => return None,
    })
}

fn arithmetic<T: Float>(operation: &str) -> Option<Meaning> {
    let function: fn(f64) -> f64 = match operation {
        "add" => return Some(wide!(|a: T, b: T| T::round(a.wide() + b.wide()))),
        "sub" => return Some(wide!(|a: T, b: T| T::round(a.wide() - b.wide()))),
        "subrev" => return Some(wide!(|a: T, b: T| T::round(b.wide() - a.wide()))),
        "mul" => return Some(wide!(|a: T, b: T| T::round(a.wide() * b.wide()))),
        "fma" => return Some(wide!(|a: T, b: T, c: T| a.fma(b, c))),
        "ldexp" => return Some(each!(|a: T, b: i32| T::round(libm::scalbn(a.wide(), b)))),
        "frexp_exp_i32" => return Some(each!(|a: T| exponent(a))),
        "frexp_mant" => |x| libm::frexp(x).0,
        "trunc" => f64::trunc,
        "ceil" => f64::ceil,
        "floor" => f64::floor,
        "rndne" => f64::round_ties_even,
        "fract" => |x| {
            let below_one = 1.0 - libm::scalbn(0.5, -T::FRACTION_BITS);
            (x - x.floor()).clamp(0.0, below_one)
        },
        _ => return division::meaning::<T>(operation).or_else(|| transcendental::<T>(operation)),
    };
    Some(each!(|a: T| T::round(function(a.wide()))))
}

fn transcendental<T: Float>(operation: &str) -> Option<Meaning> {
    let function: fn(f64) -> f64 = match operation {
        "rcp" | "rcp_iflag" => f64::recip,
        "sqrt" => f64::sqrt,
        "rsq" => |x| x.sqrt().recip(),
        "exp" => libm::exp2,
        "log" => libm::log2,
        "sin" => sine_of_turns,
        "cos" => |x| sine_of_turns(0.25 - (x - x.round()).abs()),
        _ => return None,
    };
    // In f32, all but the sine and cosine have no subnormals in any mode.
    let flushes = T::TYPE.bits == 32 && !matches!(operation, "sin" | "cos");
    let kept = move |x: f64| {
        if flushes && x.abs() < f32::MIN_POSITIVE.into() {
            0.0_f64.copysign(x)
        } else {
            x
        }
    };
    Some(each!(|a: T| T::round(kept(function(kept(a.wide()))))))
}

/// Exact at every quarter of a turn.
fn sine_of_turns(turns: f64) -> f64 {
    let near = if turns == 0.0 {
        turns
    } else {
        turns - turns.round()
    };
    let folded = if near.abs() > 0.25 {
        0.5_f64.copysign(near) - near
    } else {
        near
    };
    libm::sin(folded * TAU)
}

fn exponent(value: impl Float) -> i32 {
    if value.wide().is_finite() {
        libm::frexp(value.wide()).1
    } else {
        0
    }
}

#[inline(always)]
fn mad(a: f32, b: f32, c: f32) -> f32 {
    let flush = |x: f32| {
        if x.abs() < f32::MIN_POSITIVE {
            0.0_f32.copysign(x)
        } else {
            x
        }
    };
    flush(flush(flush(a) * flush(b)) + flush(c))
}

#[inline(always)]
fn bf16s(word: u32) -> [f32; 2] {
    [bf16_to_f32(word), bf16_to_f32(word >> 16)]
}

#[inline(always)]
fn dot(a: [f32; 2], b: [f32; 2], c: f32) -> f64 {
    a[0].wide() * b[0].wide() + a[1].wide() * b[1].wide() + c.wide()
}

/// What `min` and `max` make of a NaN and a number.
#[derive(Clone, Copy, PartialEq)]
enum Nan {
    Loses,
    WinsIfSignalling,
    Wins,
}

#[inline(always)]
fn extreme<const WIDTH: u8>(
    is_max: bool,
    nan: Nan,
    Exact(a): Exact<WIDTH>,
    Exact(b): Exact<WIDTH>,
) -> Exact<WIDTH> {
    let format = Format::of(WIDTH);
    let wins = |x| {
        nan == Nan::Wins && format.is_nan(x)
            || nan == Nan::WinsIfSignalling && format.is_signalling(x)
    };
    Exact(
        if wins(a) || format.is_nan(a) && format.is_nan(b) && !wins(b) {
            a | format.quiet
        } else if wins(b) {
            b | format.quiet
        } else if format.is_nan(a) {
            b
        } else if format.is_nan(b) || (format.rank(a) > format.rank(b)) == is_max {
            a
        } else {
            b
        },
    )
}

fn extremes<const W: u8>(operation: &str, setting: Setting) -> Option<Meaning> {
    let nan = match operation {
        _ if operation.contains("imum") => Nan::Wins,
        _ if setting.is_ieee => Nan::WinsIfSignalling,
        _ => Nan::Loses,
    };
    let (first, second) = match &*operation.replace("imum", "") {
        two @ ("min" | "max") => {
            let is_max = two == "max";
            return Some(wide!(|a: Exact<W>, b: Exact<W>| extreme(is_max, nan, a, b)));
        }
        "med3" => {
            return Some(each!(|a: Exact<W>, b: Exact<W>, c: Exact<W>| {
                let (min, max) = (
                    |a, b| extreme(false, nan, a, b),
                    |a, b| extreme(true, nan, a, b),
                );
                match [a, b, c].iter().any(|x| Format::of(W).is_nan(x.0)) {
                    true => min(min(a, b), c),
                    false => max(min(a, b), min(max(a, b), c)),
                }
            }));
        }
        "min3" => (false, false),
        "max3" => (true, true),
        "minmax" => (false, true),
        "maxmin" => (true, false),
        _ => return None,
    };
    Some(each!(|a: Exact<W>, b: Exact<W>, c: Exact<W>| extreme(
        second,
        nan,
        extreme(first, nan, a, b),
        c
    )))
}

/// The first 1,216 bits of 2/π.
#[rustfmt::skip]
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
    0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484,
    0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f,
    0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d, 0x7527bac7ebe5f17b,
    0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab,
];

/// The 53 bits of 2/π that matter for one `segment` of the reduction of `angle`.
fn two_over_pi(angle: f64, segment: u32) -> f64 {
    let exponent = (angle.to_bits() >> 52 & 0x7ff) as i32;
    let skipped = (segment & 31) as i32 * 53 + (exponent - 1077).max(0);
    let word = |index: i32| u128::from(*TWO_OVER_PI.get(index as usize).unwrap_or(&0));
    let window = (word(skipped / 64) << 64 | word(skipped / 64 + 1)) << (skipped % 64);
    let scale = if exponent >= 1968 { 128 } else { 0 };
    libm::scalbn((window >> 75) as f64, scale - 53 - skipped)
}
