"""Console scripts, and the launchers that stand in for links to programs."""

import configparser
import json
import re
import shutil
import signal

import pytest

from support import native, wheels
from support.commands import CORE, build, check, rocwheel, run
from support.environments import Environment, linked
from support.inputs import put

FAMILY = ("--family", "gfx110X-dgpu")
PROFILER = "_rocm_profiler"
ENTRY_POINTS = "entry_points.txt"
# Like a compiler driver, it cares where it lies and what it was called.
DRIVER = r"""
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(int count, char **arguments) {
    char own[4096] = {0};
    if (readlink("/proc/self/exe", own, sizeof own - 1) < 0) return 1;
    printf("%s\n", own);
    for (int i = 0; i < count; i++) printf("%s\n", arguments[i]);
    fflush(stdout);
    if (getenv("RAISE")) raise(atoi(getenv("RAISE")));
    return getenv("EXIT") ? atoi(getenv("EXIT")) : 0;
}
"""


def add_tools(sdk):
    native.program(sdk / "lib/llvm/bin/amdllvm", DRIVER, links=[sdk / "lib/libhiprtc.so.6"])
    (sdk / "lib/llvm/bin/amdclang++").symlink_to("amdllvm")
    (sdk / "bin/amdclang++").symlink_to("../lib/llvm/bin/amdclang++")
    put(sdk / "libexec/rocm_smi/rocm_smi.sh", '#!/bin/sh\ncat "${0%/*}/sibling"\n')
    put(sdk / "libexec/rocm_smi/sibling", "found")
    (sdk / "bin/rocm-smi").symlink_to("../libexec/rocm_smi/rocm_smi.sh")
    put(sdk / "libexec/rocprofiler-compute/rocprof-compute", "#!/bin/sh\nprintenv PYTHONPATH\n")
    (sdk / "bin/rocprof-compute").symlink_to("../libexec/rocprofiler-compute/rocprof-compute")
    runtime = native.library(sdk / "lib/librocprof-sys.so.1", links=[sdk / "lib/libamdhip64.so.6"])
    (sdk / "lib/librocprof-sys.so").symlink_to(runtime.name)
    native.program(sdk / "bin/rocprof-sys-run", links=[runtime])
    return sdk


@pytest.fixture(scope="module")
def tools_dist(sample_sdk, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tools")
    sdk = add_tools(shutil.copytree(sample_sdk, folder / "sdk", symlinks=True))
    build(sdk, *FAMILY, out=folder / "dist").succeeded()
    return folder / "dist"


@pytest.fixture(scope="module", params=["pip", "uv"])
def environment(tools_dist, tmp_path_factory, request):
    created = Environment.create(tmp_path_factory.mktemp("tools") / "an environment")
    return created.install(tools_dist, "rocm[profiler]", installer=request.param)


@pytest.fixture(params=["console script", "launcher"])
def program(environment, request):
    folder = environment.root if request.param == "console script" else environment.site / CORE
    return folder / "bin/amdclang++"


def test_by_full_path_through_path_and_through_a_link(environment, program, tmp_path):
    (tmp_path / "my-c++").symlink_to(program)
    arguments = ["a b", "", "--x='\"$HOME", "é"]
    ways = {program: "amdclang++", "amdclang++": "amdclang++", tmp_path / "my-c++": "my-c++"}
    for command, name in ways.items():
        output = run(command, *arguments, env={"PATH": f"{program.parent}:/usr/bin"}).stdout
        own, called, *given = output.splitlines()
        assert own == str(environment.site / CORE / "lib/llvm/bin/amdllvm")
        assert (called.rpartition("/")[2], given) == (name, arguments)


def test_exit_codes_and_signals(program):
    assert run(program, env={"EXIT": "37"}, check=False).returncode == 37
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGPIPE, signal.SIGXFSZ):
        assert run(program, env={"RAISE": str(int(number))}, check=False).returncode == -number


def test_a_command_that_uv_linked_to_its_cache(tools_dist, tmp_path):
    environment = linked(tools_dist, tmp_path, "symlink", "rocm[profiler]")
    (tmp_path / "first").symlink_to("venv/bin/amdclang++")
    (tmp_path / "my-c++").symlink_to(tmp_path / "first")
    assert (environment.root / "bin/amdclang++").is_symlink()
    for command in (["./my-c++"], ["/bin/sh", "my-c++"]):
        output = run(*command, cwd=tmp_path, env={"PATH": "/nowhere"}).stdout
        assert output.endswith("/my-c++\n")


