"""Archives and wheels as input."""

import io
import lzma
import signal
import subprocess
import tarfile
import time

import pytest
import zstandard

import devel
from support import native, wheels
from support.commands import CORE, LIBRARIES, ROCWHEEL, build, check
from support.environments import Environment
from support.inputs import as_artifacts, put, stage

FAMILY = ("--family", "gfx110X-dgpu")
COMPRESSORS = {
    ".tar.xz": lzma.compress,
    ".tar.zst": zstandard.ZstdCompressor(write_checksum=True).compress,
}


def packed(artifacts, out, ending):
    out.mkdir(exist_ok=True)
    for folder in artifacts.iterdir():
        archive = out / f"{folder.name}{ending}"
        plain = io.BytesIO()
        with tarfile.open(fileobj=plain, mode="w", format=tarfile.GNU_FORMAT) as tar:
            for name in ("artifact_manifest.txt", "project"):
                tar.add(folder / name, name)
        archive.write_bytes(COMPRESSORS[ending](plain.getvalue()))
        put(out / f"{archive.name}.sha256sum")
    return out


@pytest.fixture
def spool(tmp_path):
    """The temporary folder of the commands that get this as `env`. It must be left empty."""
    (tmp_path / "spool").mkdir()
    yield {"TMPDIR": str(tmp_path / "spool")}
    assert not list((tmp_path / "spool").iterdir())


@pytest.mark.parametrize("ending", [".tar.xz", ".tar.zst"])
def test_archived_artifacts_give_the_same_wheels(sample_sdk, tmp_path, spool, ending):
    artifacts = as_artifacts(sample_sdk, tmp_path / "artifacts")
    header = put(stage(artifacts, "blas_dev_generic") / f"include/{'long' * 40}.h")
    header.with_name("twin.h").hardlink_to(header)
    build(artifacts, out=tmp_path / "a").succeeded()
    build(packed(artifacts, tmp_path / "packed", ending), out=tmp_path / "b", env=spool).succeeded()
    assert wheels.digests(tmp_path / "a") == wheels.digests(tmp_path / "b")


def test_an_archive_beside_its_folder_is_not_read(sample_sdk, tmp_path):
    artifacts = as_artifacts(sample_sdk, tmp_path / "artifacts")
    put(artifacts / "blas_lib_gfx90a.tar.xz", "not an archive")
    build(artifacts, out=tmp_path / "dist", env={"TMPDIR": "/nonexistent"}).succeeded()


@pytest.mark.parametrize(("name", "top"), [("sdk.tar.gz", "."), ("sdk.tar", "opt/rocm-6.4")])
def test_a_whole_sdk_tarball(sample_sdk, sample_dist, tmp_path, spool, name, top):
    with tarfile.open(tmp_path / name, "w:gz" if name.endswith("gz") else "w") as tar:
        tar.add(sample_sdk, top)
    build(tmp_path / name, *FAMILY, out=tmp_path / "dist", env=spool).succeeded()
    assert wheels.digests(tmp_path / "dist") == wheels.digests(sample_dist)
    check(tmp_path / name, *FAMILY, env=spool).succeeded()


@pytest.mark.parametrize(
    ("name", "kind", "link"),
    [
        ("../escaped", tarfile.REGTYPE, ""),
        ("lib/../../escaped", tarfile.REGTYPE, ""),
        ("{tmp}/escaped", tarfile.REGTYPE, ""),
        ("lib/link", tarfile.SYMTYPE, "../../escaped"),
        ("lib/link", tarfile.SYMTYPE, "{tmp}/escaped"),
        ("lib/link", tarfile.LNKTYPE, "../escaped"),
    ],
)
def test_what_leaves_the_tree_is_refused(tmp_path, spool, name, kind, link):
    member = tarfile.TarInfo(name.format(tmp=tmp_path))
    member.type, member.linkname = kind, link.format(tmp=tmp_path)
    with tarfile.open(tmp_path / "sdk.tar.xz", "w:xz") as tar:
        tar.addfile(member, io.BytesIO())
    refusal = build(tmp_path / "sdk.tar.xz", out=tmp_path / "dist", env=spool).refusal()
    assert "leads outside it" in refusal
    assert member.name in refusal
    assert sorted(path.name for path in tmp_path.iterdir()) == ["sdk.tar.xz", "spool"]


@pytest.mark.parametrize("ending", [".tar.xz", ".tar.zst"])
def test_a_damaged_archive_is_named(sample_sdk, tmp_path, spool, ending):
    archives = packed(as_artifacts(sample_sdk, tmp_path / "artifacts"), tmp_path / "packed", ending)
    archive = archives / f"blas_lib_gfx90a{ending}"
    whole = archive.read_bytes()
    middle = len(whole) // 2
    flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]
    for damaged in (whole[:middle], whole[:-2], flipped, b"", b"<html>Not Found</html>"):
        put(archive, damaged)
        refusal = build(archives, out=tmp_path / "dist", env=spool).refusal()
        assert archive.name in refusal
        assert "Download it again" in refusal


