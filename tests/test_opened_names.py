"""A name that something opens at run time leads to the one copy of the library that is loaded."""

import shutil

import pytest

from support import native, wheels
from support.commands import CORE, LIBRARIES, build, check, run
from support.environments import Environment
from support.inputs import put

FAMILY = ("--family", "gfx110X-dgpu")
OPENER = """#include <dlfcn.h>
void *find(const char *symbol) { return dlsym(dlopen("%s", RTLD_NOW), symbol); }"""
# Prints whether the opener finds the very function that the library under its SONAME has.
COMPARE = """import ctypes as c, sys
opener, library, symbol = sys.argv[1:]
find = c.CDLL(opener).find
find.restype = c.c_void_p
print(find(symbol.encode()) == c.cast(c.CDLL(library)[symbol], c.c_void_p).value)"""


def install(sdk, folder, extras="libraries"):
    assert not build(sdk, *FAMILY, out=folder / "dist").succeeded().findings("runtime-name")
    assert not check(folder / "dist").succeeded().findings("runtime-name")
    environment = Environment.create(folder / "venv")
    return environment.install(folder / "dist", f"rocm[{extras}]", installer="uv")


@pytest.mark.parametrize(
    ("opener", "name"),
    [
        (f"{CORE}/lib/libroctx64.so.4", "libamdhip64.so"),
        (f"{LIBRARIES}/lib/libhipfft.so.0", "libamdhip64.so"),
        (f"{LIBRARIES}/lib/libhipfft.so.0", "libamdhip64.so.6.4.0"),
    ],
)
def test_another_name_opens_the_same_copy(sdk, sample_dist, tmp_path, opener, name):
    native.library(sdk / opener.partition("/")[2], OPENER % name)
    environment = install(sdk, tmp_path)
    hip = environment.site / CORE / "lib/libamdhip64.so.6"
    assert environment.evaluate(COMPARE, environment.site / opener, hip, "hipMalloc") == "True"
    if opener.startswith(LIBRARIES):
        core = wheels.find(tmp_path / "dist", "core")
        assert core.read_bytes() == wheels.find(sample_dist, "core").read_bytes()


def test_the_input_need_not_have_the_link(sdk, tmp_path):
    (sdk / "lib/libamdhip64.so").unlink()
    native.library(sdk / "lib/libroctx64.so.4", OPENER % "libamdhip64.so")
    environment = install(sdk, tmp_path)
    lib = environment.site / CORE / "lib"
    arguments = (lib / "libroctx64.so.4", lib / "libamdhip64.so.6", "hipMalloc")
    assert environment.evaluate(COMPARE, *arguments) == "True"


def test_a_linker_gets_the_library_itself_even_after_packing_again(sdk, tmp_path):
    native.library(sdk / "lib/libroctx64.so.4", OPENER % "libamdhip64.so")
    put(sdk / "include/rocblas/rocblas.h")
    build(sdk, *FAMILY, out=tmp_path / "first").succeeded()
    environment = install(tmp_path / "first", tmp_path, "libraries,devel")
    assert (environment.site / CORE / "lib/libamdhip64.so").stat().st_size < 2000
    root = run(environment.root / "bin/rocm-sdk", "path", "--root").stdout.strip()
    source = "int hipDeviceSynchronize(void); int main(void) { return hipDeviceSynchronize(); }"
    run(
        native.program(
            tmp_path / "a", source, f"-L{root}/lib", "-lamdhip64", f"-Wl,-rpath,{root}/lib"
        )
    )


def test_a_name_that_nothing_has_still_warns(sdk):
    native.library(sdk / "lib/libhipfft.so.0", OPENER % "librocsparse.so.1")
    assert "no wheel has it" in check(sdk, *FAMILY).only("runtime-name", "warning")["cause"]


def test_wheels_without_the_forwarder_warn(sdk, tmp_path):
    native.library(sdk / "lib/libroctx64.so.4", OPENER % "libhiprtc.so")
    build(sdk, *FAMILY, out=tmp_path / "dist").succeeded()
    with wheels.editing(wheels.find(tmp_path / "dist", "core")) as files:
        del files[f"{CORE}/lib/libhiprtc.so"]
    finding = check(tmp_path / "dist").only("runtime-name", "warning")
    assert "libhiprtc.so.6 ships" in finding["cause"]


def test_a_copy_of_a_library_becomes_a_name_for_it_but_another_build_does_not(sdk, tmp_path):
    library = native.library(sdk / "lib/libamd_smi.so.26", "int amdsmi_init;")
    copy = put(sdk / "share/amd_smi/amdsmi/libamd_smi.so", library.read_bytes())
    shutil.copy(copy, sdk / "lib/libamd_smi.so")
    environment = install(sdk, tmp_path)
    code = "import ctypes as c, sys; print(len({c.addressof(c.c_int.in_dll(c.CDLL(p), 'amdsmi_init')) for p in sys.argv[1:]}))"  # noqa: E501
    paths = [environment.site / CORE / path.relative_to(sdk) for path in (library, copy)]
    assert environment.evaluate(code, *paths) == "1"
    native.library(copy, "int older;", soname="libamd_smi.so.26")
    check(sdk, *FAMILY).only("duplicate-soname")


@pytest.mark.toolchain
def test_other_tools_accept_a_forwarder(sdk, tmp_path):
    native.library(sdk / "lib/libroctx64.so.4", OPENER % "libamdhip64.so")
    environment = install(sdk, tmp_path)
    forwarder = environment.site / CORE / "lib/libamdhip64.so"
    assert run("eu-elflint", "--gnu-ld", forwarder).stdout.strip() == "No errors"
    assert run("readelf", "--all", forwarder).stderr == ""
    run("strip", forwarder)
    run("patchelf", "--add-rpath", "/elsewhere", forwarder)
    environment.evaluate("import ctypes, sys; ctypes.CDLL(sys.argv[1]).hipMalloc", forwarder)
