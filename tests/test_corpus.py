"""Building and checking Debian's real ROCm libraries."""

import contextlib
import json
import os
import random
import re
import shutil

import pytest

from support import wheels
from support.commands import LIBRARIES, build, check, run
from support.environments import Environment

pytestmark = pytest.mark.corpus

PLATFORM = re.compile(r"ld-linux|lib(c|m|dl|pthread|rt|util|stdc\+\+|gcc_s)\.so")
MAPPED_BY_LOADING = """
import ctypes, json, sys
def mapped():
    return {line.split()[-1] for line in open("/proc/self/maps") if ".so" in line}
before = mapped()
ctypes.CDLL(sys.argv[1])
print(json.dumps(sorted(mapped() - before)))
"""


def assert_each_library_loads_alone(environment):
    files = environment.site.glob("_rocm_sdk_*/lib/**/*.so*")
    libraries = [path for path in files if path.suffix != ".hsaco"]
    assert len(libraries) > 20
    for library in libraries:
        command = ["env", "-i", environment.python, "-c", MAPPED_BY_LOADING, library]
        for path in json.loads(run(*command).stdout):
            assert path.startswith(str(environment.site)) or PLATFORM.search(path), (library, path)


def test_artifacts_install_with_pip_and_load(corpus_environment):
    assert_each_library_loads_alone(corpus_environment)


def test_a_prefix_installs_with_uv_and_loads(corpus_prefix_dist, tmp_path):
    environment = Environment.on_corpus_glibc(tmp_path / "venv")
    environment.install(corpus_prefix_dist, "rocm[libraries-gfx1030]", installer="uv")
    assert_each_library_loads_alone(environment)


# test_action.py holds the example workflow's jobs to the same.
@pytest.mark.scheduled
def test_two_jobs_write_what_one_does(corpus, tmp_path):
    families = ["gfx110X-dgpu", "gfx90X-dcgpu"]
    flags = [corpus / "artifacts-two", "--compression", "fast"]
    build(*flags, out=tmp_path / "both").succeeded()
    for family in families:
        job = ["--family", family, "--release-families", ",".join(families)]
        build(*flags, *job, out=tmp_path / family).succeeded()
        for path in (tmp_path / family).iterdir():
            os.renames(path, tmp_path / "merged" / path.name)
    assert wheels.digests(tmp_path / "merged") == wheels.digests(tmp_path / "both")


def test_the_sound_corpus_has_only_true_warnings(corpus, corpus_dist, corpus_environment):
    for subject in (corpus / "artifacts-two", corpus_dist, corpus_environment.root):
        result = check(subject).succeeded()
        assert not result.findings(severity="unchecked")
        assert {cell["status"] for cell in result.json["coverage"]} <= {"complete", "unsupported"}
        # Debian ships no MIOpen data, one GPU's transform kernels, and no rocSOLVER with it.
        true = {"untuned", "missing-kernel-file", "missing-extra", "runtime-name", "platform-tag"}
        # Its comgr's cache confuses compressed bundles, and its MIOpen lacks assembly kernels.
        true.add("defective-library")
        assert {finding["code"] for finding in result.findings(severity="warning")} <= true


def test_a_family_that_rocblas_lacks_is_refused(corpus, tmp_path):
    flags = ["--family", "gfx120X-all", "--search-path", corpus / "third-party"]
    result = build(corpus / "prefix", *flags, out=tmp_path / "dist")
    assert (result.code, (tmp_path / "dist").exists()) == (1, False)
    assert all("rocblas" in finding["file"] for finding in result.findings(severity="error"))


def test_without_rpaths_the_wheels_are_refused_for_that(corpus, tmp_path):
    """As TheRock packs the corpus: each file under its SONAME, and no RPATH that reaches."""
    lib = corpus / "prefix/lib"
    paths = [*lib.glob("libamdhip64.so.?"), *lib.glob("libhsa-runtime64.so.?")]
    files = {f"_rocm_sdk_core/lib/{path.name}": path.read_bytes() for path in paths}
    findings = check(wheels.create(tmp_path, "rocm-sdk-core", files)).findings("missing-library")
    assert any(re.search(r"-> libhsa-runtime64.*ships as", f["cause"]) for f in findings)


