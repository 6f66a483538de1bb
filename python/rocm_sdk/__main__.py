"""The `rocm-sdk` command."""

from __future__ import annotations

import argparse
import contextlib
import errno
import signal
import sys
from collections.abc import Callable

from . import _devel, _dist_info, _extension, _release

_FOLDERS = (
    ("--root", ".", "its root, for ROCM_PATH"),
    ("--bin", "bin", "its programs, for PATH"),
    ("--cmake", "lib/cmake", "its CMake packages, for CMAKE_PREFIX_PATH"),
)


def main(argv: list[str] | None = None) -> int:
    try:
        return _main(argv)
    except KeyboardInterrupt:
        print("Interrupted. Run the command again to finish.", file=sys.stderr)
        return 128 + signal.SIGINT


def _print(line: object) -> int:
    """Returns the exit code. A closed pipe is no failure: the reader may be `head`."""
    try:
        if sys.stdout is None:
            raise OSError(errno.EBADF, "it is closed")
        print(line, flush=True)
    except OSError as error:
        # Or Python would try again as it exits.
        sys.stdout = None
        if not isinstance(error, BrokenPipeError):
            print(f"error: standard output: {error.strerror}", file=sys.stderr)
            return 2
    return 0


def _main(argv: list[str] | None) -> int:
    parser = argparse.ArgumentParser(prog="rocm-sdk", description="The installed ROCm wheels.")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("version", help="print the ROCm version")
    commands.add_parser("targets", help="print the GPUs that the release was built for")
    path = commands.add_parser("path", help="print a folder of the development SDK")
    folders = path.add_mutually_exclusive_group(required=True)
    for flag, folder, meaning in _FOLDERS:
        folders.add_argument(flag, dest="folder", action="store_const", const=folder, help=meaning)
    init = commands.add_parser("init", help="expand the development SDK, or bring it up to date")
    init.add_argument("--quiet", action="store_true", help="print nothing")
    # The native module parses these two's flags.
    commands.add_parser("test", help="check that the GPU computes right answers", add_help=False)
    commands.add_parser("link", help="make the installed frameworks find ROCm", add_help=False)
    run = _add_run(commands.add_parser)
    arguments, flags = parser.parse_known_args(argv)
    if arguments.command in ("test", "link"):
        return _run_natively(arguments.command, flags)
    if flags:
        parser.error(f"unrecognized arguments: {' '.join(flags)}")
    if arguments.command == "run":
        return _run_program(run, arguments)
    if arguments.command in ("path", "init"):
        return _devel_root(arguments)
    is_version = arguments.command == "version"
    return _print(_release.VERSION if is_version else ";".join(_release.TARGETS))


def _add_run(add_parser: Callable[..., argparse.ArgumentParser]) -> argparse.ArgumentParser:
    run = add_parser(
        "run",
        help="run a program against these wheels",
        usage="%(prog)s [--simulate TARGET [--time-limit SECONDS]] -- COMMAND...",
        description="Runs a program with the wheels' libraries first on its search path.",
    )
    run.add_argument(
        "--simulate",
        metavar="TARGET",
        help="show it one simulated GPU, such as gfx1100, instead of this machine's",
    )
    run.add_argument(
        "--time-limit",
        metavar="SECONDS",
        type=int,
        help="how long one simulated kernel may take (default: as in `rocm-sdk test`)",
    )
    run.add_argument(
        "program", metavar="COMMAND", nargs=argparse.REMAINDER, help="a program and its arguments"
    )
    return run


def _run_program(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> int:
    from . import _run

    command, limit = arguments.program, arguments.time_limit
    command = command[1:] if command[:1] == ["--"] else command
    if not command or not command[0]:
        parser.error("name a command to run")
    if limit is not None and arguments.simulate is None:
        parser.error("--time-limit needs --simulate")
    if limit is not None and not 0 < limit < 2**32:
        parser.error("--time-limit must be from 1 to 4294967295 seconds")
    return _run.run(command, arguments.simulate, limit)


def _devel_root(arguments: argparse.Namespace) -> int:
    try:
        root = _devel.repair() if arguments.command == "init" else _devel.get_devel_root()
    except ImportError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    if arguments.command == "path":
        return _print(root / arguments.folder)
    return 0 if arguments.quiet else _print(f"The development SDK is ready in {root}")


def _run_natively(command: str, flags: list[str]) -> int:
    try:
        commands = _extension.commands()
    except ImportError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    # The test covers the devel root, and reports one that cannot be expanded.
    is_whole_test = command == "test" and not {"--list", "--help", "-h"} & set(flags)
    if is_whole_test and not _dist_info.mixed_releases():
        with contextlib.suppress(ImportError):
            _devel.get_devel_root()
    # As in rocwheel's own command, Ctrl-C must not wait for the native code to return.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return int(commands.main(["rocm-sdk", command, *flags]))


if __name__ == "__main__":
    sys.exit(main())
