//! Every C function, constant and structure that the smoke test uses.

#![allow(non_snake_case, non_upper_case_globals, non_camel_case_types)]
#![allow(clippy::too_many_arguments)]

#[macro_use]
mod declare;
#[cfg(test)]
mod headers;

use std::ffi::{c_char, c_void};

use crate::loader;
use crate::smoke::fault::Fault;
use crate::smoke::worker::reply::{Result, announce};

/// A handle, or an address on the device.
pub type Opaque = *mut c_void;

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
    CONSTANTS:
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
    signatures:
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

constants! {
    MATH_CONSTANTS:
    HIPFFT_C2C = 0x29;
    HIPFFT_FORWARD = -1;

    HIPRAND_RNG_PSEUDO_PHILOX4_32_10 = 405;

    HIPSPARSE_INDEX_32I = 2;
    HIPSPARSE_INDEX_BASE_ZERO = 0;
    HIPSPARSE_OPERATION_NON_TRANSPOSE = 0;
    HIPSPARSE_SPMV_ALG_DEFAULT = 0;
}

functions! {
    math_signatures:
    hipfftPlan1d(plan: *mut Opaque, length: i32, kind: i32, batch: i32);
    hipfftExecC2C(plan: Opaque, input: Opaque, output: Opaque, direction: i32);
    hipfftDestroy(plan: Opaque);

    hiprandCreateGenerator(generator: *mut Opaque, kind: i32);
    hiprandSetPseudoRandomGeneratorSeed(generator: Opaque, seed: u64);
    hiprandGenerate(generator: Opaque, output: Opaque, count: usize);
    hiprandDestroyGenerator(generator: Opaque);

    hipsolverDnCreate(handle: *mut Opaque);
    hipsolverDnDestroy(handle: Opaque);
    hipsolverDnSgetrf_bufferSize(
        handle: Opaque, m: i32, n: i32, a: Opaque, lda: i32, size: *mut i32
    );
    hipsolverDnSgetrf(
        handle: Opaque, m: i32, n: i32, a: Opaque, lda: i32,
        workspace: Opaque, pivots: Opaque, info: Opaque
    );
    hipsolverDnSgetrs(
        handle: Opaque, op: i32, n: i32, columns: i32, a: Opaque, lda: i32, pivots: Opaque,
        b: Opaque, ldb: i32, info: Opaque
    );

    hipsparseCreate(handle: *mut Opaque);
    hipsparseDestroy(handle: Opaque);
    hipsparseCreateCsr(
        matrix: *mut Opaque, rows: i64, columns: i64, count: i64,
        row_starts: Opaque, indices: Opaque, values: Opaque,
        start_type: i32, index_type: i32, base: i32, element: i32
    );
    hipsparseDestroySpMat(matrix: Opaque);
    hipsparseCreateDnVec(vector: *mut Opaque, length: i64, values: Opaque, element: i32);
    hipsparseDestroyDnVec(vector: Opaque);
    hipsparseSpMV_bufferSize(
        handle: Opaque, op: i32, alpha: *const c_void, a: Opaque, x: Opaque,
        beta: *const c_void, y: Opaque, compute_type: i32, algorithm: i32, size: *mut usize
    );
    hipsparseSpMV(
        handle: Opaque, op: i32, alpha: *const c_void, a: Opaque, x: Opaque,
        beta: *const c_void, y: Opaque, compute_type: i32, algorithm: i32, workspace: Opaque
    );
}

constants! {
    RCCL_CONSTANTS:
    ncclFloat32 = 7;
    ncclScalarHostImmediate = 1;
}

functions! {
    rccl_signatures:
    ncclCommInitAll(communicators: *mut Opaque, count: i32, devices: *const i32);
    ncclCommDestroy(communicator: Opaque);
    ncclRedOpCreatePreMulSum(
        operation: *mut i32, scalar: *const c_void, element: i32, residence: i32,
        communicator: Opaque
    );
    ncclRedOpDestroy(operation: i32, communicator: Opaque);
    ncclAllReduce(
        from: Opaque, to: Opaque, count: usize, element: i32, operation: i32,
        communicator: Opaque, stream: Opaque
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
