"""What AMD's builds have that the sample lacks, and what next month's may have."""

import shutil
import sqlite3

import pytest

import formats
import make_sdk
from support import native, wheels
from support.commands import CORE, LIBRARIES, build, check, rocwheel, run
from support.environments import Environment
from support.inputs import FAMILIES, as_artifacts, put, stage
from support.release import behind_alternatives

FAMILY = ("--family", "gfx110X-dgpu")
ONE_FAMILY = {"gfx110X-dgpu": FAMILIES["gfx110X-dgpu"]}


@pytest.fixture
def artifacts(sample_sdk, tmp_path):
    return as_artifacts(sample_sdk, tmp_path / "artifacts", ONE_FAMILY)


def members(*arguments):
    result = build(*arguments, "--dry-run", out="unused").succeeded()
    return result, [name for wheel in result.json["wheels"] for name in wheel["members"]]


def warnings(result):
    found = result.findings(severity="warning")
    return [finding for finding in found if finding["code"] != "untuned"]


def test_an_artifact_is_packed_by_what_it_holds_whatever_its_name(artifacts, tmp_path):
    (artifacts / "blas_lib_gfx110X-dgpu").rename(artifacts / "dense_lib_gfx110X-dgpu")
    (artifacts / "core-hip_lib_generic").rename(artifacts / "clr_lib_generic")
    put(stage(artifacts, "dense_lib_gfx110X-dgpu") / "share/dense/table.bin")
    put(stage(artifacts, "dense_dev_gfx110X-dgpu") / "include/dense.h")
    result = build(artifacts, out=tmp_path / "dist").succeeded()
    assert warnings(result) == []
    assert f"{CORE}/bin/rocminfo" in wheels.names(wheels.find(tmp_path / "dist", "core"))
    libraries = wheels.names(wheels.find(tmp_path / "dist", "libraries"))
    assert {f"{LIBRARIES}/lib/librocblas.so.4", f"{LIBRARIES}/share/dense/table.bin"} <= {
        *libraries
    }
    assert b"include/dense.h" in wheels.member(wheels.find(tmp_path / "dist", "devel"), ".tar")


@pytest.mark.parametrize("form", ["artifacts", "prefix"])
def test_a_new_library_that_links_to_hip_is_packed(sdk, artifacts, form):
    home = sdk if form == "prefix" else stage(artifacts, "novel_lib_gfx110X-dgpu")
    native.library(home / "lib/librocnovel.so.1", links=[sdk / "lib/libamdhip64.so"])
    put(home / "lib/rocnovel/table.bin")
    result, names = members(*([sdk, *FAMILY] if form == "prefix" else [artifacts]))
    assert {f"{LIBRARIES}/lib/librocnovel.so.1", f"{LIBRARIES}/lib/rocnovel/table.bin"} <= {*names}
    assert warnings(result) == []


def test_a_library_that_no_rule_takes_goes_to_the_wheel_that_needs_it(artifacts):
    leaf = native.library(stage(artifacts, "unheard_lib_generic") / "lib/libleaf.so.1")
    native.library(stage(artifacts, "fft_lib_gfx110X-dgpu") / "lib/libhipfft.so.0", links=[leaf])
    result, names = members(artifacts)
    assert f"{LIBRARIES}/lib/libleaf.so.1" in names
    assert warnings(result) == []


def test_a_new_library_that_core_needs_is_cores(sdk):
    new = native.library(sdk / "lib/libhsa-new.so.1", links=[sdk / "lib/libhsa-runtime64.so"])
    native.library(sdk / "lib/libroctx64.so.4", links=[new])
    native.library(sdk / "lib/libggml-hip.so", links=[sdk / "lib/libamdhip64.so"])
    result, names = members(sdk, *FAMILY)
    assert [name for name in names if "hsa-new" in name] == [f"{CORE}/lib/libhsa-new.so.1"]
    assert [finding["file"] for finding in warnings(result)] == [f"{sdk}/lib/libggml-hip.so"]


