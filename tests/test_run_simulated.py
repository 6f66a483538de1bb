"""A compiled HIP program on the real runtime and the simulated driver."""

import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.commands import CORE, run
from support.hip import FEATURES, hip_program, session, simulated

pytestmark = pytest.mark.corpus


@pytest.fixture(scope="module")
def program(corpus, tmp_path_factory):
    hip = corpus / "prefix/lib/libamdhip64.so"
    return hip_program(tmp_path_factory.mktemp("program"), corpus, hip, corpus / "system")


def test_hips_features_work_and_nothing_is_left_behind(corpus_environment, program, tmp_path):
    env = dict.fromkeys(["HOME", "TMPDIR", "XDG_CACHE_HOME", "AMD_COMGR_CACHE_DIR"], str(tmp_path))
    env["AMD_COMGR_CACHE"] = "1"
    result = simulated(corpus_environment, program, *FEATURES, "describe", env=env, cwd=tmp_path)
    assert result.succeeded().stdout == "1: Simulated gfx1100, gfx1100, integrated 0\n"
    assert re.search(r"the simulated GPU computed \d\d+ kernels\n$", result.stderr)
    assert not list(tmp_path.iterdir())


def test_the_simulator_models_no_hip_function(corpus_environment):
    simulator = corpus_environment.site / CORE / "librocwheel_simulator.so"
    exports = run("nm", "--dynamic", "--defined-only", "--format=just-symbols", simulator).stdout
    assert "rocwheel_simulator_start" in exports
    assert not re.search("hip|hsa", exports, re.I)


def test_it_is_not_active_unless_it_is_asked_for(corpus_environment, program):
    core = corpus_environment.site / CORE
    env = {"LD_LIBRARY_PATH": f"{core}/lib", "LD_PRELOAD": f"{core}/librocwheel_simulator.so"}
    result = run(program, "describe", env=env, check=False)
    assert "Simulated" not in result.stdout
    assert result.stdout or "hipGetDeviceCount" in result.stderr


@pytest.mark.parametrize(
    ("target", "description"),
    [
        ("gfx90a:xnack+", "gfx90a:sramecc+:xnack+, integrated 0"),
        ("gfx1151", "gfx1151, integrated 1"),
    ],
)
def test_hip_sees_the_gpu_that_was_asked_for(corpus_environment, program, target, description):
    result = simulated(corpus_environment, program, "describe", target=target).succeeded()
    assert result.stdout.endswith(f", {description}\n")


def test_copies_work_on_a_gpu_whose_code_is_not_interpreted(corpus_environment, program):
    simulated(corpus_environment, program, "copies", "copies_2d", target="gfx803").succeeded()


@pytest.mark.parametrize("case", ["unknown", "unknown_at_exit"])
def test_a_kernel_that_was_not_computed_fails_the_run(corpus_environment, program, case):
    script = f"{program} {case} >/dev/null 2>&1 && echo passed"
    result = simulated(corpus_environment, "sh", "-c", script)
    assert (result.code, result.stdout) == (1, "passed\n")
    assert re.search("cannot compute the kernel exotic: unknown instruction", result.stderr)


def test_an_inner_runs_failure_fails_the_outer_run(corpus_environment, program):
    inner = f"{corpus_environment.root}/bin/rocm-sdk run --simulate gfx1100 {program} unknown"
    assert simulated(corpus_environment, "sh", "-c", f"{inner} || true").code == 1


def test_an_allocations_last_byte_and_last_page_may_be_used(corpus_environment, program):
    simulated(corpus_environment, program, "store_last_byte", "load_in_page").succeeded()


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ("store_past_end", r"writes 0x\w+065, outside any allocation, .*_store_b8.* in store\n"),
        ("store_past_page", r"writes 0x\w+000, outside any allocation, .* in store\n"),
        ("abandon", "ended while the simulated GPU was still running 1 kernel"),
        ("store_after_free", r"writes 0x\w+000, outside any allocation, .* in store\n"),
        ("load_past_page", r"reads 0x\w+000, outside any allocation, .* in load\n"),
        ("read_from_host", "the command was ended by SIGSEGV"),
    ],
)
def test_a_bad_access_is_caught(corpus_environment, program, tmp_path, case, cause):
    command = [corpus_environment.root / "bin/rocm-sdk", "run", "--simulate", "gfx1100"]
    with session(*command, program, case, env={"TMPDIR": str(tmp_path)}) as process:
        assert re.search(cause, process.stderr.read())
    assert process.returncode != 0
    assert not list(tmp_path.iterdir())


def test_a_kernel_that_passes_the_time_limit_is_named(corpus_environment, program):
    result = simulated(corpus_environment, program, "hang", flags=["--time-limit", "1"], timeout=60)
    assert result.code == 124
    assert "a kernel had not ended after 1 s: endless\n" in result.stderr


@pytest.mark.parametrize(
    ("case", "code", "message"),
    [
        ("hang", -signal.SIGINT, "the command was ended by SIGINT"),
        ("hang_deaf", 128 + signal.SIGINT, "a kernel was interrupted: endless"),
    ],
)
def test_ctrl_c_ends_a_kernel(corpus_environment, program, tmp_path, case, code, message):
    command = [corpus_environment.root / "bin/rocm-sdk", "run", "--simulate", "gfx1100"]
    with session(*command, program, case, env={"TMPDIR": str(tmp_path)}) as process:
        assert process.stdout.readline() == "launched\n"
        os.killpg(process.pid, signal.SIGINT)
        assert message in process.stderr.read()
    assert process.returncode == code
    assert not list(tmp_path.iterdir())


def test_rocm_sdk_does_not_take_the_gpu_for_a_real_one(corpus_environment):
    code = "import rocm_sdk; [gpu] = rocm_sdk.devices(); print(gpu.kind, gpu.target)"
    result = simulated(corpus_environment, corpus_environment.python, "-c", code, target="gfx1101")
    assert result.succeeded().stdout == "simulated gfx1101\n"


@pytest.mark.scheduled
def test_a_hundred_runs_pass_two_at_a_time(corpus_environment, program):
    def once(index):
        if index % 4:
            return simulated(corpus_environment, program, *FEATURES, timeout=120).succeeded()
        command = [corpus_environment.root / "bin/rocm-sdk", "test", "--simulate", "gfx1100"]
        return run(*command, timeout=300)

    with ThreadPoolExecutor(2) as pool:
        assert len(list(pool.map(once, range(100)))) == 100
