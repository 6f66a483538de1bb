"""The smoke test puts every math library to work, and says which it did not."""

import shutil

import pytest

import devel
import make_sdk
from support import wheels
from support.commands import build
from support.environments import Environment
from support.inputs import put
from support.smoke import BACKENDS, installed

NEEDS_NO_COMPILER = {"hipBLAS", "hipRAND", "hipSOLVER", "hipSPARSE", "RCCL"}
SAMPLE = {"rocBLAS", "hipBLASLt", "MIOpen", "hiprtc"}
KERNELS = {**BACKENDS, "RCCL": ("rccl", "ncclAllReduce")}


@pytest.fixture(scope="module")
def whole_sdk(sample_sdk, tmp_path_factory):
    sdk = shutil.copytree(sample_sdk, tmp_path_factory.mktemp("whole") / "sdk", symlinks=True)
    make_sdk.compile_library(sdk / "lib", "roctx64", "4.1", put(sdk.parent / "x.c", "int x;"))
    return devel.add_to(make_sdk.add_hipcc(make_sdk.add_more_libraries(sdk)))


@pytest.fixture(scope="module")
def whole(whole_sdk):
    dist = whole_sdk.parent / "dist"
    build(whole_sdk, "--family", "gfx110X-dgpu", out=dist).succeeded()
    environment = Environment.create(whole_sdk.parent / "venv")
    return environment.install(dist, "rocm[libraries,devel]", installer="uv")


@pytest.fixture
def copy(whole_sdk, tmp_path):
    return shutil.copytree(whole_sdk, tmp_path / "sdk", symlinks=True)


def later(*values):
    """Parameters that are left to the scheduled run, since each `--full` takes seconds."""
    return pytest.param(*values, marks=pytest.mark.scheduled)


def libraries(result, outcome="passed"):
    return {check["library"] for check in result.computed(outcome=outcome)}


def test_the_default_run_counts_its_skip_and_names_what_it_only_loaded(whole, machine):
    result = machine.test(whole).succeeded()
    assert libraries(result) == SAMPLE | NEEDS_NO_COMPILER
    assert result.json["only_loaded"] == ["hipfft", "rocfft", "roctx64"]
    screen = [line.strip() for line in machine.screen(whole)]
    start = screen.index("rocBLAS    12 passed") - 1
    assert screen[start : start + 8] == [
        "Compute  passed   23 of 24 checks passed on stand-in 0 (gfx1100); 1 skipped",
        "rocBLAS    12 passed",
        "hipBLASLt  3 passed",
        "hipBLAS, hipRAND, hipSOLVER, hipSPARSE, RCCL, MIOpen: each 1 passed",
        "hipFFT     skipped: it compiles its kernel first, so it waits for --full",
        "hiprtc     2 passed",
        "Only loaded: hipfft, rocfft, roctx64",
        "PyTorch  skipped  it is not installed",
    ]


def test_the_full_run_adds_the_fft_and_a_program_and_leaves_no_file(whole, machine, tmp_path):
    temporary = tmp_path / "a folder's $name"
    temporary.mkdir()
    result = machine.test(whole, "--full", TMPDIR=temporary).succeeded()
    assert libraries(result) == SAMPLE | NEEDS_NO_COMPILER | {"hipFFT", "hipcc"}
    assert (libraries(result, "skipped"), result.json["only_loaded"]) == (set(), ["roctx64"])
    assert not list(temporary.iterdir())


def test_without_a_gpu_every_library_is_only_loaded(whole, machine):
    assert len(machine.test(whole, "--no-gpu").succeeded().json["only_loaded"]) == 17
    assert machine.test(whole, "--list").succeeded().json["only_loaded"] == []


@pytest.mark.parametrize(
    ("kind", "code"),
    [
        ("wrong", "wrong-result"),
        later("nothing", "wrong-result"),
        later("half", "wrong-result"),
        later("error", "call-failed"),
        later("segfault", "crash"),
    ],
)
def test_a_bad_kernel_fails_its_case_and_its_library_is_named(whole, machine, kind, code):
    faults = ",".join(f"{kind}:{function}" for _, function in KERNELS.values())
    result = machine.test(whole, "--full", SAMPLE_FAULTS=faults)
    result.first(code)
    assert libraries(result, "failed") == {*KERNELS, "rocBLAS"}
    blamed = {each["cause"].split()[0]: each["file"] for each in result.findings(code)}
    for library, (backend, _) in KERNELS.items():
        assert f"/lib{backend}.so" in blamed[library]
    assert {"MIOpen", "hiprtc", "hipcc"} <= libraries(result)


