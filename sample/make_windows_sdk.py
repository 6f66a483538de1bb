"""Compiles stand-ins for the trees that Windows builders pack. Their DLLs compute on the CPU."""

import argparse
import functools
import shutil
import subprocess
import tempfile
from pathlib import Path

import formats
import make_sdk
import more_libraries
from make_sdk import DEFAULT_TARGETS, SOURCES, write_files

COMPILER = "x86_64-w64-mingw32-gcc"
FAMILY = "gfx110X-dgpu"
THIRD_PARTY = ("sqlite3.dll", "libbz2.dll", "zstd.dll")
HIP = "amdhip64_6.dll"
# As in the HIP SDK 6.2, HIP and hiprtc open comgr under different names.
HIP_COMGR, HIPRTC_COMGR = "amd_comgr_2.dll", "amd_comgr0602.dll"
RUNTIME = (HIP, HIP_COMGR, HIPRTC_COMGR, "hiprtc0602.dll", "hipInfo.exe")


def make_trees(out: Path, third_party: Path) -> Path:
    """Writes `hip-sdk`, `miopen`, `artifacts`, and `driver` with an older HIP. Returns `out`."""
    with tempfile.TemporaryDirectory() as scratch:
        built = Path(scratch)
        _compile_all(built, third_party)

        def install(folder: Path, *names: str) -> None:
            write_files(folder, {name: (built / name).read_bytes() for name in names})

        rocblas = make_sdk.rocblas_database(DEFAULT_TARGETS)
        sdk = out / "hip-sdk"
        install(sdk / "bin", *RUNTIME, "rocblas.dll")
        write_files(sdk / "bin/rocblas/library", rocblas)
        write_files(sdk / "lib", {"rocblas.lib": b"!<arch>\n"})
        write_files(sdk / "include/hip", {"hip_version.h": b"#define HIP_VERSION_MAJOR 6\n"})

        # MIOpen installs the databases of every GPU, whichever it was built for.
        miopen = make_sdk.miopen_database([*DEFAULT_TARGETS, "gfx90a"])
        install(out / "miopen/bin", "MIOpen.dll")
        write_files(out / "miopen/bin", miopen)
        write_files(out / "miopen/lib", {"MIOpen.lib": b"!<arch>\n"})

        install(_stage(out, "core-hip_lib_generic") / "bin", *RUNTIME)
        blas = _stage(out, f"blas_lib_{FAMILY}") / "bin"
        install(blas, "rocblas.dll", "libhipblaslt.dll")
        write_files(blas / "rocblas/library", rocblas)
        write_files(blas / "hipblaslt/library", make_sdk.hipblaslt_database(DEFAULT_TARGETS))

        install(out / "driver", HIP_COMGR)
        _compile_hip(out / "driver", version=60140252)
    return out


def add_more_libraries(sdk: Path) -> Path:
    """Adds hipBLAS, hipFFT, hipRAND, hipSOLVER, hipSPARSE and their backends to a HIP SDK."""
    with tempfile.TemporaryDirectory() as scratch:
        more_libraries.write_bundle(Path(scratch), DEFAULT_TARGETS)
        for stem, needed in more_libraries.LINKS.items():
            dlls = [sdk / "bin" / (HIP if name == "amdhip64" else f"{name}.dll") for name in needed]
            source = SOURCES / f"more/{stem}.c"
            compile_binary(sdk / f"bin/{stem}.dll", source, f"-Wa,-I{scratch}", *dlls)
    return sdk


def compile_binary(output: Path, *arguments: str | Path) -> Path:
    """Compiles a DLL or a program against the Universal C runtime, as MSVC does."""
    output.parent.mkdir(parents=True, exist_ok=True)
    options = ["-O1", "-Wall", "-s", "-D_UCRT", "-D__MSVCRT_VERSION__=0xE00", f"-I{SOURCES}"]
    options += ["-shared"] if output.suffix.lower() == ".dll" else []
    comgr = HIPRTC_COMGR if output.name.startswith("hiprtc") else HIP_COMGR
    with tempfile.TemporaryDirectory() as scratch:
        specs = Path(scratch, "ucrt.specs")
        specs.write_text(_ucrt_specs())
        options += [f"-specs={specs}", f'-DCOMGR_DLL="{comgr}"']
        subprocess.run([COMPILER, *options, "-o", output, *arguments], check=True)
    return output


@functools.cache
def _ucrt_specs() -> str:
    return subprocess.check_output([COMPILER, "-dumpspecs"], text=True).replace(
        "-lmsvcrt", "-lucrt"
    )


def _compile_hip(folder: Path, version: int) -> Path:
    """Windows has no HSA runtime: HIP talks to the driver itself."""
    sources = [SOURCES / "hip.c", SOURCES / "hsa.c"]
    return compile_binary(folder / HIP, *sources, f"-DHIP_VERSION={version}")


def _compile_all(folder: Path, third_party: Path) -> None:
    code = {gpu: formats.code_object(gpu, ["rocblas_saxpy_kernel"]) for gpu in DEFAULT_TARGETS}
    (folder / "rocblas.hipfb").write_bytes(formats.bundle(code))
    hip = _compile_hip(folder, version=60241512)
    shutil.copy(compile_binary(folder / HIP_COMGR, SOURCES / "comgr.c"), folder / HIPRTC_COMGR)
    compile_binary(folder / "hiprtc0602.dll", SOURCES / "hiprtc.c")
    compile_binary(folder / "hipInfo.exe", SOURCES / "hipinfo.c", hip)
    compile_binary(folder / "libhipblaslt.dll", SOURCES / "hipblaslt.c", hip)
    rocblas = compile_binary(folder / "rocblas.dll", SOURCES / "rocblas.c", f"-Wa,-I{folder}", hip)
    others = [folder / HIP_COMGR, *(third_party / name for name in THIRD_PARTY)]
    compile_binary(folder / "MIOpen.dll", SOURCES / "miopen.c", rocblas, hip, *others)


def _stage(out: Path, artifact: str) -> Path:
    folder = out / "artifacts" / artifact
    write_files(folder, {"artifact_manifest.txt": b"build/stage\r\n"})
    return folder / "build/stage"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the folder to write")
    parser.add_argument(
        "--third-party", type=Path, required=True, help=f"a folder with {', '.join(THIRD_PARTY)}"
    )
    arguments = parser.parse_args()
    try:
        add_more_libraries(make_trees(arguments.out, arguments.third_party) / "hip-sdk")
    except (OSError, subprocess.CalledProcessError) as error:
        parser.exit(2, f"{error}\nThe sample needs {COMPILER} and a folder that it can write.\n")


if __name__ == "__main__":
    main()
