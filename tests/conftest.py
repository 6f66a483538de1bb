import os
import shutil
import signal
from pathlib import Path

import pytest
from filelock import FileLock

import make_sdk
import make_windows_sdk
from support import wheels, wide
from support.commands import ROOT, build, run
from support.environments import Environment
from support.frameworks import Author
from support.inputs import put
from support.remedies import with_compiler
from support.smoke import Machine
from support.windows import IS_NATIVE, Windows

# A shell starts background jobs with Ctrl-C ignored, and children would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption(
        "--update-snapshots", action="store_true", help="rewrite tests/snapshots with today's text"
    )


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """`shared(name, make)` is a folder that `make(folder)` fills once for all workers."""
    base = tmp_path_factory.getbasetemp()
    root = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "shared"
    root.mkdir(exist_ok=True)

    def folder_of(name, make):
        folder, made = root / name, root / f"{name}.made"
        with FileLock(root / f"{name}.lock"):
            if not made.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                make(folder)
                made.touch()
        return folder

    return folder_of


@pytest.fixture(scope="session")
def shared_dist(shared):
    """`shared_dist(name, *arguments)` is a shared folder of what `rocwheel build` writes."""
    return lambda name, *arguments: shared(name, lambda out: build(*arguments, out=out).succeeded())


@pytest.fixture(scope="session")
def sample_sdk(shared):
    """The sample install prefix, for gfx1100 to gfx1102 and gfx90a. Do not change it."""
    targets = [*make_sdk.DEFAULT_TARGETS, "gfx90a"]
    return shared("sample", lambda folder: make_sdk.make_sdk(folder / "sdk", targets)) / "sdk"


@pytest.fixture
def sdk(sample_sdk, tmp_path):
    """A copy of the sample that a test may damage."""
    return Path(shutil.copytree(sample_sdk, tmp_path / "sdk", symlinks=True))


@pytest.fixture(scope="session")
def sample_dist(sample_sdk, shared_dist):
    """The sample's wheels for gfx110X-dgpu. Do not change them."""
    return shared_dist("sample-dist", sample_sdk, "--family", "gfx110X-dgpu")


@pytest.fixture
def dist(sample_dist, tmp_path):
    """A copy of the sample's wheels that a test may damage."""
    return Path(shutil.copytree(sample_dist, tmp_path / "dist"))


@pytest.fixture(scope="session")
def corpus(shared):
    """Debian's real libraries. Its trees are hard links: replace a file, never write into it."""
    # The first run downloads it, and two of those must not overlap.
    shared("corpus", lambda _: run(ROOT / "scripts/make-corpus"))
    return Path(run(ROOT / "scripts/make-corpus").stdout.strip())


@pytest.fixture(scope="session")
def corpus_dist(corpus, shared_dist):
    """The wheels of the corpus's `artifacts`. Do not change them."""
    return shared_dist("corpus-dist", corpus / "artifacts")


@pytest.fixture(scope="session")
def corpus_prefix_dist(corpus, shared_dist):
    """The wheels of the corpus's `prefix`, for its gfx9 and gfx10 GPUs. Do not change them."""
    families = "gfx900,gfx90X-dcgpu,gfx1010,gfx1030"
    flags = ["--family", families, "--search-path", corpus / "third-party"]
    return shared_dist("corpus-prefix-dist", corpus / "prefix", *flags, "--compression", "none")


@pytest.fixture(scope="session")
def corpus_environment(corpus_dist, tmp_path_factory):
    """This worker's own install of `corpus_dist`. Restore whatever you change."""
    environment = Environment.on_corpus_glibc(tmp_path_factory.mktemp("corpus-venv"))
    return environment.install(corpus_dist)


@pytest.fixture(scope="session")
def packed_stack(shared):
    """`packed_stack(name)` is a folder with a whole stack's wheels in `dist`, and their report."""

    def pack(name, folder):
        flags = ["--family", "gfx1100", *wide.FLAGS[name]]
        result = build(wide.prefix(name), *flags, out=folder / "dist").succeeded()
        put(folder / "report.json", result.stdout)

    return lambda name: shared(f"wide-{name}", lambda folder: pack(name, folder))


@pytest.fixture(scope="session")
def sample_environment(sample_dist, tmp_path_factory):
    """`sample_dist`, installed. Do not change it."""
    environment = Environment.create(tmp_path_factory.mktemp("sample-venv"))
    return environment.install(sample_dist, installer="uv")


@pytest.fixture
def environment(sample_dist, tmp_path):
    """`sample_dist`, installed where a test may damage it."""
    return Environment.create(tmp_path / "venv").install(sample_dist, installer="uv")


@pytest.fixture(scope="session")
def two_family_dist(sample_sdk, shared_dist):
    """The sample's wheels for gfx110X-dgpu and gfx90a. Do not change them."""
    return shared_dist("two-family-dist", sample_sdk, "--family", "gfx110X-dgpu,gfx90a")


@pytest.fixture(scope="session")
def compiler_dist(sample_sdk, shared):
    """The sample's device wheels, with a devel wheel and a stand-in hipcc. Do not change them."""
    return shared("compiler", lambda out: with_compiler(sample_sdk, out)) / "dist"


@pytest.fixture(scope="session")
def own_wheel(shared):
    """The rocwheel under test, as a wheel. maturin would compile it again."""
    [wheel] = shared("own-wheel", wheels.of_rocwheel).iterdir()
    return wheel


@pytest.fixture
def author(sample_sdk, tmp_path):
    """Makes stand-ins for the wheels of frameworks."""
    return Author(tmp_path / "frameworks", sample_sdk)


@pytest.fixture
def machine(tmp_path):
    """A machine with no GPU, until the test adds one."""
    machine = Machine(tmp_path / "machine")
    machine.write("proc/sys/kernel/osrelease", "6.11.0-mock\n")
    return machine


@pytest.fixture(scope="session")
def windows(shared):
    if not IS_NATIVE:
        shared("make-windows", lambda _: run(ROOT / "scripts/make-windows"))
    with Windows.started() as started:
        yield started


@pytest.fixture(scope="session")
def windows_trees(windows, shared):
    """The Windows sample: `hip-sdk`, `miopen`, `artifacts` and `driver`. Do not change them."""
    return shared("windows", lambda out: make_windows_sdk.make_trees(out, windows.third_party))


@pytest.fixture
def trees(windows_trees, tmp_path):
    """A copy of the Windows sample that a test may damage."""
    return Path(shutil.copytree(windows_trees, tmp_path / "trees"))


@pytest.fixture(scope="session")
def hip_sdk_environment(windows, windows_trees, tmp_path_factory):
    """The Windows sample's HIP SDK, packed and installed. Do not change it."""
    arguments = [windows_trees / "hip-sdk", "--family", "gfx110X-dgpu"]
    return windows.pack_and_install(tmp_path_factory.mktemp("hip-sdk"), *arguments)
