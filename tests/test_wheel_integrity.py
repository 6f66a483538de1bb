"""No command passes on a wheel that is damaged, or that another build of its version wrote."""

import json
import shutil
import struct
import zipfile

import pytest

from support import wheels
from support.commands import build, check, rocwheel
from support.inputs import as_artifacts, put

FAMILY = ("--family", "gfx110X-dgpu")
STAMP = "rocwheel-build.json"
COMMANDS = {
    "check": lambda dist, _: check(dist),
    "promote": lambda dist, out: rocwheel("promote", dist, "--version=8", "--out", out, "--json"),
    "build": lambda dist, out: build(dist, "--compression=none", out=out),
}


@pytest.fixture(params=COMMANDS)
def pass_on(request, tmp_path):
    return lambda dist: COMMANDS[request.param](dist, tmp_path / "out")


@pytest.fixture
def refusal(pass_on, tmp_path):
    """What a command says as it fails, having written nothing."""

    def refuse(dist):
        result = pass_on(dist)
        assert result.code in (1, 2), result.stdout
        assert not list(tmp_path.glob("out/**/*.whl"))
        return result.stdout

    return refuse


@pytest.fixture(scope="module")
def rebuilt(sample_sdk, shared):
    """`sample_dist` again, after a change to a file of core."""

    def make(folder):
        sdk = shutil.copytree(sample_sdk, folder / "sdk", symlinks=True)
        with (sdk / "bin/rocminfo").open("ab") as file:
            file.write(b"rebuilt")
        build(sdk, *FAMILY, out=folder / "dist").succeeded()

    return shared("rebuilt", make) / "dist"


def flip(path, offset, bit=1):
    data = bytearray(path.read_bytes())
    data[offset] ^= bit
    path.write_bytes(data)


def middle_of(path, ending):
    with zipfile.ZipFile(path) as wheel:
        [info] = [info for info in wheel.infolist() if info.filename.endswith(ending)]
    return info.header_offset + 30 + len(info.filename) + info.compress_size // 2


@pytest.mark.parametrize(
    ("name", "member"),
    [("rocm", "rocm_sdk/_loader.py"), ("rocm", "entry_points.txt"), ("libraries", "rocblas.so.4")],
)
def test_a_flipped_bit_in_a_member(dist, refusal, name, member):
    path = wheels.find(dist, name)
    flip(path, middle_of(path, member))
    assert path.name in refusal(dist)


@pytest.mark.parametrize("name", ["rocm", "libraries"])
def test_a_member_that_differs_from_record(dist, refusal, name):
    with wheels.editing(wheels.find(dist, name), record=False) as files:
        files[next(name for name in files if name.endswith("/__init__.py"))] += b"#"
    assert "another hash or size" in refusal(dist)


def test_a_damaged_sdist(two_family_dist, tmp_path, refusal):
    dist = shutil.copytree(two_family_dist, tmp_path / "dist")
    flip(sdist := wheels.find(dist, "rocm"), -6)
    assert sdist.name in refusal(dist)


@pytest.mark.parametrize(
    ("record", "field", "bit"),
    [
        (b"PK\3\4", 8, 8),
        (b"PK\3\4", 6, 8),
        (b"PK\1\2", 6, 64),
        (b"PK\1\2", 8, 32),
        (b"PK\5\6", 12, 1),
        (b"PK\5\6", 4, 1),
    ],
    ids=["method", "descriptor", "version", "patched", "directory-size", "disk"],
)
def test_a_flipped_bit_that_no_checksum_covers(dist, record, field, bit):
    path = wheels.find(dist, "rocm")
    data = path.read_bytes()
    [directory] = struct.unpack("<I", data[-6:-2])
    flip(path, data.index(record, 0 if record == b"PK\3\4" else directory) + field, bit)
    assert check(dist).findings("bad-zip", "error")


def test_a_new_core_beside_old_wheels(dist, rebuilt, refusal):
    shutil.copy(wheels.find(rebuilt, "core"), dist)
    assert "built with another rocm-sdk-core" in refusal(dist)


def test_wheels_of_two_builds_without_their_core(two_family_dist, rebuilt):
    ours, theirs = (
        wheels.find(two_family_dist, "libraries_gfx90a"),
        wheels.find(rebuilt, "libraries"),
    )
    [finding] = check(ours, theirs).findings("mixed-builds", "error")
    assert "built with different rocm-sdk-core wheels" in finding["cause"]


def test_new_wheels_beside_an_old_selector(sample_dist, two_family_dist, tmp_path, refusal):
    dist = shutil.copytree(two_family_dist, tmp_path / "dist")
    wheels.find(dist, "rocm").unlink()
    shutil.copy(wheels.find(sample_dist, "rocm"), dist)
    assert "offers other wheels" in refusal(dist)


def test_device_wheels_beside_another_builds_libraries(sdk, tmp_path):
    build(sdk, *FAMILY, "--split=device", out=tmp_path / "old").succeeded()
    put(sdk / "lib/rocblas/library/notes.txt")
    build(sdk, *FAMILY, "--split=device", out=tmp_path / "new").succeeded()
    shutil.copy(wheels.find(tmp_path / "new", "libraries"), tmp_path / "old")
    assert len(check(tmp_path / "old").findings("mixed-builds", "error")) == 3


