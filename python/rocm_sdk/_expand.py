"""Does the writing for `_devel`, which is imported on every run of a compiler and stays light."""

from __future__ import annotations

import contextlib
import csv
import json
import os
import shutil
import sys
import tarfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath

from . import _record, _release
from ._devel_wheel import Devel
from ._record import Row

# RuntimeError is for a thread that cannot start.
FAILURES = (OSError, ValueError, RuntimeError, tarfile.TarError, csv.Error)
# The disk serves many syncs at once in little more time than one.
THREADS = 16


def expand(devel: Devel, distrust: bool) -> None:
    """With `distrust`, what an earlier run made is looked at again."""
    with _locked(devel.lock):
        dist_info = _dist_info_of(devel)
        if devel.tar.exists():
            _unpack(devel, dist_info)
        elif distrust:
            verify(devel)
        _link(devel, dist_info, distrust)


def verify(devel: Devel) -> None:
    """Raises for damage that only a reinstall can mend, since the tar is gone."""
    rows = _record.read(_dist_info_of(devel)).items()
    own = {
        _long(devel.site / path): row
        for path, row in rows
        if row.size and path.startswith(f"{devel.root.name}/")
    }
    _refuse(map(_record.fault, own, own.values()))


def _refuse(faults: Iterable[str | None]) -> None:
    if found := list(filter(None, faults)):
        more = f", and {len(found) - 1} more files are damaged" if found[1:] else ""
        raise ValueError(found[0] + more)


def _dist_info_of(devel: Devel) -> Path:
    dist_info = devel.installed.get(devel.name.lower())
    if dist_info is None:
        raise ValueError(f"{devel.name} has no .dist-info beside it")
    return dist_info


def _unpack(devel: Devel, dist_info: Path) -> None:
    def relative(path: Path) -> str:
        return path.relative_to(devel.site).as_posix()

    # tarfile takes a cut or a damaged header for the end of the archive.
    _refuse([_record.fault(devel.tar, _record.read(dist_info).get(relative(devel.tar), Row()))])
    with tarfile.open(devel.tar, "r:") as tar:
        members = {_inside(devel.root.name, member.name): member for member in tar}
        files = {path: member for path, member in members.items() if member.isfile()}
        links = {
            path: _inside(devel.root.name, f"{path}/../{member.linkname}")
            for path, member in members.items()
            if member.issym()
        }
        written = [*files, relative(devel.links)]
        _record.enter(dist_info, dict.fromkeys(written, Row()))
        # Links are made afresh. Files that the user has put in the root stay.
        shutil.rmtree(_long(devel.links.parent), ignore_errors=True)
        for path, member in files.items():
            target = _long(devel.site / path)
            target.parent.mkdir(parents=True, exist_ok=True)
            # It may be a hard link to a runtime wheel's file.
            target.unlink(missing_ok=True)
            target.touch(0o777 if member.mode & 0o100 else 0o666)
            content = tar.extractfile(member)
            assert content is not None
            with target.open("wb") as file:
                shutil.copyfileobj(content, file, 1 << 20)
    devel.links.parent.mkdir(exist_ok=True)
    devel.links.write_text(json.dumps({"schema": 1, "links": links}), "ascii")
    # The tar is the only other copy.
    targets = [_long(devel.site / path) for path in written]
    folders = {parent for path in written for parent in PurePosixPath(path).parents}
    with ThreadPoolExecutor(THREADS) as pool:
        synced = pool.map(_record.sync, [*targets, *(_long(devel.site / f) for f in folders)])
        rows = dict(zip(written, map(_record.row_of, targets), strict=True))
        list(synced)
    _record.enter(dist_info, rows | {relative(devel.tar): Row()})
    devel.tar.unlink()


