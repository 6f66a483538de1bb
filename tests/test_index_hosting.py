"""An index whose wheels are hosted elsewhere, and the signatures that go with them."""

import json
import shutil
import urllib.request

import pytest

from support import signing, wheels
from support.commands import build, check, index, rocwheel, run
from support.environments import Environment
from support.inputs import as_artifacts, put

CDN = "https://cdn.example.org/rocm"
PRELOAD = "import rocm_sdk; rocm_sdk.preload_libraries('rocblas'); print(rocm_sdk.__version__)"


def page(out, project="rocm-sdk-core"):
    return json.loads((out / project / "index.json").read_text())


def entry(out):
    [only] = page(out)["files"]
    return only


def provenance(folder):
    [path] = folder.glob("rocm_sdk_core*.provenance")
    return json.loads(path.read_text())["attestation_bundles"]


@pytest.fixture(scope="module")
def release(sample_sdk, shared):
    """Two families' artifacts, built by separate jobs and promoted to a version with a plus."""

    def make(folder):
        artifacts = as_artifacts(sample_sdk, folder / "artifacts")
        jobs = ["gfx90a", "gfx110X-dgpu"]
        for job in jobs:
            flags = ["--family", job, "--release-families", ",".join(jobs)]
            build(artifacts, *flags, out=folder / job, version="7.0rc1").succeeded()
        rocwheel("promote", *jobs, "--version=7.0+ci", "--out=dist", cwd=folder).succeeded()

    return shared("hosted-release", make) / "dist"


@pytest.mark.parametrize("installer", ["pip", "uv"])
@pytest.mark.parametrize("gathered", [False, True], ids=["as-built", "gathered"])
def test_installers_follow_the_links_to_another_server(release, tmp_path, installer, gathered):
    out, hosted = tmp_path / "simple", tmp_path / "upload" if gathered else release
    flags = ["--files", hosted] if gathered else []
    environment = Environment.create(tmp_path / "venv")
    with wheels.serving(hosted) as (base, downloads), wheels.serving(out) as (url, _):
        assert index(release, "--base-url", base, *flags, out=out).succeeded().findings() == []
        arguments = ["--index-url", url, "rocm[libraries-gfx90a]"]
        environment.pip("install", *arguments, installer=installer)
    assert environment.evaluate(PRELOAD) == "7.0+ci"
    assert {path.name for path in out.glob("*/*")} == {"index.html", "index.json"}
    assert any(path.endswith(".metadata") for path in downloads) == gathered


def test_each_release_keeps_its_own_host(sample_dist, release, tmp_path):
    index(sample_dist, "--base-url", f"{CDN}/v6/", out=tmp_path).succeeded()
    index(release, "--base-url", f"{CDN}/v7", out=tmp_path).succeeded()
    before = wheels.digests(tmp_path)
    assert len(index(sample_dist, out=tmp_path).succeeded().json["unchanged"]) == 3
    assert wheels.digests(tmp_path) == before
    urls = [file["url"] for file in page(tmp_path, "rocm")["files"]]
    assert urls == [f"{CDN}/v6/rocm-6.4.0-py3-none-any.whl", f"{CDN}/v7/rocm-7.0%2Bci.tar.gz"]
    assert page(tmp_path)["meta"] == {"api-version": "1.1", "_rocwheel-schema": 1}


def test_a_release_moves_to_a_host_with_its_yank(dist, tmp_path):
    out, signature = tmp_path / "simple", signing.bundle(wheels.find(dist, "core"))
    index(dist, out=out).succeeded()
    yanked = page(out) | {"project-status": {"status": "archived"}}
    yanked["files"][0]["yanked"] = True
    yanked["files"][0]["hashes"]["md5"] = "00"
    put(out / "rocm-sdk-core/index.json", json.dumps(yanked))
    signature.unlink()
    result = index(dist, "--base-url", CDN, out=out).succeeded()
    assert (len(result.json["moved"]), result.json["added"]) == (3, [])
    assert result.only("unlinked-signature", "warning")["file"] == signature.name
    assert (entry(out)["yanked"], "core-metadata" in entry(out)) == (True, False)
    assert entry(out)["hashes"] == yanked["files"][0]["hashes"]
    assert page(out)["project-status"] == yanked["project-status"]


@pytest.mark.parametrize(
    "url",
    ["cdn.example.org", "ftp://a/b", "https://", "https://u:p@a/", "https://a/?b", 'https://a/"b'],
)
def test_a_url_that_pages_cannot_link_to_is_refused(sample_dist, tmp_path, url):
    assert "--base-url" in index(sample_dist, "--base-url", url, out=tmp_path).refusal()


