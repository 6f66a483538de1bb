"""The `rocm_sdk` package and the `rocm-sdk` command, as PyTorch and its users call them."""

import ast

import pytest

from support import native
from support.commands import CORE, LIBRARIES, run
from support.environments import Environment
from support.inputs import put

PRELUDE = """
import ctypes, re, sys, warnings, rocm_sdk
from rocm_sdk import *

def is_global(symbol):
    return hasattr(ctypes.CDLL(None), symbol)

def outcome(function, *arguments, **options):
    warnings.simplefilter("error")
    try:
        return function(*arguments, **options)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
"""


def value_of(environment, expression, **variables):
    program = f"{PRELUDE}\nprint(repr({expression}))"
    return ast.literal_eval(environment.evaluate(program, env=variables))


def test_importing_is_silent_and_brings_in_almost_nothing(sample_environment):
    program = """
import os, sys
before = set(sys.modules)
import rocm_sdk
print(rocm_sdk.__version__, *sorted(set(sys.modules) - before))
"""
    imported = "__future__ rocm_sdk rocm_sdk._dist_info rocm_sdk._release"
    assert sample_environment.evaluate(program) == f"6.4.0 {imported}"


def test_libraries_are_found_in_order_and_optional_ones_passed_over(sample_environment):
    found = "[str(path) for path in find_libraries('rocblas', 'rocdxg', 'amdhip64')]"
    assert value_of(sample_environment, found) == [
        str(sample_environment.site / LIBRARIES / "lib/librocblas.so.4"),
        str(sample_environment.site / CORE / "lib/libamdhip64.so.6"),
    ]


def test_each_way_of_not_finding_a_library_has_its_exception(environment):
    def failure(name):
        return value_of(environment, f"outcome(find_libraries, {name!r})")

    assert failure("hiptensor").startswith("ModuleNotFoundError: Unknown")
    assert failure("hipfft").startswith("FileNotFoundError")
    (environment.site / LIBRARIES / "lib/libMIOpen.so.1").unlink()
    assert "libMIOpen.so.1 is gone" in failure("miopen")
    put(next(environment.site.glob(f"{CORE}/.rocwheel/*")), "{")
    assert failure("amdhip64").startswith("OSError: Cannot read")
    environment.pip("uninstall", "rocm-sdk-libraries-gfx110x-dgpu", installer="uv")
    (environment.site / LIBRARIES).mkdir(exist_ok=True)
    assert failure("rocblas").startswith("ModuleNotFoundError")
    assert '--index-url INDEX "rocm[libraries]==6.4.0"' in failure("rocblas")


@pytest.mark.parametrize("module", ["native", "absent", "unloadable", "free-threaded"])
def test_the_manifests_order_is_enough_with_or_without_the_module(environment, sample_sdk, module):
    # With no RPATHs, nothing but the order can satisfy their dependencies.
    for path in environment.site.glob("_rocm_sdk_*/lib/lib*"):
        put(path, (sample_sdk / "lib" / path.name).read_bytes())
    file = environment.site / CORE / "_native.abi3.so"
    if module == "absent":
        file.unlink()
    elif module == "unloadable":
        put(file, "for another machine")
    pretence = "setattr(sys, 'version', 'free-threading')" if module == "free-threaded" else "None"
    steps = f"""(
        {pretence},
        preload_libraries('miopen', rtld_global=False),
        is_global('miopenCreate'),
        preload_libraries('rocblas', 'rocblas'),
        is_global('rocblas_sgemm'),
        '{CORE}._native' in sys.modules,
    )"""
    expected = (None, None, False, None, True, module == "native")
    assert value_of(environment, steps) == expected


def test_a_library_that_does_not_load_is_an_oserror_that_says_why(environment, tmp_path):
    gone = native.library(tmp_path / "libgone.so.1")
    native.library(environment.site / CORE / "lib/libhsa-runtime64.so.1", links=[gone])
    failure = value_of(environment, "outcome(preload_libraries, 'rocblas')")
    assert failure.startswith("OSError: libgone.so.1: cannot open")


def test_the_variable_adds_to_what_is_preloaded(sample_environment):
    def loaded(options, names):
        steps = f"(outcome(initialize_process, {options}), is_global('miopenCreate'))"
        return value_of(sample_environment, steps, ROCM_SDK_PRELOAD_LIBRARIES=names)

    assert loaded("preload_shortnames=['miopen'], from_the_future=1", "") == (None, True)
    assert loaded("", " hiprtc;; miopen ,") == (None, True)
    assert loaded("env_override=False", "miopen") == (None, False)
    failure, _ = loaded("", "nonsense")
    assert failure.startswith("RuntimeError")
    assert "ROCM_SDK_PRELOAD_LIBRARIES" in failure


@pytest.mark.parametrize("verbose", ["0", "1"])
def test_preloading_speaks_only_if_asked(sample_environment, verbose):
    program = "import rocm_sdk; rocm_sdk.initialize_process(preload_shortnames=['rocblas'])"
    process = run(sample_environment.python, "-c", program, env={"ROCM_SDK_VERBOSE": verbose})
    assert (process.stdout, process.stderr.count("librocblas")) == ("", int(verbose))


