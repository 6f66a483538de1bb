"""Loads ROCm's libraries just before a linked package is imported.

`rocm-sdk link` wrote this, and `rocm-sdk link --undo` removes it. Python imports it at every start,
so it imports nothing until it has work to do.
"""

import sys


class Finder:
    """Finds no module. It is on `sys.meta_path` to learn of imports before they happen."""

    modules: "set[str]" = set()  # noqa: RUF012

    @classmethod
    def find_spec(cls, name: str, path: object = None, target: object = None) -> None:
        if name in cls.modules:
            cls.modules.discard(name)
            _link(name)


def watch(*modules: str) -> None:
    Finder.modules.update(modules)
    # Python reads a virtual environment's .pth files twice.
    if Finder not in sys.meta_path:
        sys.meta_path.insert(0, Finder)


def _link(module: str) -> None:
    import json
    import warnings
    from pathlib import Path

    table = Path(__file__).with_suffix(".json")
    try:
        for framework in json.loads(table.read_bytes())["frameworks"]:
            if module in framework["modules"] and (table.parent / framework["dist_info"]).is_dir():
                for library in framework["libraries"]:
                    _load(**library)
    except (OSError, ValueError, LookupError, TypeError) as error:
        remedy = "Run `rocm-sdk test`, and then `rocm-sdk link` again."
        warnings.warn(f"{module} may not find ROCm: {error}. {remedy}", RuntimeWarning, 2)


def _load(library: str, file: str) -> None:
    """Does nothing if the SDK has been removed, or replaced by one that lacks the file."""
    try:
        import rocm_sdk

        [public] = rocm_sdk.find_libraries(library)
    except (ImportError, AttributeError, FileNotFoundError, ValueError):
        return
    wanted = public.parent / file
    if wanted.exists():
        rocm_sdk.preload_libraries(library, rtld_global=False)
        if wanted != public:
            import ctypes

            ctypes.CDLL(str(wanted))
