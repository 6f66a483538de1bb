//! The steps round a division's Newton iteration, which keep it clear of overflow and subnormals.

use libm::scalbn;

use super::value::{Flag, Float, Unflushed};
use super::{Meaning, each};

pub fn meaning<T: Float>(operation: &str) -> Option<Meaning> {
    Some(match operation {
        "div_scale" => each!(|value: T, divisor: T, dividend: T| scale(value, divisor, dividend)),
        "div_fmas" => each!(
            |a: Unflushed<T>, b: Unflushed<T>, c: Unflushed<T>, scaled: Flag| {
                match scaled.0 {
                    true => fma_and_unscale(a.0, b.0, c.0),
                    false => a.0.fma(b.0, c.0),
                }
            }
        ),
        "div_fixup" => {
            each!(|quotient: T, divisor: T, dividend: T| fix_up(quotient, divisor, dividend))
        }
        _ => return None,
    })
}

/// The power of two by which operands are scaled.
fn step<T: Float>() -> i32 {
    if T::TYPE.bits == 32 { 64 } else { 128 }
}

/// The exponent's field, which is 0 for a subnormal.
fn exponent<T: Float>(value: T) -> i32 {
    ((value.wide().to_bits() >> 52 & 0x7ff) as i32 - 1023 + T::BIAS).clamp(0, 2 * T::BIAS + 1)
}

/// `value` is the divisor or the dividend. The flag says that only one of the two is scaled, so
/// that the quotient must be scaled back.
fn scale<T: Float>(value: T, divisor: T, dividend: T) -> (T, bool) {
    let (x, d, n) = (value.wide(), divisor.wide(), dividend.wide());
    if d == 0.0 || n == 0.0 {
        return (T::round(f64::NAN), true);
    }
    let is_subnormal = |value: f64| value.abs() < scalbn(1.0, 1 - T::BIAS);
    let distance = exponent(dividend) - exponent(divisor);
    let is_huge = distance >= (T::BIAS + 1) / 4 * 3;
    let is_tiny = distance <= 1 - T::BIAS || is_subnormal(n / d);
    let (steps, is_lopsided) = match (is_subnormal(d.recip()), is_tiny) {
        _ if is_huge => (i32::from(x == d), true),
        _ if exponent(divisor) == 0 => (1, false),
        (true, true) => (-i32::from(x == d), true),
        (true, false) => (-1, false),
        (false, true) => (i32::from(x == n), true),
        (false, false) => (i32::from(exponent(dividend) <= T::FRACTION_BITS + 1), false),
    };
    (T::round(scalbn(x, steps * step::<T>())), is_lopsided)
}

/// Rounds once, even to a subnormal. `c` is nearly the scaled quotient.
fn fma_and_unscale<T: Float>(a: T, b: T, c: T) -> T {
    let sum = a.fma(b, c).wide();
    if exponent(c) > T::BIAS {
        return T::round(scalbn(sum, step::<T>()));
    }
    let unscale = |value: f64| T::round(scalbn(value, -step::<T>()));
    let second_error = sum - scalbn(unscale(sum).wide(), step::<T>());
    let first_error = a.wide().mul_add(b.wide(), c.wide() - sum);
    let is_tie = second_error.abs() == scalbn(1.0, step::<T>() - T::BIAS - T::FRACTION_BITS);
    let went_wrong = is_tie && first_error != 0.0 && (first_error > 0.0) == (second_error > 0.0);
    unscale(if went_wrong { sum + second_error } else { sum })
}

fn fix_up<T: Float>(quotient: T, divisor: T, dividend: T) -> T {
    let (d, n) = (divisor.wide(), dividend.wide());
    let is_special = |value: f64| value == 0.0 || !value.is_finite();
    let underflows = exponent(dividend) - exponent(divisor) < -(T::BIAS + T::FRACTION_BITS);
    let magnitude = match quotient.wide() {
        _ if is_special(d) || is_special(n) => n / d,
        _ if underflows && T::TYPE.bits > 16 => 0.0,
        // The iteration overflowed.
        quotient if quotient.is_nan() => f64::INFINITY,
        quotient => quotient,
    };
    T::round(magnitude.copysign(d.signum() * n.signum()))
}
