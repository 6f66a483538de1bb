//! How bundles are compressed with zstd. The benchmark's floor includes this file.

use std::io::{self, Write};

use zstd::zstd_safe::CParameter::{LdmBucketSizeLog, LdmHashRateLog};

/// The long matches make most of the gain. Clang's level 3 adds 1% to it, and 40% to the time.
const LEVEL: i32 = 2;
const MIN_WINDOW: u64 = 32 << 20;
/// The most that zstd's decoder keeps of what it has decoded. Clang uses all of it.
pub const MAX_WINDOW: u64 = 128 << 20;

/// One GPU's code resembles the next one's, so matches are sought at least one entry back.
pub fn window(largest_entry: u64) -> u64 {
    (largest_entry.clamp(MIN_WINDOW, MAX_WINDOW)).next_power_of_two()
}

/// For exactly `size` bytes.
pub fn zstd<W: Write>(output: W, size: u64, window: u64) -> io::Result<zstd::Encoder<'static, W>> {
    let mut encoder = zstd::Encoder::new(output, LEVEL)?;
    encoder.set_pledged_src_size(Some(size))?;
    encoder.include_checksum(true)?;
    encoder.long_distance_matching(true)?;
    // Fewer starting points and candidates than zstd's own cost 2% in size, and save 30% in time.
    encoder.set_parameter(LdmHashRateLog(8))?;
    encoder.set_parameter(LdmBucketSizeLog(1))?;
    encoder.window_log(window.ilog2())?;
    Ok(encoder)
}
