"""`--only` packs some libraries and what they need, and the other commands know it."""

import shutil

import pytest

import rocwheel as api
from support import kpack, native, wheels
from support.commands import CORE, LIBRARIES, build, check, rocwheel
from support.environments import Environment
from support.inputs import as_artifacts, put, stage
from support.workflow import run_action

FAMILY = ("--family", "gfx110X-dgpu")
BOTH = ("gfx110X-dgpu", "gfx90a")
RUNTIME = {"libamd_comgr.so.3", "libamdhip64.so.6", "libhsa-runtime64.so.1"}


def pack(source, out, only, *flags):
    return build(source, *FAMILY, "--only", only, *flags, out=out).succeeded()


def packed(dist):
    """The paths in the install prefix of all that came from the input."""
    names = [name for wheel in dist.glob("rocm_sdk_*.whl") for name in wheels.names(wheel)]
    paths = {name.split("/", 1)[1] for name in names if name.startswith("_rocm_sdk")}
    return {path for path in paths if "/" in path and not path.startswith(".rocwheel")}


def libraries(dist):
    names = (path.split("/")[-1] for path in packed(dist))
    return {name for name in names if ".so." in name and not name.endswith(".hsaco")}


def diff(old, new):
    return rocwheel("diff", old, new, "--json")


@pytest.fixture(scope="module")
def rocblas_dist(sample_sdk, shared_dist):
    return shared_dist("rocblas-dist", sample_sdk, *FAMILY, "--only", "rocblas")


def test_a_library_comes_with_its_kernels_and_the_runtime_and_nothing_else(
    sample_dist, rocblas_dist
):
    kernels = {path for path in packed(sample_dist) if path.startswith("lib/rocblas/")}
    rest = {f"lib/{name}" for name in {*RUNTIME, "librocblas.so.4"}} | {".info/version"}
    assert packed(rocblas_dist) == kernels | rest
    whole, part = (wheels.read(wheels.find(d, "libraries")) for d in (sample_dist, rocblas_dist))
    assert all(whole[f"{LIBRARIES}/{path}"] == part[f"{LIBRARIES}/{path}"] for path in kernels)
    for name in ("core", "libraries"):
        assert wheels.manifest(wheels.find(rocblas_dist, name))["only"] == ["rocblas"]
        assert "only" not in wheels.manifest(wheels.find(sample_dist, name))
    assert wheels.member(wheels.find(rocblas_dist, "core"), "LICENSE.txt")


def test_what_is_linked_brings_its_own_kernels(sample_sdk, tmp_path):
    pack(sample_sdk, tmp_path, " MIOpen, librocblas.so.4,")
    assert libraries(tmp_path) >= {*RUNTIME, "libMIOpen.so.1", "librocblas.so.4"}
    folders = {"/".join(path.split("/")[:2]) for path in packed(tmp_path)}
    assert {"share/miopen", "lib/rocblas"} <= folders
    assert "lib/hipblaslt" not in folders


def test_what_is_opened_or_linked_by_way_of_other_software_comes_too(sdk, tmp_path):
    helper = native.library(sdk / "lib/rocm_sysdeps/lib/librocm_sysdeps_z.so.1")
    native.library(sdk / "lib/rocm_sysdeps/lib/librocm_sysdeps_unused.so.1")
    native.library(sdk / "lib/librocsparse.so.1")
    other = native.library(tmp_path / "other/libother.so.1", links=[helper])
    source = '#include <dlfcn.h>\nvoid *f(void) { return dlopen("librocsparse.so", 2); }'
    native.library(sdk / "lib/libhipsolver.so.0", source, links=[other])
    pack(sdk, tmp_path / "dist", "hipsolver", "--search-path", other.parent)
    [vendored] = libraries(tmp_path / "dist") - {
        "libhipsolver.so.0",
        "librocsparse.so.1",
        helper.name,
    }
    assert vendored.startswith("libother-")
    assert len(libraries(tmp_path / "dist")) == 4


