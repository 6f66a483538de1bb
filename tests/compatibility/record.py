"""Records the installed rocwheel in a folder of its version's name, for all later ones to match.

Run it once for each release, at its tag. It needs MinGW and the corpus.

    PYTHONPATH=tests:sample .venv/bin/python tests/compatibility/record.py
"""

import json
import re
import shutil
import sys
import tempfile
from pathlib import Path

import devel
import interface
import make_sdk
import stored
from rocwheel import __version__
from support.commands import ROOT, build, check, rocwheel, run
from support.environments import Environment

ROCM_SDK_NAMES = [
    "rocm_sdk:*",
    "rocm_sdk._devel:get_devel_root",
    *(f"rocm_sdk.report:{name}" for name in ("Check", "Device", "Finding", "Report", "Stage")),
    *(
        f"rocm_sdk._dist_info:{name}"
        for name in (
            *("__version__", "PY_PACKAGE_SUFFIX_NONCE"),
            *("AVAILABLE_TARGET_FAMILIES", "DEFAULT_TARGET_FAMILY"),
            *("discover_current_target_family", "determine_target_family"),
            *(
                "ALL_LIBRARIES.*",
                "ALL_LIBRARIES.rocblas.*",
                "ALL_PACKAGES.*",
                "ALL_PACKAGES.core.*",
            ),
        )
    ),
]
# Only real libraries fill the keys that describe a simulated run.
SIMULATIONS = [
    "rocm-sdk test --simulate gfx1100 --json",
    "rocwheel check venv --simulate --python venv/bin/python --family gfx1100 --json",
]


def flags():
    """Each command's flags, hidden ones too, with the values that a flag can be given."""
    script = rocwheel("completions", "bash").stdout
    found = {}
    for command, words in re.findall(r'rocwheel__(?:subcmd__)?([a-z]+)\)\s+opts="(.*?)"', script):
        if command == "help":
            continue
        text = rocwheel(command, "-h").stdout
        takes_value = set(re.findall(r"(--[a-z-]+) <", text)) | {"-j", "--system-root"}
        choices = dict(re.findall(r"(--[a-z-]+) <[^<]*?possible\s+values:(.*?)]", text, re.S))
        found[command] = []
        for word in re.findall(r"(?<!\S)(?!-h |--help)[a-z-]+", words):
            if word in choices:
                found[command] += [f"{word}={x}" for x in re.findall(r"\w+", choices[word])]
            else:
                found[command].append(word + "=" * (word in takes_value))
    return found


def record_interface(scratch, sample_sdk):
    folder = interface.workspace(scratch, sample_sdk)
    lines = (interface.HERE / "commands.txt").read_text().splitlines()
    exits, shapes = interface.run_commands(folder, [x for x in lines if x and x[0] != "#"])
    codes = re.findall(r"^\| `([a-z-]+)` \|", (ROOT / "docs/findings.md").read_text(), re.M)
    return {
        "flags": flags(),
        "exits": exits,
        "json": shapes,
        "codes": sorted(codes),
        "rocwheel": interface.describe_python(sys.executable, ["rocwheel:*"]),
        "rocm_sdk": interface.describe_python(folder / "venv/bin/python", ROCM_SDK_NAMES),
        "action": interface.describe_action(),
    }


def record_simulations(scratch):
    corpus = Path(run(ROOT / "scripts/make-corpus").stdout.strip())
    build(corpus / "artifacts", "--compression=none", out=scratch / "dist").succeeded()
    Environment.on_corpus_glibc(scratch / "venv").install(scratch / "dist", installer="uv")
    exits, shapes = interface.run_commands(scratch, SIMULATIONS)
    # A later version may run what this one skips, and may find nothing to warn of.
    may_go = re.compile(r"= skipped|findings\[]").search
    shapes = {name: [x for x in facts if not may_go(x)] for name, facts in shapes.items()}
    return {"simulation exits": exits, "simulation json": shapes}


def record_files(scratch, sample_sdk, record):
    """Publishes three releases in an index, and returns what `check` said of each."""
    runtime = ["--runtime", stored.small_runtime(scratch / "runtime", __version__)]
    own = devel.add_to(shutil.copytree(sample_sdk, scratch / "own", symlinks=True))
    cache = ["--cache", record / "cache", "--cache-size", "16KB"]
    releases = {
        "1.0rc1": [own, *stored.add_own_files(own), *runtime, *cache],
        "2.0rc1": [sample_sdk, "--split=device", "--family=gfx1100,gfx1101", *runtime],
        "3.0rc1": [
            stored.windows_sdk(scratch / "windows"),
            *("--family=gfx1100", "--layout", stored.WINDOWS_LAYOUT),
        ],
    }
    reports = {}
    for version, arguments in releases.items():
        build(*arguments, out=scratch / version, version=version).succeeded()
        rocwheel("index", scratch / version, "--out", record / "index").succeeded()
        result = check(scratch / version).succeeded()
        reports[version] = {key: result.json[key] for key in ("packages", "coverage")}
        reports[version]["waived"] = [f["code"] for f in result.findings() if f["waived"]]
    return reports


def one_entry_a_line(document):
    def section(entries):
        if isinstance(entries, list):
            return json.dumps(entries)
        lines = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
        return "{\n" + ",\n".join(lines) + "\n}"

    return "{" + ",\n".join(f'"{name}": {section(x)}' for name, x in document.items()) + "}\n"


def main():
    record = interface.HERE / __version__
    record.mkdir()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        sample_sdk = make_sdk.make_sdk(scratch / "sample", [*make_sdk.DEFAULT_TARGETS, "gfx90a"])
        document = record_interface(scratch / "interface", sample_sdk)
        document |= record_simulations(scratch / "simulations")
        document["releases"] = record_files(scratch / "files", sample_sdk, record)
    (record / "record.json").write_text(one_entry_a_line(document))


if __name__ == "__main__":
    main()
