"""Absurd input is refused by name, within a memory cap of 1 GB."""

import gzip
import lzma
import os
import struct
import tarfile
import zipfile
import zlib

import pytest
from elftools.elf.elffile import ELFFile

import formats
from support import native, wheels
from support.commands import CAPPED, CORE, build, check, rocwheel
from support.inputs import put

FAMILY = ("--family", "gfx1100")
HELPER = "lib/rocblas/library/Kernels.so-000-gfx1100.hsaco"


@pytest.fixture(scope="module")
def bomb():
    """A zlib stream that starts as a MessagePack map and goes on with 16 GiB of zeros."""
    stream = zlib.compressobj(9)
    head = stream.compress(b"\x81") + stream.flush(zlib.Z_FULL_FLUSH)
    return head + (stream.compress(bytes(16 << 20)) + stream.flush(zlib.Z_FULL_FLUSH)) * 1024


def test_a_compressed_index_that_is_a_bomb(sdk, bomb):
    put(sdk / "lib/hipblaslt/library/TensileLibrary_lazy_gfx1100.dat.zlib", bomb)
    assert "over the limit" in check(sdk, *FAMILY, **CAPPED).only("corrupt-file")["cause"]


@pytest.mark.parametrize("claimed", [100, 100 << 20, 16 << 30, 2**64 - 1])
def test_a_compressed_bundle_that_is_a_bomb(sdk, bomb, claimed):
    put(sdk / HELPER, b"CCOB" + struct.pack("<HHQQQ", 3, 0, 32 + len(bomb), claimed, 0) + bomb)
    assert "claims" in check(sdk, *FAMILY, **CAPPED).only("corrupt-file")["cause"]


def test_a_bundle_too_large_to_hold_is_still_checked(sdk):
    code = formats.code_object("gfx1100", ["k"])
    other = formats.code_object("gfx90a", ["k"]) + os.urandom(1 << 20) + bytes(200 << 20)
    put(sdk / HELPER, formats.compressed_bundle(formats.bundle({"gfx90a": other, "gfx1100": code})))
    check(sdk, *FAMILY, **CAPPED).succeeded()


@pytest.mark.parametrize(
    ("offset", "field"),
    [(24, 2**63), (32, 2**64 - 1), (40, 2**62), (48, 2**40)],
    ids=["count", "offset", "size", "name"],
)
def test_an_absurd_field_in_a_bundle(sdk, offset, field):
    bundle = put(sdk / HELPER, formats.bundle({"gfx1100": formats.code_object("gfx1100", ["k"])}))
    native.patch(bundle, 40, struct.pack("<Q", 1))
    native.patch(bundle, offset, struct.pack("<Q", field))
    assert check(sdk, *FAMILY, **CAPPED).only("corrupt-file")["file"].endswith(HELPER)


def test_an_absurd_count_in_an_index(sdk):
    index = b"\x81" + formats.pack("solutions") + b"\xdd\xff\xff\xff\xff"
    put(sdk / "lib/rocblas/library/TensileLibrary_lazy_gfx1100.dat", index)
    check(sdk, *FAMILY, **CAPPED).only("corrupt-file")


def test_a_wheel_whose_metadata_is_a_bomb(dist):
    path = wheels.find(dist, "core")
    with wheels.editing(path, record=False) as files:
        [name] = [name for name in files if name.endswith("/METADATA")]
        del files[name]
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as wheel:
        wheel.writestr(name, bytes(300 << 20))
    assert "over the limit" in check(dist, **CAPPED).findings("bad-metadata")[0]["cause"]
    assert "over the limit" in rocwheel("index", dist, "--out", dist / "i", **CAPPED).refusal()


@pytest.mark.parametrize(
    ("key", "item"), [("solutions", {"name": "a"}), ("solutions_index", 0)], ids=["list", "blob"]
)
def test_an_index_of_countless_entries(sdk, key, item):
    count = 20_000_000
    index = (
        b"\x81" + formats.pack(key) + struct.pack(">BI", 0xDD, count) + formats.pack(item) * count
    )
    put(sdk / "lib/hipblaslt/library/TensileLibrary_lazy_gfx1100.dat.zlib", zlib.compress(index, 1))
    assert "over the limit" in check(sdk, *FAMILY, **CAPPED).only("corrupt-file")["cause"]


