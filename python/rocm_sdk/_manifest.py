"""Reads the libraries that a wheel's manifest lists. docs/wheels.md describes the format."""

from __future__ import annotations

import functools
import json
import os
from pathlib import Path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_SCHEMA = 1


class Library:
    comes_with_driver = False

    def __init__(self, name: str, manifest: Path, entry: dict[str, Any]) -> None:
        site, path = manifest.parents[2], entry["path"]
        self.name = name
        self.manifest = manifest
        self.relative_path: str = path
        self.path: Path = site / path
        self.dependencies = [site / needed for needed in entry["load_order"] if needed != path]
        self.exclusive = [site / file for file in entry.get("exclusive", ())]
        variable, kernels = entry.get("kernels_variable"), entry.get("kernels")
        self._kernel_folders = {variable: str(site / kernels)} if variable and kernels else {}
        self._workarounds: dict[str, str] = dict(entry.get("variables", {}))

    def set_variables(self) -> None:
        """Sets those that it needs, unless the user has."""
        for variable, folder in self._kernel_folders.items():
            os.environ[variable] = os.environ.get(variable) or folder
        for variable, value in self._workarounds.items():
            os.environ.setdefault(variable, value)


class DriverLibrary(Library):
    """A DLL that the wheels leave to Windows's display driver."""

    comes_with_driver = True

    def __init__(self, name: str, manifest: Path, file_name: str) -> None:
        super().__init__(name, manifest, {"path": file_name, "load_order": []})
        self.path = Path(os.environ.get("SYSTEMROOT", ""), "System32", file_name)


@functools.cache
def read(file: str) -> dict[str, Library]:
    path = Path(file)
    try:
        manifest = json.loads(path.read_bytes())
        if manifest["schema"] != _SCHEMA:
            raise ValueError(f"its schema is {manifest['schema']}, not {_SCHEMA}")
        drivers, own = manifest.get("driver_libraries", {}), manifest["libraries"]
        return {
            **{name: DriverLibrary(name, path, dll) for name, dll in drivers.items()},
            **{name: Library(name, path, entry) for name, entry in own.items()},
        }
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        from . import _pip

        remedy = _pip.reinstall(path.stem)
        raise OSError(f"Cannot read {path}: {error}. {remedy}") from None


def only(file: str | None) -> list[str]:
    """The libraries of `build --only`, from a manifest that `read` has accepted."""
    return list(json.loads(Path(file).read_bytes()).get("only", ())) if file else []
