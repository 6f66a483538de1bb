"""The console scripts of a wheel. Each one becomes the program of its name."""

from __future__ import annotations

import functools
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from . import _tools

_SITE = Path(__file__).parents[1]
_CANNOT_RUN = 127


def __getattr__(name: str) -> Callable[[], NoReturn]:
    if name not in _tools.TOOLS:
        raise AttributeError(name)
    return functools.partial(_run, *_tools.TOOLS[name])


def _run(path: str, needs_devel: bool) -> NoReturn:
    # A command whose name no console script may have reaches this one through a shell script.
    called_as = Path(os.environ.pop("_ROCM_SDK_CALLED_AS", sys.argv[0])).name
    for variable, folders in _tools.SEARCH_PATHS.items():
        ours = [str(_SITE / folder) for folder in folders if (_SITE / folder).is_dir()]
        if searched := ours + list(filter(None, [os.environ.get(variable)])):
            os.environ[variable] = os.pathsep.join(searched)
    for variable in _tools.ROOT_VARIABLES:
        # One that is left from another ROCm would have these tools run that one's compiler.
        if not Path(os.environ.get(variable, "")).resolve().is_relative_to(_SITE.resolve()):
            os.environ.pop(variable, None)
    script = _tools.PYTHON_SCRIPTS.get(path)
    path = script or path
    program = _SITE / _tools.PAYLOAD / path
    if (root := _devel_root(expand=needs_devel)) and (root / path).is_file():
        program = root / path
    try:
        if script:
            # Its first line would take whichever Python is on PATH, and miss this one's packages.
            _hand_over(Path(sys.executable), [sys.executable, str(program), *sys.argv[1:]])
        _hand_over(program, [str(program.with_name(called_as)), *sys.argv[1:]])
    except OSError as error:
        remedy = "Run `rocm-sdk test --no-gpu`, which finds what is missing."
        print(f"error: cannot run {program}: {error.strerror}\n  {remedy}", file=sys.stderr)
        sys.exit(_CANNOT_RUN)


def _devel_root(expand: bool) -> Path | None:
    try:
        from rocm_sdk import _devel

        return _devel.get_devel_root() if expand else _devel.expanded_root()
    except ModuleNotFoundError:
        return None
    except ImportError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


def _hand_over(program: Path, arguments: list[str]) -> NoReturn:
    if sys.platform == "win32":
        import subprocess

        # The console sends Ctrl-C to the program too, and it decides.
        signal.signal(signal.SIGINT, lambda *_: None)
        code = subprocess.call([program, *arguments[1:]])
        # A crash's status, such as 0xC0000005, must be given as a signed number.
        sys.exit(code - (code >> 31 << 32))
    # Python ignores these, and the program would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    os.execv(program, arguments)
