"""Looks libraries up in the wheels' manifests, and loads them."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from collections.abc import Iterable
from pathlib import Path

from . import _dist_info, _manifest
from ._extension import native
from ._manifest import Library


def load(library: Library, rtld_global: bool) -> None:
    if os.environ.get("ROCM_SDK_VERBOSE") == "1":
        print(f"rocm_sdk: loading {library.name} from {library.path}", file=sys.stderr)
    if not library.comes_with_driver and (module := native()):
        module.load_library(library.manifest, library.name, rtld_global)
    else:
        from . import _ctypes_loader

        library.set_variables()
        _ctypes_loader.load(library, rtld_global)


def prepare_installed() -> None:
    """Makes every installed DLL findable. A DLL has no RPATH, and a later import may need any."""
    for role in ("core", "libraries"):
        # What is absent or damaged is reported when it is asked for.
        with contextlib.suppress(ModuleNotFoundError, OSError):
            for library in _dist_info.ALL_PACKAGES[role].libraries().values():
                _prepare(library)


def _prepare(library: Library) -> None:
    """Lets whatever imports this DLL find it, and lets the DLL find its kernels."""
    library.set_variables()
    if not library.comes_with_driver:
        for file in (*library.dependencies, library.path):
            _register(file.parent)


@functools.cache
def _register(folder: Path) -> None:
    if sys.platform == "win32" and folder.is_dir():
        os.add_dll_directory(str(folder))


def find(names: Iterable[str]) -> list[Library]:
    found = []
    for name in names:
        entry = _dist_info.ALL_LIBRARIES.get(name)
        if entry is None:
            known = ", ".join(_dist_info.ALL_LIBRARIES)
            raise ModuleNotFoundError(f"Unknown rocm library {name!r}. The names are: {known}.")
        if not (entry.dll_pattern if os.name == "nt" else entry.so_pattern):
            continue
        library = entry.package.libraries().get(name) or _left_to_the_driver(name)
        if library and library.path.is_file():
            found.append(library)
        elif not entry.optional:
            cause = f"{library.path} is gone" if library else _why_absent(entry.package)
            if library and library.comes_with_driver:
                cause = f"it comes with AMD's display driver, but there is no {library.path}"
            raise FileNotFoundError(f"Could not find rocm library {name!r}: {cause}.")
    return found


def _why_absent(package: _dist_info.PackageEntry) -> str:
    only = ",".join(_manifest.only(package.manifest_path()))
    return "this release does not have it" + (f", as it was built with --only {only}" * bool(only))


def _left_to_the_driver(name: str) -> Library | None:
    """A driver's DLL is listed by the wheel that needs it, which may not be core."""
    try:
        return _dist_info.ALL_PACKAGES["libraries"].libraries().get(name)
    except ModuleNotFoundError:
        return None
