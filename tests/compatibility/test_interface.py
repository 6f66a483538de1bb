"""A program that was written against an earlier release keeps working.

Each folder here is a release, as record.py saw it. Anything may be added to the interface. If one
of these tests fails, something was removed or changed: put it back, and leave the record as it is.
"""

import json
import re
import sys

import pytest

import interface
from support.commands import check, rocwheel

# A value for each flag that parses its own. Any other takes any text.
VALUES = {"--allow": "runpath", "--platform-tag": "linux_x86_64"}


@pytest.fixture(scope="module", params=interface.RECORDS, ids=lambda path: path.name)
def record(request):
    return json.loads((request.param / "record.json").read_text())


@pytest.fixture(scope="module")
def workspace(record, sample_sdk, tmp_path_factory):
    return interface.workspace(tmp_path_factory.mktemp("interface"), sample_sdk)


@pytest.fixture(scope="module")
def replayed(record, workspace):
    return interface.run_commands(workspace, record["exits"])


def test_every_flag_is_accepted(record):
    for command, flags in record["flags"].items():
        for flag in flags:
            value = VALUES.get(flag[:-1], "1") if flag.endswith("=") else ""
            rocwheel(command, flag + value, "--help").succeeded()
    assert rocwheel("build", "--no-such-flag", "--help").code == 2
    assert rocwheel("build", "--split=no-such-value", "--help").code == 2


def test_every_command_line_exits_as_it_did(record, replayed):
    exits, _ = replayed
    assert exits == record["exits"]


def test_no_json_key_is_gone_or_has_another_type(record, replayed):
    _, shapes = replayed
    assert lost_json(record["json"], shapes) == []


@pytest.mark.corpus
def test_nor_is_one_of_a_simulated_run(record, corpus_environment, tmp_path):
    (tmp_path / "venv").symlink_to(corpus_environment.root)
    exits, shapes = interface.run_commands(tmp_path, record["simulation exits"])
    assert exits == record["simulation exits"]
    assert lost_json(record["simulation json"], shapes) == []


def lost_json(recorded, shapes):
    """A key that was null or empty in the record need only be there."""
    lost = []
    for command, facts in recorded.items():
        present = set(shapes.get(command, ()))
        present |= {fact[: end.start()] for fact in present for end in re.finditer(r"[.:[ ]", fact)}
        lost += [f"{command}: {fact}" for fact in facts if fact not in present]
    return lost


def test_waivers_name_every_finding_code(record, sample_dist, tmp_path):
    check(sample_dist, *(f"--allow={code}" for code in record["codes"])).succeeded()
    layout = tmp_path / "layout.toml"
    waivers = "".join(f'[[allow]]\ncode = "{code}"\n' for code in record["codes"])
    layout.write_text(f'schema = 1\nextends = "linux"\n{waivers}')
    check(sample_dist, "--layout", layout).succeeded()


@pytest.mark.parametrize("package", ["rocwheel", "rocm_sdk"])
def test_every_python_name_takes_the_same_arguments(record, workspace, package):
    python = sys.executable if package == "rocwheel" else workspace / "venv/bin/python"
    described = interface.describe_python(python, record[package])
    for name, old in record[package].items():
        new = described[name]
        assert set(old["has"]) <= set(new["has"]), name
        if "positional" in old:
            assert new["positional"][: len(old["positional"])] == old["positional"], name
            assert set(new["required"]) <= set(old["required"]), name


def test_the_action_takes_the_same_inputs(record):
    old, new = record["action"], interface.describe_action()
    assert set(old["outputs"]) <= set(new["outputs"])
    for name, declared in old["inputs"].items():
        assert new["inputs"][name]["default"] == declared["default"], name
    for name, declared in new["inputs"].items():
        assert not declared["required"] or old["inputs"][name]["required"], name


@pytest.mark.parametrize(
    ("document", "lost"),
    [
        ({"size": 2, "cache": {"hits": 1}, "rows": [{"status": "complete"}], "new": 1}, []),
        ({"size": "2", "cache": None, "rows": [{"status": "complete"}]}, ["size: int"]),
        ({"size": 2, "rows": [{"status": "whole"}]}, ["cache", "rows[].status = complete"]),
    ],
)
def test_the_comparison_passes_additions_and_nothing_else(document, lost):
    recorded = interface.shape({"size": 1, "cache": None, "rows": [{"status": "complete"}]})
    found = lost_json({"build": recorded}, {"build": interface.shape(document)})
    assert found == [f"build: {fact}" for fact in lost]
