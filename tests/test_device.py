"""The device split: host libraries once, and a wheel of kernels for each GPU."""

import collections
import json
import shutil

import pytest

from support import native, wheels
from support.commands import build, check, run
from support.environments import Environment
from support.inputs import as_artifacts, put, stage

HOST = "_rocm_sdk_libraries"
GPUS = ["gfx1100", "gfx1101", "gfx1102", "gfx90a"]
SPLIT = ("--split", "device", "--family", "gfx110X-dgpu,gfx90a")


@pytest.fixture(scope="module")
def device_dist(sample_sdk, tmp_path_factory):
    out = tmp_path_factory.mktemp("device-dist")
    build(sample_sdk, *SPLIT, out=out).succeeded()
    return out


@pytest.fixture
def split_artifacts(sample_sdk, tmp_path):
    """As TheRock splits them: host code in generic artifacts, and one artifact for each GPU."""
    artifacts = as_artifacts(sample_sdk, tmp_path / "artifacts", {gpu: [gpu] for gpu in GPUS})
    for name in ("blas", "miopen"):
        for gpu in GPUS:
            for library in stage(artifacts, f"{name}_lib_{gpu}").glob("lib/*.so*"):
                (stage(artifacts, f"{name}_lib_generic") / "lib").mkdir(exist_ok=True)
                library.replace(stage(artifacts, f"{name}_lib_generic") / "lib" / library.name)
    info = stage(artifacts, "base_lib_generic") / "share/therock/therock_manifest.json"
    put(info, json.dumps({"flags": {"KPACK_SPLIT_ARTIFACTS": True}}))
    return artifacts


def holders(dist):
    """For each path in the libraries' folder, the distributions that install it."""
    found = collections.defaultdict(list)
    for wheel in dist.glob("*.whl"):
        for name in wheels.names(wheel):
            if name.startswith(f"{HOST}/"):
                found[name.removeprefix(f"{HOST}/")].append(wheel.name.split("-")[0])
    return found


def self_test(environment, gpu):
    command = (environment.root / "bin/rocm-sdk", "test", "--json")
    return json.loads(run(*command, env={"SAMPLE_GPUS": gpu}, check=False).stdout)


def test_each_file_is_in_one_wheel_and_kernels_are_in_their_gpus(device_dist):
    for path, names in holders(device_dist).items():
        gpus = [gpu for gpu in GPUS if gpu in path]
        assert names == [f"rocm_sdk_device_{gpus[0]}" if gpus else "rocm_sdk_libraries"], path
    result = check(device_dist).succeeded()
    assert {(cell["target"], cell["status"]) for cell in result.json["coverage"]} == {
        (gpu, "complete") for gpu in GPUS
    }
    metadata = wheels.member(wheels.find(device_dist, "device_gfx90a"), "/METADATA")
    assert b"Requires-Dist: rocm-sdk-libraries==6.4.0\n" in metadata


def test_a_damaged_device_wheel_is_caught(device_dist, tmp_path):
    dist = shutil.copytree(device_dist, tmp_path / "dist")
    with wheels.editing(wheels.find(dist, "device_gfx1101")) as files:
        del files[f"{HOST}/lib/rocblas/library/Kernels.so-000-gfx1101.hsaco"]
    assert "gfx1101" in check(dist).only("missing-kernel-file")["file"]


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_uninstalling_one_leaves_the_others_whole(device_dist, tmp_path, installer):
    environment = Environment.create(tmp_path / "venv")
    environment.install(device_dist, "rocm[device-gfx1100,device-gfx90a]", installer=installer)
    assert self_test(environment, "gfx1100")["ok"]
    yes = ["--yes"] * (installer == "pip")
    environment.pip("uninstall", *yes, "rocm-sdk-device-gfx1100", installer=installer)
    assert not list(environment.site.glob(f"{HOST}/**/*gfx1100*"))
    assert self_test(environment, "gfx90a")["ok"]
    report = self_test(environment, "gfx1100")
    assert not report["ok"]
    assert "rocm[libraries-gfx1100]" in report["first"]["remedy"]
    code = "import rocm_sdk; print(rocm_sdk._dist_info.determine_target_family())"
    assert environment.evaluate(code) == "gfx90a"


