"""The extension module in the core wheel, and the quick way to load a library through it."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import os
import sys
from types import ModuleType

from . import _dist_info


@functools.cache
def native() -> ModuleType | None:
    """The extension module in the core wheel, if it has one that suits this Python."""
    name = _dist_info.ALL_PACKAGES["core"].get_py_package_name() + "._native"
    try:
        spec = importlib.util.find_spec(name)
        # A free-threaded Python offers to import an abi3 module, and then crashes.
        abi3 = ("_native.abi3.so", "_native.pyd")
        if spec is None or ("free-threading" in sys.version and str(spec.origin).endswith(abi3)):
            return None
        return importlib.import_module(name)
    except ImportError:
        return None


def preload(name: str, rtld_global: bool) -> bool:
    """Loads a library in the usual case, without the 10 ms that importing json and pathlib takes.

    If this returns False, `_loader` deals with the case or says what is wrong.
    """
    entry, module = _dist_info.ALL_LIBRARIES.get(name), native()
    if not entry or not module or os.name == "nt" or os.environ.get("ROCM_SDK_VERBOSE") == "1":
        return False
    manifest = entry.package.manifest_path()
    if manifest is None:
        return False
    try:
        module.load_library(manifest, name, rtld_global)
    except OSError:
        return False
    return True
