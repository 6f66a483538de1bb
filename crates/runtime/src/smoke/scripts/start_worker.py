"""Becomes a worker of the smoke test.

The arguments are the file of the extension module, and the source of `rocm_sdk._c_entry`.
"""

import sys

sys.path[:] = filter(None, sys.path)  # The current folder must not shadow the standard library.

from importlib.machinery import ExtensionFileLoader, ModuleSpec  # noqa: E402
from types import ModuleType  # noqa: E402


def rocm_sdk(python_path: list[str], short_names: list[str], load: bool) -> list[str]:
    """The files that the installed `rocm_sdk` has for these libraries, which it may also load."""
    sys.path += [folder for folder in map(str, python_path) if folder not in sys.path]
    import rocm_sdk

    # An older release, or another packager's, may know fewer libraries.
    known = [name for name in short_names if name in rocm_sdk._dist_info.ALL_LIBRARIES]
    if load:
        rocm_sdk.initialize_process(preload_shortnames=known)
    return list(map(str, rocm_sdk.find_libraries(*known)))


file, c_entry = sys.argv[1], ModuleType("c_entry")
exec(sys.argv[2], vars(c_entry))
if c_entry.can_import(file):
    loader = ExtensionFileLoader("_native", file)
    module = loader.create_module(ModuleSpec("_native", loader, origin=file))
    loader.exec_module(module)
else:
    module = c_entry.CEntry(file)
module.work(rocm_sdk)
