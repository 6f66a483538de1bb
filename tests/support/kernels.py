"""Damages one kernel inside a real library or code object, and leaves the file's layout alone."""

import hashlib
import io
import re
import struct

import zstandard
from elftools.elf.elffile import ELFFile

from .commands import run

CODE_OBJECT = b"\x7fELF\x02\x01\x01\x40"
COMPRESSED_BUNDLE = re.compile(rb"CCOB([\x02\x03])\x00\x01\x00")
S_NOP = struct.pack("<I", 0xBF800000)


def without(instructions, kernel, content, scratch):
    """`content`, with no-ops for those of a kernel's instructions that match a pattern.

    None if the kernel is not in it.
    """
    for match in COMPRESSED_BUNDLE.finditer(content):
        start, sizes = match.start(), struct.Struct("<II" if match[1] == b"\x02" else "<QQ")
        total, size = sizes.unpack_from(content, match.end())
        header = len(match[0]) + sizes.size + 8
        plain = zstandard.decompress(content[start + header : start + total], size)
        if damaged := _in_plain(instructions, kernel, plain, scratch):
            stream = zstandard.compress(damaged, 19)
            digest = hashlib.md5(damaged, usedforsecurity=False).digest()[:8]
            bundle = match[0] + sizes.pack(header + len(stream), size) + digest + stream
            assert len(bundle) <= total or total == len(content)
            return content[:start] + bundle.ljust(total, b"\0") + content[start + total :]
    return _in_plain(instructions, kernel, content, scratch)


def _in_plain(instructions, kernel, content, scratch):
    name = content.find(f"{kernel}.kd\0".encode())
    if name < 0:
        return None
    damaged = bytearray(content)
    # Each translation unit that instantiates a template has a copy of it.
    while name >= 0:
        start = content.rfind(CODE_OBJECT, 0, name)
        header = ELFFile(io.BytesIO(content[start : start + (64 << 20)])).header
        end = start + header.e_shoff + header.e_shnum * header.e_shentsize
        for offset, size in _find(instructions, kernel, content[start:end], scratch):
            damaged[start + offset : start + offset + size] = S_NOP * (size // 4)
        name = content.find(f"{kernel}.kd\0".encode(), end)
    assert damaged != content
    return bytes(damaged)


def _find(instructions, kernel, code_object, scratch):
    """The offset and size of each matching instruction."""
    elf = ELFFile(io.BytesIO(code_object))
    symbols = {each.name: each for each in elf.get_section_by_name(".dynsym").iter_symbols()}
    start, text = symbols[kernel]["st_value"], elf.get_section_by_name(".text")
    # Tensile's kernels have no size, so each ends where the next begins.
    starts = [each["st_value"] for name, each in symbols.items() if f"{name}.kd" in symbols]
    end = min((at for at in starts if at > start), default=text["sh_addr"] + text["sh_size"])
    (scratch / "kernel.co").write_bytes(code_object)
    bounds = [f"--start-address={start}", f"--stop-address={end}"]
    listing = run("llvm-objdump-19", "-d", *bounds, scratch / "kernel.co").stdout
    line = rf"^\s*(?:{instructions}).*// (\w+):((?: \w{{8}})+)"
    for address, words in re.findall(line, listing, re.M):
        yield next(elf.address_offsets(int(address, 16))), 4 * len(words.split())
