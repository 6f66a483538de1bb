"""`rocm-sdk test` and `rocwheel check` on an environment with stand-ins for frameworks."""

import shlex

import pytest

import formats
from support import native
from support.commands import check, run
from support.environments import Environment, replaced
from support.frameworks import GPUS, add, fat_binary, preloading
from support.remedies import UNMASKED, commands, follow
from support.smoke import installed

NEW_SYMBOL = "void _ZN3c103newEv(void); void f(void) { _ZN3c103newEv(); }"
OLD_SYMBOL = NEW_SYMBOL.replace("new", "old")


@pytest.fixture
def verdict(environment, machine):
    """`verdict(code, severity)` is the one finding that both commands give with no GPU."""

    def both(code, severity="error"):
        finding = machine.test(environment, "--no-gpu", **UNMASKED).only(code, severity)
        assert check(environment.root).only(code, severity) == finding
        assert not (environment.root / "torch-was-imported").exists()
        return finding

    return both


def test_a_broken_framework_is_a_warning_that_the_last_line_names(author, environment, machine):
    add(environment, author.framework("newer", ["libamdhip64.so.7"]), author.framework("lost"))
    add(environment, author.framework("sound", start=preloading("rocblas")))
    for flags in [], ["--no-gpu"]:
        result = machine.test(environment, *flags, SAMPLE_GPUS="gfx1036,gfx1100").succeeded()
        works = {each["name"]: each["works"] for each in result.json["frameworks"]}
        assert works == {"lost": False, "newer": False, "sound": True}
        screen = machine.screen(environment, *flags, SAMPLE_GPUS="gfx1036,gfx1100")
        assert screen[-1].startswith("Passed: ")
        assert screen[-1].endswith("Will not work: lost, newer.")


@pytest.mark.parametrize(
    ("version", "requires", "severity", "words"),
    [
        ("2.9.0", [], "error", "not a ROCm build"),
        ("2.9.0+rocm7.0.0", ["rocm[libraries] (==7.0.0)"], "error", "built for rocm==7.0.0"),
        ("2.5.1+rocm6.2", [], "warning", "does not depend on these wheels"),
    ],
)
def test_the_wrong_torch(author, environment, verdict, version, requires, severity, words):
    add(environment, author.torch(version, requires))
    assert words in verdict("torch-mismatch", severity)["cause"]


def test_the_wrong_torch_is_replaced_by_its_remedy(author, environment, verdict, machine, dist):
    add(environment, author.torch("2.9.0"))
    right = author.torch()
    right.rename(dist / right.name)
    follow(verdict("torch-mismatch")["remedy"], dist)
    assert machine.test(environment).succeeded().outcomes()["pytorch"] == "passed"


def test_torch_preloads_a_library_that_the_sdk_lacks(author, environment, verdict, machine):
    add(environment, author.torch(preloads=["amdhip64", "hipsparselt"]))
    finding = verdict("missing-library")
    assert finding["cause"].endswith("hipsparselt, which ROCm 6.4.0 does not have")
    assert machine.test(environment).only("missing-library") == finding


def test_torch_preloads_a_library_whose_lack_was_waived(author, sdk, machine, tmp_path):
    lacking = native.library(tmp_path / "host/libabsent.so.1")
    native.library(sdk / "lib/librccl.so.1", links=[lacking])
    environment = installed(sdk, "--allow=missing-library:librccl.so*")
    add(environment, author.framework(start=preloading("rocblas")))
    assert machine.test(environment, "--no-gpu").succeeded().json["frameworks"][0]["works"]

    add(environment, author.torch(preloads=["amdhip64", "rccl"]))
    assert run(environment.python, "-c", "import torch", check=False).returncode != 0
    result = machine.test(environment, "--no-gpu")
    assert "librccl.so.1, which needs libabsent.so.1" in result.first("missing-library")["cause"]
    assert check(environment.root).code == result.code == 1
    machine.test(environment, "--no-gpu", LD_LIBRARY_PATH=lacking.parent).succeeded()


def test_a_torch_that_will_not_find_the_sdk_fails_until_it_is_linked(author, environment, verdict):
    add(environment, author.torch(preloads=[]))
    run(
        *shlex.split(f"{environment.root}/bin/{commands(verdict('unlinked-library')['remedy'])[0]}")
    )
    check(environment.root).succeeded()


@pytest.mark.parametrize(
    ("code", "content"), [("missing-file", None), ("corrupt-file", b"\x7fELF\2\1")]
)
def test_a_damaged_torch(author, environment, verdict, code, content):
    library = add(environment, author.torch()).site / "torch/lib/libtorch_hip.so"
    with replaced({library: content}):
        assert verdict(code)["file"] == "torch/lib/libtorch_hip.so"