def _link(devel: Devel, own_dist_info: Path, distrust: bool) -> None:
    """Links what is missing. A link is in the RECORD of its file's wheel and in devel's, so that
    it goes when either does."""
    root = devel.root.name
    # By path in the root: the file that it is, and that file's wheel.
    files: dict[str, tuple[str, Path]] = {
        path: (path, own_dist_info)
        for path, row in _record.read(own_dist_info).items()
        if row.size and path.startswith(f"{root}/")
    }
    sizes: dict[str, Row] = {}
    for dist_info, payload in devel.runtime.items():
        for path, row in _record.read(dist_info).items():
            folder, _, rest = path.partition("/")
            if (
                folder == payload
                and not rest.startswith(tuple(_release.ADDED_BY_PACKAGER))
                and "__pycache__" not in rest
            ):
                files[f"{root}/{rest}"] = (path, dist_info)
                sizes[path] = Row(size=row.size)

    symlinks: dict[str, tuple[str, Path]] = {}
    links = json.loads(devel.links.read_bytes())["links"]
    # Links to folders come last, since the folders hold links too.
    for path, target in sorted(links.items(), key=lambda link: link[1] not in files):
        # A link to a file that is not installed waits for its wheel.
        inside = [target] if target in files else [p for p in files if p.startswith(f"{target}/")]
        is_alias = target in files and _parent(path) == _parent(target)
        if inside and not is_alias and _can_symlink(devel):
            symlinks[path] = (target, files[inside[0]][1])
        else:
            files |= {path + each.removeprefix(target): files[each] for each in inside}

    owners = {path: owner for path, (source, owner) in (files | symlinks).items() if source != path}
    marks = {dist_info: devel.mark(dist_info) for dist_info in devel.runtime}
    owners |= {mark.relative_to(devel.site).as_posix(): owner for owner, mark in marks.items()}
    _record.enter(own_dist_info, dict.fromkeys(owners, Row()))
    for dist_info in devel.runtime:
        theirs = (path for path, owner in owners.items() if owner == dist_info)
        _record.enter(dist_info, dict.fromkeys(theirs, Row()))

    copies: dict[Path, Path] = {}
    for path, (source, owner) in files.items():
        link = _long(devel.site / path)
        is_linked = owner in marks and marks[owner].exists() and link.exists()
        if source != path and (distrust or not is_linked):
            _hard_link(_long(devel.site / source), link, copies)
    for path, (target, _) in symlinks.items():
        link = devel.site / path
        way = Path(os.path.relpath(target, _parent(path)))
        is_astray = link.readlink() != way if link.is_symlink() else link.is_file()
        if not os.path.lexists(link) or (distrust and is_astray):
            link.unlink(missing_ok=True)
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(way)
    for mark in marks.values():
        mark.touch()
        if copies:
            mark.write_bytes(b"copied")
    if distrust:
        # A write to a hard link damages the runtime wheel's file too.
        _refuse(_record.fault(_long(devel.site / path), row) for path, row in sizes.items())


def _hard_link(source: Path, link: Path, copies: dict[Path, Path]) -> None:
    """A program or library finds its companions from its own path, which a symlink would change.

    `copies` has the first copy of each file that could not be linked.
    """
    link.parent.mkdir(parents=True, exist_ok=True)
    if link.exists() and link.samefile(source):
        return
    link.unlink(missing_ok=True)
    try:
        # A library's names must be one file, or a process that opens two of them loads it twice.
        os.link(copies.get(source) or os.path.realpath(source), link)
    except OSError:
        # exFAT has no hard links, and uv's symbolic links may lead to another file system.
        shutil.copy(source, link)
        copies.setdefault(source, link)


def _can_symlink(devel: Devel) -> bool:
    """Windows is never asked, so that the root is the same with and without the right to."""
    probe = devel.links.with_name("probe")
    with contextlib.suppress(OSError):
        if os.name != "nt":
            probe.unlink(missing_ok=True)
            probe.symlink_to(devel.links.name)
            probe.unlink()
            return True
    return False


def _parent(path: str) -> str:
    return path.rpartition("/")[0]


def _inside(root: str, path: str) -> str:
    normal = os.path.normpath(path).replace(os.sep, "/")
    if not f"{normal}/".startswith(f"{root}/"):
        raise ValueError(f"the devel wheel's tar names {path}, which is outside it")
    return normal


def _long(path: Path) -> Path:
    """Kernel file names can take a path beyond Windows's 260 characters."""
    if os.name != "nt" or str(path).startswith("\\\\?\\"):
        return path
    text = str(path.absolute())
    return Path(f"\\\\?\\UNC{text[1:]}" if text.startswith("\\\\") else f"\\\\?\\{text}")


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Waits for other processes. The lock is released however this one ends."""
    with path.open("r+b") as file:
        if sys.platform == "win32":
            import msvcrt

            # It gives up after ten seconds; under Wine sooner, and without saying why.
            while True:
                with contextlib.suppress(OSError):
                    msvcrt.locking(file.fileno(), msvcrt.LK_LOCK, 1)
                    break
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX)
        yield
