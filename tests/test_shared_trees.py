"""Trees that ROCm shares with other software: a distribution's /usr, and a conda environment."""

import io
import shutil
import tarfile
from pathlib import Path

import pytest

import devel
from support import native, wheels
from support.commands import CORE, build, check, run
from support.environments import Environment
from support.inputs import put

FAMILY = ("--family", "gfx110X-dgpu")
MULTIARCH = "lib/x86_64-linux-gnu"
CONFIG = """\
get_filename_component(_FILE "${CMAKE_CURRENT_LIST_FILE}" REALPATH)
get_filename_component(_DIR "${_FILE}" DIRECTORY)
get_filename_component(PACKAGE_PREFIX_DIR "${_DIR}/%(up)s/" ABSOLUTE)
get_filename_component(_realCurr "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_realOrig "%(usr)s/%(lib)s/cmake/rocblas" REALPATH)
if(_realCurr STREQUAL _realOrig)
  set(PACKAGE_PREFIX_DIR "%(usr)s")
endif()
include(${PACKAGE_PREFIX_DIR}/%(lib)s/cmake/rocblas/rocblas-targets.cmake)
"""
TARGETS = """\
get_filename_component(_IMPORT_PREFIX "${CMAKE_CURRENT_LIST_FILE}" PATH)
%(steps)s
add_library(roc::rocblas SHARED IMPORTED)
set_target_properties(roc::rocblas PROPERTIES
  INTERFACE_INCLUDE_DIRECTORIES "%(usr)s/include"
  IMPORTED_LOCATION "${_IMPORT_PREFIX}/%(lib)s/librocblas.so.4.4"
)
"""
STEP = 'get_filename_component(_IMPORT_PREFIX "${_IMPORT_PREFIX}" PATH)\n'
PKG_CONFIG = "prefix=/usr\nlibdir=${prefix}/%(lib)s\nName: rocblas\nLibs: -L${libdir} -lrocblas\n"
ROCM_SMI = """#!/usr/bin/python3
import ctypes, os, sys
ctypes.CDLL(os.path.dirname(os.path.realpath(__file__)) + '/../../%(lib)s/librocm_smi64.so.1')
print(sys.prefix, *sys.argv[1:])
"""
OTHERS = ["include/stdio.h", "include/openssl/ssl.h", "include/rocksdb/db.h", "bin/clang-format"]
LICENSES = ["librocblas4", "libamdhip64-6", "libnuma1", "libfmt11", "libssl3", "libc6", "clang-21"]


def make_usr(sample_sdk, usr, lib=MULTIARCH):
    shutil.copytree(sample_sdk, usr, symlinks=True, ignore=lambda _, names: {"lib"} & {*names})
    shutil.copytree(sample_sdk / "lib", usr / lib, symlinks=True)
    depth = lib.count("/") + 3
    values = {"lib": lib, "usr": usr, "up": "/".join([".."] * depth), "steps": STEP * depth}
    put(usr / lib / "cmake/rocblas/rocblas-config.cmake", CONFIG % values)
    put(usr / lib / "cmake/rocblas/rocblas-targets.cmake", TARGETS % values)
    put(usr / lib / "pkgconfig/rocblas.pc", PKG_CONFIG % values)
    put(usr / "include/rocblas/rocblas.h", devel.HEADER)
    put(usr / "libexec/rocm_smi/rocm_smi.py", ROCM_SMI % values)
    (usr / "bin/rocm-smi").symlink_to("../libexec/rocm_smi/rocm_smi.py")

    numa = native.library(usr / lib / "libnuma.so.1.0.0", soname="libnuma.so.1")
    (usr / lib / "libnuma.so.1").symlink_to(numa.name)
    native.library(usr / lib / "librocm_smi64.so.1", links=[numa])
    native.library(usr / lib / "libhipfft.so.0", links=[native.library(usr / lib / "libfmt.so.11")])
    native.library(usr / lib / "libblender.so.4", links=[usr / lib / "libamdhip64.so"])
    native.library(usr / lib / "librocksdb.so.9")
    for path in [*OTHERS, f"{lib}/libc.a", f"{lib}/cmake/zstd/zstd-config.cmake"]:
        put(usr / path)
    for package in LICENSES:
        put(usr / f"share/doc/{package}/copyright")
    return usr


