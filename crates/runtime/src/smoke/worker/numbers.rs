//! Inputs, the CPU's answers, and how far a right answer may be from those.

use half::{bf16, f16};

use super::reply::Result;
use crate::smoke::cases::{Element, Gemm};
use crate::smoke::fault::Fault;
use crate::smoke::protocol::Verified;

/// Beyond this, evenly spread results are compared, and the others need only be finite.
const MAX_REFERENCE_MULTIPLICATIONS: usize = 1 << 26;

/// Values that are exact in their element type.
pub struct Numbers {
    element: Element,
    pub values: Vec<f32>,
}

impl Numbers {
    /// Of either sign, with sizes from 1/4 to 1, so that no input or product is subnormal.
    pub fn random(element: Element, count: usize, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let value = |_| {
            let value = (0.25 + 0.75 * random.f32()) * if random.bool() { 1.0 } else { -1.0 };
            match element {
                Element::F16 => f16::from_f32(value).to_f32(),
                Element::Bf16 => bf16::from_f32(value).to_f32(),
                Element::F32 | Element::F64 => value,
            }
        };
        Self {
            element,
            values: (0..count).map(value).collect(),
        }
    }

    pub fn nans(element: Element, count: usize) -> Self {
        Self {
            element,
            values: vec![f32::NAN; count],
        }
    }

    pub fn at(&self, index: usize) -> f64 {
        self.values[index].into()
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let values = self.values.iter().copied();
        match self.element {
            Element::F16 => values
                .flat_map(|v| f16::from_f32(v).to_le_bytes())
                .collect(),
            Element::Bf16 => values
                .flat_map(|v| bf16::from_f32(v).to_le_bytes())
                .collect(),
            Element::F32 => values.flat_map(f32::to_le_bytes).collect(),
            Element::F64 => values.flat_map(|v| f64::from(v).to_le_bytes()).collect(),
        }
    }
}

impl Element {
    pub(super) fn decode(self, bytes: &[u8]) -> Vec<f64> {
        fn each<const N: usize, T: Into<f64>>(bytes: &[u8], read: fn([u8; N]) -> T) -> Vec<f64> {
            bytes
                .as_chunks()
                .0
                .iter()
                .map(|chunk| read(*chunk).into())
                .collect()
        }
        match self {
            Self::F16 => each(bytes, f16::from_le_bytes),
            Self::Bf16 => each(bytes, bf16::from_le_bytes),
            Self::F32 => each(bytes, f32::from_le_bytes),
            Self::F64 => each(bytes, f64::from_le_bytes),
        }
    }

    fn epsilon(self) -> f64 {
        match self {
            Self::F16 => f16::EPSILON.into(),
            Self::Bf16 => bf16::EPSILON.into(),
            Self::F32 => f32::EPSILON.into(),
            Self::F64 => f64::EPSILON,
        }
    }
}

/// A result as the CPU has it, and how far from it another may be.
pub struct Expected {
    pub value: f64,
    pub tolerance: f64,
}

impl Expected {
    pub fn exactly(value: f64) -> Self {
        Self {
            value,
            tolerance: 0.0,
        }
    }

    /// A sum that is accumulated in f32 (f64 for f64) in any order, and then stored as `element`.
    ///
    /// Its rounding errors grow as the square root of the number of terms, and the factor 8 is
    /// the margin. Storing it costs up to one unit in the last place, since hardware may truncate,
    /// and may flush an f16 subnormal to zero.
    pub fn sum(element: Element, terms: impl Iterator<Item = f64>) -> Self {
        let (mut value, mut size, mut count) = (0.0, 0.0, 0.0_f64);
        for term in terms {
            (value, size, count) = (value + term, size + term.abs(), count + 1.0);
        }
        let (accumulator, flushed) = match element {
            Element::F16 => (Element::F32, f16::MIN_POSITIVE.into()),
            Element::Bf16 | Element::F32 => (Element::F32, 0.0),
            Element::F64 => (Element::F64, 0.0),
        };
        let summing = 8.0 * count.sqrt() * accumulator.epsilon() * size;
        Self {
            value,
            tolerance: summing + element.epsilon() * value.abs() + flushed,
        }
    }
}

