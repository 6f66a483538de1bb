"""Each fault of host code is found, and its sound twin stays quiet."""

import struct

import pytest

from support import native, wheels
from support.commands import CORE, LIBRARIES, build, check, rocwheel
from support.inputs import as_artifacts, put, stage

FAMILY = ("--family", "gfx110X-dgpu")
HIPFFT = f"{LIBRARIES}/lib/libhipfft.so.0"
CALLS = "int f(void); int call(void) { return f(); }"
DEFINES = "int f(void) { return 1; }"


def is_quiet(result):
    loud = [f for f in result.findings() if f["severity"] != "note" and f["code"] != "untuned"]
    return (result.code, loud) == (0, [])


def add_to_wheel(dist, name, members):
    with wheels.editing(wheels.find(dist, name)) as files:
        files.update({member: path.read_bytes() for member, path in members.items()})


def test_the_sample_is_quiet_in_every_form(sample_sdk, sample_dist, tmp_path):
    assert is_quiet(check(sample_sdk, *FAMILY))
    assert is_quiet(check(as_artifacts(sample_sdk, tmp_path)))
    assert is_quiet(check(sample_dist))
    assert is_quiet(check(*sample_dist.iterdir()))


def test_a_missing_leaf_is_named_with_its_chain_and_the_input_that_has_it(sample_sdk, tmp_path):
    artifacts = as_artifacts(sample_sdk, tmp_path / "artifacts")
    leaf = native.library(stage(artifacts, "newcomer_lib_generic") / "opt/libleaf.so.1")
    lib = stage(artifacts, "blas_lib_gfx110X-dgpu") / "lib"
    middle = native.library(lib / "libtensilelite-host.so.1", links=[leaf])
    native.library(lib / "libhipfft.so.0", links=[middle])
    finding = build(artifacts, out=tmp_path / "dist").only("missing-library")
    assert "libhipfft.so.0 -> libtensilelite-host.so.1 -> libleaf.so.1" in finding["cause"]
    assert "newcomer_lib_generic" in finding["remedy"]
    assert not (tmp_path / "dist").exists()

    leaf.rename(lib / leaf.name)
    assert is_quiet(check(artifacts))


def test_a_missing_library_is_an_error_only_for_public_libraries_and_tools(sdk, tmp_path):
    gone = native.library(tmp_path / "libgone.so.1")
    native.library(sdk / "lib/llvm/lib/libinternal.so", links=[gone])
    check(sdk, *FAMILY).only("missing-library", "warning")
    native.program(sdk / "bin/hipcc", links=[gone])
    assert check(sdk, *FAMILY).only("missing-library")["file"] == f"{CORE}/bin/hipcc"


def test_the_checking_machines_libraries_do_not_count(sdk, tmp_path):
    stand_ins = [native.library(tmp_path / name) for name in ("libatomic.so.1", "libuuid.so.1")]
    native.library(sdk / "lib/libhipfft.so.0", links=stand_ins)
    result = check(sdk, *FAMILY)
    assert "libuuid.so.1" in result.only("missing-library")["cause"]
    assert "libatomic.so.1" in result.findings("host-library", "warning")[0]["cause"]


def test_a_host_library_is_recorded_and_its_symbols_are_unchecked(sdk, tmp_path):
    atomic = native.library(tmp_path / "libatomic.so.1", DEFINES)
    native.library(sdk / "lib/libhipfft.so.0", CALLS, links=[atomic])
    build(sdk, *FAMILY, out=tmp_path / "dist").only("unchecked-symbols", "unchecked")
    manifest = wheels.manifest(wheels.find(tmp_path / "dist", "libraries"))
    assert manifest["host_libraries"] == ["libatomic.so.1"]


def test_an_rpath_that_does_not_reach_is_given_its_fix(sample_sdk, dist, tmp_path):
    def with_rpath(rpath):
        flags = ["-Wl,--disable-new-dtags", f"-Wl,-rpath,{rpath}"]
        links = [sample_sdk / "lib/libamdhip64.so"]
        library = native.library(tmp_path / "libhipfft.so.0", "", *flags, links=links)
        add_to_wheel(dist, "libraries", {HIPFFT: library})
        return check(dist)

    for wrong in ("$ORIGIN", f"$ORIGIN/../{CORE}/lib", f"$ORIGIN/absent/../../../{CORE}/lib"):
        assert f"$ORIGIN/../../{CORE}/lib" in with_rpath(wrong).only("missing-library")["remedy"]
    assert is_quiet(with_rpath(f"${{ORIGIN}}/../../{CORE}/lib"))
    with_rpath(f"$ORIGIN/../../{CORE}/lib:/opt/build").only("absolute-rpath", "warning")


