//! Comparisons, scalar and vector.

use super::value::{Bits, F16, Float, Format, Value};
use super::{Meaning, wide};

/// The outcomes for which a comparison is true.
#[derive(Clone, Copy)]
struct Truth {
    less: bool,
    equal: bool,
    greater: bool,
    unordered: bool,
}

impl Truth {
    fn named(name: &str) -> Option<Self> {
        // In this order, a name's index has a bit for each outcome.
        const NAMES: [&str; 16] = [
            "f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq",
            "nlt", "t",
        ];
        let name = match name {
            "ne" => "lg",
            "tru" => "t",
            name => name,
        };
        let index = NAMES.iter().position(|&known| known == name)?;
        let [less, equal, greater, unordered] = [1, 2, 4, 8].map(|bit| index & bit != 0);
        Some(Self {
            less,
            equal,
            greater,
            unordered,
        })
    }

    #[inline(always)]
    fn of<T: PartialOrd>(self, a: T, b: T) -> bool {
        let (less, equal, greater) = (a < b, a == b, a > b);
        let ordered = less & self.less | equal & self.equal | greater & self.greater;
        ordered | self.unordered & !(less | equal | greater)
    }

    fn meaning<T: Value + PartialOrd>(self) -> Meaning {
        wide!(|a: T, b: T| self.of(a, b))
    }
}

pub fn meaning(name: &str) -> Option<Meaning> {
    let (test, of) = name.strip_prefix("v_cmp_")?.split_once('_')?;
    if test == "class" {
        return Some(match of {
            "f16" => wide!(|a: Bits<16>, classes: u16| classes >> class(a) & 1 == 1),
            "f32" => wide!(|a: Bits<32>, classes: u32| classes >> class(a) & 1 == 1),
            _ => wide!(|a: Bits<64>, classes: u32| classes >> class(a) & 1 == 1),
        });
    }
    let truth = Truth::named(test)?;
    Some(match of {
        "f16" => wide!(|a: F16, b: F16| truth.of(a.wide(), b.wide())),
        "f32" => truth.meaning::<f32>(),
        "f64" => truth.meaning::<f64>(),
        "i16" => truth.meaning::<i16>(),
        "u16" => truth.meaning::<u16>(),
        "i32" => truth.meaning::<i32>(),
        "u32" => truth.meaning::<u32>(),
        "i64" => truth.meaning::<i64>(),
        "u64" => truth.meaning::<u64>(),
        _ => return None,
    })
}

/// 0 and 1 are the signalling and the quiet NaN; 2 to 9 run from -∞ to +∞.
#[inline(always)]
fn class<const WIDTH: u8>(Bits(bits): Bits<WIDTH>) -> u32 {
    let format = Format::of(WIDTH);
    let magnitude = bits & !format.sign;
    let size = u32::from(magnitude > 0)
        + u32::from(magnitude >= 2 * format.quiet)
        + u32::from(magnitude == format.infinity);
    match bits & format.sign {
        _ if format.is_nan(bits) => u32::from(bits & format.quiet != 0),
        0 => 6 + size,
        _ => 5 - size,
    }
}
