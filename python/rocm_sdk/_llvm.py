"""Keeps the SDK's LLVM from modules that have their own, such as Triton.

glibc makes every dependency of a global library global. It passes over a symbol whose version is
marked hidden, though, unless the reference names that version. The compiler's LLVM cannot have
those marks in its file, because nothing could be linked against it. So they are set in memory.
"""

# pathlib would double the time of a preload.
# ruff: noqa: PTH123
from __future__ import annotations

import contextlib
import struct

from . import _release

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import BinaryIO

_SECTION = struct.Struct("<4xI16xQQ24x")
_SHT_GNU_VERDEF, _SHT_GNU_VERSYM = 0x6FFFFFFD, 0x6FFFFFFF
# The mark means nothing on this version, so rocwheel gives the one of its own copies another index.
_FIRST_VERSION = 2
_HIDDEN = 0x8000

_seen: set[bytes] = set()


def conceal() -> None:
    """Hides the symbols of whichever of the SDK's LLVM libraries are loaded."""
    names = tuple(name.encode() for name in _release.LLVM_LIBRARIES)
    # Some sandboxes have no /proc, and there a preload is still of use.
    with contextlib.suppress(OSError, struct.error), open("/proc/self/maps", "rb") as maps:
        for line in maps.read().splitlines():
            if line.rpartition(b"/")[2].startswith(names):
                addresses, _, offset, _, _, path = line.split(maxsplit=5)
                if path not in _seen:
                    start, end = (int(address, 16) for address in addresses.split(b"-"))
                    _conceal(path, range(start, end), int(offset, 16))


def _conceal(path: bytes, mapping: range, mapped_from: int) -> None:
    with open(path, "rb") as file:
        sections = _sections(file)
        offset, size = sections.get(_SHT_GNU_VERSYM, (0, 0))
        if not 0 <= offset - mapped_from <= len(mapping) - size:
            return
        _seen.add(path)
        if _SHT_GNU_VERDEF not in sections:
            return
        version = _own_version(file, sections[_SHT_GNU_VERDEF][0])
        file.seek(offset)
        table = memoryview(file.read(size)).cast("H")
    if version > _FIRST_VERSION and version in table:
        marked = [entry | _HIDDEN if entry == version else entry for entry in table]
        with open("/proc/self/mem", "wb", buffering=0) as memory:
            memory.seek(mapping.start + offset - mapped_from)
            memory.write(struct.pack(f"<{len(marked)}H", *marked))


def _sections(file: BinaryIO) -> dict[int, tuple[int, int]]:
    """The offset and size of a section of each type."""
    offset, count = struct.unpack("<40xQ12xH2x", file.read(64))
    file.seek(offset)
    headers = _SECTION.iter_unpack(file.read(count * _SECTION.size))
    return {kind: (start, size) for kind, start, size in headers}


def _own_version(file: BinaryIO, definitions: int) -> int:
    """The index of the second definition. The first stands for the library itself."""
    file.seek(definitions)
    [distance] = struct.unpack("<16xI", file.read(20))
    file.seek(definitions + distance)
    index: int = struct.unpack("<4xH", file.read(6))[0]
    return index
