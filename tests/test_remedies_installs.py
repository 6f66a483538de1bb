"""Installs that are not laid out as pip lays them out, and users and Pythons that are not usual."""

import json
import os
import shutil
import stat

import pytest

from support.commands import CORE, ROCWHEEL, ROOT, TOOLS, UNPRIVILEGED, build, check, run
from support.environments import Environment, linked
from support.inputs import put
from support.remedies import EVERYTHING, UNMASKED, follow, mended
from support.smoke import smoke

HIP = "lib/libamdhip64.so.6"
DEVEL = "_rocm_sdk_devel"


@pytest.fixture
def whole(compiler_dist, tmp_path):
    return Environment.create(tmp_path / "venv").install(compiler_dist, EVERYTHING, installer="uv")


@pytest.mark.parametrize("mode", ["symlink", "hardlink", "clone"])
def test_each_link_mode_works_and_leaves_the_cache_whole(compiler_dist, machine, tmp_path, mode):
    environment = linked(compiler_dist, tmp_path, mode, EVERYTHING)
    files = [file for file in tmp_path.glob("cache/archive-*/**/*") if file.is_file()]
    before = [file.read_bytes() for file in files]
    assert machine.test(environment).succeeded().json["first"] is None
    assert files
    assert [file.read_bytes() for file in files] == before


def test_links_into_a_cache_that_is_gone(compiler_dist, machine, tmp_path):
    environment = linked(compiler_dist, tmp_path, "symlink", EVERYTHING)
    shutil.rmtree(tmp_path / "cache")
    message = smoke(ROCWHEEL, "test", "--python", environment.python).refusal()
    assert "links to files that are gone" in message
    finding = {"remedy": message.splitlines()[-1]}
    mended(machine, environment, finding, compiler_dist)


def test_a_program_that_looks_for_another_wheel_from_its_real_folder(sdk, machine, tmp_path):
    beside = '"$(dirname "$(readlink -f "$0")")"/../../_rocm_sdk_libraries*'
    put(sdk / "bin/rocm-smi", f"#!/bin/sh\nls {beside} || exit 127\n")
    build(sdk, "--family", "gfx1100", out=tmp_path / "dist").succeeded()
    environment = linked(tmp_path / "dist", tmp_path, "symlink", "rocm[libraries]")
    result = machine.test(environment, SAMPLE_FAULTS="wrong:rocblas_dgemm", **UNMASKED)
    assert result.findings("wrong-result")[0]["remedy"].startswith("Do not trust")
    assert "symbolic links" in result.first("tool-failed")["cause"]
    mended(machine, environment, result.json["first"], tmp_path / "dist")


def test_uvs_command_for_a_folder_that_is_no_environment(sample_dist, tmp_path):
    source = ["--no-config", "--no-cache", "--no-index", "--find-links", sample_dist]
    run(TOOLS / "uv", "pip", "install", *source, "--target", tmp_path / "site", "rocm[libraries]")
    (tmp_path / "site" / CORE / HIP).unlink()
    follow(check(tmp_path / "site").findings("missing-file")[0]["remedy"], sample_dist)
    check(tmp_path / "site").succeeded()


def test_a_copy_that_has_lost_its_hard_links(whole, machine, tmp_path):
    """As one stage of an image build copies an environment from another."""
    run(whole.root / "bin/rocm-sdk", "init")
    whole.root.rename(tmp_path / "stage")
    run("cp", "-r", tmp_path / "stage", whole.root)
    finding = machine.test(whole).only("unready-devel", "warning")
    follow(finding["remedy"], prelude=f"PATH={whole.root}/bin:$PATH")
    assert machine.test(whole).succeeded().json["first"] is None
    assert (whole.site / DEVEL / "lib/libamdhip64.so").samefile(whole.site / CORE / HIP)


def test_a_librarys_names_are_one_file_where_the_wheels_cannot_be_linked_to(whole, machine):
    """As when uv's links lead to a cache on another file system."""
    program = """
import errno, os
from rocm_sdk import _devel
def link(source, target, link=os.link):
    if "_rocm_sdk_devel" not in str(source):
        raise OSError(errno.EXDEV, "another file system")
    link(source, target)
os.link = link
_devel.get_devel_root()
"""
    whole.evaluate(program)
    root = whole.site / DEVEL
    assert (root / "lib/libamdhip64.so").samefile(root / HIP)
    assert not (root / HIP).samefile(whole.site / CORE / HIP)
    assert machine.test(whole, "--no-gpu").succeeded().json["first"] is None


