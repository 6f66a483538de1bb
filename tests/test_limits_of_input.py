"""The limits on archives, layouts and other text hold within a memory cap of 1 GB."""

import itertools
import json
import os
import struct
import tarfile

import pytest
import zstandard

import devel
from support import wheels
from support.commands import CAPPED, check, rocwheel
from support.inputs import as_artifacts, put

FAMILY = ("--family", "gfx1100")
END = bytes(1024)


def header(name, kind=tarfile.REGTYPE, size=0, link=""):
    entry = tarfile.TarInfo(name)
    entry.type, entry.size, entry.linkname = kind, size, link
    return entry.tobuf(tarfile.GNU_FORMAT)


def zstd_tar(path, blocks):
    with zstandard.open(path, "wb") as file:
        for block in blocks:
            file.write(block)
        file.write(END)
    return path


@pytest.mark.parametrize(
    "kind", [tarfile.GNUTYPE_LONGNAME, tarfile.GNUTYPE_LONGLINK, tarfile.XHDTYPE]
)
def test_a_name_record_of_3_gib(tmp_path, kind):
    body = zstandard.compress(b"a" * (1 << 24)) * 192
    archive = put(tmp_path / "sdk.tar.zst", zstandard.compress(header("@", kind, 3 << 30)) + body)
    assert "limit of 1 MiB" in check(archive, **CAPPED).refusal()


def test_a_name_record_in_the_devel_tar(tmp_path):
    tar = header("@", tarfile.GNUTYPE_LONGNAME, 2 << 20) + b"a" * (2 << 20) + header("a") + END
    wheels.create(tmp_path, "rocm-sdk-devel", {"rocm_sdk_devel/_devel.tar": tar})
    assert "limit of 1 MiB" in check(tmp_path, **CAPPED).only("corrupt-file")["cause"]


@pytest.mark.scheduled
def test_an_archive_of_long_names(tmp_path):
    entries = (header(f"lib/{n}{'a' * 900_000}") for n in range(160))
    assert "128 MiB" in check(zstd_tar(tmp_path / "sdk.tar.zst", entries), **CAPPED).refusal()


def test_an_archive_that_is_nested_too_deep(tmp_path):
    archive = put(tmp_path / "sdk.tar", header("lib/" * 65 + "file") + END)
    assert "64 levels" in check(archive, **CAPPED).refusal()


@pytest.mark.scheduled
def test_an_archive_of_countless_entries(tmp_path):
    # Each name has the same digits in another order, so that one checksum serves them all.
    link = header("lib/0123456789", tarfile.SYMTYPE, link="a")
    names = itertools.islice(itertools.permutations(b"0123456789"), 2_000_001)
    archive = zstd_tar(
        tmp_path / "sdk.tar.zst", (b"lib/%b%b" % (bytes(n), link[14:]) for n in names)
    )
    assert "2000000 entries" in check(archive, **CAPPED | {"timeout": 900}).refusal()


@pytest.mark.scheduled
def test_a_folder_of_countless_files(tmp_path):
    for number in range(2001):
        first = put(tmp_path / f"lib/{number}/0", "")
        for name in range(1, 1000):
            os.link(first, f"{first.parent}/{name}")
    assert "2000000 files" in check(tmp_path, **CAPPED | {"timeout": 900}).refusal()


def test_a_zstd_window_that_does_not_fit_in_memory(tmp_path):
    plain = header("lib/a") + END
    frame = b"\x28\xb5\x2f\xfd\0\xa8" + struct.pack("<I", len(plain) << 3 | 1)[:3] + plain
    refusal = check(put(tmp_path / "sdk.tar.zst", frame), **CAPPED).refusal()
    assert "Raise the limit on memory" in refusal


def layout_of(path, patterns):
    return put(path, f'extends = "linux"\nopaque = {json.dumps(patterns)}\n')


@pytest.mark.parametrize(("count", "length"), [(200_000, 3), (4000, 990)])
def test_a_layout_of_countless_patterns(sample_sdk, tmp_path, count, length):
    layout = layout_of(tmp_path / "own.toml", [f"{n}{'*?' * (length // 2)}" for n in range(count)])
    assert "over the limit" in check(sample_sdk, *FAMILY, "--layout", layout, **CAPPED).refusal()


