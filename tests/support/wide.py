"""The wide corpus: whole ROCm stacks, packed as users would pack them."""

import sys
from dataclasses import dataclass
from pathlib import Path

from .commands import ROOT, run
from .environments import Environment
from .smoke import smoke

# Sid's RCCL is built for ROCm 5.
FLAGS = {"rocm6": ["--allow", "missing-library:librccl.so*"], "rocm7": [], "conda": []}


def fetch(name):
    """One of scripts/make-wide's folders. Never write into it."""
    return Path(run(ROOT / "scripts/make-wide", name).stdout.strip())


def prefix(name):
    return fetch(name) if name == "conda" else fetch(name) / "usr"


@dataclass
class Stack:
    """A stack's wheels, installed on what looks like a machine that is new enough for them."""

    name: str
    environment: Environment

    @property
    def launcher(self):
        # conda's libraries need a new C++ runtime, and so get the tag of a glibc that has one.
        tree = prefix("rocm6" if self.name == "conda" else self.name)
        return [ROOT / "scripts/with-glibc", tree / "lib/x86_64-linux-gnu"]

    @classmethod
    def install(cls, name, dist, root):
        stack = cls(name, Environment.create(root))
        pip = [sys.executable, "-m", "pip", "--python", stack.environment.python, "--isolated"]
        extras = "devel" if name == "conda" else "libraries,devel"
        stack.run(*pip, "install", "--no-index", "--find-links", dist, f"rocm[{extras}]")
        return stack

    def run(self, *command, **options):
        return run(*self.launcher, *command, **options)

    def script(self, name, *arguments, **options):
        return self.run(self.environment.root / "bin" / name, *arguments, **options)

    def test(self, *flags, **variables):
        command = [self.environment.root / "bin/rocm-sdk", "test", "--json", *flags]
        return smoke(*self.launcher, *command, **variables)
