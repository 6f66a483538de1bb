"""Windows's Python installs the wheels, loads them and tests them. The ROCm DLLs are stand-ins."""

import json
import os
import shutil

import pytest

from make_sdk import SOURCES
from make_windows_sdk import add_more_libraries, compile_binary
from support.commands import CORE, LIBRARIES, VERSION
from support.dlls import link
from support.inputs import put
from support.smoke import BACKENDS
from support.windows import windows_path

pytestmark = pytest.mark.wine

MIOPEN_BIN = "_rocm_sdk_libraries_gfx1100/bin"


@pytest.fixture(scope="module")
def miopen_environment(windows, windows_trees, tmp_path_factory):
    inputs = [windows_trees / "hip-sdk", windows_trees / "miopen", "--family", "gfx1100"]
    folder = tmp_path_factory.mktemp("miopen")
    return windows.pack_and_install(folder, *inputs, "--search-path", windows.third_party)


@pytest.fixture
def environment(hip_sdk_environment, tmp_path):
    return hip_sdk_environment.copy(tmp_path / "venv")


def dll(path, source, *needed):
    (path.parent / "source.c").write_text(source)
    return compile_binary(path, path.parent / "source.c", *needed)


def libraries_computed(result):
    assert {check["ran_on"] for check in result.succeeded().computed()} == {"stand-in"}
    return {check["library"] for check in result.computed()}


def test_the_hip_sdk(hip_sdk_environment):
    screen = hip_sdk_environment.script("rocm-sdk", "test").stdout
    assert "a stand-in computed right answers on the CPU" in screen
    assert ("(Wine " in screen) == (os.name != "nt")
    assert libraries_computed(hip_sdk_environment.test()) == {"rocBLAS", "hiprtc"}


def test_artifacts_with_kernels_where_older_builds_put_them(windows, trees, tmp_path):
    stage = trees / "artifacts/blas_lib_gfx110X-dgpu/build/stage"
    (stage / "hipblaslt").mkdir()
    (stage / "bin/hipblaslt").rename(stage / "hipblaslt/bin")
    environment = windows.pack_and_install(tmp_path, trees / "artifacts")
    assert libraries_computed(environment.test()) == {"rocBLAS", "hipBLASLt", "hiprtc"}


@pytest.mark.scheduled
def test_every_library_and_a_program(windows, trees, tmp_path):
    sdk = add_more_libraries(trees / "hip-sdk")
    compile_binary(sdk / "bin/hipcc.exe", SOURCES / "more/hipcc.c")
    arguments = [sdk, "--family", "gfx1100"]
    environment = windows.pack_and_install(tmp_path, *arguments, extras="libraries,devel")
    assert environment.test().succeeded().json["only_loaded"] == ["hipfft", "rocfft"]
    everything = {*BACKENDS, "rocBLAS", "hipcc"}
    assert libraries_computed(environment.test("--full")) == everything | {"hiprtc"}

    faults = [f"wrong:{function}" for _, function in BACKENDS.values()]
    result = environment.test("--full", SAMPLE_FAULTS=",".join([*faults, "wrong:program"]))
    blamed = {each["cause"].split()[0]: each["file"] for each in result.findings("wrong-result")}
    assert (result.code, set(blamed)) == (1, everything)
    assert all(blamed[name].endswith(f"/{stem}.dll") for name, (stem, _) in BACKENDS.items())


def test_a_self_built_miopen_finds_its_databases(miopen_environment):
    assert libraries_computed(miopen_environment.test()) == {"rocBLAS", "MIOpen", "hiprtc"}


@pytest.mark.parametrize("with_module", [True, False])
def test_the_users_own_database_path_wins(miopen_environment, tmp_path, with_module):
    environment = miopen_environment.copy(tmp_path / "venv")
    if not with_module:
        (environment.site / CORE / "_native.pyd").unlink()
    code = """if True:
        import ctypes, rocm_sdk
        rocm_sdk.initialize_process(preload_shortnames=["amdhip64"])
        getenv = ctypes.CDLL("ucrtbase.dll").getenv
        getenv.restype = ctypes.c_char_p
        print(getenv(b"MIOPEN_SYSTEM_DB_PATH").decode())
        print(ctypes.CDLL("MIOpen.dll").miopenCreate(ctypes.byref(ctypes.c_void_p())))
    """
    assert environment.evaluate(code).splitlines() == [
        windows_path(environment.site / MIOPEN_BIN),
        "0",
    ]
    theirs = environment.evaluate(code, MIOPEN_SYSTEM_DB_PATH=tmp_path)
    assert theirs.splitlines() == [windows_path(tmp_path), "7"]


