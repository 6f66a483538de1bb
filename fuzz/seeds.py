"""Writes each fuzz target's first inputs, from the sample SDK, into fuzz/corpus."""

import gzip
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


def tar(scratch: Path) -> bytes:
    stage = devel.add_to(scratch / "artifact/stage")
    (stage / "lib64").symlink_to("lib")
    (stage / "twin.pc").hardlink_to(stage / "lib/pkgconfig/rocblas.pc")
    (stage.parent / "artifact_manifest.txt").write_text("stage\n")
    with tarfile.open(scratch / "seed.tar", "w") as archive:
        archive.add(stage.parent, ".")
    return (scratch / "seed.tar").read_bytes()


def main(scratch: Path) -> None:
    sdk = make_sdk.make_sdk(scratch / "sdk", ["gfx1100", "gfx90a"])
    code = {gpu: formats.code_object(gpu, ["k"]) for gpu in ("gfx1100", "gfx90a:xnack-")}
    bundle = formats.bundle(code)
    indexes = [path.read_bytes() for path in sdk.rglob("*.dat")]
    write(
        "elf", (sdk.joinpath(name).read_bytes() for name in ("lib/librocblas.so", "bin/rocminfo"))
    )
    write("pe", [dll(scratch)])
    write("interpreter", [bytes.fromhex("0000b0bf") * 3])
    write("database", [*indexes, zlib.compress(indexes[0]), b"SQLite format 3\0" + bytes(99)])
    containers = [formats.compressed_bundle(bundle, version) for version in (1, 2, 3)]
    kpack = [formats.kpack_archive({"k#0": code}), formats.kpack_reference("k", ["@GFXARCH@"])]
    write("device_code", [*code.values(), bundle, *containers, *kpack])

    flags = ["--family=gfx1100,gfx90a", "--version=1", "--platform-tag=linux_x86_64"]
    command = [sys.executable, "-m", "rocwheel", "build", str(sdk), f"--out={scratch}", *flags]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    wheel = next(scratch.glob("*gfx1100*.whl"))
    write("wheel", [wheel.read_bytes(), (scratch / "rocm-1.tar.gz").read_bytes()])
    plain = tar(scratch)
    write("archive", [plain, gzip.compress(plain), lzma.compress(plain), wheel.read_bytes()])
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
