"""Thinning, on the sample and on bundles that its writers make."""

import json
import random
import zipfile

import pytest

import formats
from support import native
from support.bundles import entries
from support.commands import CORE, LIBRARIES, build, check
from support.inputs import put

ROCBLAS = "lib/librocblas.so.4"
HSACO = "lib/rocfft/kernels.hsaco"


def code(*targets):
    kernels = [f"kernel{number}" for number in range(40)]
    return {target: formats.code_object(target, kernels) for target in targets}


def member(dist, path, payload=LIBRARIES):
    [wheel] = dist.glob(f"{payload[1:].lower()}-*.whl")
    return zipfile.ZipFile(wheel).read(f"{payload}/{path}")


def pack(sdk, out, data, *flags, family="gfx110X-dgpu"):
    (sdk / HSACO).parent.mkdir()
    (sdk / HSACO).write_bytes(data)
    return build(sdk, "--family", family, *flags, out=out).succeeded()


def notes(result, finding, name):
    return [note["cause"] for note in result.findings(finding) if note["file"].endswith(name)]


def test_a_library_shrinks_unless_all_targets_are_kept(sample_sdk, sample_dist, tmp_path):
    build(sample_sdk, "--family", "gfx110X-dgpu", "--keep-all-targets", out=tmp_path).succeeded()
    whole, thin = member(tmp_path, ROCBLAS), member(sample_dist, ROCBLAS)
    assert len(thin) < len(whole)
    assert b"amdhsa--gfx90a" in whole
    assert b"amdhsa--gfx90a" not in thin
    assert check(tmp_path).findings("foreign-code")
    assert not check(sample_dist).succeeded().findings("foreign-code")


@pytest.mark.parametrize("version", [None, 1, 2, 3])
def test_a_bundle_file_is_what_the_family_would_have_built(sdk, tmp_path, version):
    def stored(*targets):
        plain = formats.bundle(code(*targets))
        return formats.compressed_bundle(plain, version) if version else plain

    ours = ["gfx1100", "gfx11-generic", "gfx1102"]
    result = pack(sdk, tmp_path, stored("gfx908", *ours, "gfx12-generic", "gfx1151"))
    thin, expected = member(tmp_path, HSACO), stored(*ours)
    assert entries(thin) == code(*ours)
    if version:
        digest = slice(*{1: (12, 20), 2: (16, 24), 3: (24, 32)}[version])
        assert (thin[:8], thin[digest]) == (expected[:8], expected[digest])
    else:
        assert thin == expected
    [note] = notes(result, "thinned", HSACO)
    assert "gfx1151, gfx12-generic, gfx908" in note


def test_every_variant_of_a_gpu_stays(sdk, tmp_path):
    ours = ["gfx90a:xnack+", "gfx90a:xnack-", "gfx90a:sramecc-:xnack-"]
    pack(sdk, tmp_path, formats.bundle(code("gfx9-generic", *ours)), family="gfx90a")
    assert entries(member(tmp_path, HSACO, "_rocm_sdk_libraries_gfx90a")) == code(*ours)


def test_a_bundle_with_nothing_for_the_family_is_still_a_bundle(sdk, tmp_path):
    pack(sdk, tmp_path, formats.bundle(code("gfx908")))
    assert member(tmp_path, HSACO) == formats.bundle({})


def test_an_entry_for_no_known_gpu_stays(sdk, tmp_path):
    others = {"amdgcnspirv": b"\3\2\x23\7", "future": b"?"}
    result = pack(sdk, tmp_path, formats.bundle(code("gfx908") | others))
    assert entries(member(tmp_path, HSACO)) == others
    [note] = notes(result, "not-thinned", HSACO)
    assert "future" in note


def test_a_bundle_with_something_after_it_is_kept_whole(sdk, tmp_path):
    data = formats.bundle(code("gfx1100", "gfx908")) + b"signature"
    result = pack(sdk, tmp_path, data)
    assert member(tmp_path, HSACO) == data
    assert notes(result, "not-thinned", HSACO)


def test_a_library_with_an_unknown_wrapper_is_kept_whole(sdk, tmp_path):
    library = (sdk / ROCBLAS).resolve()
    library.write_bytes(library.read_bytes().replace(b"FPIH\1", b"FPIH\2"))
    result = build(sdk, "--family", "gfx110X-dgpu", out=tmp_path).succeeded()
    assert b"amdhsa--gfx90a" in member(tmp_path, ROCBLAS)
    [note] = notes(result, "not-thinned", ROCBLAS)
    assert "wrapper" in note


def test_core_is_never_thinned(sdk, tmp_path):
    data = formats.bundle(code("gfx1100", "gfx908"))
    path = "lib/llvm/lib/kernels.hipfb"
    (sdk / path).parent.mkdir(parents=True, exist_ok=True)
    (sdk / path).write_bytes(data)
    build(sdk, "--family", "gfx110X-dgpu", out=tmp_path).succeeded()
    assert member(tmp_path, path, CORE) == data


def test_code_that_several_gpus_share_is_written_whole_for_each(sdk, tmp_path):
    """The writer compresses a repeated section once, in a library too large for one chunk."""
    names = [f"kernel{number}" for number in range(36_000)]
    objects = {gpu: formats.code_object(gpu, names) for gpu in ("gfx1100", "gfx1101", "gfx1102")}
    # As long as the others' code, and the same until near its end.
    objects["gfx1101"] = objects["gfx1101"][:-5000] + b"!" + objects["gfx1101"][-4999:]
    fat = formats.bundle(objects)
    (tmp_path / "fat").write_bytes(fat)
    assembly = f'.section .hip_fatbin,"a"\n.incbin "{tmp_path}/fat"\n.text'
    native.library(sdk / "lib/librocrand.so.1", f"__asm__({json.dumps(assembly)});")
    build(sdk, "--family", "gfx110X-dgpu", out=tmp_path).succeeded()
    assert fat in member(tmp_path, "lib/librocrand.so.1")


@pytest.mark.parametrize("flags", [[], ["--keep-all-targets"]])
def test_a_compressed_bundle_must_match_its_hash(sdk, tmp_path, flags):
    plain = formats.bundle(code("gfx1100", "gfx1101", "gfx1102", "gfx908"))
    sound = formats.compressed_bundle(plain)
    changed = formats.compressed_bundle(plain.replace(b"kernel7", b"kernel?"))
    put(sdk / HSACO, changed[:16] + sound[16:24] + changed[24:])
    result = build(sdk, "--family", "gfx110X-dgpu", *flags, out=tmp_path / "dist")
    assert "does not match its hash" in result.only("corrupt-file")["cause"]


def test_a_bundle_too_large_to_hold_may_have_many_entries(sdk):
    padding = random.Random(1).randbytes(20_000) + bytes(7 << 20)
    objects = code(*[gpu for gpu in formats.MACHINES if "generic" not in gpu][:20])
    plain = formats.bundle({gpu: data + padding for gpu, data in objects.items()})
    put(sdk / HSACO, formats.compressed_bundle(plain))
    assert check(sdk, "--family", "gfx1100").findings("corrupt-file") == []


def test_a_library_without_section_headers_is_not_taken_to_be_sound(sdk):
    source = "void __hipRegisterFatBinary(void *); void f(void) { __hipRegisterFatBinary(0); }"
    library = native.library(sdk / "lib/librocrand.so.1", source)
    native.patch(library, 40, bytes(8))
    native.patch(library, 60, bytes(4))
    result = check(sdk, "--family", "gfx1100")
    assert "registers GPU code" in result.findings("unchecked-kernels")[0]["cause"]