def add_compiler(usr, home, named="lib/llvm/bin"):
    native.program(usr / "bin/hipcc", f'const char *clang = "{named}"; int main(void) {{}}')
    llvm = native.library(usr / MULTIARCH / "libLLVM.so.21.1")
    for name in ("clang-21", "lld", "clang-tidy"):
        native.program(usr / home / "bin" / name, links=[llvm])
    (usr / home / "bin/clang").symlink_to("clang-21")
    put(usr / home / "lib/clang/21/include/stddef.h")


@pytest.fixture
def usr(sample_sdk, tmp_path):
    return make_usr(sample_sdk, tmp_path / "usr")


def payload(dist, name):
    return {path.partition("/")[2] for path in wheels.names(wheels.find(dist, name))}


def licenses(dist, name):
    paths = [path for path in payload(dist, name) if path.startswith("licenses/share/")]
    return {Path(path).parent.name for path in paths}


def test_rocms_files_and_what_they_need_are_taken_and_the_rest_is_one_note(usr, tmp_path):
    dist = tmp_path / "dist"
    result = build(usr, *FAMILY, out=dist).succeeded()
    assert {finding["code"] for finding in result.findings(severity="warning")} == {"untuned"}
    [note] = result.findings("left-out")
    assert "other software's" in note["cause"]
    vendored = {
        name: [Path(path).name.split("-")[0] for path in payload(dist, name) if "sysdeps" in path]
        for name in ("core", "libraries")
    }
    assert vendored == {"core": ["libnuma"], "libraries": ["libfmt"]}
    assert not any("blender" in path or "rocksdb" in path for path in payload(dist, "libraries"))
    with tarfile.open(fileobj=io.BytesIO(wheels.member(wheels.find(dist, "devel"), ".tar"))) as tar:
        files = {member.name.partition("/")[2] for member in tar if member.isfile()}
    assert {path for path in files if "rocblas" not in path and "amdhip" not in path} == {
        "__init__.py"
    }
    assert licenses(dist, "core") == {"libamdhip64-6", "libnuma1"}
    assert licenses(dist, "libraries") == {"librocblas4", "libfmt11"}


def test_rocms_own_unclaimed_files_are_warnings_by_folder(usr):
    for number in range(9):
        put(usr / f"share/rocfft/plans/{number}")
        put(usr / f"share/locale/{number}")
    finding = check(usr, *FAMILY).only("unclaimed-file", "warning")
    assert finding["cause"].endswith(f"8 more in {usr}/share/rocfft")


@pytest.mark.parametrize("lib", [MULTIARCH, "lib64", "lib"])
def test_what_moves_keeps_working(sample_sdk, tmp_path, lib):
    usr = make_usr(sample_sdk, tmp_path / "usr", lib)
    result = build(usr, *FAMILY, out=tmp_path / "dist").succeeded()
    assert not result.findings("missing-devel-file") + result.findings("build-path")
    environment = Environment.create(tmp_path / "venv")
    environment.install(tmp_path / "dist", "rocm[libraries,devel]", installer="uv")
    assert run(environment.root / "bin/rocm-smi", "a b").stdout == f"{environment.root} a b\n"


@pytest.mark.toolchain
def test_cmake_finds_a_package_that_has_moved(usr, tmp_path):
    build(usr, *FAMILY, out=tmp_path / "dist").succeeded()
    shutil.rmtree(usr)
    environment = Environment.create(tmp_path / "venv")
    environment.install(tmp_path / "dist", "rocm[libraries,devel]", installer="uv")
    packages = run(environment.root / "bin/rocm-sdk", "path", "--cmake").stdout.strip()
    put(
        tmp_path / "a/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.20)\nproject(a C)\nfind_package(rocblas REQUIRED)\n"
        "add_executable(a a.c)\ntarget_link_libraries(a roc::rocblas)\n",
    )
    put(
        tmp_path / "a/a.c",
        "#include <rocblas/rocblas.h>\n"
        "int main(void) { rocblas_handle handle; return rocblas_create_handle(&handle); }\n",
    )
    run("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={packages}", cwd=tmp_path / "a")
    run("cmake", "--build", "build", cwd=tmp_path / "a")
    run(tmp_path / "a/build/a")


