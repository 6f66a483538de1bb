"""Seeded damage, and the judges of what a command makes of it."""

import json
import subprocess
import sys
import tarfile
from contextlib import contextmanager

from . import wheels

BLOCK = 512

# pip takes longer to start than to install a small wheel, so one process forks for each run.
_PIP_SERVER = """
import json, os, runpy, sys
import pip._internal.commands.install, pip._internal.resolution.resolvelib.resolver
for line in sys.stdin:
    if not os.fork():
        os.dup2(2, 1)
        sys.argv[1:] = json.loads(line)
        runpy.run_module("pip", run_name="__main__")
    print(os.wait()[1], flush=True)
"""


@contextmanager
def forking_pip():
    """Yields a function that runs pip, and returns whether it succeeded."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", _PIP_SERVER], **pipes) as server:

        def pip(*arguments):
            print(json.dumps([*map(str, arguments)]), file=server.stdin, flush=True)
            return int(server.stdout.readline()) == 0

        yield pip


def anywhere(data, rng):
    """Half of all offsets are near an end, where formats keep their tables."""
    near = rng.randrange(min(len(data), 1 << rng.randint(4, 11)))
    return rng.choice([near, len(data) - 1 - near, *rng.choices(range(len(data)), k=2)]), len(data)


def in_a_tar_header(data, rng):
    """Only its headers have checksums."""
    starts = range(0, len(data), BLOCK)
    start = rng.choice([at for at in starts if data[at + 257 : at + 262] == b"ustar"])
    return start + rng.choice([0, rng.randrange(BLOCK)]), start + BLOCK


def mutate(data, rng, place=anywhere):
    """The bytes as a bad disk, download or copy might leave them, and a description."""
    at, end = place(data, rng)
    size = min(rng.choice([1, 4, 64, BLOCK]), end - at)
    flip = bytes([data[at] ^ 1 << rng.randrange(8)]) + data[at + 1 :]
    rests = {
        "flip": flip,
        "cut": b"",
        "zero": bytes(size) + data[at + size :],
        "noise": rng.randbytes(size) + data[at + size :],
        "fill": b"\xff" * size + data[at + size :],
    }
    if place is anywhere:
        rests |= {"drop": data[at + size :], "repeat": data[at : at + size] + data[at:]}
    kind = rng.choice(["flip", "flip", *rests])
    return data[:at] + rests[kind], f"{kind} {size} at {at} of {len(data)}"


def contents(path):
    """The files in a wheel or an sdist."""
    if path.suffix == ".whl":
        return wheels.read(path)
    with tarfile.open(path) as tar:
        return {each.name: tar.extractfile(each).read() for each in tar if each.isfile()}