@pytest.mark.parametrize(
    ("member", "row", "count"),
    [
        ("/METADATA", b"A: b\n", 3_000_000),
        ("/RECORD", b"a,,\n", 50_000_000),
        ("core.json", b" ", 20_000_000),
    ],
    ids=["metadata", "record", "manifest"],
)
def test_a_document_of_countless_rows(dist, member, row, count):
    path = wheels.find(dist, "core")
    with wheels.editing(path, record=False) as files:
        [name] = [name for name in files if name.endswith(member)]
        del files[name]
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as wheel:
        wheel.writestr(name, row * count)
    result = check(dist, **CAPPED)
    assert any(
        "over the limit" in finding["cause"] for finding in result.findings(severity="error")
    )


def test_a_library_of_countless_symbols(sdk):
    library = native.library(sdk / "lib/libhipfft.so.0")
    with library.open("rb") as file:
        elf = ELFFile(file)
        header = elf["e_shoff"] + 64 * elf.get_section_index(".dynsym")
    native.patch(library, header + 32, struct.pack("<Q", 240_000_000))
    os.truncate(library, 250_000_000)
    assert "over the limit" in check(sdk, *FAMILY, **CAPPED).only("corrupt-file")["cause"]


def test_an_index_page_that_is_too_long(sample_dist, tmp_path):
    put(tmp_path / "rocm/index.json", '{"files": [' + "0," * 25_000_000 + "0]}")
    assert "16 MiB" in rocwheel("index", sample_dist, "--out", tmp_path, **CAPPED).refusal()


def test_an_archive_that_is_a_bomb(tmp_path):
    entry = tarfile.TarInfo("lib/librocblas.so")
    entry.size = 64 << 30
    zeros = lzma.compress(bytes(64 << 20), preset=0)
    archive = put(tmp_path / "sdk.tar.xz", lzma.compress(entry.tobuf()) + zeros * 1025)
    assert "500 times its size" in check(archive, *FAMILY, **CAPPED).refusal()

    # Beside an archive so large that the two together are within the ratio.
    sound = put(tmp_path / "large.tar", tarfile.TarInfo("lib/empty").tobuf())
    os.truncate(sound, 200 << 20)
    refusal = build(sound, archive, *FAMILY, out=tmp_path / "dist", **CAPPED).refusal()
    assert f"{archive}: " in refusal
    assert "500 times its size" in refusal


def test_a_member_that_lies_about_its_size(dist):
    path = wheels.find(dist, "core")
    data = bytearray(path.read_bytes())
    name = f"{CORE}/lib/libamdhip64.so.6".encode()
    struct.pack_into("<I", data, data.index(name) - 8, 2**32 - 2)
    struct.pack_into("<I", data, data.rindex(name) - 22, 2**32 - 2)
    path.write_bytes(data)
    assert "size" in check(dist, **CAPPED).only("corrupt-file")["cause"]


def test_folders_nested_too_deep(sdk, tmp_path):
    put(sdk.joinpath("share", *["d"] * 70, "file"))
    assert "levels of folders" in build(sdk, *FAMILY, out=tmp_path / "dist", **CAPPED).refusal()


def test_a_loop_of_links_to_folders(sdk, tmp_path):
    (sdk / "lib/rocblas/library/again").symlink_to("..")
    (sdk / "lib/rocblas/a").symlink_to("b/c")
    (sdk / "lib/rocblas/b").symlink_to("a")
    result = build(sdk, *FAMILY, out=tmp_path / "dist", **CAPPED).succeeded()
    assert len(result.findings("broken-link")) == 2


@pytest.mark.parametrize(
    "arguments",
    [
        "build PIPE --version 1",
        "build SDK --version 1 --layout PIPE",
        "build SDK --version 1 --runtime PIPE",
        "check PIPE",
        "diff PIPE PIPE",
        "index PIPE --out out",
        "promote PIPE --version 1 --out out",
        "github PIPE",
    ],
)
def test_a_pipe_is_never_opened(sample_sdk, tmp_path, arguments):
    os.mkfifo(tmp_path / "pipe.whl")
    words = [{"PIPE": "pipe.whl", "SDK": sample_sdk}.get(word, word) for word in arguments.split()]
    assert "pipe.whl" in rocwheel(*words, cwd=tmp_path, **CAPPED).refusal()


