"""The smoke test passes right answers and nothing else, however a library fails."""

import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

import make_sdk
from support.commands import LIBRARIES
from support.environments import Environment
from support.inputs import put
from support.smoke import installed

COMPUTING_FUNCTIONS = {
    "rocblas_sgemm": ("rocBLAS", 4),
    "rocblas_dgemm": ("rocBLAS", 2),
    "rocblas_gemm_ex": ("rocBLAS", 4),
    "rocblas_sgemm_strided_batched": ("rocBLAS", 1),
    "rocblas_saxpy": ("rocBLAS", 1),
    "hipblasLtMatmul": ("hipBLASLt", 3),
    "miopenConvolutionForward": ("MIOpen", 1),
}


def processes_with(marker):
    """The live processes that have this in their environment."""
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        try:
            found += [path.parent.name] * (marker.encode() in path.read_bytes())
        except OSError:
            continue
    return found


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_sound_install_passes_and_a_stand_in_is_never_called_a_gpu(sample_environment, machine):
    result = machine.test(sample_environment).succeeded()
    assert list(result.outcomes().values()) == ["passed"] * 5 + ["skipped"]
    assert result.json["first"] is None
    assert {check["ran_on"] for check in result.computed()} == {"stand-in"}
    assert {c["library"] for c in result.computed()} == {"rocBLAS", "hipBLASLt", "MIOpen", "hiprtc"}
    assert "f32 NN 4x2x3 batch of 10" in [check["name"] for check in result.computed("rocBLAS")]
    assert machine.screen(sample_environment)[-1].endswith("on the CPU. No GPU was used.")


@pytest.mark.parametrize("kind", ["nothing", "half", "wrong"])
def test_success_with_bad_numbers_fails_every_check(sample_environment, machine, kind):
    faults = ",".join(f"{kind}:{function}" for function in COMPUTING_FUNCTIONS)
    result = machine.test(sample_environment, SAMPLE_FAULTS=faults)
    assert "reported success" in result.first("wrong-result")["cause"]
    assert len(result.findings("wrong-result")) == sum(n for _, n in COMPUTING_FUNCTIONS.values())
    assert {check["library"] for check in result.computed()} == {"hiprtc"}


@pytest.mark.parametrize("function", COMPUTING_FUNCTIONS)
def test_a_failing_function_spoils_only_its_own_checks(sample_environment, machine, function):
    library, count = COMPUTING_FUNCTIONS[function]
    result = machine.test(sample_environment, SAMPLE_FAULTS=f"error:{function}")
    assert f"{function} returned status" in result.first("call-failed")["cause"]
    assert [check["library"] for check in result.computed(outcome="failed")] == [library] * count
    assert not result.computed(outcome="skipped")


def test_only_the_full_test_meets_a_fault_in_tall_matrices(sample_environment, machine):
    faults = {"SAMPLE_FAULTS": "tall:rocblas_sgemm"}
    machine.test(sample_environment, **faults).succeeded()
    result = machine.test(sample_environment, "--full", **faults)
    assert "600000x8x8" in result.only("wrong-result")["cause"]
    assert len([check for check in result.computed() if check.get("gflops", 0) > 0]) == 7


@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        ("abort", "crashed with SIGABRT, saying: rocblas_dgemm was told to abort"),
        ("segfault", "crashed with SIGSEGV"),
        ("exit", "exited with code 0"),
    ],
)
def test_a_crash_is_a_finding_and_later_checks_run(sample_environment, machine, kind, cause):
    result = machine.test(sample_environment, SAMPLE_FAULTS=f"{kind}:rocblas_dgemm")
    assert result.first("crash")["cause"].endswith(f"rocblas_dgemm {cause}")
    assert (len(result.computed(outcome="failed")), len(result.computed())) == (2, 16)


