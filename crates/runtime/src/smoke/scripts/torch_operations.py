"""Runs the operation that its argument names on the GPU with PyTorch, and exits 0 if it is right.

The right answers are worked out here, since torch's own CPU code is not above suspicion.
"""

import sys

sys.path[:] = filter(None, sys.path)  # A `torch` folder here is not the installed one.

import math  # noqa: E402
from collections.abc import Iterable, Iterator  # noqa: E402
from typing import Any  # noqa: E402

import torch  # type: ignore[import-not-found]  # noqa: E402

Matrix = list[list[float]]


def matrix(rows: int, columns: int, seed: int, scale: float = 1.0) -> Matrix:
    """Small whole numbers, times a power of two, which every type holds exactly."""
    return [
        [
            ((seed + 2 * row + 3 * column + row * column) % 7 - 3) * scale
            for column in range(columns)
        ]
        for row in range(rows)
    ]


def dot(left: Iterable[float], right: Iterable[float]) -> float:
    return sum(a * b for a, b in zip(left, right, strict=True))


def product(left: Matrix, right: Matrix) -> Matrix:
    return [[dot(row, column) for column in zip(*right, strict=True)] for row in left]


def flattened(values: Any) -> Iterator[float]:
    for value in values:
        yield from flattened(value) if isinstance(value, list) else [value]


def compare(operation: str, result: Any, expected: Any, tolerance: float) -> None:
    actual, wanted = list(flattened(result.tolist())), list(flattened(expected))
    pairs = zip(actual, wanted, strict=False)
    if len(actual) != len(wanted) or not all(abs(a - b) <= tolerance for a, b in pairs):
        sys.exit(f"error: {operation} gave wrong numbers")


def bmm(operation: str = "torch.bmm") -> None:
    left = [matrix(2, 3, seed) for seed in range(10)]
    right = [matrix(3, 4, seed + 1) for seed in range(10)]
    result = torch.full((10, 2, 4), float("nan"), device="cuda")
    torch.bmm(torch.tensor(left, device="cuda"), torch.tensor(right, device="cuda"), out=result)
    compare(operation, result, list(map(product, left, right)), tolerance=0)


def conv2d() -> None:
    image = [matrix(8, 8, channel) for channel in range(3)]
    filters = [[matrix(3, 3, 3 * output + channel) for channel in range(3)] for output in range(4)]

    def window(top: int, left: int) -> Iterator[float]:
        return flattened([[row[left : left + 3] for row in own[top : top + 3]] for own in image])

    expected = [
        dot(window(top, left), flattened(weights))
        for weights in filters
        for top in range(6)
        for left in range(6)
    ]
    tensors = torch.tensor([image], device="cuda"), torch.tensor(filters, device="cuda")
    # Winograd's algorithm rounds, even here.
    compare("conv2d", torch.nn.functional.conv2d(*tensors), expected, tolerance=0.01)


def attention() -> None:
    """In half precision and with a usual head size, which is when torch takes its fused kernels."""
    length, head_size = 16, 64
    query, key, value = (matrix(length, head_size, seed, 0.5) for seed in range(3))
    scores = [[math.exp(dot(row, other) / math.sqrt(head_size)) for other in key] for row in query]
    expected = product([[score / sum(row) for score in row] for row in scores], value)
    tensors = [
        torch.tensor([[each]], device="cuda", dtype=torch.float16) for each in (query, key, value)
    ]
    result = torch.nn.functional.scaled_dot_product_attention(*tensors)
    # A fused kernel that fails to launch leaves its error to the next operation.
    bmm("the operation after attention")
    compare("attention", result, expected, tolerance=0.02)


{"bmm": bmm, "conv2d": conv2d, "attention": attention}[sys.argv[1]]()
