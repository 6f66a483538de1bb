"""Fresh virtual environments to install wheels into."""

import contextlib
import sys
from dataclasses import dataclass
from pathlib import Path

from .commands import ROOT, TOOLS, run


@dataclass
class Environment:
    root: Path

    @classmethod
    def create(cls, root):
        run(sys.executable, "-m", "venv", "--without-pip", root)
        return cls(root)

    @classmethod
    def on_corpus_glibc(cls, root):
        run(ROOT / "scripts/make-venv", root)
        return cls(root)

    @property
    def python(self):
        return self.root / "bin/python"

    @property
    def site(self):
        return next(self.root.glob("lib/python*/site-packages"))

    def pip(self, *arguments, installer="pip", **options):
        """Runs pip or uv on this environment, with no configuration and no cache."""
        command = {
            "pip": [sys.executable, "-m", "pip", "--python", self.python, "--isolated", *arguments],
            "uv": [TOOLS / "uv", "pip", *arguments, "--python", self.python, "--no-config"],
        }
        return run(*command[installer], "--no-cache-dir", **options)

    def install(self, dist, requirement="rocm[libraries]", *flags, **options):
        self.pip("install", "--no-index", "--find-links", dist, *flags, requirement, **options)
        return self

    def evaluate(self, code, *arguments, **options):
        """What a program prints."""
        return run(self.python, "-c", code, *arguments, cwd=self.root, **options).stdout.strip()

    def distributions(self):
        return sorted(path.name.split("-")[0] for path in self.site.glob("*.dist-info"))


def linked(dist, folder, mode, requirement):
    """An install whose files uv has linked or copied from its cache."""
    environment = Environment.create(folder / "venv")
    flags = ["--no-config", "--cache-dir", folder / "cache", "--link-mode", mode]
    source = ["--no-index", "--find-links", dist]
    run(
        TOOLS / "uv", "pip", "install", "--python", environment.python, *flags, *source, requirement
    )
    return environment


@contextlib.contextmanager
def replaced(contents):
    """Gives each path new bytes, or removes it for None, and then puts everything back."""
    saved = {}
    try:
        for index, (path, content) in enumerate(contents.items()):
            site = next(parent for parent in path.parents if parent.name == "site-packages")
            saved[path] = path.rename(site.parent / f"saved-{index}")
            if content is not None:
                path.write_bytes(content)
        yield
    finally:
        for path, original in saved.items():
            original.replace(path)
