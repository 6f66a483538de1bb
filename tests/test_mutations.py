"""One rule for damaged input of every format: a command either fails, or gives a result that
`check` and pip accept. Wherever the format has a checksum, it equals the undamaged one."""

import gzip
import hashlib
import lzma
import random
import shutil
import zlib
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import pytest
import zstandard

import devel
import formats
import make_sdk
from rocwheel import __version__
from support import mutations, native, wheels
from support.commands import build, check, rocwheel
from support.inputs import as_artifacts, put, tar_of

FAMILY = ("--family", "gfx90a")
BUILD = ("build", "--version=1", "--compression=none", "--jobs=1")
COMMANDS = {
    "check": ["check"],
    "promote": ["promote", "--version=2"],
    "index": ["index"],
    "build": BUILD,
}
LAYOUT = """
extends = "linux"
aliases = ["lib/libhiprtc.so"]
[families]
desk = ["gfx90a"]
[[rules]]
paths = ["share/miopen/db/*.model"]
wheel = "none"
"""


@dataclass
class Trial:
    """A command on a folder, and the file in it to damage."""

    command: list
    folder: Path
    victim: Path
    has_checksum: bool
    place: object = mutations.anywhere
    flags: list = field(default_factory=list)
    # What the output folder starts as.
    earlier_output: Path | None = None

    def run(self, out):
        """The distributions that it passes on, or None if it fails."""
        shutil.rmtree(out, ignore_errors=True)
        if self.earlier_output:
            shutil.copytree(self.earlier_output, out)
        writes = self.command != ["check"]
        result = rocwheel(*self.command, self.folder, *self.flags, *["--out", out] * writes)
        assert result.code in (0, 1, 2), result
        where = out if writes else self.folder
        passed_on = sorted([*where.rglob("*.whl"), *where.rglob("rocm-*.tar.gz")])
        assert bool(passed_on) == (result.code == 0) or not writes or self.earlier_output
        return None if result.code else passed_on


@pytest.fixture(scope="module")
def small_sdk(shared):
    """The sample for one GPU, with a file of each format that the usual one lacks."""

    def make(folder):
        sdk = devel.add_to(make_sdk.make_sdk(folder / "sdk", ["gfx90a"]))
        code = {"gfx90a": formats.code_object("gfx90a", ["k"])}
        bundle = formats.compressed_bundle(formats.bundle(code))
        put(sdk / "lib/rocblas/library/extra.hsaco", bundle)
        put(sdk / ".kpack/blas_lib_gfx90a.kpack", formats.kpack_archive({"k#0": code}))
        index = sdk / "lib/hipblaslt/library/TensileLibrary_lazy_gfx90a.dat"
        put(index.with_suffix(".dat.zlib"), zlib.compress(index.read_bytes()))
        index.unlink()
        put(sdk / "share/miopen/db/gfx90a.kdb", b"SQLite format 3\0\2\0".ljust(512, b"\0"))

    return shared("small-sdk", make) / "sdk"


@pytest.fixture(scope="module")
def small_dist(small_sdk, shared):
    """Its wheels, less the extension module, which would take nearly all the mutations."""

    def make(out):
        build(small_sdk, *FAMILY, "--compression=fast", out=out, version="1").succeeded()
        with wheels.editing(wheels.find(out, "core")) as files:
            for name in [name for name in files if "/_native." in name or "_simulator" in name]:
                del files[name]

    return shared("small-dist", make)


def in_prefix(pattern, has_checksum=False):
    def trial(request, folder):
        shutil.copytree(request.getfixturevalue("small_sdk"), folder, symlinks=True)
        victims = sorted(path for path in folder.glob(pattern) if not path.is_symlink())
        return [Trial(BUILD, folder, path, has_checksum, flags=FAMILY) for path in victims]

    return trial


def in_artifacts(pattern):
    def trial(request, folder):
        as_artifacts(request.getfixturevalue("small_sdk"), folder, {"gfx90a": ["gfx90a"]})
        return [Trial(BUILD, folder, path, False) for path in sorted(folder.glob(pattern))]

    return trial


def archive(ending, compress, has_checksum=True, place=mutations.anywhere, is_summed=False):
    def trial(request, folder):
        as_artifacts(request.getfixturevalue("small_sdk"), folder, {"gfx90a": ["gfx90a"]})
        artifact = folder / "miopen_lib_gfx90a"
        path = put(artifact.with_suffix(ending), packed := compress(tar_of(artifact)))
        shutil.rmtree(artifact)
        if is_summed:
            put(folder / f"{path.name}.sha256sum", hashlib.sha256(packed).hexdigest())
        return [Trial(BUILD, folder, path, has_checksum, place)]

    return trial


def distributions(command):
    def trial(request, folder):
        shutil.copytree(request.getfixturevalue("small_dist"), folder)
        return [Trial(COMMANDS[command], folder, path, True) for path in sorted(folder.iterdir())]

    return trial


def sdist(request, folder):
    flags = ["--family=gfx90a,gfx1100", "--compression=none"]
    build(request.getfixturevalue("sample_sdk"), *flags, out=folder, version="1").succeeded()
    return [Trial(each, folder, folder / "rocm-1.tar.gz", True) for each in COMMANDS.values()]


def layout(request, folder):
    path = put(folder / "layout.toml", LAYOUT)
    flags = ["--family=desk", "--layout", path]
    return [Trial(BUILD, request.getfixturevalue("small_sdk"), path, False, flags=flags)]


