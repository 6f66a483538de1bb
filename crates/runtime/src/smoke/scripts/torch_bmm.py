"""Multiplies ten 2x3 by 3x4 matrices on the GPU with PyTorch, and exits 0 if they are right."""

import sys

sys.path[:] = filter(None, sys.path)  # A `torch` folder here is not the installed one.

import torch  # type: ignore[import-not-found]  # noqa: E402


def batch(rows: int, columns: int) -> list[list[list[float]]]:
    """Small whole numbers, whose products every GPU gets exactly."""
    return [
        [
            [(index + 2 * row + 3 * column) % 7 + 1.0 for column in range(columns)]
            for row in range(rows)
        ]
        for index in range(10)
    ]


left, right = batch(2, 3), batch(3, 4)
expected = [
    [[sum(a[i][k] * b[k][j] for k in range(3)) for j in range(4)] for i in range(2)]
    for a, b in zip(left, right, strict=True)
]
product = torch.full((10, 2, 4), float("nan"), device="cuda")
torch.bmm(torch.tensor(left, device="cuda"), torch.tensor(right, device="cuda"), out=product)
if product.tolist() != expected:
    sys.exit("error: torch.bmm gave wrong numbers")
