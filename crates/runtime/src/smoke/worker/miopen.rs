//! MIOpen: one padded 3x3 convolution, with the algorithm that its search finds.

use super::api::*;
use super::device::Buffer;
use super::numbers::{self, Expected, Numbers};
use super::reply::Result;
use crate::smoke::cases::Element::F32;
use crate::smoke::fault::Fault;
use crate::smoke::protocol::Verified;

const CHANNELS: usize = 3;
const FILTERS: usize = 4;
/// Of the image, and of the output too.
const SIDE: usize = 8;
/// Winograd's and FFT algorithms lose a few digits that a plain sum keeps.
const EXTRA_TOLERANCE: f64 = 64.0;

#[rustfmt::skip]
pub fn convolution(setup_only: bool) -> Result<Verified> {
    let image = Numbers::random(F32, CHANNELS * SIDE * SIDE, 1);
    let filters = Numbers::random(F32, FILTERS * CHANNELS * 9, 2);
    let nans = Numbers::nans(F32, FILTERS * SIDE * SIDE);
    // SAFETY: every handle is used between its creation and its destruction, and each buffer has
    // the shape of its tensor.
    let output = unsafe {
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
        if setup_only {
            return Ok(Verified::default());
        }
        let (x, w) = (Buffer::holding(&image)?, Buffer::holding(&filters)?);
        // The search writes an output too, so it gets one of its own.
        let (trial, y) = (Buffer::holding(&nans)?, Buffer::holding(&nans)?);
        let workspace = Buffer::new(size)?;

        let (mut best, mut found) = (miopenConvAlgoPerf_t::default(), 0);
        miopenFindConvolutionForwardAlgorithm(
            handle, x_tensor, x.address, w_tensor, w.address, convolution, y_tensor, trial.address,
            1, &mut found, &mut best, workspace.address, size, false,
        )?;
        if found < 1 {
            return Err(Fault::NoAlgorithm);
        }
        miopenConvolutionForward(
            handle, untyped(&1_f32), x_tensor, x.address, w_tensor, w.address, convolution,
            best.fwd_algo, untyped(&0_f32), y_tensor, y.address, workspace.address, size,
        )?;
        let output = y.read(F32)?;

        [x, w, trial, y, workspace].into_iter().try_for_each(Buffer::free)?;
        miopenDestroyConvolutionDescriptor(convolution)?;
        for tensor in [x_tensor, w_tensor, y_tensor] {
            miopenDestroyTensorDescriptor(tensor)?;
        }
        miopenDestroy(handle)?;
        output
    };
    numbers::check(&output, 1, |index| expected(&image, &filters, index))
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
