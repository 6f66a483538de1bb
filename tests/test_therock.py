"""`rocwheel therock`: the command line, the output places and the names of TheRock's packager."""

import json
import tarfile
import zipfile

import pytest

from support import wheels
from support.commands import check, rocwheel, run
from support.environments import Environment
from support.inputs import FAMILIES, as_artifacts, put, stage

ONE_FAMILY = {"gfx110X-dgpu": FAMILIES["gfx110X-dgpu"]}
TAG = "py3-none-linux_x86_64.whl"


def describe(artifacts, **manifest):
    path = stage(artifacts, "base_lib_generic") / "share/therock/therock_manifest.json"
    put(path, json.dumps(manifest))
    return artifacts


def therock(artifacts, dest, *flags, **options):
    return rocwheel("therock", f"--artifact-dir={artifacts}", "--dest-dir", dest, *flags, **options)


def written(dest):
    return sorted(str(path.relative_to(dest)) for path in dest.rglob("*") if path.is_file())


def requirements(sdist):
    with tarfile.open(sdist) as tar:
        lines = tar.extractfile(tar.getnames()[0]).read().decode().splitlines()
    return {line.removeprefix("Requires-Dist: ") for line in lines if "Requires-Dist: " in line}


@pytest.fixture
def artifacts(sample_sdk, tmp_path):
    return describe(as_artifacts(sample_sdk, tmp_path / "artifacts", ONE_FAMILY))


def test_the_line_in_therocks_workflow(artifacts, tmp_path):
    empty = ["--linux-amdgpu-families=", "--windows-amdgpu-families="]
    therock(artifacts, tmp_path / "out", "--version=7.13.0.dev0+abc123", *empty).succeeded()
    version = "7.13.0.dev0+abc123"
    assert written(tmp_path / "out") == [
        f"dist/rocm-{version}.tar.gz",
        *(
            f"dist/rocm_{name}-{version}-{TAG}"
            for name in ("profiler", "sdk_core", "sdk_devel", "sdk_libraries_gfx110x_dgpu")
        ),
    ]
    check(tmp_path / "out/dist").succeeded()
    environment = Environment.create(tmp_path / "venv")
    environment.install(tmp_path / "out/dist", f"rocm[libraries,devel,profiler]=={version}")
    run(environment.root / "bin/rocm-sdk", "test")
    code = "from rocm_sdk_core._dist_info import ALL_PACKAGES, __version__; print(__version__)"
    assert environment.evaluate(code) == version


def test_other_gpus_code_stays(artifacts, tmp_path):
    therock(artifacts, tmp_path, "--version=1").succeeded()
    files = wheels.read(wheels.find(tmp_path / "dist", "libraries"))
    [rocblas] = [data for name, data in files.items() if name.endswith("librocblas.so.4")]
    assert b"amdgcn-amd-amdhsa--gfx90a" in rocblas


def test_the_default_version(artifacts, tmp_path):
    assert "--version" in therock(artifacts, tmp_path, cwd=tmp_path).refusal()
    put(tmp_path / "version.json", '{"rocm-version": "7.9.0"}')
    assert therock(artifacts, tmp_path, "--json", cwd=tmp_path).json["version"] == "7.9.0.dev0"
    describe(artifacts, rocm_version="7.10.0")
    assert therock(artifacts, tmp_path, "--json", "--version=").json["version"] == "7.10.0.dev0"


def test_a_version_suffix_is_in_every_payloads_name(artifacts, tmp_path):
    therock(artifacts, tmp_path, "--version=1", "--version-suffix=_v1").succeeded()
    environment = Environment.create(tmp_path / "venv")
    environment.install(tmp_path / "dist", "rocm[libraries,devel]", installer="uv")
    run(environment.root / "bin/rocm-sdk", "test")
    run(environment.root / "bin/rocminfo")
    assert sorted(path.name for path in environment.site.glob("_rocm*")) == [
        f"_rocm_sdk_{name}_v1" for name in ("core", "devel", "libraries_gfx110X_dgpu")
    ]
    assert "letters" in therock(artifacts, tmp_path, "--version-suffix=/../x").refusal()


def test_compression_and_tag(artifacts, tmp_path):
    flags = ["--version=1", "--wheel-compression", "--no-wheel-compression"]
    variables = {"ROCM_SDK_WHEEL_PLATFORM_TAG": "manylinux_2_39_x86_64"}
    therock(artifacts, tmp_path, *flags, env=variables).succeeded()
    for path in (tmp_path / "dist").glob("*.whl"):
        assert path.name.endswith("-py3-none-manylinux_2_39_x86_64.whl")
        with zipfile.ZipFile(path) as wheel:
            payload = [each for each in wheel.infolist() if ".dist-info/" not in each.filename]
            assert {member.compress_type for member in payload} == {zipfile.ZIP_STORED}
    refusal = therock(artifacts, tmp_path, env={"ROCM_SDK_WHEEL_PLATFORM_TAG": "../x"}).refusal()
    assert "ROCM_SDK_WHEEL_PLATFORM_TAG" in refusal


def test_flags_with_no_meaning_here_say_why(artifacts, tmp_path):
    flags = ["--version=1", "--no-build-packages", "--devel-tarball-compression"]
    result = therock(artifacts, tmp_path / "out", *flags).succeeded()
    assert "stages no package folders" in result.stderr
    assert "has no effect" in result.stderr
    assert not (tmp_path / "out").exists()
    undone = ["--build-packages", "--no-devel-tarball-compression"]
    assert therock(artifacts, tmp_path / "out", *flags, *undone).succeeded().stderr == ""
    assert written(tmp_path / "out")