/// Compares every `step`th result, counting from the last, with what `expected` gives for it.
pub fn check(
    results: &[f64],
    step: usize,
    expected: impl Fn(usize) -> Expected,
) -> Result<Verified> {
    let total = results.len();
    let unwritten = results.iter().filter(|result| !result.is_finite()).count();
    if unwritten > 0 {
        return Err(Fault::Wrong(format!(
            "{unwritten} of {total} results are unwritten or not finite"
        )));
    }
    let sample = (0..total).rev().step_by(step);
    let compared = sample.len();
    let mut wrong = sample.filter_map(|index| {
        let Expected { value, tolerance } = expected(index);
        ((results[index] - value).abs() > tolerance).then_some((index, value))
    });
    match wrong.next() {
        None => Ok(Verified {
            compared,
            ..Verified::default()
        }),
        Some((index, value)) => Err(Fault::Wrong(format!(
            "{} of {compared} results are wrong: number {index} is {}, not {}",
            1 + wrong.count(),
            shown(results[index]),
            shown(value),
        ))),
    }
}

/// A 32-bit word in full, and anything else to the precision of an f32.
fn shown(number: f64) -> String {
    match f64::from(number as u32) == number {
        true => number.to_string(),
        false => (number as f32).to_string(),
    }
}

pub fn check_product(
    gemm: &Gemm,
    alpha: f32,
    a: &Numbers,
    b: &Numbers,
    product: &[f64],
) -> Result<Verified> {
    // An odd step visits every position in a tile.
    let step = gemm
        .multiplications()
        .div_ceil(MAX_REFERENCE_MULTIPLICATIONS)
        | 1;
    check(product, step, |index| {
        expected_product(gemm, alpha, a, b, index)
    })
}

fn expected_product(gemm: &Gemm, alpha: f32, a: &Numbers, b: &Numbers, index: usize) -> Expected {
    let Gemm {
        m,
        n,
        k,
        transposed,
        ..
    } = *gemm;
    let (row, column, matrix) = (index % m, index / m % n, index / (m * n));
    let term = |l| {
        let in_a = if transposed[0] {
            l + row * k
        } else {
            row + l * m
        };
        let in_b = if transposed[1] {
            column + l * n
        } else {
            l + column * k
        };
        f64::from(alpha) * a.at(matrix * m * k + in_a) * b.at(matrix * k * n + in_b)
    };
    Expected::sum(gemm.element, (0..k).map(term))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a dot product passes when each partial sum is put through `round`.
    fn passes(element: Element, k: usize, round: impl Fn(f64) -> f64) -> bool {
        (0..200).all(|seed| {
            let [a, b] = [seed, seed + 1000].map(|seed| Numbers::random(element, k, seed));
            let terms = || (0..k).map(|l| a.at(l) * b.at(l));
            let sum = terms().fold(0.0, |sum, term| round(sum + term));
            let stored = match element {
                Element::F64 => sum,
                _ => element.decode(
                    &Numbers {
                        element,
                        values: vec![sum as f32],
                    }
                    .to_bytes(),
                )[0],
            };
            check(&[stored], 1, |_| Expected::sum(element, terms())).is_ok()
        })
    }

    #[test]
    fn accepts_the_right_precision_and_refuses_the_next_lower() {
        let rounded = |sum: f64| f64::from(sum as f32);
        let truncated = |sum: f64| f64::from_bits(sum.to_bits() >> 29 << 29);
        let half = |sum: f64| f16::from_f64(sum).to_f64();
        for k in [3, 64, 4096] {
            for element in [Element::F16, Element::Bf16, Element::F32] {
                assert!(passes(element, k, rounded) && passes(element, k, truncated));
                assert!(k == 3 || !passes(element, k, half), "{element:?} {k}");
            }
            assert!(passes(Element::F64, k, |sum| sum));
            assert!(!passes(Element::F64, k, rounded));
        }
    }
}
