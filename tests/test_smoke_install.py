"""The smoke test on environments that are damaged, shadowed, or not of our making."""

import shutil

import pytest

from support import native, wheels
from support.commands import CORE, LIBRARIES, ROCWHEEL, build
from support.environments import Environment
from support.inputs import put
from support.smoke import installed, smoke

HIP = f"{CORE}/lib/libamdhip64.so.6"


@pytest.mark.parametrize(("version", "code"), [("6.4.0.post1", 0), ("6.4.0a20260101", 1)])
def test_wheels_of_different_builds(sample_sdk, environment, machine, tmp_path, version, code):
    build(sample_sdk, "--family", "gfx110X-dgpu", out=tmp_path / "new", version=version)
    environment.pip("install", "--no-deps", wheels.find(tmp_path / "new", "core"), installer="uv")
    result = machine.test(environment)
    assert (result.code, len(result.findings("version-skew"))) == (code, code)


def test_a_waiver_of_the_build_is_honoured(sdk, machine):
    (sdk / "lib/rocblas/library/TensileLibrary_lazy_gfx1102.dat").unlink()
    environment = installed(sdk, "--allow=no-kernels")
    machine.test(environment).succeeded()
    result = machine.test(environment, SAMPLE_GPUS="gfx1102")
    assert "failed" not in result.outcomes().values()
    assert "waived this" in result.first("unreadable-kernels")["remedy"]


def test_the_missing_leaf_is_named_and_not_the_library_on_top(sdk, machine, tmp_path):
    host = native.library(tmp_path / "host/libgfortran.so.999")
    middle = native.library(sdk / "lib/librocsolver.so.0", links=[host])
    native.library(sdk / "lib/libhipsolver.so.0", links=[middle])
    environment = installed(sdk)
    result = machine.test(environment)
    assert result.first("cannot-load")["remedy"].startswith("Install libgfortran.so.999 with")
    assert [c["outcome"] for c in result.stage("system")["checks"]] == ["failed"]
    assert result.computed("rocBLAS")
    machine.test(environment, LD_LIBRARY_PATH=host.parent).succeeded()


def test_a_library_that_crashes_as_it_loads(sample_environment, machine):
    result = machine.test(sample_environment, SAMPLE_FAULTS="segfault:librocblas")
    assert result.first("crash")["file"] == f"{LIBRARIES}/lib/librocblas.so.4"
    assert {check["library"] for check in result.computed()} == {"hipBLASLt", "hiprtc"}


@pytest.mark.parametrize(
    ("library", "version", "words"),
    [("libm.so.6", "GLIBC_2.99", "newer Linux"), ("libstdc++.so.6", "GLIBCXX_3.4.99", "conda")],
)
def test_a_platform_that_is_too_old(environment, machine, tmp_path, library, version, words):
    script = put(tmp_path / "versions", f"{version} {{ global: future; }};")
    flag = f"-Wl,--version-script={script}"
    newer = native.library(tmp_path / library, "void future(void) {}", flag)
    source = "void future(void); void use(void) { future(); }"
    native.library(environment.site / CORE / "lib/libroctx64.so.4", source, links=[newer])
    [finding] = machine.test(environment, "--no-gpu").stage("load")["findings"]
    assert (finding["code"], version in finding["cause"]) == ("old-platform", True)
    assert words in finding["remedy"]


def test_a_second_copy_is_reported_and_a_second_name_is_not(environment, machine, tmp_path):
    own, other = environment.site / CORE / "lib/libamd_comgr.so.3", tmp_path / "libamd_comgr.so"
    shutil.copy(own, other)
    finding = machine.test(environment, "--no-gpu", LD_PRELOAD=other).only("shadowed-library")
    assert (finding["file"], other.name in finding["cause"]) == (f"{CORE}/lib/{own.name}", True)
    other.unlink()
    other.hardlink_to(own)
    machine.test(environment, "--no-gpu", LD_PRELOAD=other).succeeded()


def test_another_rocm_on_the_library_path_does_not_win(sample_environment, sample_sdk, machine):
    result = machine.test(sample_environment, LD_LIBRARY_PATH=sample_sdk / "lib")
    assert result.only("shadowed-library", "warning")["file"] == "LD_LIBRARY_PATH"


@pytest.mark.parametrize(("fault", "code"), [("error", 0), ("segfault", 1)])
def test_a_tool_may_miss_the_gpu_but_may_not_crash(sample_environment, machine, fault, code):
    result = machine.test(sample_environment, "--no-gpu", SAMPLE_FAULTS=f"{fault}:rocminfo")
    assert (result.code, len(result.findings("tool-failed"))) == (code, code)