def test_a_renamed_compiler_is_packed(artifacts):
    native.program(stage(artifacts, "toolchain_run_generic") / "lib/llvm/bin/clang")
    put(stage(artifacts, "toolchain_lib_generic") / "lib/llvm/lib/clang/23/include/stddef.h")
    result, names = members(artifacts)
    assert f"{CORE}/lib/llvm/lib/clang/23/include/stddef.h" in names
    assert warnings(result) == []


def test_a_users_rule_is_never_overruled(sdk, tmp_path):
    leaf = native.library(sdk / "lib/libleaf.so.1")
    native.library(sdk / "lib/libhipfft.so.0", links=[leaf])
    rule = 'extends = "linux"\n[[rules]]\nwheel = "none"\npaths = ["lib/libleaf*"]\n'
    check(sdk, *FAMILY).succeeded()
    check(sdk, *FAMILY, "--layout", put(tmp_path / "mine.toml", rule)).only("missing-library")


def test_an_unknown_artifact_or_target_is_one_warning(artifacts):
    for number in range(9):
        put(stage(artifacts, "gadget_lib_generic") / f"share/gadget/{number}/data")
    put(stage(artifacts, "blas_lib_amdgcnspirv") / "lib/rocblas/library/portable.spv")
    found = warnings(members(artifacts)[0])
    assert [finding["code"] for finding in found] == ["unclaimed-file", "unknown-gpu"]
    assert "8 more" in found[0]["cause"]


@pytest.fixture
def gfx1250(sdk):
    """The sample, with a rocBLAS whose code for gfx1250 has the xnack bits on."""
    for path in [*sdk.glob("lib/lib[rM]*"), *sdk.glob("lib/libhipblaslt*")]:
        path.unlink()
    for folder in ("lib/rocblas", "lib/hipblaslt", "share/miopen"):
        shutil.rmtree(sdk / folder)
    code = formats.bundle({"gfx1250": formats.code_object("gfx1250:xnack+", ["saxpy"])})
    native.with_sections(sdk / "lib/librocblas.so.5", {".hip_fatbin": code})
    for name, data in make_sdk.rocblas_database(["gfx1250"]).items():
        is_code = data.startswith(b"\x7fELF")
        put(sdk / "lib/rocblas/library" / name, data[:49] + b"\3" + data[50:] if is_code else data)
    return sdk


def test_a_mode_that_a_gpu_does_not_have_is_ignored(gfx1250):
    result = check(gfx1250, "--family", "gfx1250").succeeded()
    assert [cell["status"] for cell in result.json["coverage"]] == ["complete"]


def test_a_variant_goes_into_its_gpus_wheel(gfx1250, tmp_path):
    artifacts = as_artifacts(gfx1250, tmp_path / "artifacts", {"gfx1250": ["gfx1250"]})
    library = stage(artifacts, "blas_lib_gfx1250-strict") / "lib/rocblas/library"
    put(library / "strict.co", formats.code_object("gfx1250", ["gemm"]))
    result, names = members(artifacts)
    assert "_rocm_sdk_libraries_gfx1250/lib/rocblas/library/strict.co" in names
    assert warnings(result) == []
    put(library / "Kernels.so-000-gfx1250.hsaco", formats.code_object("gfx1250", ["other"]))
    assert [finding["code"] for finding in warnings(members(artifacts)[0])] == ["path-collision"]


def test_a_prefix_behind_links_gives_the_real_prefixs_wheels(sample_sdk, sample_dist, tmp_path):
    opt = behind_alternatives(sample_sdk, tmp_path / "root")
    shutil.copytree(sample_sdk, opt / "core-7.14", symlinks=True)
    assert warnings(build(opt, *FAMILY, out=tmp_path / "dist").succeeded()) == []
    assert wheels.digests(tmp_path / "dist") == wheels.digests(sample_dist)

    shutil.rmtree(tmp_path / "root/etc")
    shutil.rmtree(opt / "core-7.14")
    assert f"such as {opt}/core-10.0" in build(opt, *FAMILY, out=tmp_path / "dist").refusal()


