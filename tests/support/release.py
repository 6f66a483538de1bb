"""Generates a stand-in for a whole AMD release, from a listing in tests/sources.

A listing has a heading for each artifact, and below it lines of these kinds. A line may start with
the major versions that have it: `6`, `6-7` or `7+`.

    PATH...              text files, or scripts if they are in `bin` or `libexec`
    PATH : NAME...       a program or a library that links to those libraries
    lib/libX.so.1.2      a library, with its two shorter names
    PATH -> TARGET       a link
    GLOB = sample        files of the sample SDK, which really compute
    PATH = OTHER         a second copy of a file
"""

import json
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import make_sdk
import make_windows_sdk

from . import native
from .commands import ROOT
from .inputs import put, stage

FAMILY, GPUS = "gfx110X-dgpu", make_sdk.DEFAULT_TARGETS
PYTHON = "#!/usr/bin/env python3\nimport ctypes, os, sys\nfrom pathlib import Path\n"
PREFIX = f"{PYTHON}prefix = Path(__file__).resolve().parents[%d]\n"

# What the real files do that their packager can break.
SCRIPTS = {
    "rocm_smi.py": PREFIX % 2 + "ctypes.CDLL(str(prefix / 'lib/librocm_smi64.so.1'))\n",
    "amdsmi_wrapper.py": f"{PYTHON}ctypes.CDLL(str(Path(__file__).parent / 'libamd_smi.so'))\n",
    "amdsmi_cli.py": PREFIX % 2
    + "sys.path.append(str(prefix / 'share/amd_smi'))\nimport amdsmi.amdsmi_wrapper\n",
    "rocprofv3": PREFIX % 1
    + "ctypes.CDLL(f'{prefix}/lib/rocprofiler-sdk/librocprofiler-sdk-tool.so')\n"
    + "ctypes.CDLL(f'{prefix}/lib/librocprofiler-sdk.so')\n",
    "rocprofv3-avail": f"{PYTHON}from rocprofv3_avail_module import avail\n",
    "rocpd": f"{PYTHON}import otf2\n",
    "rocpd2csv": PREFIX % 1
    + "sys.path.append(str(prefix / 'lib/python3/site-packages'))\nimport rocpd.__main__\n",
}
LLVM_DRIVER = """#include <string.h>
int main(int count, char **words) {
    return strstr(words[0], "amdlld") && (count < 2 || strcmp(words[1], "-flavor"));
}"""
OPENS_AQLPROFILE = """#include <dlfcn.h>
__attribute__((visibility("default"))) void *open_aqlprofile(void) {
    return dlopen("libhsa-amd-aqlprofile64.so", RTLD_NOW);
}"""


@dataclass
class Line:
    artifact: str
    is_per_gpu: bool
    path: str
    sign: str = ""
    rest: tuple = ()


def read_listing(system, major):
    for text in (ROOT / f"tests/sources/amd-release-{system}.txt").read_text().splitlines():
        if heading := re.fullmatch(r"\[(\S+)( per GPU)?]", text):
            artifact = (heading[1], bool(heading[2]))
            continue
        words = text.split()
        if words and (versions := re.fullmatch(r"(\d+)(\+|-\d+)?", words[0])):
            last = 99 if versions[2] == "+" else abs(int(versions[2] or versions[1]))
            words = words[1:] if int(versions[1]) <= major <= last else []
        if words[1:2] in (["->"], [":"], ["="]):
            yield Line(*artifact, words[0], words[1], tuple(words[2:]))
        elif not text.startswith("#"):
            yield from (Line(*artifact, path) for path in words)


