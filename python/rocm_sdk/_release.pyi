# rocwheel writes the module itself into each release.

from typing import TypedDict

class _Library(TypedDict):
    wheel: str
    optional: bool
    linux: str
    windows: str

VERSION: str
FAMILIES: dict[str, tuple[str, ...]]
PLATFORMS: dict[str, str]
"""The `sys.platform` of each family that is built for only one."""
SUFFIX: str
PACKAGES: dict[str, str]
TARGETS: tuple[str, ...]
LIBRARIES: dict[str, _Library]
ADDED_BY_PACKAGER: list[str]
"""How the paths in a payload start that are not ROCm's."""
LLVM_LIBRARIES: list[str]
"""How their file names start."""
