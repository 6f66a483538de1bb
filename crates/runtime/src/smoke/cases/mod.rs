//! The problems that the compute stage sets each library.

mod gemms;

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::device::{Device, DeviceKind};
use super::knowledge::HIP;
pub use gemms::{Element, Gemm};

/// A library that the compute stage runs, or the compiler.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub enum Suite {
    #[serde(rename = "rocBLAS")]
    Rocblas,
    #[serde(rename = "hipBLASLt")]
    Hipblaslt,
    #[serde(rename = "hipBLAS")]
    Hipblas,
    #[serde(rename = "hipFFT")]
    Hipfft,
    #[serde(rename = "hipRAND")]
    Hiprand,
    #[serde(rename = "hipSOLVER")]
    Hipsolver,
    #[serde(rename = "hipSPARSE")]
    Hipsparse,
    #[serde(rename = "RCCL")]
    Rccl,
    #[serde(rename = "MIOpen")]
    Miopen,
    #[serde(rename = "hiprtc")]
    Hiprtc,
    #[serde(rename = "hipcc")]
    Hipcc,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Case {
    Rocblas(Gemm),
    Saxpy,
    Hipblaslt(Gemm),
    Hipblas(Gemm),
    Fft,
    Philox,
    LuSolve,
    SparseProduct,
    AllReduce,
    Convolution,
    /// With `headers`, the program includes one from the C++ standard library.
    Compile {
        target: String,
        headers: bool,
    },
    Program(Program),
}

/// How to build a HIP program.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Program {
    pub hipcc: PathBuf,
    pub target: String,
    /// A temporary one, which outlives the worker.
    pub folder: PathBuf,
}

impl Suite {
    pub const ALL: [Self; 11] = [
        Self::Rocblas,
        Self::Hipblaslt,
        Self::Hipblas,
        Self::Hipfft,
        Self::Hiprand,
        Self::Hipsolver,
        Self::Hipsparse,
        Self::Rccl,
        Self::Miopen,
        Self::Hiprtc,
        Self::Hipcc,
    ];

    /// The library that it calls, by its key in `layouts/libraries.toml`.
    pub fn short_name(self) -> &'static str {
        match self {
            Self::Rocblas => "rocblas",
            Self::Hipblaslt => "hipblaslt",
            Self::Hipblas => "hipblas",
            Self::Hipfft => "hipfft",
            Self::Hiprand => "hiprand",
            Self::Hipsolver => "hipsolver",
            Self::Hipsparse => "hipsparse",
            Self::Rccl => "rccl",
            Self::Miopen => "miopen",
            Self::Hiprtc => "hiprtc",
            Self::Hipcc => HIP,
        }
    }

    /// The library whose kernels do the work. Five of the `hip` ones only pass each call on.
    pub fn backend(self) -> &'static str {
        match self {
            Self::Hipblas => "rocblas",
            Self::Hipfft => "rocfft",
            Self::Hiprand => "rocrand",
            Self::Hipsolver => "rocsolver",
            Self::Hipsparse => "rocsparse",
            _ => self.short_name(),
        }
    }

    pub fn is_math(self) -> bool {
        !matches!(self, Self::Hiprtc | Self::Hipcc)
    }

    /// Whether it counts as skipped where it is not installed. Many builds leave out the others.
    pub fn is_expected(self) -> bool {
        matches!(
            self,
            Self::Rocblas | Self::Hipblaslt | Self::Miopen | Self::Hiprtc
        )
    }

    /// The compiler's one case needs a [`Program`], so it is not listed here.
    pub fn cases(self, device: &Device, full: bool) -> Vec<Case> {
        let large = gemms::LARGE.iter().filter(|_| full);
        let large = large.map(|gemm| gemm.sized_for(device.kind));
        match self {
            Self::Rocblas => {
                let gemms = gemms::ROCBLAS.into_iter().chain(large);
                gemms.map(Case::Rocblas).chain([Case::Saxpy]).collect()
            }
            Self::Hipblaslt => {
                let gemms = gemms::HIPBLASLT.into_iter().chain(large);
                gemms.map(Case::Hipblaslt).collect()
            }
            Self::Hipblas => vec![Case::Hipblas(gemms::HIPBLAS)],
            Self::Hipfft => vec![Case::Fft],
            Self::Hiprand => vec![Case::Philox],
            Self::Hipsolver => vec![Case::LuSolve],
            Self::Hipsparse => vec![Case::SparseProduct],
            Self::Rccl => vec![Case::AllReduce],
            Self::Miopen => vec![Case::Convolution],
            Self::Hiprtc => Vec::from([false, true].map(|headers| {
                let target = device.target_id.clone();
                Case::Compile { target, headers }
            })),
            Self::Hipcc => Vec::new(),
        }
    }

    /// rocFFT compiles a kernel for each plan, and keeps none for the next run.
    pub fn waits_for_full(self, kind: DeviceKind) -> bool {
        self == Self::Hipfft && kind != DeviceKind::Simulated
    }
}

impl fmt::Display for Suite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Rocblas(gemm) | Self::Hipblaslt(gemm) | Self::Hipblas(gemm) => {
                return gemm.fmt(f);
            }
            Self::Saxpy => "saxpy",
            Self::Fft => "complex FFT",
            Self::Philox => "Philox numbers",
            Self::LuSolve => "LU solve",
            Self::SparseProduct => "CSR product",
            Self::AllReduce => "all-reduce",
            Self::Convolution => "convolution",
            Self::Compile { headers: false, .. } => "compile",
            Self::Compile { headers: true, .. } => "compile with C++ headers",
            Self::Program(_) => "HIP program",
        })
    }
}