def test_several_families_each_get_a_folder(sample_sdk, tmp_path):
    artifacts = as_artifacts(sample_sdk, tmp_path / "artifacts")
    for family in FAMILIES:
        put(stage(artifacts, f"blas_dev_{family}") / "include/family.h", family)
    therock(artifacts, tmp_path / "out", "--version=1").succeeded()
    dist = tmp_path / "out/dist"
    for family in FAMILIES:
        assert written(dist / family) == ["rocm-1.tar.gz", f"rocm_sdk_devel-1-{TAG}"]
        check(dist, dist / family).succeeded()
    environment = Environment.create(tmp_path / "venv")
    environment.install(dist, "rocm[libraries,devel]", "--find-links", dist / "gfx90a")
    root = (
        environment.site / run(environment.root / "bin/rocm-sdk", "path", "--root").stdout.strip()
    )
    assert (root.name, (root / "include/family.h").read_text()) == ("_rocm_sdk_devel", "gfx90a")
    assert (root / "lib/rocblas/library/TensileLibrary_lazy_gfx90a.dat").is_file()


def test_a_declared_gpu_must_have_artifacts(artifacts, tmp_path):
    describe(artifacts, flags={"KPACK_SPLIT_ARTIFACTS": True})
    result = therock(artifacts, tmp_path, "--version=1", "--linux-amdgpu-families=gfx110X-all")
    assert "gfx1103, for which the input has no artifacts" in result.refusal()


def test_the_selector_offers_both_platforms_gpus(artifacts, tmp_path):
    describe(artifacts, flags={"KPACK_SPLIT_ARTIFACTS": True})
    release = [
        "--linux-amdgpu-families=gfx1100;gfx1101",
        "--windows-amdgpu-families=gfx1101, gfx1151",
    ]
    therock(artifacts, tmp_path, "--version=1", *release).succeeded()
    assert requirements(tmp_path / "dist/rocm-1.tar.gz") >= {
        'rocm-sdk-device-gfx1100==1; sys_platform == "linux" and extra == "device-all"',
        'rocm-sdk-device-gfx1101==1; extra == "device-gfx1101"',
        'rocm-sdk-device-gfx1151==1; sys_platform == "win32" and extra == "device-gfx1151"',
        'rocm-profiler==1; sys_platform == "linux" and extra == "profiler"',
        'rocm-sdk-libraries==1; extra == "libraries"',
    }
    check(tmp_path / "dist").succeeded()
    for installer in ("pip", "uv"):
        environment = Environment.create(tmp_path / installer)
        environment.install(tmp_path / "dist", "rocm[device-all]", installer=installer)
        devices = [name for name in environment.distributions() if "device" in name]
        assert devices == ["rocm_sdk_device_gfx1100", "rocm_sdk_device_gfx1101"]


@pytest.mark.parametrize("is_split", [True, False])
def test_linux_and_windows_jobs_write_the_same_selector(artifacts, tmp_path, is_split):
    windows = tmp_path / "windows-artifacts"
    put(stage(windows, "blas_lib_generic") / "bin/rocblas/shared.txt")
    put(stage(windows, "blas_lib_gfx1151") / "bin/rocblas/gfx1151.txt")
    release = ["--linux-amdgpu-families=gfx110X-dgpu", "--windows-amdgpu-families=gfx1151"]
    for layout, job in {"linux": artifacts, "windows": windows}.items():
        describe(job, flags={"KPACK_SPLIT_ARTIFACTS": is_split})
        therock(job, tmp_path / layout, "--version=1", "--layout", layout, *release).succeeded()
    one, other = (tmp_path / layout / "dist/rocm-1.tar.gz" for layout in ("linux", "windows"))
    assert one.read_bytes() == other.read_bytes()
    assert not list(other.parent.glob("rocm_profiler*"))


def test_linux_publishes_first_though_an_earlier_release_has_windows(artifacts, tmp_path):
    release = ["--linux-amdgpu-families=gfx110X-dgpu", "--windows-amdgpu-families=gfx1151"]
    for version in "12":
        therock(artifacts, tmp_path / version, f"--version={version}", *release).succeeded()
    rocwheel("index", tmp_path / "1/dist", "--out", tmp_path / "simple").succeeded()
    page = tmp_path / "simple/rocm-sdk-core/index.json"
    project = json.loads(page.read_text())
    windows = dict.fromkeys(["filename", "url"], "rocm_sdk_core-1-py3-none-win_amd64.whl")
    project["files"].append(project["files"][0] | windows)
    put(page, json.dumps(project))
    rocwheel("index", tmp_path / "2/dist", "--out", tmp_path / "simple").succeeded()


def test_the_artifacts_and_not_the_flags_say_what_is_built_and_where(
    sample_sdk, artifacts, tmp_path
):
    two = as_artifacts(sample_sdk, tmp_path / "two")
    therock(two, tmp_path / "a", "--version=1", "--linux-amdgpu-families=gfx110X-dgpu").succeeded()
    assert any("libraries_gfx90a" in name for name in written(tmp_path / "a"))
    flags = ["--version=1", "--linux-amdgpu-families=gfx110X-dgpu;gfx90a"]
    therock(artifacts, tmp_path / "b", *flags).succeeded()
    assert "dist/rocm-1.tar.gz" in written(tmp_path / "b")
