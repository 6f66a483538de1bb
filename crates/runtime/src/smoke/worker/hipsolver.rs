//! hipSOLVER: solves a linear system by LU factors with pivots, which rocSOLVER computes.

use super::api::*;
use super::device::Buffer;
use super::numbers::{self, Expected, Numbers};
use super::reply::Result;
use crate::smoke::cases::Element::F32;
use crate::smoke::fault::Fault;
use crate::smoke::protocol::Verified;

const SIDE: usize = 13;
/// Each row has one element of twice its length, so the condition number is below 3. The solution's
/// elements are at most 1, and the factor 8 is the margin.
const TOLERANCE: f64 = 8.0 * 3.0 * SIDE as f64 * f32::EPSILON as f64;

#[rustfmt::skip]
pub fn solve() -> Result<Verified> {
    let (matrix, solution, right_side) = system();
    let (a, b) = (Buffer::holding(&matrix)?, Buffer::holding(&right_side)?);
    let (pivots, info) = (Buffer::of_words(&[0; SIDE])?, Buffer::of_words(&[0])?);
    let n = SIDE as i32;
    // SAFETY: the handle is used between its creation and its destruction, each buffer fits a
    // system of `n` equations, and the workspace has the size that was asked for.
    let solved = unsafe {
        let handle = created(|new| hipsolverDnCreate(new))?;
        let mut size = 0;
        hipsolverDnSgetrf_bufferSize(handle, n, n, a.address, n, &mut size)?;
        // Some releases count bytes, and others elements.
        let workspace = Buffer::new(size.max(0) as usize * size_of::<f32>())?;
        hipsolverDnSgetrf(
            handle, n, n, a.address, n, workspace.address, pivots.address, info.address,
        )?;
        // Rows would be swapped out of bounds with pivots that were never written.
        let is_row = |pivot: &u32| (1..=SIDE as u32).contains(pivot);
        if info.read_words()? != [0] || !pivots.read_words()?.iter().all(is_row) {
            return Err(Fault::Wrong("it did not factor a regular matrix".to_owned()));
        }
        hipsolverDnSgetrs(
            handle, HIPBLAS_OP_N, n, 1, a.address, n, pivots.address, b.address, n, info.address,
        )?;
        let solved = b.read(F32)?;
        workspace.free()?;
        hipsolverDnDestroy(handle)?;
        solved
    };
    [a, b, pivots, info].into_iter().try_for_each(Buffer::free)?;
    numbers::check(&solved, 1, |row| Expected { value: solution.at(row), tolerance: TOLERANCE })
}

/// A column-major matrix, a solution and their product. The large elements lie off the diagonal,
/// so rows must be swapped.
fn system() -> (Numbers, Numbers, Numbers) {
    let mut matrix = Numbers::random(F32, SIDE * SIDE, 1);
    for row in 0..SIDE {
        matrix.values[row + (row + 5) % SIDE * SIDE] = 2.0 * SIDE as f32;
    }
    let solution = Numbers::random(F32, SIDE, 2);
    let mut product = Numbers::nans(F32, SIDE);
    for (row, value) in product.values.iter_mut().enumerate() {
        let terms = (0..SIDE).map(|column| matrix.at(row + column * SIDE) * solution.at(column));
        *value = terms.sum::<f64>() as f32;
    }
    (matrix, solution, product)
}
