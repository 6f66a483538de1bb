"""Builds the `rocm` wheel for this machine's GPUs, with nothing to download.

The folder `wheel` holds the wheel for every family. This narrows the extras that name no family,
and zips it.
"""

import base64
import csv
import hashlib
import io
import runpy
import sys
import zipfile
from pathlib import Path

UNPACKED = Path(__file__).parent / "wheel"
CHOSEN_EXTRAS = tuple(f'extra == "{name}"' for name in ("libraries", "device", "devel"))


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    release = runpy.run_path(str(UNPACKED / "rocm_sdk/_release.py"))
    families = runpy.run_path(str(UNPACKED / "rocm_sdk/_families.py"))
    here = {
        name: gpus
        for name, gpus in release["FAMILIES"].items()
        if release["PLATFORMS"].get(name, sys.platform) == sys.platform
    }
    try:
        unwanted = release["FAMILIES"].keys() - families["to_install"](here)
    except ValueError as error:
        raise SystemExit(f"error: {error}") from None

    stem = f"rocm-{release['VERSION']}"
    paths = sorted(path for path in UNPACKED.rglob("*") if path.is_file())
    files = {path.relative_to(UNPACKED).as_posix(): path.read_bytes() for path in paths}
    files["dist-info/METADATA"] = _narrowed(files["dist-info/METADATA"].decode(), unwanted).encode()
    files = {name.replace("dist-info/", f"{stem}.dist-info/"): data for name, data in files.items()}
    record = f"{stem}.dist-info/RECORD"
    files[record] = _record(files, record).encode()

    file_name = f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(Path(wheel_directory, file_name), "w") as wheel:
        for name in sorted(files, key=lambda name: (name == record, ".dist-info/" in name)):
            member = zipfile.ZipInfo(name)
            member.external_attr = 0o100644 << 16
            wheel.writestr(member, files[name], zipfile.ZIP_DEFLATED)
    return file_name


def _narrowed(metadata: str, unwanted: set[str]) -> str:
    pins = [f"-{family}==" for family in unwanted]
    return "".join(
        line
        for line in metadata.splitlines(keepends=True)
        if not (line.rstrip().endswith(CHOSEN_EXTRAS) and any(pin in line for pin in pins))
    )


def _record(files: dict[str, bytes], own_name: str) -> str:
    text = io.StringIO()
    rows = csv.writer(text, lineterminator="\n")
    for name, data in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=")
        rows.writerow([name, f"sha256={digest.decode()}", len(data)])
    rows.writerow([own_name, "", ""])
    return text.getvalue()
