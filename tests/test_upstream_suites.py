"""Upstream's own test programs, and every GPU's smoke test, computed on the simulator."""

import csv
import os
import re
import shutil
from collections import Counter

import pytest

from support import upstream, wide
from support.commands import ROCWHEEL, ROOT, build
from support.smoke import BACKENDS, smoke

pytestmark = pytest.mark.wide

# Set it to sample other cases.
SEED = int(os.environ.get("ROCWHEEL_TEST_SEED", "1"))
ROCM7_GPUS = "gfx900,gfx906,gfx908,gfx90a,gfx942,gfx1010,gfx1030,gfx1100,gfx1101,gfx1102,gfx1151"
ROCM7_GPUS += ",gfx1200,gfx1201"
MATMULS = [
    "-r f32_r",
    "-r f16_r --transA T --batch_count 3 --beta 2",
    "-r f16_r --transB T --bias_vector --activation_type gelu",
    "-r f16_r --bias_vector --activation_type gelu --use_e",
    "-r bf16_r --transA T --transB T --alpha 2 --beta 1 --activation_type relu",
    "-r bf16_r --c_type f32_r --d_type f32_r --bias_vector --scaleAlpha_vector",
    "-r f64_r --compute_type f64_r --beta 1",
    "-r i8_r --c_type i32_r --d_type i32_r --compute_type i32_r --transA T",
]


@pytest.fixture(scope="module")
def clients():
    return wide.prefix("clients")


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """`installed("GPU [FLAG]")` is ROCm 6's wheels for it. Only the last one is kept."""
    root, stacks = tmp_path_factory.mktemp("upstream"), {}

    def install(gpu):
        if gpu not in stacks:
            stacks.clear()
            shutil.rmtree(root)
            flags = ["--family", *gpu.split(), "--compression", "none", *wide.FLAGS["rocm6"]]
            build(wide.prefix("rocm6"), *flags, out=root / "dist").succeeded()
            stacks[gpu] = wide.Stack.install("rocm6", root / "dist", root / "venv")
        return stacks[gpu]

    return install


@pytest.fixture
def simulate(installed, clients, tmp_path):
    """Runs a program, and gives its output. It fails unless every kernel is computed."""
    lib = clients / "lib/x86_64-linux-gnu"
    variables = {
        "LD_LIBRARY_PATH": f"{lib}:{lib}/openblas-serial",
        "GGML_BACKEND_PATH": str(lib / "ggml/backends0/libggml-hip.so"),
        "OMP_NUM_THREADS": "1",
    }
    # ggml looks for its reference in the current folder.
    (tmp_path / "libggml-cpu.so").symlink_to(lib / "ggml/backends0/libggml-cpu-x64.so")

    def run(gpu, program, *arguments, **options):
        program = next(clients.rglob(program)) if isinstance(program, str) else program
        command = ["run", "--simulate", gpu.split()[0], "--", program, *arguments]
        return installed(gpu).script("rocm-sdk", *command, env=variables, cwd=tmp_path, **options)

    return run


def test_device_mathematics_printf_and_assert(simulate, installed, tmp_path):
    source, program = ROOT / "tests/sources/device_library.hip", tmp_path / "program"
    installed("gfx1100").script("hipcc", "--offload-arch=gfx1100", source, "-o", program)
    lines = simulate("gfx1100", program).stdout.splitlines()
    assert sorted(lines) == ["item 0 of a kernel: 0.25", "item 50 of a kernel: 0.02"]
    failed = simulate("gfx1100", program, "assert", check=False)
    assert failed.returncode != 0
    assert "threadIdx.x <= last" in failed.stderr
    assert "it traps" in failed.stderr


@pytest.mark.parametrize("size", ["-m 65 -n 33 -k 70", "-m 128 -n 200 -k 257"])
@pytest.mark.parametrize("matmul", MATMULS)
def test_hipblaslt_bench_verifies(simulate, matmul, size):
    flags = f"{matmul} {size} --verify --iters 1 --cold_iters 0 --initialization rand_int"
    output = simulate("gfx1100", "hipblaslt-bench", *flags.split()).stdout
    [row] = csv.DictReader(output[output.index("[0]:") :].strip().splitlines())
    # The program exits 0 whatever the error. Only 16-bit results and GELU are rounded.
    assert float(row["norm_error"]) < (1e-3 if "gelu" in matmul else 1e-6)


def test_ggml_passes_small_cases_of_every_operation(simulate):
    listing = simulate("gfx1100", "test-backend-ops", "support", "--output", "csv").stdout
    cases = upstream.ggml_cases(listing, 2, SEED)
    assert len({case.split("(")[0] for case in cases}) > 100
    output = simulate("gfx1100", "test-backend-ops", "-b", "ROCm0", "-o", ",".join(cases)).stdout
    passed = re.search(r"(\d+)/\1 tests passed", output)
    assert int(passed[1]) > 0.9 * len(cases)


@pytest.mark.parametrize(
    ("gpu", "count"),
    [("gfx1100", 30), ("gfx90a", 4), ("gfx1030", 4), ("gfx1100 --compress-kernels", 4)],
)
def test_rocblas_passes_a_sample_of_every_function(simulate, clients, tmp_path, gpu, count):
    everything = next(clients.rglob("rocblas_gtest.data"))
    cases = upstream.slice_rocblas_cases(everything, tmp_path / "cases", count, SEED)
    output = simulate(gpu, "rocblas-test", "--data", tmp_path / "cases").stdout
    assert int(re.search(r"PASSED +\] (\d+) tests", output)[1]) > 0.9 * cases


def test_rocm7_computes_on_every_gpu_that_it_has_kernels_for(tmp_path):
    # One wheel of whole libraries is far quicker to make than thirteen thinned ones.
    flags = ["--family", ROCM7_GPUS, "--split", "device", "--keep-all-targets"]
    flags += ["--compression", "none", "--allow", "no-kernels"]
    build(wide.prefix("rocm7"), *flags, out=tmp_path).succeeded()
    launcher = wide.Stack("rocm7", None).launcher
    report = smoke(*launcher, ROCWHEEL, "check", tmp_path, "--simulate", "--json").succeeded().json
    assert sorted(run["target"] for run in report["simulated"]) == sorted(ROCM7_GPUS.split(","))
    for run in report["simulated"]:
        gpu = run["target"]
        computed = Counter(
            each["library"]
            for each in run["checks"]
            if each["outcome"] == "passed" and "computed" in each["detail"]
        )
        has_hipblaslt = gpu in ("gfx908", "gfx90a") or gpu.startswith(("gfx11", "gfx12"))
        expected = Counter([*BACKENDS, "MIOpen"], rocBLAS=12, hipBLASLt=3 if has_hipblaslt else 0)
        assert (run["outcome"], computed) == ("passed", expected), gpu
        # hipBLASLt supports gfx942, but Debian builds no kernels for it.
        waived = {each["library"] for each in run["checks"] if "waived" in each["detail"]}
        assert waived == ({"hipBLASLt"} if gpu == "gfx942" else set()), gpu
