"""Causes that lie with the machine: each is named, and the printed command is run and mends it."""

import json
import shlex
import shutil
import sqlite3

import pytest

from support import native
from support.commands import CORE, check, run
from support.environments import Environment
from support.inputs import put
from support.remedies import EVERYTHING, UNMASKED, commands, follow, mended
from support.smoke import installed

FAMILY = ("--family", "gfx110X-dgpu")
# As it loads, it wants what MIOpen wants when it compiles, and dislikes one variable.
FUSSY_LIBRARY = r"""
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
__attribute__((constructor)) static void start(void) {
    const char *cache = getenv("MIOPEN_CUSTOM_CACHE_DIR");
    if (getenv("HSA_TOOLS_LIB") || access(cache ? cache : getenv("HOME"), W_OK)) abort();
}
"""
# As HSA before 7.13 does on WSL.
WSL_HSA = r"""
#include <dlfcn.h>
#include <stdlib.h>
const char *hsa_sample_agents(void) {
    char name[] = "librocdxg.so";
    if (!getenv("HSA_ENABLE_DXG_DETECTION") || !dlopen(name, RTLD_NOW)) return "";
    if (getenv("SAMPLE_WSL_CRASH")) abort();
    return "gfx1100";
}
"""


@pytest.fixture(scope="module")
def with_hipcc(compiler_dist, tmp_path_factory):
    environment = Environment.create(tmp_path_factory.mktemp("hipcc"))
    return environment.install(compiler_dist, EVERYTHING, installer="uv")


def test_the_wheels_hipcc_ignores_another_rocms_root_and_the_test_names_it(
    with_hipcc, machine, tmp_path
):
    put(tmp_path / "old/lib/llvm/bin/clang++", "#!/bin/sh\necho the other compiler\n").chmod(0o755)
    stale = {"HIP_PATH": str(tmp_path / "old"), "ROCM_PATH": str(tmp_path / "gone")}
    assert run(with_hipcc.root / "bin/hipcc", env=stale).stdout == ""
    assert run(with_hipcc.root / "bin/rocm-sdk", "run", "--", "hipcc", env=stale).stdout == ""
    finding = machine.test(with_hipcc, "--no-gpu", **stale).only("stray-variable", "warning")
    mended(machine, with_hipcc, finding, flags=["--no-gpu"], **stale)

    own = run(with_hipcc.root / "bin/rocm-sdk", "path", "--root").stdout.strip()
    assert machine.test(with_hipcc, "--no-gpu", ROCM_PATH=own).json["first"] is None


def test_a_failed_tools_line_has_its_cause_and_the_variable_behind_it(with_hipcc, machine):
    stale = {"HIP_CLANG_PATH": "/long" * 60, "MIOPEN_FIND_MODE": "1"}
    screen = machine.screen(with_hipcc, "--no-gpu", **stale)
    [line] = [line for line in screen if "[tool-failed]" in line]
    assert line.endswith("/long/clang++: not found; it works without HIP_CLANG_PATH")
    [finding] = machine.test(with_hipcc, "--no-gpu", **stale).findings("tool-failed")
    assert follow(finding["remedy"], **stale) == {"MIOPEN_FIND_MODE": "1"}
    result = mended(machine, with_hipcc, finding, flags=["--no-gpu"], **stale)
    assert result.stage("load")["summary"].endswith("2 of 2 tools start")


def test_wheels_with_no_compiler_keep_the_root_that_has_one(sdk, machine, tmp_path):
    put(sdk / "bin/hipcc", '#!/bin/sh\nexec "$ROCM_PATH/clang++"\n')
    native.program(tmp_path / "system/clang++")
    result = machine.test(installed(sdk), "--no-gpu", ROCM_PATH=tmp_path / "system")
    assert result.succeeded().json["first"] is None


