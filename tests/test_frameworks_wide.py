"""Real frameworks' wheels on real ROCm stacks, and on the simulated GPU."""

import signal

import pytest

from support import native, wide
from support.commands import ROOT, build, check, run
from support.environments import Environment
from support.frameworks import add
from support.hip import simulated
from support.inputs import put

pytestmark = pytest.mark.wide

PROGRAMS = ROOT / "tests/sources/frameworks"
OTHER, ABSENT, UNLINKED = "other-rocm", "missing-library", "unlinked-library"
# Debian has no roctracer, and its 7.2 has no RCCL and an SMI with a SONAME of its own.
VERDICTS = {
    "cupy": {"rocm6": {OTHER}, "rocm7": {ABSENT, UNLINKED}},
    "cyllama": {"rocm6": {UNLINKED}, "rocm7": {OTHER}},
    "ftllm": {"rocm6": {UNLINKED}, "rocm7": {OTHER}},
    "jax": {"rocm6": {OTHER}, "rocm7": {UNLINKED}},
    "onnxruntime": {"rocm6": {OTHER}, "rocm7": {OTHER, ABSENT, UNLINKED}},
    "openmm_hip": {"rocm6": {UNLINKED}, "rocm7": {OTHER}},
    "pyg": {"rocm6": {OTHER}, "rocm7": set()},
}


def wheel(name):
    [path] = [p for each in ("frameworks", "companions") for p in wide.fetch(each).glob(f"{name}*")]
    return path


@pytest.fixture(scope="module")
def on_corpus(corpus_dist, tmp_path_factory):
    environment = Environment.on_corpus_glibc(tmp_path_factory.mktemp("corpus")).install(
        corpus_dist
    )
    names = ["cyllama", "ftllm", "openmm_hip", "openmm-", "triton", "numpy"]
    return add(environment, *map(wheel, names))


@pytest.fixture(scope="module")
def on_rocm7(packed_stack, tmp_path_factory):
    stack = wide.Stack.install(
        "rocm7", packed_stack("rocm7") / "dist", tmp_path_factory.mktemp("7")
    )
    add(stack.environment, *map(wheel, ["cupy", "onnxruntime", "jax", "triton", "numpy"]))
    return stack


@pytest.fixture(scope="module")
def stubs(on_rocm7, tmp_path_factory):
    """The two libraries that CuPy and onnxruntime link to and Debian lacks. Neither computes."""
    folder = tmp_path_factory.mktemp("stubs")
    script = put(folder / "versions", "ROCTRACER_4.0 { global: *; };")
    source = "void roctracer_start(void) {} void roctracer_stop(void) {}"
    native.library(folder / "libroctracer64.so.4", source, f"-Wl,--version-script={script}")
    [smi] = on_rocm7.environment.site.glob("_rocm_sdk_core/lib/librocm_smi64.so.*")
    native.library(
        folder / "librocm_smi64.so.1", "int nothing;", f"-Wl,-rpath,{smi.parent}", links=[smi]
    )
    return folder


@pytest.mark.parametrize("stack", ["rocm6", "rocm7"])
def test_each_wheel_gets_its_verdict(packed_stack, stack):
    result = check(*map(wheel, VERDICTS), packed_stack(stack) / "dist")
    faults = result.findings(severity="error") + result.findings(severity="warning")
    faults = [fault for fault in faults if not fault["file"].startswith("_rocm")]
    found = {
        name: {f["code"] for f in faults if f["cause"].lower().replace("-", "_").startswith(name)}
        for name in VERDICTS
    }
    assert found == {name: verdicts[stack] for name, verdicts in VERDICTS.items()}
    assert len(faults) == sum(map(len, found.values()))


def test_a_wheel_alone_is_judged_by_its_gpu_code():
    finding = check(wheel("cyllama"), "--family", "gfx120X-all").only("missing-device-code")
    assert finding["cause"].endswith("only for gfx1100, gfx90a, gfx942")


def test_a_link_makes_three_wheels_find_rocm_6(on_corpus):
    def verdict():
        return run(on_corpus.root / "bin/rocm-sdk", "test", "--no-gpu").stdout.splitlines()[-1]

    platforms = """from openmm import Platform as P
print([P.getPlatform(index).getName() for index in range(P.getNumPlatforms())])"""
    assert verdict().endswith("Will not work: OpenMM-HIP-6, cyllama-rocm, ftllm-rocm.")
    assert "-cpu.so" in on_corpus.evaluate("import ftllm.llm")
    assert "HIP" not in on_corpus.evaluate(platforms)

    run(on_corpus.root / "bin/rocm-sdk", "link")
    assert "Will not work" not in verdict()
    on_corpus.evaluate("import cyllama")
    assert on_corpus.evaluate("import ftllm.llm").endswith("Load libfastllm_tools.so")
    assert "'HIP'" in on_corpus.evaluate(platforms)


def test_a_link_makes_jaxs_plugin_resolve_under_a_family_that_it_does_not_know(on_rocm7):
    program = """import ctypes, jax_rocm7_plugin, pathlib
print(len([ctypes.CDLL(path) for path in pathlib.Path(*jax_rocm7_plugin.__path__).glob("*.so")]))"""
    command = [on_rocm7.environment.python, "-c", program]
    assert "cannot open shared object" in on_rocm7.run(*command, check=False).stderr
    on_rocm7.script("rocm-sdk", "link")
    assert int(on_rocm7.run(*command).stdout) > 5


def test_triton_imports_beside_an_llvm_that_lies_where_amd_has_it(corpus, tmp_path):
    third_party = corpus / "third-party"
    [llvm] = {path.resolve() for path in third_party.rglob("libLLVM.so*")}
    for folder, path in {
        "lib/llvm/lib": llvm,
        "lib": corpus / "prefix/lib/libamd_comgr.so.3",
    }.items():
        put(tmp_path / "sdk" / folder / path.name, path.read_bytes())
    flags = ["--family", "gfx1100", "--search-path", third_party, "--compression", "none"]
    build(tmp_path / "sdk", *flags, out=tmp_path / "dist").succeeded()
    environment = Environment.on_corpus_glibc(tmp_path / "venv").install(tmp_path / "dist", "rocm")
    add(environment, wheel("triton"))

    by_hand = "ctypes.CDLL(rocm_sdk.find_libraries('amd_comgr')[0], ctypes.RTLD_GLOBAL)"
    for preload, code in {
        by_hand: -signal.SIGSEGV,
        "rocm_sdk.preload_libraries('amd_comgr')": 0,
    }.items():
        program = f"import ctypes, rocm_sdk; {preload}; import triton"
        assert run(environment.python, "-c", program, check=False).returncode == code


@pytest.mark.parametrize("program", ["ggml_product.py", "triton_kernel.py"])
def test_a_framework_computes_on_the_corpus(on_corpus, program, tmp_path):
    command = [on_corpus.python, PROGRAMS / program]
    result = simulated(on_corpus, *command, env={"HOME": str(tmp_path)}).succeeded()
    assert result.stdout.endswith("right\n")


@pytest.mark.parametrize("program", ["onnx_matmul.py", "cupy_product.py", "triton_kernel.py"])
def test_a_framework_computes_on_rocm7(on_rocm7, stubs, program, tmp_path):
    command = [
        "run",
        "--simulate",
        "gfx1100",
        "--",
        on_rocm7.environment.python,
        PROGRAMS / program,
    ]
    env = {"LD_LIBRARY_PATH": str(stubs), "HOME": str(tmp_path)}
    assert on_rocm7.script("rocm-sdk", *command, env=env).stdout.endswith("right\n")
