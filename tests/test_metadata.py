"""What the wheels say about themselves: METADATA, and the versions and licences in the SBOM."""

import gzip
import json
import tarfile

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from packaging.metadata import Metadata

import devel
from support import native, wheels
from support.commands import ROOT, build, run
from support.inputs import as_artifacts, put, stage

GPU = "--family=gfx1100"
MIT = (ROOT / "LICENSE").read_text()
DEBIAN = """\
Format: https://www.debian.org/doc/packaging-manuals/copyright-format/1.0/

Files: debian/*
License: GPL-2+

Files: *
Copyright: The authors
License: Expat and BSD-3-clause
"""


def metadata(dist, name):
    return Metadata.from_email(wheels.member(wheels.find(dist, name), "METADATA"), validate=True)


def stated(dist):
    """Each binary's version and licence, by file name."""
    found = {}
    for wheel in dist.glob("*.whl"):
        text = wheels.member(wheel, ".cdx.json").decode()
        assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(text) is None
        for component in json.loads(text)["components"]:
            licenses = component.get("licenses", [])
            terms = [each.get("expression") or each["license"]["name"] for each in licenses]
            found[component["name"]] = (component.get("version"), *terms)
    return found


def test_twine_accepts_every_kind_of_file(sdk, sample_dist, tmp_path):
    put(sdk / "share/licenses/latin/COPYING", "\N{COPYRIGHT SIGN}".encode("latin-1"))
    put(sdk / "share/licenses/a..b")
    flags = ["--family=gfx1100,gfx90a", "--split=device", "--compression=none"]
    build(devel.add_to(sdk), *flags, out=tmp_path / "dist").succeeded()
    files = [*(tmp_path / "dist").iterdir(), *sample_dist.iterdir()]
    assert run("twine", "--no-color", "check", "--strict", *files).stdout.count("PASSED") == 9

    core = metadata(tmp_path / "dist", "core")
    assert core.summary in core.description
    assert core.license_files == ["rocwheel/LICENSE", "share/doc/rocm-sample/LICENSE.txt"]
    assert wheels.member(wheels.find(tmp_path / "dist", "core"), "latin/COPYING")
    with tarfile.open(wheels.find(tmp_path / "dist", "rocm")) as sdist:
        selector = Metadata.from_email(sdist.extractfile("rocm-6.4.0/PKG-INFO").read())
        assert sdist.extractfile(f"rocm-6.4.0/{selector.license_files[0]}").read().decode() == MIT
    assert (selector.dynamic, selector.license_expression) == (["requires-dist"], "MIT")


def test_a_prefix_with_one_licence_is_under_it(sample_dist):
    assert metadata(sample_dist, "libraries").license_expression == "MIT"
    assert stated(sample_dist)["librocblas.so.4"] == ("6.4.0", "MIT")


def test_each_project_has_its_own_version_and_licence(sdk, tmp_path):
    devel.add_to(sdk)
    put(sdk / "lib/cmake/hip/hip-config-version.cmake", 'set(PACKAGE_VERSION "6.4.43484")\r\n')
    put(sdk / "lib/pkgconfig/hipblaslt.pc", "Version: ${version}\n")
    parts = {"MAJOR": 3, "MINOR": 4, "PATCH": 0}
    header = "".join(f"#define MIOPEN_VERSION_{part}\t{n}\n" for part, n in parts.items())
    put(sdk / "include/miopen/version.h", header)
    put(sdk / "include/hipblaslt/anothers-version.h", header)
    put(sdk / "share/doc/hip/LICENSE.md", "\ufeff" + MIT.replace("\n", "\r\n"))
    put(sdk / "share/doc/rocblas/LICENSE.md", f"{MIT}\nSome parts have other terms.\n")
    put(sdk / "share/doc/miopen-hip/LICENSE", "SPDX-License-Identifier: mit or ncsa\n")
    native.library(sdk / "lib/rocm_sysdeps/lib/librocm_sysdeps_z.so.1")
    build(sdk, GPU, out=tmp_path / "dist").succeeded()
    found = stated(tmp_path / "dist")
    assert found["libamdhip64.so.6"] == ("6.4.43484", "MIT")
    assert found["librocblas.so.4"] == ("4.4", "See share/doc/rocblas/LICENSE.md")
    assert found["libMIOpen.so.1"] == ("3.4.0", "MIT OR NCSA")
    assert found["libhipblaslt.so.1"] == ("6.4.0",)
    assert found["librocm_sysdeps_z.so.1"] == (None,)
    assert metadata(tmp_path / "dist", "libraries").license_expression is None

    build(tmp_path / "dist", out=tmp_path / "again").succeeded()
    assert stated(tmp_path / "again") == found


def test_debian_states_them_in_a_packages_documents(sdk, tmp_path):
    changelog = b"rocblas (6.4.4-1~exp1) experimental; urgency=medium\n"
    put(sdk / "share/doc/librocblas4/changelog.Debian.gz", gzip.compress(changelog))
    put(sdk / "share/doc/librocblas4/copyright", DEBIAN)
    native.library(sdk / "lib/libhipfft-0.9.so")
    (sdk / "lib/libhipfft.so.0").symlink_to("libhipfft-0.9.so")
    put(sdk / "share/doc/libhipfft0/copyright", "Prose.")
    put(sdk / "share/doc/libmiopen1/changelog.Debian.gz", b"not gzip")
    build(devel.add_to(sdk), GPU, out=tmp_path / "dist").succeeded()
    found = stated(tmp_path / "dist")
    assert found["librocblas.so.4"] == ("6.4.4-1~exp1", "BSD-3-Clause AND MIT")
    kernels = [name for name in found if name.startswith("TensileLibrary_Type_")]
    assert {found[name] for name in kernels} == {found["librocblas.so.4"]}
    assert found["libMIOpen.so.1"] == ("6.4.0",)
    assert found["libhipfft-0.9.so"] == ("6.4.0", "See share/doc/libhipfft0/copyright")


@pytest.mark.parametrize(("license", "expected"), [("NCSA", ["NCSA"]), ("BSD-like", [])])
def test_conda_states_them_in_its_records(sdk, tmp_path, license, expected):
    record = {"version": "6.3.3", "license": license, "files": ["lib/libamdhip64.so.6.4.0"]}
    put(sdk / "conda-meta/hip-runtime-amd-6.3.3-0.json", json.dumps(record))
    put(sdk / "conda-meta/broken-1-0.json", "{")
    build(sdk, GPU, out=tmp_path / "dist").succeeded()
    assert stated(tmp_path / "dist")["libamdhip64.so.6"] == ("6.3.3", *expected)


def test_an_overlay_and_another_family_speak_only_for_themselves(sample_sdk, tmp_path):
    artifacts = as_artifacts(sample_sdk, tmp_path / "artifacts")
    info = stage(artifacts, "base_lib_generic") / "share/therock/therock_manifest.json"
    put(info, json.dumps({"rocm_version": "7.10.0"}))
    put(stage(artifacts, "blas_dev_gfx90a") / "lib/pkgconfig/rocblas.pc", "Version: 5.1\n")
    native.library(tmp_path / "own/lib/libhipfft.so.0")
    build(artifacts, tmp_path / "own", "--family=gfx110X-dgpu", out=tmp_path / "dist").succeeded()
    found = stated(tmp_path / "dist")
    assert (found["librocblas.so.4"], found["libhipfft.so.0"]) == (("7.10.0",), (None,))