def test_failures_are_the_rows_that_fit_the_screen(whole, machine):
    faults = ",".join(f"abort:{KERNELS[name][1]}" for name in ("hipRAND", "hipSPARSE", "RCCL"))
    gpus = ",".join(["gfx1100", "gfx1101", *["gfx942"] * 6])
    screen = machine.screen(whole, SAMPLE_GPUS=gpus, SAMPLE_FAULTS=faults)
    assert len(screen) <= 24
    assert [line.split()[0] for line in screen if "FAILED" in line] == [
        "hipRAND",
        "hipSPARSE",
        "RCCL",
    ]
    assert any("Only loaded: hipfft" in line for line in screen)


def test_one_process_serves_every_library(whole, machine, tmp_path):
    log = tmp_path / "processes"
    source = """#include <stdio.h>
        #include <stdlib.h>
        #include <unistd.h>
        __attribute__((visibility("default"))) int hipMalloc(void **address, size_t size) {
            FILE *log = fopen(getenv("LOG"), "a");
            fprintf(log, "%d\\n", getpid());
            *address = malloc(size);
            return fclose(log);
        }"""
    spy = make_sdk.compile_library(tmp_path, "spy", "1", put(tmp_path / "spy.c", source))
    assert len(machine.test(whole, LD_PRELOAD=spy, LOG=log).computed()) == 23
    assert len(set(log.read_text().split())) == 1


def test_rccl_stays_on_loopback_whatever_cluster_the_variables_describe(whole, machine):
    result = machine.test(whole, NCCL_SOCKET_IFNAME="none0", NCCL_COMM_ID="localhost:1")
    assert result.computed("RCCL")


def test_rccl_that_the_system_stops_from_starting_only_warns(whole, machine):
    result = machine.test(whole, SAMPLE_FAULTS="error:ncclCommInitAll")
    assert "do not need RCCL" in result.only("call-failed", "warning")["remedy"]
    assert "RCCL" in libraries(result, "skipped")


def test_rccl_that_does_not_start_on_wsl_is_skipped(whole, machine):
    machine.test(whole, SAMPLE_FAULTS="abort:ncclCommInitAll").first("crash")
    machine.write("proc/sys/kernel/osrelease", "6.6.87-microsoft-standard-WSL2\n")
    result = machine.test(whole, SAMPLE_FAULTS="abort:ncclCommInitAll").succeeded()
    assert "RCCL" in libraries(result, "skipped")


def test_a_program_is_built_with_no_math_library(whole, machine, tmp_path):
    environment = Environment.create(tmp_path / "venv")
    environment.install(whole.root.parent / "dist", "rocm[devel]", installer="uv")
    result = machine.test(environment, "--full").succeeded()
    assert libraries(result, "passed") == {"hiprtc", "hipcc"}
    assert "computed right answers" in result.json["verdict"]


@pytest.mark.parametrize(
    ("fault", "code", "cause", "remedy"),
    [
        ("error:hipcc", "compile-failed", "hipcc exited with code 1, saying: fatal", "install g++"),
        later("segfault:hipcc", "compile-failed", "hipcc crashed with SIGSEGV", "whoever built"),
        later("half:hipcc", "cannot-load", "the program could not start", "Set TMPDIR"),
        later("abort:program", "crash", "the program crashed with SIGABRT", "whoever built"),
        ("wrong:program", "wrong-result", "number 99 is 9802, not 9801", "Do not trust"),
        later("half:program", "wrong-result", "50 of 100 results are unwritten", "Do not trust"),
    ],
)
def test_a_program_that_does_not_build_or_run_fails(whole, machine, fault, code, cause, remedy):
    finding = machine.test(whole, "--full", SAMPLE_FAULTS=fault).only(code)
    assert cause in finding["cause"]
    assert remedy in finding["remedy"]


def test_no_program_is_built_without_the_devel_wheel(sample_environment, machine):
    [skipped] = machine.test(sample_environment, "--full").succeeded().computed(outcome="skipped")
    assert (skipped["library"], skipped["detail"]) == ("hipcc", "the devel wheel is not installed")


