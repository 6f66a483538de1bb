"""`rocwheel check` on other people's wheels, which stand-ins play."""

import pytest

import formats
from support import native, wheels
from support.commands import CORE, LIBRARIES, build, check, rocwheel
from support.frameworks import GPUS, add, fat_binary, preloading

HIP, ROCBLAS = "libamdhip64.so.6", "librocblas.so.4"
RPATH = f"-Wl,-rpath,$ORIGIN/../{CORE}/lib:$ORIGIN/../{LIBRARIES}/lib"


def faults(result):
    """The codes of the errors and warnings that are not about the SDK's own files."""
    findings = result.findings(severity="error") + result.findings(severity="warning")
    return [finding["code"] for finding in findings if not finding["file"].startswith("_rocm")]


@pytest.mark.parametrize(
    "options",
    [
        {"flags": [RPATH]},
        {"start": preloading("rocblas")},
        {"start": preloading("miopen", "rocdxg")},
        {"start": "import rocm_sdk\nrocm_sdk.preload_libraries(*wanted())\n"},
    ],
)
def test_one_that_finds_the_sdk_is_sound_whatever_its_version(author, sample_dist, options):
    result = check(author.framework(code=fat_binary(GPUS), **options), sample_dist).succeeded()
    assert faults(result) == []
    assert result.json["frameworks"] == [
        {
            "name": "engine",
            "version": "1.0",
            "uses_rocm": True,
            "works": True,
            "libraries": [HIP, ROCBLAS],
            "gpus": [*GPUS],
        }
    ]


@pytest.mark.parametrize(
    ("options", "unfound"),
    [
        ({}, f"{HIP}, {ROCBLAS},"),
        ({"flags": ["-Wl,-rpath,/opt/rocm/lib"]}, f"{HIP}, {ROCBLAS},"),
        ({"flags": [RPATH.replace("dgpu", "all")]}, f"find {ROCBLAS},"),
        ({"start": preloading("amdhip64")}, f"find {ROCBLAS},"),
    ],
)
def test_one_that_will_not_find_the_sdk_gets_a_warning(author, sample_dist, options, unfound):
    wheel = author.framework(**options)
    finding = check(wheel, sample_dist).only("unlinked-library", "warning")
    assert unfound in finding["cause"]
    assert "`rocm-sdk link`" in finding["remedy"]
    assert rocwheel("check", wheel, sample_dist).stdout.endswith("Will not work: engine.\n")


def test_an_rpath_must_reach_every_family(author, two_family_dist):
    assert faults(check(author.framework(flags=[RPATH]), two_family_dist)) == ["unlinked-library"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"needs": ["libamdhip64.so.7", "libhipfft.so.0"]}, f"so.7, and ROCm 6.4.0 has {HIP}"),
        ({"needs": ["librocblas.so.5"]}, f"so.5, and ROCm 6.4.0 has {ROCBLAS}"),
        ({"source": "int hipNext(void); int f(void) { return hipNext(); }"}, "needs hipNext"),
    ],
)
def test_one_that_is_built_for_another_rocm(author, sample_dist, options, words):
    result = check(author.framework(flags=[RPATH], **options), sample_dist)
    assert words in result.only("other-rocm")["cause"]
    assert faults(result) == ["other-rocm"]


def test_a_pin_on_another_rocm(author, sample_dist):
    files = {"engine/__init__.py": preloading("amdhip64")}
    wheel = author.wheel("engine", files, requires=["rocm[libraries]==7.0.0"])
    assert "requires rocm==7.0.0" in check(wheel, sample_dist).only("other-rocm")["cause"]
    assert faults(check(wheel).succeeded()) == []
    optional = author.wheel("engine", files, requires=["rocm==7.0.0; extra == 'rocm7'"])
    assert faults(check(optional, sample_dist)) == []


def test_a_wheel_for_another_vendor_is_not_called_sound(author):
    wheel = author.framework(needs=["libcudart.so.12"])
    assert "made for NVIDIA's GPUs" in check(wheel).only("missing-device-code")["cause"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"needs": [HIP, "libhipfft.so.0"]}, "links to libhipfft.so.0, which ROCm 6.4.0 does not"),
        ({"needs": [HIP, "libmigraphx_c.so.3"]}, "links to libmigraphx_c.so.3"),
        ({"start": preloading("rocblas", "hipsparselt")}, "preload hipsparselt, which"),
        ({"start": preloading("rocblas", "unheard-of")}, "preload unheard-of, which"),
    ],
)
def test_one_that_needs_what_the_release_lacks(author, sample_dist, options, words):
    finding = check(author.framework(**options), sample_dist).only("missing-library")
    assert words in finding["cause"]
    assert "--search-path" not in finding["remedy"]


def test_core_alone_is_not_taken_for_a_release_without_libraries(author, sample_dist):
    finding = check(author.framework(), wheels.find(sample_dist, "core")).only("missing-library")
    assert finding["cause"].endswith(f"{ROCBLAS}, and ROCm's libraries wheel was not given")


def test_a_release_of_the_runtime_alone_has_no_wheel_to_add(author, sample_sdk, tmp_path):
    build(sample_sdk, "--only", "amdhip64", out=tmp_path / "dist").succeeded()
    finding = check(author.framework(), tmp_path / "dist").only("missing-library")
    assert finding["cause"].endswith("built with --only amdhip64")
    assert "--only" in finding["remedy"]