def test_entry_points_have_names_that_pypi_takes(tools_dist):
    declared = configparser.ConfigParser()
    declared.read_string(wheels.member(wheels.find(tools_dist, "core"), ENTRY_POINTS).decode())
    assert "rocminfo" in declared["console_scripts"]
    assert all(re.fullmatch(r"[\w.-]+", name) for name in declared["console_scripts"])
    assert not check(tools_dist).succeeded().findings("bad-metadata")


def test_a_wheel_whose_entry_point_uv_refuses_is_packed_again(tools_dist, tmp_path):
    dist = shutil.copytree(tools_dist, tmp_path / "dist")
    with wheels.editing(wheels.find(dist, "core")) as files:
        del files["rocm_sdk_core-6.4.0.data/scripts/amdclang++"]
        declared = f"rocm_sdk_core-6.4.0.dist-info/{ENTRY_POINTS}"
        files[declared] = files[declared].replace(b"_amdclangpp =", b"amdclang++ =")
    [finding] = check(dist).succeeded().findings("bad-metadata")
    assert (finding["severity"], '"amdclang++"' in finding["cause"]) == ("warning", True)

    build(dist, out=tmp_path / "again").succeeded()
    Environment.create(tmp_path / "venv").install(tmp_path / "again", "rocm", installer="uv")
    run(tmp_path / "venv/bin/amdclang++")


def test_promoted_commands_equal_those_built_with_the_version(sdk, tmp_path):
    add_tools(sdk)
    for version in ("7.0.0rc1", "7.0.0"):
        build(sdk, *FAMILY, out=tmp_path / version, version=version).succeeded()
    final = tmp_path / "final"
    rocwheel("promote", tmp_path / "7.0.0rc1", "--version", "7.0.0", "--out", final).succeeded()
    assert wheels.digests(final) == wheels.digests(tmp_path / "7.0.0")


def test_every_tool_of_a_moved_environment_names_the_cause(tools_dist, tmp_path):
    Environment.create(tmp_path / "venv").install(tools_dist, "rocm")
    moved = Environment((tmp_path / "venv").rename(tmp_path / "moved"))
    report = run(moved.python, "-m", "rocm_sdk", "test", "--no-gpu", "--json", check=False).stdout
    findings = [each for stage in json.loads(report)["stages"] for each in stage["findings"]]
    causes = {each["file"]: each["cause"] for each in findings if each["code"] == "tool-failed"}
    assert any(file.endswith("amdclang++") for file in causes)
    assert all("was moved" in cause for cause in causes.values())


def test_a_linked_script_finds_its_siblings(environment):
    assert run(environment.root / "bin/rocm-smi").stdout == "found"


def test_only_the_tools_that_ship_get_a_command(environment):
    commands = {path.name for path in (environment.root / "bin").iterdir()}
    assert {"rocminfo", "rocprof-compute", "rocprof-sys-run"} <= commands
    assert "hipcc" not in commands


def test_the_profiler_works_without_the_libraries(environment):
    assert environment.distributions() == ["rocm", "rocm_profiler", "rocm_sdk_core"]
    run(environment.root / "bin/rocprof-sys-run")
    printed = run(environment.root / "bin/rocprof-compute", env={"PYTHONPATH": "mine"}).stdout
    assert printed == f"{environment.site / PROFILER}/libexec/rocprofiler-compute:mine\n"
    assert (environment.site / PROFILER / "lib/librocprof-sys.so").is_file()
    report = json.loads(run(environment.root / "bin/rocm-sdk", "test", "--json").stdout)
    assert report["ok"]


def test_core_alone_runs_its_tools_and_explains_a_lost_one(tools_dist, tmp_path):
    environment = Environment.create(tmp_path).install(tools_dist, "rocm-sdk-core", installer="uv")
    run(tmp_path / "bin/amdclang++")
    (environment.site / CORE / "lib/llvm/bin/amdllvm").unlink()
    (environment.site / CORE / "bin/rocminfo").unlink()
    for tool, lost in {"amdclang++": "amdllvm", "rocminfo": "rocminfo"}.items():
        process = run(tmp_path / "bin" / tool, check=False)
        assert process.returncode == 127
        assert f"{lost}: No such file" in process.stderr


def test_a_tool_is_as_broken_as_the_program_behind_its_launcher(sdk, tools_dist, tmp_path):
    lost = native.library(tmp_path / "liblost.so.1")
    native.program(add_tools(sdk) / "lib/llvm/bin/amdllvm", links=[lost])
    assert (
        build(sdk, *FAMILY, out=tmp_path / "out")
        .only("missing-library")["file"]
        .endswith("amdllvm")
    )

    dist = shutil.copytree(tools_dist, tmp_path / "dist")
    with wheels.editing(wheels.find(dist, "core")) as files:
        del files[f"{CORE}/lib/llvm/bin/amdllvm"]
    assert check(dist).only("missing-file")["file"].endswith("amdclang++")
