"""Runs a MatMul with onnxruntime, which may not use the CPU, and compares with NumPy."""

import numpy as np
import onnxruntime


def message(*fields):
    """Protobuf, for numbers and lengths below 128."""
    encoded = b""
    for number, value in fields:
        if isinstance(value, int):
            encoded += bytes([number << 3, value])
        else:
            encoded += bytes([number << 3 | 2, len(value)]) + value
    return encoded


def floats(name):
    return message((1, name), (2, message((1, message((1, 1))))))


node = message((1, b"a"), (1, b"b"), (2, b"c"), (4, b"MatMul"))
graph = message((1, node), (2, b"g"), (11, floats(b"a")), (11, floats(b"b")), (12, floats(b"c")))
model = message((1, 8), (7, graph), (8, message((2, 13))))

options = onnxruntime.SessionOptions()
options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
session = onnxruntime.InferenceSession(model, options, providers=["ROCMExecutionProvider"])
assert session.get_providers()[0] == "ROCMExecutionProvider"
a, b = np.random.default_rng(1).integers(-4, 5, (2, 33, 33)).astype("f")
[product] = session.run(None, {"a": a, "b": b})
np.testing.assert_array_equal(product, a @ b)
print("right")
