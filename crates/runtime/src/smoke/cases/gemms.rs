//! The matrix products that the BLAS libraries are set.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::smoke::device::DeviceKind;
use Element::{Bf16, F16, F32, F64};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Element {
    F16,
    Bf16,
    F32,
    F64,
}

impl Element {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// A batch of column-major products of an `m` by `k` matrix and a `k` by `n` one.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Gemm {
    pub element: Element,
    /// Whether each factor is stored transposed.
    pub transposed: [bool; 2],
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub batch: usize,
    pub timed: bool,
}

const NN: [bool; 2] = [false, false];
const NT: [bool; 2] = [false, true];
const TN: [bool; 2] = [true, false];
const TT: [bool; 2] = [true, true];

const fn gemm(element: Element, transposed: [bool; 2], [m, n, k]: [usize; 3]) -> Gemm {
    Gemm {
        element,
        transposed,
        m,
        n,
        k,
        batch: 1,
        timed: false,
    }
}

/// Each type and pair of transposes has kernel files of its own, and odd sizes reach the code
/// for the edges of a tile.
pub const ROCBLAS: [Gemm; 11] = [
    gemm(F32, NN, [33, 17, 9]),
    gemm(F32, NT, [64, 64, 64]),
    gemm(F32, TN, [17, 33, 41]),
    gemm(F32, TT, [5, 67, 19]),
    gemm(F64, NN, [33, 17, 9]),
    gemm(F64, TN, [17, 33, 41]),
    gemm(F16, NN, [33, 17, 9]),
    gemm(F16, TN, [64, 64, 64]),
    gemm(Bf16, NT, [33, 17, 9]),
    gemm(Bf16, TN, [64, 64, 64]),
    // `torch.bmm` of ten 2x3 by 3x4. PyTorch is row-major, so it swaps the factors.
    Gemm {
        batch: 10,
        ..gemm(F32, NN, [4, 2, 3])
    },
];

pub const HIPBLAS: Gemm = gemm(F32, TT, [19, 23, 11]);

pub const HIPBLASLT: [Gemm; 3] = [
    gemm(F32, NN, [33, 17, 9]),
    gemm(F16, TN, [64, 64, 64]),
    gemm(Bf16, TN, [17, 33, 41]),
];

/// The last two are shapes for which released kernels have given wrong numbers.
pub const LARGE: [Gemm; 4] = [
    gemm(F32, NN, [4096, 4096, 4096]),
    gemm(F16, TN, [4096, 4096, 4096]),
    gemm(Bf16, TN, [546, 9728, 2560]),
    gemm(F32, NN, [600_000, 8, 8]),
];

impl Gemm {
    pub fn multiplications(&self) -> usize {
        self.m * self.n * self.k * self.batch
    }

    /// A timed copy that a device of this kind finishes in about a second.
    pub fn sized_for(mut self, kind: DeviceKind) -> Self {
        while kind != DeviceKind::Gpu && self.multiplications() > 1 << 26 {
            [self.m, self.n, self.k] = [self.m, self.n, self.k].map(|size| size.div_ceil(2));
        }
        Self {
            timed: true,
            ..self
        }
    }

    /// The rows and columns of each factor as it is stored.
    pub fn stored_shapes(&self) -> [[usize; 2]; 2] {
        let stored = |[rows, columns]: [usize; 2], transposed| match transposed {
            true => [columns, rows],
            false => [rows, columns],
        };
        [
            stored([self.m, self.k], self.transposed[0]),
            stored([self.k, self.n], self.transposed[1]),
        ]
    }
}

impl fmt::Display for Gemm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { m, n, k, batch, .. } = self;
        let element = self.element.name();
        let [a, b] = self.transposed.map(|is| if is { 'T' } else { 'N' });
        write!(f, "{element} {a}{b} {m}x{n}x{k}")?;
        if *batch > 1 {
            write!(f, " batch of {batch}")
        } else {
            Ok(())
        }
    }
}
