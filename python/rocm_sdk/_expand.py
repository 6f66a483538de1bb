"""Does the writing for `_devel`, which is imported on every run of a compiler and stays light."""

from __future__ import annotations

import contextlib
import csv
import json
import os
import shutil
import sys
import tarfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from . import _release
from ._devel_wheel import Devel

FAILURES = (OSError, ValueError, tarfile.TarError, csv.Error)


def expand(devel: Devel) -> None:
    with _locked(devel.lock):
        dist_info = devel.installed.get(devel.name.lower())
        if dist_info is None:
            raise ValueError(f"{devel.name} has no .dist-info beside it")
        if devel.tar.exists():
            _unpack(devel, dist_info)
        _link(devel, dist_info)


def _unpack(devel: Devel, dist_info: Path) -> None:
    def relative(path: Path) -> str:
        return path.relative_to(devel.site).as_posix()

    # tarfile takes a cut between two members for the end of the archive.
    _, size = _read_record(dist_info).get(relative(devel.tar), ("", ""))
    if size and int(size) != devel.tar.stat().st_size:
        raise ValueError(f"{devel.tar} does not have the size that was installed")
    with tarfile.open(devel.tar, "r:") as tar:
        members = {_inside(devel.root.name, member.name): member for member in tar}
        files = {path: member for path, member in members.items() if member.isfile()}
        links = {
            path: _inside(devel.root.name, f"{path}/../{member.linkname}")
            for path, member in members.items()
            if member.issym()
        }
        _record(dist_info, dict.fromkeys([*files, relative(devel.links), relative(devel.tar)], ""))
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
    _record(dist_info, {path: str(member.size) for path, member in files.items()})
    devel.tar.unlink()


def _link(devel: Devel, own_dist_info: Path) -> None:
    """Links what is missing. A link is in the RECORD of its file's wheel and in devel's, so that
    it goes when either does."""
    root = devel.root.name
    # By path in the root: the file that it is, and that file's wheel.
    files: dict[str, tuple[str, Path]] = {
        path: (path, own_dist_info)
        for path, (_, size) in _read_record(own_dist_info).items()
        if size and path.startswith(f"{root}/")
    }
    for dist_info, payload in devel.runtime.items():
        for path in _read_record(dist_info):
            folder, _, rest = path.partition("/")
            if (
                folder == payload
                and not rest.startswith(tuple(_release.ADDED_BY_PACKAGER))
                and "__pycache__" not in rest
            ):
                files[f"{root}/{rest}"] = (path, dist_info)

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
    _record(own_dist_info, dict.fromkeys(owners, ""))
    for dist_info in devel.runtime:
        _record(dist_info, {path: "" for path, owner in owners.items() if owner == dist_info})

    for path, (source, owner) in files.items():
        link = _long(devel.site / path)
        if source != path and not (owner in marks and marks[owner].exists() and link.exists()):
            _hard_link(_long(devel.site / source), link)
    for path, (target, _) in symlinks.items():
        link = devel.site / path
        if not os.path.lexists(link):
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(os.path.relpath(target, _parent(path)))
    for mark in marks.values():
        mark.touch()


def _hard_link(source: Path, link: Path) -> None:
    """A program or library finds its companions from its own path, which a symlink would change."""
    link.parent.mkdir(parents=True, exist_ok=True)
    if link.exists() and link.samefile(source):
        return
    link.unlink(missing_ok=True)
    try:
        os.link(os.path.realpath(source), link)
    except OSError:
        # exFAT and some network drives have no hard links.
        shutil.copy(source, link)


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


def _read_record(dist_info: Path) -> dict[str, tuple[str, str]]:
    with (dist_info / "RECORD").open(encoding="utf-8", newline="") as file:
        return {path: (digest, size) for path, digest, size in filter(None, csv.reader(file))}


def _record(dist_info: Path, sizes: Mapping[str, str]) -> None:
    """Enters paths in a RECORD. One with no size is a file that may come and go."""
    draft = dist_info / "RECORD.new"
    rows = _read_record(dist_info)
    rows |= {path: ("", size) for path, size in sizes.items()}
    with draft.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows((path, *fields) for path, fields in rows.items())
    draft.replace(dist_info / "RECORD")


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
