"""Turns the sample prefix into other kinds of input."""

import io
import json
import re
import shutil
import tarfile

CORE_FILES = ("lib/libamd*", "lib/libhsa*", "lib/libhiprtc*", "bin/*", "share/doc/**/*")
FAMILY_FILES = {
    "blas": ("lib/librocblas*", "lib/libhipblaslt*", "lib/rocblas/**/*", "lib/hipblaslt/**/*"),
    "miopen": ("lib/libMIOpen*", "share/miopen/**/*"),
}
FAMILIES = {"gfx110X-dgpu": ("gfx1100", "gfx1101", "gfx1102"), "gfx90a": ("gfx90a",)}


def stage(artifacts, name):
    """Starts an artifact, and returns its stage folder."""
    folder = artifacts / name / "project/stage"
    folder.mkdir(parents=True, exist_ok=True)
    (artifacts / name / "artifact_manifest.txt").write_text("project/stage\n")
    return folder


def put(path, content="text\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def as_artifacts(sdk, artifacts, families=FAMILIES):
    targets = ";".join(gpu for gpus in families.values() for gpu in gpus)
    info = stage(artifacts, "base_lib_generic") / "share/therock/dist_info.json"
    put(info, json.dumps({"dist_amdgpu_targets": targets}))
    _copy(sdk, CORE_FILES, stage(artifacts, "core-hip_lib_generic"), ())
    for family, gpus in families.items():
        for name, patterns in FAMILY_FILES.items():
            _copy(sdk, patterns, stage(artifacts, f"{name}_lib_{family}"), gpus)
    return artifacts


def _copy(sdk, patterns, folder, gpus):
    for path in (path for pattern in patterns for path in sdk.glob(pattern) if path.is_file()):
        gpu = re.search(r"gfx[0-9a-f]+", path.name)
        if not gpu or gpu.group() in gpus or path.suffix == ".model":
            (folder / path.relative_to(sdk)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, folder / path.relative_to(sdk), follow_symlinks=False)


def tar_of(folder, top="."):
    plain = io.BytesIO()
    with tarfile.open(fileobj=plain, mode="w", format=tarfile.GNU_FORMAT) as tar:
        tar.add(folder, top)
    return plain.getvalue()
