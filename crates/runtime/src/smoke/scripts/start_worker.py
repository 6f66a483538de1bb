"""Becomes a worker of the smoke test. The argument is the file of the extension module."""

import sys

sys.path[:] = filter(None, sys.path)  # The current folder must not shadow the standard library.

from importlib.machinery import ExtensionFileLoader, ModuleSpec  # noqa: E402

loader = ExtensionFileLoader("_native", sys.argv[1])
module = loader.create_module(ModuleSpec("_native", loader, origin=sys.argv[1]))
loader.exec_module(module)
module.work()
