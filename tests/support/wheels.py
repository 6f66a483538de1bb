"""Reads wheels, and writes them as other packagers might, with Python's own `zipfile`."""

import base64
import contextlib
import csv
import functools
import hashlib
import http.server
import io
import json
import platform
import threading
import zipfile
from pathlib import Path

from .commands import rocwheel


def find(dist, name):
    [path] = dist.glob(f"{name}-*" if name == "rocm" else f"rocm_sdk_{name}*.whl")
    return path


def read(path):
    with zipfile.ZipFile(path) as wheel:
        return {name: wheel.read(name) for name in wheel.namelist()}


def names(path):
    with zipfile.ZipFile(path) as wheel:
        return wheel.namelist()


def member(path, ending):
    with zipfile.ZipFile(path) as wheel:
        [name] = [name for name in wheel.namelist() if name.endswith(ending)]
        return wheel.read(name)


def manifest(path):
    [name] = [name for name in names(path) if "/.rocwheel/" in name]
    return json.loads(member(path, name))


def unpack(dist, site):
    """The binary wheels, as they will lie in site-packages."""
    for path in dist.glob("rocm_sdk_*.whl"):
        with zipfile.ZipFile(path) as wheel:
            for info in wheel.infolist():
                (site / wheel.extract(info, site)).chmod(info.external_attr >> 16 & 0o777)
    return site


def write(path, files, *, record=True):
    if record:
        [folder] = {name.split("/")[0] for name in files if ".dist-info/" in name}
        files = {name: data for name, data in files.items() if name != f"{folder}/RECORD"}
        text = io.StringIO()
        for name, data in files.items():
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
            csv.writer(text).writerow([name, f"sha256={digest}", len(data)])
        files[f"{folder}/RECORD"] = f"{text.getvalue()}{folder}/RECORD,,\n".encode()
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as wheel:
        for name, data in files.items():
            wheel.writestr(name, data)
    return path


def create(dist, name, files, version="6.4.0", tag="linux_x86_64", requires=()):
    stem = f"{name.replace('-', '_').lower()}-{version}"
    lines = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {r}" for r in requires)]
    metadata = {
        f"{stem}.dist-info/METADATA": "\n".join(["Metadata-Version: 2.1", *lines, ""]).encode(),
        f"{stem}.dist-info/WHEEL": f"Wheel-Version: 1.0\nTag: py3-none-{tag}\n".encode(),
    }
    dist.mkdir(parents=True, exist_ok=True)
    return write(dist / f"{stem}-py3-none-{tag}.whl", files | metadata)


def of_rocwheel(dist):
    import rocwheel as package

    version = rocwheel("--version").stdout.split()[-1]
    paths = filter(Path.is_file, Path(package.__file__).parent.iterdir())
    files = {f"rocwheel/{path.name}": path.read_bytes() for path in paths}
    script = b"[console_scripts]\nrocwheel = rocwheel.__main__:main\n"
    files[f"rocwheel-{version}.dist-info/entry_points.txt"] = script
    return create(dist, "rocwheel", files, version, f"linux_{platform.machine()}")


@contextlib.contextmanager
def editing(path, **options):
    files = read(path)
    yield files
    write(path, files, **options)


def digests(folder):
    """The SHA-256 of each file below a folder, hidden ones included."""
    result = {}
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        digest = hashlib.sha256()
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
        result[path.relative_to(folder).as_posix()] = digest.hexdigest()
    return result


@contextlib.contextmanager
def serving(folder):
    """Yields the URL of a plain static server, and the list of paths requested from it."""
    requests = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            requests.append(getattr(self, "path", ""))

    handler = functools.partial(Handler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", requests
        server.shutdown()
