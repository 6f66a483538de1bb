"""Thins what clang and three linkers really make, and asks tools other than ours about it."""

import ctypes
import re
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

import formats
from support.commands import LIBRARIES, build, run

pytestmark = pytest.mark.toolchain

HERE = Path(__file__).parent
LIBRARY = "lib/librocrand.so.1"
PREFIX = "hipv4-amdgcn-amd-amdhsa--"
OURS = ["gfx1100", "gfx1101", "gfx1102"]
# The second has nothing for the family.
UNITS = [["gfx1030", *OURS, "gfx90a:xnack-"], ["gfx908"], [*OURS, "gfx906"]]
LINKS = {
    "bfd": ["-fuse-ld=bfd"],
    "bfd-relr": ["-fuse-ld=bfd", "-Wl,-z,pack-relative-relocs"],
    "bfd-no-relro": ["-fuse-ld=bfd", "-Wl,-z,norelro"],
    "bfd-one-segment": ["-fuse-ld=bfd", "-Wl,-z,noseparate-code,-z,max-page-size=65536"],
    "gold": ["-fuse-ld=gold"],
    "lld": ["-fuse-ld=lld"],
    "lld-relr-no-note": ["-fuse-ld=lld", "-Wl,-z,pack-relative-relocs,--build-id=none"],
    "lld-code-after": ["-fuse-ld=lld", "-Wl,--no-rosegment"],
    # The code ends a writable segment, or has one of its own with `_end` just past it.
    "bfd-after-bss": ["-fuse-ld=bfd", f"-Wl,-u,_end,-T,{HERE}/after-bss.ld"],
    "lld-after-bss": ["-fuse-ld=lld", f"-Wl,-u,_end,-T,{HERE}/after-bss.ld"],
}
# Saves each bundle from memory, where the loader has put it, as far as its length goes.
LOAD = """
import ctypes, struct, sys
library = ctypes.CDLL(sys.argv[1])
assert library.unwind(41) == 42
library.bundle.restype = ctypes.c_void_p
for index in range(3):
    start = library.bundle(index)
    head = ctypes.string_at(start, 4096)
    if head.startswith(b"CCOB"):
        [end] = struct.unpack_from("<I", head, 8)
    else:
        end, at = 0, 32
        for _ in range(head[24]):
            offset, size, length = struct.unpack_from("<QQQ", head, at)
            end, at = max(end, offset + size), at + 24 + length
    open(f"{sys.argv[1]}.{index}.hipfb", "wb").write(ctypes.string_at(start, end))
"""


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    """Object files, by whether their bundles are compressed."""
    folder = tmp_path_factory.mktemp("objects")
    run("clang++-19", "-c", "-fPIC", HERE / "host.cpp", cwd=folder)
    found = {False: [folder / "host.o"], True: [folder / "host.o"]}
    for is_compressed, files in found.items():
        for index, targets in enumerate(UNITS):
            files.append(folder / f"{index}-{is_compressed}.o")
            flags = [f"--offload-arch={target}" for target in targets]
            flags += ["--offload-compress"] * is_compressed
            flags += ["-nogpuinc", "-nogpulib", "-fhip-new-launch-api", "-O1", "-fPIC"]
            flags += [f"-DUNIT=unit{index}", f"-DSEED={index}"]
            run("clang++-19", "-c", *flags, HERE / "unit.hip", "-o", files[-1])
    return found


def thinned(sdk, folder, path=LIBRARY, flags=()):
    result = build(sdk, "--family", "gfx110X-dgpu", *flags, out=folder / "dist").succeeded()
    assert not result.findings("not-thinned") + result.findings("not-compressed")
    [wheel] = (folder / "dist").glob("rocm_sdk_libraries*")
    return Path(zipfile.ZipFile(wheel).extract(f"{LIBRARIES}/{path}", folder))


def link(sdk, inputs, *flags):
    run(
        "clang++-19", "-shared", "-Wl,-soname,librocrand.so.1", *flags, *inputs, "-o", sdk / LIBRARY
    )
    return sdk / LIBRARY


def registered_code(library):
    """For each bundle that the loaded library registers, what clang finds in it."""
    run(sys.executable, "-c", LOAD, library)
    units = []
    for index in range(len(UNITS)):
        bundle = Path(f"{library}.{index}.hipfb")
        bundler = ["clang-offload-bundler-19", "--type=o", f"--input={bundle}"]
        names = [name for name in run(*bundler, "--list").stdout.split() if PREFIX in name]
        units.append({})
        for name in names:
            output = bundle.with_suffix(".co")
            run(*bundler, "--unbundle", f"--targets={name}", f"--output={output}")
            units[-1][name.removeprefix(PREFIX)] = output.read_bytes()
        bundle.unlink()
    return units


