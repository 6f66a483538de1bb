"""Writes each fuzz target's first inputs, from the sample SDK, into fuzz/corpus."""

import gzip
import io
import lzma
import subprocess
import sys
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path

import devel
import formats
import make_sdk

ROOT = Path(__file__).parent.parent
DLL = """
__declspec(dllimport) int __stdcall GetTickCount(void);
__declspec(dllexport) int call(void) { return GetTickCount(); }
"""
PRELOADS = b"""
import rocm_sdk
NAMES: list[str] = ["amdhip64", "rocm-openblas"]  # 'not this'
try:
    rocm_sdk.preload_libraries(*NAMES)
except (OSError, ImportError):
    ctypes.CDLL(rocm_sdk.find_libraries("hipblas")[0])
rocm_sdk.initialize_process(preload_shortnames=("rocblas",))
"""


def write(target: str, seeds: Iterable[bytes]) -> None:
    folder = ROOT / "fuzz/corpus" / target
    folder.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(seeds):
        (folder / f"seed-{index}").write_bytes(seed)


def dll(scratch: Path) -> bytes:
    exports = scratch / "exports.def"
    exports.write_text("EXPORTS\nforwarded = kernel32.Sleep\ncall @5\n")
    command = ["x86_64-w64-mingw32-gcc", "-shared", "-nostdlib", "-s", "-Wl,--entry=0", "-o"]
    sources = [str(scratch / "seed.dll"), str(exports), "-xc", "-", "-lkernel32"]
    subprocess.run([*command, *sources], input=DLL, text=True, check=True)
    return (scratch / "seed.dll").read_bytes()


def archive_of(folder: Path, top: str) -> bytes:
    """Without the padding, which would take most of the mutations."""
    plain = io.BytesIO()
    with tarfile.open(fileobj=plain, mode="w", format=tarfile.GNU_FORMAT) as archive:
        archive.add(folder, top)
        return plain.getvalue() + bytes(1024)


def tar(scratch: Path) -> bytes:
    """An artifact with one entry of each kind."""
    library = scratch / "artifact/stage/lib"
    library.mkdir(parents=True)
    (library / f"{'long' * 30}.pc").write_text("prefix=${pcfiledir}\n")
    (library / "twin.pc").hardlink_to(next(library.iterdir()))
    (library.parent / "lib64").symlink_to("lib")
    (scratch / "artifact/artifact_manifest.txt").write_text("stage\n")
    return archive_of(scratch / "artifact", ".")


def small_sdist(scratch: Path) -> bytes:
    (scratch / "sdist").mkdir()
    (scratch / "sdist/PKG-INFO").write_text("Name: rocm\nVersion: 1\n")
    return gzip.compress(archive_of(scratch / "sdist", "rocm-1"), compresslevel=0)


def small_wheel(wheel: Path, method: int) -> bytes:
    """A wheel's metadata and one file, so that most mutations hit the zip's own records."""
    small = io.BytesIO()
    with zipfile.ZipFile(wheel) as whole, zipfile.ZipFile(small, "w", method) as part:
        endings = ("/__init__.py", "/METADATA", "/WHEEL", "-build.json", "/RECORD")
        *names, record = (name for name in whole.namelist() if name.endswith(endings))
        for name in names:
            part.writestr(name, whole.read(name))
        rows = whole.read(record).decode().splitlines(keepends=True)
        part.writestr(record, "".join(row for row in rows if row.split(",")[0].endswith(endings)))
    return small.getvalue()


def main(scratch: Path) -> None:
    sdk = make_sdk.make_sdk(scratch / "sdk", ["gfx1100", "gfx90a"])
    code = {gpu: formats.code_object(gpu, ["k"]) for gpu in ("gfx1100", "gfx90a:xnack-")}
    bundle = formats.bundle(code)
    indexes = [path.read_bytes() for path in sdk.rglob("*.dat")]
    binaries = [(sdk / name).read_bytes() for name in ("lib/librocblas.so", "bin/rocminfo")]
    write("elf", binaries)
    write("pe", [dll(scratch)])
    write("framework", [*binaries, dll(scratch), PRELOADS])
    write("interpreter", [bytes.fromhex("0000b0bf") * 3])
    write("database", [*indexes, zlib.compress(indexes[0]), b"SQLite format 3\0" + bytes(99)])
    containers = [formats.compressed_bundle(bundle, version) for version in (1, 2, 3)]
    kpack = [formats.kpack_archive({"k#0": code}), formats.kpack_reference("k", ["@GFXARCH@"])]
    write("device_code", [*code.values(), bundle, *containers, *kpack])

    flags = ["--family=gfx1100,gfx90a", "--version=1", "--platform-tag=linux_x86_64"]
    command = [sys.executable, "-m", "rocwheel", "build", str(sdk), f"--out={scratch}", *flags]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    wheel = next(scratch.glob("*gfx1100*.whl"))
    small = [small_wheel(wheel, method) for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)]
    write("wheel", [*small, small_sdist(scratch)])
    plain = tar(scratch)
    write("archive", [plain, gzip.compress(plain), lzma.compress(plain, preset=0), *small])
    write("devel", (text.encode() for text in devel.FILES.values()))
    with zipfile.ZipFile(wheel) as archive:
        documents = [name for name in archive.namelist() if "dist-info" in name or ".json" in name]
        layouts = [path.read_bytes() for path in ROOT.glob("layouts/*.toml")]
        pages = [path.read_bytes() for path in ROOT.glob("tests/compatibility/*/index/rocm/*.json")]
        lines = [b"stage\r\n", b"no-kernels:lib*", b"Files: *\nLicense: (GPL-2+ or Expat)\n"]
        write("text", [*map(archive.read, documents), *layouts, *pages, *lines])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
