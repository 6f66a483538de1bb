"""Wheels that are absent, left behind or damaged: the printed command is run, and mends them."""

import shutil

import pytest

from support import wheels
from support.commands import LIBRARIES, ROCWHEEL, build, check, rocwheel
from support.environments import Environment
from support.remedies import commands, follow
from support.smoke import smoke

FAMILY = ("--family", "gfx110X-dgpu")
NEW = "7.0.0rc1"
SHAPES = {
    "same": FAMILY,
    "renamed": ("--family", "gfx1100"),
    "devices": (*FAMILY, "--split", "device"),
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
    remedy = machine.test(environment, HOME="/").first("version-skew")["remedy"]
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
    finding = machine.test(environment, HOME="/").first("version-skew")
    assert "has no such wheel" in finding["cause"]
    assert commands(finding["remedy"])[0].endswith('"rocm-sdk-libraries-gfx110X-dgpu"')
    follow(finding["remedy"], newer(shape) if "INDEX" in finding["remedy"] else None)
    assert machine.test(environment).succeeded().computed("rocBLAS")


def test_a_strangers_rocm_is_replaced_and_not_believed(environment, sample_dist, tmp_path):
    stranger = wheels.create(tmp_path / "other", "rocm", {"rocm/__init__.py": b""}, "0.1", "any")
    environment.pip("install", stranger, installer="uv")
    test = (ROCWHEEL, "test", "--json", "--no-gpu", "--python", environment.python)
    finding = smoke(*test, HOME="/").first("version-skew")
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
        remedy = machine.test(environment, "--no-gpu", HOME="/").json["first"]["remedy"]
        assert (f"--find-links {dist} " if source == "folder" else f"{url}/simple ") in remedy
        follow(remedy)
    machine.test(environment).succeeded()


def project(wheel):
    return wheel.name.split("-")[0].replace("_", "-")
