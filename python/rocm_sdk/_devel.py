"""Expands the devel wheel into a whole ROCm install, beside the other wheels' payloads.

The wheel's tar holds what only developers need, and the names that are links. The runtime wheels'
files are hard-linked in, whichever of them are installed. docs/devel.md has the rest.

A kill at any point is safe. A path is in RECORD before it exists, and each step ends by leaving a
mark: the tar is deleted once it is unpacked, and a wheel gets a `.linked` file once it is linked.
"""

from __future__ import annotations

import errno
import os
from pathlib import Path

from . import _dist_info
from ._devel_wheel import Devel


class ExpansionError(ImportError):
    def __init__(self, root: Path, cause: str, remedy: str) -> None:
        super().__init__(f"Cannot expand {root}: {cause}. {remedy}")
        self.cause, self.remedy = cause, remedy


def get_devel_root() -> Path:
    """The root of the development SDK, expanded and brought up to date if need be.

    Raises ModuleNotFoundError without the devel wheel, and ImportError if it cannot be expanded.
    """
    devel = Devel()
    return devel.root if devel.is_current() else _expanded(devel)


def repair() -> Path:
    """`get_devel_root`, but also mends the links, and raises for a file that is damaged."""
    return _expanded(Devel(), distrust=True)


def _expanded(devel: Devel, distrust: bool = False) -> Path:
    from . import _expand

    try:
        if distrust and devel.is_current() and not os.access(devel.lock, os.W_OK):
            _expand.verify(devel)
        else:
            _expand.expand(devel, distrust)
    except _expand.FAILURES as error:
        raise ExpansionError(devel.root, str(error), _remedy(devel, error)) from error
    return devel.root


def expanded_root() -> Path | None:
    """The root, if it is ready for use as it is."""
    devel = Devel()
    return devel.root if devel.is_current() else None


def trouble() -> dict[str, object] | None:
    """What keeps the root from working as it should, for the smoke test."""
    devel = Devel()
    try:
        get_devel_root()
    except ExpansionError as error:
        cause, remedy = f"it cannot be expanded, so the compilers fail: {error.cause}", error.remedy
        return {"root": devel.root.name, "cause": cause, "remedy": remedy, "is_usable": False}
    if not devel.is_copied_apart():
        return None
    cause = "its hard links have become copies, so a program may load a library twice"
    return {"root": devel.root.name, "cause": cause, "remedy": _init_as_owner(), "is_usable": True}


def _init_as_owner() -> str:
    import sysconfig

    return (
        "Run `rocm-sdk init` once as the user who installed it, while it can be written; that "
        f"command is in {sysconfig.get_path('scripts')}."
    )


def _remedy(devel: Devel, error: Exception) -> str:
    from . import _pip

    number = error.errno if isinstance(error, OSError) else None
    if number in (errno.EACCES, errno.EPERM, errno.EROFS):
        own = "Or install ROCm in a virtual environment of your own."
        return f"This install is read-only. {_init_as_owner()} {own}"
    if number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return "Free some space, and run `rocm-sdk init` again."
    if number in (errno.EMFILE, errno.ENFILE, errno.ENOMEM) or isinstance(error, RuntimeError):
        return "Raise that limit (`ulimit -a` lists them), and run `rocm-sdk init` again."
    return _dist_info.mixed_releases() or _pip.reinstall(*devel.installed)
