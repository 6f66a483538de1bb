"""The stand-ins in src/more. Most tests need none of them, so they are added on request."""

from collections.abc import Sequence
from pathlib import Path

import formats

# What each links, each after those.
LINKS = {
    "hipblas": ("rocblas",),
    "rocfft": (),
    "hipfft": ("rocfft",),
    "rocrand": ("amdhip64",),
    "hiprand": ("rocrand",),
    "rocsolver": ("amdhip64",),
    "hipsolver": ("rocsolver",),
    "rocsparse": ("amdhip64",),
    "hipsparse": ("rocsparse",),
}
LINUX_ONLY = {"rccl": ("amdhip64",)}


def write_bundle(folder: Path, targets: Sequence[str]) -> None:
    """Writes the fat binary that kernel.h embeds."""
    code = {gpu: formats.code_object(gpu, ["sample_kernel"]) for gpu in targets}
    (folder / "kernel.hipfb").write_bytes(formats.bundle(code))
