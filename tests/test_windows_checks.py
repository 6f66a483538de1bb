"""Each check of Windows binaries fires on a broken tree, and is quiet on a sound one."""

import shutil

import pytest

import formats
from support.commands import CORE, build, check
from support.dlls import link, section

pytestmark = pytest.mark.wine

LIBRARIES = "_rocm_sdk_libraries_gfx1100"


@pytest.fixture
def folder(tmp_path):
    """The `bin` of a prefix. hipfft.dll in it is a public library."""
    link(tmp_path / "sdk/bin/rocm_kpack.dll")
    return tmp_path / "sdk/bin"


def checked(folder, *flags):
    return check(folder.parent, "--family", "gfx1100", *flags)


def is_quiet(result):
    return {finding["severity"] for finding in result.findings()} <= {"note"}


def test_sound_imports_of_every_kind(folder):
    link(folder / "leaf.dll", exports=["named", "hidden @7 NONAME"])
    link(folder / "Middle.dll", exports=["a=leaf.named", "b=leaf.#7", "c=KERNEL32.Sleep", "d @9"])
    link(folder / "late.dll", exports=["later"])
    imports = {
        "MIDDLE.DLL": ["a", "b", "c", "d @9 NONAME"],
        "late.dll": ["later"],
        "api-ms-win-crt-heap-l1-1-0.dll": ["heap"],
        "DXGI.dll": ["factory"],
    }
    link(folder / "hipfft.dll", imports=imports, delayed=["late.dll"], exports=[])
    assert is_quiet(checked(folder))


@pytest.mark.parametrize("delayed", [[], ["leaf.dll"]])
def test_a_missing_dll_is_named_with_its_chain(folder, delayed):
    link(folder / "middle.dll", imports={"leaf.dll": ["g"]}, delayed=delayed)
    link(folder / "hipfft.dll", imports={"middle.dll": ["f"]}, exports=[])
    finding = checked(folder).only("missing-library")
    assert finding["file"] == f"{LIBRARIES}/bin/middle.dll"
    assert finding["cause"].startswith("hipfft.dll -> middle.dll -> leaf.dll")
    assert ("delay-loaded" in finding["cause"]) == bool(delayed)


@pytest.mark.parametrize(
    ("wanted", "exports", "lacking"),
    [
        ("g", ["G"], "g"),
        ("g @5 NONAME", ["g @4"], "ordinal 5"),
        ("g", ["g=rocm_kpack.gone"], "g (forwarded to gone in rocm_kpack.dll)"),
        ("g", ["g=absent.#3"], "g (forwarded to ordinal 3 in absent.dll)"),
        ("g", ["g=leaf.h", "h=leaf.i", "i=leaf.h"], "g (forwarded to i in leaf.dll)"),
    ],
)
def test_a_missing_symbol(folder, wanted, exports, lacking):
    link(folder / "leaf.dll", exports=exports)
    link(folder / "hipfft.dll", imports={"leaf.dll": [wanted]})
    cause = checked(folder).only("missing-symbol")["cause"]
    assert cause == f"hipfft.dll needs what leaf.dll does not provide: {lacking}"


@pytest.mark.parametrize(
    ("dll", "code", "severity", "words"),
    [
        ("MSVCP140.dll", "host-library", "warning", "Visual C++ Redistributable"),
        ("vcruntime140_1.dll", "host-library", "warning", "Visual C++ Redistributable"),
        ("vcomp140.dll", "host-library", "warning", "Visual C++ Redistributable"),
        ("OpenCL.dll", "host-library", "warning", "display driver"),
        ("vcruntime140_1d.dll", "missing-library", "error", "debug runtime"),
        ("msvcp140d_atomic_wait.dll", "missing-library", "error", "debug runtime"),
        ("ucrtbased.dll", "missing-library", "error", "debug runtime"),
        ("libomp140.x86_64.dll", "missing-library", "error", "OpenMP"),
    ],
)
def test_runtimes_are_not_the_systems(folder, tmp_path, dll, code, severity, words):
    link(folder / "hipfft.dll", imports={dll: ["g"]})
    assert words in checked(folder).only(code, severity)["cause"]
    link(tmp_path / "found" / dll, exports=["g"])
    may_be_packed = words in ("Visual C++ Redistributable", "OpenMP")
    assert is_quiet(checked(folder, "--search-path", tmp_path / "found")) == may_be_packed