@pytest.mark.parametrize(
    ("wanted", "shown"),
    [
        ("'6.4.0'", None),
        ("'6.*'", None),
        ("re.compile('6[.]4')", None),
        ("'6.4'", "6.4"),
        ("'6.4.?'", "6.4.?"),
        ("re.compile('7.*')", "7.*"),
    ],
)
def test_version_checks(sample_environment, wanted, shown):
    call = f"outcome(initialize_process, check_version={wanted}, fail_on_version_mismatch=fail)"
    message = (
        f"The program was compiled against a ROCm version matching '{shown}' but the installed "
        "ROCm version in this Python environment is 6.4.0."
    )
    expected = [shown and f"{kind}: {message}" for kind in ("UserWarning", "RuntimeError")]
    assert value_of(sample_environment, f"[{call} for fail in (False, True)]") == expected


def test_dist_info_leads_other_projects_to_the_files(sample_environment):
    program = """
import pathlib, rocm_sdk
info = rocm_sdk._dist_info
family, entry = info.determine_target_family(), info.ALL_LIBRARIES["rocblas"]
root = pathlib.Path(entry.package.get_py_package(family).origin).parent
files = list((root / entry.posix_relpath).glob(entry.so_pattern))
assert files == rocm_sdk.find_libraries("rocblas")
assert info.AVAILABLE_TARGET_FAMILIES == [family] == [info.DEFAULT_TARGET_FAMILY]
print(entry.package.get_dist_package_name(family), entry.package.pure_py_package_name)
print(*[name for name, package in info.ALL_PACKAGES.items() if package.has_py_package(family)])
"""
    assert sample_environment.evaluate(program).splitlines() == [
        "rocm-sdk-libraries-gfx110X-dgpu rocm_sdk_libraries",
        "core libraries",
    ]


def test_among_installed_families_the_variable_and_then_the_gpu_choose(two_family_dist, tmp_path):
    environment = Environment.create(tmp_path)
    environment.install(two_family_dist, "rocm[libraries-all]", installer="uv")

    def chosen(gpus, variable):
        detect = "setattr(__import__('rocm_sdk._families')._families, 'detected', lambda **_: gpus)"
        steps = f"(gpus := {gpus}, {detect}, find_libraries('rocblas')[0].parts[-3])[-1]"
        return value_of(environment, steps, ROCM_SDK_TARGET_FAMILY=variable)

    assert chosen(["gfx1036", "gfx90a"], "") == "_rocm_sdk_libraries_gfx90a"
    assert chosen(["gfx90a"], "GFX110x-dgpu") == chosen(["gfx90a"], "gfx1101") == LIBRARIES
    assert chosen(["gfx1100"], "gfx94X-dcgpu") == LIBRARIES
    determine = "outcome(_dist_info.determine_target_family)"
    assert "ValueError" in value_of(environment, determine, ROCM_SDK_TARGET_FAMILY="gfx94X-dcgpu")


def test_devices_are_listed_by_another_process(sample_environment):
    listed = "[(d.index, d.target, d.integrated, d.covered, d.kind) for d in devices()]"
    steps = f"({listed}, 'libamdhip64' in open('/proc/self/maps').read())"
    assert value_of(sample_environment, steps, SAMPLE_GPUS="gfx1036,gfx1100") == (
        [(0, "gfx1036", True, False, "stand-in"), (1, "gfx1100", False, True, "stand-in")],
        False,
    )
    assert value_of(sample_environment, "devices()", SAMPLE_GPUS="") == []
    crashing = {"SAMPLE_FAULTS": "abort:hipGetDeviceCount"}
    assert "SIGABRT" in value_of(sample_environment, "outcome(devices)", **crashing)


def test_self_test_returns_the_report(sample_environment):
    summary = (
        "(bool(r := self_test()), r.first and r.first.code, r.stage('compute').checks[0].name)"
    )
    assert value_of(sample_environment, summary) == (True, None, "f32 NN 33x17x9")
    crashing = {"SAMPLE_FAULTS": "abort:rocblas_sgemm"}
    assert value_of(sample_environment, summary, **crashing)[:2] == (False, "crash")
    assert value_of(sample_environment, "self_test(gpu=False).passed", **crashing)
    assert "no device 5" in value_of(sample_environment, "outcome(self_test, device=5)")


def test_the_command(environment):
    command = environment.root / "bin/rocm-sdk"
    assert run(command, "version").stdout == "6.4.0\n"
    targets = run(environment.python, "-m", "rocm_sdk", "targets", cwd=environment.root).stdout
    assert targets == "gfx1100;gfx1101;gfx1102\n"
    assert "Usage: rocm-sdk test" in run(command, "test", "--help").stdout
    (environment.site / CORE / "_native.abi3.so").unlink()
    for arguments in ([], ["version", "--full"], ["test"]):
        process = run(command, *arguments, check=False)
        assert (process.returncode, "error: " in process.stderr) == (2, True)
