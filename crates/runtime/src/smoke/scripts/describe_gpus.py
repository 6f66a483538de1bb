"""Prints the driver's GPUs as JSON.

The arguments are the source of `rocm_sdk._families`, and the folder that holds `sys` and `dev`.
"""

import sys

sys.path[:] = filter(None, sys.path)  # The current folder must not shadow the standard library.

import json  # noqa: E402
from pathlib import Path  # noqa: E402
from types import ModuleType  # noqa: E402

families, root = ModuleType("families"), Path(sys.argv[2])
exec(sys.argv[1], vars(families))
description = {
    "nodes": [node._asdict() for node in families.nodes(root)],
    "visible": [node.number for node in families.visible_nodes(root)],
    "masks": list(families.masks()),
}
print("\n" + json.dumps(description))
