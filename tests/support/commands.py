"""Runs rocwheel as its users do."""

import json
import os
import resource
import subprocess
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

ROOT = Path(__file__).parents[2]
TOOLS = Path(sys.executable).parent
ROCWHEEL = TOOLS / "rocwheel"
VERSION = "6.4.0"
CORE = "_rocm_sdk_core"
LIBRARIES = "_rocm_sdk_libraries_gfx110X_dgpu"

# Starts a command that file modes hold back. Root has to give up CAP_DAC_OVERRIDE for that.
_DROP_OVERRIDE = """
import ctypes, os, sys
PR_CAPBSET_DROP, CAP_DAC_OVERRIDE = 24, ctypes.c_ulong(1)
assert os.geteuid() or ctypes.CDLL(None).prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE) == 0
os.execv(sys.argv[1], sys.argv[1:])
"""
UNPRIVILEGED = (sys.executable, "-c", _DROP_OVERRIDE)

# Options that run a command within 1 GB of address space.
CAPPED = {
    "preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9)),
    "env": {"RAYON_NUM_THREADS": "2"},
    "timeout": 120,
}


def run(*command, check=True, env=None, **options):
    """Runs a program, with `env` added to the environment."""
    path = f"{TOOLS}{os.pathsep}{os.environ['PATH']}"
    process = subprocess.run(
        [str(part) for part in command],
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        env={**os.environ, "PATH": path, **(env or {})},
        **options,
    )
    assert not check or process.returncode == 0, f"{command}\n{process.stdout}{process.stderr}"
    return process


@dataclass
class Result:
    code: int
    stdout: str
    stderr: str

    @cached_property
    def json(self):
        return json.loads(self.stdout)

    def findings(self, code=None, severity=None):
        return [
            finding
            for finding in self.json["findings"]
            if code in (None, finding["code"]) and severity in (None, finding["severity"])
        ]

    def only(self, code, severity="error"):
        """The one finding of this code, which must also be the only one of its severity if that
        is error."""
        [finding] = self.findings(code, severity)
        errors = [finding] if severity == "error" else []
        assert (self.findings(severity="error"), self.code) == (errors, len(errors))
        return finding

    def succeeded(self):
        is_json = self.code == 1 and self.stdout.startswith("{")
        assert self.code == 0, self.findings(severity="error") if is_json else self
        return self

    def refusal(self):
        """The message of a command that could not do its job."""
        assert self.code == 2, self.stdout + self.stderr
        return self.stderr


def rocwheel(*arguments, **options):
    process = run(ROCWHEEL, *arguments, check=False, **options)
    assert "panicked" not in process.stderr, process.stderr
    assert "Traceback" not in process.stderr, process.stderr
    return Result(process.returncode, process.stdout, process.stderr)


def build(*arguments, out, version=VERSION, **options):
    return rocwheel("build", *arguments, "--version", version, "--out", out, "--json", **options)


def check(*arguments, **options):
    return rocwheel("check", *arguments, "--json", **options)


def index(*arguments, out, **options):
    return rocwheel("index", *arguments, "--out", out, "--json", **options)
