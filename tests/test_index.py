"""A static index, served over local HTTP to pip and uv."""

import hashlib
import json
import os
import shutil

import pytest

from support import native, wheels
from support.commands import build, index, run
from support.environments import Environment
from support.inputs import as_artifacts, put

FAMILY = ("--family", "gfx110X-dgpu")
LOCAL = "6.5.0.dev0+abc123"


@pytest.fixture(scope="module")
def site(sample_sdk, sample_dist, tmp_path_factory):
    """One family at 6.4.0, then two at a local version, from separate jobs."""
    folder = tmp_path_factory.mktemp("site")
    index(sample_dist, out=folder / "simple").succeeded()
    artifacts = as_artifacts(sample_sdk, folder / "artifacts")
    jobs = ["gfx90a", "gfx110X-dgpu"]
    for job in jobs:
        flags = ["--family", job, "--release-families", ",".join(jobs)]
        build(artifacts, *flags, out=folder / job, version=LOCAL).succeeded()
    result = index(*(folder / job for job in jobs), out=folder / "simple").succeeded()
    assert len(result.json["added"]) == 4
    return folder


@pytest.mark.parametrize("installer", ["pip", "uv"])
@pytest.mark.parametrize("version", ["6.4.0", LOCAL])
def test_installers_use_it(site, tmp_path, installer, version):
    environment = Environment.create(tmp_path)
    with wheels.serving(site) as (url, _):
        arguments = ["--index-url", f"{url}/simple", f"rocm[libraries]=={version}"]
        environment.pip("install", *arguments, installer=installer)
    code = "import rocm_sdk; rocm_sdk.preload_libraries('rocblas'); print(rocm_sdk.__version__)"
    assert environment.evaluate(code) == version


@pytest.mark.parametrize("version", ["6.4.0", LOCAL])
def test_uv_locks_without_downloading_a_wheel(site, tmp_path, version):
    project = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.10"\n'
    put(tmp_path / "pyproject.toml", f'{project}dependencies = ["rocm[libraries]=={version}"]\n')
    with wheels.serving(site) as (url, requests):
        run(
            "uv", "lock", "--no-cache", "--no-config", f"--default-index={url}/simple", cwd=tmp_path
        )
    assert any(path.endswith(".whl.metadata") for path in requests)
    assert not [path for path in requests if path.endswith(".whl")]
    assert "sha256:" in (tmp_path / "uv.lock").read_text()


def test_the_json_pages_describe_the_files(site):
    root = json.loads((site / "simple/index.json").read_text())
    assert {"name": "rocm-sdk-libraries-gfx110x-dgpu"} in root["projects"]
    folder = site / "simple/rocm-sdk-core"
    page = json.loads((folder / "index.json").read_text())
    assert page["versions"] == ["6.4.0", LOCAL]
    for file in page["files"]:
        name, digests = file["filename"], wheels.digests(folder)
        assert (file["hashes"]["sha256"], file["url"]) == (digests[name], name.replace("+", "%2B"))
        metadata = hashlib.sha256(wheels.member(folder / name, "METADATA")).hexdigest()
        assert file["core-metadata"]["sha256"] == digests[f"{name}.metadata"] == metadata
    assert 'data-requires-python="&gt;=3.10"' in (folder / "index.html").read_text()


def test_the_selector_is_written_last(site):
    pages = sorted((site / "simple").rglob("index.html"), key=lambda page: page.stat().st_mtime_ns)
    selector = site / "simple/rocm/index.html"
    assert pages[-1].stat().st_mtime_ns == selector.stat().st_mtime_ns


def test_an_incomplete_set_is_refused(site, tmp_path):
    result = index(site / "gfx90a", out=tmp_path)
    assert "gfx110X-dgpu" in result.only("unsatisfied-pin")["cause"]
    result = index(*(site / "gfx90a").glob("*.whl"), out=tmp_path)
    assert f"rocm {LOCAL}" in result.only("unsatisfied-pin")["cause"]
    assert not list(tmp_path.rglob("index.*"))