def test_a_tarball_of_a_prefix_behind_links(sample_sdk, sample_dist, tmp_path):
    shutil.copytree(sample_sdk, tmp_path / "opt/rocm/core-10.0", symlinks=True)
    (tmp_path / "opt/rocm/core").symlink_to("core-10.0")
    for name in ("bin", "lib", "share"):
        (tmp_path / "opt/rocm" / name).symlink_to(f"core/{name}")
    archive = shutil.make_archive(tmp_path / "sdk", "tar", tmp_path, "opt")
    build(archive, *FAMILY, out=tmp_path / "dist").succeeded()
    assert wheels.digests(tmp_path / "dist") == wheels.digests(sample_dist)


@pytest.mark.parametrize(
    ("disk", "names"),
    [("disk", ["lib"]), ("disk", ["bin", "lib", "share"]), ("sdk/core-10.0", ["bin", "lib"])],
)
def test_some_folders_lie_elsewhere(sdk, sample_dist, tmp_path, disk, names):
    put(tmp_path / "disk/private/notes.txt")
    (tmp_path / disk).mkdir(exist_ok=True)
    for name in names:
        (sdk / name).symlink_to((sdk / name).rename(tmp_path / disk / name))
    assert warnings(build(sdk, *FAMILY, out=tmp_path / "dist").succeeded()) == []
    assert wheels.digests(tmp_path / "dist") == wheels.digests(sample_dist)


def test_a_view_that_consists_of_links(sample_sdk, sample_dist, tmp_path):
    run("cp", "-as", sample_sdk, tmp_path / "view")
    assert warnings(build(tmp_path / "view", *FAMILY, out=tmp_path / "dist").succeeded()) == []
    for wheel in sample_dist.glob("rocm_sdk_*"):
        theirs, ours = wheels.read(wheel), wheels.read(tmp_path / "dist" / wheel.name)
        assert [
            name for name in theirs if ours[name] != theirs[name] and "dist-info" not in name
        ] == []


def test_an_input_with_no_rocm_is_an_error(tmp_path):
    native.library(tmp_path / "other/lib/libfoo.so.1")
    put(tmp_path / "other/include/foo.h")
    check(tmp_path / "other").only("empty-payload")
    put(tmp_path / "other/include/hip/hip_runtime.h")
    put(tmp_path / "other/.info/version")
    check(tmp_path / "other").only("empty-payload")


def test_a_family_without_math_libraries_and_a_hipcc_without_clang_warn(sample_sdk, tmp_path):
    ignore = shutil.ignore_patterns("*blas*", "*MIOpen*", "miopen")
    sdk = shutil.copytree(sample_sdk, tmp_path / "sdk", symlinks=True, ignore=ignore)
    assert warnings(check(sdk).succeeded()) == []
    assert check(sdk, *FAMILY).only("no-libraries", "warning")["file"] == "--family"
    native.program(sdk / "bin/hipcc")
    assert "no compiler" in check(sdk).only("no-compiler", "warning")["cause"]
    native.program(sdk / "lib/llvm/bin/clang")
    assert "no lld" in check(sdk).only("no-compiler", "warning")["cause"]
    native.program(sdk / "lib/llvm/bin/lld")
    assert "no device libraries" in check(sdk).only("no-compiler", "warning")["cause"]
    put(sdk / "lib/llvm/amdgcn/bitcode/ocml.bc")
    assert warnings(check(sdk).succeeded()) == []


@pytest.fixture
def without_gfx1102(sdk):
    """hipBLASLt as ROCm 6.2 to 7.2 build it."""
    shutil.rmtree(sdk / "lib/hipblaslt")
    database = make_sdk.hipblaslt_database(["gfx1100", "gfx1101"])
    make_sdk.write_files(sdk / "lib/hipblaslt/library", database)
    return sdk