def test_later_importers_find_the_dlls(hip_sdk_environment, tmp_path):
    """As PyTorch's DLLs do, this one needs a DLL that was not preloaded."""
    source = (
        "int hiprtcDestroyProgram(void *); __declspec(dllexport) void *f = hiprtcDestroyProgram;"
    )
    user = dll(
        tmp_path / "user.dll", source, hip_sdk_environment.site / CORE / "bin/hiprtc0602.dll"
    )
    code = """if True:
        import ctypes, rocm_sdk, sys
        if sys.argv[2:]:
            rocm_sdk.initialize_process(preload_shortnames=sys.argv[3:])
        try:
            print(bool(ctypes.CDLL(sys.argv[1])))
        except OSError:
            print(False)
    """
    assert hip_sdk_environment.evaluate(code, user) == "False"
    assert hip_sdk_environment.evaluate(code, user, "initialize") == "True"
    assert hip_sdk_environment.evaluate(code, user, "initialize", "rocblas", "roctx64") == "True"


PRELOAD_AFTER = """if True:
    import ctypes, rocm_sdk, sys
    ctypes.CDLL(sys.argv[1])
    try:
        rocm_sdk.preload_libraries(sys.argv[2])
    except OSError as error:
        print(error)
"""


@pytest.mark.parametrize("with_module", [True, False])
def test_another_hip_that_was_loaded_first_is_refused(environment, windows_trees, with_module):
    if not with_module:
        (environment.site / CORE / "_native.pyd").unlink()
    other = windows_trees / "driver/amdhip64_6.dll"
    message = environment.evaluate(PRELOAD_AFTER, other, "rocblas")
    assert f"already loaded {windows_path(other)}" in message


def test_another_comgr_is_refused_only_if_an_import_would_bind_to_it(miopen_environment, tmp_path):
    shutil.copy(miopen_environment.site / CORE / "bin/amd_comgr_2.dll", tmp_path)
    other = tmp_path / "amd_comgr_2.dll"
    assert miopen_environment.evaluate(PRELOAD_AFTER, other, "amdhip64") == ""
    message = miopen_environment.evaluate(PRELOAD_AFTER, other, "miopen")
    assert f"already loaded {windows_path(other)}" in message


def test_lost_kernels_are_diagnosed_by_their_path(environment):
    shutil.rmtree(environment.site / LIBRARIES / "bin/rocblas/library")
    result = environment.test()
    assert result.code == 1
    assert f"{LIBRARIES}/bin/rocblas/library" in result.json["first"]["file"]
    assert "--force-reinstall" in result.json["first"]["remedy"]
    assert "TensileLibrary.dat" in result.findings("unreadable-kernels")[0]["cause"]


@pytest.mark.parametrize(
    ("leaf", "number", "complaint"),
    [
        (None, 126, "amdhip64_6.dll -> middle.dll needs it, but it cannot be found"),
        ("int other;", 127, "amdhip64_6.dll -> middle.dll needs leaf, which"),
        (b"<html>", 193, "leaf.dll is damaged or is not a DLL"),
    ],
)
def test_a_load_error_names_the_real_culprit(environment, leaf, number, complaint):
    folder = environment.site / CORE / "bin"
    dll(folder / "leaf.dll", "void leaf(void) {}")
    dll(
        folder / "middle.dll", "void leaf(void); void middle(void) { leaf(); }", folder / "leaf.dll"
    )
    source = "void middle(void); void hip(void) { middle(); }"
    dll(folder / "amdhip64_6.dll", source, folder / "middle.dll")
    (folder / "leaf.dll").unlink()
    if isinstance(leaf, str):
        dll(folder / "leaf.dll", leaf)
    elif leaf:
        (folder / "leaf.dll").write_bytes(leaf)
    code = "import rocm_sdk; rocm_sdk.preload_libraries('rocblas')"
    error = environment.windows.run(environment.python, "-c", code, check=False).stderr
    assert "OSError: leaf.dll: " in error
    assert complaint in error
    # Wine has its own numbers: it loads a DLL whose symbol is missing, and fails at the call.
    assert f"(error {number})" in error or os.name != "nt"
    assert any("leaf" in f["cause"] for f in environment.test("--no-gpu").findings("cannot-load"))


@pytest.mark.parametrize(
    ("leaf", "complaint"),
    [(None, "needs it, but it cannot be found"), ("int other;", "needs real, which")],
)
def test_a_load_error_is_followed_through_a_forwarder(environment, leaf, complaint):
    folder = environment.site / CORE / "bin"
    middle = dll(folder / "middle.dll", "void f(void) {}")
    # Wine loads a DLL whose forwarded import leads nowhere, so a later import is missing too.
    last = dll(folder / "zlast.dll", "void g(void) {}")
    dll(
        folder / "amdhip64_6.dll",
        "void f(void), g(void); void hip(void) { f(); g(); }",
        middle,
        last,
    )
    last.unlink()
    dll(middle, "", put(folder / "middle.def", "EXPORTS\nf = leaf.real\n"))
    if leaf:
        dll(folder / "leaf.dll", leaf)
    code = "import rocm_sdk; rocm_sdk.preload_libraries('rocblas')"
    error = environment.windows.run(environment.python, "-c", code, check=False).stderr
    assert f"OSError: leaf.dll: amdhip64_6.dll -> middle.dll {complaint}" in error