def test_one_that_runs_on_the_machines_own_rocm_is_not_called_broken(author, environment):
    theirs = native.library(author.folder / "opt/rocm/lib/libamdhip64.so.7")
    add(environment, author.framework(needs=[theirs.name], flags=[f"-Wl,-rpath,{theirs.parent}"]))
    result = check(environment.root)
    assert result.only("other-rocm", "note")["cause"].endswith(f"It will use {theirs} instead")
    assert result.json["frameworks"][0]["works"]


def test_what_is_built_on_a_framework_with_its_own_rocm_is_left_to_it(author, environment):
    runtime = (author.sdk / "lib/libamdhip64.so.6").read_bytes()
    files = {"base/libamdhip64.so": runtime, "base/libown.so": author.library()}
    addon = {
        "addon/__init__.py": "",
        "addon/libaddon.so": author.library(["librocblas.so.4"], name="addon"),
    }
    add(environment, author.wheel("base", files), author.wheel("addon", addon, requires=["base"]))
    assert [each["works"] for each in check(environment.root).json["frameworks"]] == [True, True]
    assert "Nothing is linked" in run(environment.root / "bin/rocm-sdk", "link").stdout


def test_one_that_has_no_binary_is_known_by_its_preloads(author, environment, verdict):
    add(environment, author.wheel("pure", {"pure/__init__.py": preloading("hipsparselt")}))
    assert verdict("missing-library", "warning")["file"] == "pure/__init__.py"


def test_torch_has_no_code_for_the_gpu_that_is_present(author, environment, machine):
    add(environment, author.torch(gpus=["gfx1030", "gfx1101", "gfx90a"]))
    machine.test(environment, "--no-gpu").succeeded()
    machine.test(environment, SAMPLE_GPUS="gfx1036,gfx1101").succeeded()
    machine.add_gpu(110000)
    for flags in [], ["--no-gpu"]:
        cause = machine.test(environment, *flags).first("missing-device-code")["cause"]
        assert cause.endswith("no code for gfx1100, only for gfx1030, gfx1101, gfx90a")
    machine.test(environment, "--no-gpu", HSA_OVERRIDE_GFX_VERSION="11.0.1").succeeded()


def test_torch_without_its_wheel_of_kernels_for_the_gpu(author, environment, machine, dist):
    kernels = [f"amd-torch-device-{name}" for name in ("gfx110x", "gfx1100")]
    requires = [f"{name}==2.9.0; extra == 'device-gfx1100'" for name in kernels]
    torch = author.torch(requires=["rocm[libraries]==6.4.0", *requires])
    add(environment, torch)
    finding = machine.test(environment).only("torch-mismatch")
    assert kernels[0] in finding["cause"]
    for wheel in [torch, *(author.wheel(name, {}, "2.9.0") for name in kernels)]:
        wheel.rename(dist / wheel.name)
    follow(finding["remedy"], dist)
    machine.test(environment).succeeded()


def test_code_that_is_split_off_counts_where_its_archive_is(author, environment, machine):
    reference = formats.kpack_reference("own", [".kpack/own_@GFXARCH@.kpack"])
    links = [author.sdk / "lib/libamdhip64.so.6"]
    own = native.with_sections(
        author.folder / "own.so", {".rocm_kpack_ref": reference}, links=links
    )
    files = {"engine/__init__.py": preloading("amdhip64"), "engine/libown.so": own.read_bytes()}
    author.wheel("engine-gfx1101", {"engine/.kpack/own_gfx1101.kpack": "code"})
    engine = author.wheel("engine", files, requires=["engine-gfx1101; extra == 'device-gfx1101'"])
    result = machine.test(add(environment, engine), SAMPLE_GPUS="gfx1101")
    follow(result.only("missing-device-code", "warning")["remedy"], author.folder)
    assert machine.test(environment, SAMPLE_GPUS="gfx1101").json["frameworks"][0]["works"]
    finding = machine.test(environment).only("missing-device-code", "warning")
    assert finding["cause"].endswith("only for gfx1101")


@pytest.mark.parametrize(
    ("fault", "failed", "words"),
    [
        ("bmm", "torch.bmm", "wrong numbers"),
        ("abort", "torch.bmm", "SIGABRT, saying: rocBLAS"),
        ("conv2d", "conv2d", "torch is at fault, since the SDK's MIOpen works"),
        ("attention", "attention", "wrong numbers"),
        ("launch", "attention", "HIP error: invalid argument"),
    ],
)
def test_each_operation_of_torch_must_be_right(author, environment, machine, fault, failed, words):
    result = machine.test(add(environment, author.torch()), TORCH_FAULT=fault)
    assert words in result.only("torch-failed")["cause"]
    checks = result.stage("pytorch")["checks"]
    assert [check["name"] for check in checks if check["outcome"] == "failed"] == [failed]


