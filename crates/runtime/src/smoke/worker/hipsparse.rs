//! hipSPARSE: a sparse matrix times a vector, which rocSPARSE computes.

use super::api::*;
use super::device::{ALPHA, BETA, Buffer};
use super::numbers::{self, Expected, Numbers};
use super::reply::Result;
use crate::smoke::cases::Element::F32;
use crate::smoke::protocol::Verified;

const ROWS: usize = 37;
const COLUMNS: usize = 41;

#[rustfmt::skip]
pub fn product() -> Result<Verified> {
    let (starts, columns) = pattern();
    let values = Numbers::random(F32, columns.len(), 1);
    let vector = Numbers::random(F32, COLUMNS, 2);
    let buffers = [
        Buffer::of_words(&starts)?, Buffer::of_words(&columns)?, Buffer::holding(&values)?,
        Buffer::holding(&vector)?, Buffer::holding(&Numbers::nans(F32, ROWS))?,
    ];
    let [a_starts, a_columns, a_values, x, y] = buffers.each_ref().map(|buffer| buffer.address);
    let (op, algorithm) = (HIPSPARSE_OPERATION_NON_TRANSPOSE, HIPSPARSE_SPMV_ALG_DEFAULT);
    let (alpha, beta) = (untyped(&ALPHA), untyped(&BETA));
    // SAFETY: every handle is used between its creation and its destruction, each describes its
    // buffers rightly, and the workspace has the size that was asked for.
    let product = unsafe {
        let handle = created(|new| hipsparseCreate(new))?;
        let a = created(|new| hipsparseCreateCsr(
            new, ROWS as i64, COLUMNS as i64, columns.len() as i64, a_starts, a_columns, a_values,
            HIPSPARSE_INDEX_32I, HIPSPARSE_INDEX_32I, HIPSPARSE_INDEX_BASE_ZERO, HIP_R_32F,
        ))?;
        let x = created(|new| hipsparseCreateDnVec(new, COLUMNS as i64, x, HIP_R_32F))?;
        let y = created(|new| hipsparseCreateDnVec(new, ROWS as i64, y, HIP_R_32F))?;
        let mut size = 0;
        hipsparseSpMV_bufferSize(handle, op, alpha, a, x, beta, y, HIP_R_32F, algorithm, &mut size)?;
        let workspace = Buffer::new(size)?;
        hipsparseSpMV(handle, op, alpha, a, x, beta, y, HIP_R_32F, algorithm, workspace.address)?;
        let product = buffers[4].read(F32)?;

        workspace.free()?;
        hipsparseDestroyDnVec(y)?;
        hipsparseDestroyDnVec(x)?;
        hipsparseDestroySpMat(a)?;
        hipsparseDestroy(handle)?;
        product
    };
    buffers.into_iter().try_for_each(Buffer::free)?;
    numbers::check(&product, 1, |row| {
        let term = |at| f64::from(ALPHA) * values.at(at) * vector.at(columns[at] as usize);
        Expected::sum(F32, (starts[row] as usize..starts[row + 1] as usize).map(term))
    })
}

/// Where each row starts, and the column of each element. Rows range from full to nearly empty.
fn pattern() -> (Vec<u32>, Vec<u32>) {
    let (mut starts, mut columns) = (vec![0], Vec::new());
    for row in 0..ROWS {
        columns.extend((row as u32 % 7..COLUMNS as u32).step_by(row + 1));
        starts.push(columns.len() as u32);
    }
    (starts, columns)
}
