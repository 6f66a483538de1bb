"""`rocm-sdk link`, on stand-ins for frameworks that do nothing to find ROCm."""

import shutil

import pytest

from support import wheels
from support.commands import LIBRARIES, UNPRIVILEGED, check, rocwheel, run
from support.environments import Environment
from support.frameworks import LOADER, add, preloading

WHICH_ROCBLAS = "import engine; print(engine.ROCBLAS)"


def link(environment, *flags, **options):
    return run(environment.root / "bin/rocm-sdk", "link", *flags, **options).stdout


def imports(environment, module="engine"):
    return run(environment.python, "-c", f"import {module}", check=False).returncode == 0


def test_it_links_what_it_is_asked_to_and_can_undo_it(author, environment):
    add(environment, author.framework())
    assert not imports(environment)
    assert check(environment.root).only("unlinked-library", "warning")
    before = wheels.digests(environment.site)

    printed = link(environment, env={"PYTHONDONTWRITEBYTECODE": "1"})
    assert "Linked engine: importing engine loads libamdhip64.so.6, librocblas.so.4\n" in printed
    assert before.items() <= wheels.digests(environment.site).items()
    assert LIBRARIES in environment.evaluate(WHICH_ROCBLAS, env={"PYTHONDONTWRITEBYTECODE": "1"})
    assert not check(environment.root).findings("unlinked-library")

    assert "removed" in link(environment, "--undo", env={"PYTHONDONTWRITEBYTECODE": "1"})
    assert wheels.digests(environment.site) == before
    assert not imports(environment)
    assert link(environment, "--undo") == "Nothing was linked.\n"


def test_a_start_loads_nothing_and_an_import_makes_nothing_global(author, environment):
    modules = "import sys; print(*sorted(sys.modules))"
    before = set(environment.evaluate(modules).split())
    link(add(environment, author.framework()))
    assert set(environment.evaluate(modules).split()) - before == {"_rocm_sdk_link"}
    is_global = "import ctypes, engine; print(hasattr(ctypes.CDLL(None), 'hipGetDeviceCount'))"
    assert environment.evaluate(is_global) == "False"


def test_a_plugin_is_linked_through_the_package_whose_folder_it_is_in(author, environment):
    loader = LOADER.replace("libown.so", "../Host.libs/libplugin.so")
    host = author.wheel("host", {"host/__init__.py": loader, "Host.libs/README": ""})
    plugin = author.wheel("host-hip", {"Host.libs/libplugin.so": author.library()})
    assert "Linked host-hip: importing host loads" in link(add(environment, host, plugin))
    assert imports(environment, "host")


def test_a_library_that_has_no_short_name_is_linked_too(author, environment):
    link(add(environment, author.framework(needs=["libhsa-runtime64.so.1"])))
    assert imports(environment)


def test_it_follows_the_family_in_use(author, two_family_dist, tmp_path):
    environment = Environment.create(tmp_path / "venv")
    environment.install(two_family_dist, "rocm[libraries-gfx110X-dgpu]")
    link(add(environment, author.framework()))
    environment.install(two_family_dist, "rocm[libraries-gfx90a]")
    for family in "gfx90a", "gfx110X-dgpu":
        rocblas = environment.evaluate(WHICH_ROCBLAS, env={"ROCM_SDK_TARGET_FAMILY": family})
        assert family.replace("-", "_") in rocblas


def test_what_a_link_cannot_help_is_left_alone(author, environment):
    newer = author.framework("newer", ["libamdhip64.so.7", "libMIOpen.so.1"])
    add(environment, newer, author.framework("sound", start=preloading("rocblas")))
    printed = link(environment)
    assert "newer 1.0 is built for another ROCm" in printed
    assert "Nothing is linked" in printed
    assert not list(environment.site.glob("_rocm_sdk_link*"))


@pytest.mark.parametrize("gone", ["rocm", "rocm-sdk-libraries-gfx110x-dgpu", "rocm-sdk-core"])
def test_it_is_harmless_once_the_sdk_is_gone(author, environment, gone):
    files = {"engine/__init__.py": "", "engine/libown.so": author.library(["librocblas.so.4"])}
    link(add(environment, author.wheel("engine", files)))
    environment.pip("uninstall", gone, installer="uv")
    assert run(environment.python, "-c", "import engine").returncode == 0
    if gone != "rocm-sdk-core":
        assert run(environment.python, "-Werror", "-c", "import engine").stderr == ""
    rocwheel("link", "--undo", "--python", environment.python).succeeded()
    assert not list(environment.site.glob("**/_rocm_sdk_link*"))


def test_another_build_of_the_framework_is_not_linked_unasked(author, environment):
    link(add(environment, author.framework()))
    add(environment, author.framework(needs=[], version="2.0"))
    assert environment.evaluate(WHICH_ROCBLAS) == "None"
    add(environment, author.framework(version="3.0"))
    assert check(environment.root).only("unlinked-library", "warning")


def test_a_damaged_table_is_a_warning_that_linking_again_mends(author, environment):
    link(add(environment, author.framework()))
    (environment.site / "_rocm_sdk_link.json").write_text("{")
    assert "rocm-sdk link" in run(environment.python, "-c", "import engine", check=False).stderr
    assert check(environment.root).only("unlinked-library", "warning")
    link(environment)
    assert imports(environment)


def test_a_moved_environment_stays_linked(author, environment, tmp_path):
    link(add(environment, author.framework()))
    moved = Environment(shutil.move(environment.root, tmp_path / "it's moved"))
    assert (
        "it's moved"
        in run(moved.python, "-c", "import engine; print(open('/proc/self/maps').read())").stdout
    )


def test_where_it_cannot_link_it_says_why(author, environment, tmp_path):
    add(environment, author.framework())
    outside = Environment.create(tmp_path / "outside")
    on_path = {"PYTHONPATH": str(environment.site)}
    assert ".pth files" in rocwheel("link", "--python", outside.python, env=on_path).refusal()
    environment.site.chmod(0o555)
    refused = run(*UNPRIVILEGED, environment.root / "bin/rocm-sdk", "link", check=False)
    environment.site.chmod(0o755)
    assert (refused.returncode, "as the owner" in refused.stderr) == (2, True)
    assert not list(environment.site.glob("*_rocm_sdk_link*"))
