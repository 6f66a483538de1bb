//! The types of operands, and how each lies in a register.

use super::small_float::{f16_to_f32, f32_to_f16, narrow_to_odd};
use crate::{join, split};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Unsigned,
    Signed,
    Float,
    /// A float that is taken or given bit for bit, whatever the denormal mode.
    FloatBits,
    /// Two 16-bit floats.
    Halves,
    /// A lane's bit of a mask, or SCC.
    Flag,
    LaneNumber,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Type {
    pub kind: Kind,
    /// Zero for an operand that is not there.
    pub bits: u8,
}

impl Type {
    pub const NONE: Self = <()>::TYPE;
    pub const B32: Self = u32::TYPE;
    pub const F16: Self = F16::TYPE;
    pub const F32: Self = f32::TYPE;
    pub const F64: Self = f64::TYPE;

    pub fn words(self) -> u16 {
        self.bits.div_ceil(32).into()
    }

    pub fn is_float(self) -> bool {
        matches!(self.kind, Kind::Float | Kind::FloatBits)
    }
}

pub trait Value: Copy + 'static {
    const TYPE: Type;
    fn read(words: [u32; 2]) -> Self;
    fn words(self) -> [u32; 2];
}

/// An f16, held exactly in an f32. A result is rounded when it is written.
#[derive(Clone, Copy)]
pub struct F16(pub f32);

/// The bits of a float of this width, for operations that must see or keep a NaN's.
#[derive(Clone, Copy)]
pub struct Bits<const WIDTH: u8>(pub u64);

/// Like `Bits`, but subject to the denormal mode.
#[derive(Clone, Copy)]
pub struct Exact<const WIDTH: u8>(pub u64);

#[derive(Clone, Copy)]
pub struct Halves(pub [f32; 2]);

#[derive(Clone, Copy)]
pub struct LaneNumber(pub u32);

macro_rules! values {
    ($($of:ty $([$width:ident])?: $kind:ident $bits:expr, |$words:pat_param| $read:expr, |$value:pat_param| $write:expr;)*) => {$(
        impl$(<const $width: u8>)? Value for $of {
            const TYPE: Type = Type { kind: Kind::$kind, bits: $bits };

            #[inline(always)]
            fn read($words: [u32; 2]) -> Self {
                $read
            }

            #[inline(always)]
            fn words(self) -> [u32; 2] {
                let $value = self;
                $write
            }
        }
    )*};
}

// Which NaN arithmetic gives depends on the CPU and the compiler, so all are written alike.
values! {
    (): Unsigned 0, |_| {}, |()| [0; 2];
    u16: Unsigned 16, |[low, _]| low as u16, |x| [x.into(), 0];
    i16: Signed 16, |[low, _]| low as i16, |x| [(x as u16).into(), 0];
    u32: Unsigned 32, |[low, _]| low, |x| [x, 0];
    i32: Signed 32, |[low, _]| low as i32, |x| [x as u32, 0];
    u64: Unsigned 64, |[low, high]| join(low, high), |x| split(x);
    i64: Signed 64, |[low, high]| join(low, high) as i64, |x| split(x as u64);
    F16: Float 16, |[low, _]| F16(f16_to_f32(low)), |x| [f32_to_f16(x.0), 0];
    f32: Float 32, |[low, _]| f32::from_bits(low),
        |x| [if x.is_nan() { 0x7fc0_0000 } else { x.to_bits() }, 0];
    f64: Float 64, |[low, high]| f64::from_bits(join(low, high)),
        |x| split(if x.is_nan() { 0x7ff8 << 48 } else { x.to_bits() });
    Bits<WIDTH> [WIDTH]: FloatBits WIDTH,
        |[low, high]| Bits(join(low, high) & u64::MAX >> (64 - WIDTH)), |x| split(x.0);
    Exact<WIDTH> [WIDTH]: Float WIDTH, |words| Exact(Bits::<WIDTH>::read(words).0), |x| split(x.0);
    Halves: Halves 32, |[low, _]| Halves([f16_to_f32(low), f16_to_f32(low >> 16)]),
        |Halves([low, high])| [f32_to_f16(low) | f32_to_f16(high) << 16, 0];
    Flag: Flag 1, |[low, _]| Flag(low != 0), |x| [x.0.into(), 0];
    LaneNumber: LaneNumber 32, |[low, _]| LaneNumber(low), |x| [x.0, 0];
}

