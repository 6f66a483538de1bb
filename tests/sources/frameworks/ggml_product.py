"""Multiplies matrices with the ggml in cyllama's wheel, on the GPU, and compares with NumPy."""

import ctypes
from pathlib import Path

import cyllama
import numpy as np

P, SIZE, INT64 = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int64
F32 = 0


class Parameters(ctypes.Structure):
    _fields_ = (("mem_size", SIZE), ("mem_buffer", P), ("no_alloc", ctypes.c_bool))


[path] = Path(cyllama.__file__).parents[1].glob("*.libs/libggml-hip-*")
ggml = ctypes.CDLL(path)


def call(name, *arguments):
    function = getattr(ggml, f"ggml_{name}")
    function.restype = P
    return P(function(*arguments))


backend = call("backend_cuda_init", 0)
assert backend
# ggml has its own kernel for a few columns, and hands more to hipBLAS.
for columns in 1, 40:
    random = np.random.default_rng(columns)
    left, right = (random.integers(-4, 5, (rows, 64)).astype("f") for rows in (48, columns))
    context = call("init", Parameters(1 << 24, None, True))
    factors = [call("new_tensor_2d", context, F32, INT64(64), INT64(len(x))) for x in (left, right)]
    product, graph = call("mul_mat", context, *factors), call("new_graph", context)
    call("build_forward_expand", graph, product)
    call("backend_alloc_ctx_tensors", context, backend)
    for tensor, values in zip(factors, (left, right), strict=True):
        call("backend_tensor_set", tensor, P(values.ctypes.data), SIZE(0), SIZE(values.nbytes))
    call("backend_graph_compute", backend, graph)
    result = np.full((columns, 48), np.nan, "f")
    call("backend_tensor_get", product, P(result.ctypes.data), SIZE(0), SIZE(result.nbytes))
    np.testing.assert_array_equal(result, right @ left.T)
print("right")