def test_a_dll_that_only_a_newer_windows_has(environment, tmp_path):
    newer = dll(tmp_path / "api-ms-win-core-future-l1-1-0.dll", "void f(void) {}")
    dll(
        environment.site / CORE / "bin/amdhip64_6.dll", "void f(void); void g(void) { f(); }", newer
    )
    finding = environment.test("--no-gpu").findings("cannot-load")[0]
    assert finding["cause"].startswith(f"{newer.name}: amdhip64_6.dll needs it")
    assert finding["remedy"].startswith("Update Windows")


def test_the_wheels_hip_chooses_among_families_and_is_asked_once(windows, windows_trees, tmp_path):
    inputs = [windows_trees / "hip-sdk", "--family", "gfx1100,gfx1101"]
    environment = windows.pack_and_install(tmp_path, *inputs, extras="libraries-all")
    code = """if True:
        import rocm_sdk, sys
        sys.addaudithook(lambda event, _: event == "subprocess.Popen" and print("asked"))
        rocm_sdk.initialize_process(preload_shortnames=["amdhip64", "rocblas"])
        print(rocm_sdk.find_libraries("rocblas")[0].parents[1].name)
    """
    printed = environment.evaluate(code, SAMPLE_GPUS="gfx1101").split()
    assert printed == ["asked", "_rocm_sdk_libraries_gfx1101"]


@pytest.mark.scheduled
def test_the_hip_that_is_asked_may_import_from_another_folder(windows, trees, tmp_path):
    sdk = trees / "hip-sdk"
    source = """
        __declspec(dllexport) int hipGetDeviceCount(int *count) { return !(*count = 1); }
        __declspec(dllexport) int hipGetDevicePropertiesR0600(char *properties, int device) {
            for (int i = 0; i < 8; i++) properties[1160 + i] = "gfx1101"[i];
            return 0;
        }
    """
    (sdk / "bin/hipInfo.exe").unlink()  # A program finds only the DLLs beside it.
    link(sdk / "lib/rocm_sysdeps/bin/leaf.dll")
    link(sdk / "bin/amdhip64_6.dll", imports={"leaf.dll": ["f"]}, exports=[], source=source)
    inputs = [sdk, "--family", "gfx1100,gfx1101", "--allow", "missing-symbol"]
    environment = windows.pack_and_install(tmp_path, *inputs, extras="libraries-all")
    code = "import rocm_sdk; print(rocm_sdk.find_libraries('rocblas')[0].parents[1].name)"
    assert environment.evaluate(code).split() == ["_rocm_sdk_libraries_gfx1101"]


@pytest.mark.parametrize(
    ("fault", "code", "words"),
    [
        ("segfault:rocblas_saxpy", "crash", "crashed on an access violation (0xC0000005)"),
        ("abort:rocblas_saxpy", "crash", "rocblas_saxpy was told to abort"),
        ("hang:rocblas_saxpy", "hang", "did not finish within 20 s"),
        ("wrong:rocblas_sgemm", "wrong-result", "reported success, but"),
    ],
)
def test_a_failing_library_is_explained(hip_sdk_environment, fault, code, words):
    result = hip_sdk_environment.test("--time-limit", "20", SAMPLE_FAULTS=fault)
    assert words in result.first(code)["cause"]


def test_advice_is_for_windows(hip_sdk_environment):
    result = hip_sdk_environment.test("--list", SAMPLE_GPUS="gfx1036,gfx1100")
    assert "$env:HIP_VISIBLE_DEVICES='1'" in result.findings("uncovered-gpu")[0]["remedy"]


def test_awkward_install_paths_are_pointed_out(hip_sdk_environment, tmp_path):
    room = 128 - len(windows_path(tmp_path))
    result = hip_sdk_environment.copy(tmp_path / ("é " + "x" * room)).test("--no-gpu")
    assert "not ASCII" in result.findings("unportable-name", "warning")[0]["cause"]
    assert "but that has" in result.findings("long-path", "warning")[0]["cause"]


def test_rocwheel_writes_the_same_bytes_on_windows(windows, windows_trees, tmp_path):
    inputs = [windows_trees / "hip-sdk", windows_trees / "miopen", "--family", "gfx1100,gfx1101"]
    inputs += ["--search-path", windows.third_party]
    windows.build(*inputs, out=tmp_path / "here").succeeded()
    environment = windows.install(tmp_path / "venv", windows.wheel)
    environment.script(
        "rocwheel", "build", *inputs, "--version", VERSION, "--out", tmp_path / "there"
    )
    here, there = (
        {p.name: p.read_bytes() for p in tmp_path.glob(f"{n}/*")} for n in ("here", "there")
    )
    assert len(here) >= 4
    assert here == there
    assert json.loads(environment.script("rocwheel", "check", tmp_path / "there", "--json").stdout)[
        "ok"
    ]