def test_the_host_wheel_alone_covers_no_gpu(device_dist, tmp_path):
    environment = Environment.create(tmp_path / "venv").install(device_dist, installer="uv")
    assert environment.distributions() == ["rocm", "rocm_sdk_core", "rocm_sdk_libraries"]
    environment.evaluate("import rocm_sdk; rocm_sdk.preload_libraries('rocblas')")
    assert "libraries-gfx1102" in self_test(environment, "gfx1102")["first"]["remedy"]


@pytest.mark.parametrize(
    ("installer", "extra", "wanted", "expected"),
    [
        ("pip", "device", "gfx1101", ["gfx1101"]),
        ("uv", "device", "GFX90A,gfx1100", ["gfx1100", "gfx90a"]),
        ("uv", "device-all", "gfx1101", GPUS),
    ],
)
def test_extras(device_dist, tmp_path, installer, extra, wanted, expected):
    environment = Environment.create(tmp_path / "venv")
    variables = {"ROCM_SDK_TARGET_FAMILY": wanted}
    environment.install(device_dist, f"rocm[{extra}]", installer=installer, env=variables)
    devices = [name for name in environment.distributions() if "device" in name]
    assert devices == [f"rocm_sdk_device_{gpu}" for gpu in expected]


def test_jobs_that_build_one_gpu_each_agree(sample_sdk, device_dist, tmp_path):
    release = ("--split", "device", "--release-families", "gfx110X-dgpu,gfx90a")
    build(sample_sdk, *release, "--family", "gfx90a", out=tmp_path).succeeded()
    part = wheels.digests(tmp_path)
    assert len(part) == 4
    assert part.items() <= wheels.digests(device_dist).items()


def test_artifacts_ask_for_the_split_and_say_who_owns_a_file(split_artifacts, tmp_path):
    put(stage(split_artifacts, "fft_lib_gfx90a:xnack+") / "lib/rocfft_kernel_cache.db")
    build(split_artifacts, out=tmp_path / "dist").succeeded()
    found = holders(tmp_path / "dist")
    assert found["lib/rocfft_kernel_cache.db"] == ["rocm_sdk_device_gfx90a"]
    # Every GPU's artifact has it.
    assert found["share/miopen/db/gfx908.tn.model"] == ["rocm_sdk_libraries"]
    assert all(len(names) == 1 for names in found.values())
    check(tmp_path / "dist").succeeded()

    build(split_artifacts, "--split", "family", out=tmp_path / "family").succeeded()
    assert wheels.find(tmp_path / "family", "libraries_gfx90a")


def test_one_path_with_other_bytes_for_each_gpu_is_refused(split_artifacts, tmp_path):
    for gpu in GPUS[:2]:
        put(stage(split_artifacts, f"fft_lib_{gpu}") / "lib/rocfft_kernel_cache.db", gpu)
    finding = build(split_artifacts, out=tmp_path / "dist").only("path-collision")
    assert "fft_lib_gfx1101" in finding["file"]
    assert "fft_lib_gfx1100" in finding["cause"]


def test_host_code_in_device_wheels_reaches_core_and_shares_what_it_needs(
    split_artifacts, sample_sdk, tmp_path
):
    third_party = native.library(tmp_path / "third-party/libfmt.so.9")
    for gpu in GPUS[:2]:
        plugin = (
            stage(split_artifacts, f"miopen_lib_{gpu}") / f"lib/libMIOpenCKGroupedConv_{gpu}.so"
        )
        native.library(plugin, links=[sample_sdk / "lib/libamdhip64.so.6", third_party])
    build(split_artifacts, "--search-path", third_party.parent, out=tmp_path / "dist").succeeded()
    assert all(len(names) == 1 for names in holders(tmp_path / "dist").values())
    environment = Environment.create(tmp_path / "venv")
    environment.install(tmp_path / "dist", "rocm[device-gfx1101]", installer="uv")
    plugin = environment.site / HOST / "lib/libMIOpenCKGroupedConv_gfx1101.so"
    environment.evaluate("import ctypes, sys; ctypes.CDLL(sys.argv[1])", plugin)
