//! hipBLASLt: a matmul with the kernel that its heuristic likes best, as PyTorch runs one.

use std::ptr::null_mut;

use super::api::*;
use super::device::{ALPHA, BETA, Buffer, verify_gemm};
use super::hipblas;
use super::reply::Result;
use crate::smoke::cases::{Element, Gemm};
use crate::smoke::fault::Fault;
use crate::smoke::protocol::Verified;

const MAX_WORKSPACE: u64 = 32 << 20;

#[rustfmt::skip]
pub fn matmul(gemm: &Gemm) -> Result<Verified> {
    let [shape_a, shape_b] = gemm.stored_shapes();
    // SAFETY: every handle is used between its creation and its destruction, each attribute has
    // the size given, and `verify_gemm` gives buffers that fit the layouts.
    unsafe {
        let handle = created(|handle| hipblasLtCreate(handle))?;
        let layout_a = layout(gemm.element, shape_a)?;
        let layout_b = layout(gemm.element, shape_b)?;
        let layout_c = layout(gemm.element, [gemm.m, gemm.n])?;
        let matmul = created(|new| hipblasLtMatmulDescCreate(new, HIPBLAS_COMPUTE_32F, HIP_R_32F))?;
        let names = [HIPBLASLT_MATMUL_DESC_TRANSA, HIPBLASLT_MATMUL_DESC_TRANSB];
        for (name, operation) in names.into_iter().zip(gemm.transposed.map(hipblas::operation)) {
            hipblasLtMatmulDescSetAttribute(matmul, name, untyped(&operation), size_of::<i32>())?;
        }
        let preference = created(|new| hipblasLtMatmulPreferenceCreate(new))?;
        hipblasLtMatmulPreferenceSetAttribute(
            preference, HIPBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
            untyped(&MAX_WORKSPACE), size_of::<u64>(),
        )?;

        let (mut best, mut found) = (hipblasLtMatmulHeuristicResult_t::default(), 0);
        hipblasLtMatmulAlgoGetHeuristic(
            handle, matmul, layout_a, layout_b, layout_c, layout_c,
            preference, 1, &mut best, &mut found,
        )?;
        if found < 1 {
            return Err(Fault::NoAlgorithm);
        }
        let workspace = Buffer::new(best.workspaceSize)?;
        let verified = verify_gemm(gemm, |[a, b, c]| hipblasLtMatmul(
            handle, matmul,
            untyped(&ALPHA), a, layout_a, b, layout_b, untyped(&BETA), c, layout_c, c, layout_c,
            untyped(&best.algo), workspace.address, best.workspaceSize, null_mut(),
        ))?;

        workspace.free()?;
        hipblasLtMatmulPreferenceDestroy(preference)?;
        hipblasLtMatmulDescDestroy(matmul)?;
        for layout in [layout_a, layout_b, layout_c] {
            hipblasLtMatrixLayoutDestroy(layout)?;
        }
        hipblasLtDestroy(handle)?;
        Ok(verified)
    }
}

fn layout(element: Element, shape: [usize; 2]) -> Result<Opaque> {
    let [rows, columns] = shape.map(|size| size as u64);
    let element = match element {
        Element::F16 => HIP_R_16F,
        Element::Bf16 => HIP_R_16BF,
        Element::F32 => HIP_R_32F,
        Element::F64 => HIP_R_64F,
    };
    // SAFETY: the call writes one handle.
    created(|new| unsafe { hipblasLtMatrixLayoutCreate(new, element, rows, columns, rows as i64) })
}
