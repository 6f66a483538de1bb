"""The wheels as files: the same every time, and whole or absent."""

import os
import resource
import shutil
import signal
import subprocess
import time
import zipfile

import pytest

from support import wheels
from support.commands import LIBRARIES, ROCWHEEL, VERSION, build, check, run
from support.environments import Environment
from support.inputs import put

FAMILY = ("--family", "gfx110X-dgpu")
KERNELS = "lib/rocblas/library"


def ballast(sdk, size, name="ballast"):
    """A file that takes no disk space, but time to pack."""
    path = put(sdk / KERNELS / name, b"start")
    os.truncate(path, size)
    with path.open("ab") as file:
        file.write(b"end")
    return path


def test_bytes_do_not_depend_on_jobs_times_modes_order_or_place(sdk, tmp_path):
    put(sdk / KERNELS / "ballast", os.urandom(1 << 16).hex().encode() * 250)
    build(sdk, *FAMILY, "--jobs", 1, out=tmp_path / "one").succeeded()
    moved = tmp_path / "somewhere else/é"
    for path in sorted(sdk.rglob("*"), reverse=True):
        if path.is_file():
            copy = moved / path.relative_to(sdk)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy, follow_symlinks=False)
            os.utime(copy, (1, 1), follow_symlinks=False)
    build(".", *FAMILY, "--jobs", 7, out="dist", cwd=moved, env={"TZ": "Asia/Tokyo"}).succeeded()
    assert wheels.digests(moved / "dist") == wheels.digests(tmp_path / "one")
    with zipfile.ZipFile(wheels.find(moved / "dist", "libraries")) as wheel:
        assert wheel.testzip() is None


def test_source_date_epoch_sets_every_time(sample_sdk, tmp_path):
    build(sample_sdk, *FAMILY, out=tmp_path, env={"SOURCE_DATE_EPOCH": "1700000000"}).succeeded()
    with zipfile.ZipFile(wheels.find(tmp_path, "core")) as wheel:
        assert {info.date_time for info in wheel.infolist()} == {(2023, 11, 14, 22, 13, 20)}
    result = build(sample_sdk, *FAMILY, out=tmp_path, env={"SOURCE_DATE_EPOCH": "today"})
    assert "SOURCE_DATE_EPOCH" in result.refusal()


def test_modes_come_from_content(sample_dist):
    with zipfile.ZipFile(wheels.find(sample_dist, "core")) as wheel:
        modes = {i.filename.split("/")[-1]: i.external_attr >> 16 for i in wheel.infolist()}
    assert (modes["rocminfo"], modes["METADATA"]) == (0o100755, 0o100644)


@pytest.mark.parametrize("compression", ["none", "fast", "best"])
def test_each_compression_holds_the_same_files(sample_sdk, sample_dist, tmp_path, compression):
    build(sample_sdk, *FAMILY, "--compression", compression, out=tmp_path).succeeded()
    ours, usual = wheels.find(tmp_path, "core"), wheels.find(sample_dist, "core")
    assert wheels.read(ours) == wheels.read(usual)
    assert (ours.stat().st_size < usual.stat().st_size) == (compression == "best")


def test_awkward_file_names_stay_text(sdk, tmp_path):
    names = ['a,"b".txt', "$(x) `y` '.txt", "日本語.txt"]
    for name in names:
        put(sdk / KERNELS / name, name)
    build(sdk, *FAMILY, out=tmp_path / "dist").succeeded()
    check(tmp_path / "dist").succeeded()
    environment = Environment.create(tmp_path / "venv").install(tmp_path / "dist", installer="uv")
    assert [(environment.site / LIBRARIES / KERNELS / n).read_text() for n in names] == names
    check(environment.root).succeeded()


def start_slow_build(sdk, dist):
    ballast(sdk, 3 << 30)
    command = [ROCWHEEL, "build", sdk, *FAMILY, "--version", VERSION, "--out", dist, "--jobs", "1"]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    while not list(dist.glob(".*/*.partial")):
        assert process.poll() is None
        time.sleep(0.01)
    return process


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_earlier_output_whole(sdk, dist, sent):
    before = wheels.digests(dist)
    process = start_slow_build(sdk, dist)
    process.send_signal(sent)
    assert "Interrupted" in process.communicate()[1]
    assert (process.returncode, wheels.digests(dist)) == (128 + sent, before)


def test_the_next_build_clears_what_a_kill_left(sample_sdk, sdk, dist):
    before = wheels.digests(dist)
    process = start_slow_build(sdk, dist)
    process.send_signal(signal.SIGSTOP)
    build(sample_sdk, *FAMILY, out=dist).succeeded()
    assert list(dist.glob(".*/*.partial")), "a build that is still running keeps its files"
    process.kill()
    process.communicate()
    assert before.items() <= wheels.digests(dist).items()
    build(sample_sdk, *FAMILY, out=dist).succeeded()
    assert wheels.digests(dist) == before


def test_a_file_that_shrinks_during_the_build_is_an_error(sdk, dist):
    before = wheels.digests(dist)
    process = start_slow_build(sdk, dist)
    os.truncate(sdk / KERNELS / "ballast", 100)
    assert "ballast: it changed" in process.communicate()[1]
    assert (process.returncode, wheels.digests(dist)) == (2, before)


def test_a_full_disk_leaves_earlier_output_whole(sample_sdk, dist):
    before = wheels.digests(dist)

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    message = build(sample_sdk, *FAMILY, out=dist, preexec_fn=limit_file_size).refusal()
    assert "rocm_sdk_core" in message
    assert "Free some space" in message
    assert wheels.digests(dist) == before


def test_another_build_in_the_folder_is_pointed_out(sample_sdk, dist):
    result = build(sample_sdk, *FAMILY, out=dist, version="6.3").succeeded()
    assert len(result.findings("stale-output")) == 3


def test_uv_locks_a_release(sample_dist, tmp_path):
    project = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.10"\n'
    put(tmp_path / "pyproject.toml", project + 'dependencies = ["rocm[libraries]"]\n')
    run("uv", "lock", "--no-index", "--no-cache", "--find-links", sample_dist, cwd=tmp_path)
    assert "rocm-sdk-libraries-gfx110x-dgpu" in (tmp_path / "uv.lock").read_text()


@pytest.mark.large
@pytest.mark.scheduled
def test_members_and_offsets_past_4_gib_install(sdk, tmp_path):
    size = ballast(sdk, (4 << 30) + 12345, "a-ballast").stat().st_size
    put(sdk / KERNELS / "z-after", "after")
    dist = tmp_path / "dist"
    build(sdk, *FAMILY, "--compression", "none", out=dist).succeeded()
    with zipfile.ZipFile(wheels.find(dist, "libraries")) as wheel:
        assert wheel.getinfo(f"{LIBRARIES}/{KERNELS}/z-after").header_offset > 4 << 30
    check(dist).succeeded()
    with wheels.serving(dist) as (url, _):
        for installer, source in (("pip", dist), ("uv", url)):
            environment = Environment.create(tmp_path / installer)
            folder = environment.install(source, installer=installer).site / LIBRARIES / KERNELS
            with (folder / "a-ballast").open("rb") as file:
                assert (file.seek(-3, os.SEEK_END) + 3, file.read()) == (size, b"end")
            assert (folder / "z-after").read_text() == "after"
            shutil.rmtree(environment.root)
