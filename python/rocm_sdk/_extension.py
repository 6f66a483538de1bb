"""The extension module in the core wheel, and the quick way to load a library through it."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import os
from types import ModuleType

from . import _c_entry, _dist_info

_CORE = _dist_info.ALL_PACKAGES["core"]


@functools.cache
def native() -> ModuleType | None:
    """The extension module in the core wheel, if it has one that suits this Python."""
    name = f"{_CORE.get_py_package_name()}._native"
    try:
        spec = importlib.util.find_spec(name)
        is_fit = spec is not None and _c_entry.can_import(str(spec.origin))
        return importlib.import_module(name) if is_fit else None
    except ImportError:
        return None


def commands() -> ModuleType | _c_entry.CEntry:
    """What has the module's `main` and `simulate`. Raises ImportError with why nothing does."""
    if module := native():
        return module
    from pathlib import Path

    from . import _pip, _record

    core, package = _CORE.get_dist_package_name(), _CORE.get_py_package_name()
    if not (folder := _dist_info.package_folder(package)):
        raise _CORE.not_installed()
    site = Path(folder).parent
    dist_info = _dist_info.installed_wheels(str(site)).get(core)
    rows = _record.read(Path(dist_info)) if dist_info else {}
    modules = [path for path in rows if path.startswith(f"{package}/_native.")]
    if not modules:
        raise ImportError(
            f"{core} was packed without rocwheel's runtime for this platform. The libraries work, "
            "but this command needs it. Ask whoever built the wheels to give `--runtime`."
        )
    path = modules[0]
    try:
        return _c_entry.CEntry(str(site / path))
    except (OSError, AttributeError, ImportError) as error:
        remedy = "Use another Python, or send this message to whoever built the wheels."
        if _record.fault(site / path, rows[path]):
            remedy = f"It is not as it was installed. {_pip.reinstall(core)}"
        raise ImportError(f"this Python cannot load {path}: {error}. {remedy}") from None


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