def test_a_variable_or_a_cache_that_no_table_knows_is_found_by_trial(sdk, machine, tmp_path):
    native.library(sdk / "lib/libroctx64.so.4", FUSSY_LIBRARY)
    environment = installed(sdk)
    for variables, evidence in [
        ({"HSA_TOOLS_LIB": "old.so", "HSA_XNACK": "0"}, "it works without HSA_TOOLS_LIB"),
        ({"HOME": tmp_path / "no home", "TMPDIR": tmp_path}, "damaged or cannot be written"),
    ]:
        finding = machine.test(environment, "--no-gpu", **variables).only("crash")
        assert finding["cause"].endswith(evidence)
        mended(machine, environment, finding, flags=["--no-gpu"], **variables)


@pytest.mark.parametrize(
    ("code", "variables"),
    [
        ("unwritable-folder", {"TMPDIR": "/proc/absent"}),
        ("cannot-load", {"ROCM_SDK_PRELOAD_LIBRARIES": "nonsense"}),
        ("kernel-redirect", {"ROCBLAS_TENSILE_LIBPATH": "/absent"}),
        ("gpu-override", {"HSA_OVERRIDE_GFX_VERSION": "10.3.0"}),
        ("uncovered-gpu", {"SAMPLE_GPUS": "gfx1036,gfx1100"}),
    ],
)
def test_the_command_for_a_variable(sample_environment, machine, code, variables):
    finding = machine.add_gpu(110000).test(sample_environment, **variables).json["first"]
    assert finding["code"] == code
    mended(machine, sample_environment, finding, **variables)


def test_a_run_that_compiles_nothing_needs_no_temporary_folder(sample_environment, machine):
    result = machine.test(sample_environment, "--no-gpu", TMPDIR="/proc/absent")
    assert result.only("unwritable-folder", "warning")["file"] == "TMPDIR"


def test_only_the_entry_at_fault_leaves_a_list(sample_environment, sample_sdk, machine, tmp_path):
    copy = shutil.copy(sample_environment.site / CORE / "lib/libamd_comgr.so.3", tmp_path)
    wanted = native.library(tmp_path / "my own/libmine.so")
    for name, bad, good in [
        ("LD_LIBRARY_PATH", sample_sdk / "lib", wanted.parent),
        ("LD_PRELOAD", copy, "libm.so.6"),
    ]:
        variables = {name: f"{bad}:{good}"}
        result = machine.test(sample_environment, "--no-gpu", **variables, **UNMASKED)
        [finding] = result.findings("shadowed-library")
        assert follow(finding["remedy"], **variables) == {name: str(good)}
        mended(machine, sample_environment, finding, flags=["--no-gpu"], **variables)


def test_a_folder_that_supplies_a_host_library_is_left_on_the_path(sdk, machine, tmp_path):
    host = native.library(tmp_path / "host/libgfortran.so.999")
    native.library(sdk / "lib/librocsolver.so.0", links=[host])
    shutil.copy(sdk / "lib/libamd_comgr.so.3", host.parent)
    result = machine.test(installed(sdk), "--no-gpu", LD_LIBRARY_PATH=host.parent)
    assert result.succeeded().json["first"] is None


@pytest.fixture
def wsl(sdk, machine):
    """Wheels with no librocdxg, on a WSL that has it in /opt/rocm/lib beside another ROCm."""
    native.library(sdk / "lib/libhsa-runtime64.so.1", WSL_HSA, "-O2")
    machine.write("dev/dxg")
    library = native.library(machine.root / "opt/rocm/lib/librocdxg.so")
    shutil.copy(sdk / "lib/libamd_comgr.so.3", library.parent)
    return installed(sdk)


