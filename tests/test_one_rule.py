"""Rules that two parts of rocwheel depend on: both must reach the same answer."""

import json
import shutil
from pathlib import Path

import pytest

from support import native, wheels
from support.commands import CORE, LIBRARIES, build, check, run
from support.environments import Environment
from support.inputs import put
from support.smoke import installed

MI210 = "_rocm_sdk_libraries_gfx90a"
LOADED_FAMILY = """
import pathlib, sys, rocm_sdk, rocm_sdk._families
rocm_sdk._families.ROOT = pathlib.Path(sys.argv[1])
print(rocm_sdk.find_libraries("rocblas")[0].parts[-3])
"""
MASKS = [
    ({}, LIBRARIES),
    ({"HIP_VISIBLE_DEVICES": "1"}, MI210),
    ({"CUDA_VISIBLE_DEVICES": "", "HIP_VISIBLE_DEVICES": "1,0"}, MI210),
    ({"CUDA_VISIBLE_DEVICES": "1", "HIP_VISIBLE_DEVICES": "0"}, LIBRARIES),
    ({"ROCR_VISIBLE_DEVICES": "1"}, MI210),
    ({"ROCR_VISIBLE_DEVICES": "1,0", "HIP_VISIBLE_DEVICES": "1"}, LIBRARIES),
    ({"HSA_OVERRIDE_GFX_VERSION": "9.0.10"}, MI210),
]


@pytest.fixture(scope="module")
def both_families(two_family_dist, tmp_path_factory):
    environment = Environment.create(tmp_path_factory.mktemp("both"))
    return environment.install(two_family_dist, "rocm[libraries-all]", installer="uv")


@pytest.mark.parametrize("has_topology", [True, False], ids=["linux", "wsl"])
@pytest.mark.parametrize(("variables", "family"), MASKS)
def test_the_first_visible_gpu_picks_the_family(
    both_families, machine, has_topology, variables, family
):
    if has_topology:
        machine.add_gpu(110000).add_gpu(90010)
    env = {"SAMPLE_GPUS": "gfx1100,gfx90a", **variables}
    loaded = run(both_families.python, "-c", LOADED_FAMILY, machine.root, env=env)
    assert loaded.stdout.strip() == family


def test_a_gpu_that_a_container_was_not_given_does_not_pick_it(both_families, machine):
    machine.add_gpu(110000).add_gpu(90010)
    (machine.root / "dev/dri/renderD128").unlink()
    assert run(both_families.python, "-c", LOADED_FAMILY, machine.root).stdout.strip() == MI210


def test_a_process_keeps_the_family_that_it_chose(both_families, machine):
    machine.add_gpu(110000).add_gpu(90010)
    again = f"{LOADED_FAMILY}import os; os.environ['HIP_VISIBLE_DEVICES'] = '1'{LOADED_FAMILY}"
    assert run(both_families.python, "-c", again, machine.root).stdout.split() == [LIBRARIES] * 2


def test_the_smoke_test_judges_the_family_that_rocm_sdk_loads(two_family_dist, machine, tmp_path):
    environment = Environment.create(tmp_path / "venv")
    environment.install(two_family_dist, "rocm[libraries-all]", installer="uv")
    second = {"SAMPLE_GPUS": "gfx1100,gfx90a", "HIP_VISIBLE_DEVICES": "1"}
    result = machine.test(environment, **second).succeeded()
    assert result.computed("rocBLAS")
    assert not result.findings("uncovered-gpu")

    with (environment.site / "rocm_sdk/_families.py").open("a") as module:
        module.write("detected = lambda **_: ['gfx1100']\n")
    result = machine.test(environment, **second)
    assert "load rocm-sdk-libraries-gfx110X-dgpu," in result.first("uncovered-gpu")["cause"]
    assert not result.computed()


def test_the_smoke_test_fails_where_rocm_sdk_raises(environment, machine):
    result = machine.test(environment, ROCM_SDK_PRELOAD_LIBRARIES="nonsense")
    assert "unset ROCM_SDK_PRELOAD_LIBRARIES" in result.first("cannot-load")["remedy"]
    loader = environment.site / "rocm_sdk/_loader.py"
    put(loader, "raise OSError('broken')")
    first = machine.test(environment, "--no-gpu").first("cannot-load")
    assert first["cause"].startswith("rocm_sdk.initialize_process raised OSError: broken")


