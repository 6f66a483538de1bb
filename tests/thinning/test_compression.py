"""`--compress-kernels`, on the sample."""

import json
import os
import random
import re

import pytest

import formats
from support import native, wheels
from support.bundles import decompressed, entries, registered
from support.commands import CORE, LIBRARIES, build, check, rocwheel
from support.environments import Environment
from support.inputs import as_artifacts, put

FAMILY = ("--family", "gfx110X-dgpu")
FLAG = "--compress-kernels"
ZSTD_V2 = b"CCOB\2\0\1\0"
MODULE = "lib/rocblas/library/more.co"
HOST = "host-x86_64-unknown-linux-gnu-"
UNBUNDLES = "amd_comgr_action_info_set_bundle_entry_ids"
READS_V2 = "Total file size (from header)"


def files_of(dist, name="libraries"):
    return wheels.read(wheels.find(dist, name))


def compress(sdk, out, *flags):
    return build(sdk, *FAMILY, FLAG, *flags, out=out)


def add_fat_library(path, *bundles):
    source = ""
    for index, bundle in enumerate(bundles):
        file = put(path.parents[2] / f"{index}.hipfb", bundle)
        assembly = f'.section .hip_fatbin,"a"\n.balign 4096\nb{index}: .incbin "{file}"\n'
        assembly += f'.section .hipFatBinSegment,"aw"\n.long 0x48495046, 1\n.quad b{index}, 0\n'
        source += f"__asm__({json.dumps(assembly + '.text')});"
    return native.library(path, source)


def code(*targets, count=200):
    kernels = [f"kernel{number}" for number in range(count)]
    return {target: formats.code_object(target, kernels) for target in targets}


@pytest.fixture(scope="module")
def compressed_dist(sample_sdk, shared_dist):
    return shared_dist("compressed-dist", sample_sdk, *FAMILY, FLAG)


def test_every_code_object_comes_back_and_nothing_else_changes(sample_dist, compressed_dist):
    plain, compressed = files_of(sample_dist), files_of(compressed_dist)
    assert plain.keys() == compressed.keys()
    changed = []
    for name, old in plain.items():
        new = compressed[name]
        if name.endswith("librocblas.so.4"):
            [old], [new] = registered(old), registered(new)
        elif not name.endswith((".co", ".hsaco")) or old.startswith(b"CCOB"):
            assert new == old or ".dist-info/" in name or "/.rocwheel/" in name
            continue
        assert new.startswith(ZSTD_V2)
        assert len(new) < len(old)
        if old.startswith(b"\x7fELF"):
            [(gpu, found)] = entries(new).items()
            assert (gpu in name, found) == (True, old)
        else:
            assert entries(new) == entries(old)
        changed.append(name)
    assert {name.split("/")[2] for name in changed} == {"librocblas.so.4", "rocblas", "hipblaslt"}
    old, new = (
        wheels.manifest(wheels.find(d, "libraries")) for d in (sample_dist, compressed_dist)
    )
    assert new == old | {"compressed_kernels": True}
    assert files_of(sample_dist, "core") == files_of(compressed_dist, "core")


def test_the_wheels_are_sound_lose_nothing_and_work(
    sample_dist, compressed_dist, machine, tmp_path
):
    assert check(compressed_dist).json["coverage"] == check(sample_dist).json["coverage"]
    difference = rocwheel("diff", sample_dist, compressed_dist, "--json").succeeded().json
    assert (difference["changes"], difference["kernels"]) == ([], [])
    environment = Environment.create(tmp_path / "venv").install(compressed_dist, installer="uv")
    result = machine.add_gpu(110000).test(environment, SAMPLE_GPUS="gfx1100").succeeded()
    assert result.computed("rocBLAS")


def test_the_checks_look_inside_what_was_compressed(sdk, tmp_path):
    shard = next(sdk.glob("lib/rocblas/library/*_SS_*gfx1100.co"))
    put(shard, code("gfx1100")["gfx1100"])
    assert compress(sdk, tmp_path / "dist").only("missing-kernel")["file"].endswith(shard.name)


def test_threads_and_the_cache_change_nothing(sdk, tmp_path):
    ours = ["gfx1100", "gfx1101", "gfx1102"]
    noise = random.Random(1).randbytes(9000)
    padded = {gpu: data + noise for gpu, data in code(*ours, "gfx90a").items()}
    bundles = [formats.bundle(code(*ours, count=count)) for count in range(50, 70)]
    bundles.append(formats.compressed_bundle(formats.bundle(padded)))
    add_fat_library(sdk / "lib/librocrand.so.1", *bundles)
    compress(sdk, tmp_path / "one", "--jobs", 1).succeeded()
    cache = ["--jobs", 7, "--cache", tmp_path / "cache"]
    cold, warm = (compress(sdk, tmp_path / name, *cache).json for name in ("cold", "warm"))
    assert (cold["findings"], warm["cache"]["misses"]) == (warm["findings"], 0)
    expected = wheels.digests(tmp_path / "one")
    assert wheels.digests(tmp_path / "cold") == wheels.digests(tmp_path / "warm") == expected
    # Another family must not be given what was thinned for this one.
    build(sdk, "--family", "gfx90a", *cache, out=tmp_path / "other").succeeded()
    library = wheels.member(wheels.find(tmp_path / "other", "libraries"), "librocrand.so.1")
    assert list(entries(registered(library)[-1])) == ["gfx90a"]


