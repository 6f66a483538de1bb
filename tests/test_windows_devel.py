"""Tools and the devel root, with Windows's Python."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from make_sdk import write_files
from make_windows_sdk import compile_binary
from support import wheels
from support.commands import CORE, LIBRARIES, check
from support.windows import windows_path

pytestmark = pytest.mark.wine

DEVEL = "_rocm_sdk_devel"
# Prints its own file and its command line. Its first argument says how to end.
DRIVER = r"""
#include <stdio.h>
#include <windows.h>
int main(int count, char **arguments) {
    char own[MAX_PATH];
    GetModuleFileNameA(NULL, own, sizeof own);
    puts(own);
    for (int index = 0; index < count; index++)
        puts(arguments[index]);
    if (count > 1 && !strcmp(arguments[1], "crash"))
        *(volatile int *)0 = 0;
    return count > 1 ? atoi(arguments[1]) : 0;
}
"""
CONFIG = """\
get_filename_component(_IMPORT_PREFIX "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
add_library(roc::rocblas SHARED IMPORTED)
set_target_properties(roc::rocblas PROPERTIES
  IMPORTED_IMPLIB "${_IMPORT_PREFIX}/lib/rocblas.lib"
  IMPORTED_LOCATION "${_IMPORT_PREFIX}/bin/rocblas.dll"
)
"""


@pytest.fixture(scope="module")
def sdk_with_tools(windows_trees, tmp_path_factory):
    sdk = shutil.copytree(windows_trees / "hip-sdk", tmp_path_factory.mktemp("tools") / "sdk")
    source = sdk.parent / "driver.c"
    source.write_text(DRIVER)
    compile_binary(sdk / "lib/llvm/bin/clang.exe", source)
    (sdk / "lib/llvm/bin/amdclang++.exe").symlink_to("clang.exe")
    (sdk / "bin/hipcc.exe").symlink_to("../lib/llvm/bin/clang.exe")
    (sdk / "llvm").symlink_to("lib/llvm")
    write_files(sdk / "lib/cmake/rocblas", {"rocblas-config.cmake": CONFIG.encode()})
    return sdk


@pytest.fixture(scope="module")
def installed(windows, sdk_with_tools):
    arguments = [sdk_with_tools, "--family", "gfx110X-dgpu"]
    return windows.pack_and_install(sdk_with_tools.parent, *arguments, extras="libraries,devel")


def test_a_link_to_a_program_becomes_the_windows_launcher(windows, installed):
    launcher = installed.site / CORE / "bin/hipcc.exe"
    done = windows.run(launcher, "7", 'two "words"', "", "back\\", check=False)
    program = installed.site / CORE / "lib/llvm/bin/clang.exe"
    expected = [windows_path(program), windows_path(launcher), "7", 'two "words"', "", "back\\"]
    assert (done.returncode, done.stdout.splitlines()) == (7, expected)


def test_a_command_that_no_entry_point_may_name(installed):
    dist = installed.root.with_name("dist")
    assert b"amdclang++" not in wheels.member(wheels.find(dist, "core"), "entry_points.txt")
    findings = check(dist).succeeded().json["findings"]
    assert not [finding for finding in findings if "amdclang++" in json.dumps(finding)]


def test_a_launcher_whose_program_is_gone_is_reported(installed, tmp_path):
    environment = installed.copy(tmp_path / "venv")
    (environment.site / CORE / "lib/llvm/bin/clang.exe").unlink()
    causes = [finding["cause"] for finding in check(environment.root).findings("missing-file")]
    assert "it stands for a link to ../lib/llvm/bin/clang.exe, which is not there" in causes


def test_the_devel_root_is_expanded_once_and_undone_by_pip(windows, installed, tmp_path):
    environment = installed.copy(tmp_path / "venv")
    command = [environment.python, "-m", "rocm_sdk", "path", "--root"]
    with ThreadPoolExecutor() as pool:
        printed = set(pool.map(lambda _: windows.run(*command).stdout.strip(), range(2)))
    root = environment.site / DEVEL
    assert printed == {windows_path(root)}
    assert not [path for path in root.rglob("*") if path.is_symlink()]
    assert (root / "bin/rocblas.dll").samefile(environment.site / LIBRARIES / "bin/rocblas.dll")
    for path in (
        "bin/amdhip64_6.dll",
        "bin/rocblas/library/TensileLibrary_lazy_gfx1100.dat",
        "lib/cmake/rocblas/rocblas-config.cmake",
        "lib/rocblas.lib",
        "llvm/bin/clang.exe",
    ):
        assert (root / path).is_file()
    # The stand-in hipcc has no device libraries.
    warnings = check(environment.root).succeeded().findings(severity="warning")
    assert [finding["code"] for finding in warnings] == ["no-compiler"]

    environment.pip("uninstall", "--yes", "rocm-sdk-devel")
    assert not [path for path in root.rglob("*") if path.is_file()]
    assert (environment.site / LIBRARIES / "bin/rocblas.dll").is_file()


def test_an_expansion_waits_for_whoever_holds_the_lock(installed, tmp_path):
    code = """if True:
        import msvcrt, threading, time
        from rocm_sdk import _devel
        devel = _devel.Devel()
        with devel.lock.open("r+b") as lock:
            msvcrt.locking(lock.fileno(), msvcrt.LK_LOCK, 1)
            (other := threading.Thread(target=_devel.get_devel_root)).start()
            time.sleep(2)
            print(other.is_alive(), devel.is_current())
        other.join()
        print(devel.is_current())
    """
    assert installed.copy(tmp_path / "venv").evaluate(code).split() == ["True", "False", "True"]


def test_console_scripts_run_from_the_devel_root(windows, installed, tmp_path):
    dist = installed.root.with_name("dist")
    installed = windows.install(tmp_path / "venv", "--find-links", dist, "rocm[libraries,devel]")
    assert installed.script("hipInfo").stdout.split() == ["gcnArchName:", "gfx1100"]
    assert not (installed.site / DEVEL).exists()
    done = installed.script("amdclang++", "3", "a b", check=False)
    own, called, *arguments = done.stdout.splitlines()
    assert own == windows_path(installed.site / DEVEL / "lib/llvm/bin/clang.exe")
    assert (called.split("\\")[-1], arguments) == ("amdclang++.exe", ["3", "a b"])
    assert done.returncode == 3

    # An exit status has 32 bits only as another Windows program sees it.
    code = "import subprocess, sys; print(hex(subprocess.call(sys.argv[1:])))"
    status = installed.evaluate(code, installed.root / "Scripts/hipcc.exe", "crash")
    assert status.split()[-1] == "0xc0000005"

    report = json.loads(installed.script("rocm-sdk", "test", "--json").stdout)
    assert "3 of 3 tools start" in report["stages"][3]["summary"]


@pytest.mark.scheduled
def test_device_wheels(windows, windows_trees, tmp_path):
    arguments = [windows_trees / "artifacts", "--split", "device"]
    environment = windows.pack_and_install(tmp_path, *arguments, extras="libraries,device-gfx1101")
    assert environment.test(SAMPLE_GPUS="gfx1101").succeeded().computed("hipBLASLt")
    assert "-gfx1100]" in environment.test("--list").first("uncovered-gpu")["remedy"]
