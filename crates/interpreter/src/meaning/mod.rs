//! What each instruction computes, by name.
//!
//! A meaning is a function of one lane's values. Its signature gives the operands' types, from
//! which the decoders know their widths, constants and modifiers. Names are gfx11's where it has
//! the instruction.

mod atomic;
mod compare;
mod convert;
mod division;
mod float;
mod integer;
mod scalar;
mod small_float;
mod value;

use std::marker::PhantomData;
use std::sync::Arc;

pub use atomic::{Atomic, atomic};
pub use small_float::{Element, f16_to_f32, f32_to_f16};
pub use value::{Kind, Type};
use value::{Output, Value};

use crate::Generation;
use crate::cpu::Simd;
use crate::wave::{File, LANES, Row, lanes_of};

/// What a kernel's instructions depend on, besides their own bits.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Setting {
    pub generation: Generation,
    pub lanes: usize,
    /// Whether `min` and `max` pass a signalling NaN on.
    pub is_ieee: bool,
    /// Registers with ECC are written whole, so a load into one half clears the other.
    pub has_ecc: bool,
}

/// The low words, high words and flags of a row of results.
#[derive(Default)]
pub struct Results {
    pub words: [Row; 2],
    pub flags: Row,
}

pub trait Function: Send + Sync {
    fn lane(&self, sources: [[u32; 2]; 4]) -> ([u32; 2], bool);

    /// The `enabled` lanes, one by one.
    fn lanes(&self, file: &File, rows: &[u16; 4], enabled: u32, results: &mut Results) {
        one_by_one(&|sources| self.lane(sources), file, rows, enabled, results);
    }

    /// All lanes at once, with the CPU's vector instructions. False if there is no such form.
    fn row(&self, _: Simd, _: &File, _rows: &[u16; 4], _: &mut Results) -> bool {
        false
    }
}

type OneLane<'a> = &'a dyn Fn([[u32; 2]; 4]) -> ([u32; 2], bool);

/// All meanings share this loop, which keeps the crate quick to compile.
#[inline(never)]
fn one_by_one(
    function: OneLane,
    file: &File,
    rows: &[u16; 4],
    enabled: u32,
    results: &mut Results,
) {
    let rows = rows.map(|first| &file[first.into()..][..2]);
    for lane in lanes_of(enabled.into()).map(|lane| lane % LANES) {
        let ([low, high], flag) = function(rows.map(|rows| [rows[0].0[lane], rows[1].0[lane]]));
        (results.words[0].0[lane], results.words[1].0[lane]) = (low, high);
        results.flags.0[lane] = flag.into();
    }
}

#[derive(Clone)]
pub struct Meaning {
    pub function: Arc<dyn Function>,
    pub sources: [Type; 4],
    pub result: Type,
    pub has_flag: bool,
}

pub fn vector(name: &str, setting: Setting) -> Option<Meaning> {
    (float::meaning(name, setting))
        .or_else(|| integer::meaning(name))
        .or_else(|| convert::meaning(name, setting))
        .or_else(|| compare::meaning(name))
}

pub use integer::saturating;
pub use scalar::meaning as scalar;

/// A function that is compiled for one lane only, and `Rowwise` one that is for whole rows too.
struct Lanewise<F, Types>(F, Signature<Types>);
struct Rowwise<F, Types>(Lanewise<F, Types>);
type Signature<Types> = PhantomData<fn(Types)>;

impl<F, A, B, C, D, R> Function for Lanewise<F, (A, B, C, D, R)>
where
    F: Fn(A, B, C, D) -> R + Send + Sync,
    A: Value,
    B: Value,
    C: Value,
    D: Value,
    R: Output,
{
    #[inline(always)]
    fn lane(&self, [a, b, c, d]: [[u32; 2]; 4]) -> ([u32; 2], bool) {
        self.0(A::read(a), B::read(b), C::read(c), D::read(d)).output()
    }
}