def test_findings_name_the_place_in_the_archive(sample_sdk, tmp_path, spool):
    artifacts = as_artifacts(sample_sdk, tmp_path / "artifacts")
    put(stage(artifacts, "novel_lib_generic") / "lib/novel.txt")
    archives = packed(artifacts, tmp_path / "packed", ".tar.zst")
    finding = check(archives, env=spool).only("unclaimed-file", "warning")
    assert finding["file"] == f"{archives}/novel_lib_generic.tar.zst/project/stage/lib/novel.txt"


def test_an_interrupt_empties_the_spool(tmp_path, spool):
    member = tarfile.TarInfo("lib/zeros")
    member.size = 3 << 30
    zeros = zstandard.compress(bytes(1 << 24))
    header = zstandard.compress(member.tobuf())
    # The padding keeps it from being refused as a bomb.
    archive = put(tmp_path / "sdk.tar.zst", header + zeros * 200 + bytes(8 << 20))
    process = subprocess.Popen([ROCWHEEL, "check", archive], env=spool, stderr=subprocess.DEVNULL)
    while not any((tmp_path / "spool").glob("*/*")) and process.poll() is None:
        time.sleep(0.002)
    process.send_signal(signal.SIGINT)
    assert process.wait() == 128 + signal.SIGINT


@pytest.mark.parametrize("split", ["family", "device"])
def test_wheels_pack_to_themselves(sdk, tmp_path, spool, split):
    (devel.add_to(sdk) / "bin/rocm-smi").symlink_to("rocminfo")
    build(sdk, *FAMILY, "--split", split, out=tmp_path / "first").succeeded()
    build(tmp_path / "first", out=tmp_path / "second", env=spool).succeeded()
    for first in (tmp_path / "first").glob("*.whl"):
        one, other = wheels.read(first), wheels.read(tmp_path / "second" / first.name)
        changed = {name for name in one | other if one.get(name) != other.get(name)}
        # The SBOM says where each file came from.
        assert {
            name for name in changed if not name.endswith("RECORD") and "/sboms/" not in name
        } == set()


def test_an_own_miopen_over_a_release(sample_dist, sample_sdk, tmp_path):
    own = tmp_path / "miopen"
    source = "int miopen_edition(void) { return 42; }"
    native.library(own / "lib/libMIOpen.so.1", source, links=[sample_sdk / "lib/librocblas.so.4"])
    build(sample_dist, own, out=tmp_path / "dist", version="6.4.0.post1").succeeded()
    environment = Environment.create(tmp_path / "venv").install(tmp_path / "dist", installer="uv")
    code = "import ctypes, rocm_sdk\n[path] = rocm_sdk.find_libraries('miopen')\n"
    code += "print(ctypes.CDLL(path).miopen_edition())"
    assert environment.evaluate(code) == "42"
    for name, file in (
        ("core", f"{CORE}/bin/rocminfo"),
        ("libraries", f"{LIBRARIES}/lib/librocblas.so.4"),
    ):
        before, after = (wheels.find(dist, name) for dist in (sample_dist, tmp_path / "dist"))
        assert wheels.read(before)[file] == wheels.read(after)[file]


def test_wheels_that_cannot_be_input(dist, tmp_path):
    other = wheels.create(tmp_path, "numpy", {"numpy/__init__.py": b""})
    assert "not one of ROCm's" in build(other, out=tmp_path / "out").refusal()
    core = wheels.find(dist, "core")
    twin = put(dist / core.name.replace("6.4.0", "6.5.0"), core.read_bytes())
    assert "another build of the same wheel" in build(dist, out=tmp_path / "out").refusal()
    twin.unlink()
    with wheels.editing(core) as files:
        files[f"{CORE}/../../escaped"] = b""
    assert "leads outside it" in build(dist, out=tmp_path / "out").refusal()
    put(core, core.read_bytes()[:-100])
    assert core.name in build(dist, out=tmp_path / "out").refusal()


def test_the_build_names_what_pytorch_would_miss(sdk, tmp_path):
    def lacking():
        result = build(sdk, *FAMILY, "--dry-run", out=tmp_path / "dist")
        return result.only("missing-preload", "note")["cause"].partition(": ")[2].split(", ")

    assert {"hipblas", "rccl"} <= set(lacking())
    native.library(sdk / "lib/librccl.so.1")
    assert not {"amdhip64", "miopen", "rccl"} & set(lacking())
