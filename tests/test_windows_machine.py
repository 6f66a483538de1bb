"""What depends on System32 and the registry, which these tests change. They are for Wine alone."""

import shutil

import pytest

from support.commands import CORE
from support.windows import windows_path

pytestmark = pytest.mark.wine

CARD = r"HKLM\SYSTEM\CurrentControlSet\Enum\PCI\VEN_1002&DEV_744C&SUBSYS_0E3B1002&REV_C8"
DISPLAY_CLASS = "{4d36e968-e325-11ce-bfc1-08002be10318}"


@pytest.fixture
def driver(windows, windows_trees):
    """The files that the display driver puts in System32: HIP 6.1, older than the SDK's."""
    system32 = windows.root / "wine/drive_c/windows/system32"
    files = [shutil.copy(file, system32) for file in (windows_trees / "driver").iterdir()]
    yield files
    for file in files:
        (system32 / file).unlink(missing_ok=True)


def test_the_drivers_hip_does_not_win_over_the_wheels(hip_sdk_environment, driver):
    result = hip_sdk_environment.test().succeeded()
    assert result.json["hip_version"] == "6.2.41512"
    assert result.findings("shadowed-library") == []
    code = """if True:
        import _winapi, ctypes, rocm_sdk, sys
        if sys.argv[1:]:
            rocm_sdk.initialize_process(preload_shortnames=sys.argv[1:])
        print(_winapi.GetModuleFileName(ctypes.CDLL("amdhip64_6.dll")._handle))
    """
    assert hip_sdk_environment.evaluate(code).lower() == r"c:\windows\system32\amdhip64_6.dll"
    ours = hip_sdk_environment.site / CORE / "bin/amdhip64_6.dll"
    assert hip_sdk_environment.evaluate(code, "rocblas") == windows_path(ours)


def test_wheels_that_rely_on_the_driver(windows, trees, tmp_path, driver):
    for name in ("amdhip64_6.dll", "amd_comgr_2.dll", "hipInfo.exe"):
        (trees / "hip-sdk/bin" / name).unlink()
    arguments = [trees / "hip-sdk", "--family", "gfx110X-dgpu", "--layout", "windows-driver"]
    environment = windows.pack_and_install(tmp_path, *arguments)
    result = environment.test().succeeded()
    assert result.computed("rocBLAS")
    [runtime] = [check for check in result.stage("gpus")["checks"] if check["name"] == "HIP"]
    expected = r"6.1.40252 from the display driver, c:\windows\system32\amdhip64_6.dll"
    assert runtime["detail"].lower() == expected
    environment.evaluate("import rocm_sdk; rocm_sdk.preload_libraries('amdhip64', 'rocblas')")

    (windows.root / "wine/drive_c/windows/system32/amdhip64_6.dll").unlink()
    first = environment.test().first("cannot-load")
    assert first["cause"].startswith("amdhip64_6.dll: rocblas.dll needs it, but it cannot be found")
    assert "display driver" in first["remedy"]


def test_the_selector_asks_the_driver_for_the_gpus(hip_sdk_environment, driver):
    code = "from rocm_sdk import _families; print(_families.detected())"
    found = hip_sdk_environment.evaluate(code, SAMPLE_GPUS="gfx1151,gfx90a:xnack-")
    assert found == "['gfx1151', 'gfx90a']"


def test_why_hip_sees_no_gpu(windows, hip_sdk_environment):
    def why(code, **variables):
        return hip_sdk_environment.test("--list", **{"SAMPLE_GPUS": ",", **variables}).first(code)

    def write(name, value):
        windows.run("reg", "add", rf"{CARD}\1", "/v", name, "/d", value, "/f")

    try:
        write("ClassGUID", DISPLAY_CLASS)
        write("Service", "BasicDisplay")
        assert why("no-gpu")["cause"] == "no AMD GPU is present"
        windows.run("reg", "add", rf"{CARD}\1\Control", "/f")
        assert why("no-driver")["file"] == "PCI VEN_1002&DEV_744C"
        write("Service", "amdwddmg")
        assert "HIP does not take it" in why("no-gpu")["cause"]
        assert why("hidden-gpu", SAMPLE_GPUS="gfx1100", HIP_VISIBLE_DEVICES="3")
    finally:
        windows.run("reg", "delete", CARD, "/f")


@pytest.mark.scheduled
def test_real_kernel_databases(windows, trees, corpus, tmp_path):
    """Debian's own databases for gfx1100, beside stand-in DLLs that look for their files."""
    stage = trees / "artifacts/blas_lib_gfx110X-dgpu/build/stage"
    for library in ("rocblas", "hipblaslt"):
        shutil.rmtree(stage / "bin" / library)
        [source] = (corpus / "prefix/lib" / library).glob("**/library")
        (stage / "lib" / library / "library").mkdir(parents=True)
        for file in source.iterdir():
            if "gfx" not in file.name or "gfx1100" in file.name:
                shutil.copy(file, stage / "lib" / library / "library")
    flags = ["--family", "gfx1100", "--compression", "none"]
    environment = windows.pack_and_install(tmp_path, trees / "artifacts", *flags)
    result = environment.test().succeeded()
    assert result.computed("rocBLAS")
    assert result.computed("hipBLASLt")
