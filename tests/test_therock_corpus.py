"""Device wheels and the devel root, from Debian's real libraries and a real compiler."""

import re
import shutil
from pathlib import Path

import pytest

from support import kpack, native, wheels
from support.commands import CORE, ROOT, build, check, run
from support.environments import Environment
from support.inputs import put

pytestmark = [pytest.mark.corpus, pytest.mark.toolchain]

LLVM = Path("/usr/lib/llvm-19")
HOST = "_rocm_sdk_libraries"
GPUS = ["gfx1100", "gfx90a"]
HIP_PYTHON = [
    f"{name}==10.0.0.0.1.2" for name in ("hip-python", "rocm-bindings-core", "rocm-bindings-hip")
]
PROGRAM = """
#include <hip/hip_runtime.h>
#include <rocblas/rocblas.h>

__global__ void fill(float *x) { x[threadIdx.x] = sinf(threadIdx.x); }

int main() {
    float *x, alpha = 2;
    rocblas_handle handle;
    if (hipMalloc(&x, 64 * sizeof *x) || rocblas_create_handle(&handle)) return 1;
    fill<<<1, 64>>>(x);
    return rocblas_sscal(handle, 64, &alpha, x, 1);
}
"""


def toolchain(folder):
    """clang, lld and the device libraries, laid out as in ROCm, and what they need besides."""
    llvm, needed = folder / "toolchain/lib/llvm", folder / "needed"
    shutil.copytree(LLVM / "lib/clang/19/include", llvm / "lib/clang/19/include")
    (llvm / "bin").mkdir()
    needed.mkdir()
    for program in ("clang", "lld", "clang-offload-bundler"):
        shutil.copy(LLVM / "bin" / program, llvm / "bin")
        for library in re.findall(r"=> (\S+)", run("ldd", LLVM / "bin" / program).stdout):
            if not (link := needed / Path(library).name).exists():
                link.symlink_to(library)
    for link, target in {"amdclang++": "clang", "ld.lld": "lld", "amdlld": "lld"}.items():
        (llvm / "bin" / link).symlink_to(target)

    conda = ROOT / "build/device-libs"
    if not conda.exists():
        package = ["--channel", "conda-forge", "--no-deps", "rocm-device-libs=6.4.3"]
        run("micromamba", "create", "--yes", "--quiet", "--prefix", conda, *package)
    shutil.copytree(next(conda.rglob("ockl.bc")).parent, llvm / "amdgcn/bitcode")
    (folder / "toolchain/amdgcn").symlink_to("lib/llvm/amdgcn")
    (folder / "toolchain/llvm").symlink_to("lib/llvm")
    # Debian's packages leave it out, and clang takes a folder without it for no HIP at all.
    version = "HIP_VERSION_MAJOR=6\nHIP_VERSION_MINOR=4\nHIP_VERSION_PATCH=0\n"
    put(folder / "toolchain/share/hip/version", version)
    return folder / "toolchain", needed


@pytest.fixture(scope="module")
def whole_dist(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    compilers, needed = toolchain(folder)
    flags = ["--split", "device", "--family", ",".join(GPUS), "--compression", "none"]
    searched = ["--search-path", needed, "--search-path", corpus / "third-party"]
    build(corpus / "prefix", compilers, *flags, *searched, out=folder / "dist").succeeded()
    yield folder / "dist"
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def environment(whole_dist):
    created = Environment.on_corpus_glibc(whole_dist.parent / "venv")
    return created.install(whole_dist, "rocm[libraries,devel,device-gfx1100]", installer="uv")


def simulated(*subject, environment):
    result = check(*subject, "--simulate", "--python", environment.python).succeeded()
    return {each["target"]: each for each in result.json["simulated"]}


def test_a_hip_program_that_calls_rocblas_compiles_and_links(environment, tmp_path):
    root = run(environment.root / "bin/rocm-sdk", "path", "--root").stdout.strip()
    source, program = put(tmp_path / "program.hip", PROGRAM), tmp_path / "program"
    flags = ["--offload-arch=gfx1100", "--hip-link", "-fuse-ld=lld", "-lrocblas", "-v", "-H"]
    compiler = environment.root / "bin/amdclang++"
    log = run(compiler, source, *flags, "-o", program, env={"ROCM_PATH": root}).stderr
    for used in ("amdgcn/bitcode/ockl.bc", "include/rocblas/rocblas.h", "lib/llvm/bin/ld.lld"):
        assert f"{root}/{used}" in log
    assert str(LLVM) not in log
    assert {"librocblas", "libamdhip64"} <= {
        n.split(".")[0] for n in native.dynamic(program, "needed")
    }
    assert b"amdgcn-amd-amdhsa--gfx1100" in program.read_bytes()


def test_amds_bindings_find_the_hip_runtime(environment):
    run("uv", "pip", "install", "--python", environment.python, "--no-deps", *HIP_PYTHON)
    code = (
        "from hip import hip\nstatus, version = hip.hipRuntimeGetVersion()\n"
        "mapped = {line.split()[-1] for line in open('/proc/self/maps') if 'amdhip' in line}\n"
        "print(int(status), version, *mapped)"
    )
    status, version, library = environment.evaluate(code).split()
    assert library.startswith(f"{environment.site / CORE}/lib/libamdhip64.so.")
    assert (status, str(int(version) // 10**7)) == ("0", library.rpartition(".")[2])

    code = "from hip import hip\nprint(hip.hipGetDeviceCount()[1], hip.hipDeviceGetName(99, 0)[1])"
    command = [environment.root / "bin/rocm-sdk", "run", "--simulate", "gfx1100"]
    assert re.match(r"1 .*Simulated gfx1100", run(*command, environment.python, "-c", code).stdout)


def test_device_wheels_pass_the_simulation(whole_dist, environment):
    runs = simulated(whole_dist, environment=environment)
    assert {target: each["outcome"] for target, each in runs.items()} == dict.fromkeys(
        GPUS, "passed"
    )


@pytest.mark.scheduled
def test_a_kpack_split_library_is_sound_but_this_hip_cannot_read_it(
    whole_dist, environment, tmp_path
):
    [rocblas] = (environment.site / HOST).glob("lib/librocblas.so.*")
    library = kpack.split(rocblas, tmp_path / "split")
    # As AMD builds it, it does not know the way to core.
    put(library, library.read_bytes().replace(CORE.encode(), b"x" * len(CORE)))
    runtime = [
        path for path in whole_dist.glob("*.whl") if re.search("core|libraries|gfx1100", path.name)
    ]
    flags = ["--family", "gfx1100", "--compression", "none"]
    build(*runtime, tmp_path / "split", *flags, out=tmp_path / "dist").succeeded()

    assert f"{HOST}/.kpack/blas_lib_gfx1100.kpack" in wheels.names(
        wheels.find(tmp_path / "dist", "device")
    )
    packed = wheels.member(wheels.find(tmp_path / "dist", "libraries"), rocblas.name)
    assert CORE.encode() in packed
    assert b"amdgcn-amd-amdhsa--gfx1100" not in packed
    check(tmp_path / "dist").succeeded()
    result = check(tmp_path / "dist", "--simulate", "--python", environment.python)
    assert any("rocBLAS saxpy" in each["cause"] for each in result.findings(severity="error"))


def test_debians_cmake_files_are_reported(whole_dist):
    findings = check(whole_dist).findings("missing-devel-file", "warning")
    [rocblas] = [each for each in findings if "/rocblas-targets-" in each["file"]]
    assert "x86_64-linux-gnu/librocblas.so" in rocblas["cause"]
