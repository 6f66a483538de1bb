"""The pip commands in this package's errors, for when there is no native code to write them.

ROCm's names belong to strangers on PyPI, so a command always has an index.
"""

import importlib.util
import re
import shlex
import subprocess
import sys
from pathlib import Path

from . import _release


def install(extra: str = "") -> str:
    """The remedy that installs core, or what an extra brings."""
    is_prerelease = re.match(r"[\d!.]+(a|b|rc|(post\d+\.)?dev)", _release.VERSION)
    return _remedy("", " --pre" if is_prerelease else "", [f"rocm[{extra}]" if extra else "rocm"])


def reinstall(*distributions: str) -> str:
    """The remedy that replaces these wheels' files."""
    afresh = " --no-cache --link-mode copy"
    return _remedy(" --force-reinstall --no-deps", afresh, list(distributions))


def _remedy(flags: str, flags_for_uv: str, names: list[str]) -> str:
    python = (subprocess.list2cmdline if sys.platform == "win32" else shlex.join)([sys.executable])
    installers = Path(__file__).parents[1].glob("rocm-*.dist-info/INSTALLER")
    if any(file.read_bytes().strip() == b"uv" for file in installers):
        start = f"uv pip install --python {python}{flags}{flags_for_uv}"
    elif importlib.util.find_spec("pip"):
        # PowerShell takes a line that starts with a quote for a string.
        call = "& " if python.startswith('"') else ""
        start = f"{call}{python} -m pip install{flags}"
    else:
        start = f"pip --python {python} install{flags}"
    pins = " ".join(f'"{name}=={_release.VERSION}"' for name in names)
    return (
        f"Run `{start} --index-url INDEX {pins}`. INDEX is the index that these wheels came from; "
        "if that was a folder, give `--no-index --find-links FOLDER` instead."
    )
