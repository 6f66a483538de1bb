//! Arithmetic and its operands.

use crate::meaning::{Kind, Meaning, Type};
use crate::wave::{Mode, STAGING};

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    None,
    Vector(u16),
    Scalar(u8),
    Constant(u64),
    Scc,
    /// The lane's own number, which `v_mbcnt` uses.
    Lane,
}

/// Some of a register's bits.
#[derive(Clone, Copy, PartialEq)]
pub struct Part {
    pub shift: u8,
    pub bits: u8,
}

impl Part {
    pub const WHOLE: Self = Self { shift: 0, bits: 32 };

    pub fn half(is_high: bool) -> Self {
        let shift = 16 * u8::from(is_high);
        Self { shift, bits: 16 }
    }

    #[inline(always)]
    pub fn mask(self) -> u32 {
        u32::MAX >> (32 - self.bits) << self.shift
    }
}

/// An operand and its modifiers, which apply in the order of the fields.
#[derive(Clone, Copy)]
pub struct Source {
    pub place: Place,
    pub of: Type,
    pub part: Part,
    pub extends_sign: bool,
    /// The register holds an f16, which the operation takes as an f32.
    pub widens: bool,
    /// The sign bits that `abs` clears, and that `neg` flips, in the last word.
    pub abs: u32,
    pub neg: u32,
}

impl Source {
    pub fn new(place: Place, of: Type) -> Self {
        Self {
            place,
            of,
            part: Part::WHOLE,
            extends_sign: false,
            widens: false,
            abs: 0,
            neg: 0,
        }
    }

    pub fn with_signs(mut self, abs: bool, neg: bool) -> Self {
        let sign = if self.of.bits == 16 { 1 << 15 } else { 1 << 31 };
        (self.abs, self.neg) = (sign * u32::from(abs), sign * u32::from(neg));
        self
    }

    pub fn is_modified(&self) -> bool {
        let is_cut = self.part.shift != 0 || self.part.bits < self.of.bits.min(32);
        is_cut || self.widens || self.abs | self.neg != 0
    }
}

/// What becomes of the bits of a register that a result does not fill.
#[derive(Clone, Copy, PartialEq)]
pub enum Rest {
    Kept,
    Zero,
    Sign,
}

#[derive(Clone, Copy)]
pub struct Target {
    pub place: Place,
    pub of: Type,
    pub part: Part,
    pub rest: Rest,
    /// The output modifier: times 1, 2, 4 or a half.
    pub scale: u8,
    /// Whether a float is held to between 0 and 1.
    pub clamps: bool,
}

impl Target {
    pub fn new(place: Place, of: Type) -> Self {
        Self {
            place,
            of,
            part: Part::WHOLE,
            rest: Rest::Kept,
            scale: 0,
            clamps: false,
        }
    }
}

/// Arithmetic on up to four sources, giving a value, a flag or both.
#[derive(Clone)]
pub struct Alu {
    pub meaning: Meaning,
    /// The row in which the operation finds each source.
    pub rows: [u16; 4],
    /// A bit for each source that must first be put there.
    pub staged: u8,
    /// The bits of MODE without which some of its subnormals are flushed.
    pub denormals: u32,
    pub target: Target,
    /// The scalar register that gets the lanes' flags. A scalar operation's flag is SCC.
    pub flags: Option<u8>,
    pub sets_exec: bool,
    pub sources: [Source; 4],
}

impl Alu {
    pub fn new(meaning: Meaning, sources: [Source; 4], target: Target) -> Self {
        let mut alu = Self {
            meaning,
            rows: [0; 4],
            staged: 0,
            denormals: 0,
            target,
            flags: None,
            sets_exec: false,
            sources,
        };
        alu.plan();
        alu
    }

    /// Whether it takes whole vector registers as they are, and gives nothing but whole ones.
    pub fn is_plain(&self) -> bool {
        let Target {
            place,
            part,
            scale,
            clamps,
            ..
        } = self.target;
        let is_whole = matches!(place, Place::Vector(_)) && part == Part::WHOLE;
        is_whole && self.staged == 0 && scale == 0 && !clamps && !self.meaning.has_flag
    }

    /// Whether it may read a register that `other` writes.
    pub fn depends_on(&self, other: &Self) -> bool {
        let Place::Vector(written) = other.target.place else {
            return true;
        };
        self.sources.iter().any(|source| match source.place {
            Place::Vector(read) => {
                read < written + other.target.of.words() && written < read + source.of.words()
            }
            _ => false,
        })
    }

    /// Works out what follows from the operands.
    pub fn plan(&mut self) {
        let keeps = |of: Type| Mode::keeps_inputs(of.bits) * u32::from(of.kind == Kind::Float);
        (self.staged, self.denormals) = (0, keeps(self.target.of) << 1);
        for (index, source) in self.sources.iter().enumerate() {
            self.denormals |= keeps(source.of);
            self.rows[index] = match source.place {
                Place::None => 0,
                Place::Vector(register) if !source.is_modified() => register,
                _ => {
                    self.staged |= 1 << index;
                    STAGING + 2 * index as u16
                }
            };
        }
    }
}
