"""Writers for the files that ROCm keeps GPU code in.

The headers, tables and symbols are real. The kernels hold one instruction, which ends them.
"""

import hashlib
import struct
import sys
import zlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import msgpack  # type: ignore[import-untyped]

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_TABLE = tomllib.loads((Path(__file__).parent.parent / "layouts/gpus.toml").read_text("utf-8"))
GPUS = _TABLE["gpus"]
MACHINES = {name: gpu["machine"] for name, gpu in GPUS.items()} | _TABLE["generic-targets"]

BUNDLE_ALIGNMENT = 4096
_S_ENDPGM = struct.pack("<I", 0xBFB00000)


def pack(value: object) -> bytes:
    """MessagePack, the encoding of every index here."""
    return bytes(msgpack.packb(value))


def _padded(data: bytes, alignment: int) -> bytes:
    return data + bytes(-len(data) % alignment)


def _string_table(names: Iterable[str]) -> tuple[bytes, dict[str, int]]:
    table, offsets = bytearray(1), {}
    for name in names:
        offsets[name] = len(table)
        table += name.encode() + b"\0"
    return bytes(table), offsets


def _elf_flags(target: str) -> int:
    processor, *features = target.split(":")
    flags: int = MACHINES[processor]
    for feature in features:
        flags |= (3 if feature.endswith("+") else 2) << {"xnack": 8, "sramecc": 10}[feature[:-1]]
    return flags


def code_object(target: str, kernels: Sequence[str]) -> bytes:
    """A code object v5 for a target such as `gfx90a:xnack-`, with `NAME` and `NAME.kd` symbols."""
    strings, name_at = _string_table(name + end for name in kernels for end in ("", ".kd"))
    count = 1 + len(name_at)
    # name: (type, flags, link, entry size, size). Each starts at a multiple of 256.
    sections = {
        ".dynsym": (11, 2, 3, 24, 24 * count),
        ".hash": (5, 2, 1, 4, 4 * (3 + count)),
        ".dynstr": (3, 2, 0, 0, len(strings)),
        ".rodata": (1, 2, 0, 0, 64 * len(kernels)),
        ".text": (1, 6, 0, 0, 256 * len(kernels)),
        ".dynamic": (6, 3, 3, 16, 16 * 6),
        ".shstrtab": (3, 0, 0, 0, 256),
    }
    section_names, section_name_at = _string_table(sections)
    at, end = {}, 256
    for name, (*_, size) in sections.items():
        at[name] = end
        end += size + -size % 256

    symbols, descriptors = bytearray(24), bytearray()
    for index, name in enumerate(kernels):
        entry, descriptor = at[".text"] + 256 * index, at[".rodata"] + 64 * index
        symbols += struct.pack("<IBBHQQ", name_at[name], 0x12, 3, 5, entry, len(_S_ENDPGM))
        symbols += struct.pack("<IBBHQQ", name_at[f"{name}.kd"], 0x11, 3, 4, descriptor, 64)
        descriptors += struct.pack("<16xq40x", entry - descriptor)
    dynamic = {4: at[".hash"], 5: at[".dynstr"], 6: at[".dynsym"], 10: len(strings), 11: 24, 0: 0}
    contents = [
        bytes(symbols),
        # One bucket, whose chain runs from the last symbol to the first.
        struct.pack(f"<{3 + count}I", 1, count, count - 1, 0, *range(count - 1)),
        strings,
        bytes(descriptors),
        _padded(_S_ENDPGM, 256) * len(kernels),
        b"".join(struct.pack("<QQ", *entry) for entry in dynamic.items()),
        section_names,
    ]

    header = b"\x7fELF\x02\x01\x01\x40\x03" + bytes(7)
    header += struct.pack("<HHIQQQI", 3, 224, 1, 0, 64, end, _elf_flags(target))
    header += struct.pack("<6H", 64, 56, 2, 64, len(sections) + 1, len(sections))
    header += struct.pack("<II6Q", 1, 5, 0, 0, 0, end, end, 4096)
    header += struct.pack("<II6Q", 2, 6, *[at[".dynamic"]] * 3, 96, 96, 8)
    table = bytes(64)
    for name, (kind, flags, link, entry_size, size) in sections.items():
        table += struct.pack("<IIQQ", section_name_at[name], kind, flags, at[name] if flags else 0)
        table += struct.pack("<QQIIQQ", at[name], size, link, name == ".dynsym", 256, entry_size)
    return b"".join(_padded(part, 256) for part in [header, *contents]) + table


