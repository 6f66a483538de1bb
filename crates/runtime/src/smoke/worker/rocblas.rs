//! rocBLAS: GEMMs, whose kernels are in its database, and saxpy, whose kernel is in the library.

use super::api::*;
use super::device::{ALPHA, BETA, Buffer, verify_gemm};
use super::numbers::{self, Expected, Numbers};
use super::reply::Result;
use crate::smoke::cases::{Element, Gemm};
use crate::smoke::protocol::Verified;

fn with_handle(work: impl FnOnce(Opaque) -> Result<Verified>) -> Result<Verified> {
    // SAFETY: the call writes one handle.
    let handle = created(|handle| unsafe { rocblas_create_handle(handle) })?;
    let verified = work(handle)?;
    // SAFETY: this is the handle's last use.
    unsafe { rocblas_destroy_handle(handle)? };
    Ok(verified)
}

#[rustfmt::skip]
pub fn gemm(gemm: &Gemm) -> Result<Verified> {
    let [op_a, op_b] = gemm.transposed.map(|transposed| match transposed {
        true => rocblas_operation_transpose,
        false => rocblas_operation_none,
    });
    let [m, n, k, batch] = [gemm.m, gemm.n, gemm.k, gemm.batch].map(|size| size as i32);
    let [lda, ldb] = gemm.stored_shapes().map(|[rows, _]| rows as i32);
    let [size_a, size_b, size_c] = [m * k, k * n, m * n].map(i64::from);
    let half = match gemm.element {
        Element::Bf16 => rocblas_datatype_bf16_r,
        _ => rocblas_datatype_f16_r,
    };
    // SAFETY: `verify_gemm` gives buffers of this element type and these shapes.
    let multiply = |handle, [a, b, c]: [Opaque; 3]| unsafe {
        match gemm.element {
            Element::F32 if batch > 1 => rocblas_sgemm_strided_batched(
                handle, op_a, op_b, m, n, k,
                &ALPHA, a, lda, size_a, b, ldb, size_b, &BETA, c, m, size_c, batch,
            ),
            Element::F32 => rocblas_sgemm(
                handle, op_a, op_b, m, n, k, &ALPHA, a, lda, b, ldb, &BETA, c, m,
            ),
            Element::F64 => rocblas_dgemm(
                handle, op_a, op_b, m, n, k, &ALPHA.into(), a, lda, b, ldb, &BETA.into(), c, m,
            ),
            Element::F16 | Element::Bf16 => rocblas_gemm_ex(
                handle, op_a, op_b, m, n, k,
                untyped(&ALPHA), a, half, lda, b, half, ldb, untyped(&BETA), c, half, m, c, half, m,
                rocblas_datatype_f32_r, rocblas_gemm_algo_standard, 0, 0,
            ),
        }
    };
    with_handle(|handle| verify_gemm(gemm, |matrices| multiply(handle, matrices)))
}

/// Its output is also an input, so it cannot start as NaN. No element of `x` is near zero, so an
/// element of `y` that is left alone is wrong.
pub fn saxpy() -> Result<Verified> {
    const LENGTH: usize = 1001;
    let [x, y] = [1, 2].map(|seed| Numbers::random(Element::F32, LENGTH, seed));
    with_handle(|handle| {
        let (from, to) = (Buffer::holding(&x)?, Buffer::holding(&y)?);
        // SAFETY: each buffer holds `LENGTH` floats.
        unsafe {
            rocblas_saxpy(
                handle,
                LENGTH as i32,
                &ALPHA,
                from.address,
                1,
                to.address,
                1,
            )?
        };
        let sums = to.read(Element::F32)?;
        [from, to].into_iter().try_for_each(Buffer::free)?;
        numbers::check(&sums, 1, |index| {
            let terms = [f64::from(ALPHA) * x.at(index), y.at(index)];
            Expected::sum(Element::F32, terms.into_iter())
        })
    })
}
