//! How hard the default build compresses. The benchmark's floor includes this file, and
//! docs/performance.md has the measurements behind it.

/// libdeflate's level for a file.
pub fn by_size(size: u64) -> i32 {
    match size >> 20 {
        // Tensile kernels and host code: level 1 would cost 7% in size.
        ..256 => 3,
        // A fat binary that is thinned to one family: level 1 costs it only 2%, and saves 30% of the time.
        256..512 => 1,
        // A fat binary for many GPUs is most of its wheel, so 3% of it is worth the time.
        512.. => 4,
    }
}