def test_companions_come_and_devel_and_tools_do_not(sdk, tmp_path):
    native.library(sdk / "lib/librocfft.so.0", links=[sdk / "lib/libhiprtc.so.6"])
    wanted = ["lib/rocfft_kernel_cache.db", "include/hip/hip_runtime.h"]
    for path in [*wanted, "include/rocfft/rocfft.h", "share/rccl/a.xml", "share/unknown"]:
        put(sdk / path)
    result = pack(sdk, tmp_path / "dist", "rocfft")
    assert {path for path in packed(tmp_path / "dist") if ".so." not in path} == set(wanted)
    assert len(result.json["wheels"]) == 3
    assert not result.findings(severity="warning")
    assert not result.findings("missing-preload")


def test_only_its_own_kpack_archives_come(sdk, tmp_path):
    kpack.split((sdk / "lib/librocblas.so.4").resolve(), sdk)
    put(sdk / ".kpack/fft_lib_gfx1100.kpack", (sdk / ".kpack/blas_lib_gfx1100.kpack").read_bytes())
    pack(sdk, tmp_path / "dist", "rocblas")
    archives = {path for path in packed(tmp_path / "dist") if path.endswith(".kpack")}
    assert archives == {f".kpack/blas_lib_gfx110{digit}.kpack" for digit in "012"}


def test_the_runtime_alone_needs_no_family(sample_sdk, sample_dist, tmp_path):
    result = build(sample_sdk, "--only", "amdhip64", out=tmp_path).succeeded()
    assert (len(result.json["wheels"]), libraries(tmp_path)) == (2, RUNTIME)
    diff(sample_dist, tmp_path).succeeded()


def test_no_remedy_asks_for_a_wheel_that_the_release_lacks(sample_sdk, tmp_path):
    dist = tmp_path / "dist"
    assert not pack(sample_sdk, dist, "amdhip64").findings(severity="warning")
    [finding] = check(dist, "--simulate").findings("unchecked-simulation")
    assert "math library in --only" in finding["remedy"]
    environment = Environment.create(tmp_path / "venv").install(dist, "rocm", installer="uv")
    for call in ("find_libraries('rocblas')", "_dist_info.ALL_PACKAGES['devel'].libraries()"):
        program = f"import rocm_sdk._dist_info\ntry: rocm_sdk.{call}\n"
        message = environment.evaluate(program + "except ModuleNotFoundError as e: print(e)")
        assert ("--only amdhip64" in message, "pip" in message) == (True, False)


@pytest.fixture
def unlike_families(sample_sdk, tmp_path):
    """Artifacts in which only gfx90a's rocFFT links hiprtc and rocRAND."""
    artifacts = as_artifacts(sample_sdk, tmp_path / "artifacts")
    for family in BOTH:
        lib = stage(artifacts, f"fft_lib_{family}") / "lib"
        more = [sample_sdk / "lib/libhiprtc.so.6", native.library(lib / "librocrand.so.1")]
        native.library(lib / "librocfft.so.0", links=more if family == "gfx90a" else [])
    return artifacts


def test_each_family_gets_what_its_own_libraries_need(unlike_families, tmp_path):
    build(unlike_families, "--only", "rocfft", out=tmp_path / "dist").succeeded()
    having = [
        wheel.name.split("-")[0]
        for wheel in (tmp_path / "dist").glob("*.whl")
        if any("librocrand" in name for name in wheels.names(wheel))
    ]
    assert having == ["rocm_sdk_libraries_gfx90a"]


def test_the_jobs_of_one_release_write_the_same_core(unlike_families, tmp_path):
    for family in BOTH:
        own = tmp_path / f"{family}-artifacts"
        others = shutil.ignore_patterns(*(f"*_lib_{other}" for other in BOTH if other != family))
        shutil.copytree(unlike_families, own, symlinks=True, ignore=others)
        flags = ["--only", "rocfft", "--family", family, "--release-families", ",".join(BOTH)]
        build(own, *flags, out=tmp_path / family).succeeded()
    first, second = (wheels.find(tmp_path / family, "core") for family in BOTH)
    assert first.read_bytes() == second.read_bytes()
    assert not any(path.startswith("bin/") for path in packed(tmp_path / "gfx90a"))
    check(tmp_path / BOTH[0], wheels.find(tmp_path / "gfx90a", "libraries")).succeeded()


