"""The GitHub action and the example workflow, with GitHub's part played by the tests."""

import os
import shutil
import sys

import pytest

from support import wheels
from support.commands import ROOT, build, rocwheel
from support.environments import Environment
from support.inputs import as_artifacts, put
from support.workflow import Run, another_repository, run_action


def test_findings_become_annotations_and_a_summary(sdk, tmp_path):
    (sdk / "lib/rocblas/library/TensileLibrary_lazy_gfx1100.dat").unlink()
    inputs = {"command": "check", "paths": f"\n  {sdk}\r\n", "family": "gfx110X-dgpu"}
    process, _, summary = run_action(tmp_path, inputs)
    assert process.returncode == 1
    assert "\n::error title=no-kernels::" in process.stdout
    assert summary.startswith("### check gfx110X-dgpu: failed\n")
    assert "MISSING" in summary


def test_inputs_and_file_names_stay_text(sdk, tmp_path):
    hostile = '$(touch pwned)"; touch pwned #'
    inputs = {"command": "build", "paths": str(sdk), "version": "1", "family": hostile}
    process, _, summary = run_action(tmp_path, inputs)
    assert (process.returncode, (tmp_path / "pwned").exists()) == (2, False)
    assert "::error title=rocwheel::" in process.stdout

    sdk.rename(tmp_path / "::stop-commands::x")
    put(tmp_path / "::stop-commands::x/share/a%0A::error::##[group]```<img>")
    inputs = {"command": "check", "paths": "::stop-commands::x", "family": "gfx1100"}
    process, _, summary = run_action(tmp_path, inputs)
    commands = [line for line in process.stdout.splitlines() if line.lstrip().startswith("::")]
    assert all(line.startswith("::warning title=") for line in commands)
    assert "a%250A" in process.stdout
    assert "##[" not in process.stdout
    assert all(line.startswith("    ") for line in summary.splitlines() if "<img>" in line)


def test_the_summary_says_what_passed(sample_sdk, sample_dist, tmp_path):
    build(sample_sdk, "--family", "gfx1100", out=tmp_path / "old").succeeded()
    _, _, summary = run_action(tmp_path, {"command": "diff", "paths": f"old\n{sample_dist}"})
    assert "### diff: passed" in summary
    assert "The release gained GPUs: gfx1101, gfx1102" in summary
    _, _, summary = run_action(tmp_path, {"command": "index", "paths": "old", "out": "simple"})
    assert "rocm-6.4.0-py3-none-any.whl" in summary


def test_a_refused_input_gets_an_annotation(tmp_path):
    process, _, _ = run_action(tmp_path, {"command": "build", "paths": ".", "version": "latest"})
    assert (process.returncode, "::error title=rocwheel::" in process.stdout) == (2, True)


def test_a_kill_is_not_blamed_on_the_inputs(tmp_path):
    put(tmp_path / "bin/rocwheel", "#!/bin/sh\nkill -9 $$\n").chmod(0o755)
    env = {"PATH": f"{tmp_path / 'bin'}:/usr/bin:/bin"}
    process, _, _ = run_action(tmp_path, {"command": "check", "paths": "."}, env)
    assert process.returncode == 137
    assert "::error title=rocwheel::It ended with status 137" in process.stdout