@pytest.mark.parametrize(("tags", "severity"), [("disable", "warning"), ("enable", "error")])
def test_an_rpath_is_inherited_and_a_runpath_is_not(dist, tmp_path, tags, severity):
    leaf = native.library(tmp_path / "libleaf.so")
    middle = native.library(tmp_path / "libmiddle.so", links=[leaf])
    flags = [f"-Wl,--{tags}-new-dtags", "-Wl,-rpath,$ORIGIN"]
    top = native.library(tmp_path / "libhipfft.so.0", "", *flags, links=[middle])
    add_to_wheel(dist, "libraries", {f"{LIBRARIES}/lib/{p.name}": p for p in (leaf, middle, top)})
    result = check(dist)
    assert result.only("missing-library", severity)["file"].endswith("libmiddle.so")
    assert len(result.findings("runpath")) == (tags == "enable")


def test_a_library_that_is_opened_at_run_time_must_ship_under_that_name(sdk):
    for path in sdk.glob("lib/libamd_comgr*"):
        path.unlink()
    native.library(sdk / "lib/libamd_comgr.so.2")
    causes = [finding["cause"] for finding in check(sdk, *FAMILY).findings(severity="error")]
    assert "libamdhip64.so.6 opens libamd_comgr.so.3 at run time, which is in no wheel" in causes


def test_every_strong_import_needs_a_provider(sdk):
    provider = native.library(sdk / "lib/librocfft.so.0", DEFINES)
    weak = "__attribute__((weak)) int optional(void); int try(void) { return optional(); }"
    native.library(sdk / "lib/libhipfft.so.0", CALLS + weak, links=[provider])
    assert is_quiet(check(sdk, *FAMILY))
    native.library(provider, "int g(void) { return 1; }")
    finding = check(sdk, *FAMILY).only("missing-symbol")
    assert (finding["file"], finding["cause"].split(": ")[-1]) == (HIPFFT, "f")


def test_an_import_needs_its_version(sdk, tmp_path):
    def provide(versions):
        script = put(tmp_path / "versions", versions)
        return native.library(sdk / "lib/librocfft.so.0", DEFINES, f"-Wl,--version-script={script}")

    native.library(sdk / "lib/libhipfft.so.0", CALLS, links=[provide("V1 {}; V2 { f; };")])
    assert is_quiet(check(sdk, *FAMILY))
    provide("V1 { f; }; V2 {};")
    assert "f@V2" in check(sdk, *FAMILY).only("missing-symbol")["cause"]
    provide("V1 { f; };")
    assert "version V2 of librocfft.so.0" in check(sdk, *FAMILY).only("missing-symbol")["cause"]


def test_the_tag_is_the_lowest_that_the_binaries_satisfy(sdk, tmp_path):
    def tag_with(library, version, *flags):
        script = put(tmp_path / "versions", f"{version} {{ f; }};")
        stub = native.library(tmp_path / library, DEFINES, f"-Wl,--version-script={script}")
        native.library(sdk / "lib/libhipfft.so.0", CALLS, links=[stub])
        return build(sdk, *FAMILY, *flags, "--dry-run", out=tmp_path)

    def tag(result):
        return result.succeeded().json["packages"][1]["platform_tag"]

    assert tag(tag_with("libm.so.6", "GLIBC_2.57")) == "manylinux_2_57_x86_64"
    assert tag(tag_with("libstdc++.so.6", "GLIBCXX_3.4.32")) == "manylinux_2_39_x86_64"
    tag_with("libstdc++.so.6", "GLIBCXX_3.4.99").only("platform-tag", "warning")
    result = tag_with("libm.so.6", "GLIBC_2.57", "--platform-tag", "manylinux_2_56_x86_64")
    finding = result.only("platform-tag")
    assert (finding["file"], "f@GLIBC_2.57" in finding["cause"]) == (HIPFFT, True)
    for tags in ("manylinux2014_x86_64", "manylinux_2_57_x86_64.manylinux2014_x86_64"):
        result = tag_with("libm.so.6", "GLIBC_2.57", "--platform-tag", tags)
        causes = [finding["cause"] for finding in result.findings("platform-tag", "error")]
        assert any("f@GLIBC_2.57" in cause for cause in causes)
        assert all(cause.endswith("tagged manylinux2014_x86_64") for cause in causes)
    assert tag_with("libm.so.6", "GLIBC_2.57", "--platform-tag", "linux_x86_64").code == 0
    assert tag_with("libm.so.6", "GLIBC_2.57", "--platform-tag", "linux_aarch64").code == 1


