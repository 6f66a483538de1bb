"""The real rocBLAS and hipBLASLt on the simulated GPU."""

import random
import re
import signal
import struct
import time
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from support.commands import CORE, LIBRARIES, Result, check, rocwheel, run
from support.environments import Environment, replaced
from support.hip import session

pytestmark = pytest.mark.corpus

SGEMM = "rocBLAS f32 NN 33x17x9"
DGEMM = "rocBLAS f64 NN 33x17x9"
MATMUL = "hipBLASLt f32 NN 33x17x9"
# These only compare the files with RECORD, so they would fire on any damage at all.
BOOKKEEPING = {"missing-file", "bad-record"}


def rocm_sdk_test(environment, target, *flags):
    command = [environment.root / "bin/rocm-sdk", "test", "--simulate", target, *flags]
    process = run(*command, check=False)
    return Result(process.returncode, process.stdout, process.stderr)


def simulate(environment, target="gfx1100"):
    return rocm_sdk_test(environment, target, "--json")


def stage(result, name):
    return next(stage for stage in result.json["stages"] if stage["name"] == name)


def blas(checks):
    own = [check for check in checks if check["library"] in ("rocBLAS", "hipBLASLt")]
    return {f"{check['library']} {check['name']}": check for check in own}


def results(result):
    return blas(stage(result, "compute")["checks"])


def static_errors(result):
    findings = stage(result, "install")["findings"]
    return {finding["code"] for finding in findings if finding["severity"] == "error"} - BOOKKEEPING


def removed(paths):
    contents = dict.fromkeys(paths)
    assert contents
    return contents


