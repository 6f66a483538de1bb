"""`rocm-sdk run` on the sample SDK: what it does to a program, whether or not that uses a GPU."""

import os
import re
import signal
import sys

import pytest

import devel
from support.commands import CORE, LIBRARIES, build, run
from support.environments import Environment
from support.hip import rocm_sdk_run, session, simulated
from support.inputs import put

SIMULATE = ["--simulate", "gfx1100"]
either_way = pytest.mark.parametrize("flags", [[], SIMULATE], ids=["plain", "simulated"])
ENVIRONMENT = [sys.executable, "-c", "import json, os; print(json.dumps(dict(os.environ)))"]


def variables(environment, *flags, **env):
    return rocm_sdk_run(environment, *flags, "--", *ENVIRONMENT, env=env).succeeded().json


@either_way
def test_a_program_finds_the_wheels_libraries_before_any_others(
    sample_environment, tmp_path, flags
):
    [rocblas] = (sample_environment.site / LIBRARIES).glob("lib/librocblas.so.*")
    put(tmp_path / rocblas.name, "not a library")
    program = f"import ctypes; ctypes.CDLL('{rocblas.name}'); print(open('/proc/self/maps').read())"
    env = {"LD_LIBRARY_PATH": str(tmp_path)}
    result = rocm_sdk_run(sample_environment, *flags, sys.executable, "-c", program, env=env)
    assert str(rocblas) in result.succeeded().stdout


def test_the_search_path_keeps_the_users_and_gains_no_current_folder(sample_environment):
    ours = [str(sample_environment.site / wheel / "lib") for wheel in (CORE, LIBRARIES)]
    for users, rest in [("", []), ("/a:/b", ["/a", "/b"])]:
        seen = variables(sample_environment, LD_LIBRARY_PATH=users)
        assert seen["LD_LIBRARY_PATH"].split(":") == ours + rest
        assert not {"ROCM_PATH", "LD_PRELOAD", "ROCWHEEL_SIMULATION"} & (seen.keys() - os.environ)


def test_the_devel_root_becomes_rocm(sdk, tmp_path):
    build(devel.add_to(sdk), "--family", "gfx1100", out=tmp_path / "dist").succeeded()
    environment = Environment.create(tmp_path / "venv")
    environment.install(tmp_path / "dist", "rocm[libraries,devel]", installer="uv")
    seen = variables(environment, ROCM_PATH="/opt/rocm")
    root = run(environment.root / "bin/rocm-sdk", "path", "--root").stdout.strip()
    assert [seen["ROCM_PATH"], seen["ROCM_HOME"]] == [root, root]
    assert seen["PATH"].startswith(f"{root}/bin:")
    found = rocm_sdk_run(environment, "sh", "-c", "command -v rocminfo").succeeded()
    assert found.stdout == f"{root}/bin/rocminfo\n"


@either_way
def test_arguments_input_and_the_exit_code_pass_through(sample_environment, flags):
    arguments = ["", "a b", "--", "--simulate", "-h", "*", "é"]
    program = "import json, sys; print(json.dumps([input(), *sys.argv[1:]])); sys.exit(7)"
    command = [*flags, "--", sys.executable, "-c", program, *arguments]
    result = rocm_sdk_run(sample_environment, *command, input="typed\n")
    assert (result.code, result.json) == (7, ["typed", *arguments])
    assert ("simulated gfx1100" in result.stderr) if flags else (result.stderr == "")


@either_way
def test_signal_settings_are_those_of_a_direct_start(sample_environment, flags):
    report = ["grep", "^Sig[IB]", "/proc/self/status"]
    through = [sample_environment.root / "bin/rocm-sdk", "run", *flags, "--", *report]
    assert run("nohup", *through).stdout == run("nohup", *report).stdout


@either_way
@pytest.mark.parametrize("sent", [signal.SIGTERM, signal.SIGINT, signal.SIGUSR1])
def test_a_signal_reaches_the_program_once(sample_environment, flags, sent):
    program = (
        f"import signal, sys\nsignal.pthread_sigmask(signal.SIG_BLOCK, [{sent.value}])\n"
        f"print(flush=True); signal.sigwait([{sent.value}])\n"
        f"sys.exit(6 if signal.sigtimedwait([{sent.value}], 0.2) else 5)"
    )
    command = [sample_environment.root / "bin/rocm-sdk", "run", *flags, "--", sys.executable]
    with session(*command, "-c", program) as process:
        process.stdout.readline()
        process.send_signal(sent)
    assert process.returncode == 5


@either_way
@pytest.mark.parametrize("sent", [signal.SIGTERM, signal.SIGKILL])
def test_a_program_that_dies_of_a_signal_is_seen_to(sample_environment, tmp_path, flags, sent):
    command = [sample_environment.root / "bin/rocm-sdk", "run", *flags, "--", "sh", "-c"]
    with session(*command, "echo; exec sleep 99", env={"TMPDIR": str(tmp_path)}) as process:
        process.stdout.readline()
        process.send_signal(sent)
    assert process.returncode == -sent
    assert sent == signal.SIGKILL or not list(tmp_path.iterdir())


