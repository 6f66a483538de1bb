"""Compiles a small stand-in for a ROCm install prefix. Its libraries compute on the CPU."""

import argparse
import os
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import devel
import formats
import more_libraries

SOURCES = Path(__file__).parent / "src"
DEFAULT_TARGETS = ("gfx1100", "gfx1101", "gfx1102")
VERSION = "6.4.0"

# File stem: (source, version, what it links), each after what it links.
LIBRARIES = {
    "amd_comgr": ("comgr.c", "3.0.0", ()),
    "hsa-runtime64": ("hsa.c", "1.15.0", ()),
    "amdhip64": ("hip.c", "6.4.0", ("hsa-runtime64",)),
    "hiprtc": ("hiprtc.c", "6.4.0", ()),
    "rocblas": ("rocblas.c", "4.4", ("amdhip64",)),
    "hipblaslt": ("hipblaslt.c", "1.1", ("amdhip64",)),
    "MIOpen": ("miopen.c", "1.0", ("rocblas", "amdhip64")),
}

CONTRACTION = "Contraction_l_Ailk_Bljk_Cijk_Dijk"
# As in real builds, double precision needs a shard whose name has no GPU in it.
FALLBACK_SHARD = f"TensileLibrary_Type_DD_{CONTRACTION}_fallback"
TUNED_TYPES = ("SS", "HH_HPA", "BB_HPA")
HELPER_KERNELS = ["Cijk_S", "Cijk_H"]


def make_sdk(prefix: Path, targets: Sequence[str] = DEFAULT_TARGETS) -> Path:
    """Writes the SDK, with kernels for `targets`, and returns `prefix`."""
    lib = prefix / "lib"
    lib.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        code = {gpu: formats.code_object(gpu, ["rocblas_saxpy_kernel"]) for gpu in targets}
        Path(scratch, "rocblas.hipfb").write_bytes(formats.bundle(code))
        for stem, (source, version, needed) in LIBRARIES.items():
            flags = [f"-Wa,-I{scratch}", *(f"-l{name}" for name in needed)]
            compile_library(lib, stem, version, SOURCES / source, flags)
    (prefix / "bin").mkdir(exist_ok=True)
    _compile(prefix / "bin/rocminfo", SOURCES / "rocminfo.c", [f"-L{lib}", "-lhsa-runtime64"])

    write_files(lib / "rocblas/library", rocblas_database(targets))
    supported = [gpu for gpu in targets if "hipblaslt" not in formats.GPUS[gpu].get("excluded", ())]
    write_files(lib / "hipblaslt/library", hipblaslt_database(supported))
    write_files(prefix / "share/miopen/db", miopen_database(targets))
    write_files(
        prefix / "share/doc/rocm-sample", {"LICENSE.txt": b"SPDX-License-Identifier: MIT\n"}
    )
    write_files(prefix / ".info", {"version": f"{VERSION}\n".encode()})
    return prefix


def add_more_libraries(prefix: Path, targets: Sequence[str] = DEFAULT_TARGETS) -> Path:
    """Adds hipBLAS, hipFFT, hipRAND, hipSOLVER, hipSPARSE, their backends, and RCCL."""
    with tempfile.TemporaryDirectory() as scratch:
        more_libraries.write_bundle(Path(scratch), targets)
        for stem, needed in (more_libraries.LINKS | more_libraries.LINUX_ONLY).items():
            flags = [f"-Wa,-I{scratch}", *(f"-l{name}" for name in needed)]
            compile_library(prefix / "lib", stem, "1.0", SOURCES / f"more/{stem}.c", flags)
    return prefix


def add_hipcc(prefix: Path) -> Path:
    _compile(prefix / "bin/hipcc", SOURCES / "more/hipcc.c", [])
    return prefix


def compile_library(
    folder: Path, stem: str, version: str, source: Path, flags: Sequence[str] = ()
) -> Path:
    """Compiles `libSTEM.so.VERSION`, with no RPATH, and links its shorter names to it."""
    soname = f"lib{stem}.so.{version.split('.')[0]}"
    library = folder / f"lib{stem}.so.{version}"
    _compile(library, source, ["-shared", f"-Wl,-soname,{soname}", f"-L{folder}", *flags])
    for link, target in {soname: library.name, f"lib{stem}.so": soname}.items():
        if link != target:
            (folder / link).unlink(missing_ok=True)
            (folder / link).symlink_to(target)
    return library