def test_a_rebuild_that_got_another_tag(sdk, dist):
    put(sdk / "lib/rocblas/library/notes.txt")
    build(sdk, *FAMILY, "--platform-tag=linux_x86_64", out=dist).succeeded()
    assert "libraries" in check(dist).only("mixed-builds")["file"]


@pytest.mark.parametrize("name", ["core", "libraries"])
def test_a_wheel_from_before_stamps_beside_a_new_one(dist, name):
    def unstamp(path):
        with wheels.editing(path) as files:
            del files[next(member for member in files if member.endswith(STAMP))]

    unstamp(wheels.find(dist, name))
    check(dist).only("mixed-builds")
    unstamp(wheels.find(dist, "core" if name == "libraries" else "libraries"))
    check(dist).succeeded()


def test_a_later_stamp_is_not_compared(dist):
    with wheels.editing(wheels.find(dist, "libraries")) as files:
        files[next(name for name in files if name.endswith(STAMP))] = json.dumps(
            {"schema": 2}
        ).encode()
    check(dist).succeeded()


@pytest.mark.parametrize("split", ["family", "device"])
def test_separate_jobs_are_one_build(sample_sdk, tmp_path, split):
    artifacts = as_artifacts(sample_sdk, tmp_path / "artifacts")
    flags = ["--release-families=gfx110X-dgpu,gfx90a", "--split", split, "--compression=none"]
    jobs = [tmp_path / "gfx110X-dgpu", tmp_path / "gfx90a"]
    for job in jobs:
        build(artifacts, "--family", job.name, *flags, out=job).succeeded()
        shutil.copytree(job, tmp_path / "merged", dirs_exist_ok=True)
    check(tmp_path / "merged").succeeded()
    part = COMMANDS["promote"](jobs[0], tmp_path / "part").succeeded()
    assert {finding["severity"] for finding in part.findings()} == {"note"}
    again = COMMANDS["build"](jobs[0], tmp_path / "again").succeeded()
    assert not again.findings("unsatisfied-pin", "warning")


@pytest.mark.parametrize(
    ("command", "lost"), [("promote", "core"), ("promote", "libraries"), ("build", "libraries")]
)
def test_a_pinned_wheel_that_is_absent_is_named(dist, tmp_path, command, lost):
    assert not COMMANDS[command](dist, tmp_path / "whole").findings("unsatisfied-pin")
    wheels.find(dist, lost).unlink()
    result = COMMANDS[command](dist, tmp_path / "out").succeeded()
    causes = [finding["cause"] for finding in result.findings("unsatisfied-pin", "warning")]
    assert causes
    assert all(f"rocm-sdk-{lost}" in cause for cause in causes)


def test_a_build_names_two_versions_in_one_folder(dist, tmp_path):
    COMMANDS["promote"](dist, tmp_path / "8").succeeded()
    wheels.find(dist, "rocm").unlink()
    wheels.find(dist, "libraries").unlink()
    newer = wheels.find(tmp_path / "8", "libraries")
    assert not build(dist, newer, "--dry-run", out="unused").succeeded().findings("mixed-builds")
    shutil.copy(newer, dist)
    build(dist, "--dry-run", out="unused").only("mixed-builds", "warning")


@pytest.mark.parametrize(("lost", "ending"), [("libraries", ".part"), ("rocm", ".crdownload")])
def test_an_unfinished_download_of_a_wheel(dist, refusal, lost, ending):
    wheel = wheels.find(dist, lost)
    assert wheel.rename(f"{wheel}{ending}").name in refusal(dist)


def test_every_other_entry_of_the_folder_is_named(dist, pass_on):
    put(dist / "notes.txt")
    put(dist / "rocm_sdk_devel-6.4.0-py3-none-any.whl.asc")
    put(dist / "rocm_sdk_core-6.3.0-py3-none-any.whl.part")
    put(dist / "job-2/rocm_profiler-6.4.0-py3-none-any.whl")
    (dist / "linked-6.4.0-py3-none-any.whl").symlink_to("gone")
    named = pass_on(dist).succeeded().findings("unread-input")
    assert {f["file"].removeprefix(f"{dist}/").split("-6")[0]: f["severity"] for f in named} == {
        "notes.txt": "note",
        "rocm_sdk_devel": "warning",
        "rocm_sdk_core": "warning",
        "job-2": "warning",
        "linked": "warning",
    }


def test_another_packages_metadata_in_a_payload_is_promoted_as_it_is(sdk, tmp_path):
    folder = "lib/rocblas/library/tool-1.dist-info"
    put(sdk / folder / "METADATA", "Version: 1\n")
    put(sdk / folder / "RECORD", "not a table")
    build(sdk, *FAMILY, out=tmp_path / "dist").succeeded()
    COMMANDS["promote"](tmp_path / "dist", tmp_path / "out").succeeded()
    promoted = wheels.find(tmp_path / "out", "libraries")
    assert wheels.member(promoted, f"{folder}/METADATA") == b"Version: 1\n"
