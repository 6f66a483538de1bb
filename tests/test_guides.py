"""The commands in the guides work as they are written."""

import os
import re
import shutil

import pytest

from support import native, wheels
from support.commands import ROOT, TOOLS, build, rocwheel, run
from support.environments import Environment
from support.inputs import as_artifacts, put


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)


@pytest.mark.parametrize("guide", ["installing", "packing", "releasing"])
def test_a_guides_commands_succeed(sample_sdk, sample_dist, tmp_path, guide):
    build(as_artifacts(sample_sdk, tmp_path / "artifacts"), out=tmp_path / "two").succeeded()
    rocwheel("index", tmp_path / "two", "--out", tmp_path / "served/simple").succeeded()
    shutil.copytree(sample_dist, tmp_path / "last-release")
    native.library(tmp_path / "miopen-install/lib/libMIOpen.so.1")
    environment = Environment.create(tmp_path / "venv")
    pip = (
        f'pip() {{ "{TOOLS}/python" -m pip --python {environment.python} "$@" --no-cache-dir; }}\n'
    )
    env = {"PATH": f"{environment.python.parent}:{TOOLS}:{os.environ['PATH']}"}
    script = "".join(blocks(f"docs/guide-{guide}.md", "sh")).replace("/opt/rocm", str(sample_sdk))
    with wheels.serving(tmp_path / "served") as (url, _):
        script = script.replace("https://example.org", url)
        output = run("bash", "-euc", pip + script, cwd=tmp_path, env=env).stdout
    assert ("Added 4 files" if guide == "releasing" else "stand-in") in output


def test_the_examples_in_the_reference_work(sample_sdk, tmp_path):
    layout = put(tmp_path / "layout.toml", blocks("docs/layouts.md", "toml")[0])
    build(sample_sdk, "--family", "my-desk", "--layout", layout, out=tmp_path / "own").succeeded()
    as_artifacts(sample_sdk, tmp_path / "artifacts")
    run("python", "-c", blocks("docs/commands.md", "python")[0], cwd=tmp_path)
    assert wheels.find(tmp_path / "dist", "libraries")


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / link).exists(), (page, link)
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if page.name not in readme] == []