def test_a_simulation_ends_with_its_command(sample_environment):
    script = "(setsid sleep 99 & echo $!); sleep 99 &"
    result = simulated(sample_environment, "sh", "-c", script, timeout=60).succeeded()
    assert "2 background jobs had to be killed" in result.stderr
    with pytest.raises(ProcessLookupError):
        os.kill(int(result.stdout), 0)


def test_a_shells_own_children_are_spared(sample_environment):
    command = f"{sample_environment.root}/bin/rocm-sdk run --simulate gfx1100 -- echo said"
    assert run("bash", "-c", f"exec {command} > >(sleep 0.5; cat)").stdout == "said\n"


def test_variables_about_real_gpus_have_no_say(sample_environment):
    names = ["HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HSA_OVERRIDE_GFX_VERSION"]
    env = {**dict.fromkeys(names, "1"), "LD_PRELOAD": "libm.so.6"}
    seen = variables(sample_environment, *SIMULATE, **env)
    assert not seen.keys() & names
    assert re.fullmatch(r"libm.so.6:/.*/librocwheel_simulator\.so", seen["LD_PRELOAD"])


def test_the_simulated_gpu_chooses_the_family(two_family_dist, tmp_path):
    environment = Environment.create(tmp_path / "a venv")
    extras = "rocm[libraries-gfx110X-dgpu,libraries-gfx90a]"
    environment.install(two_family_dist, extras, installer="uv")
    # The space in the path is one that LD_PRELOAD cannot hold.
    program = "import ctypes, rocm_sdk; ctypes.CDLL(None).rocwheel_simulator_take_events\n"
    program += "print(*rocm_sdk.find_libraries('rocblas'))"
    for target, family in [("gfx90a:xnack+", "gfx90a"), ("GFX1101", "gfx110X_dgpu")]:
        result = simulated(environment, environment.python, "-c", program, target=target)
        assert f"_rocm_sdk_libraries_{family}/" in result.succeeded().stdout


def test_the_builders_layout_can_add_a_gpu(sample_sdk, tmp_path):
    layout = put(tmp_path / "own.toml", "schema = 1\n[gpus]\ngfx1199 = { modes = 'xnack+' }\n")
    build(sample_sdk, "--family", "gfx1100", "--layout", layout, out=tmp_path / "dist").succeeded()
    environment = Environment.create(tmp_path / "venv").install(tmp_path / "dist", installer="uv")
    node = "/sys/class/kfd/kfd/topology/nodes/1/properties"
    result = simulated(environment, "cat", node, target="gfx1199").succeeded()
    assert "gfx_target_version 110909\n" in result.stdout
    assert "simulated gfx1199:xnack+" in result.stderr


@either_way
def test_a_program_that_cannot_start_gets_a_shells_code(sample_environment, tmp_path, flags):
    for program, code in [("no-such-program", 127), (put(tmp_path / "text", "text"), 126)]:
        result = rocm_sdk_run(sample_environment, *flags, "--", program)
        assert result.code == code
        assert f"error: cannot run {program}: " in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name a command"),
        ([*SIMULATE, "--"], "name a command"),
        (["--simulate", "gfx9999", "true"], "--simulate: gfx9999 is not a known GPU"),
        (["--simulate", "", "true"], "is not a known GPU"),
        (["--simulate", "gfx1100:xnack+", "true"], "gfx1100 has no mode xnack+"),
        (["--time-limit", "5", "true"], "--time-limit needs --simulate"),
        ([*SIMULATE, "--time-limit", "0", "true"], "--time-limit must be from 1"),
        (["--frobnicate", "true"], "unrecognized arguments: --frobnicate"),
    ],
)
def test_bad_usage_is_refused(sample_environment, arguments, message):
    assert message in rocm_sdk_run(sample_environment, *arguments).refusal()


@pytest.mark.wine
def test_on_windows_a_program_finds_the_dlls(hip_sdk_environment, windows):
    # With winmode=0, Python searches PATH as any other program does.
    program = (
        "import ctypes, sys; ctypes.CDLL('rocblas.dll', winmode=0); print(sys.argv[1:]); exit(7)"
    )
    python = hip_sdk_environment.python
    command = [python, "-m", "rocm_sdk", "run"]
    result = windows.run(*command, "--", python, "-c", program, "a b", '"', check=False)
    assert (result.returncode, result.stdout.strip()) == (7, str(["a b", '"'])), result.stderr
    refused = windows.run(*command, *SIMULATE, "--", python, check=False)
    assert (refused.returncode, "for Linux only" in refused.stderr) == (2, True)
