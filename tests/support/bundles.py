"""Reads offload bundles, with none of rocwheel's code."""

import hashlib
import io
import struct
import zlib

import zstandard
from elftools.elf.elffile import ELFFile


def decompressed(data):
    """The plain bundle in the `CCOB` container that starts `data`."""
    version, method = struct.unpack_from("<HH", data, 4)
    start = {1: 20, 2: 24, 3: 32}[version]
    decoder = zstandard.ZstdDecompressor().decompressobj() if method else zlib.decompressobj()
    plain = decoder.decompress(data[start:])
    assert hashlib.md5(plain, usedforsecurity=False).digest()[:8] == data[start - 8 : start]
    if version == 2:
        stored = len(data) - len(decoder.unused_data)
        assert struct.unpack_from("<II", data, 8) == (stored, len(plain))
    return plain


def entries(bundle):
    """The device code of the bundle that starts these bytes, by target."""
    if bundle.startswith(b"CCOB"):
        return entries(decompressed(bundle))
    assert bundle.startswith(b"__CLANG_OFFLOAD_BUNDLE__")
    found, position = {}, 32
    for _ in range(struct.unpack_from("<Q", bundle, 24)[0]):
        offset, size, length = struct.unpack_from("<QQQ", bundle, position)
        name = bundle[position + 24 :][:length].decode()
        position += 24 + length
        if size:
            assert offset % 4096 == 0
            found[name.split("--")[1]] = bundle[offset : offset + size]
    return found


def registered(library):
    """For each wrapper of an ELF file, its bundle and the padding after it."""
    elf = ELFFile(io.BytesIO(library))
    fat, wrappers = map(elf.get_section_by_name, [".hip_fatbin", ".hipFatBinSegment"])
    records = struct.iter_unpack("<QQQ", wrappers.data())
    starts = [address - fat["sh_addr"] + fat["sh_offset"] for _, address, _ in records]
    ends = [*starts, fat["sh_offset"] + fat["sh_size"]]
    return [library[start : min(end for end in ends if end > start)] for start in starts]
