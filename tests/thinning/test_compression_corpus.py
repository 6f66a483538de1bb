"""Real libraries with `--compress-kernels`, unpacked by the real HIP on the simulator."""

import hashlib
from collections import Counter

import pytest

from support import wheels, wide
from support.bundles import entries, registered
from support.commands import ROCWHEEL, build, check
from support.environments import Environment
from support.smoke import smoke

FLAG = "--compress-kernels"


@pytest.fixture(autouse=True)
def no_setting_of_the_users(monkeypatch):
    monkeypatch.delenv("AMD_COMGR_CACHE", raising=False)


def computed(report):
    """For each simulated GPU, how many of each library's problems came out right."""
    assert report["ok"], [each for each in report["findings"] if each["severity"] == "error"]
    return {
        run["target"]: Counter(
            each["library"]
            for each in run["checks"]
            if each["outcome"] == "passed" and "computed" in each["detail"]
        )
        for run in report["simulated"]
    }


def simulated(dist, tmp_path):
    python = Environment.on_corpus_glibc(tmp_path / "venv").python
    return computed(check(dist, "--simulate", "--python", python).json)


@pytest.mark.corpus
def test_rocblas_alone_for_one_gpu_is_small_and_computes(corpus, tmp_path):
    flags = ["--search-path", corpus / "third-party", "--family", "gfx1100", "--only", "rocblas"]
    result = build(corpus / "prefix", *flags, FLAG, "--compression", "fast", out=tmp_path / "dist")
    warnings = [each["cause"] for each in result.succeeded().findings("defective-library")]
    assert any(FLAG in cause and "AMD_COMGR_CACHE=0" in cause for cause in warnings)
    assert wheels.find(tmp_path / "dist", "libraries").stat().st_size < 45e6
    assert simulated(tmp_path / "dist", tmp_path) == {"gfx1100": Counter(rocBLAS=12)}


@pytest.mark.scheduled
def test_every_code_object_comes_back(corpus, corpus_dist, tmp_path):
    def digests(dist):
        found = {}
        for name, data in wheels.read(wheels.find(dist, "libraries")).items():
            if "/librocblas.so." in name:
                code = [each for bundle in registered(data) for each in entries(bundle).values()]
            elif name.endswith((".co", ".hsaco")):
                code = [data] if data.startswith(b"\x7fELF") else entries(data).values()
            else:
                continue
            found[name] = [hashlib.sha256(each).digest() for each in code]
        return found

    [built] = [
        each
        for each in build(corpus / "artifacts", FLAG, out=tmp_path).succeeded().json["wheels"]
        if "libraries" in each["file"]
    ]
    assert (built["size"] < 110e6, built["installed_size"] < 210e6) == (True, True)
    assert digests(tmp_path) == digests(corpus_dist)


@pytest.mark.scheduled
def test_every_gpu_of_both_families_computes(corpus, tmp_path):
    flags = [FLAG, "--compression", "none"]
    build(corpus / "artifacts-two", *flags, out=tmp_path / "dist").succeeded()
    counts = simulated(tmp_path / "dist", tmp_path)
    assert sorted(counts) == ["gfx1100", "gfx1101", "gfx1102", "gfx906", "gfx908", "gfx90a"]
    for gpu, count in counts.items():
        assert (count["rocBLAS"], count["hipBLASLt"]) == (12, 0 if gpu == "gfx906" else 3), gpu


@pytest.mark.wide
def test_rocm7_computes(tmp_path):
    flags = ["--family", "gfx1100,gfx90a,gfx1201", FLAG, "--compression", "none"]
    assert build(wide.prefix("rocm7"), *flags, out=tmp_path).succeeded().findings("compressed")
    launcher = wide.Stack("rocm7", None).launcher
    counts = computed(smoke(*launcher, ROCWHEEL, "check", tmp_path, "--simulate", "--json").json)
    assert [(each["rocBLAS"], each["hipBLASLt"]) for each in counts.values()] == [(12, 3)] * 3