class Release:
    """An install prefix, and the artifact that each of its files is from."""

    def __init__(self, prefix, sample, major, system="linux"):
        self.prefix, self.sample, self.major = prefix, sample, major
        self.lines = {}
        waiting = sorted(read_listing(system, major), key=lambda line: line.rest != ("sample",))
        while waiting:
            line = next(line for line in waiting if self._can_make(line))
            waiting.remove(line)
            self.lines |= dict.fromkeys(self._make(line), line)

    def as_artifacts(self, folder, *, by_device=False):
        """10.x splits `solver` and `sparse` out of `blas`, and the kernels out of each library."""
        for path, line in self.lines.items():
            name = line.artifact
            if self.major < 10:
                name = re.sub("^(solver|sparse)", "blas", name)
            gpu = re.search("gfx110[0-9]", path.name)
            target = FAMILY if line.is_per_gpu and not by_device else "generic"
            target = gpu[0] if gpu and by_device else target
            copy = stage(folder, f"{name}_{target}") / path.relative_to(self.prefix)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy, follow_symlinks=False)
        about = stage(folder, "base_lib_generic") / "share/therock"
        put(about / "dist_info.json", json.dumps({"dist_amdgpu_targets": ";".join(GPUS)}))
        flags = {"flags": {"KPACK_SPLIT_ARTIFACTS": by_device}}
        put(about / "therock_manifest.json", json.dumps(flags))
        return folder

    def _library(self, name):
        names = (f"lib{name}.so", f"{name}.dll", f"{name}_6.dll")
        return next((path for path in self.lines if path.name in names), None)

    def _can_make(self, line):
        if line.sign == "=":
            return "/" not in line.rest[0] or (self.prefix / line.rest[0]).exists()
        return line.sign != ":" or all(map(self._library, line.rest))

    def _make(self, line):
        path = self.prefix / line.path
        if line.rest == ("sample",):
            return [self._copy(each) for each in self.sample.glob(line.path) if each.is_file()]
        path.parent.mkdir(parents=True, exist_ok=True)
        if line.sign == "->":
            path.symlink_to(line.rest[0])
        elif line.sign == "=" and line.rest != ("hsa",):
            shutil.copy(self.prefix / line.rest[0], path)
        elif re.search(r"\.so[.\d]*$", path.name):
            return self._make_library(path, line)
        elif path.suffix in (".dll", ".exe"):
            self._make_for_windows(path, line)
        elif line.sign == ":":
            source = LLVM_DRIVER if path.name == "amdllvm" else "int main(void) { return 0; }"
            native.program(path, source, links=map(self._library, line.rest))
        else:
            is_script = line.path.startswith(("bin/", "libexec/")) and path.suffix in ("", ".sh")
            put(path, SCRIPTS.get(path.name, "#!/bin/sh\n" if is_script else "# text\n"))
        return [path]

    def _copy(self, source):
        copy = self.prefix / source.relative_to(self.sample)
        copy.parent.mkdir(parents=True, exist_ok=True)
        return Path(shutil.copy(source, copy, follow_symlinks=False))

    def _make_library(self, path, line):
        stem, _, version = path.name.partition(".so")
        soname = f"{stem}.so{'.'.join(version.split('.')[:2])}"
        if line.rest == ("hsa",):
            source = (make_sdk.SOURCES / "hsa.c").read_text() + OPENS_AQLPROFILE
            native.library(path, source, f"-I{make_sdk.SOURCES}", soname=soname)
        else:
            source = f"int {re.sub('[^a-zA-Z0-9]', '_', stem)};"
            native.library(path, source, soname=soname, links=map(self._library, line.rest))
        names = {path.with_name(name) for name in (soname, f"{stem}.so")} - {path}
        for link in names:
            link.symlink_to(path.name)
        return [path, *names]

    def _make_for_windows(self, path, line):
        source = put(self.prefix.with_name("stand-in.c"), self._windows_source(path, line))
        make_windows_sdk.compile_binary(path, source, *map(self._library, line.rest))

    @staticmethod
    def _windows_source(path, line):
        """A DLL is imported only if one of its functions is called."""
        from_sample = {"rocblas": "rocblas_create_handle", "amdhip64": "hipGetDeviceCount"}
        functions = [from_sample.get(name, f"{name}_entry") for name in line.rest]
        own = "main" if path.suffix == ".exe" else f"{path.stem.replace('-', '_')}_entry"
        declarations = "".join(f"int {function}();" for function in functions)
        calls = "".join(f"if (count > 99) {function}();" for function in functions)
        parameters = "int count, char **words"
        return (
            f"{declarations} __declspec(dllexport) int {own}({parameters}) {{ {calls} return 0; }}"
        )


def behind_alternatives(prefix, root):
    """`/opt/rocm` as AMD's 10.x packages leave it: the prefix in `core-10.0`, and links to that."""
    opt, alternatives = root / "opt/rocm", root / "etc/alternatives"
    real = shutil.copytree(prefix, opt / "core-10.0", symlinks=True)
    alternatives.mkdir(parents=True)
    for name in ("core", "core-10", "bin", "lib", "include", "llvm", "amdgcn", "libexec", "share"):
        (alternatives / name).symlink_to(real if name.startswith("core") else real / name)
        (opt / name).symlink_to(alternatives / name)
    return opt
