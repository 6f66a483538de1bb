"""Finds the installed devel wheel, and the runtime wheels whose files its root links to."""

from __future__ import annotations

import importlib.util
import os
from pathlib import Path

from . import _dist_info, _release


class Devel:
    """The installed devel wheel, and the runtime wheels that go with it."""

    def __init__(self) -> None:
        packages = _dist_info.ALL_PACKAGES
        for family in (_dist_info.installed_family(), *_dist_info.AVAILABLE_TARGET_FAMILIES):
            if family or not packages["devel"].is_target_specific:
                self.name = packages["devel"].get_dist_package_name(family)
                spec = importlib.util.find_spec(self.name.replace("-", "_"))
                # An uninstall can leave a folder, which Python takes for a package with no origin.
                if spec and spec.origin:
                    self.package = Path(spec.origin).parent
                    break
        else:
            raise ModuleNotFoundError(
                "The ROCm devel wheel is not installed. Run `pip install "
                f'"rocm[devel]=={_dist_info.__version__}"` with the index that ROCm came from.'
            )
        self.tar = self.package / "_devel.tar"
        self.lock = self.package / "_devel.lock"
        self.site = self.package.parent
        self.root = self.site / packages["devel"].get_py_package_name(family)
        self.links = self.root / ".rocwheel/links"

        core, libraries = packages["core"], packages["libraries"]
        payloads = {core.get_dist_package_name(): core.get_py_package_name()}
        if family := family or _dist_info.DEFAULT_TARGET_FAMILY:
            devices = map(packages["device"].get_dist_package_name, _release.FAMILIES)
            names = [libraries.get_dist_package_name(family), *devices]
            payloads |= dict.fromkeys(names, libraries.get_py_package_name(family))
        # By name: the `.dist-info` folder.
        self.installed = {
            entry.partition("-")[0].lower().replace("_", "-"): self.site / entry
            for entry in os.listdir(self.site)  # noqa: PTH208
            if entry.endswith(".dist-info")
        }
        # By `.dist-info` folder: the payload's name.
        self.runtime = {
            self.installed[name.lower()]: payload
            for name, payload in payloads.items()
            if name.lower() in self.installed
        }

    def mark(self, dist_info: Path) -> Path:
        """Exists once a wheel is linked. Its RECORD lists this, so an upgrade removes it."""
        return self.links.with_name(f"{dist_info.stem}.linked")

    def is_current(self) -> bool:
        marks = [self.links, *map(self.mark, self.runtime)]
        return not self.tar.exists() and all(mark.exists() for mark in marks)
