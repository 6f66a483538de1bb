//! RCCL, whose names are NCCL's.

use super::*;

constants! {
    ncclFloat32 = 7;
    ncclScalarHostImmediate = 1;
}

functions! {
    ncclCommInitAll(communicators: *mut Opaque, count: i32, devices: *const i32);
    ncclCommDestroy(communicator: Opaque);
    ncclRedOpCreatePreMulSum(
        operation: *mut i32, scalar: *const c_void, element: i32, residence: i32,
        communicator: Opaque
    );
    ncclRedOpDestroy(operation: i32, communicator: Opaque);
    ncclAllReduce(
        from: Opaque, to: Opaque, count: usize, element: i32, operation: i32,
        communicator: Opaque, stream: Opaque
    );
}
