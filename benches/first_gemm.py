"""Prints the seconds from rocBLAS's handle to its first result. Run it under `rocm-sdk run`."""

import ctypes
import time
from array import array

from interpreter import NO_TRANSPOSE, TO_DEVICE, TO_HOST

SIZE = 32


def main() -> None:
    __import__("rocm_sdk").preload_libraries("amdhip64", "rocblas")
    rocm = ctypes.CDLL(None)
    values = array("f", [1] * SIZE * SIZE)
    host, length = ctypes.c_void_p(values.buffer_info()[0]), ctypes.c_size_t(4 * len(values))
    handle, ones, product = (ctypes.c_void_p() for _ in range(3))
    # HIP compiles its own kernels here, whichever way rocBLAS's are stored.
    for matrix in (ones, product):
        assert rocm.hipMalloc(ctypes.byref(matrix), length) == 0
        assert rocm.hipMemcpy(matrix, host, length, TO_DEVICE) == 0
    one, zero = (ctypes.byref(ctypes.c_float(value)) for value in (1, 0))

    start = time.perf_counter()
    assert rocm.rocblas_create_handle(ctypes.byref(handle)) == 0
    shape, factors = (NO_TRANSPOSE, NO_TRANSPOSE, SIZE, SIZE, SIZE), (one, ones, SIZE, ones, SIZE)
    assert rocm.rocblas_sgemm(handle, *shape, *factors, zero, product, SIZE) == 0
    assert rocm.hipDeviceSynchronize() == 0
    seconds = time.perf_counter() - start

    assert rocm.hipMemcpy(host, product, length, TO_HOST) == 0
    assert set(values) == {SIZE}
    print(seconds)


if __name__ == "__main__":
    main()
