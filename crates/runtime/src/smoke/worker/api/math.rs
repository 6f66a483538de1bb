//! hipFFT, hipRAND, hipSOLVER and hipSPARSE.

use super::*;

constants! {
    HIPFFT_C2C = 0x29;
    HIPFFT_FORWARD = -1;

    HIPRAND_RNG_PSEUDO_PHILOX4_32_10 = 405;

    HIPSPARSE_INDEX_32I = 2;
    HIPSPARSE_INDEX_BASE_ZERO = 0;
    HIPSPARSE_OPERATION_NON_TRANSPOSE = 0;
    HIPSPARSE_SPMV_ALG_DEFAULT = 0;
}

functions! {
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