def host_code(library):
    """Each read-only section's address and bytes, and whether it can be run or ever be written."""
    with library.open("rb") as file:
        elf = ELFFile(file)

        def flags(address):
            holders = [s for s in elf.iter_segments() if 0 <= address - s["p_vaddr"] < s["p_memsz"]]
            by_type = {segment["p_type"]: segment["p_flags"] for segment in holders}
            return by_type["PT_LOAD"] & (~2 if "PT_GNU_RELRO" in by_type else ~0)

        names = [".text", ".rodata", ".eh_frame", ".eh_frame_hdr", ".gcc_except_table"]
        sections = [elf.get_section_by_name(name) for name in names]
        return [(s["sh_addr"], s.data(), flags(s["sh_addr"])) for s in sections]


def complaints(library):
    lint = run("eu-elflint", "--gnu-ld", library, check=False).stdout
    readers = [run(tool, "-aW", library).stderr for tool in ("readelf", "llvm-readelf-19")]
    return set(re.sub(r"\d+", "N", "".join([lint, *readers])).splitlines()) - {"No errors"}


@pytest.mark.parametrize("compressor", [None, "clang", "rocwheel"])
@pytest.mark.parametrize("linker", LINKS)
def test_a_thinned_library_registers_the_same_code(objects, sdk, tmp_path, linker, compressor):
    original = link(sdk, objects[compressor == "clang"], *LINKS[linker])
    thin = thinned(sdk, tmp_path, flags=["--compress-kernels"] * (compressor == "rocwheel"))
    assert thin.stat().st_size < original.stat().st_size - 60_000
    for (*now, flags), (*then, old_flags) in zip(host_code(thin), host_code(original), strict=True):
        assert (now, flags & ~old_flags) == (then, 0)
    assert complaints(thin) <= complaints(original)

    before = registered_code(original)
    assert [sorted(unit) for unit in before] == [sorted(targets) for targets in UNITS]
    expected = [{gpu: unit[gpu] for gpu in unit if gpu in OURS} for unit in before]
    assert registered_code(thin) == expected
    for editor in (["strip"], ["llvm-strip-19"], ["patchelf", "--set-rpath", "/long" * 99]):
        copy = Path(shutil.copy(thin, tmp_path / "copy.so"))
        run(*editor, copy)
        run(sys.executable, "-c", LOAD, copy)
        assert Path(f"{copy}.2.hipfb").read_bytes() in thin.read_bytes()
    # The code is mostly noise, so compressing it frees no page of 64 KiB.
    would_shrink = compressor == "clang" or (compressor and linker != "bfd-one-segment")
    assert Path(f"{copy}.2.hipfb").read_bytes().startswith(b"CCOB") == bool(would_shrink)


def link_with(objects, sdk, tmp_path, assembly):
    """Adds a bundle and its wrapper, as a build with relocatable device code does."""
    code = {target: formats.code_object(target, ["kernel"]) for target in [*OURS, "gfx908"]}
    (tmp_path / "more.hipfb").write_bytes(formats.bundle(code))
    (tmp_path / "more.s").write_text(f"""
        .section .hip_fatbin, "a"
        .balign 4096
        .globl more
        more: .incbin "{tmp_path}/more.hipfb"
        .section .hipFatBinSegment, "aw"
        .long 0x48495046, 1
        .quad more, 0
        .section .note.GNU-stack, ""
        .data
        {assembly}
    """)
    link(sdk, [*objects[False], tmp_path / "more.s"])
    return formats.bundle({target: code[target] for target in OURS})


def test_symbols_and_other_pointers_follow_their_bundles(objects, sdk, tmp_path):
    expected = link_with(objects, sdk, tmp_path, ".globl pointer; pointer: .quad more")
    thin = thinned(sdk, tmp_path)
    library = ctypes.CDLL(str(thin))
    address = ctypes.c_void_p.in_dll(library, "pointer").value
    assert address == ctypes.addressof(ctypes.c_char.in_dll(library, "more"))
    assert ctypes.string_at(address, len(expected)) == expected
    dynamic, static = re.findall(r"(\w+) +\d+ NOTYPE .* more", run("readelf", "-sW", thin).stdout)
    assert dynamic == static


def test_a_library_that_points_into_a_bundle_is_kept_whole(objects, sdk, tmp_path):
    link_with(objects, sdk, tmp_path, ".quad more + 4096")
    result = build(sdk, "--family", "gfx110X-dgpu", out=tmp_path).succeeded()
    assert "points into a bundle" in result.only("not-thinned", "note")["cause"]
    assert not [note for note in result.findings("thinned") if note["file"].endswith(LIBRARY)]


@pytest.mark.parametrize("flags", [["-no-pie"], ["-pie", "-fuse-ld=lld", "-Wl,--build-id"]])
def test_a_thinned_program_runs(objects, sdk, tmp_path, flags):
    path = "lib/rocfft/helper"
    (sdk / path).parent.mkdir()
    run("clang++-19", *flags, *objects[False], "-o", sdk / path)
    thin = thinned(sdk, tmp_path, path)
    assert thin.stat().st_size < (sdk / path).stat().st_size - 60_000
    thin.chmod(0o755)
    run(thin)