@pytest.mark.scheduled
@pytest.mark.parametrize(("count", "length"), [(9999, 20), (260, 990)])
def test_the_largest_layouts_fit(sample_sdk, tmp_path, count, length):
    layout = layout_of(tmp_path / "own.toml", [f"{'*?' * (length // 2)}{n}" for n in range(count)])
    check(sample_sdk, *FAMILY, "--layout", layout, **CAPPED | {"timeout": 900}).succeeded()


@pytest.mark.parametrize("pattern", ["a" * 1001, "{a,b}" * 33])
def test_a_pattern_that_is_too_long(sample_sdk, tmp_path, pattern):
    layout = layout_of(tmp_path / "own.toml", [pattern])
    assert "1000 characters" in check(sample_sdk, "--layout", layout, **CAPPED).refusal()


def test_layouts_that_extend_too_many(sample_sdk, tmp_path):
    for number in range(10):
        put(tmp_path / f"{number}.toml", f'extends = "{number + 1}.toml"\n')
    assert "8 deep" in check(sample_sdk, "--layout", tmp_path / "0.toml", **CAPPED).refusal()


@pytest.mark.parametrize("name", ["own.toml", "artifact_manifest.txt", "dist_info.json"])
def test_a_text_file_of_2_gib(sample_sdk, tmp_path, name):
    artifacts = as_artifacts(sample_sdk, tmp_path / "artifacts")
    layout = layout_of(tmp_path / "own.toml", [])
    os.truncate(next(tmp_path.rglob(name)), 2 << 30)
    refusal = check(artifacts, "--layout", layout, **CAPPED).refusal()
    assert f"{name}: it is not a regular file of at most 4 MiB" in refusal


@pytest.mark.parametrize(
    "flag",
    [f"--version=1+{'a' * 99}", f"--platform-tag=linux_{'a' * 95}", "--jobs=1025"],
    ids=lambda flag: flag.split("=")[0],
)
def test_a_flag_beyond_its_limit(sample_sdk, flag):
    assert "expected a" in rocwheel("build", sample_sdk, flag, **CAPPED).refusal()


def test_a_family_name_that_is_too_long(sample_sdk, tmp_path):
    layout = put(tmp_path / "own.toml", f'families.{"f" * 65} = ["gfx1100"]\n')
    assert "up to 64" in check(sample_sdk, "--layout", layout, **CAPPED).refusal()


@pytest.mark.parametrize(("links", "is_followed"), [(40, True), (42, False)])
def test_a_chain_of_links(sdk, links, is_followed):
    folder = put(sdk / "lib/rocblas/library/0").parent
    for number in range(links):
        (folder / str(number + 1)).symlink_to(str(number))
    assert bool(check(sdk, *FAMILY, **CAPPED).findings("broken-link")) != is_followed


def test_a_cmake_file_over_1_mib(sdk):
    put(devel.add_to(sdk) / "lib/cmake/rocblas/long.cmake", "#\n" * (1 << 19) + "#")
    finding = check(sdk, *FAMILY, **CAPPED).only("unchecked-devel", "unchecked")
    assert finding["file"].endswith("long.cmake")


def test_a_script_over_1_mib_in_a_prefix_whose_folders_move(sdk):
    put(sdk / "bin/hipconfig", "#!/bin/sh\n" + "#" * (1 << 20))
    assert not check(sdk, *FAMILY, **CAPPED).findings("cannot-edit")
    (sdk / "lib").rename(sdk / "lib64")
    assert "1 MiB" in check(sdk, *FAMILY, **CAPPED).only("cannot-edit", "warning")["cause"]


@pytest.mark.parametrize(
    ("count", "size", "code"),
    [
        (20_001, 0, "unchecked-devel"),
        pytest.param(129, 1 << 20, "corrupt-file", marks=pytest.mark.scheduled),
    ],
)
def test_countless_pkg_config_files(tmp_path, count, size, code):
    tar = b"".join(header(f"_rocm_sdk_devel/{n}.pc", size=size) + bytes(size) for n in range(count))
    wheels.create(tmp_path, "rocm-sdk-devel", {"rocm_sdk_devel/_devel.tar": tar + END})
    [finding] = check(tmp_path, **CAPPED).findings(code)
    assert "over the limit" in finding["cause"]