def test_a_hang_is_cut_short_and_leaves_no_process(sample_environment, machine):
    faults = "fork:rocblas_saxpy,hang:rocblas_saxpy,fork:miopenCreate,segfault:miopenCreate"
    marker = str(machine.root)
    result = machine.test(sample_environment, "--time-limit=3", SAMPLE_FAULTS=faults, MARK=marker)
    assert "rocblas_saxpy did not finish within 3 s" in result.first("hang")["cause"]
    assert "SIGSEGV" in result.findings("crash")[0]["cause"]
    assert result.computed("hipBLASLt")
    eventually(lambda: not processes_with(marker))


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_children_die_with_the_test(sample_environment, machine, ending):
    marker = str(machine.root)
    faults = {"SAMPLE_FAULTS": "fork:hipGetDeviceCount,hang:hipGetDeviceCount", "MARK": marker}
    with subprocess.Popen(
        machine.command(sample_environment, "--list"),
        env=os.environ | faults,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        eventually(lambda: len(processes_with(marker)) == 3)
        process.send_signal(ending)
        assert (process.wait(30), process.stderr.read()) == (-ending, b"")
    eventually(lambda: not processes_with(marker))


@pytest.mark.parametrize("fault", ["abort:hipMalloc", "error:hipMemcpy", "abort:hipGetDeviceCount"])
def test_a_failure_of_hip_itself_is_not_blamed_on_the_wheels(sample_environment, machine, fault):
    finding = machine.test(sample_environment, SAMPLE_FAULTS=fault).first("runtime-fault")
    assert finding["file"] == "Linux 6.11.0-mock"
    assert fault.split(":")[1] in finding["cause"]
    assert "pip" not in finding["remedy"]


def test_a_hang_in_hip_costs_one_time_limit_for_each_library(sample_environment, machine):
    result = machine.test(sample_environment, "--time-limit=2", SAMPLE_FAULTS="hang:hipMalloc")
    assert "hipMalloc did not finish" in result.first("runtime-fault")["cause"]
    assert len(result.computed(outcome="failed")) == 3


def test_floods_of_output_in_any_encoding_are_harmless(sample_environment, machine):
    faults = "noise:rocblas_saxpy,abort:rocblas_saxpy,noise:miopenCreate"
    result = machine.test(sample_environment, SAMPLE_FAULTS=faults)
    assert result.only("crash")["cause"].endswith("was told to abort")
    [output] = [check["output"] for check in result.computed(outcome="failed")]
    assert len(output) == 20
    assert "\x1b" not in "".join(output)


def test_a_removed_kernel_folder_is_named_first_and_its_abort_explained(environment, machine):
    shutil.rmtree(environment.site / LIBRARIES / "lib/rocblas/library")
    result = machine.test(environment)
    assert result.first("no-kernels")["file"] == f"{LIBRARIES}/lib/rocblas/library"
    assert "--force-reinstall" in result.json["first"]["remedy"]
    finding = result.findings("unreadable-kernels")[0]
    assert "SIGABRT, saying: rocBLAS error: Cannot read" in finding["cause"]
    assert "--force-reinstall" in finding["remedy"]
    assert result.computed("hipBLASLt")


@pytest.mark.parametrize(
    ("pattern", "code", "failed"),
    [
        ("rocblas/library/*fallback.dat", "crash", "f64"),
        ("rocblas/library/*HH_HPA*gfx1100.co", "call-failed", "f16"),
        ("hipblaslt/library/*BB_HPA*gfx1100.co", "call-failed", "bf16"),
    ],
)
def test_one_missing_kernel_file_is_named_and_felt(environment, machine, pattern, code, failed):
    [file] = (environment.site / LIBRARIES / "lib").glob(pattern)
    file.unlink()
    result = machine.test(environment)
    assert result.first("missing-kernel-file")["file"].endswith(file.name)
    assert {check["name"].split()[0] for check in result.computed(outcome="failed")} == {failed}
    assert result.findings(code)


def test_hipblaslt_is_skipped_on_a_gpu_that_it_does_not_support(machine, tmp_path):
    environment = installed(make_sdk.make_sdk(tmp_path / "sdk", ["gfx1030"]), family="gfx1030")
    result = machine.test(environment, SAMPLE_GPUS="gfx1030").succeeded()
    [skipped] = result.computed(outcome="skipped")
    assert (skipped["library"], skipped["detail"]) == ("hipBLASLt", "it does not support gfx1030")


def test_no_other_library_can_stand_for_rocblas(two_family_dist, machine, tmp_path):
    environment = Environment.create(tmp_path / "venv")
    environment.install(two_family_dist, "rocm[libraries-all]", installer="uv")
    [record] = environment.site.glob("*gfx90a*.dist-info/RECORD")
    for name in ("librocblas.so.4", "libMIOpen.so.1"):
        (environment.site / "_rocm_sdk_libraries_gfx90a/lib" / name).unlink()
        lines = record.read_text().splitlines(keepends=True)
        put(record, "".join(line for line in lines if name not in line))
    [manifest] = environment.site.glob("*gfx90a/.rocwheel/*.json")
    listed = json.loads(manifest.read_text())
    del listed["libraries"]["rocblas"], listed["libraries"]["miopen"]
    put(manifest, json.dumps(listed))
    result = machine.test(environment, SAMPLE_GPUS="gfx90a")
    assert result.computed("hipBLASLt")
    assert (result.code, result.json["verdict"]) == (1, "Failed: no GEMM was verified.")


def test_compiler_failures_are_reported_apart_from_the_gemms(sample_environment, machine):
    result = machine.test(sample_environment, SAMPLE_FAULTS="error:hiprtcCompileProgram")
    assert "'type_traits' file not found" in result.only("compile-failed")["cause"]
    assert "g++" in result.findings("compile-failed", "warning")[0]["remedy"]
    assert {check["library"] for check in result.computed(outcome="failed")} == {"hiprtc"}


@pytest.mark.parametrize(
    ("function", "code"),
    [("hipblasLtMatmulAlgoGetHeuristic", "call-failed"), ("hiprtcGetCode", "wrong-result")],
)
def test_success_with_nothing_to_show_fails(sample_environment, machine, function, code):
    machine.test(sample_environment, SAMPLE_FAULTS=f"nothing:{function}").first(code)


def test_the_worst_report_fits_a_screen_and_ends_with_what_to_do(sample_environment, machine):
    faults = (
        "abort:rocblas_sgemm,half:hipblasLtMatmul,error:miopenCreate,error:hiprtcCompileProgram"
    )
    gpus = ",".join(["gfx1100", "gfx1101", *["gfx942"] * 6])
    screen = machine.screen(sample_environment, SAMPLE_GPUS=gpus, SAMPLE_FAULTS=faults)
    assert len(screen) <= 24
    assert screen[-1].startswith("First thing to do: ")
