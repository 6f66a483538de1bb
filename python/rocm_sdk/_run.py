"""`rocm-sdk run`: runs a program against the installed wheels."""

from __future__ import annotations

import contextlib
import errno
import os
import shutil
import signal
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from . import _devel, _dist_info, _extension, _home
from ._manifest import Library

# As a shell's.
_BAD_USAGE, _CANNOT_RUN, _NOT_FOUND = 2, 126, 127


def run(command: Sequence[str], target: str | None, time_limit: int | None) -> int:
    """Returns the command's exit code, unless this process becomes the command."""
    if target is not None:
        # `rocm_sdk` would choose among families by the machine's own GPUs.
        os.environ["ROCM_SDK_TARGET_FAMILY"] = target.strip().lower().partition(":")[0]
    try:
        _prepare_environment()
    except (ImportError, OSError) as error:
        return _fail(str(error), _BAD_USAGE)
    if sys.platform != "win32":
        # Python ignores these, and the program would inherit that.
        for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored, signal.SIG_DFL)
    try:
        if target is not None:
            return _simulate(command, target, time_limit)
        return _hand_over(command)
    except OSError as error:
        remedy = "Check its name, its permissions and the interpreter that it names."
        code = _NOT_FOUND if error.errno == errno.ENOENT else _CANNOT_RUN
        cause = os.strerror(error.errno) if error.errno else error
        return _fail(f"cannot run {command[0]}: {cause}\n  {remedy}", code)


def _fail(message: str, code: int) -> int:
    print(f"error: {message}", file=sys.stderr)
    return code


def _prepare_environment() -> None:
    packages = _dist_info.ALL_PACKAGES
    libraries = list(packages["core"].libraries().values())
    with contextlib.suppress(ModuleNotFoundError):
        libraries += packages["libraries"].libraries().values()
    libraries = [library for library in libraries if not library.comes_with_driver]
    for library in libraries:
        library.set_variables()
    _home.provide()
    folders = [file.parent for library in libraries for file in _searched_files(library)]
    with contextlib.suppress(ModuleNotFoundError):
        root = _devel.get_devel_root()
        os.environ["ROCM_PATH"] = os.environ["ROCM_HOME"] = str(root)
        if "HIP_PATH" in os.environ:
            os.environ["HIP_PATH"] = str(root)
        _put_first("PATH", [root / "bin"])
        if sys.platform != "win32":
            # It has the unversioned names that some programs open.
            folders.append(root / "lib")
    _put_first("PATH" if sys.platform == "win32" else "LD_LIBRARY_PATH", folders)


def _searched_files(library: Library) -> list[Path]:
    """A shared object finds its dependencies by its RPATH, which keeps them from other programs."""
    return [library.path, *library.dependencies] if sys.platform == "win32" else [library.path]


def _put_first(variable: str, folders: Iterable[Path]) -> None:
    ours = list(dict.fromkeys(map(str, folders)))
    if unfit := next((folder for folder in ours if os.pathsep in folder), None):
        remedy = "Install into a folder with a plainer name."
        raise OSError(f"{unfit} cannot go on {variable}, since it has a `{os.pathsep}`. {remedy}")
    # An empty entry would mean the current folder.
    theirs = os.environ.get(variable, os.defpath if variable == "PATH" else "")
    os.environ[variable] = os.pathsep.join(filter(None, [*ours, theirs]))


def _hand_over(command: Sequence[str]) -> int:
    if sys.platform != "win32":
        os.execvp(command[0], list(command))
    import subprocess

    # The console sends Ctrl-C to the program too, and it decides.
    signal.signal(signal.SIGINT, lambda *_: None)
    code = subprocess.call([shutil.which(command[0]) or command[0], *command[1:]])
    # A crash's status, such as 0xC0000005, must be given as a signed number.
    return code - (code >> 31 << 32)


def _simulate(command: Sequence[str], target: str, time_limit: int | None) -> int:
    if sys.platform != "linux":
        return _fail("--simulate: the simulator is for Linux only\n  Leave it out.", _BAD_USAGE)
    try:
        commands = _extension.commands()
    except ImportError as error:
        return _fail(f"--simulate: {error}", _BAD_USAGE)
    if not hasattr(commands, "simulate"):
        cause = "rocm-sdk-core was packed with a `--runtime` that is older than the simulator"
        return _fail(f"--simulate: {cause}\n  Ask for wheels with a newer one.", _BAD_USAGE)
    manifest = str(_dist_info.ALL_PACKAGES["core"].manifest_path())
    code: int = commands.simulate(manifest, target, time_limit, command)
    if code < 0:
        _die_of(-code)
    return code


def _die_of(number: int) -> None:
    """A shell stops its script only if a command really dies of SIGINT."""
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(OSError):
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
    signal.raise_signal(number)
    sys.exit(128 + number)
