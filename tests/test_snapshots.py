"""The text that users read, as transcripts in snapshots/.

Each `$` line is run by bash, in a folder with `sdk`, `artifacts`, `dist`, `venv` and `machine`.
To add a case, add such a line. To accept new text, run this and read the diff:

    scripts/test tests/test_snapshots.py --update-snapshots
"""

import difflib
import os
import platform
import re
import subprocess
from pathlib import Path

import pytest

from support.commands import TOOLS
from support.inputs import as_artifacts

SNAPSHOTS = sorted(Path(__file__).with_name("snapshots").glob("*.txt"))
PROMPT = "$ "
SIZE = "[size]"
# What depends on the compiler, the machine or the release.
MASKS = {
    r"\b\d+(\.\d+)? [kKMG]?B\b": SIZE,
    r"\[size] -> \[size]": SIZE,
    r"manylinux_\d+_\d+_" + platform.machine() + r"(?=\.whl|\s\s|$| ->)": "[tag]",
    r"/python3\.\d+/": "/python/",
    r", glibc \d+\.\d+": ", glibc [version]",
    r"^rocwheel \d\S*$": "rocwheel [version]",
}


def run_line(line, folder):
    variables = {
        "PATH": os.pathsep.join([str(TOOLS), str(folder / "venv/bin"), os.environ["PATH"]]),
        "HOME": str(folder / "home"),
        "COLUMNS": "100",
        "NO_COLOR": "1",
    }
    process = subprocess.run(
        ["bash", "-o", "pipefail", "-c", line],
        cwd=folder,
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    status = f"[exit {process.returncode}]\n" if process.returncode else ""
    return process.stdout + status


def stable(text, folder):
    text = text.replace(str(folder), "[folder]")
    for pattern, mask in MASKS.items():
        text = re.sub(pattern, mask, text, flags=re.M)
    return "\n\n".join(map(stable_table, text.split("\n\n")))


def stable_table(paragraph):
    """In a table of sizes, the sizes decide the columns' widths and the order of indented rows."""
    if f"  {SIZE}" not in paragraph:
        return paragraph
    rows = re.sub(r"(?<=\S)  +", "  ", paragraph).split("\n")
    parts = [row for row in rows if row.startswith("  ") and not row.startswith("  Total")]
    ordered = iter(sorted(parts))
    return "\n".join(next(ordered) if row in parts else row for row in rows)


@pytest.fixture
def folder(sdk, dist, environment, machine, tmp_path):
    as_artifacts(sdk, tmp_path / "artifacts")
    return tmp_path


@pytest.mark.parametrize("snapshot", SNAPSHOTS, ids=lambda path: path.stem)
def test_the_text_is_as_in_the_snapshot(snapshot, folder, request):
    expected = snapshot.read_text()
    lines = [line for line in expected.splitlines() if line.startswith(PROMPT)]
    assert lines
    outputs = [stable(run_line(line.removeprefix(PROMPT), folder), folder) for line in lines]
    actual = "\n".join(f"{line}\n{output}" for line, output in zip(lines, outputs, strict=True))
    if request.config.getoption("--update-snapshots"):
        snapshot.write_text(actual)
    elif actual != expected:
        diff = difflib.unified_diff(
            expected.splitlines(), actual.splitlines(), snapshot.name, "now", lineterm=""
        )
        advice = "If this is meant, run: scripts/test tests/test_snapshots.py --update-snapshots"
        pytest.fail("\n".join([*diff, "", advice]), pytrace=False)
