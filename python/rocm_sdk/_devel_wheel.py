"""Finds the installed devel wheel, and the runtime wheels whose files its root links to."""

from __future__ import annotations

from pathlib import Path

from . import _dist_info, _release


class Devel:
    """The installed devel wheel, and the runtime wheels that go with it."""

    def __init__(self) -> None:
        packages = _dist_info.ALL_PACKAGES
        for family in (_dist_info.installed_family(), *_dist_info.AVAILABLE_TARGET_FAMILIES):
            if family or not packages["devel"].is_target_specific:
                self.name = packages["devel"].get_dist_package_name(family)
                if folder := _dist_info.package_folder(self.name.replace("-", "_")):
                    self.package = Path(folder)
                    break
        else:
            raise packages["devel"].not_installed()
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
        installed = _dist_info.installed_wheels(str(self.site))
        self.installed = {name: Path(folder) for name, folder in installed.items()}
        # By `.dist-info` folder: the payload's name.
        self.runtime = {
            self.installed[name.lower()]: payload
            for name, payload in payloads.items()
            if name.lower() in self.installed
        }

    def mark(self, dist_info: Path) -> Path:
        """Exists once a wheel is linked. Its RECORD lists this, so an upgrade removes it.

        It is empty, unless the file system refused hard links and the files had to be copied.
        """
        return self.links.with_name(f"{dist_info.stem}.linked")

    def is_current(self) -> bool:
        marks = [self.links, *map(self.mark, self.runtime)]
        return not self.tar.exists() and all(mark.exists() for mark in marks)

    def is_copied_apart(self) -> bool:
        """Whether hard links have become copies, as `cp -r` and some image builders leave them."""
        if any(self.mark(dist_info).stat().st_size for dist_info in self.runtime):
            return False
        hip = _dist_info.ALL_PACKAGES["core"].libraries().get("amdhip64")
        if hip is None:
            return False
        link = self.root / hip.relative_path.partition("/")[2]
        return link.exists() and hip.path.exists() and not link.samefile(hip.path)
