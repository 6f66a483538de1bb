//! The problems that the compute stage sets each library.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::device::DeviceKind;
use Element::{Bf16, F16, F32, F64};

/// A library that the compute stage runs.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub enum Suite {
    #[serde(rename = "rocBLAS")]
    Rocblas,
    #[serde(rename = "hipBLASLt")]
    Hipblaslt,
    #[serde(rename = "MIOpen")]
    Miopen,
    #[serde(rename = "hiprtc")]
    Hiprtc,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Case {
    Rocblas(Gemm),
    Saxpy,
    Hipblaslt(Gemm),
    Convolution,
    /// The calls that come before MIOpen compiles and times its kernels.
    ConvolutionSetup,
    /// With `headers`, the program includes one from the C++ standard library.
    Compile {
        target: String,
        headers: bool,
    },
}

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
const ROCBLAS: [Gemm; 11] = [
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

const HIPBLASLT: [Gemm; 3] = [
    gemm(F32, NN, [33, 17, 9]),
    gemm(F16, TN, [64, 64, 64]),
    gemm(Bf16, TN, [17, 33, 41]),
];

/// The last two are shapes for which released kernels have given wrong numbers.
const LARGE: [Gemm; 4] = [
    gemm(F32, NN, [4096, 4096, 4096]),
    gemm(F16, TN, [4096, 4096, 4096]),
    gemm(Bf16, TN, [546, 9728, 2560]),
    gemm(F32, NN, [600_000, 8, 8]),
];

impl Suite {
    pub const ALL: [Self; 4] = [Self::Rocblas, Self::Hipblaslt, Self::Miopen, Self::Hiprtc];

    /// Its key in `layouts/libraries.toml`.
    pub fn short_name(self) -> &'static str {
        match self {
            Self::Rocblas => "rocblas",
            Self::Hipblaslt => "hipblaslt",
            Self::Miopen => "miopen",
            Self::Hiprtc => "hiprtc",
        }
    }

    pub fn cases(self, target: &str, kind: DeviceKind, full: bool) -> Vec<Case> {
        let large = LARGE
            .iter()
            .filter(|_| full)
            .map(|gemm| gemm.sized_for(kind));
        match self {
            Self::Rocblas => {
                let gemms = ROCBLAS.into_iter().chain(large);
                gemms.map(Case::Rocblas).chain([Case::Saxpy]).collect()
            }
            Self::Hipblaslt => HIPBLASLT
                .into_iter()
                .chain(large)
                .map(Case::Hipblaslt)
                .collect(),
            Self::Miopen if kind == DeviceKind::Simulated => {
                vec![Case::ConvolutionSetup, Case::Convolution]
            }
            Self::Miopen => vec![Case::Convolution],
            Self::Hiprtc => Vec::from([false, true].map(|headers| {
                let target = target.to_owned();
                Case::Compile { target, headers }
            })),
        }
    }
}

impl fmt::Display for Suite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Gemm {
    pub fn multiplications(&self) -> usize {
        self.m * self.n * self.k * self.batch
    }

    /// A timed copy that a device of this kind finishes in about a second.
    fn sized_for(mut self, kind: DeviceKind) -> Self {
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

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rocblas(gemm) | Self::Hipblaslt(gemm) => {
                let Gemm { m, n, k, batch, .. } = gemm;
                let element = gemm.element.name();
                let [a, b] = gemm.transposed.map(|is| if is { 'T' } else { 'N' });
                write!(f, "{element} {a}{b} {m}x{n}x{k}")?;
                if *batch > 1 {
                    write!(f, " batch of {batch}")
                } else {
                    Ok(())
                }
            }
            Self::Saxpy => f.write_str("saxpy"),
            Self::ConvolutionSetup => f.write_str("convolution setup"),
            Self::Convolution => f.write_str("convolution"),
            Self::Compile { headers: false, .. } => f.write_str("compile"),
            Self::Compile { headers: true, .. } => f.write_str("compile with C++ headers"),
        }
    }
}
