//! RCCL: an all-reduce on one rank. A plain sum would be only a copy, so this one scales its input.

use std::ptr::null_mut;

use super::api::*;
use super::device::{ALPHA, Buffer};
use super::numbers::{self, Expected, Numbers};
use super::reply::Result;
use crate::smoke::cases::Element::F32;
use crate::smoke::protocol::Verified;

const LENGTH: usize = 1001;

#[rustfmt::skip]
pub fn all_reduce() -> Result<Verified> {
    let input = Numbers::random(F32, LENGTH, 1);
    let (from, to) = (Buffer::holding(&input)?, Buffer::holding(&Numbers::nans(F32, LENGTH))?);
    // SAFETY: the communicator and the operation are used between their creation and their
    // destruction, and each buffer holds `LENGTH` floats.
    let sums = unsafe {
        let communicator = created(|new| ncclCommInitAll(new, 1, &0))?;
        let mut scaled_sum = 0;
        ncclRedOpCreatePreMulSum(
            &mut scaled_sum, untyped(&ALPHA), ncclFloat32, ncclScalarHostImmediate, communicator,
        )?;
        ncclAllReduce(
            from.address, to.address, LENGTH, ncclFloat32, scaled_sum, communicator, null_mut(),
        )?;
        let sums = to.read(F32)?;
        ncclRedOpDestroy(scaled_sum, communicator)?;
        ncclCommDestroy(communicator)?;
        sums
    };
    [from, to].into_iter().try_for_each(Buffer::free)?;
    numbers::check(&sums, 1, |index| Expected::exactly(f64::from(ALPHA) * input.at(index)))
}
