"""All that a folder of input holds is used or named, and an archive is whole or refused."""

import gzip
import hashlib
import io
import lzma
import os
import shutil
import tarfile

import pytest
import zstandard

from support import wheels
from support.commands import build, check
from support.inputs import as_artifacts, put, stage, tar_of

MIOPEN = "miopen_lib_gfx90a"
LIBRARY = "project/stage/lib/libMIOpen.so.1.0"


@pytest.fixture
def artifacts(sample_sdk, tmp_path):
    return as_artifacts(sample_sdk, tmp_path / "artifacts")


@pytest.fixture
def miopen(artifacts):
    """One artifact as a plain tar, in place of its folder."""
    plain = tar_of(artifacts / MIOPEN)
    shutil.rmtree(artifacts / MIOPEN)
    return plain


def dry_run(*arguments):
    return build(*arguments, "--dry-run", out="unused")


def has_miopen(result):
    [wheel] = [each for each in result.succeeded().json["wheels"] if "gfx90a" in each["file"]]
    return any("libMIOpen" in member for member in wheel["members"])


def named(result, code):
    return {f["file"].rpartition("/")[2]: f["severity"] for f in result.findings(code)}


@pytest.mark.parametrize(("ending", "compress"), [(".tar.gz", gzip.compress), (".tar", bytes)])
def test_an_artifact_in_another_kind_of_tar_is_read(artifacts, miopen, ending, compress):
    put(artifacts / f"{MIOPEN}{ending}", compress(miopen))
    assert has_miopen(dry_run(artifacts))


def test_an_sdk_that_is_only_named_like_an_artifact(sample_sdk, tmp_path):
    archive = put(tmp_path / "rocm_dev_gfx90a.tar.gz", gzip.compress(tar_of(sample_sdk), 1))
    assert has_miopen(dry_run(archive, "--family=gfx90a"))


@pytest.mark.parametrize("ending", [".zip", ".tar.xz.part", ".TAR.BZ2", ""])
def test_an_artifact_that_cannot_be_read_stops_the_build(artifacts, miopen, ending):
    path = put(artifacts / f"{MIOPEN}{ending}", miopen)
    assert dry_run(artifacts).only("unread-input")["file"] == str(path)


def test_but_not_a_build_that_has_no_use_for_it(artifacts, miopen):
    put(artifacts / f"{MIOPEN}.zip")
    put(artifacts / "blas_test_gfx110X-dgpu.zip")
    result = dry_run(artifacts, "--family=gfx110X-dgpu").succeeded()
    assert list(named(result, "unread-input").values()) == ["warning", "warning"]
    dry_run(artifacts, "--family=gfx90a").only("unread-input")
    dry_run(artifacts, "--allow=unread-input").succeeded()


@pytest.mark.parametrize("name", [f"{MIOPEN.upper()}.tar.xz", f"{MIOPEN} (1).tar.xz"])
def test_a_renamed_copy_does_not_stand_for_its_artifact(artifacts, miopen, name):
    put(artifacts / name, miopen)
    assert named(dry_run(artifacts), "unread-input") == {name: "error"}
    put(artifacts / f"{MIOPEN}.tar", miopen)
    assert named(dry_run(artifacts).succeeded(), "unread-input") == {name: "note"}


@pytest.mark.parametrize("folder", ["artifacts", "dist"])
def test_logs_that_are_named_like_artifacts_stop_nothing(request, tmp_path, folder):
    folder = request.getfixturevalue(folder)
    put(tmp_path / "with-lib/lib/rocblas/library/stowaway.txt")
    put(tmp_path / "without/log.txt")
    logs = {
        "build_run_1234.log": "text",
        "build_run_gfx90a.log": "text",
        "last_run_time.txt": "text",
        "ci_run_7.zip": "text",
        "ci_run_8.tgz": "cut",
        "ci_run_9.tar": tar_of(tmp_path / "with-lib"),
        "unit_test_logs.tar.gz": gzip.compress(tar_of(tmp_path / "without")),
    }
    for name, content in logs.items():
        put(folder / name, content)
    result = dry_run(folder).succeeded()
    assert named(result, "unread-input") == dict.fromkeys(logs, "note")
    assert "stowaway" not in result.stdout


def test_an_artifact_that_is_only_its_manifest(artifacts):
    shutil.rmtree(artifacts / MIOPEN / "project")
    [finding] = dry_run(artifacts).succeeded().findings("unused-input", "note")
    assert finding["file"].endswith(MIOPEN)
    assert "unpack it again" in finding["remedy"]