def test_bundle_entries_that_are_too_many_or_overlap(sdk):
    code = formats.code_object("gfx1100", ["k"]) + bytes(1 << 16)
    put(sdk / HELPER, formats.bundle({f"gfx{number}": b"" for number in range(4096)}))
    assert "4097" in check(sdk, *FAMILY, **CAPPED).only("corrupt-file")["cause"]
    bundle = formats.bundle({"gfx1100": code})
    native.patch(put(sdk / HELPER, bundle), 32, struct.pack("<QQ", 4096, len(code)))
    assert "overlap" in check(sdk, *FAMILY, **CAPPED).only("corrupt-file")["cause"]


@pytest.mark.scheduled
def test_a_bundle_too_large_to_thin_stays_whole(sdk):
    kept = formats.code_object("gfx1100", ["k"]) + os.urandom(1 << 20) + bytes(193 << 20)
    code = {"gfx90a": formats.code_object("gfx90a", ["k"]), "gfx1100": kept}
    put(sdk / "lib/rocfft/kernels.hsaco", formats.compressed_bundle(formats.bundle(code)))
    assert "too large" in check(sdk, *FAMILY, **CAPPED).only("not-thinned", "note")["cause"]


@pytest.mark.parametrize(("padding", "cause"), [(0, "1048577 entries"), (16 << 20, "16 MiB")])
def test_a_kpack_archive_with_too_large_a_table(sdk, padding, cause):
    table = formats.pack({"toc": {}, "compression_scheme": "zstd-per-kernel", "zstd_offset": 16})
    head = b"KPAK" + struct.pack("<IQI", 1, 20, (1 << 20) + 1)
    put(sdk / ".kpack/blas_lib_gfx1100.kpack", head + table + bytes(padding))
    assert cause in check(sdk, *FAMILY, **CAPPED).only("corrupt-file")["cause"]


def dll(imports, names, sections=1):
    """Imports the same `names` functions from one DLL, `imports` times over."""
    table = 4096 + 8 * names + 16
    lookups = struct.pack("<Q", 4096) * names + bytes(8)
    body = (
        b"\0\0a.dll\0" + lookups + struct.pack("<5I", 4104, 0, 0, 4098, 4104) * imports + bytes(20)
    )
    optional = struct.pack("<H106xI8xII112x", 0x20B, 16, table, 20 * imports)
    head = b"MZ" + struct.pack("<58xI4sHH12xHH", 64, b"PE", 0x8664, sections, len(optional), 0x2022)
    section = struct.pack("<8s4I16x", b".idata", len(body), 4096, len(body), 4096)
    return (head + optional + section).ljust(4096, b"\0") + body


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        ((1, 1, 97), "96 sections"),
        ((1000, 1000), "128 MiB"),
        pytest.param((1000, 1_200_000), "128 MiB", marks=pytest.mark.scheduled),
    ],
)
def test_a_dll_with_absurd_tables(tmp_path, shape, cause):
    put(tmp_path / "bin/amdhip64_6.dll", dll(1, 1))
    put(tmp_path / "bin/hipfft.dll", dll(*shape))
    [finding] = check(tmp_path, *FAMILY, **CAPPED).findings("corrupt-file")
    assert cause in finding["cause"]


def test_an_sdist_that_is_a_bomb(tmp_path):
    put(tmp_path / "rocm-1.tar.gz", gzip.compress(bytes(16 << 20), 1) * 128)
    assert "256 MiB" in check(tmp_path, **CAPPED).only("bad-zip")["cause"]


def test_members_that_overlap(dist):
    path = wheels.find(dist, "rocm")
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, data.rindex(b"PK\1\2") + 20, len(data))
    path.write_bytes(data)
    assert "more than the file" in check(dist, **CAPPED).stdout
