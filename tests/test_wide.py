"""Whole real stacks, each packed with one command, installed and used."""

import json

import pytest

from support import wheels, wide
from support.commands import ROOT, check
from support.hip import FEATURES, hip_program
from support.inputs import put

pytestmark = pytest.mark.wide

DEBIAN = ["rocm6", "rocm7"]
PROGRAM = ROOT / "tests/sources/calls_rocblas.hip"
TRUE_WARNINGS = {
    # Debian ships no MIOpen data for gfx1100, or none at all, and one GPU's transform kernels.
    "untuned",
    "missing-kernel-file",
    "missing-extra",
    # A few CMake packages name files that their own distribution lacks.
    "missing-devel-file",
    "build-path",
    # The cache of rocm6's comgr.
    "defective-library",
    # conda-forge has no math libraries.
    "no-libraries",
}


@pytest.fixture(scope="module")
def stack(request, packed_stack, tmp_path_factory):
    name = request.param
    return wide.Stack.install(name, packed_stack(name) / "dist", tmp_path_factory.mktemp(name))


def on(names):
    return pytest.mark.parametrize("stack", names, indirect=True)


@pytest.mark.parametrize("name", wide.FLAGS)
def test_a_stack_builds_with_few_warnings_and_none_of_other_softwares_files(packed_stack, name):
    dist = packed_stack(name) / "dist"
    findings = json.loads((packed_stack(name) / "report.json").read_text())["findings"]
    warnings = [finding for finding in findings if finding["severity"] == "warning"]
    assert len(warnings) <= 7
    assert {finding["code"] for finding in warnings} <= TRUE_WARNINGS
    assert len([finding for finding in findings if finding["code"] == "left-out"]) == 1
    check(dist).succeeded()

    devel = wheels.member(wheels.find(dist, "devel"), ".tar")
    for other in (b"/libc.a", b"/include/stdio.h", b"/include/c++/", b"/openssl/", b"/curl/"):
        assert other not in devel
    licenses = [path for path in wheels.names(wheels.find(dist, "core")) if "/licenses/" in path]
    assert any("hip" in path for path in licenses)
    assert not any("rocblas" in path or "libpython" in path for path in licenses)


@on(wide.FLAGS)
def test_every_library_loads_and_every_tool_starts(stack):
    tested = stack.test("--no-gpu").succeeded()
    [load] = [stage for stage in tested.json["stages"] if stage["name"] == "load"]
    others = [each["name"].split("/")[-1] for each in load["checks"] if each["outcome"] != "passed"]
    assert others == (["librccl.so.1"] if stack.name == "rocm6" else [])
    assert "ROCm System Management Interface" in stack.script("rocm-smi", "--help").stdout


@on(DEBIAN)
def test_the_simulated_gpu_computes_the_gemms(stack):
    tested = stack.test("--simulate", "gfx1100").succeeded()
    [compute] = [stage for stage in tested.json["stages"] if stage["name"] == "compute"]
    gemms = [each for each in compute["checks"] if "BLAS" in each["library"]]
    assert len(gemms) > 12
    assert all("match the CPU's" in each["detail"] for each in gemms), gemms


@on(wide.FLAGS)
def test_a_compiled_program_runs_on_the_simulated_gpu(stack, corpus, tmp_path):
    [hip] = stack.environment.site.glob("_rocm_sdk_core/lib/libamdhip64.so.*")
    program = hip_program(tmp_path, corpus, hip)
    simulate = ["rocm-sdk", "run", "--simulate", "gfx1100", "--"]
    assert "Simulated gfx1100" in stack.script(*simulate, program, *FEATURES, "describe").stdout
    # ROCm 6 aborts on a fault. 7.2 returns an error, which the program ignores.
    faulted = stack.script(*simulate, program, "store_past_end", check=False)
    assert faulted.returncode != 0
    assert "outside any allocation" in faulted.stderr


@on(DEBIAN)
def test_rocminfo_lists_the_simulated_gpu(stack):
    rocminfo = stack.environment.root / "bin/rocminfo"
    listed = stack.script("rocm-sdk", "run", "--simulate", "gfx1030", rocminfo).stdout
    assert "amdgcn-amd-amdhsa--gfx1030" in listed


@on(DEBIAN)
def test_only_the_older_comgr_has_a_defective_cache(stack):
    stages = stack.test("--no-gpu").succeeded().json["stages"]
    checks = [each for stage in stages for each in stage["checks"]]
    [probe] = [each["detail"] for each in checks if each["name"] == "comgr's cache"]
    is_reported = any(f["code"] == "defective-library" for s in stages for f in s["findings"])
    assert [is_reported, probe != "it tells bundles apart"] == [stack.name == "rocm6"] * 2


@on(DEBIAN)
def test_hipcc_builds_a_program_that_starts(stack, tmp_path):
    stack.script("hipcc", "--offload-arch=gfx1100", PROGRAM, "-lrocblas", "-o", tmp_path / "a")
    assert stack.run(tmp_path / "a").stdout.startswith("rocBLAS ")
    root = stack.script("rocm-sdk", "path", "--root").stdout
    assert stack.script("hipconfig", "--rocmpath").stdout.strip() == root.strip()


@on(DEBIAN)
def test_cmake_builds_a_program_that_starts(stack, tmp_path):
    root = stack.script("rocm-sdk", "path", "--root").stdout.strip()
    packages = ["hipblas", "hipblaslt", "hipfft", "hiprand", "hipsparse", "miopen", "rocblas"]
    put(tmp_path / "a.cpp", PROGRAM.read_text())
    put(
        tmp_path / "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.21)\nproject(a CXX)\n"
        + "".join(f"find_package({name} REQUIRED)\n" for name in packages)
        + "add_executable(a a.cpp)\ntarget_link_libraries(a roc::rocblas hip::device)\n",
    )
    settings = [f"-DCMAKE_PREFIX_PATH={root}", f"-DCMAKE_CXX_COMPILER={root}/llvm/bin/clang++"]
    stack.run("cmake", "-B", "build", *settings, "-DGPU_TARGETS=gfx1100", cwd=tmp_path)
    stack.run("cmake", "--build", "build", cwd=tmp_path)
    assert stack.run(tmp_path / "build/a").stdout.startswith("rocBLAS ")


@on(wide.FLAGS)
def test_hips_unversioned_name_opens_the_hip_that_is_loaded(stack):
    code = """import ctypes as c, rocm_sdk
[path] = rocm_sdk.find_libraries("amdhip64")
names = [path, path.with_name("libamdhip64.so")]
assert len({c.cast(c.CDLL(str(name)).hipMalloc, c.c_void_p).value for name in names}) == 1"""
    stack.script("python", "-c", code)
