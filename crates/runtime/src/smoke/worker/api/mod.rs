//! Every C function, constant and structure that the smoke test uses.
//!
//! The macros also list what they declare, so that a test can hold it against ROCm's headers.

#![allow(non_snake_case, non_upper_case_globals, non_camel_case_types)]
#![allow(clippy::too_many_arguments)]

#[cfg(test)]
mod headers;

use std::ffi::{c_char, c_void};

use crate::loader;
use crate::smoke::fault::Fault;
use crate::smoke::worker::reply::{Result, announce};

/// A handle, or an address on the device.
pub type Opaque = *mut c_void;

/// Each function returns a status, in which zero is success. It is looked up in the global scope,
/// so the one that is called is the one that the other libraries call.
macro_rules! functions {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {
        $(
            /// # Safety
            /// The arguments must be what the C function's documentation asks for.
            pub unsafe fn $name($($argument: $type),*) -> Result {
                announce(stringify!($name));
                let address = loader::global_symbol(stringify!($name));
                let address = address.ok_or(Fault::NoSuchFunction)?.as_ptr();
                type Function = unsafe extern "C" fn($($type),*) -> i32;
                // SAFETY: this is the header's signature, and the caller answers for the arguments.
                match unsafe { std::mem::transmute::<Opaque, Function>(address)($($argument),*) } {
                    0 => Ok(()),
                    status => Err(Fault::Status(status)),
                }
            }
        )*

        #[cfg(test)]
        pub(in crate::smoke::worker::api) fn signatures() -> Vec<(&'static str, Vec<String>)> {
            vec![$((stringify!($name), vec![$(<$type as headers::CType>::cpp()),*])),*]
        }
    };
}

macro_rules! constants {
    ($($name:ident = $value:literal;)*) => {
        $(pub const $name: i32 = $value;)*

        #[cfg(test)]
        pub(in crate::smoke::worker::api) const CONSTANTS: &[(&str, i32)] = &[$((stringify!($name), $name)),*];
    };
}

mod math;
mod rccl;

pub use math::*;
pub use rccl::*;

#[repr(C)]
pub struct hipDeviceProp_tR0600 {
    pub name: [u8; 256],
    _identity: [u8; 32],
    pub totalGlobalMem: usize,
    _limits: [u8; 100],
    pub integrated: i32,
    _features: [u8; 760],
    pub gcnArchName: [u8; 256],
    _rest: [u8; 56],
}

#[repr(C)]
#[derive(Default)]
pub struct hipblasLtMatmulHeuristicResult_t {
    pub algo: [u64; 3],
    pub workspaceSize: usize,
    _rest: [u32; 6],
}

#[repr(C)]
#[derive(Default)]
pub struct miopenConvAlgoPerf_t {
    pub fwd_algo: i32,
    _time: f32,
    _memory: usize,
}

constants! {
    hipErrorInsufficientDriver = 35;
    hipErrorNoDevice = 100;
    hipMemcpyHostToDevice = 1;
    hipMemcpyDeviceToHost = 2;
    HIP_R_32F = 0;
    HIP_R_64F = 1;
    HIP_R_16F = 2;
    HIP_R_16BF = 14;

    rocblas_operation_none = 111;
    rocblas_operation_transpose = 112;
    rocblas_datatype_f16_r = 150;
    rocblas_datatype_f32_r = 151;
    rocblas_datatype_bf16_r = 168;
    rocblas_gemm_algo_standard = 0;

    HIPBLAS_OP_N = 111;
    HIPBLAS_OP_T = 112;
    HIPBLAS_COMPUTE_32F = 2;
    HIPBLASLT_MATMUL_DESC_TRANSA = 0;
    HIPBLASLT_MATMUL_DESC_TRANSB = 1;
    HIPBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES = 1;

    miopenFloat = 1;
    miopenConvolution = 0;
}

