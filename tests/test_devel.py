"""The devel wheel: its root, its expansion, and the check of its CMake and pkg-config files."""

import hashlib
import io
import json
import os
import random
import shutil
import subprocess
import tarfile

import pytest

import devel
from support import native, wheels
from support.commands import CORE, LIBRARIES, UNPRIVILEGED, build, check, run
from support.environments import Environment, replaced
from support.inputs import as_artifacts, put, stage
from support.remedies import follow

FAMILY = ("--family", "gfx110X-dgpu")
ROOT = "_rocm_sdk_devel"
ALL = "rocm[libraries,devel]"
INDEX = "lib/rocblas/library/TensileLibrary_lazy_gfx1100.dat"
CLIENT = """
#include <rocblas/rocblas.h>
int main(void) { rocblas_handle handle; return rocblas_create_handle(&handle); }
"""


@pytest.fixture(scope="module")
def devel_sdk(sample_sdk, tmp_path_factory):
    sdk = shutil.copytree(sample_sdk, tmp_path_factory.mktemp("devel") / "sdk", symlinks=True)
    put(sdk / "bin/hipcc", '#!/bin/sh\necho "$0"\n')
    put(sdk / "lib/llvm/lib/clang/19/include/stddef.h")
    put(sdk / f"include/{'deep/' * 30}a, b.h")
    (sdk / "llvm").symlink_to("lib/llvm")
    (sdk / "lib64").symlink_to("lib")
    native.program(sdk / "bin/rocblas-bench", links=[sdk / "lib/librocblas.so.4"])
    return devel.add_to(sdk)


@pytest.fixture(scope="module")
def devel_dist(devel_sdk):
    build(devel_sdk, *FAMILY, out=devel_sdk.parent / "dist").succeeded()
    return devel_sdk.parent / "dist"


@pytest.fixture
def environment(devel_dist, tmp_path):
    return Environment.create(tmp_path / "venv").install(devel_dist, ALL, installer="uv")


def sdk_command(environment, *arguments, **options):
    return run(environment.root / "bin/rocm-sdk", *arguments, **options)


def contents(root):
    """What can be read below a folder, through its links too."""
    files = (
        root / folder / name
        for folder, _, names in os.walk(root, followlinks=True)
        for name in names
    )
    return {
        str(path.relative_to(root)): path.read_bytes()
        for path in files
        if ".rocwheel" not in path.parts
    }


def test_the_root_is_a_whole_install(environment, devel_sdk):
    root = environment.site / ROOT
    assert not root.exists()
    for flag, path in {
        "--root": root,
        "--bin": root / "bin",
        "--cmake": root / "lib/cmake",
    }.items():
        assert sdk_command(environment, "path", flag).stdout == f"{path}\n"
    lacking = contents(devel_sdk).keys() - contents(root).keys()
    assert {path.rpartition("/")[2] for path in lacking if "gfx90a" not in path} == set()
    for name in ("lib/librocblas.so", "lib64/librocblas.so.4.4"):
        assert (root / name).samefile(environment.site / LIBRARIES / "lib/librocblas.so.4")
    assert not (root / "lib/librocblas.so").is_symlink()
    run(root / "bin/rocblas-bench")
    assert environment.evaluate("import _rocm_sdk_devel as d; print(*d.__path__)") == str(root)
    assert sdk_command(environment, "init", "--quiet").stdout == ""
    assert not check(environment.root).succeeded().findings("missing-devel-file")
    sdk_command(environment, "test")


