"""After a preload, a module that has its own LLVM must not bind to the SDK's."""

import pytest

from support import native
from support.commands import CORE, build, run
from support.inputs import put
from support.smoke import installed

LLVM = 'const char *LLVMWhose(void) { return "%s"; }'
ASK = "const char *LLVMWhose(void); const char *%s(void) { return LLVMWhose(); }"
PROGRAM = """if True:
    import ctypes, rocm_sdk, sys
    rocm_sdk.initialize_process(preload_shortnames=["amd_comgr"])
    for ask in ctypes.CDLL(sys.argv[1]).ask, ctypes.CDLL(None).amd_comgr_ask:
        ask.restype = ctypes.c_char_p
        print(ask().decode())
"""


def give_comgr_an_llvm(sdk, folder, *, has_version=True):
    script = put(sdk.parent / "versions", "LLVM_21.1 { global: *; };")
    flags = [f"-Wl,--version-script={script}"] if has_version else []
    llvm = native.library(folder / "libLLVM.so.21.1", LLVM % "ours", *flags, "-Wl,-z,now")
    comgr = sdk / "lib/libamd_comgr.so.3.0.0"
    native.library(comgr, ASK % "amd_comgr_ask", soname="libamd_comgr.so.3", links=[llvm])


@pytest.fixture
def triton(tmp_path):
    """As libtriton.so does, it exports the LLVM that is linked into it."""
    return native.library(tmp_path / "libtriton.so", LLVM % "its own" + ASK % "ask")


def test_a_private_llvm_is_hidden_in_its_file(sdk, triton, tmp_path):
    give_comgr_an_llvm(sdk, tmp_path / "third-party")
    environment = installed(sdk, "--search-path", tmp_path / "third-party")
    assert environment.evaluate(PROGRAM, triton) == "its own\nours"
    by_hand = PROGRAM.replace(
        'rocm_sdk.initialize_process(preload_shortnames=["amd_comgr"])',
        'ctypes.CDLL(rocm_sdk.find_libraries("amd_comgr")[0], ctypes.RTLD_GLOBAL)',
    )
    assert environment.evaluate(by_hand, triton) == "its own\nours"


def test_the_compilers_llvm_is_hidden_by_a_preload_and_usable_otherwise(sdk, triton, tmp_path):
    give_comgr_an_llvm(sdk, sdk / "lib/llvm/lib")
    environment = installed(sdk)
    assert environment.evaluate(PROGRAM, triton) == "its own\nours"

    failing = PROGRAM.replace("rocm_sdk.init", "with suppress(OSError): rocm_sdk.init")
    failing = "from contextlib import suppress\n" + failing.replace('r"]', 'r", "hipsparselt"]')
    assert environment.evaluate(failing, triton) == "its own\nours"

    llvm = environment.site / CORE / "lib/llvm/lib/libLLVM.so.21.1"
    plugin = native.library(tmp_path / "plugin.so", ASK % "ask")
    source = """#include <dlfcn.h>
        #include <stdio.h>
        const char *LLVMWhose(void);
        int main(int count, char **arguments) {
            const char *(*ask)(void) = dlsym(dlopen(arguments[1], RTLD_NOW), "ask");
            printf("%s %s", LLVMWhose(), ask());
        }"""
    compiler = native.program(
        tmp_path / "cc", source, f"-Wl,-rpath,{llvm.parent}", links=[llvm, "-ldl"]
    )
    assert run(compiler, plugin).stdout == "ours ours"

    run("strip", llvm)
    assert environment.evaluate(PROGRAM, triton) == "its own\nours"


def test_an_llvm_that_cannot_be_hidden_gets_a_warning(sdk, tmp_path):
    give_comgr_an_llvm(sdk, sdk / "lib/llvm/lib", has_version=False)
    result = build(sdk, "--family", "gfx1100", "--dry-run", out=tmp_path / "dist")
    assert result.only("exposed-llvm", "warning")["file"].endswith("libLLVM.so.21.1")
