"""Packs ROCm libraries into Python wheels and proves that they will work."""

from ._api import RocwheelError, build, check
from ._native import __version__
from ._reports import BuildReport, CheckReport, Coverage, Finding, Framework, Package, Wheel

__all__ = [
    "BuildReport",
    "CheckReport",
    "Coverage",
    "Finding",
    "Framework",
    "Package",
    "RocwheelError",
    "Wheel",
    "__version__",
    "build",
    "check",
]