def test_the_files_are_gathered_in_place_and_never_over_others(dist, tmp_path):
    before = wheels.digests(dist)
    for added in (3, 0):
        result = index(dist, "--base-url", CDN, "--files", dist, out=tmp_path / "a").succeeded()
        assert (len(result.json["added"]), result.findings()) == (added, [])
    assert before.items() < wheels.digests(dist).items()

    # Metadata that lies beside a wheel is hosted with it, so it has to be right.
    index(dist, "--base-url", CDN, out=tmp_path / "b").succeeded()
    assert entry(tmp_path / "b") == entry(tmp_path / "a")
    put(signing.beside(wheels.find(dist, "core"), "metadata"))
    index(dist, "--base-url", CDN, out=tmp_path / "c").only("bad-metadata")

    taken = put(tmp_path / "cdn" / wheels.find(dist, "core").name)
    flags = ["--base-url", CDN, "--files", taken.parent]
    index(dist, *flags, out=tmp_path / "d").only("already-published")
    assert taken.read_text() == "text\n"


@pytest.mark.parametrize("named", ["folder", "wheels", "everything"])
def test_signatures_go_with_their_wheel(dist, tmp_path, named):
    core, out = wheels.find(dist, "core"), tmp_path / "simple"
    attestation = signing.attest(core)
    signing.bundle(core), signing.checksum(core), put(signing.beside(core, "asc"))
    paths = {"folder": [dist], "wheels": dist.glob("*.whl"), "everything": dist.iterdir()}[named]
    result = index(*paths, out=out).succeeded()

    signed = {name: x for name, x in wheels.digests(dist).items() if name.startswith(core.name)}
    assert signed.items() < wheels.digests(out / "rocm-sdk-core").items()
    assert len(result.json["signatures"]) == 5
    assert provenance(out / "rocm-sdk-core")[0]["attestations"] == [attestation]
    assert 'data-gpg-sig="true"' in (out / "rocm-sdk-core/index.html").read_text()
    # A link to provenance must be absolute, and this index does not know its address.
    assert [finding["code"] for finding in result.findings()] == ["unlinked-signature"]
    assert (entry(out)["gpg-sig"], "provenance" in entry(out)) == (True, False)


@pytest.mark.parametrize(
    ("claims", "publisher"),
    [
        (
            signing.GITHUB,
            {"kind": "GitHub", "repository": "example/rocm", "workflow": "release.yml"},
        ),
        (
            signing.GITLAB,
            {
                "kind": "GitLab",
                "repository": "group/sub/rocm",
                "workflow_filepath": "ci/release.yml",
            },
        ),
        (
            signing.CIRCLECI,
            {"kind": "CircleCI", "project_id": "a-1", "pipeline_definition_id": "b-2"},
        ),
        (signing.GOOGLE, {"kind": "Google", "email": signing.EMAIL}),
        ({8: "https://ci.example.org"}, {"kind": "https://ci.example.org"}),
    ],
)
def test_a_page_links_to_provenance(dist, tmp_path, claims, publisher):
    attestation, out = signing.attest(wheels.find(dist, "core"), claims), tmp_path / "simple"
    with wheels.serving(tmp_path) as (url, _):
        flags = ["--base-url", f"{url}/files", "--files", tmp_path / "files"]
        assert index(dist, *flags, out=out).succeeded().findings() == []
        served = json.load(urllib.request.urlopen(entry(out)["provenance"]))
        environment = Environment.create(tmp_path / "venv")
        environment.pip("install", "--index-url", f"{url}/simple", "rocm", installer="uv")
    bundle = {"publisher": publisher | {"claims": {}}, "attestations": [attestation]}
    assert served == {"version": 1, "attestation_bundles": [bundle]}
    html = (out / "rocm-sdk-core/index.html").read_text()
    assert f'data-provenance="{entry(out)["url"]}.provenance"' in html
    assert page(out)["meta"] == {"api-version": "1.3", "_rocwheel-schema": 2}


