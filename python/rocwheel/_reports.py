"""The shapes of the documents that `--json` prints."""

from typing import Literal, TypedDict


class Finding(TypedDict):
    severity: Literal["error", "warning", "unchecked", "note"]
    code: str
    file: str
    cause: str
    remedy: str
    waived: bool


class Coverage(TypedDict):
    package: str
    library: str
    target: str
    status: Literal["complete", "unchecked", "unsupported", "missing"]


class Package(TypedDict):
    name: str
    version: str | None
    dir: str
    platform_tag: str | None
    foreign_bytes: int


class Framework(TypedDict):
    name: str
    version: str
    uses_rocm: bool
    works: bool
    libraries: list[str]
    gpus: list[str]


class _DryRunWheel(TypedDict, total=False):
    members: list[str]


class Wheel(_DryRunWheel):
    file: str
    size: int | None
    installed_size: int
    file_count: int


class _Report(TypedDict):
    schema: int
    ok: bool
    packages: list[Package]
    coverage: list[Coverage]
    frameworks: list[Framework]
    findings: list[Finding]


class SimulatedRun(TypedDict):
    package: str
    target: str
    outcome: Literal["passed", "failed", "skipped"]
    checks: list[dict[str, object]]


class CheckReport(_Report, total=False):
    simulated: list[SimulatedRun]


class BuildReport(_Report):
    version: str
    dry_run: bool
    wheels: list[Wheel]
    cache: dict[str, int] | None
