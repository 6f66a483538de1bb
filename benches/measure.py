"""Times commands, and makes the inputs for those that the corpus cannot serve."""

import os
import shutil
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

BUNDLE_MAGIC, EM_AMDGPU, PAGE = b"__CLANG_OFFLOAD_BUNDLE__", b"\xe0\0", 4096
ROOT = Path(__file__).resolve().parent.parent


@dataclass
class Run:
    """Seconds and bytes."""

    wall: float
    cpu: float
    resident: int
    output: int = 0
    # Waiting for the output to reach the disk. It is not part of `wall`.
    disk: float = 0


def timed(command: Sequence[object], out: Path | None = None, repeat: int = 1) -> Run:
    """The run with the median wall time. `out` starts empty, and its wheels are counted."""
    runs = []
    for _ in range(repeat):
        if out:
            shutil.rmtree(out, ignore_errors=True)
        # Or this command would pay for writing out what the last one left.
        os.sync()
        with tempfile.TemporaryFile() as log:
            start = time.perf_counter()
            child = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log)
            _, status, usage = os.wait4(child.pid, 0)
            wall = time.perf_counter() - start
            child.returncode = os.waitstatus_to_exitcode(status)
            if child.returncode:
                log.seek(0)
                sys.exit(f"{command} failed:\n{log.read()[-4000:].decode(errors='replace')}")
        cpu, disk = usage.ru_utime + usage.ru_stime, disk_wait(out) if out else 0
        runs.append(Run(wall - disk, cpu, usage.ru_maxrss * 1024, disk=disk))
    run = sorted(runs, key=lambda run: run.wall)[repeat // 2]
    if out:
        files = [*out.rglob("*.whl"), *out.rglob("rocm-*.tar.gz")]
        run.output = sum(file.stat().st_size for file in files)
    return run


def disk_wait(out: Path) -> float:
    """From the last write to the last rename, between which a build syncs its wheels."""
    stats = [wheel.stat() for wheel in out.rglob("*.whl")]
    written = max((stat.st_mtime for stat in stats), default=0)
    return max((stat.st_ctime for stat in stats), default=0) - written


def output_of(*command: object) -> str:
    return subprocess.check_output(list(map(str, command)), text=True).strip()


def milliseconds(python: Path, programs: Sequence[str], repeat: int = 41) -> list[float]:
    """Each program's median time in a fresh process, less Python's own start. They take turns."""
    frame = "import time; t = time.perf_counter()\n{}\nprint(1000 * (time.perf_counter() - t))"
    rounds = [
        [float(output_of(python, "-I", "-c", frame.format(program))) for program in programs]
        for _ in range(repeat)
    ]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def filler(prefix: Path, material: Path, count: int, size: int) -> Path:
    """A prefix of `count` different files, cut from `material`, that the libraries wheel takes."""
    block = min(size, 1 << 20)
    with material.open("rb") as source:
        blocks = material.stat().st_size // block
        for number in range(count):
            path = prefix / f"lib/rocfft/{number // 100}/{number}.bin"
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                for index in range(size // block):
                    # A stride, so that a small prefix samples the material as a large one does.
                    source.seek((number * 7919 + index * 131) % blocks * block)
                    file.write(number.to_bytes(8, "big") + source.read(block - 8))
    return prefix


def take_out_gpu_code(members: Path, out: Path) -> None:
    """Moves each plain code object and bundle of the libraries to a file of its own in `out`."""
    out.mkdir()
    for number, path in enumerate(members.glob("_rocm_sdk_libraries*/**/*.*")):
        data = path.read_bytes() if path.is_file() else b""
        if data.startswith(b"\x7fELF") and data[18:20] == EM_AMDGPU:
            path.rename(out / str(number))
            continue
        host, position = [], 0
        while position < len(data):
            length = bundle_length(data, position)
            if length:
                (out / f"{number}-{position}").write_bytes(data[position : position + length])
            else:
                host.append(data[position : position + PAGE])
            position += length + -length % PAGE or PAGE
        if data:
            path.write_bytes(b"".join(host))


def bundle_length(data: bytes, start: int) -> int:
    """0 unless a plain bundle starts there."""
    end, at = 0, start + 32
    for _ in range(data[start + 24] if data.startswith(BUNDLE_MAGIC, start) else 0):
        offset, size, name_length = struct.unpack_from("<QQQ", data, at)
        end, at = max(end, offset + size), at + 24 + name_length
    return end
