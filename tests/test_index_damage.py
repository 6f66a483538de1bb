"""`index` loses nothing, mends what it can and says what it cannot. An index is an input too."""

import json
import os
import random
import resource
import shutil
import signal
import subprocess
import time

import pytest

from support import signing, wheels
from support.commands import CORE, ROCWHEEL, build, check, index, rocwheel
from support.inputs import put

FAMILY = ("--family", "gfx110X-dgpu")


def flip(path, offset=None):
    data = bytearray(path.read_bytes())
    data[len(data) // 2 if offset is None else offset] ^= 1
    put(path, bytes(data))


DAMAGE = {"cut": lambda path: os.truncate(path, 9), "flipped": flip, "deleted": os.unlink}


@pytest.fixture(scope="module")
def later(sample_sdk, shared_dist):
    """Version 10.0rc1, which as text sorts before the sample's 6.4.0. It has only gfx1100."""
    candidate = shared_dist("one-gpu", sample_sdk, "--family=gfx1100")
    out = candidate.with_name(f"later-{os.getpid()}")
    rocwheel("promote", candidate, "--version=10.0rc1", "--out", out).succeeded()
    return out


@pytest.fixture
def out(dist, tmp_path):
    """An index of `dist`, whose core wheel is attested."""
    signing.attest(wheels.find(dist, "core"))
    index(dist, out=tmp_path / "simple").succeeded()
    return tmp_path / "simple"


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_rerun_mends_every_kind_of_file(dist, out, damage):
    before = wheels.digests(out)
    damaged = sorted([*out.glob("rocm-sdk-core/*.whl*"), *out.rglob("index.html")])
    for path in damaged:
        DAMAGE[damage](path)
    report = index(dist, out=out).succeeded().json
    assert sorted(report["mended"]) == sorted(map(str, damaged))
    assert (report["added"], len(report["unchanged"])) == ([], 2)
    assert wheels.digests(out) == before
    assert index(dist, out=out).succeeded().json["mended"] == []


def test_damage_to_another_release_is_mended_or_stops_the_run(dist, later, out):
    [metadata] = out.glob("rocm/*.metadata")
    core = wheels.find(out / "rocm-sdk-core", "core")
    flip(metadata), flip(core)
    before = wheels.digests(out)
    assert index(later, out=out).only("damaged-index")["file"] == str(core)
    assert wheels.digests(out) == before

    report = index(later, dist / core.name, out=out).succeeded().json
    assert set(report["mended"]) == {str(metadata), str(core)}
    core.unlink()
    assert index(later, out=out).succeeded().json["absent"] == [str(core)]


def test_a_page_with_any_bit_flipped_is_mended_or_refused(dist, out):
    """Or the flip is in a key, which makes it look like one that an administrator has added."""
    pages, chance = sorted(out.rglob("index.json")), random.Random(1)
    saved = {path: path.read_bytes() for path in out.rglob("index.*")}
    for _ in range(12):
        page = chance.choice(pages)
        flip(page, chance.randrange(page.stat().st_size))
        result = index(dist, out=out)
        if result.code == 0:
            assert [p for p in out.rglob("index.html") if p.read_bytes() != saved[p]] == []
        for path, data in saved.items():
            put(path, data)


@pytest.mark.parametrize("key", ["url", "filename"])
def test_a_damaged_entry_of_another_release_does_not_replace_its_link(later, out, key):
    page = out / "rocm/index.json"
    put(page, page.read_text().replace(f'"{key}": "rocm-6.4.0', f'"{key}": "rocm-6.4.1'))
    before = wheels.digests(out)
    assert index(later, out=out).only("damaged-index")["file"] == str(page)
    assert wheels.digests(out) == before


def test_an_old_copy_of_a_page_drops_no_release_unnamed(dist, later, out):
    page = out / "rocm-sdk-core/index.json"
    old = page.read_bytes()
    index(later, out=out).succeeded()
    new = page.read_bytes()
    put(page, old)
    findings = index(dist, out=out).succeeded().findings("damaged-index", "warning")
    assert {each["file"] for each in findings} == {
        str(page.parent),
        str(page.with_name("index.html")),
    }
    assert all(wheels.find(later, "core").name in each["cause"] for each in findings)
    put(page, new)
    assert index(dist, out=out).succeeded().findings("damaged-index") == []
    check(out).succeeded()


def test_wheels_whose_pages_are_all_gone_are_named(later, out):
    folders = {str(path.parent) for path in out.glob("*/*.whl")}
    for path in list(out.rglob("index.*")):
        path.unlink()
    result = index(later, out=out).succeeded()
    assert {each["file"] for each in result.findings("damaged-index", "warning")} == folders


def test_a_link_that_was_edited_to_another_host_stays(later, out):
    page = out / "rocm/index.json"
    put(page, page.read_text().replace('"url": "', '"url": "https://example.org/a&b/'))
    index(later, out=out).succeeded()
    assert index(later, out=out).succeeded().findings() == []


@pytest.mark.parametrize("name", ["index.json", "rocm/index.json"])
@pytest.mark.parametrize("content", [b"", b'{"meta": {', b"\xff\0", b"[]"])
def test_a_damaged_record_cannot_be_mended(dist, out, name, content):
    put(out / name, content)
    assert "Restore this page" in index(dist, out=out).refusal()
    assert "Restore this page" in check(out).refusal()


def test_the_top_pages_are_written_again_once_deleted(dist, out):
    before = wheels.digests(out)
    for path in list(out.glob("index.*")):
        path.unlink()
    index(dist, out=out).succeeded()
    assert wheels.digests(out) == before


def test_a_page_cannot_name_a_file_outside_its_folder(dist, out):
    page = json.loads((out / "rocm/index.json").read_text())
    page["files"][0] |= dict.fromkeys(["filename", "url"], "../../a-1-py3-none-any.whl")
    put(out / "rocm/index.json", json.dumps(page))
    assert "no valid file name" in index(dist, out=out).refusal()


def test_published_files_are_as_readable_as_their_pages(dist, tmp_path):
    def modes():
        return {path.stat().st_mode & 0o777 for path in out.glob("*/*")}

    out = tmp_path / "simple"
    signing.bundle(wheels.find(dist, "core"))
    for path, mode in zip(sorted(dist.iterdir()), [0o600, 0o400, 0o600, 0o777], strict=True):
        path.chmod(mode)
    index(dist, out=out, umask=0o022).succeeded()
    assert modes() == {0o644}
    core = wheels.find(out / "rocm-sdk-core", "core")
    core.chmod(0o600)
    assert index(dist, out=out).succeeded().json["mended"] == [str(core)]
    assert modes() == {0o644}


def test_an_unfinished_download_of_the_selector_stops_the_release(dist, tmp_path):
    selector = wheels.find(dist, "rocm")
    selector.rename(f"{selector}.part")
    assert index(dist, out=tmp_path / "simple").findings("unread-input", "error")
    assert not list(tmp_path.glob("simple/*/*"))


def test_every_entry_is_published_or_named(dist, tmp_path):
    core = wheels.find(dist, "core")
    others = [
        "notes.txt",
        "torch-2.9.tar.gz",
        f"{core.name}.key",
        "torch-1-a-b-c.whl.part",
    ]
    for name in [*others, "gone-1-py3-none-any.whl.asc"]:
        put(dist / name)
    wheels.create(dist / "gfx90a", "other", {})
    os.mkfifo(signing.beside(core, "sig"))
    signing.bundle(core)
    result = index(dist, out=tmp_path / "simple").succeeded()
    used = {*result.json["added"], *result.json["signatures"]}
    named = {finding["file"].removeprefix(f"{dist}/") for finding in result.findings()}
    assert (len(used), used | named) == (4, {path.name for path in dist.iterdir()})
    assert not used & named


@pytest.mark.parametrize("selector", ["wheel", "sdist"])
def test_a_damaged_selector_is_never_published(sample_dist, two_family_dist, tmp_path, selector):
    dist = shutil.copytree(sample_dist if selector == "wheel" else two_family_dist, tmp_path / "d")
    flip(wheels.find(dist, "rocm"))
    assert index(dist, out=tmp_path / "simple").code in (1, 2)
    assert not list(tmp_path.glob("simple/*/*"))


def test_wheels_of_two_builds_are_not_one_release(sdk, dist, tmp_path):
    put(sdk / ".info/version", "changed")
    build(sdk, *FAMILY, out=tmp_path / "again").succeeded()
    core = wheels.find(tmp_path / "again", "core")
    result = index(dist, core, out=tmp_path / "simple")
    assert "same name and other bytes" in result.only("already-published")["cause"]
    shutil.copy(core, dist)
    index(dist, out=tmp_path / "simple").only("mixed-builds")


def test_pages_alone_tell_that_a_wheel_is_from_another_build(sample_sdk, dist, out, tmp_path):
    for path in out.rglob("*.whl*"):
        path.unlink()
    build(sample_sdk, "--family=gfx90a", out=tmp_path / "other").succeeded()
    libraries = wheels.find(tmp_path / "other", "libraries")
    assert index(libraries, out=out).only("mixed-builds")["file"] == libraries.name
    index(wheels.find(dist, "libraries"), out=out).succeeded()


def test_a_full_disk_leaves_the_index_as_it_was(later, out):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    before = wheels.digests(out), sorted(out.rglob("*"))
    assert "Free some space" in index(later, out=out, preexec_fn=limit).refusal()
    assert (wheels.digests(out), sorted(out.rglob("*"))) == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interruption_says_what_was_done(later, out, tmp_path, number):
    # It is copied after core, and for long enough to be caught at it.
    large = wheels.create(tmp_path / "large", "zz", {"zz": random.Random(1).randbytes(30 << 20)})
    before = wheels.digests(out)
    command = [ROCWHEEL, "index", later, large, "--out", out]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    while process.poll() is None and not (out / "zz").exists():
        time.sleep(0.001)
    process.send_signal(number)
    stdout, stderr = process.communicate()
    if number == signal.SIGINT:
        assert ("nothing was written" in stderr) == (wheels.digests(out) == before)
        assert ("Added 4 files" in stdout) == (process.returncode == 0)
    index(later, out=out).succeeded()
    assert not list(out.rglob("*.partial"))


def test_what_a_kill_left_in_a_new_projects_folder_goes_with_any_run(dist, out):
    put(out / "torch/.rocwheel-killed.partial/lock", "")
    index(dist, out=out).succeeded()
    assert not list(out.rglob("*.partial"))


def test_an_index_means_its_newest_release(sample_dist, later, out, tmp_path):
    stranger = wheels.create(tmp_path / "theirs", "app", {"app.py": b""}, version="99")
    index(later, stranger, out=out).succeeded()
    result = check(out).succeeded()
    assert result.json == check(later).json
    assert "is 10.0rc1" in result.stderr
    assert rocwheel("diff", out, later, "--json").succeeded().json["changes"] == []
    assert rocwheel("diff", sample_dist, out, "--json").findings("lost-coverage", "error")
    assert "gfx1101" not in rocwheel("inspect", out).succeeded().stdout

    page = json.loads((out / "rocm/index.json").read_text())
    page["files"][0]["yanked"] = "It lacks two GPUs."
    put(out / "rocm/index.json", json.dumps(page))
    assert check(out).succeeded().json == check(sample_dist).json


@pytest.mark.parametrize("name", ["index.html", "*.metadata", "*.attestation"])
def test_check_reads_what_installers_read_besides_the_wheels(dist, out, name):
    [path] = out.glob(f"rocm-sdk-core/{name}")
    os.truncate(path, 9)
    assert check(out).only("damaged-index")["file"] == str(path)
    rocwheel("diff", out, dist).succeeded()
    path.unlink()
    assert check(out).only("damaged-index", "warning")["file"] == str(path)
    index(dist, out=out).succeeded()
    assert check(out).succeeded().findings("damaged-index") == []


def test_an_index_is_checked_with_the_files_beside_it(dist, tmp_path):
    pages, files = tmp_path / "site/simple", tmp_path / "site/files/6.4"
    url = "--base-url=https://example.org/rocm/files/6.4"
    index(dist, url, "--files", files, out=pages).succeeded()
    assert check(pages).succeeded().json == check(dist).json
    assert rocwheel("diff", pages, dist, "--json").succeeded().json["changes"] == []
    flip(next(files.glob("*.metadata")))
    check(pages).only("damaged-index")
    flip(wheels.find(files, "core"))
    assert "hosted elsewhere" in check(pages).refusal()


def test_an_index_is_not_checked_in_part(dist, out, tmp_path):
    core = wheels.find(out / "rocm-sdk-core", "core")
    with wheels.editing(core) as files:
        files[f"{CORE}/.info/version"] = b"another sound wheel"
    assert "the hash that its page gives" in check(out).refusal()
    core.unlink()
    assert "Fetch the release's files" in check(out).refusal()
    index(dist, "--base-url=https://example.org/v6", out=tmp_path / "pages").succeeded()
    assert "https://example.org/v6/" in rocwheel("diff", tmp_path / "pages", dist).refusal()
