//! How hard the default build compresses. The benchmark's floor includes this file, and
//! docs/performance.md has the measurements behind it.

/// libdeflate's level for a file.
pub fn by_size(size: u64) -> i32 {
    match size >> 20 {
        // Mostly Tensile's kernels, for which level 2 is no quicker.
        ..24 => 3,
        // Mostly host code: level 3 gains 1% for a fifth more time, and level 1 would cost 4%.
        24..256 => 2,
        // A fat binary that is thinned to one family: level 1 costs it only 2%, and saves 30% of the time.
        256..512 => 1,
        // A fat binary for many GPUs is most of its wheel, so 4% of it is worth the time.
        512.. => 6,
    }
}
