"""Wheels that are absent, left behind or damaged: the printed command is run, and mends them."""

import re
import shutil

import pytest

from support import native, wheels
from support.commands import CORE, LIBRARIES, ROCWHEEL, build, check, rocwheel, run
from support.environments import Environment
from support.inputs import put
from support.remedies import EVERYTHING, UNMASKED, commands, follow, mended
from support.smoke import smoke

FAMILY = ("--family", "gfx110X-dgpu")
NEW = "7.0.0rc1"
SHAPES = {
    "same": FAMILY,
    "renamed": ("--family", "gfx1100"),
    "devices": (*FAMILY, "--split", "device"),
    "other": ("--family", "gfx1100,gfx90a", "--split", "device"),
}


@pytest.fixture
def newer(sample_sdk, shared):
    """`newer(shape)` is the next release's wheels."""

    def make(shape):
        return lambda out: build(sample_sdk, *SHAPES[shape], out=out, version=NEW).succeeded()

    return lambda shape: shared(f"newer-{shape}", make(shape))


def upgrade(environment, dist, requirement="rocm", installer="uv"):
    environment.install(dist, f"{requirement}=={NEW}", "--upgrade", "--pre", installer=installer)


@pytest.mark.parametrize("extra", ["libraries-gfx1101", "device-gfx1101"])
@pytest.mark.parametrize("shape", ["same", "devices"])
def test_a_gpus_name_is_an_extra_of_any_release(newer, machine, tmp_path, shape, extra):
    environment = Environment.create(tmp_path / "venv")
    upgrade(environment, newer(shape), f"rocm[{extra}]")
    assert machine.test(environment, SAMPLE_GPUS="gfx1101").succeeded().computed("rocBLAS")


def test_a_gpus_extra_is_the_family_that_programs_load_on_each_platform(sdk, tmp_path):
    sides = (
        "--linux-families",
        "gfx110X-dgpu,gfx1101",
        "--windows-families",
        "gfx110X-dgpu,gfx1102",
    )
    build(sdk, *FAMILY, *sides, out=tmp_path / "dist").succeeded()
    shutil.unpack_archive(tmp_path / "dist/rocm-6.4.0.tar.gz", tmp_path, filter="data")
    lines = (tmp_path / "rocm-6.4.0/PKG-INFO").read_text().splitlines()

    def pins(gpu):
        own = [line for line in lines if line.endswith(f'extra == "libraries-{gpu}"')]
        return [line.split("libraries-")[1].split("extra")[0] for line in own]

    assert pins("gfx1100") == ["gfx110X-dgpu==6.4.0; "]
    assert pins("gfx1101") == [
        'gfx1101==6.4.0; sys_platform == "linux" and ',
        'gfx110X-dgpu==6.4.0; sys_platform == "win32" and ',
    ]


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_what_an_upgrade_leaves_behind_is_one_command(
    sample_dist, newer, machine, tmp_path, installer
):
    environment = Environment.create(tmp_path / "an environment")
    environment.install(sample_dist, installer="uv")
    upgrade(environment, newer("same"), installer=installer)
    remedy = machine.test(environment, **UNMASKED).first("version-skew")["remedy"]
    [command] = commands(remedy)
    assert command.startswith(installer)
    assert remedy == check(environment.root).findings("version-skew")[0]["remedy"]
    follow(remedy, newer("same"))
    assert machine.test(environment).succeeded().computed("rocBLAS")


@pytest.mark.parametrize(
    ("shape", "requirement"),
    [("renamed", "rocm"), ("renamed", "rocm[libraries]"), ("devices", "rocm[libraries]")],
)
def test_a_wheel_that_the_new_release_lacks_is_uninstalled(
    environment, newer, machine, shape, requirement
):
    upgrade(environment, newer(shape), requirement)
    finding = machine.test(environment).first("version-skew")
    assert "has no such wheel" in finding["cause"]
    assert commands(finding["remedy"])[0].endswith('"rocm-sdk-libraries-gfx110X-dgpu"')
    follow(finding["remedy"], newer(shape) if "INDEX" in finding["remedy"] else None)
    assert machine.test(environment).succeeded().computed("rocBLAS")


