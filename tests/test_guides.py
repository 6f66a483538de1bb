"""The commands in the guides work as they are written."""

import os
import re

import pytest

from support import native, wheels
from support.commands import ROOT, TOOLS, build, rocwheel, run
from support.environments import Environment
from support.inputs import as_artifacts, put

RELEASES = "https://github.com/OWNER/rocwheel/releases/download"
RELEASED_TAG = "cp310-abi3-manylinux_2_28_x86_64"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)


@pytest.mark.parametrize(
    "guide", ["guide-installing", "guide-packing", "guide-releasing", "devices"]
)
def test_a_guides_commands_succeed(sample_sdk, sample_dist, own_wheel, tmp_path, guide):
    build(as_artifacts(sample_sdk, tmp_path / "artifacts"), out=tmp_path / "two").succeeded()
    rocwheel("index", tmp_path / "two", "--out", tmp_path / "served/simple").succeeded()
    rocwheel("index", sample_dist, "--out", tmp_path / "site/simple").succeeded()
    version = own_wheel.name.split("-")[1]
    released = tmp_path / f"served/v{version}/rocwheel-{version}-{RELEASED_TAG}.whl"
    put(released, own_wheel.read_bytes())
    native.library(tmp_path / "miopen-install/lib/libMIOpen.so.1")
    environment = Environment.create(tmp_path / "venv")
    pip = (
        f'pip() {{ "{TOOLS}/python" -m pip --python {environment.python} "$@" --no-cache-dir; }}\n'
    )
    env = {"PATH": f"{environment.python.parent}:{TOOLS}:{os.environ['PATH']}"}
    script = "".join(blocks(f"docs/{guide}.md", "sh")).replace("/opt/rocm", str(sample_sdk))
    with wheels.serving(tmp_path / "served") as (url, _):
        script = script.replace("https://example.org", url).replace(RELEASES, url)
        output = run("bash", "-euc", pip + script, cwd=tmp_path, env=env).stdout
    assert ("Added 4 files" if guide == "guide-releasing" else "stand-in") in output


def test_the_examples_in_the_reference_work(sample_sdk, tmp_path):
    layout = put(tmp_path / "layout.toml", blocks("docs/layouts.md", "toml")[0])
    build(sample_sdk, "--family", "my-desk", "--layout", layout, out=tmp_path / "own").succeeded()
    as_artifacts(sample_sdk, tmp_path / "artifacts")
    run("python", "-c", blocks("docs/commands.md", "python")[0], cwd=tmp_path)
    assert wheels.find(tmp_path / "dist", "libraries")


@pytest.mark.wine
def test_the_windows_runtime_is_fetched_as_documented(windows, windows_trees, tmp_path):
    wheel = windows.wheel
    put(tmp_path / f"served/v{wheel.name.split('-')[1]}" / wheel.name, wheel.read_bytes())
    (tmp_path / "artifacts").symlink_to(windows_trees / "artifacts")
    with wheels.serving(tmp_path / "served") as (url, _):
        script = blocks("docs/windows.md", "sh")[0].replace(RELEASES, url)
        run("bash", "-euc", script, cwd=tmp_path, env={"PIP_NO_INDEX": "1"})
    assert wheels.member(wheels.find(tmp_path / "dist", "core"), "_native.pyd")


def test_nothing_asks_pypi_for_rocwheel():
    by_name = (
        r"(pip3? (install|download|wheel)|pipx \w+|uvx|uv (add|tool \w+))( +-\S+)* +.?rocwheel"
    )
    assert re.search(by_name, "pip install -U 'rocwheel'")
    files = run("git", "ls-files", ":!tests", cwd=ROOT).stdout.splitlines()
    for name in files:
        assert not re.search(by_name, (ROOT / name).read_text(errors="replace")), name


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / link).exists(), (page, link)
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if page.name not in readme] == []