def bundle(code: Mapping[str, bytes]) -> bytes:
    """A clang offload bundle of code objects by target."""
    entries = {"host-x86_64-unknown-linux-gnu-": b""}
    entries |= {f"hipv4-amdgcn-amd-amdhsa--{target}": data for target, data in code.items()}
    start = 32 + sum(24 + len(name) for name in entries)
    start += -start % BUNDLE_ALIGNMENT
    table, body = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(entries)), b""
    for name, data in entries.items():
        body = _padded(body, BUNDLE_ALIGNMENT)
        table += struct.pack("<QQQ", start + len(body), len(data), len(name)) + name.encode()
        body += data
    return _padded(table, BUNDLE_ALIGNMENT) + body


def compressed_bundle(plain: bytes, version: int = 2) -> bytes:
    """A bundle in a `CCOB` container of version 1, 2 or 3, compressed with zlib."""
    stream = zlib.compress(plain)
    sizes = {
        1: struct.pack("<I", len(plain)),
        2: struct.pack("<II", 24 + len(stream), len(plain)),
        3: struct.pack("<QQ", 32 + len(stream), len(plain)),
    }
    digest = hashlib.md5(plain, usedforsecurity=False).digest()[:8]
    return b"CCOB" + struct.pack("<HH", version, 0) + sizes[version] + digest + stream


def kpack_reference(name: str, search_paths: Sequence[str]) -> bytes:
    """The content of a `.rocm_kpack_ref` section."""
    return pack({"kernel_name": name, "kpack_search_paths": search_paths})


def kpack_archive(code: Mapping[str, Mapping[str, bytes]], group: str = "blas") -> bytes:
    """An uncompressed kpack archive of code objects by key (`NAME#INDEX`), then by target."""
    body = b""
    blobs: list[dict[str, int]] = []
    toc: dict[str, dict[str, object]] = {key: {} for key in code}
    for key, by_target in code.items():
        for target, data in by_target.items():
            toc[key][target] = {"type": "hsaco", "ordinal": len(blobs), "original_size": len(data)}
            blobs.append({"offset": 64 + len(body), "size": len(data)})
            body += data
    targets = sorted({target for by_target in code.values() for target in by_target})
    contents = {
        "format_version": 1,
        "group_name": group,
        "gfx_arch_family": ";".join(targets),
        "gfx_arches": targets,
        "compression_scheme": "none",
        "toc": toc,
        "blobs": blobs,
    }
    return _padded(b"KPAK" + struct.pack("<IQ", 1, 64 + len(body)), 64) + body + pack(contents)


def _problem(libraries: Iterable[object]) -> dict[str, object]:
    rows = [{"predicate": {"type": "TruePred"}, "library": library} for library in libraries]
    return {"type": "Problem", "rows": rows}


def tensile_index(gpu: str, shards: Iterable[str]) -> bytes:
    """A lazy master file. A shard is named without its `.dat`."""
    row = {
        "predicate": {"type": "AMDGPU", "value": {"type": "Processor", "value": gpu}},
        "library": _problem({"type": "Placeholder", "value": shard} for shard in shards),
    }
    return pack({"solutions": [], "library": {"type": "Hardware", "rows": [row]}})


def tensile_shard(
    kernels: Sequence[str], *, source: bool = False, lite: bool = False, first_index: int = 0
) -> bytes:
    """A file of solutions, one for each kernel.

    `source` kernels are in a `.hsaco` file, others in a `.co`. `lite` is hipBLASLt's dialect, in
    which a solution's name is not its kernel's.
    """
    solutions = [
        ({"name": f"{name}_WGM8", "kernelName": name} if lite else {"name": name})
        | {"index": index, "sizeMapping": {"sourceKernel": source}}
        for index, name in enumerate(kernels, first_index)
    ]
    library = _problem({"type": "Single", "index": each["index"]} for each in solutions)
    return pack({"solutions": solutions, "library": library})