def rocblas_database(targets: Sequence[str]) -> dict[str, bytes]:
    fallback_kernels = _kernels("DD")
    files = {f"{FALLBACK_SHARD}.dat": formats.tensile_shard(fallback_kernels, source=True)}
    for gpu in targets:
        shards = {f"TensileLibrary_Type_{kind}_{CONTRACTION}_{gpu}": kind for kind in TUNED_TYPES}
        index = formats.tensile_index(gpu, [*shards, FALLBACK_SHARD])
        files[f"TensileLibrary_lazy_{gpu}.dat"] = index
        for shard, kind in shards.items():
            files[f"{shard}.dat"] = formats.tensile_shard(_kernels(kind))
            files[f"{shard}.co"] = formats.code_object(gpu, _kernels(kind))
        for target in _xnack_variants(gpu):
            ending = target.replace(":", "-") + ".hsaco"
            files[f"{FALLBACK_SHARD}_{ending}"] = formats.code_object(target, fallback_kernels)
            files[f"Kernels.so-000-{ending}"] = formats.code_object(target, HELPER_KERNELS)
    return files


def hipblaslt_database(targets: Sequence[str]) -> dict[str, bytes]:
    files = {}
    mapping, extra_operations, next_index = {}, {}, 0
    for gpu in targets:
        shards = {f"TensileLibrary_UA_Type_{t}_{CONTRACTION}_{gpu}": t for t in TUNED_TYPES}
        files[f"TensileLibrary_lazy_{gpu}.dat"] = formats.tensile_index(gpu, shards)
        for shard, kind in shards.items():
            kernels = _kernels(kind)
            bundle = formats.bundle({gpu: formats.code_object(gpu, kernels)})
            files[f"{shard}.dat"] = formats.tensile_shard(
                kernels, lite=True, first_index=next_index
            )
            files[f"{shard}.co"] = formats.compressed_bundle(bundle)
            mapping[next_index] = shard
            next_index += len(kernels)
        files[f"Kernels.so-000-{gpu}.hsaco"] = formats.code_object(gpu, HELPER_KERNELS)
        files[f"extop_{gpu}.co"] = formats.code_object(gpu, ["Softmax_DT_S"])
        softmax = {"func_name": "Softmax_DT_S", "co_path": f"extop_{gpu}.co"}
        extra_operations[gpu] = {"Softmax": {"S": [softmax]}}
    if targets:
        transforms = {gpu: formats.code_object(gpu, ["Transform_S_S"]) for gpu in targets}
        files["TensileLiteLibrary_lazy_Mapping.dat"] = formats.pack(mapping)
        files["hipblasltExtOpLibrary.dat"] = formats.pack(extra_operations)
        files["hipblasltTransform.hsaco"] = formats.bundle(transforms)
    return files


def miopen_database(targets: Sequence[str]) -> dict[str, bytes]:
    files = {"gfx908.tn.model": b"{}\n", "gfx908_metadata.tn.model": b"{}\n"}
    problem = "3-8-8-3x3-4-8-8-1-1x1-1x1-1x1-0-NCHW-FP32-F"
    for gpu in targets:
        for kind in ("db", "HIP.fdb"):
            files[f"{gpu}_48.{kind}.txt"] = f"{problem}=ConvDirectNaiveConvFwd:0\n".encode()
    return files


def _kernels(kind: str) -> list[str]:
    return [f"Cijk_Ailk_Bljk_{kind}_MT{tile}" for tile in ("32x32x8", "64x64x16")]


def _xnack_variants(gpu: str) -> list[str]:
    return [f"{gpu}:xnack-", f"{gpu}:xnack+"] if gpu == "gfx90a" else [gpu]


def _compile(output: Path, source: Path, flags: Sequence[str]) -> None:
    compiler = shlex.split(os.environ.get("CC", "cc"))
    options = ["-O1", "-Wall", "-fPIC", "-fvisibility=hidden", "-Wl,--as-needed", f"-I{SOURCES}"]
    command = [*compiler, *options, "-o", str(output), str(source), *flags, "-ldl", "-lm"]
    subprocess.run(command, check=True)


def write_files(folder: Path, files: dict[str, bytes]) -> None:
    for name, content in files.items():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path, help="the folder to write")
    parser.add_argument("--targets", default=";".join(DEFAULT_TARGETS), help="default: %(default)s")
    arguments = parser.parse_args()
    targets = arguments.targets.lower().replace(";", " ").replace(",", " ").split()
    if unknown := [gpu for gpu in targets if gpu not in formats.GPUS]:
        parser.error(f"layouts/gpus.toml does not list {', '.join(unknown)}")
    try:
        devel.add_to(add_more_libraries(make_sdk(arguments.prefix, targets), targets))
    except (OSError, subprocess.CalledProcessError) as error:
        parser.exit(2, f"{error}\nThe sample needs a C compiler and a folder that it can write.\n")


if __name__ == "__main__":
    main()