@pytest.mark.parametrize(
    ("flags", "extras"),
    [
        (FAMILY, "libraries"),
        (("--family", "gfx1102"), "libraries"),
        ((*FAMILY, "--split", "device"), "libraries,device-gfx1102"),
    ],
)
def test_a_gpu_that_a_library_may_lack(without_gfx1102, machine, tmp_path, flags, extras):
    dist = tmp_path / "dist"
    for result in (build(without_gfx1102, *flags, out=dist), check(dist)):
        assert "gfx1102" in result.only("no-kernels", "warning")["cause"]
        gaps = [cell for cell in result.json["coverage"] if cell["status"] != "complete"]
        assert [(cell["library"], cell["target"]) for cell in gaps] == [("hipblaslt", "gfx1102")]
    environment = Environment.create(tmp_path / "venv").install(
        dist, f"rocm[{extras}]", installer="uv"
    )
    tested = machine.add_gpu(110002).test(environment, SAMPLE_GPUS="gfx1102").succeeded()
    [compute] = [stage for stage in tested.json["stages"] if stage["name"] == "compute"]
    skipped = [each["library"] for each in compute["checks"] if each["outcome"] == "skipped"]
    assert skipped == ["hipBLASLt"]


@pytest.mark.parametrize(
    "damage",
    [
        "absent",
        "misplaced",
        "half",
        "lib/hipblaslt/gfx1102",
        "lib",
        "bin/hipblaslt/library",
        "a GPU that it always has",
    ],
)
def test_a_broken_database_is_no_gap(sdk, damage):
    folder, gpu = sdk / "lib/hipblaslt/library", "gfx1102"
    if damage == "absent":
        shutil.rmtree(folder)
    elif damage == "misplaced":
        for path in folder.glob("*gfx1102*"):
            path.unlink()
        folder.rename(folder.with_name("kernels"))
    elif "lib" in damage:
        for path in folder.glob("*gfx1102*"):
            put(sdk / damage / path.name, path.read_bytes())
            path.unlink()
    elif damage == "half":
        (folder / "TensileLibrary_lazy_gfx1102.dat").unlink()
    else:
        gpu = "gfx1101"
        for path in folder.glob("*gfx1101*"):
            path.unlink()
    assert "hipblaslt" in check(sdk, "--family", gpu).only("no-kernels")["cause"]


def test_another_familys_database_does_not_excuse_a_lost_one(sample_sdk, tmp_path):
    families = {"gfx1100": ["gfx1100"], "gfx1102": ["gfx1102"]}
    artifacts = as_artifacts(sample_sdk, tmp_path / "artifacts", families)
    shutil.rmtree(stage(artifacts, "blas_lib_gfx1102") / "lib/hipblaslt")
    assert "hipblaslt has no kernels for gfx1102" in check(artifacts).only("no-kernels")["cause"]


def test_a_type_that_hipblaslt_may_lack_is_skipped(sample_environment, machine):
    fault = "nothing:hipblasLtMatmulAlgoGetHeuristic"
    tested = machine.add_gpu(110000).test(sample_environment, SAMPLE_FAULTS=fault)
    [compute] = [stage for stage in tested.json["stages"] if stage["name"] == "compute"]
    checks = [each for each in compute["checks"] if each.get("library") == "hipBLASLt"]
    outcomes = {each["name"].split()[0]: each["outcome"] for each in checks}
    assert outcomes == {"f32": "skipped", "f16": "failed", "bf16": "failed"}


def test_a_database_in_wal_mode_warns_until_the_remedy_is_followed(sdk):
    def set_mode(mode):
        database = sqlite3.connect(sdk / "share/miopen/db/gfx1100.kdb")
        database.executescript(f"PRAGMA journal_mode={mode}; CREATE TABLE IF NOT EXISTS k(a)")
        database.close()

    set_mode("WAL")
    assert "journal_mode=DELETE" in check(sdk, *FAMILY).only("wal-database", "warning")["remedy"]
    set_mode("DELETE")
    assert warnings(check(sdk, *FAMILY).succeeded()) == []


