"""Stand-ins with the shape of whole AMD releases build with no error, and pass the smoke test."""

import shutil

import pytest

from support import wheels
from support.commands import CORE, build, check, run
from support.environments import Environment
from support.release import FAMILY, Release, behind_alternatives

# OpenCL's loader is the host's, on purpose.
TRUE_WARNINGS = {"host-library", "untuned"}
PUBLIC = {"amdhip64", "amd_smi", "hipblas", "hipsolver", "hipsparse", "rocsolver", "rccl", "miopen"}


@pytest.fixture(scope="module")
def releases(sample_sdk, tmp_path_factory):
    made = {}

    def release(major):
        if major not in made:
            sample = tmp_path_factory.mktemp("sample") / "sdk"
            ignore = shutil.ignore_patterns("*gfx90a*")
            shutil.copytree(sample_sdk, sample, symlinks=True, ignore=ignore)
            made[major] = Release(tmp_path_factory.mktemp("release") / "rocm", sample, major)
        return made[major]

    return release


def as_input(release, form, folder):
    if form == "artifacts":
        return [release.as_artifacts(folder, by_device=release.major == 10)]
    prefix = behind_alternatives(release.prefix, folder) if release.major == 10 else release.prefix
    return [prefix, "--family", FAMILY]


@pytest.mark.parametrize(
    ("major", "form"),
    [(6, "prefix"), (7, "prefix"), (7, "artifacts"), (10, "prefix"), (10, "artifacts")],
)
def test_a_whole_release(releases, machine, tmp_path, major, form):
    dist = tmp_path / "dist"
    result = build(*as_input(releases(major), form, tmp_path / "input"), out=dist).succeeded()
    for report in (result, check(dist).succeeded()):
        warnings = report.findings(severity="warning")
        assert [each for each in warnings if each["code"] not in TRUE_WARNINGS] == []
    manifests = [wheels.manifest(wheel) for wheel in dist.glob("rocm_sdk_*.whl")]
    assert {name for manifest in manifests for name in manifest["libraries"]} >= PUBLIC
    assert any("rocfft_rtc_helper" in name for name in wheels.names(wheels.find(dist, "libraries")))
    profiler = wheels.names(next(dist.glob("rocm_profiler*")))
    assert any(name.endswith("share/rocprofiler-systems/setup-env.sh") for name in profiler)
    assert not any("examples" in name for name in profiler)

    kernels = "device-gfx1100" if (major, form) == (10, "artifacts") else "libraries"
    environment = Environment.create(tmp_path / "venv")
    environment.install(dist, f"rocm[libraries,{kernels},profiler]", installer="uv")
    tested = machine.add_gpu(110000).test(environment).succeeded()
    # These stand-ins have no functions.
    assert "hipBLAS was not checked" in tested.findings("call-failed", "warning")[0]["cause"]
    [load] = [stage for stage in tested.json["stages"] if stage["name"] == "load"]
    failed = [each["name"] for each in load["checks"] if each["outcome"] != "passed"]
    # It needs a Python package that few users have, so it only warns.
    assert failed == ([] if major == 6 else [f"{CORE}/bin/rocpd"])
    assert [each["severity"] for each in load["findings"]] == ["warning"] * len(failed)

    # These count as started whatever they exit with, since they need a GPU.
    for tool in ("amd-smi", "rocm-smi"):
        run(environment.root / "bin" / tool)
    code = "import ctypes as c, sys; assert c.CDLL(sys.argv[1]).open_aqlprofile()"
    environment.evaluate(code, environment.site / CORE / "lib/libhsa-runtime64.so.1")


@pytest.mark.wine
@pytest.mark.parametrize(
    ("major", "form"),
    [
        pytest.param(7, "artifacts", marks=pytest.mark.scheduled),
        pytest.param(10, "prefix", marks=pytest.mark.scheduled),
        (10, "artifacts"),
    ],
)
def test_a_whole_release_for_windows(windows, windows_trees, tmp_path, major, form):
    sample = tmp_path / "sample"
    for stage in windows_trees.glob("artifacts/*/build/stage"):
        shutil.copytree(stage, sample, dirs_exist_ok=True)
    release = Release(tmp_path / "rocm", sample, major, "windows")
    arguments = [release.prefix, "--family", FAMILY]
    if form == "artifacts":
        arguments = [release.as_artifacts(tmp_path / "artifacts")]
    assert check(*arguments).succeeded().findings(severity="warning") == []
    environment = windows.pack_and_install(tmp_path / "packed", *arguments)
    assert environment.test().succeeded().computed("rocBLAS")
