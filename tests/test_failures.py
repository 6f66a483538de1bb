"""Failed writes, interruptions, and resources that run out."""

import json
import os
import signal
import subprocess
import sys
import tarfile
import time

import pytest
import zstandard

from support import native, wheels
from support.commands import ROCWHEEL, UNPRIVILEGED, VERSION, build, check, rocwheel, run
from support.inputs import put, tar_of

FAMILY = ("--family", "gfx110X-dgpu")

# Logs each sync and rename, fails the sync of a file if asked to, and can interrupt a rename.
SPY = r"""
#define _GNU_SOURCE
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <fcntl.h>
int fsync(int fd) {
    char link[64], path[4096] = {0};
    sprintf(link, "/proc/self/fd/%d", fd);
    readlink(link, path, sizeof path - 1);
    dprintf(2, "sync %s\n", path);
    return getenv("FULL") && strstr(path, ".whl") ? errno = ENOSPC, -1 : 0;
}
int rename(const char *from, const char *to) {
    dprintf(2, "rename %s\n", from);
    if (getenv("INTERRUPT") && strstr(to, ".whl")) raise(SIGINT);
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}
"""


@pytest.fixture(scope="module")
def spy(tmp_path_factory):
    return {"LD_PRELOAD": str(native.library(tmp_path_factory.mktemp("spy") / "libspy.so", SPY))}


@pytest.fixture(params=["build", "promote", "index"])
def writer(request, sample_sdk, sample_dist, tmp_path):
    """A command that writes wheels to `out`."""
    arguments = {
        "build": [sample_sdk, *FAMILY, "--version", VERSION, "--compression=none"],
        "promote": [sample_dist, "--version=8"],
        "index": [sample_dist],
    }
    return [request.param, *arguments[request.param], "--out", tmp_path / "new/out"]


def test_files_are_on_the_disk_before_they_have_names(writer, spy, tmp_path):
    calls = rocwheel(*writer, env=spy).succeeded().stderr.splitlines()
    renames = [call for call in calls if call.startswith("rename") and call.endswith(".partial")]
    assert len(renames) >= 3
    for rename in renames:
        at, partial = calls.index(rename), rename.removeprefix("rename ")
        assert f"sync {partial}" in calls[:at]
    for wheel in tmp_path.rglob("*.whl"):
        [at] = [calls.index(each) for each in renames if each.endswith(f"{wheel.name}.partial")]
        assert f"sync {wheel.parent}" in calls[at:]
    assert {f"sync {tmp_path}", f"sync {tmp_path}/new"} <= set(calls)


def test_a_disk_that_is_found_full_at_the_sync(writer, spy, tmp_path):
    assert "Free some space" in rocwheel(*writer, env=spy | {"FULL": "1"}).refusal()
    assert not list(tmp_path.rglob("*.whl*"))


def test_an_interruption_says_what_was_written(writer, spy, tmp_path):
    result = rocwheel(*writer, env=spy | {"INTERRUPT": "1"})
    assert list(tmp_path.rglob("*.whl"))
    assert result.code == 0 or "Interrupted after writing" in result.stderr


@pytest.mark.parametrize("redirection", [">/dev/full", ">&-", "1</dev/null"])
def test_a_report_that_cannot_be_written(sample_dist, redirection):
    script = ["sh", "-c", f'"$@" {redirection}', "sh", ROCWHEEL]
    for arguments in (["check", sample_dist, "--json"], ["--help"], ["completions", "bash"]):
        process = run(*script, *arguments, check=False)
        assert (process.returncode, "standard output" in process.stderr) == (2, True), arguments


def test_a_report_into_a_slow_non_blocking_pipe(dist):
    for number in range(600):
        put(dist / f"stray-{number}")
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with subprocess.Popen([ROCWHEEL, "check", dist, "--json"], stdout=writer) as process:
        os.close(writer)
        with os.fdopen(reader, "rb", buffering=0) as pipe:
            text = pipe.read(1)
            time.sleep(0.2)
            text += pipe.readall()
    assert (process.returncode, len(text) > 1 << 16, json.loads(text)["ok"]) == (0, True, True)


def test_rocm_sdk_fails_when_it_cannot_print(sample_environment):
    command = ["sh", "-c", '"$0" version >/dev/full', sample_environment.root / "bin/rocm-sdk"]
    process = run(*command, check=False)
    assert process.returncode == 2
    assert process.stderr == "error: standard output: No space left on device\n"


