//! MIOpen: one padded 3x3 convolution, with the algorithm that its search finds.

use super::api::*;
use super::device::Buffer;
use super::numbers::{self, Expected, Numbers};
use super::reply::Result;
use crate::simulation;
use crate::smoke::cases::Element::F32;
use crate::smoke::fault::Fault;
use crate::smoke::protocol::Verified;

/// GEMM, direct, FFT, Winograd and implicit GEMM.
const ALGORITHMS: usize = 5;
const CHANNELS: usize = 3;
const FILTERS: usize = 4;
/// Of the image, and of the output too.
const SIDE: usize = 8;
/// Winograd's and FFT algorithms lose a few digits that a plain sum keeps.
const EXTRA_TOLERANCE: f64 = 64.0;

#[rustfmt::skip]
pub fn convolution() -> Result<Verified> {
    let image = Numbers::random(F32, CHANNELS * SIDE * SIDE, 1);
    let filters = Numbers::random(F32, FILTERS * CHANNELS * 9, 2);
    let nans = Numbers::nans(F32, FILTERS * SIDE * SIDE);
    // The simulator's timings mean nothing, so there every algorithm counts as the best.
    let wanted = if simulation::inherited().is_some() { ALGORITHMS } else { 1 };
    // SAFETY: every handle is used between its creation and its destruction, and each buffer has
    // the shape of its tensor.
    let outputs = unsafe {
        let handle = created(|new| miopenCreate(new))?;
        let x_tensor = tensor([1, CHANNELS, SIDE, SIDE])?;
        let w_tensor = tensor([FILTERS, CHANNELS, 3, 3])?;
        let y_tensor = tensor([1, FILTERS, SIDE, SIDE])?;
        let convolution = created(|new| miopenCreateConvolutionDescriptor(new))?;
        miopenInitConvolutionDescriptor(convolution, miopenConvolution, 1, 1, 1, 1, 1, 1)?;
        let mut size = 0;
        miopenConvolutionForwardGetWorkSpaceSize(
            handle, w_tensor, x_tensor, convolution, y_tensor, &mut size,
        )?;
        let (x, w) = (Buffer::holding(&image)?, Buffer::holding(&filters)?);
        // The search writes an output too, so it gets one of its own.
        let trial = Buffer::holding(&nans)?;
        let workspace = Buffer::new(size)?;

        let (mut ranked, mut found) = (<[miopenConvAlgoPerf_t; ALGORITHMS]>::default(), 0);
        miopenFindConvolutionForwardAlgorithm(
            handle, x_tensor, x.address, w_tensor, w.address, convolution, y_tensor, trial.address,
            wanted as i32, &mut found, ranked.as_mut_ptr(), workspace.address, size, false,
        )?;
        if found < 1 {
            return Err(Fault::NoAlgorithm);
        }
        let mut outputs = Vec::new();
        for choice in ranked.iter().take(found as usize) {
            let y = Buffer::holding(&nans)?;
            miopenConvolutionForward(
                handle, untyped(&1_f32), x_tensor, x.address, w_tensor, w.address, convolution,
                choice.fwd_algo, untyped(&0_f32), y_tensor, y.address, workspace.address, size,
            )?;
            outputs.extend(y.read(F32)?);
            y.free()?;
        }

        [x, w, trial, workspace].into_iter().try_for_each(Buffer::free)?;
        miopenDestroyConvolutionDescriptor(convolution)?;
        for tensor in [x_tensor, w_tensor, y_tensor] {
            miopenDestroyTensorDescriptor(tensor)?;
        }
        miopenDestroy(handle)?;
        outputs
    };
    numbers::check(&outputs, 1, |index| expected(&image, &filters, index % nans.values.len()))
}

fn tensor(shape: [usize; 4]) -> Result<Opaque> {
    let [n, c, h, w] = shape.map(|size| size as i32);
    // SAFETY: the first call writes the handle that the second takes.
    unsafe {
        let tensor = created(|new| miopenCreateTensorDescriptor(new))?;
        miopenSet4dTensorDescriptor(tensor, miopenFloat, n, c, h, w)?;
        Ok(tensor)
    }
}

fn expected(image: &Numbers, filters: &Numbers, index: usize) -> Expected {
    let (filter, row, column) = (index / (SIDE * SIDE), index / SIDE % SIDE, index % SIDE);
    let unpadded = |position: usize| position.checked_sub(1).filter(|inside| *inside < SIDE);
    let terms = (0..CHANNELS * 9).filter_map(|tap| {
        let (row, column) = (unpadded(row + tap / 3 % 3)?, unpadded(column + tap % 3)?);
        let pixel = image.at((tap / 9 * SIDE + row) * SIDE + column);
        Some(pixel * filters.at(filter * CHANNELS * 9 + tap))
    });
    let Expected { value, tolerance } = Expected::sum(F32, terms);
    Expected {
        value,
        tolerance: tolerance * EXTRA_TOLERANCE,
    }
}
