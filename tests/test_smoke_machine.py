"""The smoke test explains a machine on which HIP sees no GPU, or not the right one."""

import shutil

import pytest

from support.commands import LIBRARIES, UNPRIVILEGED, build
from support.environments import Environment
from support.remedies import mended
from support.smoke import HD_7970, NVIDIA, installed, smoke

NO_GPU = {"SAMPLE_GPUS": ""}


def test_with_no_gpu_the_install_is_still_called_sound(sample_environment, machine):
    result = machine.test(sample_environment, **NO_GPU)
    assert result.only("no-gpu")["cause"] == "no AMD GPU is present"
    assert result.outcomes() == {
        "install": "passed",
        "system": "failed",
        "gpus": "skipped",
        "load": "passed",
        "compute": "skipped",
        "pytorch": "skipped",
    }
    result = machine.test(sample_environment, "--no-gpu", SAMPLE_FAULTS="abort:hipGetDeviceCount")
    assert "Nothing was computed" in result.succeeded().json["verdict"]


def test_a_card_from_2012_gets_a_plain_statement(sample_environment, machine):
    machine.add_card(device=HD_7970, driver="radeon")
    cause = machine.test(sample_environment, **NO_GPU).only("unsupported-gpu")["cause"]
    assert cause.startswith("no ROCm release supports this GPU (Radeon HD 7900")


def test_another_vendors_card_gets_a_plain_statement(sample_environment, machine):
    machine.add_card(NVIDIA, 0x2684, "nvidia")
    screen = "\n".join(machine.screen(sample_environment, **NO_GPU))
    assert "ROCm does not run on NVIDIA GPUs" in screen
    assert "no AMD GPU is present" in screen
    machine.add_gpu(110000).test(sample_environment).succeeded()


@pytest.mark.parametrize(("driver", "words"), [(None, "is not loaded"), ("vfio-pci", "vfio-pci")])
def test_a_card_without_its_driver(sample_environment, machine, driver, words):
    result = machine.add_card(driver=driver).test(sample_environment, **NO_GPU)
    assert words in result.only("no-driver")["cause"]


@pytest.mark.parametrize("path", ["dev/kfd", "dev/dri/renderD128"])
def test_a_device_file_that_is_forbidden_or_absent(sample_environment, machine, path):
    (machine.add_gpu(110000).root / path).chmod(0)
    result = smoke(*UNPRIVILEGED, *machine.command(sample_environment, "--json"), **NO_GPU)
    finding = result.only("device-permission")
    assert (finding["file"], "usermod" in finding["remedy"]) == (f"/{path}", True)

    (machine.root / path).unlink()
    finding = machine.test(sample_environment, **NO_GPU).only("no-device-node")
    assert (finding["file"], "--device=/dev/kfd" in finding["remedy"]) == (f"/{path}", True)


def test_any_error_from_hip_gets_the_systems_explanation(sample_environment, machine):
    failing = {"SAMPLE_FAULTS": "error:hipGetDeviceCount"}
    machine.add_card(driver=None).test(sample_environment, **failing).first("no-driver")
    machine.add_gpu(110000).test(sample_environment, **failing).first("runtime-fault")


def test_wsl_without_dxg_and_without_its_library(sample_environment, machine):
    machine.write("proc/sys/kernel/osrelease", "5.15.167.4-microsoft-standard-WSL2\n")
    assert "no GPU" in machine.test(sample_environment, **NO_GPU).only("wsl-runtime")["cause"]
    machine.write("dev/dxg")
    assert "librocdxg" in machine.test(sample_environment, **NO_GPU).only("wsl-runtime")["cause"]


def test_hips_list_decides_whatever_the_driver_says(sample_environment, machine):
    machine.test(sample_environment).succeeded()
    result = machine.add_gpu(90010).test(sample_environment, **NO_GPU)
    assert "offers a gfx90a, but HIP does not take it" in result.only("no-gpu")["cause"]


@pytest.mark.parametrize(
    ("name", "mask"),
    [("ROCR_VISIBLE_DEVICES", ""), ("HIP_VISIBLE_DEVICES", "1"), ("CUDA_VISIBLE_DEVICES", "-1")],
)
def test_a_mask_that_hides_every_gpu_is_named(sample_environment, machine, name, mask):
    finding = machine.add_gpu(110000).test(sample_environment, **{name: mask}).only("hidden-gpu")
    mended(machine, sample_environment, finding, **{name: mask})