@pytest.fixture
def runner(tmp_path):
    """The variables of a machine that has Python, but no rocwheel and no index to get it from."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/python3").symlink_to(os.path.realpath(sys.executable))
    return {"PATH": f"{tmp_path / 'bin'}:/usr/bin:/bin", "PIP_NO_INDEX": "1", "PIP_INDEX_URL": ""}


def test_the_example_works_in_another_repository(sample_sdk, own_wheel, runner, tmp_path):
    theirs = another_repository(tmp_path / "theirs")
    shutil.copy(own_wheel, theirs / ".github/actions/rocwheel")
    artifacts = as_artifacts(sample_sdk, tmp_path / "artifacts", {"gfx90a": ["gfx90a"]})
    uploads = {"rocm-artifacts": artifacts}
    # One installation serves all three jobs, which saves time.
    env = runner | {"RUNNER_TEMP": tmp_path}
    Run(theirs, tmp_path / "jobs", uploads, {"inputs.version": "7.0"}, env).example()
    user = Environment.create(tmp_path / "user")
    with wheels.serving(uploads["index"]) as (url, _):
        user.pip("install", "--index-url", url, "rocm[libraries]", installer="uv")
    assert user.distributions() == ["rocm", "rocm_sdk_core", "rocm_sdk_libraries_gfx90a"]


def test_the_action_installs_a_wheel_from_its_url(sample_dist, own_wheel, runner, tmp_path):
    home = another_repository(tmp_path / "theirs") / ".github/actions/rocwheel"
    with wheels.serving(own_wheel.parent) as (url, _):
        inputs = {"command": "index", "paths": str(sample_dist), "out": "simple"}
        inputs |= {"base-url": url, "files": "upload", "install": f"{url}/{own_wheel.name}"}
        process, _, _ = run_action(tmp_path, inputs, runner, home)
    assert process.returncode == 0, process.stdout + process.stderr
    assert f'href="{url}/rocm-6.4.0-' in (tmp_path / "simple/rocm/index.html").read_text()
    assert wheels.digests(sample_dist).items() <= wheels.digests(tmp_path / "upload").items()


@pytest.mark.parametrize(
    ("install", "message"),
    [
        ("", "Put rocwheel's wheel in the action's folder"),
        ("rocwheel", "set PIP_INDEX_URL"),
        ("Rocwheel >= 0.1", "set PIP_INDEX_URL"),
        ("no-such-folder", "no path or URL"),
    ],
)
def test_a_copy_installs_neither_its_repository_nor_pypis_namesake(
    runner, tmp_path, install, message
):
    home = another_repository(tmp_path / "theirs") / ".github/actions/rocwheel"
    inputs = {"command": "families", "paths": ".", "install": install}
    process, _, _ = run_action(tmp_path, inputs, runner, home)
    assert (process.returncode, message in process.stdout) == (2, True)
    assert not (tmp_path / "rocwheel").exists()


def test_in_its_own_repository_the_action_installs_that(runner, tmp_path):
    """Compiling it is a scheduled test's work, so Python only says what it was asked."""
    put(tmp_path / "bin/python3", "#!/bin/sh\n").chmod(0o755)
    put(tmp_path / "bin/python", '#!/bin/sh\necho "$@"\nexit 1\n').chmod(0o755)
    process, _, _ = run_action(tmp_path, {"command": "families", "paths": "."}, runner)
    assert process.stdout.splitlines()[0].endswith(f" {ROOT.resolve()}")


def test_the_action_writes_the_selector_as_a_wheel(sample_sdk, tmp_path):
    inputs = {"command": "build", "paths": str(sample_sdk), "version": "1"}
    inputs |= {"family": "gfx90a", "release-families": "gfx90a,gfx1100", "selector-wheel": "true"}
    _, _, summary = run_action(tmp_path, inputs)
    assert "rocm-1-py3-none-any.whl" in summary


@pytest.mark.corpus
@pytest.mark.scheduled
def test_the_example_goes_from_artifacts_to_an_index(corpus, tmp_path):
    # --simulate loads the libraries, so rocwheel must run on a Python that can.
    runner = Environment.on_corpus_glibc(tmp_path / "runner")
    script = f'#!/bin/sh\nPYTHONPATH={rocwheel_sources()} exec {runner.python} -m rocwheel "$@"\n'
    put(tmp_path / "bin/rocwheel", script).chmod(0o755)
    env = {"PATH": f"{tmp_path / 'bin'}:/usr/bin:/bin"}
    uploads = {"rocm-artifacts": corpus / "artifacts-two"}
    theirs = another_repository(tmp_path / "theirs")
    Run(theirs, tmp_path, uploads, {"inputs.version": "6.4.4rc1"}, env).example()

    with wheels.serving(uploads["index"]) as (url, _):
        requirement = "rocm[libraries-gfx110X-dgpu]==6.4.4rc1"
        runner.pip("install", "--index-url", url, requirement, installer="uv")
    assert runner.evaluate("import rocm_sdk; rocm_sdk.preload_libraries('miopen'); print(1)")

    final = tmp_path / "final"
    jobs = (tmp_path / "publish/dist").iterdir()
    rocwheel("promote", *jobs, "--version", "6.4.4", "--out", final).succeeded()
    build(corpus / "artifacts-two", out=tmp_path / "direct", version="6.4.4").succeeded()
    assert wheels.digests(final) == wheels.digests(tmp_path / "direct")


def rocwheel_sources():
    import rocwheel as package

    return package.__path__[0].removesuffix("/rocwheel")