def hipblaslt(**changes):
    return lambda manifest: manifest["libraries"]["hipblaslt"].update(changes)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (hipblaslt(path=f"{LIBRARIES}/lib64/libhipblaslt.so.0"), "which is not there"),
        (hipblaslt(path=f"{LIBRARIES}/lib/librocblas.so.4"), "but that library is"),
        (hipblaslt(load_order=[]), "does not end with"),
        (lambda m: m["libraries"]["rocblas"]["load_order"].insert(0, "a/b.so"), "loads a/b.so"),
        (lambda m: m["libraries"].pop("miopen"), "cannot preload miopen"),
        (lambda m: m["tools"].update(bench="a/bench"), "has bench at a/bench"),
    ],
)
def test_the_shipped_manifest_is_checked(dist, machine, tmp_path, damage, cause):
    with wheels.editing(wheels.find(dist, "libraries")) as files:
        [name] = [name for name in files if "/.rocwheel/" in name]
        manifest = json.loads(files[name])
        damage(manifest)
        files[name] = json.dumps(manifest).encode()
    assert cause in check(dist).only("bad-metadata")["cause"]
    environment = Environment.create(tmp_path / "venv").install(dist, installer="uv")
    assert cause in machine.test(environment, "--no-gpu").first("bad-metadata")["cause"]


def test_a_symbol_from_a_sibling_loads_with_and_without_the_module(sdk):
    lib = sdk / "lib"
    taker = native.library(lib / "librocrand.so.1", "int given(); int take() { return given(); }")
    giver = native.library(lib / "librocfft.so.0", "int given() { return 7; }")
    source = "int take(); int use() { return take(); }"
    native.library(lib / "libhipfft.so.0", source, links=[taker, giver])
    environment = installed(sdk, "--allow=missing-symbol")
    program = "import ctypes, rocm_sdk; rocm_sdk.preload_libraries('hipfft')\n"
    program += "print(ctypes.CDLL(None).use())"
    assert environment.evaluate(program) == "7"
    (environment.site / CORE / "_native.abi3.so").unlink()
    assert environment.evaluate(program) == "7"


@pytest.mark.parametrize("flags", [[], ["--keep-all-targets"]])
def test_check_reports_on_a_prefix_what_build_does(sample_sdk, tmp_path, flags):
    flags = ["--family=gfx1100", *flags]
    built = build(sample_sdk, *flags, out=tmp_path).succeeded()
    checked = check(sample_sdk, *flags).succeeded()
    assert bool(checked.findings("thinned")) == (len(flags) == 1)
    assert checked.findings() == [f for f in built.findings() if f["code"] != "missing-preload"]
    for key in ("packages", "coverage"):
        assert checked.json[key] == built.json[key]


def test_the_smoke_test_reads_the_drivers_gpus_as_rocm_sdk_does(sample_environment, machine):
    for version in [110000, 90010, *[90402] * 9, 110501]:
        machine.add_gpu(version)
    machine.write("sys/class/kfd/kfd/topology/nodes/3/properties", "simd_count none\n")
    program = "import pathlib, sys; from rocm_sdk import _families as f\n"
    program += "print(*[node.target for node in f.nodes(pathlib.Path(sys.argv[1]))])"
    seen = run(sample_environment.python, "-c", program, machine.root).stdout.split()
    nodes = machine.test(sample_environment, "--list").json["machine"]["nodes"]
    assert [node["target"] for node in nodes] == seen
    assert seen == ["gfx1100", "gfx90a", *["gfx942"] * 8, "gfx1151"]


def test_check_takes_a_folder_for_what_build_does(sdk, tmp_path):
    def packages():
        built = build(sdk, "--family", "gfx1100", "--dry-run", out=tmp_path).succeeded()
        names = [
            {each["name"] for each in result.json["packages"]}
            for result in (built, check(sdk, "--family", "gfx1100"))
        ]
        assert names[0] <= names[1]
        return names[0]

    put(sdk / "conda-meta/history")
    put(sdk / "lib/python3.11/site-packages/pip/__init__.py")
    assert "rocm-sdk-libraries-gfx1100" in packages()
    shutil.rmtree(sdk / "lib/python3.11")
    wheels.create(sdk, "unrelated", {"unrelated.py": b""})
    assert "rocm-sdk-libraries-gfx1100" in packages()


def test_the_devel_root_and_a_second_build_leave_out_the_same_files(sdk, tmp_path):
    put(sdk / "include/rocblas/rocblas.h")
    build(sdk, "--family", "gfx1100", out=tmp_path / "dist").succeeded()
    environment = Environment.create(tmp_path / "venv")
    environment.install(tmp_path / "dist", "rocm[devel]", installer="uv")
    root = Path(run(environment.root / "bin/rocm-sdk", "path", "--root").stdout.strip())
    core = {path.name for path in (environment.site / CORE).iterdir()}
    assert {name for name in core if not (root / name).exists()} >= {
        "_native.abi3.so",
        "librocwheel_simulator.so",
    }
    assert not list(root.glob(".rocwheel/*.json"))
    assert (
        not build(tmp_path / "dist", out=tmp_path / "again").succeeded().findings("unclaimed-file")
    )