def test_wsls_library_outside_the_loaders_cache(wsl, machine):
    finding = machine.test(wsl).only("wsl-runtime")
    assert "where the loader does not look" in finding["cause"]
    assert "ldconfig" in commands(finding["remedy"])[0]
    workaround = {"LD_LIBRARY_PATH": machine.root / "opt/rocm/lib"}
    finding = machine.test(wsl, **workaround).only("wsl-runtime")
    assert commands(finding["remedy"]) == ["export HSA_ENABLE_DXG_DETECTION=1"]
    assert mended(machine, wsl, finding, **workaround).computed("rocBLAS")

    # Without the workaround nothing would crash, since there would be no GPU.
    crashing = {"HSA_ENABLE_DXG_DETECTION": 1, "SAMPLE_WSL_CRASH": 1, **workaround}
    findings = machine.test(wsl, **crashing).findings(severity="error")
    assert "runtime-fault" in [finding["code"] for finding in findings]
    assert [finding for finding in findings if "works without" in finding["cause"]] == []


@pytest.mark.scheduled
def test_the_ldconfig_command(wsl, machine, tmp_path):
    """It runs in a mount namespace, where /etc is a folder of this test's."""
    remedy = machine.test(wsl, **UNMASKED).only("wsl-runtime")["remedy"]
    put(tmp_path / "etc/ld.so.conf", "include /etc/ld.so.conf.d/*.conf\n")
    (tmp_path / "etc/ld.so.conf.d").mkdir()
    script = [
        f"mount --bind {shlex.quote(str(tmp_path / 'etc'))} /etc",
        "mount -t tmpfs none /var/cache",
        # -X leaves the links in the system's own folders alone.
        'sudo() { "$@"; }; ldconfig() { /sbin/ldconfig -X; }',
        *(f"{{ {command}; }} >&2" for command in commands(remedy)),
        shlex.join(map(str, machine.command(wsl, "--json"))),
    ]
    printed = run("unshare", "--map-root-user", "--mount", "bash", "-ec", "\n".join(script)).stdout
    assert json.loads(printed)["first"] is None


def test_a_waiver_holds_for_all_that_it_stops_and_is_shown(sdk, machine, tmp_path):
    gone = native.library(tmp_path / "libamdhip64.so.5")
    roctx = native.library(sdk / "lib/libroctx64.so.4", links=[gone])
    native.program(sdk / "bin/rocminfo", links=[roctx])
    host = native.library(tmp_path / "libgfortran.so.999")
    native.library(sdk / "lib/librccl.so.1", links=[roctx, host])
    environment = installed(sdk, "--allow=missing-library:libroctx*", "--allow=host-library")
    result = machine.test(environment).succeeded()
    assert result.json["first"] is None
    assert result.stage("load")["summary"].endswith("(2 waived), 0 of 1 tool start (1 waived)")
    screen = machine.screen(environment, "--no-gpu")
    assert "is sound but for 1 waived error" in screen[0]
    [line] = [line for line in screen if line.startswith("waived[missing-library] libroctx64")]
    assert "libamdhip64.so.5" in line


@pytest.mark.toolchain
def test_the_command_for_a_database_in_wal_mode(sdk):
    file = sdk / "share/miopen/db/gfx110060.kdb"
    database = sqlite3.connect(file)
    database.executescript("pragma journal_mode=wal; create table kern_db (kernel_blob blob)")
    database.close()
    [finding] = check(sdk, *FAMILY).findings("wal-database")
    follow(finding["remedy"].replace("FILE", str(file)))
    assert not check(sdk, *FAMILY).succeeded().findings("wal-database")


@pytest.mark.toolchain
def test_the_command_for_an_lfs_pointer(sdk, tmp_path):
    git = "git -c user.name=test -c user.email=test@example.org"
    script = f"""
        cd sdk; git init -q; git lfs install --local; git lfs track '*.dat'
        git add -A; {git} commit -qm data
        GIT_LFS_SKIP_SMUDGE=1 git clone -q "file://$PWD" ../clone
        cd ../clone; git lfs install --local
    """
    run("bash", "-ec", script, cwd=tmp_path)
    finding = check(tmp_path / "clone", *FAMILY).findings("lfs-pointer")[0]
    follow(finding["remedy"], prelude=f"cd {tmp_path / 'clone'}")
    check(tmp_path / "clone", *FAMILY).succeeded()
