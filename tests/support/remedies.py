"""Carries out a remedy as its reader would."""

import json
import re
import shlex
import shutil
import sys

import devel

from . import native
from .commands import build, run
from .inputs import put

# With these, the JSON report has nothing to mask.
UNMASKED = {"HOME": "/", "USER": "", "LOGNAME": ""}
EVERYTHING = "rocm[libraries-gfx1100,devel]"
HIPCC = """#!/bin/sh
root=${HIP_PATH:-${ROCM_PATH:-${0%/bin/hipcc}}}
"${HIP_CLANG_PATH:-$root/lib/llvm/bin}/clang++" "$@" || { echo "failed to execute"; exit 1; }
"""
PRINT_VARIABLES = "import json, os; print(json.dumps(dict(os.environ)))"


def commands(remedy):
    """Those in its first sentence that has any. Later sentences give alternatives."""
    sentences = re.split(r"(?<=\.) (?=[A-Z])(?=(?:[^`]*`[^`]*`)*[^`]*$)", remedy)
    return next(re.findall(r"`([^`]+)`", sentence) for sentence in sentences if "`" in sentence)


def follow(remedy, folder=None, *, prelude="", **variables):
    """Runs its commands in a shell that has `variables`, and returns the variables that it then
    has in their place. `folder` holds the wheels, for a command that has a placeholder."""
    script = "\n".join(commands(remedy))
    if folder:
        assert "--no-index --find-links FOLDER" in remedy
        source = f"--no-index --find-links {shlex.quote(str(folder))}"
        script = script.replace("--index-url INDEX", source)
    for line in script.splitlines():
        if "pip" in line and " install " in line:
            assert re.search("--no-index|--index-url (file:|http://127.0.0.1)", line), line
    report = shlex.join([sys.executable, "-c", PRINT_VARIABLES])
    script = f"{prelude}\nset -e\n{report}\n({{ {script}\n}} >&2; {report})"
    variables = {name: str(value) for name, value in variables.items()}
    quiet = {"PIP_NO_CACHE_DIR": "1", "UV_NO_CONFIG": "1", "UV_NO_CACHE": "1"}
    printed = run("bash", "-c", script, env=variables | quiet).stdout
    before, after = map(json.loads, printed.splitlines())
    return {
        name: value
        for name, value in after.items()
        if name in variables or (value != before.get(name) and name not in ("_", "SHLVL"))
    }


def mended(machine, environment, finding, folder=None, flags=(), **variables):
    """The test's result after a finding's remedy, which must leave nothing more to do."""
    variables = follow(finding["remedy"], folder, **variables)
    result = machine.test(environment, *flags, **variables).succeeded()
    assert result.json["first"] is None
    return result


def with_compiler(sample_sdk, out):
    """Builds wheels with a devel wheel, and a hipcc that finds its clang as the real one does."""
    sdk = devel.add_to(shutil.copytree(sample_sdk, out / "sdk", symlinks=True))
    put(sdk / "bin/hipcc", HIPCC)
    native.program(sdk / "lib/llvm/bin/clang++")
    build(sdk, "--family", "gfx110X-dgpu", "--split", "device", out=out / "dist").succeeded()