def test_a_runtime_older_than_its_user(folder):
    def set_toolset(path, minor):
        content = bytearray(path.read_bytes())
        content[content.index(b"PE\0\0") + 27] = minor
        path.write_bytes(content)

    set_toolset(link(folder / "hipfft.dll", imports={"msvcp140.dll": ["g"]}), 40)
    set_toolset(link(folder / "msvcp140.dll", exports=["g"]), 29)
    assert "14.29" in checked(folder).only("old-runtime", "warning")["cause"]
    set_toolset(folder / "msvcp140.dll", 44)
    assert is_quiet(checked(folder))


def test_a_program_finds_only_the_dlls_beside_it(folder):
    link(folder / "hipconfig.exe", imports={"rocm_kpack.dll": ["f"]}, exports=[])
    assert is_quiet(check(folder.parent))
    tools = folder.parent / "lib/llvm/bin"
    link(tools / "offload-arch.exe", imports={"rocm_kpack.dll": ["f"]}, exports=[])
    assert "where Windows will not look" in checked(folder).only("missing-library")["cause"]


def test_a_program_is_told_how_to_reach_another_wheels_dll(folder):
    link(folder / "rocfft_rtc_helper.exe", imports={"rocm_kpack.dll": ["f"]}, exports=[])
    assert f"put {CORE}/bin on PATH" in checked(folder).only("missing-library", "warning")["remedy"]


def test_a_dll_is_not_sent_to_path_which_the_loader_ignores(folder):
    link(folder.parent / "lib/llvm/tools/leaf.dll")
    link(folder / "hipfft.dll", imports={"leaf.dll": ["f"]}, exports=[])
    assert checked(folder).only("missing-library")["remedy"] == "Put it in bin."


def test_core_cannot_count_on_the_libraries_wheel(folder):
    link(folder / "hipfft.dll")
    link(folder / "rocm_kpack.dll", imports={"hipfft.dll": ["f"]}, exports=[])
    finding = checked(folder).only("missing-library")
    assert finding["file"] == f"{CORE}/bin/rocm_kpack.dll"
    assert "core can be installed without that wheel" in finding["cause"]


@pytest.mark.parametrize("machine", ["arm64", "x86"])
def test_a_dll_for_another_cpu(folder, machine):
    link(folder / "hipfft.dll")
    link(folder / "hiprand.dll", machine=machine)
    assert checked(folder).only("mixed-architectures")["file"] == f"{LIBRARIES}/bin/hiprand.dll"


def test_the_tag_follows_the_cpu(tmp_path):
    link(tmp_path / "sdk/bin/rocm_kpack.dll", machine="arm64")
    build(tmp_path / "sdk", out=tmp_path / "dist").succeeded()
    assert list(tmp_path.glob("dist/rocm_sdk_core-*-win_arm64.whl"))
    build(tmp_path / "sdk", "--platform-tag", "win_amd64", out=tmp_path).only("platform-tag")


@pytest.mark.parametrize("kept", [0, 40, 700, -1])
def test_a_truncated_dll(folder, kept):
    path = link(folder / "hipfft.dll")
    path.write_bytes(path.read_bytes()[:kept])
    assert checked(folder).only("corrupt-file")["file"] == f"{LIBRARIES}/bin/hipfft.dll"


@pytest.mark.parametrize(("gone", "opener"), [("_2", "amdhip64_6"), ("0602", "hiprtc0602")])
def test_each_name_of_comgr_is_needed(trees, gone, opener):
    (trees / f"hip-sdk/bin/amd_comgr{gone}.dll").unlink()
    result = checked(trees / "hip-sdk/bin")
    [finding] = result.findings("missing-library") + result.findings("runtime-name")
    assert finding["file"] == f"{CORE}/bin/{opener}.dll"
    assert f"amd_comgr{gone}.dll at run time" in finding["cause"]


