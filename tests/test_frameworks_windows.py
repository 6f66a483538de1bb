"""Frameworks on Windows, under Wine, with stand-ins for them and for the SDK."""

import pytest

from support import dlls, wheels
from support.commands import check
from support.frameworks import fat_binary, preloading

pytestmark = pytest.mark.wine

HIP = {"amdhip64_6.dll": ["hipGetDeviceCount"]}
BLAS = {"rocblas.dll": ["rocblas_create_handle"]}
LOADER = "import ctypes, os\nctypes.CDLL(os.path.join(os.path.dirname(__file__), 'own.dll'))\n"


def package(folder, name, imports, start="", file="own.dll", **options):
    own = dlls.link(folder / name / file, imports=imports, **options).read_bytes()
    files = {f"{name}/__init__.py": (start + LOADER).encode(), f"{name}/{file}": own}
    return wheels.create(folder, name, files, "1.0", "win_amd64")


@pytest.fixture
def dist(hip_sdk_environment):
    return hip_sdk_environment.root.parent / "dist"


@pytest.mark.parametrize(
    ("imports", "code", "words"),
    [
        ({"AMDHIP64_7.DLL": ["hipInit"]}, "other-rocm", "has amdhip64_6.dll"),
        ({"amdhip64_6.dll": ["hipNext"]}, "other-rocm", "needs hipNext"),
        (HIP | {"hipsolver.dll": ["hipsolverCreate"]}, "missing-library", "links to hipsolver.dll"),
    ],
)
def test_its_imports_are_judged(dist, tmp_path, imports, code, words):
    assert words in check(package(tmp_path, "engine", imports), dist).only(code)["cause"]


def test_its_gpu_code_is_judged(tmp_path):
    wheel = package(
        tmp_path, "engine", HIP, source=dlls.section(".hip_fat", fat_binary(["gfx1030"]))
    )
    finding = check(wheel, "--family", "gfx1100").only("missing-device-code")
    assert finding["cause"].endswith("only for gfx1030")


def test_a_linux_sdk_says_nothing_of_it(sample_dist, tmp_path):
    assert check(package(tmp_path, "engine", HIP), sample_dist).only(
        "unchecked-framework", "unchecked"
    )


def test_an_extension_needs_the_exports_of_its_own_torch(dist, tmp_path):
    torch = package(tmp_path, "base", HIP, preloading("amdhip64"), "c10_hip.dll", exports=["g"])
    vision = package(tmp_path, "vision", HIP | {"c10_hip.dll": ["f"]}, exports=["h"])
    assert "own.dll needs f" in check(torch, vision, dist).only("mismatched-part")["cause"]


def test_a_link_makes_its_imports_resolve(windows, hip_sdk_environment, tmp_path):
    environment = hip_sdk_environment.copy(tmp_path / "venv")
    polite = package(tmp_path, "polite", HIP | BLAS, preloading("amdhip64", "rccl"))
    environment.pip("install", "--no-index", package(tmp_path, "engine", HIP | BLAS), polite)

    def python(*arguments):
        return windows.run(environment.python, *arguments, check=False)

    assert environment.test("--no-gpu").json["verdict"].endswith("Will not work: engine.")
    assert "own.dll" in python("-c", "import engine").stderr
    assert python("-c", "import polite").returncode == 0

    assert "Linked engine" in python("-m", "rocm_sdk", "link").stdout
    assert python("-c", "import engine").returncode == 0
    assert not environment.test("--no-gpu").findings("unlinked-library")
    python("-m", "rocm_sdk", "link", "--undo")
    assert python("-c", "import engine").returncode == 1