@pytest.mark.toolchain
def test_cmake_and_pkg_config_find_its_packages(environment, tmp_path):
    client = put(tmp_path / "project/client.c", CLIENT)
    put(
        tmp_path / "project/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.16)\nproject(client C)\nfind_package(rocblas REQUIRED)\n"
        "add_executable(client client.c)\ntarget_link_libraries(client roc::rocblas)\n",
    )
    packages = sdk_command(environment, "path", "--cmake").stdout.strip()
    run("cmake", "-S", client.parent, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={packages}")
    run("cmake", "--build", tmp_path / "build")
    run(tmp_path / "build/client")

    lib = environment.site / ROOT / "lib"
    flags = run(
        "pkg-config",
        "--cflags",
        "--libs",
        "rocblas",
        env={"PKG_CONFIG_PATH": str(lib / "pkgconfig")},
    )
    run("cc", client, *flags.stdout.split(), f"-Wl,-rpath,{lib}", "-o", tmp_path / "client")
    run(tmp_path / "client")


def test_compilers_run_from_the_root_and_information_tools_do_not_wait_for_it(environment):
    run(environment.root / "bin/rocminfo")
    assert not (environment.site / ROOT).exists()
    assert run(environment.root / "bin/hipcc").stdout == f"{environment.site / ROOT}/bin/hipcc\n"


def test_without_the_devel_wheel(devel_dist, tmp_path):
    environment = Environment.create(tmp_path).install(devel_dist, installer="uv")
    process = sdk_command(environment, "path", "--root", check=False)
    assert (process.returncode, process.stdout) == (1, "")
    assert '--index-url INDEX "rocm[devel]==6.4.0"' in process.stderr
    code = "from rocm_sdk._devel import get_devel_root\n"
    code += "try: get_devel_root()\nexcept ImportError: print('absent')"
    assert environment.evaluate(code) == "absent"
    assert run(tmp_path / "bin/hipcc").stdout == f"{environment.site / CORE}/bin/hipcc\n"


@pytest.mark.parametrize("installer", ["pip", "uv"])
@pytest.mark.parametrize(
    "first", [["rocm-sdk-devel"], ["rocm-sdk-core", "rocm-sdk-libraries-gfx110X-dgpu"]]
)
def test_uninstalling_undoes_it(environment, installer, first):
    def uninstall(*names):
        environment.pip("uninstall", *["--yes"] * (installer == "pip"), *names, installer=installer)

    sdk_command(environment, "init")
    uninstall(*first)
    assert not list(environment.site.glob(f"{ROOT}/lib/*.so*"))
    if first == ["rocm-sdk-devel"]:
        check(environment.root).succeeded()
    else:
        uninstall("rocm-sdk-devel")
    assert not [
        path
        for path in environment.site.glob("*devel*/**/*")
        if not path.is_dir() or path.is_symlink()
    ]


# Kills the process at the Nth change to the file system.
KILLER = """
import os, sys
from rocm_sdk import _devel, _expand
left = int(sys.argv[1])
def count(event, arguments):
    global left
    is_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if is_write or event in ("os.link", "os.symlink", "os.remove", "os.rename"):
        left -= 1
        if not left:
            os.kill(os.getpid(), 9)
sys.addaudithook(count)
_devel.get_devel_root()
"""


def test_expansion_survives_a_kill_at_any_point(environment, tmp_path):
    fresh = shutil.copytree(environment.site, tmp_path / "fresh")
    sdk_command(environment, "init")
    expected = contents(environment.site / ROOT)
    step, was_killed = 1, True
    while was_killed:
        shutil.rmtree(site := environment.site)
        shutil.copytree(fresh, site, copy_function=os.link)
        was_killed = run(environment.python, "-c", KILLER, step, check=False).returncode != 0
        [record] = site.glob("rocm_sdk_devel-*/RECORD")
        made = [
            path for path in (site / ROOT).rglob("*") if path.is_file() and path.name != "probe"
        ]
        assert all(str(path.relative_to(site)) in record.read_text() for path in made)
        sdk_command(environment, "path", "--root")
        assert contents(site / ROOT) == expected
        step += 1 + step // 3
    assert step > 100


def test_expansion_keeps_the_users_own_files(environment):
    own = environment.site / ROOT / "lib/mine.so"
    own.parent.mkdir(parents=True)
    own.write_text("mine")
    sdk_command(environment, "init")
    assert own.read_text() == "mine"


def test_a_tar_that_was_cut_short_is_not_taken_for_whole(environment):
    tar = environment.site / "rocm_sdk_devel/_devel.tar"
    start = tar.read_bytes()[:700]
    tar.unlink()
    tar.write_bytes(start)
    assert "size that was installed" in sdk_command(environment, "init", check=False).stderr


def test_many_processes_at_once(environment):
    command = [environment.root / "bin/rocm-sdk", "init", "--quiet"]
    processes = [subprocess.Popen(command) for _ in range(6)]
    assert [process.wait() for process in processes] == [0] * 6
    [record] = environment.site.glob("rocm_sdk_devel-*/RECORD")
    rows = record.read_text().splitlines()
    assert len(rows) == len(set(rows))
    check(environment.root).succeeded()


def test_a_file_system_with_no_links_gets_copies(environment, devel_dist, tmp_path):
    environment.evaluate(
        "import os\nfrom rocm_sdk import _devel\n"
        "def refuse(*_, **__): raise PermissionError\n"
        "os.link = os.symlink = refuse\n_devel.get_devel_root()"
    )
    assert not any(path.is_symlink() for path in (environment.site / ROOT).rglob("*"))
    other = Environment.create(tmp_path / "other").install(devel_dist, ALL, installer="uv")
    sdk_command(other, "init")
    assert contents(environment.site / ROOT) == contents(other.site / ROOT)


def test_a_read_only_install(environment):
    def as_a_user(*arguments):
        run("chmod", "-R", "a-w", environment.site)
        try:
            return run(
                *UNPRIVILEGED, environment.root / "bin" / arguments[0], *arguments[1:], check=False
            )
        finally:
            run("chmod", "-R", "u+w", environment.site)

    for command in (["rocm-sdk", "init"], ["hipcc"]):
        process = as_a_user(*command)
        assert process.returncode == 1
        assert "This install is read-only. Run `rocm-sdk init`" in process.stderr
        assert "Traceback" not in process.stderr
    sdk_command(environment, "init")
    assert as_a_user("rocm-sdk", "init").returncode == as_a_user("hipcc").returncode == 0


def test_device_wheels_come_and_go(devel_sdk, tmp_path):
    build(devel_sdk, *FAMILY, "--split", "device", out=tmp_path / "dist").succeeded()
    environment = Environment.create(tmp_path / "venv")
    environment.install(tmp_path / "dist", "rocm[devel]", installer="uv")
    sdk_command(environment, "init")
    environment.install(tmp_path / "dist", "rocm[device-gfx1101]", installer="uv")
    sdk_command(environment, "init")
    environment.install(tmp_path / "dist", "rocm[device-gfx1100]", installer="uv")
    assert "rocm-sdk init" in check(environment.root).only("missing-kernel-file")["remedy"]

    run(environment.root / "bin/hipcc")
    index = environment.site / ROOT / INDEX
    assert index.samefile(environment.site / "_rocm_sdk_libraries" / INDEX)
    index.unlink()
    remedy = check(environment.root).only("missing-kernel-file")["remedy"]
    follow(remedy, prelude=f"PATH={environment.root}/bin:$PATH")
    check(environment.root).succeeded()
    environment.pip("uninstall", "--yes", "rocm-sdk-device-gfx1100")
    assert not index.exists()
    assert index.with_name("TensileLibrary_lazy_gfx1101.dat").exists()
    check(environment.root).succeeded()


def test_each_family_of_a_release_has_its_own(sample_sdk, tmp_path):
    artifacts = as_artifacts(sample_sdk, tmp_path / "artifacts")
    for family in ("gfx110X-dgpu", "gfx90a"):
        put(stage(artifacts, f"blas_dev_{family}") / "include/family.h", family)
    build(artifacts, out=tmp_path / "dist").succeeded()
    check(tmp_path / "dist").succeeded()
    environment = Environment.create(tmp_path / "venv")
    wanted = {"ROCM_SDK_TARGET_FAMILY": "gfx90a"}
    environment.install(tmp_path / "dist", ALL, installer="uv", env=wanted)
    assert [name for name in environment.distributions() if "devel" in name] == [
        "rocm_sdk_devel_gfx90a"
    ]
    environment.install(tmp_path / "dist", "rocm[libraries-all,devel-all]", installer="uv")
    for family, has_gfx1100 in {"gfx90a": False, "gfx110X-dgpu": True}.items():
        printed = sdk_command(environment, "path", "--root", env={"ROCM_SDK_TARGET_FAMILY": family})
        root = environment.site / printed.stdout.strip()
        assert (root / "include/family.h").read_text() == family
        assert (root / INDEX).exists() == has_gfx1100
    check(environment.root).succeeded()


def test_what_the_families_tars_share_is_compressed_once(sample_sdk, tmp_path):
    artifacts = as_artifacts(sample_sdk, tmp_path / "artifacts")
    shared = random.Random(1).randbytes(26_000_000)
    put(stage(artifacts, "blas_dev_generic") / "include/shared.h", shared)
    for family in ("gfx110X-dgpu", "gfx90a"):
        put(stage(artifacts, f"blas_dev_{family}") / "include/family.h", family * 999)
    both = build(artifacts, "--cache", tmp_path / "cache", out=tmp_path / "both").succeeded()
    assert len(shared) < both.json["cache"]["size"] < 1.8 * len(shared)
    check(tmp_path / "both").succeeded()

    flags = ["--family", "gfx90a", "--release-families", "gfx110X-dgpu,gfx90a"]
    build(artifacts, *flags, out=tmp_path / "one").succeeded()
    assert wheels.digests(tmp_path / "one").items() <= wheels.digests(tmp_path / "both").items()


def test_the_bill_lists_the_binaries_in_the_tar(devel_dist):
    wheel = wheels.find(devel_dist, "devel")
    [component] = json.loads(wheels.member(wheel, ".cdx.json"))["components"]
    assert component["properties"][0]["value"] == "input 1: bin/rocblas-bench"
    with tarfile.open(fileobj=io.BytesIO(wheels.member(wheel, "_devel.tar"))) as tar:
        shipped = tar.extractfile(component["bom-ref"]).read()
    assert component["hashes"][0]["content"] == hashlib.sha256(shipped).hexdigest()


def test_the_bill_is_the_same_from_a_cache(devel_sdk, devel_dist, tmp_path):
    for out in (tmp_path / "cold", tmp_path / "warm"):
        build(devel_sdk, *FAMILY, "--cache", tmp_path / "cache", out=out).succeeded()
        assert wheels.digests(out) == wheels.digests(devel_dist)


def test_no_version_is_in_the_tar(devel_sdk, devel_dist, tmp_path):
    build(devel_sdk, *FAMILY, out=tmp_path, version="9.9").succeeded()
    one, other = (wheels.read(wheels.find(dist, "devel")) for dist in (devel_dist, tmp_path))
    assert {name for name in one if one[name] != other.get(name)} == {
        n for n in one if ".dist-info/" in n
    }


def test_a_tar_that_is_damaged_or_leaves_the_root(devel_dist, tmp_path):
    dist = shutil.copytree(devel_dist, tmp_path / "dist")
    name = "rocm_sdk_devel/_devel.tar"
    with wheels.editing(wheels.find(dist, "devel")) as files:
        whole, files[name] = files[name], files[name][:5000]
    assert check(dist).only("corrupt-file")["file"] == name
    with tarfile.open(fileobj=(buffer := io.BytesIO(whole)), mode="a") as tar:
        tar.addfile(tarfile.TarInfo(f"{ROOT}/../escaped"))
    with wheels.editing(wheels.find(dist, "devel")) as files:
        files[name] = buffer.getvalue()
    check(dist).only("corrupt-file")
    environment = Environment.create(tmp_path / "venv").install(dist, ALL, installer="uv")
    assert "outside" in sdk_command(environment, "init", check=False).stderr
    assert not (environment.site / "escaped").exists()


TARGETS, RELEASE, PC = (name for name in devel.FILES if "targets" in name or name.endswith(".pc"))


@pytest.mark.parametrize(
    ("file", "old", "new", "code", "named"),
    [
        (
            RELEASE,
            "lib/lib",
            "lib/x86_64-linux-gnu/lib",
            "missing-devel-file",
            "lib/x86_64-linux-gnu/librocblas.so.4.4",
        ),
        (
            RELEASE,
            "${_IMPORT_PREFIX}",
            "/home/ci/stage",
            "build-path",
            "/home/ci/stage/lib/librocblas.so.4.4",
        ),
        (TARGETS, '/include"', '/include;C:/build/include"', "build-path", "C:/build/include"),
        (
            TARGETS,
            "-release.cmake",
            "-debug.cmake",
            "missing-devel-file",
            "rocblas-targets-debug.cmake",
        ),
        (PC, "${pcfiledir}/../..", "/opt/rocm", "build-path", "/opt/rocm/include"),
        (PC, "-lrocblas", "-lrocblas2", "missing-devel-file", "lib/librocblas2.so"),
        (PC, "/include", "/../include", "missing-devel-file", "outside the root"),
    ],
)
def test_package_files_that_name_what_will_not_be_there(sdk, tmp_path, file, old, new, code, named):
    saved_on_windows = "\ufeff" + devel.FILES[file].replace(old, new).replace("\n", "\r\n")
    put(devel.add_to(sdk) / file, saved_on_windows)
    finding = build(sdk, *FAMILY, out=tmp_path / "dist").only(code, "warning")
    assert finding["file"] == f"{ROOT}/{file}"
    assert named in finding["cause"]
    assert check(tmp_path / "dist").only(code, "warning") == finding


def test_sound_package_files_raise_no_alarm(sdk, devel_dist):
    conditional = 'if(WIN32)\nset_and_check(x "${CMAKE_CURRENT_LIST_DIR}/hipcc.exe")\nendif()\n'
    others = '# include(/usr/x)\ninclude(CMakeFindDependencyMacro)\ninclude("${UNKNOWN}/x")\n'
    put(devel.add_to(sdk) / "lib/cmake/hip/hip-config.cmake", conditional + others)
    for result in (check(sdk, *FAMILY), check(devel_dist), check(wheels.find(devel_dist, "devel"))):
        assert result.findings("missing-devel-file") + result.findings("build-path") == []


def test_init_mends_links_that_were_replaced(environment):
    sdk_command(environment, "init")
    root = environment.site / ROOT
    expected = contents(root)
    put(root / INDEX, "")
    (root / "llvm").unlink()
    (root / "llvm").symlink_to("include")
    sdk_command(environment, "init")
    assert contents(root) == expected


def test_init_says_what_it_cannot_mend(environment):
    sdk_command(environment, "init")
    header = environment.site / ROOT / "include/rocblas/rocblas.h"
    links = environment.site / ROOT / ".rocwheel/links"
    index = environment.site / LIBRARIES / INDEX
    flipped = header.read_bytes().replace(b"once", b"onze")
    for path, damaged in [(header, None), (header, flipped), (links, b"{}"), (index, b"")]:
        with replaced({path: damaged}):
            process = sdk_command(environment, "init", check=False)
        assert (process.returncode, str(path) in process.stderr) == (1, True), process.stderr
        assert "--force-reinstall" in process.stderr
    sdk_command(environment, "init")


def test_a_tar_with_a_flipped_bit_is_not_unpacked(environment):
    tar = environment.site / "rocm_sdk_devel/_devel.tar"
    put(tar, tar.read_bytes().replace(b"pragma once", b"pragma onze"))
    assert "bytes that were installed" in sdk_command(environment, "init", check=False).stderr


# Runs a console script, and sends it Ctrl-C as it makes its first link.
INTERRUPTER = """
import runpy, signal, sys
sys.addaudithook(lambda event, _: event == "os.link" and signal.raise_signal(signal.SIGINT))
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def test_ctrl_c_prints_no_traceback(environment):
    for program, *arguments in (["rocm-sdk", "init"], ["rocm-sdk", "path", "--root"], ["hipcc"]):
        script = environment.root / "bin" / program
        process = run(environment.python, "-c", INTERRUPTER, script, *arguments, check=False)
        assert (process.returncode, "Traceback" in process.stderr) == (130, False)
    sdk_command(environment, "init")
    check(environment.root).succeeded()
