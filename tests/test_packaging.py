"""rocwheel itself, built and installed as users do."""

import sys
import tarfile

import pytest

from support.commands import ROOT, run
from support.environments import Environment


@pytest.mark.toolchain
def test_the_sdist_has_every_source_and_cargo_takes_it(tmp_path):
    run("maturin", "sdist", "--out", tmp_path, cwd=ROOT)
    [sdist] = tmp_path.glob("*.tar.gz")
    with tarfile.open(sdist) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    folders = ["build.rs", "crates", "layouts", "python", "src", "templates"]
    assert set(run("git", "ls-files", *folders, cwd=ROOT).stdout.splitlines()) - names == set()
    run("tar", "--extract", "--strip-components=1", "--file", sdist, cwd=tmp_path)
    run("cargo", "metadata", "--format-version=1", "--no-deps", cwd=tmp_path)


@pytest.mark.scheduled
def test_pip_builds_a_rocwheel_from_git_that_works_elsewhere(sample_sdk, tmp_path):
    run(sys.executable, "-m", "pip", "wheel", f"git+{ROOT.as_uri()}", cwd=tmp_path)
    packer = Environment.create(tmp_path / "packer").install(tmp_path, "rocwheel")
    assert packer.distributions() == ["rocwheel"]
    assert not (packer.site / "rocm_sdk").exists()

    flags = ["--version=1", "--family=gfx1100"]
    run(packer.root / "bin/rocwheel", "build", sample_sdk, *flags, cwd=tmp_path)
    user = Environment.create(tmp_path / "user").install(tmp_path / "dist")
    assert "stand-in" in run(user.root / "bin/rocm-sdk", "test").stdout
    assert list(packer.site.rglob("*simulator*.so"))
    assert list(user.site.rglob("*simulator*.so"))
