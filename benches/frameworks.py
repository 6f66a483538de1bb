"""Times the scan for frameworks and the start of a linked Python, and prints a Markdown table.

Run it with the Python of an environment that has ROCm's wheels and a framework that needs a link.
It links that environment, and undoes that.
"""

import statistics
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from measure import milliseconds, output_of, timed

SITE = Path(sysconfig.get_path("purelib"))
ROCM_SDK = [sys.executable, "-m", "rocm_sdk"]


def scan_seconds(rocwheel: str) -> tuple[float, float]:
    """`check` on the whole environment, and on a view of it that has only ROCm's wheels."""
    with tempfile.TemporaryDirectory() as scratch:
        view = Path(scratch, "site-packages")
        view.mkdir()
        for entry in SITE.iterdir():
            if entry.suffix != ".dist-info" or entry.name.startswith(("rocm-", "rocm_sdk_")):
                (view / entry.name).symlink_to(entry)
        rounds = [[timed([rocwheel, "check", s]).wall for s in (SITE, view)] for _ in range(7)]
    whole, alone = (statistics.median(times) for times in zip(*rounds, strict=True))
    return whole, alone


def hook_milliseconds() -> float:
    """The time that `site` spends on the hook's .pth file."""
    subprocess.run([*ROCM_SDK, "link"], check=True, capture_output=True)
    try:
        forget = "import site, sys; del sys.modules['_rocm_sdk_link']; t = time.perf_counter()"
        program = f"{forget}\nsite.addpackage({str(SITE)!r}, '_rocm_sdk_link.pth', set())"
        return milliseconds(Path(sys.executable), [program])[0]
    finally:
        output_of(*ROCM_SDK, "link", "--undo")


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(f"usage: frameworks.py ROCWHEEL\n\n{__doc__}")
    whole, alone = scan_seconds(sys.argv[1])
    count = len(list(SITE.glob("*.dist-info")))
    print("| Measure | Result |\n|---|--:|")
    print(f"| `check` on ROCm's wheels alone | {alone:.2f} s |")
    print(f"| The same among {count} packages | {whole:.2f} s |")
    print(f"| The link's hook, at Python's start | {hook_milliseconds():.2f} ms |")


if __name__ == "__main__":
    main()