def test_a_tool_that_has_lost_its_companion(sdk, machine):
    put(sdk / "bin/hipcc", '#!/bin/sh\nexec "$(dirname "$0")/amdllvm"\n')
    assert "amdllvm" in machine.test(installed(sdk), "--no-gpu").only("tool-failed")["cause"]


def test_a_tool_is_run_through_its_console_script(environment, machine):
    script = put(environment.root / "bin/rocminfo", f"#!{environment.python}\nimport absent\n")
    script.chmod(0o755)
    assert "'absent'" in machine.test(environment, "--no-gpu").only("tool-failed")["cause"]
    # One that the wheel did not install is not its own.
    [record] = environment.site.glob("rocm_sdk_core-*/RECORD")
    put(record, record.read_text().replace("../../../bin/rocminfo,", "../../../bin/other,"))
    machine.test(environment, "--no-gpu").succeeded()


GLOBBING_ROCM_SDK = """
import ctypes, pathlib
from . import _dist_info

def find_libraries(*names):
    site = pathlib.Path(__file__).parents[1]
    return [next(site.glob(f"*/lib/{_dist_info.ALL_LIBRARIES[n].so_pattern}")) for n in names]

def initialize_process(*, preload_shortnames):
    for path in find_libraries(*preload_shortnames):
        ctypes.CDLL(str(path), ctypes.RTLD_GLOBAL)
"""


def test_wheels_with_no_manifest_and_no_rpaths(sample_sdk, environment):
    """As TheRock's packager leaves libraries that its own build did not give an RPATH."""
    for package in (CORE, LIBRARIES):
        shutil.rmtree(environment.site / package / ".rocwheel")
    (environment.site / CORE / "_native.abi3.so").unlink()
    for record in environment.site.glob("rocm_sdk_*.dist-info/RECORD"):
        lines = record.read_text().splitlines(keepends=True)
        put(record, "".join(x for x in lines if (environment.site / x.split(",")[0]).exists()))
    command = [ROCWHEEL, "test", "--json", "--python", environment.python]
    assert "rocm-sdk-core.json" in smoke(*command).first("cannot-load")["cause"]
    put(environment.site / "rocm_sdk/__init__.py", GLOBBING_ROCM_SDK)
    assert smoke(*command).succeeded().computed("rocBLAS")

    put(environment.site / HIP, (sample_sdk / "lib/libamdhip64.so.6").read_bytes())
    result = smoke(*command)
    assert "libhsa-runtime64.so.1" in str(result.first("missing-library"))
    finding = next(f for f in result.findings("cannot-load") if f["file"] == HIP)
    assert finding["cause"].startswith("it needs libhsa-runtime64.so.1, which cannot be found")


def test_what_is_no_rocm_environment_is_refused(tmp_path):
    for python, words in {
        Environment.create(tmp_path).python: "no ROCm wheels",
        shutil.which("true"): "not a working Python",
        tmp_path / "absent": "Check the path",
    }.items():
        assert words in smoke(ROCWHEEL, "test", "--python", python).refusal()


def test_the_json_hides_the_user_whatever_the_home_is_called(sample_dist, machine, tmp_path):
    home = tmp_path / "山田 太郎"
    environment = Environment.create(home / "venv").install(sample_dist, installer="uv")
    user = {"HOME": home, "USER": "yamada", "MIOPEN_USER_DB_PATH": "/scratch/yamada/db"}
    result = machine.test(environment, **user, SECRET_TOKEN="hunter2").succeeded()
    assert result.json["site_packages"].startswith("~/venv/")
    assert result.json["machine"]["variables"]["MIOPEN_USER_DB_PATH"] == "/scratch/<user>/db"
    assert not any(word in result.stdout for word in ("山田", "yamada", "hunter2"))


def test_the_current_folder_shadows_nothing(sample_environment, machine, tmp_path, monkeypatch):
    for module in ("json", "sysconfig", "importlib"):
        put(tmp_path / f"{module}.py", "raise SystemExit(1)")
    monkeypatch.chdir(tmp_path)
    machine.test(sample_environment).succeeded()


def test_an_uninstalled_core_is_to_be_installed_again(environment):
    environment.pip("uninstall", "rocm-sdk-core", installer="uv")
    result = smoke(ROCWHEEL, "test", "--python", environment.python, "--json", "--no-gpu")
    assert '--index-url INDEX "rocm==6.4.0"' in result.json["first"]["remedy"]
