"""Which GPUs this machine has, and which family serves them.

This is the only statement of those rules. The sdist's build backend and the smoke test run this
file too, so it imports nothing from its package.
"""

import functools
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

Families = Mapping[str, Sequence[str]]
"""The GPUs of each family, by the family's name."""

VARIABLE = "ROCM_SDK_TARGET_FAMILY"
ROOT = Path("/")
# Runs in a process of its own, because HIP cannot be unloaded and reads its variables only once.
ASK_HIP = """
import ctypes, glob, os, sys
files = sys.argv[1:]
if sys.platform == "win32":
    ctypes.windll.kernel32.SetErrorMode(0x8003)  # No dialogs.
    drivers = glob.escape(os.environ["SYSTEMROOT"]) + "/System32/amdhip64_*.dll"
    files = files or [max(glob.glob(drivers))]
*_, hip = map(ctypes.CDLL, files)
count, properties = ctypes.c_int(), ctypes.create_string_buffer(4096)
hip.hipGetDeviceCount(ctypes.byref(count))
for device in range(count.value):
    if hip.hipGetDevicePropertiesR0600(properties, device) == 0:
        print(ctypes.string_at(ctypes.byref(properties, 1160)).decode())  # gcnArchName
"""


class Node(NamedTuple):
    """A GPU that Linux's driver offers for computing."""

    number: int
    target: str
    render_path: str


def nodes(root: Path) -> list[Node]:
    """The driver's GPUs, in its order. `root` is the folder that holds `sys` and `dev`."""
    found = []
    for file in root.glob("sys/class/kfd/kfd/topology/nodes/*/properties"):
        try:
            lines = file.read_text("ascii").splitlines()
            properties = dict(line.partition(" ")[::2] for line in lines)
            version, units = int(properties["gfx_target_version"]), int(properties["simd_count"])
            target = f"gfx{version // 10000}{version // 100 % 100:x}{version % 100:x}"
            render_path = f"/dev/dri/renderD{int(properties.get('drm_render_minor', 0))}"
            if version and units:  # CPUs are nodes too.
                found.append(Node(int(file.parent.name), target, render_path))
        except (OSError, ValueError, KeyError):
            # A container may not read the nodes of GPUs that it was not given.
            continue
    return sorted(found)


def masks() -> dict[str, str]:
    """The variables that hide or reorder GPUs, in the order in which they apply."""
    # One that is set counts, even if it is empty: it then hides every GPU.
    hip = "HIP_VISIBLE_DEVICES" if "HIP_VISIBLE_DEVICES" in os.environ else "CUDA_VISIBLE_DEVICES"
    return {name: os.environ[name] for name in ("ROCR_VISIBLE_DEVICES", hip) if name in os.environ}


def visible_nodes(root: Path) -> list[Node]:
    """The nodes that HIP will list, in its order. A mask of UUIDs is not applied."""
    read_write = os.R_OK | os.W_OK
    visible = [node for node in nodes(root) if os.access(f"{root}/{node.render_path}", read_write)]
    for mask in masks().values():
        if "GPU-" in mask:
            break
        kept = []
        for index in map(str.strip, mask.split(",")):
            # A mask ends at its first bad index.
            if not index.isdecimal() or int(index) >= len(visible):
                break
            kept.append(visible[int(index)])
        visible = kept
    return visible


def detected(hip_files: Sequence[Path] = ()) -> list[str]:
    """The GPUs that HIP will list in this process, in its order.

    Asking HIP is slow, so the driver's list is used where that is enough. `hip_files` are the HIP
    runtime's dependencies and then the runtime; without them, Windows uses the display driver's.
    """
    has_override = any(name.startswith("HSA_OVERRIDE_GFX_VERSION") for name in os.environ)
    has_uuids = any("GPU-" in mask for mask in masks().values())
    can_ask_hip = bool(hip_files) or sys.platform == "win32"
    # Windows and WSL have no nodes.
    if can_ask_hip and (has_override or has_uuids or not nodes(ROOT)):
        return list(_ask_hip(*map(str, hip_files)))
    return [node.target for node in visible_nodes(ROOT)]


@functools.cache
def _ask_hip(*files: str) -> list[str]:
    import subprocess

    command = [sys.executable, "-I", "-S", "-c", ASK_HIP, *files]
    try:
        done = subprocess.run(command, input=b"", capture_output=True, timeout=30, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return []
    lines = done.stdout.decode("ascii", "replace").split()
    return [line.partition(":")[0] for line in lines if line.startswith("gfx")]


def serving(names: Iterable[str], families: Families) -> list[str]:
    """For each name, the family of that name, or else the smallest family that has that GPU."""
    chosen = []
    for name in names:
        named = [family for family in families if family.lower() == name]
        with_gpu = [family for family in families if name in families[family]]
        chosen += named or sorted(with_gpu, key=lambda family: len(families[family]))[:1]
    return chosen


def requested(families: Families) -> list[str]:
    """The families that the variable names, in the release's order.

    Raises ValueError if it names something that none of these families has.
    """
    text = os.environ.get(VARIABLE, "")
    names = text.lower().replace("_", "-").replace(";", " ").replace(",", " ").split()
    if unknown := [name for name in names if not serving([name], families)]:
        raise ValueError(
            f"{VARIABLE} names {unknown[0]}, which this release does not have. "
            f"Unset it, or choose from: {', '.join(families)}."
        )
    chosen = serving(names, families)
    return [family for family in families if family in chosen]


def to_install(families: Families) -> list[str]:
    """The families that the variable names, else those of the GPUs present, else all.

    On Linux the masks are ignored here, because an install outlives the shell that made it.
    """

    def present() -> list[str]:
        return detected() if sys.platform == "win32" else [node.target for node in nodes(ROOT)]

    return requested(families) or serving(present(), families) or list(families)
