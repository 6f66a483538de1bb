"""Compiles HIP programs, and runs programs under `rocm-sdk run`."""

import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

from .commands import ROOT, Result, run

FEATURES = [
    "forks",
    "kernel",
    "streams_and_events",
    "graph",
    "copies",
    "copies_2d",
    "shared_memory",
    "pool",
    "globals",
    "proc_address",
]


def compile_hip(source, output, *flags):
    command = "clang++-19 -x hip -nogpuinc -nogpulib -fhip-new-launch-api -O2 -fPIC -c"
    run(*command.split(), ROOT / "tests/sources" / source, *flags, "-o", output)
    return output


def hip_program(folder, corpus, hip, glibc=None):
    """tests/sources/program.hip. It has no path to `hip`, and runs on the glibc in that folder."""
    flags = ["-D__HIP_PLATFORM_AMD__", f"-I{corpus}/prefix/include", "--offload-arch=gfx1100"]
    compiled = compile_hip("program.hip", folder / "program.o", *flags)
    linker = ["-Wl,--allow-shlib-undefined,--disable-new-dtags"]
    if glibc:
        linker += [f"-Wl,--dynamic-linker={glibc}/ld-linux-x86-64.so.2,-rpath,{glibc}"]
        linker += [glibc / name for name in ("libm.so.6", "libstdc++.so.6", "libgcc_s.so.1")]
    run("clang-19", compiled, hip, *linker, "-o", folder / "program")
    return folder / "program"


def rocm_sdk_run(environment, *arguments, **options):
    process = run(environment.root / "bin/rocm-sdk", "run", *arguments, check=False, **options)
    assert "Traceback" not in process.stderr, process.stderr
    assert "panicked" not in process.stderr, process.stderr
    return Result(process.returncode, process.stdout, process.stderr)


def simulated(environment, *command, target="gfx1100", flags=(), **options):
    return rocm_sdk_run(environment, "--simulate", target, *flags, "--", *command, **options)


@contextlib.contextmanager
def session(*command, env=None):
    """A running command that must leave no process in its session."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    env = {**os.environ, **(env or {})}
    with subprocess.Popen(command, start_new_session=True, env=env, **pipes) as process:
        try:
            yield process
            process.wait(timeout=60)
            deadline = time.monotonic() + 10
            while members(process.pid) and time.monotonic() < deadline:
                time.sleep(0.02)
            assert members(process.pid) == []
        finally:
            for pid in members(process.pid):
                os.kill(pid, signal.SIGKILL)


def members(session):
    found = []
    for status in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            state, _, _, own = status.read_text().rpartition(")")[2].split()[:4]
            if int(own) == session and state != "Z":
                found.append(int(status.parent.name))
    return found