def test_a_fat_binary_must_serve_the_gpu(folder):
    def fat(gpu):
        return section(".hip_fat", formats.bundle({gpu: formats.code_object(gpu, ["kernel"])}))

    link(folder / "rocfft.dll", source=fat("gfx1100"))
    assert is_quiet(checked(folder))
    link(folder / "rocfft.dll", source=fat("gfx1030"))
    assert "gfx1030" in checked(folder).only("missing-device-code")["cause"]


def test_a_split_dll_needs_its_kpack_archive(folder):
    reference = formats.kpack_reference("bin/rocfft.dll", ["../.kpack/fft_lib_@GFXARCH@.kpack"])
    wrapper = b"HIPK\1\0\0\0" + bytes(16)
    link(
        folder / "rocfft.dll", source=section(".kpackrf", reference) + section(".hipFatB", wrapper)
    )
    archive = ".kpack/fft_lib_gfx1100.kpack"
    assert checked(folder).only("missing-kernel-file")["file"] == f"{LIBRARIES}/{archive}"
    (folder.parent / ".kpack").mkdir()
    code = {"gfx1100": formats.code_object("gfx1100", ["kernel"])}
    (folder.parent / archive).write_bytes(formats.kpack_archive({"bin/rocfft.dll#0": code}))
    assert is_quiet(checked(folder))


@pytest.mark.parametrize(
    "names",
    [["a:b.h"], ["why?.h"], ["aux.h"], ["COM1/x.h"], ["dot."], ["space /x.h"], ["A.h", "a.h"]],
    ids=str,
)
def test_names_that_windows_cannot_store(folder, names):
    for name in [*names, "auxiliary.h", "com10.h"]:
        path = folder.parent / "include/hip" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    assert checked(folder).only("unportable-name")["file"] == f"{CORE}/include/hip/{names[-1]}"


def test_the_longest_install_prefix_is_given(folder):
    (folder.parent / "include/hip").mkdir(parents=True)
    (folder.parent / "include/hip" / ("x" * 180)).touch()
    finding = checked(folder).only("long-path", "warning")
    room = int(finding["cause"].split()[-1])
    assert len("p" * room + "\\" + finding["file"] + "\0") == 260


def test_only_what_has_no_signature_is_noted(windows, folder):
    link(folder / "hipfft.dll", imports={"vcruntime140.dll": ["memcpy_"]})
    shutil.copy(windows.third_party / "vcruntime140.dll", folder)
    causes = [finding["cause"] for finding in checked(folder).findings("unsigned")]
    assert [cause.split(": ")[1] for cause in causes] == ["rocm_kpack.dll", "hipfft.dll"]


def test_no_false_alarm_on_a_real_python(windows, tmp_path):
    """Every DLL, extension module and program of conda-forge's Python, as MSVC linked them."""
    python, prefix = windows.root / "python", tmp_path / "sdk"
    folders = {"bin": ".", "bin/DLLs": "DLLs", "bin/Library/bin": "Library/bin"}
    for folder, source in folders.items():
        (prefix / folder).mkdir(parents=True)
        for path in (python / source).iterdir():
            if path.suffix in (".dll", ".pyd", ".exe"):
                shutil.copy(path, prefix / folder)
    layout = tmp_path / "python.toml"
    layout.write_text(
        f'extends = "windows"\nlibrary-dirs = {[*folders]}\ntools = ["**"]\n'
        '[[rules]]\nwheel = "core"\npaths = ["**"]\n'
    )
    result = build(prefix, "--layout", layout, "--dry-run", out=tmp_path / "dist").succeeded()
    assert result.json["wheels"][0]["file_count"] > 60
    for finding in result.findings(severity="warning"):
        name = finding["file"].split("/")[-1]
        if finding["code"] == "duplicate-soname":
            assert len(list(prefix.rglob(name))) == 2
        elif finding["code"] != "no-runtime":
            # Programs in Library/bin take Python's DLL, if they need it, from PATH.
            assert (finding["code"], name[-4:]) == ("host-library", ".exe"), finding

    (prefix / "bin/Library/bin/sqlite3.dll").unlink()
    assert check(prefix, "--layout", layout).findings("missing-library", "error")
