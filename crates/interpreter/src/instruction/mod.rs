//! A decoded instruction, in a form that is the same for every generation.

mod alu;

pub use alu::{Alu, Part, Place, Rest, Source, Target};

use crate::meaning::{Atomic, Element};

pub struct Instruction {
    /// LLVM's mnemonic for it, in its own generation.
    pub name: &'static str,
    pub size: u8,
    pub op: Op,
}

#[repr(u8)]
pub enum Op {
    /// Waits and hints. Every access is complete before the next instruction starts.
    Nothing,
    Scalar(Alu),
    /// Combines a source with EXEC, and leaves EXEC's old value in the destination.
    SaveExec(Alu),
    Vector(Alu),
    /// A vector operation that [`Alu::is_plain`], as most of a GEMM's are.
    Plain(Alu),
    /// Two operations that both read before either writes: dual issue, or packed arithmetic.
    Pair(Box<[Alu; 2]>),
    /// The first source comes from other lanes.
    Shuffled(Alu, Shuffle),
    /// A move whose source, destination or both are numbered from M0.
    Relative {
        alu: Alu,
        source: bool,
        target: bool,
    },
    Lane(Lane),
    Matrix(Box<Matrix>),
    ScalarLoad(ScalarLoad),
    Access(Access),
    Control(Control),
}

/// Data-parallel primitives: DPP.
pub struct Shuffle {
    pub register: u16,
    /// The lane that each lane reads, if there is one.
    pub from: Box<[Option<u8>; 64]>,
    /// The lanes that may be written.
    pub enabled: u64,
    /// Whether a lane with nothing to read gets zero. Otherwise it is not written.
    pub reads_zero: bool,
    pub reads_inactive: bool,
}

/// Moves between lanes, or between a lane and a scalar register.
pub enum Lane {
    /// With no `lane`, the first that is active.
    Read {
        target: u8,
        source: u16,
        lane: Place,
    },
    Write {
        target: u16,
        source: Place,
        lane: Place,
    },
    Permute {
        target: u16,
        source: u16,
        by: Permutation,
    },
}

pub enum Permutation {
    /// Each lane picks from its own row of 16, or from the one beside it.
    Rows {
        picks: [Place; 2],
        crosses: bool,
        reads_inactive: bool,
        reads_zero: bool,
    },
    SwapHalves,
    Swizzle(u16),
    /// Each lane gives the byte address of the lane that it reads, or else that it writes.
    Addressed {
        address: u16,
        offset: u32,
        gathers: bool,
        span: usize,
    },
}

/// `D = A * B + C` on `blocks` independent matrices, of which C and D are `side` by `side`.
pub struct Matrix {
    pub layout: Layout,
    pub side: usize,
    pub depth: usize,
    pub blocks: usize,
    pub factors: [(u16, Element); 2],
    pub addend: Place,
    pub target: u16,
    pub result: Element,
    /// Whether gfx11 keeps 16-bit results in the registers' upper halves.
    pub is_high: bool,
    pub saturates: bool,
}

/// How matrices are spread over registers and lanes.
#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    Mfma,
    Wmma11,
    Wmma12,
}

pub struct ScalarLoad {
    pub target: u8,
    pub bytes: u8,
    pub is_signed: bool,
    pub base: u8,
    /// Whether `base` is a buffer's descriptor, not an address.
    pub is_buffer: bool,
    pub register: Place,
    pub offset: i32,
}

/// A vector load, store or atomic.
pub struct Access {
    pub space: Space,
    /// The register with each lane's address or offset.
    pub lane: Option<u16>,
    pub bytes: u8,
    pub action: Action,
    /// The data register and the offset of each transfer. Only LDS instructions have two.
    pub first: (u16, i32),
    pub second: Option<(u16, i32)>,
}

impl Access {
    #[inline(always)]
    pub fn parts(&self) -> impl Iterator<Item = &(u16, i32)> {
        let mut parts = (Some(&self.first), self.second.as_ref());
        std::iter::from_fn(move || std::mem::replace(&mut parts.0, parts.1.take()))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Space {
    Lds,
    Flat,
    Global {
        base: Option<u8>,
    },
    Scratch {
        base: Option<u8>,
    },
    Buffer {
        descriptor: u8,
        offset: Place,
        version: u32,
    },
}

pub enum Action {
    Load {
        is_signed: bool,
        part: Part,
        rest: Rest,
    },
    /// A load that goes to LDS at M0, a word for each lane.
    LoadToLds,
    Store {
        shift: u8,
    },
    Atomic {
        change: Atomic,
        other: Option<u16>,
        old: Option<u16>,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Condition {
    Always,
    Scc(bool),
    /// Whether any bit of this mask is set.
    Any(u8, bool),
}

pub enum Control {
    Branch(Condition, i32),
    /// Goes to an address, or on by an offset, and perhaps saves where it would have gone.
    Jump {
        address: Option<u8>,
        offset: i32,
        link: Option<u8>,
    },
    End,
    Trap(u16),
    Sleep,
    Fence,
    Barrier {
        signals: bool,
        waits: bool,
    },
    Interrupt,
    Clock(u8),
    /// The clock's low 20 bits.
    Cycles(u8),
    /// Reads or writes `mask << shift` in MODE.
    GetMode {
        target: u8,
        shift: u32,
        mask: u32,
    },
    SetMode {
        source: Place,
        shift: u32,
        mask: u32,
    },
    /// Starts gfx9's register indexing, for the operands whose bits are set.
    IndexOn(Place, u32),
    IndexOff,
}

impl Op {
    /// What has the same effect in the least time.
    pub fn simplified(self) -> Vec<Self> {
        let vector = |alu: Alu| {
            if alu.is_plain() {
                Self::Plain(alu)
            } else {
                Self::Vector(alu)
            }
        };
        match self {
            Self::Nothing => Vec::new(),
            Self::Vector(alu) => vec![vector(alu)],
            Self::Pair(pair) if !pair[1].depends_on(&pair[0]) => pair.map(vector).into(),
            op => vec![op],
        }
    }

    /// Whether the next instruction to run may be another than the one that follows.
    pub fn ends_block(&self) -> bool {
        use Control::*;
        matches!(
            self,
            Self::Control(Branch(..) | Jump { .. } | End | Trap(_) | Sleep | Barrier { .. })
        )
    }
}
