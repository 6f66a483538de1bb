"""Whole real stacks, each packed with one command, installed and used."""

import json
import re
from collections import Counter

import pytest

from support import kernels, wheels, wide
from support.commands import ROOT, check
from support.environments import replaced
from support.hip import FEATURES, hip_program
from support.inputs import put
from support.remedies import follow
from support.smoke import BACKENDS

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
    # The cache of rocm6's comgr, and MIOpen without its assembly kernels.
    "defective-library",
    # conda-forge has no math libraries.
    "no-libraries",
}
PRODUCTS = r"v_(?:dual_)?fma"
# For each one's first case: the library that holds a kernel, that kernel, and what is taken out.
MACHINE_CODE = {
    "rocBLAS": ("rocblas", "Cijk", PRODUCTS),
    "hipBLASLt": ("hipblaslt", "Cijk", PRODUCTS),
    "hipBLAS": ("rocblas", "Cijk", PRODUCTS),
    "hipRAND": ("rocrand", "kernel_wrapper|trampoline_kernel", "v_xor"),
    "hipSOLVER": ("rocsolver", "getf2_small_kernel", PRODUCTS),
    "hipSPARSE": ("rocsparse", "csrmvn", r"v_(?:dual_)?(?:fma|mul_f32)"),
}
# These two hold their kernels as text.
SOURCE_CODE = {
    "hipFFT": ("rocfft", "fft_rtc", b"0.95105651", b"0.94105651"),
    "MIOpen": ("MIOpen", "naive_conv", b"value += cast_to<src", b"value -= cast_to<src"),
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
    assert len(warnings) <= 8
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


@pytest.fixture(scope="module")
def simulated(stack):
    return stack.test("--simulate", "gfx1100", "--full").succeeded()


@on(DEBIAN)
def test_the_simulated_gpu_computes_every_librarys_cases(stack, simulated):
    computed = Counter(
        each["library"]
        for each in simulated.computed()
        if re.fullmatch(r"simulated, computed: \d+ results match the CPU's", each["detail"])
    )
    skipped = {each["library"]: each["detail"] for each in simulated.computed(outcome="skipped")}
    expected = Counter([*BACKENDS, "hipcc"], rocBLAS=16, hipBLASLt=7)
    only_loaded = {"amd_smi", "rocm_smi64", "roctx64"}
    if stack.name == "rocm7":
        assert (computed, skipped) == (expected + Counter(["MIOpen"]), {})
    else:
        assert (computed, set(skipped)) == (expected, {"MIOpen", "RCCL"})
        assert skipped["MIOpen"].startswith("it lacks its compiler")
        only_loaded.add("miopen")
    assert set(simulated.json["only_loaded"]) == only_loaded


@on(DEBIAN)
def test_one_damaged_kernel_of_each_library_fails_its_case(stack, simulated, tmp_path):
    [lib] = stack.environment.site.glob("_rocm_sdk_libraries*/lib")
    damage, expected = {}, {}
    for library, (stem, name, instructions) in MACHINE_CODE.items():
        launches = simulated.computed(library)[0]["simulated"]["launches"]
        launch = next(each for each in launches if re.search(name, each["kernel"]))
        path = stack.environment.site / launch["code_object"]
        # HIP unpacks a compressed bundle in memory, so its file is not known.
        path = path if path.is_file() else next(lib.glob(f"lib{stem}.so.*"))
        damage[path] = kernels.without(instructions, launch["kernel"], path.read_bytes(), tmp_path)
        assert damage[path], library
        expected[library] = (stem, name)
    for library, (stem, name, right, wrong) in SOURCE_CODE.items():
        if simulated.computed(library):
            [path] = lib.glob(f"lib{stem}.so.*")
            damage[path] = path.read_bytes().replace(right, wrong)
            expected[library] = (stem, name)
    with replaced(damage):
        result = stack.test("--simulate", "gfx1100")

    findings = [each for each in result.stage("compute")["findings"] if each["severity"] == "error"]
    assert (result.code, {each["code"] for each in findings}) == (1, {"wrong-result"})
    assert {each["cause"].split()[0] for each in findings} == set(expected)
    for finding in findings:
        stem, name = expected[finding["cause"].split()[0]]
        assert f"/lib{stem}.so" in finding["file"]
        assert re.search(f"; it ran .*({name})", finding["cause"]), finding["cause"]


@on(["rocm7"])
def test_miopen_fails_without_the_variables_that_its_wheel_records(stack):
    variables = {"MIOPEN_DEBUG_CONV_WINOGRAD": "1", "MIOPEN_DEBUG_GCN_ASM_KERNELS": "1"}
    assert stack.script("rocm-sdk", "run", "printenv", *variables).stdout == "0\n0\n"
    finding = stack.test("--simulate", "gfx1100", **variables).first("defective-library")
    assert "Failed to load kernel source: Conv_Winograd" in finding["cause"]
    stack.test("--simulate", "gfx1100", **follow(finding["remedy"], **variables)).succeeded()


@on(["rocm6"])
def test_a_real_rccl_computes_once_it_is_lent_this_hip(stack, tmp_path):
    """This RCCL is built for HIP 5, whose calls HIP 6 still answers. It is no sound install."""
    [hip] = stack.environment.site.glob("_rocm_sdk_core/lib/libamdhip64.so.*")
    (tmp_path / "libamdhip64.so.5").symlink_to(hip)
    [check] = stack.test("--simulate", "gfx1100", LD_LIBRARY_PATH=tmp_path).computed("RCCL")
    assert check["detail"] == "simulated, computed: 1001 results match the CPU's"

    [rccl] = stack.environment.site.glob("_rocm_sdk_libraries*/lib/librccl.so.*")
    [kernel] = [launch["kernel"] for launch in check["simulated"]["launches"]]
    with replaced({rccl: kernels.without("s_swappc", kernel, rccl.read_bytes(), tmp_path)}):
        result = stack.test("--simulate", "gfx1100", LD_LIBRARY_PATH=tmp_path)
    assert "; it ran ncclKernel" in result.computed("RCCL", "failed")[0]["detail"]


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
    defects = [f for s in stages for f in s["findings"] if f["code"] == "defective-library"]
    is_reported = any("comgr" in defect["file"] for defect in defects)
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
