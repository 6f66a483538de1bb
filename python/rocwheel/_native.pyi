from collections.abc import Callable, Sequence
from os import PathLike

__version__: str

def main(argv: Sequence[str]) -> int:
    """Runs a command line, the program's name first, and returns its exit code."""

def load_library(manifest: PathLike[str], name: str, rtld_global: bool) -> None:
    """Loads a library of the wheel with this manifest, after what it needs. Raises OSError."""

def simulate(manifest: str, target: str, time_limit: int | None, command: Sequence[str]) -> int:
    """Runs a command on a simulated GPU, for the core wheel with this manifest. Linux only.

    Returns its exit code, or minus its signal. Raises OSError if it cannot start. Signals stay
    blocked, so the process should end afterwards.
    """

def work(rocm_sdk: Callable[[list[str], list[str], bool], list[str]]) -> None:
    """Makes this process a worker of the smoke test, for the rest of its life."""