@pytest.mark.parametrize("vendors", [["HIP"], ["CUDA"], ["HIP", "CUDA"]])
def test_an_empty_mask_hides_every_gpu(sample_environment, machine, vendors):
    masks = {f"{vendor}_VISIBLE_DEVICES": "" for vendor in vendors}
    finding = machine.add_gpu(110000).test(sample_environment, **masks).only("hidden-gpu")
    assert finding["cause"] == f'{vendors[0]}_VISIBLE_DEVICES="" hides every GPU'
    mended(machine, sample_environment, finding, **masks)


@pytest.mark.parametrize("gpu", ["gfx1151", "gfx1103"])
def test_a_gpu_that_the_release_lacks(sample_environment, machine, gpu):
    result = machine.test(sample_environment, SAMPLE_GPUS=gpu)
    finding = result.only("uncovered-gpu")
    assert "gfx1100, gfx1101, gfx1102" in finding["cause"]
    assert f'"rocm[libraries,device-{gpu}]"' in finding["remedy"]
    assert result.outcomes()["compute"] == "skipped"


def test_a_gpu_that_amd_has_no_wheels_for(sample_environment, machine):
    finding = machine.test(sample_environment, SAMPLE_GPUS="gfx803").only("uncovered-gpu")
    assert "rocwheel build --family gfx803" in finding["remedy"]


def test_the_pip_command_for_the_wrong_family_works(two_family_dist, machine, tmp_path):
    environment = Environment.create(tmp_path / "venv")
    environment.install(two_family_dist, "rocm[libraries-gfx110x-dgpu]", installer="uv")
    mi210 = {"SAMPLE_GPUS": "gfx90a:sramecc+:xnack-"}
    requirement = machine.test(environment, **mi210).only("uncovered-gpu")["remedy"].split('"')[1]
    assert requirement == "rocm[libraries-gfx90a]==6.4.0"
    environment.install(two_family_dist, requirement, installer="uv")
    assert machine.test(environment, **mi210).succeeded().computed("rocBLAS")

    result = machine.test(environment, **mi210, ROCM_SDK_TARGET_FAMILY="gfx110X-dgpu")
    finding = result.only("uncovered-gpu")
    mended(machine, environment, finding, **mi210, ROCM_SDK_TARGET_FAMILY="gfx110X-dgpu")
    result = machine.test(environment, **mi210, ROCM_SDK_TARGET_FAMILY="gfx1100,gfx942")
    assert not result.succeeded().findings("uncovered-gpu")
    result = machine.test(environment, SAMPLE_GPUS="gfx1100,gfx90a").succeeded()
    assert "HIP_VISIBLE_DEVICES=1" in result.json["first"]["remedy"]


@pytest.mark.parametrize(
    ("gpus", "masks", "advised"),
    [
        ("gfx1036,gfx1100", {}, "1"),
        ("gfx1100,gfx1036,gfx1101", {}, "0,2"),
        ("gfx942,gfx1100,gfx1036", {"CUDA_VISIBLE_DEVICES": "2,1"}, "1"),
        ("gfx1100,gfx942,gfx1036", {"HIP_VISIBLE_DEVICES": "2,0"}, "0"),
        ("gfx1100,gfx942,gfx1036", {"ROCR_VISIBLE_DEVICES": "2,0"}, "1"),
    ],
)
def test_an_uncovered_integrated_gpu_gets_a_mask(sample_environment, machine, gpus, masks, advised):
    result = machine.test(sample_environment, SAMPLE_GPUS=gpus, **masks)
    remedy = result.only("uncovered-gpu", "warning")["remedy"]
    assert remedy == f"Hide it with `export HIP_VISIBLE_DEVICES={advised}`."
    assert len({check["device"] for check in result.computed()}) == len(advised.split(","))


def test_device_picks_one_gpu(sample_environment, machine):
    gpus = {"SAMPLE_GPUS": "gfx942,gfx1100"}
    assert machine.test(sample_environment, **gpus).only("uncovered-gpu")
    result = machine.test(sample_environment, "--device=1", **gpus).succeeded()
    assert {check["device"] for check in result.computed()} == {1}
    assert "no device 2" in machine.test(sample_environment, "--device=2", **gpus).refusal()