def test_the_fft_does_not_wait_where_it_is_all_there_is(copy, machine):
    kept = ("libamd", "libhsa", "libhiprtc", "libhipfft", "librocfft")
    for path in [*(copy / "lib").iterdir(), copy / "share/miopen"]:
        if not path.name.startswith(kept):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    environment = installed(copy)
    assert libraries(machine.test(environment).succeeded()) == {"hipFFT", "hiprtc"}
    machine.test(environment, SAMPLE_FAULTS="wrong:rocfft_execute").first("wrong-result")


def remove(sdk, pattern):
    paths = list(sdk.glob(f"lib/{pattern}"))
    assert paths
    for path in paths:
        path.unlink()


def test_waived_kernels_are_skips_on_their_gpu_only(copy, machine):
    remove(copy, "hipblaslt/library/*gfx1100*")
    environment = installed(copy, "--allow", "no-kernels")
    result = machine.test(environment).succeeded()
    reasons = [check["detail"] for check in result.computed("hipBLASLt", "skipped")]
    assert [reason.split(":")[0] for reason in reasons] == ["the build waived no-kernels"] * 3
    assert {each["waived"] for each in result.stage("compute")["findings"]} == {True}
    assert "hipblaslt" in result.json["only_loaded"]

    faults = "error:hipblasLtMatmul,error:rocblas_saxpy"
    result = machine.test(environment, SAMPLE_GPUS="gfx1100,gfx1101", SAMPLE_FAULTS=faults)
    failed = {(each["library"], each["device"]) for each in result.computed(outcome="failed")}
    assert failed == {("rocBLAS", 0), ("rocBLAS", 1), ("hipBLASLt", 1)}


def test_a_waived_kernel_file_excuses_its_callers_but_no_wrong_number(copy, machine):
    remove(copy, "rocblas/library/*SS*gfx1100.co")
    environment = installed(copy, "--allow", "missing-kernel-file")
    result = machine.test(environment).succeeded()
    assert libraries(result, "skipped") == {"rocBLAS", "hipBLAS", "hipFFT"}
    assert any("7 passed; 5 skipped: the build" in line for line in machine.screen(environment))
    machine.test(environment, SAMPLE_FAULTS="wrong:rocblas_dgemm").first("wrong-result")
    crashes = machine.test(environment, SAMPLE_FAULTS="segfault:rocblas_dgemm,abort:rocblas_saxpy")
    failed = {check["detail"].split()[0] for check in crashes.computed("rocBLAS", "failed")}
    assert failed == {"rocblas_dgemm", "rocblas_saxpy"}

    # What is lost after the build was never waived.
    next(environment.site.glob("*/lib/rocblas/library/*HH*gfx1100.co")).unlink()
    failed = machine.test(environment).computed("rocBLAS", "failed")
    assert "f16 NN 33x17x9" in [check["name"] for check in failed]


def test_waived_embedded_code_is_a_skip_though_nothing_reports_its_lack(copy, machine):
    make_sdk.add_more_libraries(copy, ["gfx1100"])
    environment = installed(copy, "--allow", "missing-device-code", family="gfx1101")
    result = machine.test(environment, SAMPLE_GPUS="gfx1101").succeeded()
    skipped = {each["library"]: each["detail"] for each in result.computed(outcome="skipped")}
    for library in ("hipRAND", "hipSOLVER", "hipSPARSE", "RCCL"):
        assert skipped[library].startswith("the build waived missing-device-code")


@pytest.mark.parametrize(
    ("names", "is_defective"),
    [("Conv_Winograd_Fury", True), ("Conv_Winograd_Fury Conv_Winograd_v30_prologue.inc", False)],
)
def test_a_miopen_without_its_winograd_sources_is_recognised(sdk, tmp_path, names, is_defective):
    source = f'#include "miopen.c"\nEXPORT const char *names = "{names}";'
    make_sdk.compile_library(
        sdk / "lib", "MIOpen", "1.0", put(tmp_path / "a.c", source), ["-lrocblas"]
    )
    result = build(sdk, "--family", "gfx1100", out=tmp_path / "dist").succeeded()
    manifest = wheels.manifest(wheels.find(tmp_path / "dist", "libraries"))
    assert bool(result.findings("defective-library", "warning")) == is_defective
    recorded = manifest["libraries"]["miopen"].get("variables", {})
    assert (recorded.get("MIOPEN_DEBUG_GCN_ASM_KERNELS") == "0") == is_defective