def test_a_family_that_lacks_the_library_is_named(sample_sdk, tmp_path):
    artifacts = as_artifacts(sample_sdk, tmp_path / "artifacts")
    shutil.rmtree(artifacts / "miopen_lib_gfx90a")
    flags = [artifacts, "--only", "miopen"]
    for families in ([], ["--family", "gfx90a"]):
        assert "no miopen for gfx90a" in build(*flags, *families, out=tmp_path / "dist").refusal()
    build(*flags, *FAMILY, out=tmp_path / "dist").succeeded()


def test_a_family_may_lack_what_upstream_does_not_build_for_it(sample_sdk, tmp_path):
    artifacts = as_artifacts(sample_sdk, tmp_path / "artifacts", {"gfx1102": ("gfx1102",)})
    for file in artifacts.glob("*/project/stage/lib/libhipblaslt*"):
        file.unlink()
    result = build(artifacts, "--only", "rocblas,hipblaslt", out=tmp_path / "dist").succeeded()
    assert any("no hipblaslt for gfx1102" in each["cause"] for each in result.findings("left-out"))
    assert "gfx1102" in build(artifacts, "--only", "hipblaslt", out=tmp_path / "none").refusal()


def test_a_build_from_such_wheels_remembers_the_list(
    sample_sdk, sample_dist, rocblas_dist, tmp_path
):
    result = build(rocblas_dist, "--compress-kernels", out=tmp_path / "again").succeeded()
    assert not result.findings("missing-preload")
    assert packed(tmp_path / "again") == packed(rocblas_dist)
    assert wheels.manifest(wheels.find(tmp_path / "again", "core"))["only"] == ["rocblas"]
    diff(sample_dist, tmp_path / "again").succeeded()
    build(rocblas_dist, sample_sdk, out=tmp_path / "whole").succeeded()
    assert "only" not in wheels.manifest(wheels.find(tmp_path / "whole", "core"))


def test_artifacts_wheels_and_the_device_split_are_narrowed_alike(
    sample_sdk, sample_dist, rocblas_dist, tmp_path
):
    expected = packed(rocblas_dist) - {".info/version"}
    artifacts = as_artifacts(sample_sdk, tmp_path / "artifacts")
    for index, (source, *flags) in enumerate(
        [[artifacts], [sample_dist], [sample_sdk, "--split=device"]]
    ):
        pack(source, tmp_path / str(index), "rocblas", *flags)
        found = packed(tmp_path / str(index))
        assert {path for path in found if path.startswith(("lib/", "bin/"))} == expected, source


@pytest.mark.parametrize(
    ("only", "message"),
    [
        ("rocblas,cublas", '"cublas" is no public library'),
        ("rocblas,rccl", "the input has no rccl"),
        (" , ", "it names no library"),
    ],
)
def test_a_library_that_cannot_be_packed_is_refused(sample_sdk, tmp_path, only, message):
    refusal = build(sample_sdk, *FAMILY, "--only", only, out=tmp_path / "dist").refusal()
    assert message in refusal
    assert "miopen" in refusal


def test_a_fault_counts_only_in_what_is_packed(sdk, tmp_path):
    next(sdk.glob("lib/hipblaslt/library/*lazy_gfx1100.dat")).unlink()
    pack(sdk, tmp_path / "dist", "rocblas")
    check(sdk, *FAMILY, "--only", "rocblas").succeeded()
    next(sdk.glob("lib/rocblas/library/*lazy_gfx1100.dat")).unlink()
    check(sdk, *FAMILY, "--only", "rocblas").only("no-kernels")