@pytest.mark.parametrize(
    ("home", "named", "bitcode", "packed_at"),
    [
        ("lib/llvm-21", "lib/llvm-21/bin", "lib/llvm-21/lib/clang/21/amdgcn", "lib/llvm-21"),
        ("lib/llvm-21", "lib/llvm/bin", "lib/llvm-21/lib/clang/21/amdgcn", "lib/llvm"),
        (".", "lib/llvm/bin", "lib/amdgcn", "lib/llvm"),
    ],
)
def test_hipccs_compiler_ships_where_hipcc_looks(usr, tmp_path, home, named, bitcode, packed_at):
    add_compiler(usr, home, named)
    put(usr / bitcode / "bitcode/ocml.bc")
    if home != ".":
        native.program(usr / "lib/llvm-22/bin/clang")
    result = build(usr, *FAMILY, out=tmp_path / "dist").succeeded()
    assert {finding["code"] for finding in result.findings(severity="warning")} == {"untuned"}
    core = payload(tmp_path / "dist", "core")
    programs = {path for path in core if path.startswith("lib/llvm") and "/bin/" in path}
    names = ("clang", "clang-21", "lld", "clang.cfg", "clang++.cfg")
    assert programs == {f"{packed_at}/bin/{name}" for name in names}
    assert "clang-21" in licenses(tmp_path / "dist", "core")

    site = wheels.unpack(tmp_path / "dist", tmp_path / "site")
    run(site / CORE / packed_at / "bin/clang")
    options = (site / CORE / packed_at / "bin/clang++.cfg").read_text()
    assert "--rocm-path='<CFGDIR>/../../..'" in options
    folder = options.split("--rocm-device-lib-path='<CFGDIR>/")[1].rstrip("'\n")
    assert (site / CORE / packed_at / "bin" / folder / "ocml.bc").exists()


def test_another_softwares_clang_stays_out_without_hipcc(usr, tmp_path):
    add_compiler(usr, "lib/llvm-21")
    (usr / "bin/hipcc").unlink()
    build(usr, *FAMILY, out=tmp_path / "dist").succeeded()
    assert not [path for path in payload(tmp_path / "dist", "core") if "llvm" in path.lower()]


@pytest.mark.parametrize("home", ["lib64/rocm/llvm", "lib64/llvm20"])
def test_fedoras_compilers_and_licences(sample_sdk, tmp_path, home):
    usr = make_usr(sample_sdk, tmp_path / "usr", "lib64")
    native.program(usr / "bin/hipcc")
    llvm = native.library(usr / home / "lib/libLLVM.so.20.0git")
    native.library(usr / "lib64/libroctx64.so.4", links=[llvm])
    for name in ("clang", "lld"):
        native.program(usr / home / "bin" / name, links=[llvm])
    resources = usr / (f"{home}/lib/clang/20" if "rocm" in home else "lib/clang/20")
    put(resources / "include/stddef.h")
    put(resources / "amdgcn/bitcode/ocml.bc")
    for path in ("rocm-hip/LICENSE", "numactl-libs/LICENSE", "openssl/LICENSE", "THIRD-PARTY.txt"):
        put(usr / "share/licenses" / path)
    result = build(usr, *FAMILY, out=tmp_path / "dist").succeeded()
    assert {finding["code"] for finding in result.findings(severity="warning")} == {"untuned"}
    site = wheels.unpack(tmp_path / "dist", tmp_path / "site")
    run(site / CORE / "lib/llvm/bin/clang")
    assert len([*site.rglob("stddef.h"), *site.rglob("libLLVM*")]) == 2
    found = licenses(tmp_path / "dist", "core")
    assert ({"rocm-hip", "numactl-libs", "licenses"} <= found, "openssl" in found) == (True, False)


def test_text_about_the_system_is_left_alone(sample_sdk, tmp_path):
    usr = make_usr(sample_sdk, tmp_path / "usr", "lib64")
    script = 'for folder in ["lib64", "lib"]: os.path.join("/usr", "lib64", "libdrm.so.2")\n'
    module = 'find_library(NUMA numa PATHS /usr/lib64 /usr/lib ${CUDA_ROOT}/lib64 HINTS "/usr")\n'
    put(usr / "libexec/rocm_smi/find.py", script)
    put(usr / "lib64/cmake/hip/FindNuma.cmake", module)
    build(usr, *FAMILY, out=tmp_path / "dist").succeeded()
    assert wheels.member(wheels.find(tmp_path / "dist", "core"), "find.py").decode() == script
    assert module.encode() in wheels.member(wheels.find(tmp_path / "dist", "devel"), ".tar")


def test_amds_prefix_stays_whole_whatever_is_added_to_it(sdk, tmp_path):
    native.program(sdk / "lib/llvm/bin/amdclang")
    native.library(sdk / "lib/llvm/lib/libomp.so")
    put(sdk / "include/openssl/ssl.h")
    build(sdk, *FAMILY, out=tmp_path / "dist").succeeded()
    assert "lib/llvm/lib/libomp.so" in payload(tmp_path / "dist", "core")
