"""Finds, loads and tests the ROCm libraries that are installed beside this package.

PyTorch imports this on every start, so each function imports what it needs when it is called.
"""

from __future__ import annotations

import os

from . import _dist_info
from ._release import VERSION as __version__

TYPE_CHECKING = False
if TYPE_CHECKING:
    import re
    from collections.abc import Iterable
    from pathlib import Path

    from .report import Device, Report

__all__ = [
    "__version__",
    "_dist_info",
    "devices",
    "find_libraries",
    "initialize_process",
    "preload_libraries",
    "self_test",
]

_PRELOAD_VARIABLE = "ROCM_SDK_PRELOAD_LIBRARIES"


def find_libraries(*shortnames: str) -> list[Path]:
    """The files of the libraries with these short names, less optional ones that are absent.

    Raises ModuleNotFoundError for an unknown name or a wheel that is not installed, and
    FileNotFoundError for a library that its wheel lacks.
    """
    from . import _loader

    return [library.path for library in _loader.find(shortnames)]


def preload_libraries(*shortnames: str, rtld_global: bool = True) -> None:
    """Loads these libraries, each after what it needs, and keeps them loaded.

    Raises what `find_libraries` does, and OSError for a library that does not load.
    """
    from . import _extension

    if os.name == "nt":
        from . import _loader

        _loader.prepare_installed()
    elif "miopen" in shortnames:
        from . import _home

        _home.provide()
    try:
        if not all(_extension.preload(name, rtld_global) for name in shortnames):
            from . import _loader

            for library in _loader.find(shortnames):
                _loader.load(library, rtld_global)
    finally:
        if shortnames and os.name != "nt":
            from . import _llvm

            _llvm.conceal()


def initialize_process(
    *,
    preload_shortnames: Iterable[str] | None = None,
    rtld_global: bool = True,
    env_override: bool = True,
    check_version: str | re.Pattern[str] | None = None,
    fail_on_version_mismatch: bool = False,
    **kwargs: object,
) -> None:
    """Prepares this process for a package that links ROCm's libraries.

    Preloads `preload_shortnames` and then, with `env_override`, those that
    ROCM_SDK_PRELOAD_LIBRARIES lists. `check_version` is a version with `*` wildcards, or a compiled
    pattern. A mismatch, like a mix of wheels from two releases, is a UserWarning, or a RuntimeError
    with `fail_on_version_mismatch`. Other arguments are ignored, so that a caller written for a
    later release works.
    """
    # First, because a mix may crash as it loads.
    _complain(_dist_info.mixed_releases(), fail_on_version_mismatch)
    preload_libraries(*(preload_shortnames or ()), rtld_global=rtld_global)
    if env_override and (listed := os.environ.get(_PRELOAD_VARIABLE)):
        names = listed.replace(";", " ").replace(",", " ").split()
        try:
            preload_libraries(*names, rtld_global=rtld_global)
        except (ImportError, OSError) as error:
            remedy = f"Correct or unset {_PRELOAD_VARIABLE}, which is {listed!r}."
            raise RuntimeError(f"Could not preload libraries: {error} {remedy}") from error
    if check_version:
        _complain(_version_mismatch(check_version), fail_on_version_mismatch)


def _complain(mismatch: str | None, is_fatal: bool) -> None:
    if mismatch and is_fatal:
        raise RuntimeError(mismatch)
    if mismatch:
        import warnings

        warnings.warn(mismatch, UserWarning, stacklevel=3)


def devices() -> list[Device]:
    """The GPUs that HIP sees. HIP is asked in another process, so this one does not load it.

    Raises RuntimeError if HIP cannot be asked.
    """
    from . import report

    listing = report.run_test(["--list"])
    if listing.document["hip_version"] is None:
        reason = listing.first or listing.stage("gpus").summary
        raise RuntimeError(f"Could not list the GPUs: {reason}")
    return listing.devices


def self_test(*, gpu: bool = True, device: int | None = None, full: bool = False) -> Report:
    """Runs `rocm-sdk test` in another process, and returns its report whether or not it passed.

    Raises RuntimeError if the test cannot be run as asked.
    """
    from . import report

    flags = {"--no-gpu": not gpu, f"--device={device}": device is not None, "--full": full}
    return report.run_test([flag for flag, wanted in flags.items() if wanted])


def _version_mismatch(wanted: str | re.Pattern[str]) -> str | None:
    import re

    if isinstance(wanted, str):
        pattern = wanted
        matches = re.fullmatch(".*".join(map(re.escape, wanted.split("*"))), __version__)
    else:
        pattern = wanted.pattern
        matches = wanted.match(__version__)
    if matches:
        return None
    return (
        f"The program was compiled against a ROCm version matching '{pattern}' but the installed "
        f"ROCm version in this Python environment is {__version__}."
    )