def test_check_and_the_smoke_test_miss_nothing(rocblas_dist, machine, tmp_path):
    assert check(rocblas_dist).succeeded().findings(severity="warning") == []
    assert "--only rocblas" in rocwheel("check", rocblas_dist).stdout
    environment = Environment.create(tmp_path / "venv").install(rocblas_dist, installer="uv")
    result = machine.add_gpu(110000).test(environment, SAMPLE_GPUS="gfx1100").succeeded()
    assert result.computed("rocBLAS")
    assert result.findings(severity="warning") == []
    [skipped] = result.computed("MIOpen", "skipped")
    assert "--only rocblas" in skipped["detail"]
    program = "import rocm_sdk\ntry: rocm_sdk.find_libraries('miopen')\n"
    program += "except FileNotFoundError as error: print(error)"
    assert "--only rocblas" in environment.evaluate(program)


def test_diff_excuses_what_was_not_asked_for_and_no_more(sdk, sample_dist, rocblas_dist, tmp_path):
    result = diff(sample_dist, rocblas_dist).succeeded()
    assert any("miopen" in change["lost"] for change in result.json["changes"])
    assert "on purpose" in result.only("left-out", "note")["cause"]

    build(sdk, "--family", "gfx1100", "--only", "rocblas", out=tmp_path / "one").succeeded()
    lost = diff(sample_dist, tmp_path / "one").findings("lost-coverage", "error")
    assert [finding["file"] for finding in lost] == ["gfx1101", "gfx1102"]

    put(sdk / "lib/rocblas/library/more.txt")
    pack(sdk, tmp_path / "more", "rocblas,miopen")
    lost = diff(tmp_path / "more", rocblas_dist).findings("lost-coverage", "error")
    assert {finding["file"].split("/")[-1] for finding in lost} == {"more.txt"}


def test_diff_reports_a_lost_dependency_if_the_same_was_asked_for(sdk, tmp_path):
    for name, links in {"old": [sdk / "lib/libhiprtc.so.6"], "new": []}.items():
        native.library(sdk / "lib/librocfft.so.0", links=[sdk / "lib/libamdhip64.so.6", *links])
        pack(sdk, tmp_path / name, "rocfft")
    assert diff(tmp_path / "old", tmp_path / "new").only("lost-coverage")["file"] == "hiprtc"


def test_the_python_api_and_the_action_have_both_flags(sample_sdk, tmp_path):
    pack(sample_sdk, tmp_path / "command", "hipblaslt,rocblas", "--compress-kernels")
    options = {"families": FAMILY[1], "only": ["rocblas", "hipblaslt"], "compress_kernels": True}
    assert api.build(sample_sdk, version="6.4.0", out=tmp_path / "api", **options)["ok"]
    inputs = {"command": "build", "paths": str(sample_sdk), "version": "6.4.0", "out": "action"}
    inputs |= {"family": FAMILY[1], "only": "rocblas, hipblaslt", "compress-kernels": "true"}
    assert run_action(tmp_path, inputs)[0].returncode == 0
    expected = wheels.digests(tmp_path / "command")
    assert wheels.digests(tmp_path / "api") == wheels.digests(tmp_path / "action") == expected


@pytest.mark.wine
def test_windows_wheels_are_narrowed_and_compressed(windows_trees, tmp_path):
    pack(windows_trees / "hip-sdk", tmp_path, "rocblas", "--compress-kernels")
    dlls = {path.split("/")[-1].lower() for path in packed(tmp_path) if path.endswith(".dll")}
    assert "rocblas.dll" in dlls
    assert not any("hipblaslt" in dll for dll in dlls)
    assert {f"{CORE}/bin/{dll}" for dll in dlls} & set(wheels.names(wheels.find(tmp_path, "core")))
    kernels = wheels.member(wheels.find(tmp_path, "libraries"), "Kernels.so-000-gfx1100.hsaco")
    assert kernels.startswith(b"CCOB")
    check(tmp_path).succeeded()