def test_families_get_the_same_wheels_together_as_apart(sdk, tmp_path):
    everything = formats.bundle(code("gfx1100", "gfx1101", "gfx1102", "gfx90a"))
    add_fat_library(
        sdk / "lib/librocblas.so.4.4", everything, formats.compressed_bundle(everything)
    )
    artifacts = as_artifacts(sdk, tmp_path / "artifacts")
    first, second = artifacts.glob("blas_lib_*/project/stage/lib/librocblas.so.4.4")
    second.unlink()
    second.hardlink_to(first)
    flags = [artifacts, FLAG, "--allow", "missing-symbol"]
    build(*flags, out=tmp_path / "together").succeeded()
    for family in ("gfx110X-dgpu", "gfx90a"):
        release = ["--family", family, "--release-families", "gfx110X-dgpu,gfx90a"]
        build(*flags, *release, out=tmp_path / "apart").succeeded()
    assert wheels.digests(tmp_path / "together") == wheels.digests(tmp_path / "apart")


def test_device_wheels_are_compressed_too(sample_sdk, tmp_path):
    build(sample_sdk, "--family", "gfx90a", "--split", "device", FLAG, out=tmp_path).succeeded()
    # The loader picks by the header, so each mode's file has the same label.
    for mode in "+-":
        name = f"rocblas/library/Kernels.so-000-gfx90a-xnack{mode}.hsaco"
        found = entries(wheels.member(wheels.find(tmp_path, "device"), name))
        assert found == {"gfx90a": (sample_sdk / "lib" / name).read_bytes()}


def test_in_a_library_only_plain_bundles_with_code_change(sdk, tmp_path):
    plain = formats.bundle(code("gfx1100", "gfx11-generic"))
    kept = [formats.bundle({}), formats.compressed_bundle(plain, 3)]
    add_fat_library(sdk / "lib/librocrand.so.1", kept[0], plain, kept[1])
    compress(sdk, tmp_path / "dist").succeeded()
    first, second, third = registered(
        files_of(tmp_path / "dist")[f"{LIBRARIES}/lib/librocrand.so.1"]
    )
    assert (first, third) == tuple(kept)
    assert (second[:8], entries(second)) == (ZSTD_V2, entries(plain))


def with_id(bundle, old, new):
    """A plain bundle in which one entry has another ID."""
    old, new = (len(name).to_bytes(8, "little") + name.encode() for name in (old, new))
    table = bundle[:4096].replace(old, new)
    assert new in table
    return table.ljust(4096, b"\0")[:4096] + bundle[4096:]


@pytest.mark.parametrize("host", ["host-x86_64-unknown-linux", "host-x86_64"])
def test_a_short_host_id_is_spelled_out_for_the_unbundler(sdk, tmp_path, host):
    plain = with_id(formats.bundle(code("gfx1100", "gfx1101", "gfx1102")), HOST, host)
    put(sdk / MODULE, plain)
    add_fat_library(sdk / "lib/librocrand.so.1", plain)
    assert not compress(sdk, tmp_path / "dist").succeeded().findings("not-compressed")
    files = files_of(tmp_path / "dist")
    [embedded] = registered(files[f"{LIBRARIES}/lib/librocrand.so.1"])
    for new in (files[f"{LIBRARIES}/{MODULE}"], embedded):
        assert re.findall(rb"host-[\w-]+", decompressed(new)[:4096]) == [HOST.encode()]
        assert entries(new) == entries(plain)


def test_one_odd_bundle_does_not_keep_a_library_plain(sdk, tmp_path):
    ours = code("gfx1100", "gfx1101", "gfx1102")
    odd = formats.bundle(ours | {"amdgcnspirv": b"\3\2\x23\7"})
    add_fat_library(sdk / "lib/librocrand.so.1", formats.bundle(ours), odd)
    note = compress(sdk, tmp_path / "dist").succeeded().only("not-compressed", "note")
    assert "1 of its 2 bundles" in note["cause"]
    first, second = registered(files_of(tmp_path / "dist")[f"{LIBRARIES}/lib/librocrand.so.1"])
    assert (first[:8], second[: len(odd)]) == (ZSTD_V2, odd)


