"""`build` and `check` for pipelines written in Python.

Each runs in a child process, so that the caller's signal handlers and memory stay its own.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, cast

from ._reports import BuildReport, CheckReport

StrPath = str | os.PathLike[str]
Paths = StrPath | Iterable[StrPath]
Names = str | Iterable[str]

# `-m rocwheel` would import from the current folder, which may be anyone's.
_CHILD = """
import sys
sys.path = [*filter(None, sys.path), sys.argv.pop(1)]
from rocwheel.__main__ import main
sys.exit(main())
"""


class RocwheelError(Exception):
    """Bad usage or unreadable input. What is wrong with a readable input is a finding instead."""


def build(
    inputs: Paths,
    *,
    version: str,
    out: StrPath = "dist",
    families: Names = (),
    release_families: Names = (),
    linux_families: Names = (),
    windows_families: Names = (),
    search_path: Paths = (),
    layout: StrPath | None = None,
    split: Literal["family", "device"] | None = None,
    selector_wheel: bool = False,
    keep_all_targets: bool = False,
    compress_kernels: bool = False,
    only: Names = (),
    platform_tag: str | None = None,
    runtime: Paths = (),
    compression: Literal["none", "fast", "default", "best"] = "default",
    jobs: int | None = None,
    cache: StrPath | None = None,
    cache_size: str | None = None,
    dry_run: bool = False,
    allow: Names = (),
) -> BuildReport:
    """Runs `rocwheel build`. If the checks refuse, `ok` is false and nothing is written."""
    report = _run(
        "build",
        inputs,
        version=version,
        out=out,
        family=families,
        release_families=release_families,
        linux_families=linux_families,
        windows_families=windows_families,
        search_path=search_path,
        layout=layout,
        split=split,
        selector_wheel=selector_wheel,
        keep_all_targets=keep_all_targets,
        compress_kernels=compress_kernels,
        only=only,
        platform_tag=platform_tag,
        runtime=runtime,
        compression=compression,
        jobs=jobs,
        cache=cache,
        cache_size=cache_size,
        dry_run=dry_run,
        allow=allow,
    )
    return cast(BuildReport, report)


def check(
    paths: Paths,
    *,
    families: Names = (),
    search_path: Paths = (),
    layout: StrPath | None = None,
    keep_all_targets: bool = False,
    compress_kernels: bool = False,
    only: Names = (),
    runtime: Paths = (),
    simulate: bool = False,
    python: StrPath | None = None,
    time_limit: int | None = None,
    jobs: int | None = None,
    allow: Names = (),
) -> CheckReport:
    """Runs `rocwheel check`. With `simulate`, that runs the wheels' code."""
    report = _run(
        "check",
        paths,
        family=families,
        search_path=search_path,
        layout=layout,
        keep_all_targets=keep_all_targets,
        compress_kernels=compress_kernels,
        only=only,
        runtime=runtime,
        simulate=simulate,
        python=python,
        time_limit=time_limit,
        jobs=jobs,
        allow=allow,
    )
    return cast(CheckReport, report)


def _words(value: Paths | int) -> list[str]:
    if isinstance(value, int):
        return [str(value)]
    values = [value] if isinstance(value, str | os.PathLike) else value
    return [os.fspath(each) for each in values]


def _run(command: str, paths: Paths, **options: Paths | int | None) -> object:
    arguments = [sys.executable, "-c", _CHILD, str(Path(__file__).parents[1]), command, "--json"]
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            arguments.append(flag)
        elif value is not None and value is not False:
            arguments += [f"{flag}={word}" for word in _words(value)]
    process = subprocess.run([*arguments, "--", *_words(paths)], capture_output=True, check=False)
    if process.returncode not in (0, 1) or not process.stdout:
        message = process.stderr.decode(errors="replace").strip().removeprefix("error: ")
        raise RocwheelError(message or f"rocwheel ended with status {process.returncode}")
    return json.loads(process.stdout)
