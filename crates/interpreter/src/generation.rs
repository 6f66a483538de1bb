//! The instruction sets, and the ways in which they differ beyond their encodings.

use std::fmt;
use std::str::FromStr;

/// An instruction set. `layouts/gpus.toml` says which one a GPU has.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Generation {
    Gfx9,
    Gfx906,
    Gfx908,
    Gfx90a,
    Gfx942,
    Gfx10_1,
    Gfx10_3,
    Gfx11,
    Gfx11_5,
    Gfx12,
}

use Generation::*;

macro_rules! with_opcodes {
    ($($generation:ident $name:literal),*) => {
        [$(($generation, $name, include_str!(concat!("../opcodes/", $name, ".txt")))),*]
    };
}

const TABLE: [(Generation, &str, &str); 10] = with_opcodes!(
    Gfx9 "gfx9", Gfx906 "gfx906", Gfx908 "gfx908", Gfx90a "gfx90a", Gfx942 "gfx942",
    Gfx10_1 "gfx10.1", Gfx10_3 "gfx10.3", Gfx11 "gfx11", Gfx11_5 "gfx11.5", Gfx12 "gfx12"
);

impl Generation {
    pub const COUNT: usize = TABLE.len();

    pub fn all() -> [Self; Self::COUNT] {
        TABLE.map(|(generation, ..)| generation)
    }

    pub(crate) fn opcodes(self) -> &'static str {
        TABLE[self as usize].2
    }

    /// The major version, which decides the encodings.
    pub(crate) fn version(self) -> u32 {
        match self {
            Gfx9 | Gfx906 | Gfx908 | Gfx90a | Gfx942 => 9,
            Gfx10_1 | Gfx10_3 => 10,
            Gfx11 | Gfx11_5 => 11,
            Gfx12 => 12,
        }
    }

    pub(crate) fn has_accumulators(self) -> bool {
        matches!(self, Gfx908 | Gfx90a | Gfx942)
    }

    /// Whether accumulators are ordinary registers, which loads and stores can name too.
    pub(crate) fn has_unified_registers(self) -> bool {
        matches!(self, Gfx90a | Gfx942)
    }

    /// Whether a work-item's three coordinates arrive in one register.
    pub(crate) fn packs_item_ids(self) -> bool {
        self.has_unified_registers() || self >= Gfx11
    }
}

impl FromStr for Generation {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let row = TABLE.iter().find(|row| row.1 == name);
        row.map(|row| row.0).ok_or_else(|| {
            let known = TABLE.map(|row| row.1).join(", ");
            format!("`{name}` is not an instruction set; the known ones are {known}")
        })
    }
}

impl fmt::Display for Generation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(TABLE[*self as usize].1)
    }
}
