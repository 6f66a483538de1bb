"""Prints what is wrong with the devel root as JSON, or nothing."""

import sys

sys.path[:] = filter(None, sys.path)  # The current folder must not shadow the standard library.

import json  # noqa: E402

from rocm_sdk import _devel  # noqa: E402

# Another packager's `rocm_sdk`, or an older one, cannot say.
if hasattr(_devel, "trouble") and (trouble := _devel.trouble()):
    print("\n" + json.dumps(trouble))
