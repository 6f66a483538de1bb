"""An installed wheel's RECORD, and whether the files are still what it says."""

from __future__ import annotations

import base64
import csv
import hashlib
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple


class Row(NamedTuple):
    """One with no size is a file that may come and go."""

    digest: str = ""
    size: str = ""


def read(dist_info: Path) -> dict[str, Row]:
    with (dist_info / "RECORD").open(encoding="utf-8", newline="") as file:
        return {path: Row(digest, size) for path, digest, size in filter(None, csv.reader(file))}


def enter(dist_info: Path, new: Mapping[str, Row]) -> None:
    draft = dist_info / "RECORD.new"
    rows = read(dist_info) | dict(new)
    try:
        with draft.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows((path, *row) for path, row in rows.items())
        sync(draft)
        draft.replace(dist_info / "RECORD")
    finally:
        draft.unlink(missing_ok=True)
    sync(dist_info)


def row_of(path: Path) -> Row:
    sha256 = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            sha256.update(block)
        size = file.tell()
    return Row(
        f"sha256={base64.urlsafe_b64encode(sha256.digest()).decode().rstrip('=')}", str(size)
    )


def fault(path: Path, row: Row) -> str | None:
    """How a file differs from its row, as far as the row tells."""
    if not path.is_file():
        return f"{path} is missing"
    if row.size and int(row.size) != path.stat().st_size:
        return f"{path} does not have the size that was installed"
    if row.digest.startswith("sha256=") and row_of(path).digest != row.digest:
        return f"{path} does not have the bytes that were installed"
    return None


def sync(path: Path) -> None:
    """Waits until a file, or the names in a folder, are on the disk."""
    is_folder = path.is_dir()
    flags = os.O_RDONLY
    if sys.platform == "win32":
        if is_folder:
            return
        # It flushes only a file that is open for writing, and text mode would drop a last Ctrl-Z.
        flags = os.O_RDWR | os.O_BINARY
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    except OSError:
        # Some file systems cannot sync a folder.
        if not is_folder:
            raise
    finally:
        os.close(descriptor)
