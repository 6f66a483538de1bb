"""Gives MIOpen somewhere to write, for a user whose home folder is absent or read-only.

Containers are often run as such a user. MIOpen then fails every call that compiles a kernel.
"""

import contextlib
import os
import stat
import sys

# By the variable that moves it: the folder's usual place in the home folder.
_FOLDERS = {"MIOPEN_CUSTOM_CACHE_DIR": ".cache/miopen", "MIOPEN_USER_DB_PATH": ".config/miopen"}


def provide() -> None:
    """Sets those variables where it must, and the user has not."""
    # With no HOME at all, MIOpen turns to the temporary folder itself.
    if sys.platform == "win32" or not (home := os.environ.get("HOME")):
        return
    for variable, usual in _FOLDERS.items():
        if variable not in os.environ and not _can_write(f"{home}/{usual}"):
            with contextlib.suppress(OSError):
                os.environ[variable] = _private_folder()


def _can_write(folder: str) -> bool:
    """In it, or in the folder where it would be made."""
    while folder and not os.access(folder, os.F_OK):
        folder = folder.rpartition("/")[0]
    # Modes do not hold root back, but /proc and a read-only mount do.
    return os.access(f"{folder}/", os.W_OK | os.X_OK) and os.statvfs(f"{folder}/").f_blocks > 0


def _private_folder() -> str:
    """The same one each time, so that kernels are compiled once."""
    import tempfile
    from pathlib import Path

    folder = Path(tempfile.gettempdir(), f"rocm-sdk-miopen-{os.getuid()}")
    folder.mkdir(0o700, exist_ok=True)
    # MIOpen runs the code that it finds there, so it must not be another user's.
    found = folder.lstat()
    is_own = stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid()
    return str(folder) if is_own and not found.st_mode & 0o022 else tempfile.mkdtemp()