@pytest.mark.parametrize("sent", [signal.SIGHUP, signal.SIGKILL])
def test_the_next_run_removes_what_was_being_unpacked(tmp_path, sent):
    member = tarfile.TarInfo("lib/zeros")
    member.size = 1 << 30
    zeros = zstandard.compress(bytes(1 << 24)) * 64
    archive = put(tmp_path / "sdk.tar.zst", zstandard.compress(member.tobuf()) + zeros)
    env = {"TMPDIR": str(put(tmp_path / "tmp/rocwheel-mine/notes").parents[1])}
    process = subprocess.Popen(
        [ROCWHEEL, "check", archive],
        env=env,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    )
    while not (unpacked := list(tmp_path.glob("tmp/*/0"))):
        assert process.poll() is None
        time.sleep(0.002)
    process.send_signal(signal.SIGSTOP)
    rocwheel("families", env=env).succeeded()
    assert unpacked[0].exists(), "a run that is still alive keeps its files"
    process.send_signal(sent)
    process.send_signal(signal.SIGCONT)
    process.wait()
    rocwheel("families", env=env).succeeded()
    assert [path.name for path in tmp_path.glob("tmp/*")] == ["rocwheel-mine"]


def test_the_next_build_removes_a_half_written_cache_entry(sample_sdk, tmp_path):
    leftover = put(tmp_path / "rocwheel-v1/.tmp1234.partial")
    build(sample_sdk, *FAMILY, "--cache", tmp_path, "--dry-run", out=tmp_path).succeeded()
    assert not leftover.exists()


def test_an_empty_cache_that_is_read_only(sample_sdk, tmp_path):
    (tmp_path / "cache").mkdir(0o555)
    flags = ["--version=1", "--dry-run", "--cache", tmp_path / "cache"]
    process = run(*UNPRIVILEGED, ROCWHEEL, "build", sample_sdk, *FAMILY, *flags)
    assert "warning[cache-not-written]" in process.stdout


@pytest.mark.parametrize("has_another_link", [False, True])
def test_a_file_that_is_rewritten_with_its_time_put_back(sdk, tmp_path, has_another_link):
    ballast = put(sdk / "lib/rocblas/library/ballast")
    os.truncate(ballast, 200 << 20)
    if has_another_link:
        (tmp_path / "stage").hardlink_to(ballast)
    before, dist = ballast.stat(), tmp_path / "dist"
    flags = ["--version=1", "--out", dist, "--jobs=1", "--compression=none"]
    process = subprocess.Popen([ROCWHEEL, "build", sdk, *FAMILY, *flags], stderr=subprocess.PIPE)
    # By then it has been hashed, but not all of it has been read again.
    while not any(path.stat().st_size > 1 << 20 for path in dist.glob(".*/*libraries*")):
        assert process.poll() is None
        time.sleep(0.001)
    process.send_signal(signal.SIGSTOP)
    native.patch(ballast, before.st_size - 1, b"!")
    os.utime(ballast, ns=(before.st_atime_ns, before.st_mtime_ns))
    process.send_signal(signal.SIGCONT)
    assert b"ballast: it changed" in process.communicate()[1]
    assert (process.returncode, wheels.digests(dist)) == (2, {})


def test_no_thread_can_be_started(writer):
    # Root is exempt from `ulimit -u`. A stack that cannot be mapped gives the same error.
    assert "ulimit -u" in rocwheel(*writer, env={"RUST_MIN_STACK": str(1 << 50)}).refusal()


# Python needs descriptors to start, so the limit is lowered once it has.
FEW_FILES = """
import resource, sys
from rocwheel.__main__ import main
resource.setrlimit(resource.RLIMIT_NOFILE, (int(sys.argv.pop(1)),) * 2)
sys.exit(main())
"""


def with_fewest_files(*arguments):
    """Fails for want of descriptors until it succeeds."""
    for limit in range(3, 40):
        process = run(sys.executable, "-c", FEW_FILES, limit, *arguments, check=False)
        if process.returncode == 0:
            return limit
        assert "ulimit -n" in process.stderr, (limit, process.stdout, process.stderr)


def test_too_many_open_files(writer, tmp_path):
    assert with_fewest_files(*writer) > 3
    check(*tmp_path.rglob("*.whl")).succeeded()


def test_too_many_open_files_for_an_archive(sample_sdk, tmp_path):
    archive = put(tmp_path / "sdk.tar", tar_of(sample_sdk))
    assert with_fewest_files("check", archive, *FAMILY) > 3


def test_a_name_that_is_too_long(sample_dist, tmp_path):
    refusal = rocwheel("promote", sample_dist, "--version=8", "--out", tmp_path / ("n" * 300))
    assert "Use a shorter" in refusal.refusal()