impl<F, A, B, C, D, R> Function for Rowwise<F, (A, B, C, D, R)>
where
    F: Fn(A, B, C, D) -> R + Send + Sync,
    A: Value,
    B: Value,
    C: Value,
    D: Value,
    R: Output,
{
    fn lane(&self, sources: [[u32; 2]; 4]) -> ([u32; 2], bool) {
        self.0.lane(sources)
    }

    fn row(&self, simd: Simd, file: &File, rows: &[u16; 4], results: &mut Results) -> bool {
        simd.run(
            #[inline(always)]
            || self.all_lanes(file, rows, results),
        );
        true
    }
}

impl<F, A: Value, B: Value, C: Value, D: Value, R: Output> Rowwise<F, (A, B, C, D, R)>
where
    F: Fn(A, B, C, D) -> R + Send + Sync,
{
    /// As parameters, the references are known not to overlap, which lets the loop be vectorised.
    #[inline(always)]
    fn all_lanes(&self, file: &File, rows: &[u16; 4], results: &mut Results) {
        let rows_of = |index: usize, of: Type| {
            let first = if of.bits == 0 {
                0
            } else {
                usize::from(rows[index])
            };
            &file[first..first + 2]
        };
        let (a, b) = (rows_of(0, A::TYPE), rows_of(1, B::TYPE));
        let (c, d) = (rows_of(2, C::TYPE), rows_of(3, D::TYPE));
        for lane in 0..LANES {
            let at = |rows: &[Row]| [rows[0].0[lane], rows[1].0[lane]];
            let ([low, high], flag) = self.0.lane([at(a), at(b), at(c), at(d)]);
            if R::VALUE.bits > 0 {
                results.words[0].0[lane] = low;
            }
            if R::VALUE.bits == 64 {
                results.words[1].0[lane] = high;
            }
            if R::HAS_FLAG {
                results.flags.0[lane] = flag.into();
            }
        }
    }
}

impl Meaning {
    fn of<G, A: Value, B: Value, C: Value, D: Value, R: Output>(
        _: Signature<(A, B, C, D, R)>,
        function: G,
    ) -> Self
    where
        G: Function + 'static,
    {
        Self {
            function: Arc::new(function),
            sources: [A::TYPE, B::TYPE, C::TYPE, D::TYPE],
            result: R::VALUE,
            has_flag: R::HAS_FLAG,
        }
    }
}

fn lanewise<A: Value, B: Value, C: Value, D: Value, R: Output>(
    function: impl Fn(A, B, C, D) -> R + Send + Sync + 'static,
) -> Meaning {
    let function = Lanewise(function, PhantomData::<fn((A, B, C, D, R))>);
    Meaning::of(function.1, function)
}

fn rowwise<A: Value, B: Value, C: Value, D: Value, R: Output>(
    function: impl Fn(A, B, C, D) -> R + Send + Sync + 'static,
) -> Meaning {
    let function = Lanewise(function, PhantomData::<fn((A, B, C, D, R))>);
    Meaning::of(function.1, Rowwise(function))
}

/// Makes a meaning of a closure with one to four typed parameters.
macro_rules! padded {
    ($make:ident, |$a:tt: $A:ty| $body:expr) => {
        $crate::meaning::padded!($make, |$a: $A, _: (), _: (), _: ()| $body)
    };
    ($make:ident, |$a:tt: $A:ty, $b:tt: $B:ty| $body:expr) => {
        $crate::meaning::padded!($make, |$a: $A, $b: $B, _: (), _: ()| $body)
    };
    ($make:ident, |$a:tt: $A:ty, $b:tt: $B:ty, $c:tt: $C:ty| $body:expr) => {
        $crate::meaning::padded!($make, |$a: $A, $b: $B, $c: $C, _: ()| $body)
    };
    ($make:ident, |$a:tt: $A:ty, $b:tt: $B:ty, $c:tt: $C:ty, $d:tt: $D:ty| $body:expr) => {
        $crate::meaning::$make(
            #[inline(always)]
            move |$a: $A, $b: $B, $c: $C, $d: $D| $body,
        )
    };
}

/// A meaning that is worth compiling for whole rows.
macro_rules! wide {
    ($($closure:tt)*) => { $crate::meaning::padded!(rowwise, $($closure)*) };
}

/// A meaning that is scalar, rare, or too branchy for vector instructions.
macro_rules! each {
    ($($closure:tt)*) => { $crate::meaning::padded!(lanewise, $($closure)*) };
}

use {each, padded, wide};