/// A float that keeps its subnormals in every mode.
#[derive(Clone, Copy)]
pub struct Unflushed<T>(pub T);

impl<T: Value> Value for Unflushed<T> {
    const TYPE: Type = Type {
        kind: Kind::FloatBits,
        bits: T::TYPE.bits,
    };

    fn read(words: [u32; 2]) -> Self {
        Self(T::read(words))
    }

    fn words(self) -> [u32; 2] {
        self.0.words()
    }
}

/// A source that is a carry, a lane's bit of a mask, or SCC.
#[derive(Clone, Copy)]
pub struct Flag(pub bool);

/// A value, a flag, or both.
pub trait Output: 'static {
    const VALUE: Type;
    const HAS_FLAG: bool;
    fn output(self) -> ([u32; 2], bool);
}

impl<T: Value> Output for T {
    const VALUE: Type = T::TYPE;
    const HAS_FLAG: bool = false;

    #[inline(always)]
    fn output(self) -> ([u32; 2], bool) {
        (self.words(), false)
    }
}

impl<T: Value> Output for (T, bool) {
    const VALUE: Type = T::TYPE;
    const HAS_FLAG: bool = true;

    #[inline(always)]
    fn output(self) -> ([u32; 2], bool) {
        (self.0.words(), self.1)
    }
}

impl Output for bool {
    const VALUE: Type = Type::NONE;
    const HAS_FLAG: bool = true;

    #[inline(always)]
    fn output(self) -> ([u32; 2], bool) {
        ([0; 2], self)
    }
}

/// The three float formats. An f64 holds a value of any of them, and has so many more digits
/// than the narrower two that their sums, products, quotients and roots round right through it.
pub trait Float: Value {
    const FRACTION_BITS: i32;
    const BIAS: i32;
    fn wide(self) -> f64;
    fn round(value: f64) -> Self;
    fn fma(self, factor: Self, addend: Self) -> Self;
}

impl Float for F16 {
    const FRACTION_BITS: i32 = 10;
    const BIAS: i32 = 15;

    #[inline(always)]
    fn wide(self) -> f64 {
        self.0.into()
    }

    #[inline(always)]
    fn round(value: f64) -> Self {
        Self(narrow_to_odd(value))
    }

    #[inline(always)]
    fn fma(self, factor: Self, addend: Self) -> Self {
        Self::round(self.wide() * factor.wide() + addend.wide())
    }
}

macro_rules! native_float {
    ($of:ty) => {
        impl Float for $of {
            const FRACTION_BITS: i32 = <$of>::MANTISSA_DIGITS as i32 - 1;
            const BIAS: i32 = <$of>::MAX_EXP - 1;

            #[inline(always)]
            fn wide(self) -> f64 {
                self.into()
            }

            #[inline(always)]
            fn round(value: f64) -> Self {
                value as _
            }

            #[inline(always)]
            fn fma(self, factor: Self, addend: Self) -> Self {
                self.mul_add(factor, addend)
            }
        }
    };
}

native_float!(f32);
native_float!(f64);

/// Where the fields of a float of some width are.
#[derive(Clone, Copy)]
pub struct Format {
    pub sign: u64,
    pub infinity: u64,
    pub quiet: u64,
}

impl Format {
    #[inline(always)]
    pub const fn of(width: u8) -> Self {
        let fraction = match width {
            16 => 10,
            32 => 23,
            _ => 52,
        };
        let sign = 1 << (width - 1);
        Self {
            sign,
            infinity: sign - (1 << fraction),
            quiet: 1 << (fraction - 1),
        }
    }

    #[inline(always)]
    pub fn is_nan(self, bits: u64) -> bool {
        bits & !self.sign > self.infinity
    }

    #[inline(always)]
    pub fn is_signalling(self, bits: u64) -> bool {
        self.is_nan(bits) && bits & self.quiet == 0
    }

    /// Sorts as the numbers do, with -0 below +0.
    #[inline(always)]
    pub fn rank(self, bits: u64) -> i64 {
        let magnitude = (bits & !self.sign) as i64;
        if bits & self.sign == 0 {
            magnitude
        } else {
            !magnitude
        }
    }
}