@pytest.mark.parametrize("version", [None, 1, 2, 3])
def test_its_gpu_code_is_judged_with_no_sdk(author, version):
    bundle = fat_binary(["gfx90a:xnack-", "gfx1100"], version)
    wheel = author.framework(code=bundle + bytes(7) + bundle)
    assert check(wheel, "--family", "gfx1100,gfx90a").only("unchecked-framework", "unchecked")
    finding = check(wheel, "--family", "gfx120X-all").only("missing-device-code")
    assert finding["cause"].endswith("for gfx1200, gfx1201, only for gfx1100, gfx90a:xnack-")


@pytest.mark.parametrize(
    ("gpus", "severities"),
    [(["gfx942"], ["error"]), (["gfx1100"], ["note"]), (["gfx11-generic"], [])],
)
def test_unasked_it_needs_code_for_one_gpu_of_the_release(author, sample_dist, gpus, severities):
    code = formats.bundle(dict.fromkeys(gpus, b"code"))
    result = check(author.framework(code=code), sample_dist)
    assert [f["severity"] for f in result.findings("missing-device-code")] == severities


def test_a_module_for_other_gpus_and_a_variant_for_another_rocm_stop_nothing(author, sample_dist):
    def library(code, needs=(HIP,)):
        return author.library(needs, code=formats.bundle(code))

    files = {
        "engine/libengine_rocm64.so": library({"gfx1100": bytes(range(200))}),
        "engine/libengine_rocm70.so": library({"gfx950": b"new"}, ["libamdhip64.so.7"]),
        "engine/libengine_cuda12.so": author.library(["libcudart.so.12"]),
        "engine/libengine_rocm61.so": library({"gfx1100": b"old"}, [HIP, "libroctx64.so.4"]),
        "engine/gfx90a/libtuned.so": library({"gfx90a": bytes(range(200))}),
        "engine/gfx1100/libtuned.so": library({"gfx1100": bytes(range(200))}),
        "engine/__init__.py": preloading("amdhip64"),
        "engine/libfast.so": library({"gfx942": b"small"}),
    }
    result = check(author.wheel("engine", files), sample_dist, "--family", "gfx1100").succeeded()
    assert faults(result) == []
    assert "a small part" in result.only("missing-device-code", "note")["cause"]


def test_of_variants_that_all_misfit_the_nearest_is_reported(author, sample_dist):
    needs = {
        "rocm64": [HIP, "libhipblaslt.so.0"],
        "rocm70": ["libamdhip64.so.7", "librocblas.so.5"],
    }
    files = {f"engine/libengine_{name}.so": author.library(own) for name, own in needs.items()}
    cause = check(author.wheel("engine", files), sample_dist).only("other-rocm")["cause"]
    assert cause.endswith("it needs libhipblaslt.so.0, and ROCm 6.4.0 has libhipblaslt.so.1")


def test_one_that_brings_its_own_rocm_needs_no_sdk(author, sample_dist):
    files = {
        "engine/libown.so": author.library(["libamdhip64.so.7"]),
        "engine/libamdhip64.so.7": author.library([]),
    }
    result = check(author.wheel("engine", files), sample_dist).succeeded()
    assert (faults(result), result.json["frameworks"][0]["libraries"]) == ([], [])


def test_our_packaging_rules_are_notes_for_a_stranger(author, sample_dist):
    flags = [RPATH + ":/home/builder/lib", "-Wl,--enable-new-dtags", "-Wl,-z,execstack"]
    wheel = author.framework(needs=[HIP, "libgomp.so.1"], flags=flags)
    with wheels.editing(wheel, record=False) as files:
        record = "engine-1.0.dist-info/RECORD"
        files[record] = "".join(f"{name},,\n" for name in files).encode()
    result = check(wheel, sample_dist).succeeded()
    assert faults(result) == []
    assert "libgomp.so.1" in result.only("host-library", "note")["cause"]
    assert len(result.findings("bad-record", "note")) == 1


def test_a_strangers_damage_is_still_an_error(author, sample_dist):
    cut = author.wheel("cut", {"cut/libown.so": author.library()[:3000]})
    assert check(cut, sample_dist).only("corrupt-file")["file"] == "cut/libown.so"
    cut.write_bytes(cut.read_bytes()[:500])
    assert check(cut, sample_dist).only("bad-zip")


def test_a_wheel_is_judged_against_a_prefix_or_an_environment(author, sample_sdk, environment):
    wheel = author.framework(needs=["libamdhip64.so.7"])
    assert check(wheel, sample_sdk, "--family", "gfx1100").only("other-rocm")
    assert check(wheel, environment.root).only("other-rocm")
    assert check(add(environment, wheel).root).only("other-rocm", "warning")


def test_a_program_is_sent_to_rocm_sdk_run(author, sample_dist):
    program = native.program(author.folder / "serve", links=[author.sdk / "lib" / HIP])
    wheel = author.wheel("server", {"server/__init__.py": "", "server/serve": program.read_bytes()})
    assert "rocm-sdk run" in check(wheel, sample_dist).only("unlinked-library", "warning")["remedy"]


def test_inspect_shows_its_contents_with_the_findings_of_check(author, sample_dist):
    paths = [author.framework(code=fat_binary(GPUS)), sample_dist]
    described, judged = rocwheel("inspect", *paths, "--json").json, check(*paths).json
    assert [described[key] == judged[key] for key in ("findings", "frameworks")] == [True, True]
    names = [package["name"] for package in described["packages"]]
    assert names[-1] == "engine"
    assert [each["package"] for each in described["contents"]] == names