def test_every_entry_is_used_or_named(artifacts):
    for name in ("README", "blas_lib_gfx90a.tar.xz.part", "fft_lib_gfx90a.tar.xz.sha256sum"):
        put(artifacts / name)
    put(artifacts / "more/rand_lib_gfx90a.tar.zst")
    stage(artifacts, "empty_lib_generic")
    result = dry_run(artifacts, "--family=gfx90a").succeeded()
    assert named(result, "unread-input") == {
        "README": "note",
        "blas_lib_gfx90a.tar.xz.part": "note",
        "fft_lib_gfx90a.tar.xz.sha256sum": "warning",
        "more": "warning",
    }
    unused = {"blas_lib_gfx110X-dgpu", "miopen_lib_gfx110X-dgpu", "empty_lib_generic"}
    assert set(named(result, "unused-input")) == unused


def test_what_is_left_out_of_a_prefix_is_counted_by_folder(sdk):
    rule = 'extends = "linux"\n[[rules]]\npaths = ["opt/**"]\nwheel = "none"\nreason = "mine"\n'
    for name in ("a/1", "a/2", "b/1"):
        put(sdk / "opt" / name)
    result = dry_run(sdk, "--family=gfx110X-dgpu", "--layout", put(sdk.parent / "own.toml", rule))
    assert result.only("left-out", "note")["cause"].endswith(": 2 in opt/a, 1 in opt/b")
    others = result.only("unused-input", "note")["cause"]
    for folder in ("lib/rocblas/library", "lib/hipblaslt/library", "share/miopen/db"):
        assert f"{len(list(sdk.glob(f'{folder}/*gfx90a*')))} in {folder}" in others


def test_another_install_beside_the_prefix_is_named(sample_sdk, tmp_path):
    root = tmp_path / "rocm"
    shutil.copytree(sample_sdk, root / "core-7", symlinks=True)
    put(root / "core-6/lib/libold.so")
    for folder in ("lib", "bin", "share"):
        (root / folder).symlink_to(f"core-7/{folder}")
    assert "core-6" in named(dry_run(root, "--family=gfx90a").succeeded(), "unused-input")
    archive = put(tmp_path / "rocm.tar", tar_of(root, "rocm"))
    assert "core-6" in dry_run(archive, "--family=gfx90a").stdout


def reserved(path, written):
    """As an extractor that reserves a file's space leaves it when it dies."""
    size = path.stat().st_size
    os.truncate(path, written)
    os.truncate(path, size)


@pytest.mark.parametrize(
    "damage",
    [
        os.remove,
        lambda path: os.truncate(path, 9000),
        lambda path: reserved(path, 0),
        lambda path: reserved(path, 9000),
    ],
    ids=["absent", "short", "zeros", "zero-tail"],
)
def test_a_half_unpacked_folder_beside_its_archive(artifacts, damage):
    put(artifacts / f"{MIOPEN}.tar.zst", zstandard.compress(tar_of(artifacts / MIOPEN)))
    assert named(dry_run(artifacts).succeeded(), "unread-input") == {f"{MIOPEN}.tar.zst": "note"}
    damage(artifacts / MIOPEN / LIBRARY)
    [finding] = dry_run(artifacts).findings("unread-input", "error")
    assert LIBRARY in finding["cause"]
    shutil.rmtree(finding["file"])
    assert has_miopen(dry_run(artifacts))


@pytest.mark.parametrize("compress", [bytes, lzma.compress], ids=["plain", "xz"])
def test_a_cut_archive_and_the_folder_that_it_left(artifacts, compress):
    whole = tar_of(artifacts / MIOPEN)
    with tarfile.open(fileobj=io.BytesIO(whole)) as tar:
        last = tar.getmembers()[-1]
    archive = put(artifacts / f"{MIOPEN}.tar.xz", compress(whole[: last.offset])[:-8])
    (artifacts / MIOPEN / last.name).unlink()
    assert dry_run(artifacts).only("unread-input")["file"] == str(archive)
    dry_run(artifacts, "--family=gfx110X-dgpu").only("unread-input", "warning")


@pytest.mark.parametrize("text", ["new", "old and new!", "old\0and long", "old and long, and more"])
def test_a_rebuilt_folder_wins_over_its_archive(artifacts, text):
    notes = put(artifacts / MIOPEN / "project/stage/share/miopen/db/notes.txt", "old and long")
    put(artifacts / f"{MIOPEN}.tar.zst", zstandard.compress(tar_of(artifacts / MIOPEN)))
    notes.write_text(text)
    dry_run(artifacts).succeeded()


