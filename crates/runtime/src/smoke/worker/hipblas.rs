//! hipBLAS: the sgemm that PyTorch and llama.cpp call, which rocBLAS computes.

use super::api::*;
use super::device::{ALPHA, BETA, verify_gemm};
use super::reply::Result;
use crate::smoke::cases::Gemm;
use crate::smoke::protocol::Verified;

pub fn operation(transposed: bool) -> i32 {
    if transposed {
        HIPBLAS_OP_T
    } else {
        HIPBLAS_OP_N
    }
}

#[rustfmt::skip]
pub fn sgemm(gemm: &Gemm) -> Result<Verified> {
    let [op_a, op_b] = gemm.transposed.map(operation);
    let [m, n, k] = [gemm.m, gemm.n, gemm.k].map(|size| size as i32);
    let [lda, ldb] = gemm.stored_shapes().map(|[rows, _]| rows as i32);
    // SAFETY: the handle is used between its creation and its destruction, and `verify_gemm`
    // gives buffers of these shapes.
    unsafe {
        let handle = created(|new| hipblasCreate(new))?;
        let verified = verify_gemm(gemm, |[a, b, c]| hipblasSgemm(
            handle, op_a, op_b, m, n, k, &ALPHA, a, lda, b, ldb, &BETA, c, m,
        ))?;
        hipblasDestroy(handle)?;
        Ok(verified)
    }
}
