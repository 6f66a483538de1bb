"""The extension module's commands for a Python that cannot import it, such as a free-threaded one.

The module also exports one plain C function, which uses nothing of Python's. The smoke test's
workers run this file too, so it imports nothing from its package.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import EXTENSION_SUFFIXES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    RocmSdk = Callable[[list[str], list[str], bool], list[str]]


def can_import(file: str) -> bool:
    """A free-threaded Python offers to import an abi3 module, and then crashes."""
    suffixes = EXTENSION_SUFFIXES[:1] if "free-threading" in sys.version else EXTENSION_SUFFIXES
    return any(file.endswith(f"{os.sep}_native{suffix}") for suffix in suffixes)


class CEntry:
    """Has the module's functions, with their arguments. src/c_entry.rs is the other side."""

    def __init__(self, file: str) -> None:
        import ctypes

        if sys.platform == "win32":
            _provide_python3_dll()
        self._file = file
        self._function = ctypes.CDLL(file).rocwheel_call

    def main(self, argv: Sequence[str]) -> int:
        module, interpreter, *words = map(_os_string, [self._file, sys.executable, *argv])
        return self._call({"Main": [module, interpreter, words]})

    def simulate(self, manifest: str, target: str, limit: int | None, argv: Sequence[str]) -> int:
        module, path, *words = map(_os_string, [self._file, manifest, *argv])
        return self._call({"Simulate": [module, path, target, limit, words]})

    def work(self, rocm_sdk: RocmSdk) -> None:
        self._call("Work", rocm_sdk)

    def _call(self, call: object, rocm_sdk: RocmSdk | None = None) -> int:
        import ctypes
        import json

        answers = []

        def answer(question: bytes) -> int:
            assert rocm_sdk is not None
            try:
                reply: object = {"Ok": rocm_sdk(*json.loads(question))}
            except Exception as error:
                reply = {"Err": f"{type(error).__name__}: {error}"}
            answers.append(ctypes.create_string_buffer(json.dumps(reply).encode()))
            return ctypes.addressof(answers[-1])

        callback = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)(answer)
        errno = ctypes.c_int()
        code: int = self._function(json.dumps(call).encode(), callback, ctypes.byref(errno))
        if errno.value:
            raise OSError(errno.value, os.strerror(errno.value))
        return code


def _os_string(text: str) -> dict[str, list[int]]:
    """As serde writes one: arguments and paths need not be Unicode."""
    if sys.platform == "win32":
        return {"Windows": list(memoryview(text.encode("utf-16-le", "surrogatepass")).cast("H"))}
    return {"Unix": list(os.fsencode(text))}


def _provide_python3_dll() -> None:
    """The module imports python3.dll, which a free-threaded Python has under another name."""
    import contextlib
    import ctypes
    import shutil
    import tempfile
    from pathlib import Path

    own = Path(sys.base_prefix, "python3t.dll")
    if own.exists():
        # A DLL that is loaded cannot be deleted, so every process uses the same copy.
        folder = Path(tempfile.gettempdir(), f"rocm-sdk-python{sys.hexversion:x}")
        folder.mkdir(exist_ok=True)
        draft = Path(shutil.copyfile(own, folder / str(os.getpid())))
        with contextlib.suppress(FileExistsError):
            draft.rename(folder / "python3.dll")
        draft.unlink(missing_ok=True)
        ctypes.CDLL(str(folder / "python3.dll"))