def test_no_bundle_is_written_that_would_be_over_the_limit_when_read(sdk, tmp_path):
    path = put(sdk / MODULE, code("gfx1100")["gfx1100"])
    os.truncate(path, 140_000_000)
    result = compress(sdk, tmp_path / "dist", "--dry-run").succeeded()
    assert "too large" in result.only("not-compressed", "note")["cause"]


@pytest.mark.parametrize(
    ("path", "data", "cause"),
    [
        ("lib/rocfft/own-loader.co", code("gfx1100")["gfx1100"], None),
        ("lib/rocblas/library/other.bin", code("gfx1100")["gfx1100"], None),
        (MODULE, code("gfx1100")["gfx1100"][:64] + random.Random(1).randbytes(9000), None),
        (MODULE, code("gfx11-generic")["gfx11-generic"], "gfx11-generic"),
        (MODULE, formats.bundle(code("gfx1100") | {"amdgcnspirv": b"\3\2\x23\7"}), "spirv"),
        (MODULE, formats.bundle(code("gfx1100")) + b"signature", "padding"),
        (MODULE, with_id(formats.bundle(code("gfx1100")), HOST, "openmp-x86_64"), "openmp"),
        (
            MODULE,
            with_id(
                formats.bundle(code("gfx1100")),
                "hipv4-amdgcn-amd-amdhsa--gfx1100",
                "hip-amdgcn-amd-amdhsa-gfx1100",
            ),
            "amdhsa-gfx1100",
        ),
        (
            MODULE,
            code("gfx1100")["gfx1100"].replace(b"\x41\0\0\0\x40", b"\xfe\0\0\0\x40"),
            "machine",
        ),
    ],
    ids=[
        "library",
        "name",
        "noise",
        "generic",
        "portable",
        "trailer",
        "empty",
        "triple",
        "unknown",
    ],
)
def test_what_is_left_alone(sdk, tmp_path, path, data, cause):
    put(sdk / path, data)
    result = compress(sdk, tmp_path / "dist", "--allow", "corrupt-file").succeeded()
    assert files_of(tmp_path / "dist")[f"{LIBRARIES}/{path}"] == data
    notes = [note["cause"] for note in result.findings("not-compressed")]
    assert [cause in note for note in notes] == [True] * bool(cause)


def test_a_layout_says_which_files_go_to_hip(sdk, tmp_path):
    native.library(sdk / "lib/libmine.so.1")
    put(sdk / "lib/mine/a.bin", code("gfx1100")["gfx1100"])
    layout = """extends = "linux"
[libraries.mine]
wheel = "libraries"
linux = "libmine.so*"
kernels = { format = "opaque", folders = ["mine"], search = ["mine"], hip-modules = ["*.bin"] }"""
    compress(sdk, tmp_path / "dist", "--layout", put(tmp_path / "my.toml", layout)).succeeded()
    assert files_of(tmp_path / "dist")[f"{LIBRARIES}/lib/mine/a.bin"].startswith(ZSTD_V2)


@pytest.mark.parametrize(("key", "is_compressed"), [("", True), ("hip-modules = []", False)])
def test_a_layout_that_replaces_a_library_keeps_its_modules_unless_it_says(
    sample_sdk, tmp_path, key, is_compressed
):
    layout = f"""extends = "linux"
[libraries.rocblas]
wheel = "libraries"
linux = "librocblas.so*"
[libraries.rocblas.kernels]
format = "opaque"
folders = ["rocblas"]
search = ["rocblas/library"]
{key}"""
    compress(
        sample_sdk, tmp_path / "dist", "--layout", put(tmp_path / "my.toml", layout)
    ).succeeded()
    helper = f"{LIBRARIES}/lib/rocblas/library/Kernels.so-000-gfx1100.hsaco"
    assert files_of(tmp_path / "dist")[helper].startswith(ZSTD_V2) == is_compressed


@pytest.mark.parametrize(
    ("library", "sign", "cause"),
    [
        ("libamdhip64.so.6", UNBUNDLES, "does not ask comgr"),
        ("libamd_comgr.so.3", UNBUNDLES, "older than 2.8"),
        ("libamd_comgr.so.3", READS_V2, "only version 1"),
        ("libamd_comgr.so.3", "ZSTD_decompress", "without zstd"),
    ],
)
def test_a_runtime_that_reads_none_is_refused(sdk, tmp_path, library, sign, cause):
    file = (sdk / "lib" / library).resolve()
    put(file, file.read_bytes().replace(sign.encode(), b"x" * len(sign)))
    finding = compress(sdk, tmp_path / "dist").only("no-decompressor")
    assert (finding["file"], cause in finding["cause"]) == (f"{CORE}/lib/{library}", True)
    assert not list(tmp_path.glob("dist/*.whl"))
    build(sdk, *FAMILY, out=tmp_path / "dist").succeeded()