def test_a_strangers_rocm_is_replaced_and_not_believed(environment, sample_dist, tmp_path):
    stranger = wheels.create(tmp_path / "other", "rocm", {"rocm/__init__.py": b""}, "0.1", "any")
    environment.pip("install", stranger, installer="uv")
    test = (ROCWHEEL, "test", "--json", "--no-gpu", "--python", environment.python)
    finding = smoke(*test).first("version-skew")
    assert finding["file"] == "rocm"
    follow(finding["remedy"], sample_dist)
    smoke(*test).succeeded()


@pytest.mark.parametrize("source", ["folder", "index"])
def test_the_command_names_where_the_wheels_came_from(dist, machine, tmp_path, source):
    rocwheel("index", dist, "--out", tmp_path / "served/simple").succeeded()
    with wheels.serving(tmp_path / "served") as (url, _):
        files = list(dist.glob("*.whl"))
        if source == "index":
            files = [f"{url}/simple/{project(file)}/{file.name}" for file in files]
        environment = Environment.create(tmp_path / "venv")
        environment.pip("install", "--no-index", *files, installer="uv")
        shutil.rmtree(environment.site / LIBRARIES / "lib/rocblas")
        remedy = machine.test(environment, "--no-gpu", **UNMASKED).json["first"]["remedy"]
        assert (f"--find-links {dist} " if source == "folder" else f"{url}/simple ") in remedy
        follow(remedy)
    machine.test(environment).succeeded()


def project(wheel):
    return wheel.name.split("-")[0].replace("_", "-")


def test_core_alone_passes_and_is_told_of_the_libraries(sample_dist, machine, tmp_path):
    environment = Environment.create(tmp_path / "venv").install(sample_dist, "rocm", installer="uv")
    for gpus in ("", "gfx942"):
        assert machine.test(environment, SAMPLE_GPUS=gpus).succeeded().json["first"] is None
    machine.add_gpu(110000).test(environment, SAMPLE_GPUS="").only("uncovered-gpu", "warning")
    simulated = machine.test(environment, "--simulate", "gfx942")
    assert (simulated.code, simulated.json["verdict"]) == (
        1,
        "Failed: no kernel reached the simulated GPU.",
    )
    finding = machine.test(environment).only("uncovered-gpu", "warning")
    assert mended(machine, environment, finding, sample_dist).computed("rocBLAS")


def test_a_program_is_warned_of_a_mix_and_one_command_mends_every_wheel(
    compiler_dist, machine, tmp_path
):
    environment = Environment.create(tmp_path / "venv")
    environment.install(compiler_dist, EVERYTHING, installer="uv")
    run(environment.root / "bin/rocm-sdk", "init")
    newer = tmp_path / "newer"
    build(compiler_dist.with_name("sdk"), *SHAPES["devices"], out=newer, version=NEW).succeeded()
    upgrade(environment, newer)
    start = "import rocm_sdk; rocm_sdk.initialize_process(preload_shortnames=['rocblas'], %s)"
    warned = run(environment.python, "-c", start % "").stderr
    assert "rocm-sdk-devel 6.4.0, rocm-sdk-device-gfx1100 6.4.0, rocm-sdk-libraries 6.4.0" in warned
    strict = run(environment.python, "-c", start % "fail_on_version_mismatch=True", check=False)
    assert "RuntimeError: ROCm is 7.0.0rc1" in strict.stderr

    finding = machine.test(environment).first("version-skew")
    assert len(commands(finding["remedy"])) == 1
    mended(machine, environment, finding, newer)
    assert run(environment.python, "-c", start % "").stderr == ""


def test_another_index_for_a_gpu_that_the_release_lacks(environment, newer, machine):
    """A folder of device wheels stands in for AMD's index."""
    mi210 = {"SAMPLE_GPUS": "gfx1100,gfx90a"}
    finding = machine.test(environment, **mi210).only("uncovered-gpu")
    source = f"--no-index --find-links {newer('other')}"
    finding["remedy"], replaced = re.subn(r"--index-url https://\S+", source, finding["remedy"])
    assert replaced == 1
    computed = mended(machine, environment, finding, **mi210).computed("rocBLAS")
    assert {check["device"] for check in computed} == {0, 1}


