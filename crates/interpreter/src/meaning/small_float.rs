//! Formats narrower than f32. The f16 conversions have no branches, so that loops of them are
//! vectorised.

use crate::{bits, signed};

/// Converts the low half of `word`.
#[inline(always)]
pub fn f16_to_f32(word: u32) -> f32 {
    let magnitude = word & 0x7fff;
    let unsigned = match magnitude {
        ..0x400 => (magnitude as i32 as f32 / (1 << 24) as f32).to_bits(),
        0x7c00.. => magnitude << 13 | 0x7f80_0000,
        _ => (magnitude << 13) + (112 << 23),
    };
    f32::from_bits(unsigned | (word & 0x8000) << 16)
}

#[inline(always)]
pub fn f32_to_f16(value: f32) -> u32 {
    let (sign, magnitude) = (value.to_bits() >> 16 & 0x8000, value.abs().to_bits());
    // An f32 of a half has the same last place as a subnormal f16, so adding one rounds.
    let subnormal = (value.abs() + 0.5)
        .to_bits()
        .wrapping_sub(0.5_f32.to_bits());
    let normal = (magnitude + 0xfff + (magnitude >> 13 & 1)).wrapping_sub(112 << 23) >> 13;
    let finite = if magnitude < 113 << 23 {
        subnormal
    } else {
        normal.min(0x7c00)
    };
    if value.is_nan() {
        0x7e00
    } else {
        sign | finite
    }
}

pub fn f32_to_f16_towards_zero(value: f32) -> u32 {
    let nearest = f32_to_f16(value);
    nearest - u32::from(f16_to_f32(nearest).abs() > value.abs())
}

/// Rounds so that the last bit shows whether anything was lost, which makes a second rounding,
/// to a narrower format, come out as a single one would.
#[inline(always)]
pub fn narrow_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    let (got, wanted) = (f64::from(nearest).abs(), value.abs());
    let truncated = nearest.to_bits().wrapping_sub((got > wanted).into());
    f32::from_bits(truncated | u32::from(got != wanted))
}

#[inline(always)]
pub fn bf16_to_f32(word: u32) -> f32 {
    f32::from_bits(word << 16)
}

pub fn f32_to_bf16(value: f32) -> u32 {
    let bits = value.to_bits();
    if value.is_nan() {
        0x7fc0
    } else {
        (bits + 0x7fff + (bits >> 16 & 1)) >> 16
    }
}

/// An 8-bit float. gfx942's have no infinity or negative zero; gfx12's are the OCP's.
#[derive(Clone, Copy, PartialEq)]
pub struct Float8 {
    fraction_bits: u32,
    is_ocp: bool,
}

impl Float8 {
    pub fn named(name: &str, is_ocp: bool) -> Option<Self> {
        let fraction_bits = match name {
            "fp8" => 3,
            "bf8" => 2,
            _ => return None,
        };
        Some(Self {
            fraction_bits,
            is_ocp,
        })
    }

    fn bias(self) -> i32 {
        (1 << (6 - self.fraction_bits)) - i32::from(self.is_ocp)
    }

    fn magnitude(self, code: u32) -> f32 {
        let (exponent, fraction) = (
            code >> self.fraction_bits,
            bits(code, 0, self.fraction_bits),
        );
        let digits = fraction | u32::from(exponent != 0) << self.fraction_bits;
        let scale = exponent.max(1) as i32 - self.bias() - self.fraction_bits as i32;
        digits as f32 * f32::from_bits(((127 + scale) as u32) << 23)
    }

    /// The codes of the largest number, of what an overflow gives, and of NaN.
    fn limits(self) -> [u32; 3] {
        match (self.is_ocp, self.fraction_bits) {
            (false, _) => [0x7f, 0x80, 0x80],
            (true, 3) => [0x7e, 0x7f, 0x7f],
            (true, _) => [0x7b, 0x7c, 0x7e],
        }
    }

    /// Converts the low byte of `word`.
    pub fn to_f32(self, word: u32) -> f32 {
        let [largest, overflow, nan] = self.limits();
        let magnitude = match word & 0x7f {
            _ if word & 0xff == nan => f32::NAN,
            code if code <= largest => self.magnitude(code),
            code if code == overflow && overflow != nan => f32::INFINITY,
            _ => f32::NAN,
        };
        if word & 0x80 == 0 {
            magnitude
        } else {
            -magnitude
        }
    }

    pub fn round(self, value: f32) -> u32 {
        let [largest, overflow, nan] = self.limits();
        if value.is_nan() {
            return nan;
        }
        let exponent = (bits(value.to_bits(), 23, 8) as i32 - 127).max(1 - self.bias());
        let digits = libm::scalbnf(value.abs(), self.fraction_bits as i32 - exponent);
        let base = ((exponent + self.bias() - 1) as u32) << self.fraction_bits;
        let code = base.saturating_add(digits.round_ties_even() as u32);
        let is_negative = value.is_sign_negative() && (self.is_ocp || code != 0);
        u32::from(is_negative) << 7 | if code > largest { overflow } else { code }
    }
}

/// The type of a matrix's elements.
#[derive(Clone, Copy, PartialEq)]
pub enum Element {
    Integer { bits: u32, is_signed: bool },
    F16,
    Bf16,
    F32,
    F64,
}

impl Element {
    pub fn named(name: &str, is_signed: bool) -> Option<Self> {
        let integer = |bits, is_signed| Self::Integer { bits, is_signed };
        Some(match name {
            "iu8" => integer(8, is_signed),
            "i8" => integer(8, true),
            "i32" => integer(32, true),
            "f16" => Self::F16,
            "bf16" => Self::Bf16,
            "f32" => Self::F32,
            "f64" => Self::F64,
            _ => return None,
        })
    }

    pub fn bits(self) -> usize {
        match self {
            Self::Integer { bits, .. } => bits as usize,
            Self::F16 | Self::Bf16 => 16,
            Self::F32 => 32,
            Self::F64 => 64,
        }
    }

    /// The value in the low bits of `word`.
    #[inline(always)]
    pub fn value(self, word: u64) -> f64 {
        let low = word as u32;
        match self {
            Self::Integer {
                bits,
                is_signed: true,
            } => signed(low, bits).into(),
            Self::Integer { bits: width, .. } => bits(low, 0, width).into(),
            Self::F16 => f16_to_f32(low).into(),
            Self::Bf16 => bf16_to_f32(low).into(),
            Self::F32 => f32::from_bits(low).into(),
            Self::F64 => f64::from_bits(word),
        }
    }

    #[inline(always)]
    pub fn encode(self, value: f64, saturates: bool) -> u64 {
        let value = if value.is_nan() { f64::NAN } else { value };
        match self {
            Self::Integer { .. } if saturates => (value as i32 as u32).into(),
            Self::Integer { .. } => (value as i64 as u32).into(),
            Self::F16 => f32_to_f16(narrow_to_odd(value)).into(),
            Self::Bf16 => f32_to_bf16(narrow_to_odd(value)).into(),
            Self::F32 => (value as f32).to_bits().into(),
            Self::F64 => value.to_bits(),
        }
    }
}