@pytest.mark.parametrize("flags", [[], [FLAG]])
def test_kernels_that_an_earlier_build_compressed_need_such_a_runtime_too(
    sample_sdk, sample_dist, compressed_dist, tmp_path, flags
):
    hip = (sample_sdk / "lib/libamdhip64.so.6").read_bytes()
    put(tmp_path / "old/lib/libamdhip64.so.6", hip.replace(b"bundle_entry", b"xxxxxxxxxxxx"))
    build(compressed_dist, *flags, out=tmp_path / "again").succeeded()
    result = build(tmp_path / "again", tmp_path / "old", *flags, out=tmp_path / "dist")
    assert "original libraries" in result.only("no-decompressor")["remedy"]
    build(sample_dist, tmp_path / "old", out=tmp_path / "dist").succeeded()


def test_a_defective_unpacker_is_named_wherever_the_kernels_were_compressed(sdk, tmp_path):
    def warns(result):
        return any(FLAG in each["cause"] for each in result.findings("defective-library"))

    source = f'const char a[] = "{UNBUNDLES} {READS_V2} ZSTD_decompress";'
    source += 'const char b[] = "/build/rocm-llvm-7.0.2/comgr.cpp";'
    native.library(sdk / "lib/libamd_comgr.so.3.0.0", source, soname="libamd_comgr.so.3")
    assert not warns(check(sdk, *FAMILY))
    assert warns(check(sdk, *FAMILY, FLAG))
    assert warns(compress(sdk, tmp_path / "dist").succeeded())
    assert warns(check(tmp_path / "dist"))
    assert warns(build(tmp_path / "dist", out=tmp_path / "again"))


def test_the_cache_keeps_a_verdict_only_for_the_same_runtime(sdk, tmp_path):
    hip = (sdk / "lib/libamdhip64.so").resolve()
    put(hip, hip.read_bytes() + bytes(1 << 20))
    flags = [tmp_path / "dist", "--dry-run", "--cache", tmp_path / "cache"]
    compress(sdk, *flags).succeeded()
    assert compress(sdk, *flags).succeeded().json["cache"]["misses"] == 0
    put(hip, hip.read_bytes().replace(b"bundle_entry", b"xxxxxxxxxxxx"))
    compress(sdk, *flags).only("no-decompressor")


def test_the_decoder_may_be_in_a_library_that_comgr_links(sdk, tmp_path):
    llvm = native.library(tmp_path / "other/libLLVM.so.21", "void ZSTD_decompress(void) {}")
    source = f'const char signs[] = "{UNBUNDLES} {READS_V2}";'
    native.library(
        sdk / "lib/libamd_comgr.so.3.0.0", source, soname="libamd_comgr.so.3", links=[llvm]
    )
    compress(sdk, tmp_path / "dist", "--search-path", llvm.parent).succeeded()


def test_with_no_runtime_the_builder_must_vouch_for_it(sdk, tmp_path):
    for file in sdk.glob("lib/libamd_comgr*"):
        file.unlink()
    flags = ["--allow", "missing-library"]
    [finding] = compress(sdk, tmp_path / "dist", *flags).findings("no-decompressor", "error")
    assert "--allow no-decompressor" in finding["remedy"]
    compress(sdk, tmp_path / "dist", *flags, "--allow", "no-decompressor").succeeded()


def test_a_build_without_the_flag_tells_of_a_large_gain(sdk, tmp_path):
    def notes(*flags):
        result = build(sdk, *FAMILY, "--dry-run", *flags, out=tmp_path).succeeded()
        return [note["cause"] for note in result.findings("compressible")]

    assert notes() == []
    large = code("gfx11-generic")["gfx11-generic"] + bytes(70_000_000)
    for stays_plain in (
        large,
        formats.bundle({"gfx11-generic": large, "amdgcnspirv": b"\3\2\x23\7"}),
    ):
        put(sdk / MODULE, stays_plain)
        assert notes() == []
    put(sdk / MODULE, code("gfx1100")["gfx1100"] + bytes(70_000_000))
    [note] = notes()
    assert "about 60 MB installed" in note
    assert notes(FLAG) == []
    hip = (sdk / "lib/libamdhip64.so").resolve()
    put(hip, hip.read_bytes().replace(b"bundle_entry", b"xxxxxxxxxxxx"))
    assert notes() == []


def test_the_padding_between_small_compressed_bundles_is_deflated(sdk, tmp_path):
    noise = random.Random(1)
    pages = b"".join(noise.randbytes(2100).ljust(4096, b"\0") for _ in range(2000))
    put(sdk / "lib/rocblas/library/pages.bin", pages)
    build(sdk, *FAMILY, "--compression", "fast", out=tmp_path / "dist").succeeded()
    assert wheels.find(tmp_path / "dist", "libraries").stat().st_size < len(pages) * 0.7