@pytest.mark.parametrize("compress", [bytes, zstandard.compress], ids=["plain", "zstd"])
def test_a_tar_that_ends_early(artifacts, miopen, compress):
    with tarfile.open(fileobj=io.BytesIO(miopen)) as tar:
        start = tar.getmembers()[-1].offset
    damages = {
        "cut short": miopen[:start],
        "all zeros": miopen[:start] + bytes(512) + miopen[start + 512 :],
    }
    for cause, damaged in damages.items():
        put(artifacts / f"{MIOPEN}.tar.zst", compress(damaged))
        assert cause in dry_run(artifacts).refusal()


@pytest.mark.parametrize(
    ("ending", "form"),
    [("sha256sum", "{}  x\r\n"), ("sha256sum", "SHA256 (x) = {}\n"), ("sha256", "{}")],
)
def test_the_checksum_beside_an_archive_is_verified(artifacts, miopen, ending, form):
    archive = put(artifacts / f"{MIOPEN}.tar.xz", miopen)
    put(artifacts / f"{archive.name}.{ending}", form.format(hashlib.sha256(miopen).hexdigest()))
    assert not dry_run(artifacts).succeeded().findings("unread-input")
    put(archive, miopen.replace(b"\x7fELF", b"\x7fELG"))
    assert "does not have the SHA-256" in dry_run(artifacts).refusal()


def test_a_checksum_file_without_a_hash(artifacts, miopen):
    put(artifacts / f"{MIOPEN}.tar", miopen)
    put(artifacts / f"{MIOPEN}.tar.sha256sum", "")
    assert "verifies nothing" in dry_run(artifacts).only("unread-input", "warning")["cause"]


@pytest.mark.parametrize("tool", ["bin/rocminfo", "lib/llvm/bin/clang"])
@pytest.mark.parametrize(
    "content",
    [b"", bytes(20_000), b"<!DOCTYPE html>\n<html>Not Found", b"#!"],
    ids=["empty", "zeros", "page", "shebang"],
)
def test_a_tool_that_is_no_program(sdk, tool, content):
    put(sdk / tool, content)
    assert check(sdk, "--family=gfx90a").only("corrupt-file")["file"].endswith(tool)


def test_other_text_among_the_programs_only_warns(sdk):
    put(sdk / "lib/llvm/bin/NOTES")
    check(sdk, "--family=gfx90a").only("corrupt-file", "warning")


def test_pythons_cache_is_left_out_at_any_depth(sdk):
    put(sdk / "lib/rocblas/library/__pycache__/a.pyc")
    result = dry_run(sdk, "--family=gfx90a").succeeded()
    assert "a.pyc" not in str(result.json["wheels"])
    assert "Python's cache" in result.only("left-out", "note")["cause"]


def test_a_tool_may_be_a_script(sdk):
    put(sdk / "bin/rocminfo", "#!/bin/sh\n")
    assert not check(sdk, "--family=gfx90a").succeeded().findings("corrupt-file")


@pytest.mark.parametrize(
    "name",
    ["notes ", "no\u2028tes", "no\u2029tes", "n" * 256, "/".join(["n" * 250] * 9)],
    ids=["space", "line", "paragraph", "name", "path"],
)
def test_the_dry_run_refuses_a_name_that_an_installer_would(artifacts, miopen, name):
    extra = tarfile.TarInfo(f"project/stage/share/miopen/db/{name}")
    put(artifacts / f"{MIOPEN}.tar", extra.tobuf() + miopen)
    dry_run(artifacts).only("unpackable-file")


def test_the_dry_run_refuses_a_wheel_name_that_is_too_long(sample_sdk, tmp_path):
    family = "f" * 64
    layout = put(tmp_path / "own.toml", f'extends = "linux"\nfamilies.{family} = ["gfx90a"]\n')
    tag = ".".join(f"manylinux_2_{minor}_x86_64" for minor in range(40, 44))
    flags = ["--family", family, "--layout", layout, "--platform-tag", tag, "--dry-run"]
    result = build(sample_sdk, *flags, out=tmp_path, version="1+" + "a" * 98)
    assert "246 bytes" in result.only("unpackable-file")["cause"]


@pytest.mark.parametrize("tag", ["py3-none-linux_x86_64", "manylinux_x86_64", "x86_64", "linux_"])
def test_a_platform_tag_that_fits_nothing(sample_sdk, tag):
    assert "expected a platform tag" in dry_run(sample_sdk, "--platform-tag", tag).refusal()


def test_a_wheel_with_such_a_tag_is_not_sound(sample_dist, tmp_path):
    hip = {"_rocm_sdk_core/lib/x.so": wheels.member(wheels.find(sample_dist, "core"), "hip64.so.6")}
    wheels.create(tmp_path, "rocm-sdk-core", hip, tag="py3_none_linux_x86_64")
    assert check(tmp_path).findings("platform-tag", "error")
