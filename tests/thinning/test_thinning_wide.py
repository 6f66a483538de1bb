"""Libraries that AMD's own clang built, from framework wheels."""

import re
import zipfile

import pytest
from elftools.elf.elffile import ELFFile

from support import wheels, wide
from support.commands import LIBRARIES, build, run
from support.inputs import put

pytestmark = pytest.mark.wide


def code_for_gfx1100(library):
    """The code object that each wrapper's relocation leads to."""
    with library.open("rb") as file:
        elf = ELFFile(file)
        wrappers = elf.get_section_by_name(".hipFatBinSegment")
        places = range(wrappers["sh_addr"], wrappers["sh_addr"] + wrappers["sh_size"])
        rows = re.findall(
            r"^(\w{16}) .*RELATIVE +(\w+)$", run("readelf", "-rW", library).stdout, re.M
        )
        for bundle in [int(target, 16) for place, target in rows if int(place, 16) in places]:
            [start] = elf.address_offsets(bundle)
            file.seek(start)
            table = file.read(4096)
            record = table[: table.index(b"hipv4-amdgcn-amd-amdhsa--gfx1100")][-24:]
            file.seek(start + int.from_bytes(record[:8], "little"))
            yield hash(file.read(int.from_bytes(record[8:16], "little")))


@pytest.mark.parametrize(
    ("wheel", "name"), [("cyllama*", "libggml-hip"), ("onnxruntime*", "providers_rocm.so")]
)
def test_device_code_after_bss_is_thinned(sdk, tmp_path, wheel, name):
    with zipfile.ZipFile(next(wide.fetch("frameworks").glob(wheel))) as archive:
        [member] = [member for member in archive.namelist() if name in member]
        original = put(sdk / "lib/hipdnn_plugins/plugin.so", archive.read(member))
    flags = ["--family", "gfx1100", "--compression", "none"]
    assert not build(sdk, *flags, out=tmp_path / "dist").succeeded().findings("not-thinned")
    site = wheels.unpack(tmp_path / "dist", tmp_path / "site")
    thin = site / LIBRARIES.replace("gfx110X_dgpu", "gfx1100") / original.relative_to(sdk)
    assert thin.stat().st_size < original.stat().st_size / 2
    expected = list(code_for_gfx1100(original))
    assert len(expected) > 50
    assert list(code_for_gfx1100(thin)) == expected
    assert run("readelf", "-lSdW", thin).stderr == ""