def test_a_local_build_does_not_complete_a_release(sample_sdk, sample_dist, tmp_path):
    build(sample_sdk, *FAMILY, out=tmp_path / "mine", version="6.4.0+mine").succeeded()
    index(tmp_path / "mine", out=tmp_path / "simple").succeeded()
    part = [path for path in sample_dist.iterdir() if "libraries" not in path.name]
    assert index(*part, out=tmp_path / "simple").findings("unsatisfied-pin", "error")


def test_another_spelling_of_a_version_is_the_same_name(sample_sdk, sample_dist, tmp_path):
    index(sample_dist, out=tmp_path / "simple").succeeded()
    build(sample_sdk, *FAMILY, out=tmp_path / "dist", version="6.4").succeeded()
    assert len(index(tmp_path / "dist", out=tmp_path / "simple").findings("already-published")) == 3


@pytest.mark.parametrize("name", ["rocm-latest.tar.gz", "rocm-6.5 (1).tar.gz", "rocm-9.tar.gz"])
def test_a_renamed_selector_is_refused(site, tmp_path, name):
    dist = shutil.copytree(site / "gfx90a", tmp_path / "dist")
    next(dist.glob("rocm-*.tar.gz")).rename(dist / name)
    assert "but its file name does not" in index(dist, out=tmp_path / "simple").refusal()


def test_an_index_that_was_fetched_in_part_is_refused(sample_dist, tmp_path):
    index(sample_dist, out=tmp_path).succeeded()
    shutil.rmtree(tmp_path / "rocm")
    assert "its releases would be lost" in index(sample_dist, out=tmp_path).refusal()


def test_a_published_name_keeps_its_bytes(sample_dist, sdk, tmp_path):
    out = tmp_path / "simple"
    index(sample_dist, out=out).succeeded()
    before = wheels.digests(out)
    assert len(index(sample_dist, out=out).succeeded().json["unchanged"]) == 3
    put(sdk / ".info/version", "changed")
    build(sdk, *FAMILY, out=tmp_path / "dist").succeeded()
    core, _ = index(tmp_path / "dist", out=out).findings("already-published", "error")
    assert "rocm_sdk_core" in core["file"]
    assert wheels.digests(out) == before


def test_adding_needs_only_the_pages_and_keeps_a_yank(sample_sdk, sample_dist, tmp_path):
    out = tmp_path / "simple"
    index(sample_dist, out=out).succeeded()
    for path in out.rglob("*.whl*"):
        path.unlink()
    page = json.loads((out / "rocm/index.json").read_text())
    page["files"][0]["yanked"] = '"><script>'
    put(out / "rocm/index.json", "\ufeff" + json.dumps(page, indent=1).replace("\n", "\r\n"))
    build(sample_sdk, *FAMILY, out=tmp_path / "dist", version="7").succeeded()
    index(tmp_path / "dist", out=out).succeeded()
    html = (out / "rocm/index.html").read_text()
    assert html.count("<a ") == 2
    assert 'data-yanked="&quot;&gt;&lt;script&gt;"' in html


def test_what_it_cannot_use_is_refused(dist, tmp_path):
    put(tmp_path / "theirs/rocm/index.html")
    assert "cannot add to it" in index(dist, out=tmp_path / "theirs").refusal()
    put(tmp_path / "future/rocm/index.json", '{"meta": {"_rocwheel-schema": 3}}')
    assert "Upgrade" in index(dist, out=tmp_path / "future").refusal()
    assert "no wheels" in index(tmp_path / "theirs", out=tmp_path / "new").refusal()
    os.truncate(wheels.find(dist, "core"), 999)
    assert "rocm_sdk_core" in index(dist, out=tmp_path / "new").refusal()


def test_a_damaged_wheel_is_never_published(dist, tmp_path):
    path = wheels.find(dist, "core")
    native.patch(path, path.stat().st_size // 2, bytes(100))
    index(dist, out=tmp_path / "simple").only("corrupt-file")
    assert not list(tmp_path.glob("simple/*/*"))