def flip_a_byte(environment):
    """It keeps its size, so only its hash shows that it is not what was installed."""
    file = environment.site / LIBRARIES / "lib/librocblas.so.4"
    put(file, b"\x7fELG" + file.read_bytes()[4:])


def lose_files_of_two_wheels(environment):
    (environment.site / CORE / "lib/libhiprtc.so.6").unlink()
    shutil.rmtree(environment.site / LIBRARIES / "lib/hipblaslt")


def lose_the_modes(environment):
    (environment.site / CORE / "bin/rocminfo").chmod(0o644)


def lose_the_python_of_a_script(environment):
    script = environment.root / "bin/rocminfo"
    put(script, "#!/moved/bin/python\n" + script.read_text().partition("\n")[2]).chmod(0o755)


@pytest.mark.parametrize(
    "damage", [flip_a_byte, lose_files_of_two_wheels, lose_the_modes, lose_the_python_of_a_script]
)
def test_reinstalling_mends_what_is_shown_to_be_damaged(environment, sample_dist, machine, damage):
    damage(environment)
    result = machine.test(environment)
    assert result.code == 1
    mended(machine, environment, result.json["first"], sample_dist)


def test_whole_libraries_are_not_to_be_reinstalled(environment, machine):
    edited = environment.site / "rocm_sdk/_home.py"
    put(edited, edited.read_text() + "# Edited.\n")
    faults = "abort:rocblas_saxpy,wrong:rocblas_dgemm,error:hipblasLtMatmul"
    findings = machine.test(environment, SAMPLE_FAULTS=faults).findings(severity="error")
    assert {finding["code"] for finding in findings} == {"crash", "wrong-result", "call-failed"}
    assert [finding for finding in findings if "reinstall" in finding["remedy"].lower()] == []


def test_a_file_that_no_wheel_installed_is_to_be_removed(environment, machine):
    put(environment.site / LIBRARIES / "lib/librocsparse.so.1", "copied in by hand")
    finding = machine.test(environment).first("corrupt-file")
    mended(machine, environment, finding)


def test_the_commands_in_rocm_sdks_own_errors(compiler_dist, tmp_path):
    environment = Environment.create(tmp_path / "an environment")
    environment.install(compiler_dist, "rocm", installer="uv")
    sdk = environment.root / "bin/rocm-sdk"
    module = environment.site / CORE / "_native.abi3.so"
    preload = "import rocm_sdk; rocm_sdk.preload_libraries('rocblas')"
    for damage, command in [
        (lambda: None, [environment.python, "-c", preload]),
        (lambda: None, [sdk, "path", "--root"]),
        (lambda: native.library(module), [sdk, "test", "--help"]),
        (
            lambda: environment.pip("uninstall", "rocm-sdk-core", installer="uv"),
            [sdk, "test", "-h"],
        ),
    ]:
        damage()
        follow(run(*command, check=False).stderr.splitlines()[-1], compiler_dist)
        run(*command)


def test_only_a_core_with_no_runtime_refuses_and_it_says_why(dist, tmp_path):
    with wheels.editing(wheels.find(dist, "core")) as files:
        del files[f"{CORE}/_native.abi3.so"]
    environment = Environment.create(tmp_path / "venv").install(dist, installer="uv")
    message = smoke(environment.root / "bin/rocm-sdk", "test").refusal()
    assert "packed without rocwheel's runtime" in message
    assert "einstall" not in message


def test_a_family_of_the_same_version_that_the_selector_does_not_know(
    environment, sample_sdk, machine, tmp_path
):
    build(sample_sdk, *SHAPES["renamed"], out=tmp_path / "again").succeeded()
    environment.install(tmp_path / "again", "rocm", "--reinstall", installer="uv")
    finding = machine.test(environment).first("version-skew")
    assert mended(machine, environment, finding, tmp_path / "again").computed("rocBLAS")
