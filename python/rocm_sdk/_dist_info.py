"""The release's packages and libraries, under the names that other projects import from here."""

from __future__ import annotations

import os

from . import _release

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec

    from ._manifest import Library

__version__ = _release.VERSION
PY_PACKAGE_SUFFIX_NONCE = _release.SUFFIX
AVAILABLE_TARGET_FAMILIES = list(_release.FAMILIES)
DEFAULT_TARGET_FAMILY = next(iter(_release.FAMILIES), None)


def package_folder(name: str) -> str | None:
    """The folder of a package, if it is installed."""
    import importlib.util

    spec = importlib.util.find_spec(name)
    # An uninstall can leave a folder, which Python takes for a package with no origin.
    return spec.origin.rpartition(os.sep)[0] if spec and spec.origin else None


class PackageEntry:
    def __init__(self, logical_name: str, dist_package_template: str) -> None:
        self.logical_name = logical_name
        self.dist_package_template = dist_package_template
        self.is_target_specific = "{target_family}" in dist_package_template
        stem = dist_package_template.removesuffix("-{target_family}").replace("-", "_")
        self.pure_py_package_name = "rocm_sdk" if logical_name == "meta" else stem

    def get_dist_package_name(self, target_family: str | None = None) -> str:
        if self.is_target_specific and target_family is None:
            raise ValueError(f"The {self.logical_name} package needs a target family.")
        without_features = target_family and target_family.partition(":")[0]
        return self.dist_package_template.format(target_family=without_features)

    def get_py_package_name(self, target_family: str | None = None) -> str:
        name = self.get_dist_package_name(target_family).replace("-", "_")
        return f"_{name}{PY_PACKAGE_SUFFIX_NONCE}"

    def get_py_package(self, target_family: str | None = None) -> ModuleSpec | None:
        import importlib.util

        return importlib.util.find_spec(self.get_py_package_name(target_family))

    def has_py_package(self, target_family: str | None = None) -> bool:
        if self.logical_name == "device":
            # It has no folder of its own.
            host = ALL_PACKAGES["libraries"].get_py_package(target_family)
            folders = (host and host.submodule_search_locations) or []
            return any(map(os.path.exists, (self._manifest(f, target_family) for f in folders)))
        return package_folder(self.get_py_package_name(target_family)) is not None

    def manifest_path(self) -> str | None:
        """The path of the wheel's manifest, if the wheel is installed."""
        family = installed_family() if self.is_target_specific else None
        if self.is_target_specific and not family:
            return None
        folder = package_folder(self.get_py_package_name(family))
        return folder and self._manifest(folder, family)

    def _manifest(self, folder: str, family: str | None) -> str:
        return f"{folder}/.rocwheel/{self.get_dist_package_name(family)}.json"

    def libraries(self) -> dict[str, Library]:
        """What the wheel's manifest lists, by short name."""
        from . import _manifest

        if path := self.manifest_path():
            return _manifest.read(path)
        raise self.not_installed()

    def not_installed(self) -> ModuleNotFoundError:
        from . import _pip

        if only := self._left_out_by():
            return ModuleNotFoundError(
                f"This ROCm release has no {self.logical_name} wheel, as it was built with "
                f"--only {','.join(only)}. Install a release that was built without that flag."
            )
        remedy = _pip.install("" if self.logical_name == "core" else self.logical_name)
        return ModuleNotFoundError(f"The ROCm {self.logical_name} wheel is not installed. {remedy}")

    def _left_out_by(self) -> list[str]:
        """The libraries of `build --only`, if that is why the release has no such wheel."""
        from . import _manifest

        has_math = self.logical_name in ("libraries", "device") and AVAILABLE_TARGET_FAMILIES
        if self.logical_name == "core" or has_math:
            return []
        core = ALL_PACKAGES["core"]
        try:
            core.libraries()
        except (ModuleNotFoundError, OSError):
            return []
        return _manifest.only(core.manifest_path())


ALL_PACKAGES = {name: PackageEntry(name, template) for name, template in _release.PACKAGES.items()}


