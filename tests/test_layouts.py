"""Layout files and artifact manifests, as people write and save them."""

import re
import sys

import pytest

from support import native, wheels
from support.commands import CORE, ROOT, build, check
from support.inputs import as_artifacts, put

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

LAYOUT = """\
schema = 1
extends = "linux"

[families]
my-desk = ["gfx1100", "gfx1102"]

[libraries]
mine = { wheel = "libraries", linux = "libmine.so*" }

[[rules]]
wheel = "core"
paths = ["share/tool/**"]
"""


@pytest.fixture
def own_sdk(sdk):
    put(sdk / "share/tool/data/table.txt")
    native.library(sdk / "lib/libmine.so.1")
    return sdk


def build_with(sdk, text, out):
    layout = put(out.with_suffix(".toml"), text)
    return build(sdk, "--family", "my-desk", "--layout", layout, out=out)


def test_a_layout_adds_families_libraries_and_rules(own_sdk, tmp_path):
    result = build_with(own_sdk, LAYOUT, tmp_path / "dist").succeeded()
    assert not result.findings("unclaimed-file")
    assert f"{CORE}/share/tool/data/table.txt" in wheels.names(
        wheels.find(tmp_path / "dist", "core")
    )
    manifest = wheels.manifest(wheels.find(tmp_path / "dist", "libraries_my_desk"))
    assert (manifest["targets"], "mine" in manifest["libraries"]) == (["gfx1100", "gfx1102"], True)


def test_later_checks_know_what_the_layout_knew(own_sdk, tmp_path):
    build_with(own_sdk, LAYOUT, tmp_path / "dist").succeeded()
    with wheels.editing(wheels.find(tmp_path / "dist", "libraries")) as files:
        files["_rocm_sdk_libraries_my_desk/lib/libmine.so.1"] = b""
    assert "libmine" in check(tmp_path / "dist").only("corrupt-file")["file"]


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + LAYOUT.replace("\n", "\r\n"),
        LAYOUT.replace("\n", "  \n\n").rstrip(),
        LAYOUT.replace('"linux"', '"Linux"').replace('"core"', '"Core"'),
        LAYOUT.replace('"share/tool/**"', r"'.\share\tool\'"),
    ],
)
def test_a_layout_as_people_save_it_gives_the_same_wheels(own_sdk, tmp_path, saved):
    build_with(own_sdk, LAYOUT, tmp_path / "clean").succeeded()
    build_with(own_sdk, saved, tmp_path / "saved").succeeded()
    assert wheels.digests(tmp_path / "saved") == wheels.digests(tmp_path / "clean")


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("schema = 1", "schema = 2", 1, "schema 1, not 2"),
        ('extends = "linux"', 'extends = "linx"', 2, "neither a built-in"),
        ('extends = "linux"', 'extends = "dist.toml"', 2, "extend one another"),
        ('"gfx1102"', '"navi33"', 5, "not a GPU name"),
        ('wheel = "core"', 'wheel = "kore"', 11, "unknown wheel"),
        ("paths =", "path =", 12, "unknown field"),
        ("share/tool/**", "share/{tool", 12, "unclosed"),
    ],
)
def test_a_mistake_is_reported_with_its_line(own_sdk, tmp_path, old, new, line, cause):
    message = build_with(own_sdk, LAYOUT.replace(old, new), tmp_path / "dist").refusal()
    assert f"dist.toml:{line}: " in message
    assert cause in message


def test_utf16_is_named_as_the_cause(own_sdk, tmp_path):
    assert "UTF-8" in build_with(own_sdk, LAYOUT.encode("utf-16"), tmp_path / "dist").refusal()


def test_a_rule_that_matches_nothing_warns(own_sdk, tmp_path):
    result = build_with(own_sdk, LAYOUT.replace("share/tool", "share/tol"), tmp_path / "dist")
    assert result.only("unused-rule", "warning")["file"].endswith("dist.toml:10")


@pytest.mark.parametrize(
    "saved",
    ["\ufeffproject/stage\r\n", "\n project\\stage\\ \n\n", "absent/stage\n./project/stage"],
)
def test_an_artifact_manifest_as_people_save_it_gives_the_same_wheels(sample_sdk, tmp_path, saved):
    artifacts = as_artifacts(sample_sdk, tmp_path / "artifacts")
    build(artifacts, out=tmp_path / "clean").succeeded()
    for manifest in artifacts.glob("*/artifact_manifest.txt"):
        put(manifest, saved)
    build(artifacts, out=tmp_path / "saved").succeeded()
    assert wheels.digests(tmp_path / "saved") == wheels.digests(tmp_path / "clean")


def test_an_artifact_manifest_cannot_leave_its_folder(sample_sdk, tmp_path):
    artifacts = as_artifacts(sample_sdk, tmp_path / "artifacts")
    put(artifacts / "base_lib_generic/artifact_manifest.txt", "project/stage\n../..\n")
    assert "artifact_manifest.txt:2" in build(artifacts, out=tmp_path / "dist").refusal()


def test_the_manual_names_every_key_of_the_built_in_layouts():
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    words = set(re.findall(r"[\w-]+", " ".join(re.findall(r"`[^`\n]+`", manual))))
    keys = set()
    for file in (ROOT / "layouts").glob("*.toml"):
        if file.stem not in ("diagnosis", "formats", "frameworks", "simulator"):
            layout = tomllib.loads(file.read_text())
            entries = [*layout.get("gpus", {}).values(), *layout.get("libraries", {}).values()]
            tables = [
                layout.get(name, {}) for name in ("platform", "windows", "projects", "compiler")
            ]
            kernels = [entry.get("kernels", {}) for entry in entries]
            keys = keys.union(layout, *entries, *tables, *kernels, *layout.get("rules", []))
    assert "modes" in keys
    assert keys - words == set()
