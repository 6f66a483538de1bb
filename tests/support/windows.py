"""Runs Windows programs: under Wine, or directly where the tests themselves run on Windows."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .commands import ROOT, build, run
from .smoke import SmokeResult

IS_NATIVE = os.name == "nt"


def windows_path(path):
    return str(path) if IS_NATIVE else "Z:" + str(path).replace("/", "\\")


@dataclass
class Windows:
    """What scripts/make-windows writes: rocwheel's Windows wheel, a Python and a Wine prefix."""

    root: Path

    @classmethod
    @contextmanager
    def started(cls):
        """Wine's own processes start first, or they would hold a program's pipes open."""
        windows = cls(ROOT / "build/windows")
        if IS_NATIVE:
            yield windows
            return
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        env = {**os.environ, **windows.variables}
        with subprocess.Popen(["wine", "cmd"], stdin=subprocess.PIPE, env=env, **quiet):
            subprocess.run(["wine", "cmd", "/c", "exit"], env=env, check=True, **quiet)
            yield windows

    @property
    def variables(self):
        return {
            "WINEPREFIX": str(self.root / "wine"),
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "mscoree,mshtml=;winedbg.exe=d",
            "PYTHONUTF8": "1",
        }

    @property
    def python(self):
        return self.root / "python/python.exe"

    @property
    def wheel(self):
        [wheel] = self.root.glob("dist/*.whl")
        return wheel

    @property
    def third_party(self):
        """Real sqlite3, bz2 and zstd DLLs, built by MSVC."""
        return self.root / "python/Library/bin"

    def run(self, *command, check=True, **variables):
        """Arguments that are paths become Windows's."""

        def spell(value):
            return windows_path(value) if isinstance(value, Path) else value

        env = {**self.variables, **{k: spell(v) for k, v in variables.items()}}
        command = [*([] if IS_NATIVE else ["wine"]), *map(spell, command)]
        return run(*command, check=check, env=env, input="", timeout=600)

    def build(self, *arguments, out):
        return build(*arguments, "--runtime", self.wheel, out=out)

    def install(self, root, *arguments):
        """A fresh virtual environment, into which Windows's pip has installed something."""
        self.run(self.python, "-m", "venv", "--without-pip", root)
        environment = WindowsEnvironment(self, root)
        environment.pip("install", "--no-index", "--no-compile", *arguments)
        return environment

    def pack_and_install(self, folder, *arguments, extras="libraries"):
        self.build(*arguments, out=folder / "dist").succeeded()
        return self.install(folder / "venv", "--find-links", folder / "dist", f"rocm[{extras}]")


@dataclass
class WindowsEnvironment:
    windows: Windows
    root: Path

    @property
    def python(self):
        return self.root / "Scripts/python.exe"

    @property
    def site(self):
        return self.root / "Lib/site-packages"

    def copy(self, root):
        """One that a test may damage. Its console scripts still run the original."""
        return WindowsEnvironment(self.windows, Path(shutil.copytree(self.root, root)))

    def pip(self, *arguments):
        pip = ["-m", "pip", "--isolated", "--disable-pip-version-check", "--no-cache-dir"]
        self.windows.run(self.windows.python, *pip, "--python", self.python, *arguments)

    def script(self, name, *arguments, **options):
        return self.windows.run(self.root / f"Scripts/{name}.exe", *arguments, **options)

    def evaluate(self, code, *arguments, **variables):
        return self.windows.run(self.python, "-c", code, *arguments, **variables).stdout.strip()

    def test(self, *flags, **variables):
        command = [self.python, "-m", "rocm_sdk", "test", "--json", *flags]
        process = self.windows.run(*command, check=False, **variables)
        assert process.stdout, process.stderr
        return SmokeResult(process.returncode, process.stdout, process.stderr)