def test_a_read_only_install_that_was_never_expanded(whole, machine):
    def as_a_user():
        run("chmod", "-R", "a-w", whole.site)
        try:
            return smoke(*UNPRIVILEGED, *machine.command(whole, "--json"))
        finally:
            run("chmod", "-R", "u+w", whole.site)

    result = as_a_user()
    remedy = result.first("unready-devel")["remedy"]
    assert [finding["remedy"] for finding in result.findings("tool-failed")] == [remedy]
    follow(remedy, prelude=f"PATH={whole.root}/bin:$PATH")
    assert as_a_user().succeeded().json["first"] is None


def test_miopen_gets_a_private_folder_only_if_the_home_has_none(sample_environment, tmp_path):
    show = "import os; print(os.environ.get('MIOPEN_USER_DB_PATH', ''))"
    preload = f"import rocm_sdk; rocm_sdk.preload_libraries('miopen'); {show}"
    python, sdk = sample_environment.python, sample_environment.root / "bin/rocm-sdk"

    def folder(*command, **variables):
        variables = {"HOME": tmp_path / "locked/home", "TMPDIR": tmp_path, **variables}
        command = command or (python, "-c", preload)
        return run(*UNPRIVILEGED, *command, env=variables).stdout.strip()

    (tmp_path / "locked").mkdir(0o555)
    private = tmp_path / f"rocm-sdk-miopen-{os.getuid()}"
    assert folder() == folder(sdk, "run", "--", python, "-c", show) == str(private)
    assert stat.S_IMODE(private.stat().st_mode) == 0o700
    assert folder(HOME=tmp_path / "new") == ""
    assert folder(MIOPEN_USER_DB_PATH="mine") == "mine"
    private.chmod(0o777)
    assert folder() not in ("", str(private))


def check_without_importing(environment):
    sdk = environment.root / "bin/rocm-sdk"
    for command in ([sdk, "test"], [ROCWHEEL, "test", "--python", environment.python]):
        assert smoke(*command, "--json").succeeded().computed("rocBLAS")
    failed = smoke(sdk, "test", "--json", "--no-gpu", ROCM_SDK_PRELOAD_LIBRARIES="nonsense")
    assert "RuntimeError: Could not preload" in failed.first("cannot-load")["cause"]
    assert environment.evaluate("import rocm_sdk; print(rocm_sdk.devices()[0].target)") == "gfx1100"

    simulated = (sdk, "run", "--simulate", "gfx1100", "--")
    echo = "import json, sys; print(json.dumps(sys.argv[1]))"
    assert json.loads(run(*simulated, environment.python, "-c", echo, "\udcff").stdout) == "\udcff"
    assert run(*simulated, "absent", check=False).returncode == 127


def test_a_python_that_says_it_is_free_threaded(environment):
    """The workers skip this file, so only a real one covers them."""
    put(environment.site / "pretend.pth", "import sys; sys.version += ' free-threading'\n")
    check_without_importing(environment)


def free_threaded_python(platform):
    prefix = ROOT / f"build/free-threaded-{platform}"
    if not (prefix / "conda-meta").exists():
        flags = ["--yes", "--quiet", "--prefix", prefix, "--channel", "conda-forge"]
        flags += ["--platform", "win-64"] if platform == "windows" else []
        run(
            "micromamba", "create", *flags, "python-freethreading", env={"CONDA_OVERRIDE_WIN": "10"}
        )
    return prefix


@pytest.mark.wine
@pytest.mark.scheduled
def test_a_real_free_threaded_python_for_windows(windows, hip_sdk_environment):
    test = (free_threaded_python("windows") / "python.exe", "-m", "rocm_sdk", "test")
    screen = windows.run(*test, PYTHONPATH=hip_sdk_environment.site).stdout
    assert "Passed: a stand-in computed right answers" in screen


@pytest.mark.scheduled
def test_a_real_free_threaded_python(sample_dist, tmp_path):
    prefix = free_threaded_python("linux")
    run(prefix / "bin/python", "-m", "venv", "--without-pip", tmp_path / "venv")
    environment = Environment(tmp_path / "venv").install(sample_dist, installer="uv")
    assert environment.evaluate("import sys; print(sys._is_gil_enabled())") == "False"
    check_without_importing(environment)
