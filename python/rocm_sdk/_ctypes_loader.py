"""Loads a library where the extension module cannot run, and with the same result."""

import ctypes
import os
import sys
from pathlib import Path

from ._manifest import Library

if sys.platform == "win32":

    def load(library: Library, rtld_global: bool) -> None:
        for file in (*library.dependencies, library.path):
            if file in library.exclusive:
                _refuse_other_copy(file)
            ctypes.CDLL(str(file))

    def _refuse_other_copy(file: Path) -> None:
        """Imports bind to the first DLL of a name, so loading ours second would achieve nothing."""
        kernel32 = ctypes.WinDLL("kernel32")
        kernel32.GetModuleHandleW.restype = ctypes.c_void_p
        module = kernel32.GetModuleHandleW(file.name)
        other = ctypes.create_unicode_buffer(1 << 15)
        if not (module and kernel32.GetModuleFileNameW(ctypes.c_void_p(module), other, len(other))):
            return
        if not file.samefile(other.value):
            raise OSError(
                f"{file.name}: this process has already loaded {other.value}, which would be used "
                f"in place of {file}. Import ROCm's users, such as torch, before whatever loads "
                "that copy"
            )

else:

    def load(library: Library, rtld_global: bool) -> None:
        for dependency in library.dependencies:
            # Lazily, because it may take symbols from a library that comes later.
            _dlopen(dependency, os.RTLD_LAZY | os.RTLD_LOCAL)
        _dlopen(library.path, os.RTLD_NOW | (os.RTLD_GLOBAL if rtld_global else os.RTLD_LOCAL))

    def _dlopen(file: Path, flags: int) -> None:
        """`ctypes.CDLL` will not do, because it always adds RTLD_NOW."""
        libc = ctypes.CDLL(None)
        dlopen, dlerror = libc.dlopen, libc.dlerror
        dlopen.restype, dlerror.restype = ctypes.c_void_p, ctypes.c_char_p
        if not dlopen(os.fsencode(file), flags):
            raise OSError(os.fsdecode(dlerror()))