def truncated(path):
    return {path: path.read_bytes()[: path.stat().st_size // 2]}


class Files:
    """The installed kernel databases, and the files in them that a sound run launches from."""

    def __init__(self, environment):
        self.site = environment.site
        self.sound = results(simulate(environment).succeeded())
        self.rocblas = self.code_object(SGEMM).parent
        self.hipblaslt = self.code_object(MATMUL).parent

    def launch(self, name):
        return self.sound[name]["simulated"]["launches"][-1]

    def code_object(self, name):
        return self.site / self.launch(name)["code_object"]

    def solutions(self, name):
        path = self.code_object(name)
        return path.with_name(re.sub(r"(_gfx\w+\.hsaco|\.co)$", ".dat", path.name))


@pytest.fixture(scope="module")
def files(corpus_environment):
    return Files(corpus_environment)


def in_ci(values, *chosen):
    """Parameters, of which all but the chosen are left to the scheduled run."""
    marks = {True: (), False: pytest.mark.scheduled}
    return [pytest.param(value, marks=marks[value in chosen]) for value in values]


@pytest.mark.parametrize("target", in_ci(["gfx1100", "gfx1101", "gfx1102"], "gfx1101"))
def test_gfx11_kernels_compute_right_answers(corpus_environment, target):
    result = simulate(corpus_environment, target).succeeded()
    checks = results(result)
    kinds = {" ".join(name.split()[:2]) for name in checks}
    assert kinds >= {f"rocBLAS {kind}" for kind in ("f32", "f64", "f16", "bf16", "saxpy")}
    assert kinds >= {"hipBLASLt f32", "hipBLASLt f16", "hipBLASLt bf16"}
    assert any("batch of 10" in name for name in checks)
    for name, each in checks.items():
        assert re.fullmatch(r"simulated, computed: \d+ results match the CPU's", each["detail"])
        assert (each["simulated"]["level"], each["simulated"]["unmodelled"]) == ("computed", [])
        for launch in each["simulated"]["launches"]:
            assert (corpus_environment.site / launch["code_object"]).is_file()
            assert ("saxpy" if "saxpy" in name else "Cijk") in launch["kernel"]
            assert ("librocblas" if "saxpy" in name else target) in launch["code_object"]
    everything = stage(result, "compute")["checks"]
    assert {each["ran_on"] for each in everything} == {"simulated"}
    details = {each["library"]: each["detail"] for each in everything}
    assert details["hipBLAS"] == "simulated, computed: 437 results match the CPU's"
    assert details["MIOpen"].startswith("it lacks its compiler, /usr/bin/clang++")
    total = len(everything)
    assert re.fullmatch(
        f"{total - 1} of {total} .*; 1 skipped", stage(result, "compute")["summary"]
    )
    assert "miopen" in result.json["only_loaded"]


@pytest.mark.scheduled
def test_rocblas_can_allocate_in_stream_order(corpus_environment, monkeypatch):
    monkeypatch.setenv("ROCBLAS_STREAM_ORDER_ALLOC", "1")
    checks = results(simulate(corpus_environment).succeeded()).values()
    assert {each["simulated"]["level"] for each in checks} == {"computed"}


@pytest.mark.scheduled
def test_this_machines_kernel_variables_have_no_say(corpus_environment, monkeypatch, tmp_path):
    monkeypatch.setenv("ROCBLAS_TENSILE_LIBPATH", str(tmp_path))
    monkeypatch.setenv("HIPBLASLT_TENSILE_LIBPATH", str(tmp_path))
    checks = results(simulate(corpus_environment))
    assert [checks[name]["simulated"]["level"] for name in (SGEMM, MATMUL)] == ["computed"] * 2


@pytest.mark.scheduled
def test_the_text_of_both_commands_says_simulated(corpus_environment):
    text = rocm_sdk_test(corpus_environment, " GFX1100").succeeded().stdout
    assert re.search(r"rocBLAS +(\d+) passed; simulated: \1 computed\n", text)
    assert "Passed: a simulated GPU computed right answers. No real GPU was used." in text
    other = rocwheel("test", "--simulate", "gfx1100", "--python", corpus_environment.python)
    assert other.succeeded().stdout == text


def test_a_gpu_that_the_wheels_do_not_cover_fails(corpus_environment):
    result = simulate(corpus_environment, "gfx90a")
    assert (result.code, result.json["first"]["code"]) == (1, "uncovered-gpu")


@pytest.mark.scheduled
def test_check_computes_on_every_target_that_the_wheels_claim(corpus_prefix_dist, tmp_path):
    python = Environment.on_corpus_glibc(tmp_path / "venv").python
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    flags = ["--simulate", "--python", python]
    result = check(corpus_prefix_dist, *flags, env={"TMPDIR": str(temporary)}).succeeded()
    assert not list(temporary.glob("rocwheel-*"))
    assert not result.findings(severity="unchecked")

    runs = {each["target"]: each for each in result.json["simulated"]}
    assert sorted(runs) == ["gfx1010", "gfx1030", "gfx900", "gfx906", "gfx908", "gfx90a"]
    for target, each in runs.items():
        checks = blas(each["checks"])
        if target not in ("gfx908", "gfx90a"):
            assert checks.pop("hipBLASLt all")["detail"] == f"it does not support {target}"
        assert each["outcome"] == "passed"
        assert len(checks) >= 12
        assert {each["simulated"]["level"] for each in checks.values()} == {"computed"}
        assert target in checks[SGEMM]["simulated"]["launches"][0]["code_object"]


DAMAGE = {
    "no rocblas/library": (
        lambda f: removed([f.rocblas]),
        (SGEMM, "unreadable-kernels", r"SIGABRT.*rocBLAS error: Cannot read .*TensileLibrary\.dat"),
    ),
    "no rocBLAS files for the GPU": (
        lambda f: removed(f.rocblas.glob("*gfx1100*")),
        (SGEMM, "unreadable-kernels", r"Cannot read .*TensileLibrary\.dat.*gfx1100"),
    ),
    "truncated index": (
        lambda f: truncated(f.rocblas / "TensileLibrary_lazy_gfx1100.dat"),
        (SGEMM, "unreadable-kernels", "SIGABRT"),
    ),
    "no solutions for a type": (
        lambda f: removed([f.solutions(SGEMM)]),
        (SGEMM, "crash", "rocblas_sgemm crashed with SIGSEGV"),
    ),
    "no fallback solutions": (
        lambda f: removed(f.rocblas.glob("*_fallback.dat")),
        (DGEMM, "crash", "rocblas_dgemm crashed with SIGSEGV"),
    ),
    "no rocBLAS code object": (
        lambda f: removed([f.code_object(SGEMM)]),
        (SGEMM, "call-failed", r"gfx1100\.co: \S+ needs it, but it is not there"),
    ),
    "truncated code object": (
        lambda f: truncated(f.code_object(SGEMM)),
        # HIP takes it as a pointer with no length, and reads whatever follows.
        (SGEMM, "crash|call-failed", r"gfx1100\.co: it is truncated"),
    ),
    "another GPU's code object": (
        lambda f: {
            (path := f.code_object(DGEMM)): Path(str(path).replace("1100", "1101")).read_bytes()
        },
        (DGEMM, "call-failed", "its name says gfx1100, but it holds code for gfx1101"),
    ),
    "no hipBLASLt code object": (
        lambda f: removed([f.code_object(MATMUL)]),
        (MATMUL, "call-failed", r"gfx1100\.co: \S+ needs it, but it is not there"),
    ),
    "no hipblaslt/library": (
        lambda f: removed([f.hipblaslt]),
        (MATMUL, "unreadable-kernels", "rocblaslt error: Cannot read"),
    ),
    "no hipBLASLt files for the GPU": (
        lambda f: removed(f.hipblaslt.glob("*gfx1100*")),
        (MATMUL, "unreadable-kernels", "rocblaslt error: Cannot read"),
    ),
}


@pytest.mark.parametrize("case", in_ci(DAMAGE, "no rocblas/library", "no hipBLASLt code object"))
def test_damage_is_caught_and_explained_by_running(corpus_environment, files, case):
    """Only the compute stage is consulted. It runs whatever the static stage has found."""
    damage, (name, code, words) = DAMAGE[case]
    with replaced(damage(files)):
        result = simulate(corpus_environment)
    [finding] = [f for f in stage(result, "compute")["findings"] if f["cause"].startswith(name)]
    assert (result.code, finding["severity"]) == (1, "error")
    assert finding["code"] in code.split("|")
    assert re.search(words, finding["cause"]), finding["cause"]
    assert "simulated GPU" in finding["cause"]
    assert "--force-reinstall" in finding["remedy"]
    assert static_errors(result)


def with_first_fmac_changed(files, name, change):
    """The code object of a check's kernel, with `change` applied to one instruction's word."""
    path, kernel = files.code_object(name), files.launch(name)["kernel"]
    with path.open("rb") as stream:
        elf = ELFFile(stream)
        start = elf.get_section_by_name(".dynsym").get_symbol_by_name(kernel)[0]["st_value"]
        bounds = [f"--start-address={start}", f"--stop-address={start + 16384}"]
        listing = run("llvm-objdump-19", "-d", *bounds, path).stdout
        address, word = re.search(r"v_fmac_f32_e32 .*// (\w+): (\w+)\n", listing).groups()
        [offset] = elf.address_offsets(int(address, 16))
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, offset, change(int(word, 16)))
    return {path: content}


def test_one_changed_instruction_gives_a_wrong_product(corpus_environment, files):
    name, v_mul_f32 = "rocBLAS f32 NT 64x64x64", 0x08 << 25
    damage = with_first_fmac_changed(files, name, lambda word: word & 0x1FFFFFF | v_mul_f32)
    with replaced(damage):
        result = simulate(corpus_environment)
        checked = check(corpus_environment.root, "--simulate", *on_gfx1100(corpus_environment))
    assert (result.code, result.json["first"]["code"]) == (1, "wrong-result")
    assert [key for key, each in results(result).items() if each["outcome"] != "passed"] == [name]
    assert not static_errors(result)
    assert checked.only("wrong-result")["cause"].startswith(f"{name} on simulated GPU")
    assert [each["target"] for each in checked.json["simulated"]] == ["gfx1100"]


@pytest.mark.scheduled
def test_a_kernel_that_never_ends_is_named(corpus_environment, files, tmp_path, monkeypatch):
    name, branch_to_itself = "rocBLAS f32 NT 64x64x64", 0xBFA0FFFF
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with replaced(with_first_fmac_changed(files, name, lambda _: branch_to_itself)):
        result = rocm_sdk_test(corpus_environment, "gfx1100", "--time-limit", "3", "--json")
    assert (result.code, result.json["first"]["code"]) == (1, "hang")
    assert "a kernel had not ended after 3 s: Cijk" in result.json["first"]["cause"]
    assert not list(tmp_path.iterdir())


def test_ctrl_c_leaves_no_process_and_no_file(corpus_environment, tmp_path):
    command = [corpus_environment.root / "bin/rocm-sdk", "test", "--simulate", "gfx1100"]
    with session(*command, env={"TMPDIR": str(tmp_path)}) as process:
        while not list(tmp_path.glob("rocwheel-*/comgr-*")):
            assert process.poll() is None
            time.sleep(0.005)
        process.send_signal(signal.SIGINT)
        assert "Interrupted" in process.stderr.read()
    assert process.returncode == 128 + signal.SIGINT
    assert not list(tmp_path.iterdir())


def on_gfx1100(environment):
    return ["--family", "gfx1100", "--python", environment.python]


@pytest.mark.scheduled
def test_an_unknown_instruction_is_named_and_claims_no_numbers(corpus_environment, files):
    name, unused_opcode = "rocBLAS f32 NT 64x64x64", 0x7E00FE00
    with replaced(with_first_fmac_changed(files, name, lambda _: unused_opcode)):
        result = simulate(corpus_environment).succeeded()
    lowered = results(result)[name]
    assert lowered["simulated"]["level"] == "launched"
    assert re.search("unknown instruction .*7e00fe00", lowered["detail"])
    assert "only launched the rest" in result.json["verdict"]


@pytest.mark.scheduled
def test_whatever_breaks_a_run_is_an_error_of_the_static_check(corpus_environment, files):
    rng = random.Random(5)
    # Few of the files matter to any one run, so most of the sample comes from those that might.
    gemms = [name for name in files.sound if "saxpy" not in name]
    used = {path for name in gemms for path in (files.code_object(name), files.solutions(name))}
    shared = {
        path
        for folder in (files.rocblas, files.hipblaslt)
        for path in folder.iterdir()
        if "Contraction" not in path.name and not re.search("gfx110[12]", path.name)
    }
    host = (files.site / CORE).rglob("*.so.*")
    anything = (path for path in (files.site / LIBRARIES).rglob("*") if path.suffix == ".dat")
    pools = [(used, 8), (shared, 5), (host, 3), (anything, 2)]
    broken = 0
    for path in [path for pool, count in pools for path in rng.sample(sorted(pool), count)]:
        with replaced(rng.choice([truncated, lambda path: removed([path])])(path)):
            result = simulate(corpus_environment)
        if any(stage(result, name)["outcome"] != "passed" for name in ("load", "compute")):
            broken += 1
            assert static_errors(result), path
    assert broken >= 8
