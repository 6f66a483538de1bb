"""The inputs of the stored releases. They are small, and fill every key of a manifest."""

import shutil

import make_sdk
import make_windows_sdk
from interface import HERE
from support import native, wheels
from support.inputs import put

LINUX_LAYOUT = HERE / "linux-1.toml"
WINDOWS_LAYOUT = HERE / "windows-1.toml"


def add_own_files(sdk):
    """Adds what `LINUX_LAYOUT` describes, and returns the flags that pack it."""
    outside = sdk.parent / "outside"
    needed = [native.library(outside / f"lib{name}.so.1") for name in ("site-only", "everywhere")]
    needed.append(native.library(outside / "searched/libthird.so.1"))
    native.library(sdk / "lib/libmine.so.1", links=needed)
    native.program(sdk / "bin/mine-info")
    for path in ("TERMS", "scratch.tmp", "table_gfx803.txt"):
        put(sdk / "share/mine" / path)
    put(sdk / "opt/mine/moved.txt")
    put(sdk / "lib/mine-kernels/index_gfx1100.dat")
    return ["--layout", LINUX_LAYOUT, "--family", "my-desk", "--search-path", outside / "searched"]


def windows_sdk(prefix):
    """A MIOpen that needs the display driver's HIP, and a DLL that `WINDOWS_LAYOUT` names."""

    def dll(path, *imports):
        calls = "".join(f"int {name.stem}(void);" for name in imports)
        calls += f"int {path.stem}(void) {{ return 0{''.join(f'+{n.stem}()' for n in imports)}; }}"
        source = put(prefix.parent / "dll.c", calls)
        return make_windows_sdk.compile_binary(path, source, *imports)

    needed = [dll(prefix.parent / name) for name in ("amdhip64_6.dll", "site.dll")]
    dll(prefix / "bin/MIOpen.dll", *needed)
    make_sdk.write_files(prefix / "bin", make_sdk.miopen_database(["gfx1100"]))
    return prefix


def small_runtime(folder, version):
    """A wheel for --runtime whose binaries are empty, so that the real ones are not stored.

    `rocm_sdk` cannot import such a module, and loads with ctypes instead.
    """
    names = ("_native.abi3.so", "librocwheel_simulator.so", "launcher.bin")
    files = {f"rocwheel/{name}": native.library(folder / name).read_bytes() for name in names}
    return wheels.create(folder, "rocwheel", files, version)


def take_release(record, version, dist):
    """Copies one release out of a record's index."""
    dist.mkdir()
    for pattern in (f"*-{version}-*.whl", f"*-{version}.tar.gz"):
        for path in record.glob(f"index/*/{pattern}"):
            shutil.copy(path, dist)
    return dist
