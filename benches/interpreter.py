"""Times rocBLAS's sgemm on the simulator, beside an older simulator, and prints a Markdown table.

Run it with the Python of an environment that has the corpus's gfx110X-dgpu wheels.
"""

import argparse
import ctypes
import json
import os
import random
import statistics
import subprocess
import sys
import time
from array import array
from pathlib import Path

NO_TRANSPOSE, TO_DEVICE, TO_HOST, BLOCKING_SYNC = 111, 1, 2, 4
SIZE, LARGE = 384, 1024


def measure(simulator: str, size: int, cores: int, repeat: int) -> None:
    """Prints the median wall and CPU seconds of a product. Each process can start one simulator."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    library = ctypes.CDLL(simulator, ctypes.RTLD_GLOBAL)
    library.rocwheel_simulator_take_events.restype = ctypes.c_char_p
    assert library.rocwheel_simulator_start(b"gfx1100") == 0
    __import__("rocm_sdk").preload_libraries("amdhip64", "rocblas")
    rocm = ctypes.CDLL(None)
    # HIP then sleeps until the kernel ends, and does not poll. The baseline refuses this.
    rocm.hipSetDeviceFlags(BLOCKING_SYNC)

    rng = random.Random(1)
    a, b, c = (array("f", rng.choices(range(-3, 4), k=size * size)) for _ in range(3))
    length = ctypes.c_size_t(4 * size * size)
    handle, *matrices = (ctypes.c_void_p() for _ in range(4))
    for matrix, values in zip(matrices, (a, b, c), strict=True):
        assert rocm.hipMalloc(ctypes.byref(matrix), length) == 0
        assert rocm.hipMemcpy(matrix, values.tobytes(), length, TO_DEVICE) == 0
    assert rocm.rocblas_create_handle(ctypes.byref(handle)) == 0
    one, zero = (ctypes.byref(ctypes.c_float(value)) for value in (1, 0))

    def multiply(depth: int) -> tuple[float, float]:
        wall, cpu = time.perf_counter(), time.process_time()
        shape = (NO_TRANSPOSE, NO_TRANSPOSE, size, size, depth)
        factors = (one, matrices[0], size, matrices[1], size)
        assert rocm.rocblas_sgemm(handle, *shape, *factors, zero, matrices[2], size) == 0
        assert rocm.hipDeviceSynchronize() == 0
        return time.perf_counter() - wall, time.process_time() - cpu

    # A thin product loads rocBLAS's files.
    multiply(1)
    library.rocwheel_simulator_take_events()
    times = [multiply(size) for _ in range(repeat)]
    events = json.loads(library.rocwheel_simulator_take_events())
    launches = [event for event in events if event["event"] == "launch"]
    assert {launch["level"] for launch in launches} == {"computed"}, launches

    assert rocm.hipMemcpy(ctypes.c_void_p(c.buffer_info()[0]), matrices[2], length, TO_HOST) == 0
    for row, column in enumerate(rng.sample(range(size), size)):
        pairs = zip(a[row::size], b[column * size : (column + 1) * size], strict=True)
        assert c[column * size + row] == sum(x * y for x, y in pairs)
    medians = [statistics.median(each) for each in zip(*times, strict=True)]
    print(json.dumps([*medians, launches[0]["kernel"]]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("simulator", type=Path, help="librocwheel_simulator.so")
    parser.add_argument("--baseline", type=Path, required=True, help="an older one")
    options = parser.parse_args()
    rows = [
        ("Baseline", options.baseline, SIZE, 1, 3),
        ("One core", options.simulator, SIZE, 1, 21),
        ("Two cores", options.simulator, SIZE, 2, 21),
        ("Two cores", options.simulator, LARGE, 2, 3),
    ]
    print("| sgemm | Size | Wall | CPU | GFLOP/s |\n|---|--:|--:|--:|--:|")
    results = []
    for name, simulator, size, cores, repeat in rows:
        call = f"measure({str(simulator.resolve())!r}, {size}, {cores}, {repeat})"
        command = [sys.executable, "-B", "-c", f"from interpreter import measure; {call}"]
        wall, cpu, kernel = json.loads(subprocess.check_output(command, cwd=Path(__file__).parent))
        print(f"| {name} | {size} | {wall:.3f} s | {cpu:.3f} s | {2e-9 * size**3 / wall:.2f} |")
        results.append((wall, cpu, kernel))
    old, one, two, _ = results
    assert old[2] == one[2], "the two simulators ran different kernels"
    print(
        f"\nOne core: {old[0] / one[0]:.0f} times the baseline; {old[1] / one[1]:.0f} by CPU time"
    )
    print(f"Two cores: {one[0] / two[0]:.2f} times one")


if __name__ == "__main__":
    main()