def test_provenance_that_cannot_be_linked_to_is_reported(dist, tmp_path):
    signing.attest(wheels.find(dist, "core"))
    result = index(dist, "--base-url", CDN, out=tmp_path / "a").succeeded()
    assert "--files" in result.only("unlinked-signature", "warning")["remedy"]
    flags = ["--base-url", CDN.replace("https", "http"), "--files", dist]
    index(dist, *flags, out=tmp_path / "b").only("unlinked-signature", "note")
    assert not {"provenance"} & {*entry(tmp_path / "a"), *entry(tmp_path / "b")}

    assert index(dist, "--base-url", CDN, out=tmp_path / "a").succeeded().findings() == []
    assert entry(tmp_path / "a")["provenance"].startswith(CDN)

    signing.attest(wheels.find(dist, "core"))
    for flags in ([], ["--base-url", CDN]):
        index(dist, *flags, out=tmp_path / "a").only("unlinked-signature", "warning")


def test_later_attestations_join_the_earlier_ones(dist, tmp_path):
    core, out, files = wheels.find(dist, "core"), tmp_path / "simple", tmp_path / "files"
    flags = ["--base-url", CDN, "--files", files]
    other_job = shutil.copytree(dist, tmp_path / "other")
    signed = [signing.attest(core), signing.attest(other_job / core.name)]
    assert index(dist, other_job, *flags, out=out).succeeded().findings() == []
    signing.beside(core, "publish.attestation").unlink()
    signed.append(signing.attest(core, signing.GITLAB, "slsa.attestation"))

    files.rename(tmp_path / "uploaded")
    assert "would lose" in index(dist, *flags, out=out).only("damaged-index")["cause"]
    (tmp_path / "uploaded").rename(files)
    index(dist, *flags, out=out).succeeded()
    held = [each for bundle in provenance(files) for each in bundle["attestations"]]
    assert (len(held), all(each in held for each in signed)) == (3, True)
    before = wheels.digests(tmp_path)
    assert index(dist, *flags, out=out).succeeded().json["signatures"] == []
    assert wheels.digests(tmp_path) == before


@pytest.mark.parametrize("sign", [signing.attest, signing.bundle, signing.checksum])
def test_a_signature_of_other_bytes_is_refused(dist, tmp_path, sign):
    core = wheels.find(dist, "core")
    sign(put(tmp_path / "earlier" / core.name))
    [signature] = (tmp_path / "earlier").glob("*.whl.*")
    shutil.copy(signature, dist)
    assert signature.name in index(dist, out=tmp_path / "simple").only("bad-signature")["file"]
    assert not list(tmp_path.glob("simple/*/*"))


def test_a_checksum_may_be_named_as_therock_names_them(dist, tmp_path):
    put(signing.beside(wheels.find(dist, "core"), "sha256sum"), "0" * 64)
    index(dist, out=tmp_path / "simple").only("bad-signature")


@pytest.mark.parametrize("content", ["", "{}", '{"envelope": {"statement": "e30="}}', "[" * 9999])
def test_a_signature_that_cannot_be_read_is_copied_and_named(dist, tmp_path, content):
    for suffix in ("publish.attestation", "sigstore.json"):
        put(signing.beside(wheels.find(dist, "core"), suffix), content)
    result = index(dist, out=tmp_path / "simple").succeeded()
    assert len(result.findings("bad-signature", "warning")) == len(result.json["signatures"]) == 2


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_the_selector_as_a_wheel_needs_no_build(sample_sdk, shared_dist, tmp_path, installer):
    dist = shared_dist("selector-wheel", sample_sdk, "--family=gfx1100,gfx90a", "--selector-wheel")
    assert check(dist).succeeded()
    index(dist, out=tmp_path / "simple").succeeded()
    environment = Environment.create(tmp_path / "venv")
    libraries = ["rocm_sdk_libraries_gfx1100", "rocm_sdk_libraries_gfx90a"]
    with wheels.serving(tmp_path / "simple") as (url, _):
        if installer == "uv":
            project = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.10"\n'
            put(tmp_path / "pyproject.toml", f'{project}dependencies = ["rocm[libraries]"]\n')
            flags = ["--no-build", "--no-cache", "--no-config", f"--default-index={url}"]
            run("uv", "sync", *flags, cwd=tmp_path, env={"UV_PROJECT_ENVIRONMENT": "venv"})
        else:
            flags = ["--only-binary", ":all:", "--index-url", url]
            environment.pip("install", *flags, "rocm[libraries-gfx90a]")
            assert environment.distributions()[2:] == libraries[1:]
            environment.pip("install", *flags, "rocm[libraries]")
    assert environment.distributions()[2:] == libraries
    assert environment.evaluate(PRELOAD, env={"ROCM_SDK_TARGET_FAMILY": "gfx90a"}) == "6.4.0"
