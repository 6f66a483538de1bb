"""What an earlier release stored opens whole: its wheels, its index, its cache, and layouts."""

import json
import shutil

import pytest

import interface
import stored
from support import wheels
from support.commands import CORE, build, check, rocwheel
from support.environments import Environment
from support.inputs import put
from support.smoke import smoke

# The releases in a record's index: one with a layout of its own, a device split, and Windows.
OWN, DEVICE, WINDOWS = RELEASES = ["1.0rc1", "2.0rc1", "3.0rc1"]
OWN_LIBRARIES = "_rocm_sdk_libraries_my_desk"


@pytest.fixture(params=interface.RECORDS, ids=lambda path: path.name)
def record(request):
    return request.param


def manifests(dist):
    members = (item for path in dist.glob("*.whl") for item in wheels.read(path).items())
    return {name: json.loads(data) for name, data in members if "/.rocwheel/" in name}


def is_among(old, rows):
    return any(old.items() <= row.items() for row in rows)


@pytest.mark.parametrize("version", RELEASES)
def test_check_reads_what_the_build_knew(record, version, tmp_path):
    expected = json.loads((record / "record.json").read_text())["releases"][version]
    result = check(stored.take_release(record, version, tmp_path / "dist")).succeeded()
    for key in ("packages", "coverage"):
        assert [row for row in expected[key] if not is_among(row, result.json[key])] == []
    assert set(expected["waived"]) <= {f["code"] for f in result.findings() if f["waived"]}


@pytest.mark.parametrize("version", RELEASES)
def test_a_promoted_release_keeps_its_manifests_and_coverage(record, version, tmp_path):
    old, new = stored.take_release(record, version, tmp_path / "old"), tmp_path / "new"
    rocwheel("promote", old, "--version", "9.0", "--out", new).succeeded()
    assert len(list(new.iterdir())) == len(list(old.iterdir()))
    assert manifests(new) == manifests(old)
    assert rocwheel("diff", old, new, "--json").succeeded().json["changes"] == []
    rocwheel("inspect", new).succeeded()


@pytest.mark.parametrize("version", RELEASES)
def test_packing_a_release_again_loses_nothing_of_its_manifests(record, version, tmp_path):
    old, new = stored.take_release(record, version, tmp_path / "old"), tmp_path / "new"
    layout = {OWN: stored.LINUX_LAYOUT, DEVICE: "linux", WINDOWS: stored.WINDOWS_LAYOUT}[version]
    build(old, "--layout", layout, "--compression=none", out=new).succeeded()
    rebuilt = manifests(new)
    for name, manifest in manifests(old).items():
        for key in ("distribution", "role", "family", "targets", "host_libraries"):
            assert rebuilt[name][key] == manifest[key], (name, key)
        for key in ("tools", "driver_libraries"):
            assert manifest.get(key, {}).items() <= rebuilt[name].get(key, {}).items(), (name, key)
        for key in ("waivers", "layouts"):
            assert all(is_among(row, rebuilt[name][key]) for row in manifest[key]), (name, key)
        for library, described in manifest["libraries"].items():
            assert described.items() <= rebuilt[name]["libraries"][library].items()


def test_an_installed_release_passes_the_smoke_test(record, machine, tmp_path):
    dist = stored.take_release(record, DEVICE, tmp_path / "dist")
    environment = Environment.create(tmp_path / "venv")
    environment.install(dist, f"rocm[libraries,device-gfx1100]=={DEVICE}", installer="uv")
    flags = ["--python", environment.python, "--system-root", machine.root]
    assert smoke("rocwheel", "test", "--json", *flags).succeeded().computed("rocBLAS")


def test_an_index_keeps_all_that_it_had(record, sample_dist, tmp_path):
    index = shutil.copytree(record / "index", tmp_path / "index")
    page = json.loads((index / "rocm/index.json").read_text())
    page["files"][0]["yanked"] = "a reason"
    (index / "rocm/index.json").write_text(json.dumps(page))
    pages = {path: json.loads(path.read_text()) for path in index.rglob("index.json")}

    releases = [stored.take_release(record, version, tmp_path / version) for version in RELEASES]
    report = rocwheel("index", *releases, sample_dist, "--out", index, "--json").succeeded().json
    assert sorted(report["added"]) == sorted(path.name for path in sample_dist.iterdir())
    for path, old in pages.items():
        new = json.loads(path.read_text())
        rows = "files" if "files" in old else "projects"
        assert [row for row in old[rows] if not is_among(row, new[rows])] == []
        for row in old.get("files", ()):
            assert row["hashes"]["sha256"] in path.with_name("index.html").read_text()
    kept = {name: x for name, x in wheels.digests(record / "index").items() if "index." not in name}
    assert kept.items() <= wheels.digests(index).items()


def test_a_cache_is_used_beside_its_entries_and_counts_them(
    record, sample_sdk, sample_dist, tmp_path
):
    """An entry's key covers the build of rocwheel that made it, so an old one is never a hit."""
    cache = shutil.copytree(record / "cache", tmp_path / "cache")
    old = wheels.digests(cache)
    flags = [sample_sdk, "--family=gfx110X-dgpu", "--cache", cache]
    usage = build(*flags, out=tmp_path / "dist").succeeded().json["cache"]
    assert wheels.digests(tmp_path / "dist") == wheels.digests(sample_dist)
    assert old
    assert old.items() <= wheels.digests(cache).items()
    assert usage["damaged"] == 0
    assert usage["size"] == sum(path.stat().st_size for path in cache.glob("*/*"))


def test_every_key_of_a_layout_is_read(sdk, tmp_path):
    flags = stored.add_own_files(sdk)
    put(sdk / "share/mine/opaque.blob", b"\x7fELF, but no more of one")
    result = build(sdk, *flags, "--compression=none", out=tmp_path / "dist").succeeded()
    core, libraries = (wheels.find(tmp_path / "dist", name) for name in ("core", "libraries"))
    names = {*wheels.names(core), *wheels.names(libraries)}
    assert {
        f"{CORE}/share/moved/moved.txt",
        f"{CORE}/share/mine/opaque.blob",
        f"{OWN_LIBRARIES}/share/mine/table_gfx803.txt",
        f"{OWN_LIBRARIES}/lib/mine-kernels/index_gfx1100.dat",
    } <= names
    assert any("/lib/vendored/libthird" in name for name in names)
    assert any(".dist-info/licenses/" in name and "TERMS" in name for name in names)
    assert not any("scratch.tmp" in name for name in names)
    assert "mine-info" in wheels.manifest(core)["tools"]
    assert "mine" in wheels.manifest(libraries)["libraries"]
    assert wheels.manifest(libraries)["host_libraries"] == ["libsite-only.so.1"]
    assert [finding["waived"] for finding in result.findings("host-library")] == [True]

    listed = rocwheel("families", "--layout", stored.LINUX_LAYOUT, "--json").succeeded().json
    gpu = {"name": "gfx1399", "product": "My prototype", "excluded": ["hipblaslt"]}
    assert is_among(gpu, listed["gpus"])


def test_a_windows_layout_names_its_suppliers(record, tmp_path):
    dist = stored.take_release(record, WINDOWS, tmp_path / "dist")
    prefix = wheels.unpack(dist, tmp_path / "site") / "_rocm_sdk_libraries_gfx1100"
    shutil.rmtree(prefix / ".rocwheel")
    result = check(prefix, "--family=gfx1100", "--layout", stored.WINDOWS_LAYOUT).succeeded()
    assert any("Run our installer." in f["remedy"] for f in result.findings("host-library"))
