"""Prints what the smoke test needs to know about this Python, as JSON."""

import sys

sys.path[:] = filter(None, sys.path)  # The current folder must not shadow the standard library.

import json  # noqa: E402
import os  # noqa: E402
import sysconfig  # noqa: E402

try:
    glibc = (os.confstr("CS_GNU_LIBC_VERSION") or "").removeprefix("glibc ") or None
except (AttributeError, OSError, ValueError):
    glibc = None
description = {
    "executable": sys.executable,
    "version": sys.version.split()[0],
    "glibc": glibc,
    "scripts": sysconfig.get_path("scripts"),
    "path": [entry for entry in sys.path if entry.isprintable()],
}
print("\n" + json.dumps(description))