def cache(request, folder):
    sdk, flags = request.getfixturevalue("small_sdk"), [*FAMILY, "--cache", folder]
    rocwheel(*BUILD, sdk, *flags, "--out", folder / "dist").succeeded()
    entries = sorted(folder.glob("rocwheel-v1/*"))
    return [Trial(BUILD, sdk, path, True, flags=flags) for path in entries]


def index(request, folder):
    dist = request.getfixturevalue("small_dist")
    rocwheel("index", dist, "--out", folder).succeeded()
    files = sorted(path for path in folder.rglob("*.*") if path.stat().st_size)
    return [Trial(["index"], dist, path, True, earlier_output=folder) for path in files]


def runtime(request, folder):
    module = native.library(folder / "module.so").read_bytes()
    wheel = wheels.create(folder, "rocwheel", {"rocwheel/_native.abi3.so": module}, __version__)
    flags = [*FAMILY, "--runtime", wheel]
    return [Trial(BUILD, request.getfixturevalue("small_sdk"), wheel, True, flags=flags)]


def dlls(request, folder):
    shutil.copytree(request.getfixturevalue("windows_trees") / "hip-sdk", folder)
    victims = sorted(folder.glob("bin/*.dll"))
    return [Trial(BUILD, folder, path, False, flags=["--family=gfx1100"]) for path in victims]


FORMATS = {
    "elf": in_prefix("lib/*.so*"),
    "program": in_prefix("bin/*"),
    "code-object": in_prefix("lib/**/*.co"),
    "bundle": in_prefix("lib/**/*.hsaco"),
    "kpack": in_prefix(".kpack/*"),
    "tensile": in_prefix("lib/**/*.dat"),
    "tensile-zlib": in_prefix("lib/**/*.dat.zlib"),
    "sqlite": in_prefix("share/**/*.kdb"),
    "cmake": in_prefix("lib/cmake/*/*"),
    "pkg-config": in_prefix("lib/pkgconfig/*"),
    "artifact-manifest": in_artifacts("*/artifact_manifest.txt"),
    "dist-info": in_artifacts("**/dist_info.json"),
    "layout": layout,
    "cache": cache,
    "tar": archive(".tar", bytes, has_checksum=False),
    "tar-headers": archive(".tar", bytes, place=mutations.in_a_tar_header),
    "gzip": archive(".tar.gz", lambda plain: gzip.compress(plain, mtime=0)),
    "xz": archive(".tar.xz", lzma.compress),
    "zstd": archive(".tar.zst", zstandard.ZstdCompressor(write_checksum=True).compress),
    "zstd-sha256sum": archive(".tar.zst", zstandard.compress, is_summed=True),
    **{f"wheel-{command}": distributions(command) for command in COMMANDS},
    "sdist": sdist,
    "index": index,
    "runtime": runtime,
}
# The more of a format's bytes a checksum covers, the sooner a run fails, so the more there are.
RUNS = {"wheel": 240, "gzip": 120, "xz": 120, "zstd": 120, "tar": 60, "sdist": 60, "index": 40}
SLICES = [
    *((name, 8 if name.startswith("wheel") else 1) for name in FORMATS),
    *(
        pytest.param(name, RUNS.get(name.split("-")[0], 24), marks=pytest.mark.scheduled)
        for name in FORMATS
    ),
    pytest.param("pe", 24, marks=[pytest.mark.scheduled, pytest.mark.wine]),
]


@pytest.fixture(scope="module")
def pip():
    with mutations.forking_pip() as pip:
        yield pip


@pytest.mark.parametrize(("name", "count"), SLICES)
def test_damage_fails_or_does_no_harm(request, pip, tmp_path, name, count):
    rng, out = random.Random(f"{name} {count}"), tmp_path / "out"
    trials = (FORMATS | {"pe": dlls})[name](request, tmp_path / "input")
    undamaged, outcomes = {}, Counter()
    for trial in rng.choices(trials, k=count):
        if (key := tuple(trial.command)) not in undamaged:
            undamaged[key] = {path.name: path.read_bytes() for path in trial.run(out)}
        whole = trial.victim.read_bytes()
        damaged, how = mutations.mutate(whole, rng, trial.place)
        # pytest shows this if the run fails.
        print(f"{trial.command[0]}, {trial.victim.name}: {how}")
        trial.victim.write_bytes(damaged)
        outcomes[judge(trial, trial.run(out), undamaged[key], pip, tmp_path)] += 1
        trial.victim.write_bytes(whole)
    print(f"{name}: {dict(outcomes)}")


def judge(trial, result, undamaged, pip, scratch):
    if result is None:
        return "failed"
    changed = [path for path in result if path.read_bytes() != undamaged.get(path.name)]
    if trial.has_checksum:
        assert {path.name for path in result} == set(undamaged)
        for path in changed:
            original = put(scratch / "original" / path.name, undamaged[path.name])
            assert mutations.contents(path) == mutations.contents(original)
    if not changed and len(result) == len(undamaged):
        return "identical"
    check(*result).succeeded()
    shutil.rmtree(site := scratch / "site", ignore_errors=True)
    flags = ["--isolated", "--quiet", "--no-index", "--no-deps", "--no-compile", "--no-cache-dir"]
    flags += ["--platform=win_amd64"] * (trial.victim.suffix == ".dll")
    assert pip("install", *flags, "--target", site, *(changed or result))
    return "accepted"