@pytest.mark.parametrize(
    ("code", "damage"),
    [
        ("executable-stack", lambda p: native.library(p, "", "-zexecstack")),
        ("executable-stack", lambda p: native.change_segment(p, native.PT_GNU_STACK, type=0)),
        ("broken-segments", lambda p: native.change_segment(p, native.PT_LOAD, align=1 << 20)),
        ("broken-segments", lambda p: native.change_segment(p, native.PT_LOAD, memsz=1 << 60)),
        (
            "broken-segments",
            lambda p: native.change_segment(p, native.PT_GNU_STACK, type=6, offset=9999, vaddr=1),
        ),
        ("corrupt-file", lambda p: native.change_segment(p, native.PT_LOAD, filesz=1 << 30)),
        ("corrupt-file", lambda p: put(p, p.read_bytes()[:3000])),
        ("corrupt-file", lambda p: put(p, b"")),
        ("mixed-architectures", lambda p: native.patch(p, 18, struct.pack("<H", 183))),
        ("mixed-architectures", lambda p: native.patch(p, 4, b"\1")),
    ],
)
def test_a_damaged_library_is_an_error(sdk, code, damage):
    library = native.library(sdk / "lib/libhipfft.so.0")
    assert is_quiet(check(sdk, *FAMILY))
    damage(library)
    assert HIPFFT in [finding["file"] for finding in check(sdk, *FAMILY).findings(code, "error")]


def test_a_program_that_old_kernels_cannot_start_warns(sdk):
    program = native.program(sdk / "bin/hipcc")
    first = [segment["type"] for segment in native.segments(program)].index(native.PT_LOAD)
    native.patch(program, 64 + first * native.SEGMENT.size + 4, struct.pack("<I", 6))
    assert "RHEL 8" in check(sdk, *FAMILY).only("broken-segments", "warning")["cause"]


def test_two_copies_of_one_soname_are_an_error(dist):
    with wheels.editing(wheels.find(dist, "core")) as files:
        files[f"{CORE}/lib/libhiprtc.so"] = files[f"{CORE}/lib/libhiprtc.so.6"]
    assert "libhiprtc.so" in check(dist).only("duplicate-soname")["cause"]


def test_a_waiver_is_recorded_and_an_unused_one_warns(sdk, tmp_path):
    native.library(sdk / "lib/libhipfft.so.0", links=[native.library(tmp_path / "libgone.so")])
    assert build(sdk, *FAMILY, "--allow", "missing-library:other*", out=tmp_path / "d").code == 1
    waivers = ["--allow", "missing-library:libhipfft.so*", "--allow", "Wrong_Target"]
    result = build(sdk, *FAMILY, *waivers, out=tmp_path / "d").succeeded()
    assert [finding["file"] for finding in result.findings("unused-waiver")] == ["wrong-target"]
    later = check(tmp_path / "d").succeeded()
    assert [finding["waived"] for finding in later.findings("missing-library")] == [True]
    assert not later.findings("unused-waiver")


def test_a_thousand_alike_fold_into_a_few_lines(sdk):
    for index in range(1000):
        put(sdk / f"share/rccl/{index}", "version https://git-lfs.github.com/spec/v1")
    text = rocwheel("check", sdk, *FAMILY).succeeded().stdout
    assert "... and 997 more" in text
    assert len(text.splitlines()) < 50
    assert len(check(sdk, *FAMILY).findings("lfs-pointer")) == 1000


def test_cxx_symbols_need_the_cxx_runtime_in_the_process(sdk, tmp_path):
    source = "void _ZdlPv(void *); void release(void *block) { _ZdlPv(block); }"
    native.library(sdk / "lib/libhipfft.so.0", source)
    check(sdk, *FAMILY).only("missing-symbol")
    runtime = native.library(tmp_path / "libstdc++.so.6")
    native.library(sdk / "lib/libhipfft.so.0", source, links=[runtime])
    assert is_quiet(check(sdk, *FAMILY))