def test_torch_is_not_blamed_for_a_library_that_fails_without_it(author, environment, machine):
    add(environment, author.torch())
    result = machine.test(environment, TORCH_FAULT="bmm", SAMPLE_FAULTS="half:rocblas_sgemm")
    [finding] = result.findings("torch-failed")
    assert "the SDK is at fault, since rocBLAS" in finding["cause"]
    assert result.first("wrong-result")


@pytest.mark.parametrize(
    ("version", "requires", "library", "words"),
    [
        ("0.24", [], {"needs": ["libc10.so", "libc10_cuda.so"]}, "NVIDIA's GPUs, and links to"),
        ("0.24+cu128", ["torch"], None, "made for NVIDIA's GPUs"),
        ("0.24", ["torch"], {"needs": ["libc10.so"]}, "made for CPUs alone"),
        ("0.23", ["torch==2.8.0"], None, "requires torch==2.8.0"),
        ("0.24+rocm7.1", ["torch"], None, "different ROCm releases"),
        ("0.24", [], {"needs": ["libc10.so"], "source": NEW_SYMBOL}, "needs _ZN3c103newEv"),
    ],
)
def test_a_part_from_another_build(author, environment, verdict, version, requires, library, words):
    files = {"torchvision/_C.so": author.library(**library)} if library else {}
    add(environment, author.torch(), author.wheel("torchvision", files, version, requires))
    assert words in verdict("mismatched-part")["cause"]


def test_a_strangers_extension_of_torch_does_not_fail_the_test(author, environment, verdict):
    def extension(name, *needs):
        library = author.library(
            ["libc10.so", *needs], source=OLD_SYMBOL, code=fat_binary(["gfx1100"])
        )
        return author.wheel(name, {f"{name}/__init__.py": "", f"{name}/_C.so": library})

    add(environment, extension("scatter", "libamdhip64.so.6"))
    assert "PyTorch is not installed" in verdict("missing-library", "warning")["cause"]
    add(environment, author.torch())
    assert [each["works"] for each in check(environment.root).json["frameworks"]] == [True, True]
    library = author.library(["libc10.so", "libcudart.so.12"])
    add(environment, author.wheel("flash", {"flash/_C.so": library}))
    assert verdict("mismatched-part", "warning")["file"] == "flash"


def test_packages_that_only_share_a_common_library_are_strangers(author, environment):
    files = {"engine/libown.so": author.library(), "engine/libgomp.so.1": author.library([])}
    other = {"jit/pool.so": author.library(["libgomp.so.1", "libcudart.so.12"])}
    add(environment, author.wheel("engine", files), author.wheel("jit", other, "1+cu12"))
    assert [each["name"] for each in check(environment.root).json["frameworks"]] == ["engine"]


def test_two_builds_under_two_names_overwrite_each_other(author, environment, verdict):
    def build(name, start, library):
        return author.wheel(name, {"runtime/__init__.py": start, "runtime/libown.so": library})

    rocm = build("runtime-rocm", preloading("amdhip64"), author.library(code=fat_binary(GPUS)))
    cpu = build("runtime", "", author.library([]))
    add(add(environment, cpu), rocm)
    assert verdict("mismatched-part", "note")
    environment.pip("install", "--reinstall", cpu, installer="uv")
    remedy = verdict("mismatched-part", "warning")["remedy"]
    assert "install runtime-rocm alone" in remedy
    follow(remedy)
    assert check(add(environment, rocm).root).json["frameworks"][0]["works"]


def test_core_alone_is_told_to_add_the_libraries(author, sample_dist, tmp_path):
    environment = Environment.create(tmp_path / "venv").install(sample_dist, "rocm", installer="uv")
    add(environment, author.framework(start=preloading("rocblas")))
    follow(check(environment.root).findings("missing-library")[0]["remedy"], sample_dist)
    assert "librocblas" in environment.evaluate("import engine; print(engine.ROCBLAS)")


def test_damage_to_other_packages_is_not_the_tests_business(author, environment, machine):
    add(environment, author.wheel("odd", {"odd/libtest.so": b"\x7fELF\2\1", "odd/gone.so": "x"}))
    add(environment, author.wheel("unlisted", {}))
    (environment.site / "odd/gone.so").unlink()
    (environment.site / "unlisted-1.0.dist-info/RECORD").write_bytes(b"\xff,")
    assert machine.test(environment, "--no-gpu").succeeded().json["frameworks"] == []
