"""Computes `a @ a` with CuPy, and compares with NumPy."""

import cupy
import numpy as np

values = np.random.default_rng(1).integers(-4, 5, (33, 33)).astype("f")
a = cupy.asarray(values)
np.testing.assert_array_equal((a @ a).get(), values @ values)
print("right")