class LibraryEntry:
    windows_relpath = "bin"

    def __init__(self, shortname: str) -> None:
        described = _release.LIBRARIES[shortname]
        self.shortname = shortname
        self.package = ALL_PACKAGES[described["wheel"]]
        self.optional = described["optional"]
        self.so_pattern = described["linux"] and f"{described['linux']}.so*"
        self.dll_pattern = described["windows"]

    @property
    def posix_relpath(self) -> str:
        """Its folder within its package."""
        try:
            library = self.package.libraries()[self.shortname]
        except (ModuleNotFoundError, KeyError):
            return "lib"
        return "/".join(library.relative_path.split("/")[1:-1])


ALL_LIBRARIES = {name: LibraryEntry(name) for name in _release.LIBRARIES}


def installed_wheels(site: str) -> dict[str, str]:
    """The `.dist-info` folders of ROCm's binary wheels, by normalized name."""
    return {
        entry.partition("-")[0].lower().replace("_", "-"): f"{site}{os.sep}{entry}"
        for entry in os.listdir(site)  # noqa: PTH208
        if entry.startswith(("rocm_sdk_", "rocm_profiler-")) and entry.endswith(".dist-info")
    }


def mixed_releases() -> str | None:
    """The message about wheels that an upgrade has left behind, if there are any."""

    def release(version: str) -> str:
        """A post-release may replace only some of a release's wheels."""
        before, _, after = version.partition(".post")
        return before + after.lstrip("0123456789")

    core = package_folder(ALL_PACKAGES["core"].get_py_package_name())
    folders = installed_wheels(core.rpartition(os.sep)[0]).items() if core else ()
    versions = {name: path.removesuffix(".dist-info").rpartition("-")[2] for name, path in folders}
    others = [f"{name} {v}" for name, v in versions.items() if release(v) != release(__version__)]
    if not others:
        return None
    return (
        f"ROCm is {__version__}, but these wheels are of another release: "
        f"{', '.join(sorted(others))}. Run `rocm-sdk test --no-gpu` for the command that mends it."
    )


def discover_current_target_family() -> str | None:
    """The family of the first visible GPU that the release has one for."""
    return _family_of_first_gpu(AVAILABLE_TARGET_FAMILIES)


def determine_target_family() -> str:
    """ROCM_SDK_TARGET_FAMILY, else the installed family, else this machine's, else the default."""
    family = (
        _requested_family(AVAILABLE_TARGET_FAMILIES)
        or installed_family()
        or discover_current_target_family()
        or DEFAULT_TARGET_FAMILY
    )
    if family is None:
        raise ValueError("This release has no math libraries, and so no families.")
    return family


_chosen_families: dict[tuple[str, ...], str] = {}


def installed_family() -> str | None:
    """The family whose libraries this process loads.

    Among several, ROCM_SDK_TARGET_FAMILY chooses, or else the first visible GPU. The choice is
    made once, so that a process that changes its variables does not mix two families.
    """
    libraries = ALL_PACKAGES["libraries"]
    kernels = libraries if libraries.is_target_specific else ALL_PACKAGES["device"]
    installed = tuple(filter(kernels.has_py_package, AVAILABLE_TARGET_FAMILIES))
    if len(installed) < 2:
        return next(iter(installed), None)
    if installed not in _chosen_families:
        try:
            requested = _requested_family(installed)
        except ValueError:
            # A value left over from another install must not stop `import torch`.
            requested = None
        _chosen_families[installed] = requested or _family_of_first_gpu(installed) or installed[0]
    return _chosen_families[installed]


def _requested_family(families: Sequence[str]) -> str | None:
    from . import _families

    return next(iter(_families.requested(_gpus_of(families))), None)


def _family_of_first_gpu(families: Sequence[str]) -> str | None:
    from . import _families

    try:
        hip = ALL_PACKAGES["core"].libraries()["amdhip64"]
        hip_files = [*hip.dependencies, hip.path]
    except (ModuleNotFoundError, OSError, KeyError):
        hip_files = []
    gpus = _families.detected(hip_files=hip_files)
    return next(iter(_families.serving(gpus, _gpus_of(families))), None)


def _gpus_of(families: Sequence[str]) -> dict[str, tuple[str, ...]]:
    return {name: _release.FAMILIES[name] for name in families}
