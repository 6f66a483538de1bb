"""What `--simulate` says when it has nothing real to run."""

import pytest

from support.commands import build, check, rocwheel
from support.environments import Environment
from support.inputs import put


@pytest.fixture(scope="module")
def environment(sample_dist, tmp_path_factory):
    return Environment.create(tmp_path_factory.mktemp("venv")).install(sample_dist)


def simulate(environment, target, *flags):
    return rocwheel("test", "--python", environment.python, "--simulate", target, *flags)


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("gfx9999", "gfx9999 is not a known GPU"),
        ("gfx110X-dgpu", "gfx110x-dgpu is not a known GPU"),
        ("gfx1100:xnack+", "gfx1100 has no mode xnack+"),
    ],
)
def test_the_target_must_be_one_known_gpu(environment, target, cause):
    assert f"--simulate: {cause}" in simulate(environment, target).refusal()


def test_stand_in_libraries_do_not_pass_for_simulated_ones(environment, sample_dist):
    result = simulate(environment, "gfx1100")
    assert result.code == 1
    assert "the simulator does not model stand-ins" in result.stdout

    result = check(sample_dist, "--simulate", "--family", "gfx1101").succeeded()
    assert [(run["target"], run["outcome"]) for run in result.json["simulated"]] == [
        ("gfx1101", "skipped")
    ]
    assert result.findings("unchecked-simulation", "unchecked")


def test_check_simulates_a_gpu_that_a_layout_adds(sdk, tmp_path):
    layout = put(tmp_path / "own.toml", 'extends = "linux"\n[gpus]\ngfx1199 = {}\n')
    waivers = ["--allow", "no-kernels", "--allow", "missing-device-code"]
    build(sdk, "--family", "gfx1199", "--layout", layout, *waivers, out=tmp_path / "d").succeeded()
    result = check(tmp_path / "d", "--simulate").succeeded()
    assert [run["target"] for run in result.json["simulated"]] == ["gfx1199"]


def test_check_runs_nothing_from_unsound_wheels(dist):
    next(dist.glob("rocm_sdk_core*")).unlink()
    result = check(dist, "--simulate")
    assert (result.code, result.json["simulated"]) == (1, [])
    assert "the static checks found errors" in result.findings("unchecked-simulation")[0]["cause"]


def test_check_simulates_only_what_is_packed(sample_sdk):
    result = rocwheel("check", sample_sdk, "--family", "gfx1100", "--simulate")
    assert "Pack it with `rocwheel build`" in result.refusal()


def test_the_help_warns_that_check_runs_the_wheels_code():
    assert "This runs the wheels' code" in " ".join(rocwheel("check", "--help").stdout.split())
