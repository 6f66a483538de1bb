import shutil

import pytest

import formats
from make_sdk import CONTRACTION
from support import native, wheels
from support.commands import build, rocwheel
from support.inputs import as_artifacts, put, stage

FAMILY = ("--family", "gfx110X-dgpu")
SHARD = f"TensileLibrary_Type_SS_{CONTRACTION}_gfx1101"


def diff(old, new, *flags):
    return rocwheel("diff", old, new, *flags, "--json")


def lost(result):
    return {(c["topic"], c["library"]): c["lost"] for c in result.json["changes"] if c["lost"]}


def test_the_same_release_in_another_form_has_no_changes(sample_sdk, sample_dist, tmp_path):
    gpus = {"gfx110X-dgpu": ["gfx1100", "gfx1101", "gfx1102"]}
    result = diff(as_artifacts(sample_sdk, tmp_path, gpus), sample_dist).succeeded()
    assert (result.json["changes"], result.json["kernels"]) == ([], [])


def test_a_dropped_gpu_is_said_once_and_can_be_waived(sample_sdk, sample_dist, tmp_path):
    build(sample_sdk, "--family", "gfx1100,gfx1101", out=tmp_path).succeeded()
    result = diff(sample_dist, tmp_path)
    assert lost(result) == {("targets", ""): ["gfx1102"]}
    assert result.only("lost-coverage")["file"] == "gfx1102"
    diff(sample_dist, tmp_path, "--allow", "lost-coverage:gfx1102").succeeded()
    assert "gained GPUs: gfx1102" in rocwheel("diff", tmp_path, sample_dist).succeeded().stdout


def test_an_earlier_builds_wheels_cannot_hide_a_loss(sample_sdk, sample_dist, dist):
    build(sample_sdk, "--family", "gfx1100", out=dist, version="7").succeeded()
    assert "several versions: 6.4.0, 7" in diff(sample_dist, dist).refusal()


@pytest.mark.wine
def test_one_system_cannot_hide_the_others_loss(sample_dist, windows_trees, tmp_path):
    for side, family in {"old": "gfx110X-dgpu", "new": "gfx1100,gfx1101"}.items():
        shutil.copytree(sample_dist, tmp_path / side)
        build(windows_trees / "hip-sdk", "--family", family, out=tmp_path / side).succeeded()
    finding = diff(tmp_path / "old", tmp_path / "new").only("lost-coverage")
    assert (finding["file"], finding["cause"].endswith("on Windows")) == ("gfx1102", True)


def test_a_dropped_library_loses_coverage(sdk, sample_dist, tmp_path):
    for path in sdk.glob("lib/libhipblaslt*"):
        path.unlink()
    shutil.rmtree(sdk / "lib/hipblaslt")
    build(sdk, *FAMILY, out=tmp_path / "new").succeeded()
    assert diff(sample_dist, tmp_path / "new").only("lost-coverage")["file"] == "hipblaslt"


def test_other_changes_are_shown_and_do_not_fail(sdk, tmp_path):
    native.library(sdk / "lib/libhipfft.so.0", "int old_name;", links=[sdk / "lib/libhiprtc.so"])
    build(sdk, *FAMILY, out=tmp_path / "old").succeeded()
    native.library(sdk / "lib/libhipfft.so.0", "int new_name;")
    put(sdk / f"lib/rocblas/library/{SHARD}.dat", formats.tensile_shard(["retuned"]))
    put(sdk / f"lib/rocblas/library/{SHARD}.co", formats.code_object("gfx1101", ["retuned"]))
    build(sdk, *FAMILY, out=tmp_path / "new").succeeded()
    result = diff(tmp_path / "old", tmp_path / "new").succeeded()
    assert lost(result) == {
        ("symbols", "hipfft"): ["old_name"],
        ("dependencies", "hipfft"): ["libhiprtc.so.6"],
    }
    kernels = {"library": "rocblas", "target": "gfx1101", "lost": 2, "gained": 1}
    assert result.json["kernels"] == [kernels]
    libraries = result.json["packages"][-1]
    assert libraries["old"]["platform_tag"].startswith("manylinux")
    assert libraries["old"]["size"] != libraries["new"]["size"]


@pytest.mark.corpus
@pytest.mark.scheduled
def test_a_dropped_gpu_and_kernel_file_of_the_corpus(corpus, tmp_path):
    result = diff(corpus / "artifacts-two", corpus / "artifacts")
    assert (result.code, lost(result)["targets", ""]) == (1, ["gfx906", "gfx908", "gfx90a"])

    name = next(corpus.glob("artifacts/blas_lib*/**/*Type_HH*gfx1101.co")).name
    rule = f'extends = "linux"\n[[rules]]\nwheel = "none"\npaths = ["**/{name}"]\n'
    flags = ["--layout", put(tmp_path / "drop.toml", rule), "--allow", "missing-kernel-file"]
    build(corpus / "artifacts", *flags, "--compression", "none", out=tmp_path / "new").succeeded()
    result = diff(corpus / "artifacts", wheels.find(tmp_path / "new", "libraries").parent)
    assert result.code == 1
    assert [f"gfx1101/{name}"] in lost(result).values()


def test_what_only_one_family_loses_is_seen(sample_sdk, tmp_path):
    artifacts = as_artifacts(sample_sdk, tmp_path / "artifacts")
    for name in ("fft_lib_gfx90a", "fft_lib_gfx110X-dgpu"):
        native.library(stage(artifacts, name) / "lib/libhipfft.so.0")
    build(artifacts, out=tmp_path / "old").succeeded()
    shutil.rmtree(artifacts / "fft_lib_gfx90a")
    next(artifacts.glob("blas_lib_gfx90a/**/hipblasltTransform.hsaco")).unlink()
    assert lost(diff(tmp_path / "old", artifacts)) == {
        ("coverage", "hipfft"): ["gfx90a"],
        ("kernel-files", "hipblaslt"): ["gfx90a/hipblasltTransform.hsaco"],
    }


def test_an_unreadable_wheel_is_not_taken_for_an_absent_one(dist, sample_dist):
    put(wheels.find(dist, "libraries"), b"PK")
    assert "libraries" in diff(dist, sample_dist).refusal()


def test_what_is_passed_over_is_named_and_hides_no_loss(sample_dist, dist):
    notes = put(dist / "notes.txt")
    result = diff(sample_dist, dist).succeeded()
    assert result.only("unread-input", "note")["file"] == str(notes)

    libraries = wheels.find(dist, "libraries")
    unfinished = libraries.rename(f"{libraries}.part")
    assert unfinished.name in rocwheel("diff", dist, sample_dist).refusal()
    diff(dist, sample_dist, "--allow=unread-input").succeeded()
