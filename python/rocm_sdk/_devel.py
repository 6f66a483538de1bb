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

from ._devel_wheel import Devel


def get_devel_root() -> Path:
    """The root of the development SDK, expanded and brought up to date if need be.

    Raises ModuleNotFoundError without the devel wheel, and ImportError if it cannot be expanded.
    """
    devel = Devel()
    return devel.root if devel.is_current() else _expanded(devel)


def repair() -> Path:
    """`get_devel_root`, but also puts back links that were removed by hand."""
    devel = Devel()
    is_read_only = not os.access(devel.lock, os.W_OK)
    return devel.root if is_read_only and devel.is_current() else _expanded(devel)


def _expanded(devel: Devel) -> Path:
    from . import _expand

    try:
        _expand.expand(devel)
    except _expand.FAILURES as error:
        raise ImportError(f"Cannot expand {devel.root}: {error}. {_remedy(error)}") from error
    return devel.root


def expanded_root() -> Path | None:
    """The root, if it is ready for use as it is."""
    devel = Devel()
    return devel.root if devel.is_current() else None


def _remedy(error: Exception) -> str:
    number = error.errno if isinstance(error, OSError) else None
    if number in (errno.EACCES, errno.EPERM, errno.EROFS):
        return (
            "This install is read-only. Run `rocm-sdk init` once as the user who installed it, or "
            "install ROCm in a virtual environment of your own."
        )
    if number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return "Free some space, and run `rocm-sdk init` again."
    return "Reinstall the ROCm wheels with `pip install --force-reinstall`."