def test_a_small_kpack_before_the_full_one_warns(sdk):
    reference = formats.kpack_reference("fft", ["../.kpack/fft_@GFXARCH@.kpack"])
    wrapper = b"HIPK\1\0\0\0" + bytes(16)
    sections = {".rocm_kpack_ref": reference, ".hipFatBinSegment": wrapper}
    native.with_sections(sdk / "lib/librocfft.so.0", sections)

    def add_archive(target, key):
        archive = formats.kpack_archive({key: {target: formats.code_object(target, ["fft"])}})
        put(sdk / f".kpack/fft_{target}.kpack", archive)
        return warnings(check(sdk, "--family", "gfx90a").succeeded())

    assert add_archive("gfx90a", "fft#0") == []
    assert add_archive("gfx90a:xnack-", "fft#0") == []
    [warning] = add_archive("gfx90a:xnack-", "other#0")
    assert (warning["code"], warning["file"][-13:]) == ("shadowed-kpack", ":xnack-.kpack")


@pytest.fixture
def stale_rccl(sdk, tmp_path):
    """The folder of the older HIP that the sample's RCCL is now built for."""
    old = native.library(tmp_path / "old/libamdhip64.so.5")
    native.library(sdk / "lib/librccl.so.1", links=[old])
    return old.parent


def test_a_second_runtime_is_never_packed(sdk, stale_rccl):
    finding = check(sdk, *FAMILY, "--search-path", stale_rccl).only("missing-library")
    assert "another ROCm's: the wheels have libamdhip64.so.6" in finding["cause"]
    shutil.copy(stale_rccl / "libamdhip64.so.5", sdk / "lib")
    assert "libamdhip64.so.6" in check(sdk, *FAMILY).only("second-runtime")["cause"]


def test_a_waiver_holds_in_the_load_stage(sdk, stale_rccl, machine, tmp_path):
    waiver = check(sdk, *FAMILY).only("missing-library")["remedy"].split("'")[1]
    build(sdk, *FAMILY, "--allow", waiver, out=tmp_path / "dist").succeeded()
    environment = Environment.create(tmp_path / "venv").install(tmp_path / "dist", installer="uv")
    tested = machine.add_gpu(110000).test(environment).succeeded()
    [load] = [stage for stage in tested.json["stages"] if stage["name"] == "load"]
    assert "(1 waived)" in load["summary"]
    [skipped] = [each for each in load["checks"] if each["outcome"] != "passed"]
    assert "libamdhip64.so.5" in skipped["detail"]
    assert machine.test(environment, SAMPLE_FAULTS="abort:librocblas").code == 1


def test_each_wheels_package_has_its_version(sample_environment):
    code = "import rocm_sdk_core as core; print(core.__version__, hasattr(core, 'other'))"
    assert sample_environment.evaluate(code) == "6.4.0 False"


def test_programs_and_device_libraries_are_coverage(sdk, tmp_path):
    programs = ["lib/llvm/bin/clang-21", "lib/llvm/bin/lld", "lib/rocfft/1/rocfft_rtc_helper"]
    files = [native.program(sdk / path) for path in programs]
    files.append(put(sdk / "lib/llvm/amdgcn/bitcode/ocml.bc"))
    build(sdk, *FAMILY, out=tmp_path / "old").succeeded()

    def lost():
        build(sdk, *FAMILY, out=tmp_path / "new").succeeded()
        result = rocwheel("diff", tmp_path / "old", tmp_path / "new", "--json")
        return sorted(finding["file"] for finding in result.findings("lost-coverage"))

    files[0] = files[0].rename(files[0].with_name("clang-22"))
    assert lost() == []
    for path in files:
        path.unlink()
    assert lost() == ["clang", "lld", "ocml.bc", "rocfft_rtc_helper"]