functions! {
    hipRuntimeGetVersion(version: *mut i32);
    hipGetDeviceCount(count: *mut i32);
    hipGetDevicePropertiesR0600(properties: *mut hipDeviceProp_tR0600, device: i32);
    hipMalloc(address: *mut Opaque, size: usize);
    hipFree(address: Opaque);
    hipMemcpy(to: Opaque, from: *const c_void, size: usize, direction: i32);
    hipDeviceSynchronize();

    hiprtcCreateProgram(
        program: *mut Opaque, source: *const c_char, name: *const c_char,
        header_count: i32, headers: *const *const c_char, header_names: *const *const c_char
    );
    hiprtcCompileProgram(program: Opaque, option_count: i32, options: *const *const c_char);
    hiprtcGetProgramLogSize(program: Opaque, size: *mut usize);
    hiprtcGetProgramLog(program: Opaque, log: *mut c_char);
    hiprtcGetCodeSize(program: Opaque, size: *mut usize);
    hiprtcGetCode(program: Opaque, code: *mut c_char);

    rocblas_create_handle(handle: *mut Opaque);
    rocblas_destroy_handle(handle: Opaque);
    rocblas_saxpy(
        handle: Opaque, n: i32, alpha: *const f32, x: Opaque, step_x: i32, y: Opaque, step_y: i32
    );
    rocblas_sgemm(
        handle: Opaque, op_a: i32, op_b: i32, m: i32, n: i32, k: i32,
        alpha: *const f32, a: Opaque, lda: i32, b: Opaque, ldb: i32,
        beta: *const f32, c: Opaque, ldc: i32
    );
    rocblas_dgemm(
        handle: Opaque, op_a: i32, op_b: i32, m: i32, n: i32, k: i32,
        alpha: *const f64, a: Opaque, lda: i32, b: Opaque, ldb: i32,
        beta: *const f64, c: Opaque, ldc: i32
    );
    rocblas_sgemm_strided_batched(
        handle: Opaque, op_a: i32, op_b: i32, m: i32, n: i32, k: i32,
        alpha: *const f32, a: Opaque, lda: i32, stride_a: i64, b: Opaque, ldb: i32, stride_b: i64,
        beta: *const f32, c: Opaque, ldc: i32, stride_c: i64, batch: i32
    );
    rocblas_gemm_ex(
        handle: Opaque, op_a: i32, op_b: i32, m: i32, n: i32, k: i32,
        alpha: *const c_void, a: Opaque, type_a: i32, lda: i32, b: Opaque, type_b: i32, ldb: i32,
        beta: *const c_void, c: Opaque, type_c: i32, ldc: i32, d: Opaque, type_d: i32, ldd: i32,
        compute_type: i32, algorithm: i32, solution: i32, flags: u32
    );

    hipblasCreate(handle: *mut Opaque);
    hipblasDestroy(handle: Opaque);
    hipblasSgemm(
        handle: Opaque, op_a: i32, op_b: i32, m: i32, n: i32, k: i32,
        alpha: *const f32, a: Opaque, lda: i32, b: Opaque, ldb: i32,
        beta: *const f32, c: Opaque, ldc: i32
    );

    hipblasLtCreate(handle: *mut Opaque);
    hipblasLtDestroy(handle: Opaque);
    hipblasLtMatrixLayoutCreate(layout: *mut Opaque, element: i32, rows: u64, columns: u64, ld: i64);
    hipblasLtMatrixLayoutDestroy(layout: Opaque);
    hipblasLtMatmulDescCreate(matmul: *mut Opaque, compute_type: i32, scale_type: i32);
    hipblasLtMatmulDescSetAttribute(matmul: Opaque, name: i32, value: *const c_void, size: usize);
    hipblasLtMatmulDescDestroy(matmul: Opaque);
    hipblasLtMatmulPreferenceCreate(preference: *mut Opaque);
    hipblasLtMatmulPreferenceSetAttribute(
        preference: Opaque, name: i32, value: *const c_void, size: usize
    );
    hipblasLtMatmulPreferenceDestroy(preference: Opaque);
    hipblasLtMatmulAlgoGetHeuristic(
        handle: Opaque, matmul: Opaque, a: Opaque, b: Opaque, c: Opaque, d: Opaque,
        preference: Opaque, wanted: i32, results: *mut hipblasLtMatmulHeuristicResult_t,
        found: *mut i32
    );
    hipblasLtMatmul(
        handle: Opaque, matmul: Opaque,
        alpha: *const c_void, a: Opaque, layout_a: Opaque, b: Opaque, layout_b: Opaque,
        beta: *const c_void, c: Opaque, layout_c: Opaque, d: Opaque, layout_d: Opaque,
        algorithm: *const c_void, workspace: Opaque, workspace_size: usize, stream: Opaque
    );

    miopenCreate(handle: *mut Opaque);
    miopenDestroy(handle: Opaque);
    miopenCreateTensorDescriptor(tensor: *mut Opaque);
    miopenSet4dTensorDescriptor(tensor: Opaque, element: i32, n: i32, c: i32, h: i32, w: i32);
    miopenDestroyTensorDescriptor(tensor: Opaque);
    miopenCreateConvolutionDescriptor(convolution: *mut Opaque);
    miopenInitConvolutionDescriptor(
        convolution: Opaque, mode: i32, pad_h: i32, pad_w: i32, stride_h: i32, stride_w: i32,
        dilation_h: i32, dilation_w: i32
    );
    miopenDestroyConvolutionDescriptor(convolution: Opaque);
    miopenConvolutionForwardGetWorkSpaceSize(
        handle: Opaque, w_tensor: Opaque, x_tensor: Opaque, convolution: Opaque, y_tensor: Opaque,
        size: *mut usize
    );
    miopenFindConvolutionForwardAlgorithm(
        handle: Opaque, x_tensor: Opaque, x: Opaque, w_tensor: Opaque, w: Opaque,
        convolution: Opaque, y_tensor: Opaque, y: Opaque,
        wanted: i32, found: *mut i32, results: *mut miopenConvAlgoPerf_t,
        workspace: Opaque, workspace_size: usize, exhaustive: bool
    );
    miopenConvolutionForward(
        handle: Opaque, alpha: *const c_void, x_tensor: Opaque, x: Opaque,
        w_tensor: Opaque, w: Opaque, convolution: Opaque, algorithm: i32,
        beta: *const c_void, y_tensor: Opaque, y: Opaque, workspace: Opaque, workspace_size: usize
    );
}

/// The handle that a function such as `hipblasLtCreate` writes to its first argument.
pub fn created(create: impl FnOnce(*mut Opaque) -> Result) -> Result<Opaque> {
    let mut handle = std::ptr::null_mut();
    create(&mut handle)?;
    Ok(handle)
}

pub fn untyped<T>(value: &T) -> *const c_void {
    std::ptr::from_ref(value).cast()
}