@pytest.fixture(scope="module")
def artifacts(corpus, tmp_path_factory):
    copy = tmp_path_factory.mktemp("damaged") / "artifacts"
    return shutil.copytree(corpus / "artifacts", copy, symlinks=True, copy_function=link_or_copy)


def link_or_copy(source, destination):
    try:
        os.link(source, destination)
    except OSError:
        shutil.copy(source, destination)


@contextlib.contextmanager
def damaged(artifacts, paths, kept=None):
    """Removes files, or keeps a fraction of each, without writing into a hard link."""
    aside = [artifacts.parent / str(index) for index, _ in enumerate(paths)]
    assert paths
    for path, original in zip(paths, aside, strict=True):
        path.rename(original)
        if kept is not None:
            with original.open("rb") as file:
                path.write_bytes(file.read(int(original.stat().st_size * kept)))
    try:
        yield
    finally:
        for path, original in zip(paths, aside, strict=True):
            original.replace(path)


@pytest.mark.parametrize(
    ("pattern", "kept", "named"),
    [
        ("rocblas/*/library", None, "rocblas/"),
        ("rocblas/*/library/*gfx1100*", None, "TensileLibrary_lazy_gfx1100.dat"),
        ("rocblas/*/library/TensileLibrary_lazy_gfx1100.dat", 0.5, None),
        ("rocblas/*/library/*Type_SS_Contraction_l_Ailk_Bljk*gfx1100.dat", None, None),
        ("rocblas/*/library/*Type_SS_Contraction_l_Ailk_Bljk*gfx1100.co", None, None),
        ("rocblas/*/library/Kernels.so-000-gfx1100.hsaco", None, None),
        ("rocblas/*/library/*_fallback.dat", None, "_fallback.dat"),
        ("hipblaslt/library/*SS_SS*Ailk_Bljk*gfx1100.co", None, None),
        ("hipblaslt/library/*Mapping.dat", None, None),
        ("hipblaslt/library/*gfx1100*", None, "TensileLibrary_lazy_gfx1100.dat"),
        ("hipblaslt/library", None, "hipblaslt/library"),
    ],
)
def test_each_known_damage_is_an_error_that_names_the_file(artifacts, pattern, kept, named):
    paths = sorted(artifacts.glob(f"blas_lib_*/*/*/stage/lib/{pattern}"))
    with damaged(artifacts, paths, kept):
        result = check(artifacts)
    errors = result.findings(severity="error")
    assert result.code == 1
    assert all(error["file"].startswith(LIBRARIES) for error in errors)
    assert any((named or paths[0].name) in error["file"] + error["cause"] for error in errors)


@pytest.mark.parametrize("count", [8, pytest.param(200, marks=pytest.mark.scheduled)])
def test_seeded_removals_and_truncations_are_caught(artifacts, count):
    generator = random.Random(2026)
    files = sorted(artifacts.glob("blas_lib_*/**/library/*"))
    needed = [path for path in files if "gfx" in path.name or "Mapping" in path.name]
    # A fallback shard is needed if an index names it, and its code objects if it is.
    indexes = {path: path.read_bytes() for path in needed if "_lazy_" in path.name}
    for path in files:
        if "fallback" in path.name:
            shard, _, gpu = path.stem.partition("_gfx")
            named = any(shard.encode() in data for p, data in indexes.items() if gpu in p.name)
            needed = [other for other in needed if other != path] + [path] * named
    for path in generator.sample(needed, count):
        gpu = re.search(r"gfx\d+", path.name)
        with damaged(artifacts, [path], generator.choice([None, generator.random()])):
            result = check(artifacts, *(["--family", gpu.group()] if gpu else []))
        errors = result.findings(severity="error")
        assert any(path.name in error["file"] + error["cause"] for error in errors), path
