"""Compiles the hook, so that no later start has to. Prints whether this start has run it."""

import sys

hook = sys.modules.get("_rocm_sdk_link")
if hook and hook.__file__:
    sys.path[:] = filter(None, sys.path)  # The current folder must not shadow the standard library.
    import py_compile

    py_compile.compile(hook.__file__, quiet=2)
print("\n" + str(hook is not None).lower())
