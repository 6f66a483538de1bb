//! hipFFT: a batch of complex transforms, with a kernel that rocFFT writes and compiles for them.

use std::f64::consts::TAU;

use super::api::*;
use super::device::Buffer;
use super::numbers::{self, Expected, Numbers};
use super::reply::Result;
use crate::smoke::cases::Element::F32;
use crate::smoke::protocol::Verified;

/// It has the factors 2, 3 and 5, so it takes several kinds of butterfly.
const LENGTH: usize = 60;
const BATCH: usize = 3;

pub fn forward() -> Result<Verified> {
    // Real and imaginary parts alternate.
    let signal = Numbers::random(F32, 2 * LENGTH * BATCH, 1);
    let from = Buffer::holding(&signal)?;
    let to = Buffer::holding(&Numbers::nans(F32, signal.values.len()))?;
    // SAFETY: the plan is used between its creation and its destruction, and both buffers hold
    // the batch that it is for.
    let spectrum = unsafe {
        let plan = created(|new| hipfftPlan1d(new, LENGTH as i32, HIPFFT_C2C, BATCH as i32))?;
        hipfftExecC2C(plan, from.address, to.address, HIPFFT_FORWARD)?;
        let spectrum = to.read(F32)?;
        hipfftDestroy(plan)?;
        spectrum
    };
    [from, to].into_iter().try_for_each(Buffer::free)?;
    numbers::check(&spectrum, 1, |index| expected(&signal, index))
}

fn expected(signal: &Numbers, index: usize) -> Expected {
    let (transform, frequency) = (index / 2 / LENGTH, index / 2 % LENGTH);
    let terms = (0..LENGTH).flat_map(|time| {
        let at = 2 * (transform * LENGTH + time);
        let (real, imaginary) = (signal.at(at), signal.at(at + 1));
        let (sin, cos) = (-TAU * (frequency * time) as f64 / LENGTH as f64).sin_cos();
        match index % 2 {
            0 => [real * cos, -imaginary * sin],
            _ => [real * sin, imaginary * cos],
        }
    });
    Expected::sum(F32, terms)
}
