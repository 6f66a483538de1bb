"""The corpus's comgr gives every compressed bundle one cache key."""

import json

import pytest

from support.commands import CORE, check, rocwheel
from support.environments import replaced
from support.hip import rocm_sdk_run
from support.remedies import follow

pytestmark = pytest.mark.corpus

SWITCH = "AMD_COMGR_CACHE"


@pytest.fixture(autouse=True)
def no_setting_of_the_users(monkeypatch):
    monkeypatch.delenv(SWITCH, raising=False)


def smoke(environment, *flags, **env):
    result = rocwheel("test", "--python", environment.python, "--json", *flags, env=env)
    stages = {stage["name"]: stage for stage in result.json["stages"]}
    [probe] = [each for each in stages["load"]["checks"] if each["name"] == "comgr's cache"]
    return result, stages, probe


def test_it_is_recognised_from_its_bytes(corpus_dist):
    [core] = corpus_dist.glob("rocm_sdk_core*")
    [finding] = check(core).findings("defective-library", "warning")
    assert "libamd_comgr" in finding["file"]
    assert f"{SWITCH}=0" in finding["remedy"]


@pytest.mark.parametrize("blocked", ["", "sys.modules['_rocm_sdk_core._native'] = None"])
@pytest.mark.parametrize(("users", "expected"), [({}, "0"), ({SWITCH: "1"}, "1")])
def test_the_loader_turns_it_off_unless_the_user_has_a_say(
    corpus_environment, blocked, users, expected
):
    program = f"import os, sys, rocm_sdk\n{blocked}\nrocm_sdk.preload_libraries('hipblaslt')\n"
    program += f"print(os.environ['{SWITCH}'])"
    assert corpus_environment.evaluate(program, env=users) == expected
    seen = rocm_sdk_run(corpus_environment, "printenv", SWITCH, env=users)
    assert seen.stdout.strip() == expected


def test_the_smoke_test_finds_it_with_no_gpu(corpus_environment, tmp_path):
    env = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "TMPDIR"], str(tmp_path))
    result, _, probe = smoke(corpus_environment, "--no-gpu", **env)
    assert (result.code, probe["outcome"]) == (0, "passed")
    assert probe["detail"].endswith(f"set {SWITCH}=0")
    assert not list(tmp_path.iterdir())

    result, _, probe = smoke(corpus_environment, "--no-gpu", **{SWITCH: "1"})
    assert (result.code, result.json["first"]["code"]) == (1, "defective-library")
    assert follow(result.json["first"]["remedy"], **{SWITCH: "1"}) == {SWITCH: "0"}


@pytest.mark.scheduled
def test_wheels_that_do_not_record_it_fail_until_the_remedy_is_followed(corpus_environment):
    manifests = {
        path: json.loads(path.read_text())
        for path in corpus_environment.site.glob("_rocm_sdk_*/.rocwheel/*.json")
    }
    for manifest in manifests.values():
        for library in manifest["libraries"].values():
            library.pop("variables", None)
    with replaced({path: json.dumps(each).encode() for path, each in manifests.items()}):
        _, stages, _ = smoke(corpus_environment, "--simulate", "gfx1100")
        _, mended, _ = smoke(corpus_environment, "--simulate", "gfx1100", **{SWITCH: "0"})
    [finding] = stages["load"]["findings"]
    assert finding["file"].startswith(f"{CORE}/lib/libamd_comgr")
    assert f"`export {SWITCH}=0`" in finding["remedy"]
    failed = [each for each in stages["compute"]["checks"] if each["outcome"] == "failed"]
    assert {each["library"] for each in failed} == {"hipBLASLt"}
    assert [mended[name]["outcome"] for name in ("load", "compute")] == ["passed"] * 2