@pytest.mark.parametrize(
    ("real", "name", "value", "severity"),
    [
        (120001, "HSA_OVERRIDE_GFX_VERSION", "11.0.0", "error"),
        (120001, "HSA_OVERRIDE_GFX_VERSION_1", "11.0.0", "error"),
        (110000, "HSA_OVERRIDE_GFX_VERSION", "gfx1100", "error"),
        (110000, "HSA_OVERRIDE_GFX_VERSION", "", "warning"),
        (110001, "HSA_OVERRIDE_GFX_VERSION", "11.0.0", "warning"),
        (110003, "HSA_OVERRIDE_GFX_VERSION", "11.0.0", "note"),
    ],
)
def test_overrides(sample_environment, machine, real, name, value, severity):
    result = machine.add_gpu(real).test(sample_environment, **{name: value})
    assert result.only("gpu-override", severity)["file"] == name
    assert bool(result.stage("compute")["checks"]) == (severity != "error")


def test_an_override_does_not_matter_to_a_hidden_gpu(sample_environment, machine):
    machine.add_gpu(100306).add_gpu(110003)
    variables = {"SAMPLE_GPUS": "gfx1036,gfx1103", "HSA_OVERRIDE_GFX_VERSION": "11.0.0"}
    assert "gfx1036" in machine.test(sample_environment, **variables).only("gpu-override")["cause"]
    machine.test(sample_environment, **variables, HIP_VISIBLE_DEVICES=1).succeeded()


@pytest.mark.parametrize("library", ["rocblas", "hipblaslt"])
def test_a_variable_that_redirects_kernels(sample_environment, machine, tmp_path, library):
    name, folder = f"{library.upper()}_TENSILE_LIBPATH", tmp_path / "kernels"
    for flags in ([], ["--no-gpu"]):
        finding = machine.test(sample_environment, *flags, **{name: folder}).first(
            "kernel-redirect"
        )
        assert (finding["file"], f"unset {name}" in finding["remedy"]) == (name, True)

    own = sample_environment.site / LIBRARIES / "lib" / library / "library"
    assert machine.test(sample_environment, **{name: own}).succeeded().json["first"] is None
    shutil.copytree(own, folder / "gfx1100")
    # Only rocBLAS looks for the GPU's subfolder.
    result = machine.test(sample_environment, **{name: folder})
    assert result.findings("kernel-redirect", "warning" if library == "rocblas" else "error")
    assert bool(result.computed(outcome="failed")) == (library == "hipblaslt")


def test_only_hipblaslt_reads_a_compressed_index(sample_environment, machine, tmp_path):
    (tmp_path / "TensileLibrary_lazy_gfx1100.dat.zlib").touch()
    for library, severity in [("ROCBLAS", "error"), ("HIPBLASLT", "warning")]:
        variables = {f"{library}_TENSILE_LIBPATH": tmp_path}
        result = machine.test(sample_environment, "--no-gpu", **variables)
        assert [finding["severity"] for finding in result.findings("kernel-redirect")] == [severity]


def test_the_family_that_programs_load_is_the_smallest_with_that_gpu(sdk, machine, tmp_path):
    layout = tmp_path / "layout.toml"
    layout.write_text('extends = "linux"\n[families]\na-wide = ["gfx1100", "gfx1101"]\n')
    build(sdk, "--layout", layout, "--family", "a-wide,gfx1100", out=tmp_path / "dist").succeeded()
    extras = "rocm[libraries-a-wide,libraries-gfx1100]"
    environment = Environment.create(tmp_path / "venv")
    environment.install(tmp_path / "dist", extras, installer="uv")
    result = machine.test(environment, SAMPLE_GPUS="gfx1101", ROCM_SDK_TARGET_FAMILY="gfx1100")
    assert "programs load rocm-sdk-libraries-gfx1100," in result.first("uncovered-gpu")["cause"]


def test_the_builders_layout_describes_gpus_here_too(sdk, machine, tmp_path):
    layout = tmp_path / "layout.toml"
    layout.write_text('extends = "linux"\n[gpus]\ngfx1199 = { machine = 254, integrated = true }\n')
    environment = installed(sdk, "--layout", layout)
    result = machine.test(environment, SAMPLE_GPUS="gfx1199,gfx1100").succeeded()
    assert "this integrated GPU" in result.json["first"]["cause"]
