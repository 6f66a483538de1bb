"""After PyTorch's preload, has Triton compile and launch a kernel, and compares with NumPy."""

import ctypes
import importlib

import numpy as np

import rocm_sdk

rocm_sdk.initialize_process(preload_shortnames=["amd_comgr", "amdhip64", "hiprtc", "hipblaslt"])
triton = importlib.import_module("triton")
tl = importlib.import_module("triton.language")
amd = importlib.import_module("triton.backends.amd.driver")
hip = ctypes.CDLL(None)
HOST_TO_DEVICE, DEVICE_TO_HOST = 1, 2


class Driver(amd.HIPDriver):
    """Triton's own asks torch for the device and the stream."""

    def __init__(self):
        self.utils, self.launcher_cls = amd.HIPUtils(), amd.HIPLauncher
        self.get_current_device, self.get_current_stream = lambda: 0, lambda _: 0


class Tensor:
    dtype = tl.float32

    def __init__(self, values):
        self.values, self.address = values, ctypes.c_void_p()
        self.size = ctypes.c_size_t(values.nbytes)
        assert hip.hipMalloc(ctypes.byref(self.address), self.size) == 0
        assert hip.hipMemcpy(self.address, values.ctypes, self.size, HOST_TO_DEVICE) == 0

    def data_ptr(self):
        return self.address.value

    def get(self):
        result = np.empty_like(self.values)
        assert hip.hipMemcpy(result.ctypes, self.address, self.size, DEVICE_TO_HOST) == 0
        return result


@triton.jit
def softmax(rows, out, length, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    places = tl.program_id(0) * length + columns
    row = tl.load(rows + places, mask=columns < length, other=-float("inf"))
    weights = tl.exp(row - tl.max(row, axis=0))
    tl.store(out + places, weights / tl.sum(weights, axis=0), mask=columns < length)


triton.runtime.driver.set_active(Driver())
values = np.random.default_rng(1).normal(size=(5, 200)).astype("f")
out = Tensor(np.full_like(values, np.nan))
softmax[(len(values),)](Tensor(values), out, 200, BLOCK=256)
expected = np.exp(values) / np.exp(values).sum(axis=1, keepdims=True)
np.testing.assert_allclose(out.get(), expected, rtol=1e-5)
print("right")
