"""Stand-ins for other people's wheels, shaped like the real ones but built on the sample SDK."""

from dataclasses import dataclass
from pathlib import Path

import formats

from . import native, wheels

GPUS = ("gfx1100", "gfx1101", "gfx1102")
# Loads its library as ftllm does, and says from where the process got rocBLAS.
LOADER = """
import ctypes, os
ctypes.CDLL(os.path.join(os.path.dirname(__file__), "libown.so"))
ROCBLAS = next((line.split()[-1] for line in open("/proc/self/maps") if "librocblas" in line), None)
"""
# Each operation's result is spoiled if TORCH_FAULT names it.
TORCH = """
import math, os, sys, types
from . import _rocm_init
open(sys.prefix + "/torch-was-imported", "w").close()
FAULT, float16, pending = os.environ.get("TORCH_FAULT"), None, []

class tensor:
    def __init__(self, values, device=None, dtype=None):
        if pending:
            raise RuntimeError("HIP error: invalid argument")
        self.values = values
    def tolist(self):
        return self.values

def full(shape, value, device):
    return tensor([[[value] * shape[2]] * shape[1]] * shape[0])

def _product(x, y):
    return [[sum(a * b for a, b in zip(row, column)) for column in zip(*y)] for row in x]

def bmm(a, b, out):
    if FAULT == "abort":
        print("rocBLAS error: Cannot read TensileLibrary.dat", flush=True)
        os.abort()
    if FAULT != "bmm":
        out.values = list(map(_product, a.values, b.values))

def _conv2d(image, filters):
    taps = [(c, y, x) for c in range(3) for y in range(3) for x in range(3)]
    def at(own, top, left):
        return sum(image.values[0][c][top + y][left + x] * own[c][y][x] for c, y, x in taps)
    shift = FAULT == "conv2d"
    places = [(y, x) for y in range(6) for x in range(6)]
    return tensor([[at(own, y, x) + shift for y, x in places] for own in filters.values])

def _attention(*tensors):
    query, key, value = (each.values[0][0] for each in tensors)
    scores = [[math.exp(x / 8) for x in row] for row in _product(query, list(zip(*key)))]
    weights = [[x / sum(row) for x in row] for row in scores]
    result = tensor(value if FAULT == "attention" else _product(weights, value))
    pending.extend([FAULT] if FAULT == "launch" else [])
    return result

nn = types.SimpleNamespace(
    functional=types.SimpleNamespace(conv2d=_conv2d, scaled_dot_product_attention=_attention)
)
"""


def fat_binary(gpus, version=None):
    plain = formats.bundle({gpu: formats.code_object(gpu, ["kernel"]) for gpu in gpus})
    return formats.compressed_bundle(plain, version) if version else plain


def preloading(*short_names):
    return f"import rocm_sdk\nrocm_sdk.initialize_process(preload_shortnames={[*short_names]})\n"


@dataclass
class Author:
    """Makes wheels in `folder`, against the libraries of the prefix `sdk`."""

    folder: Path
    sdk: Path

    def library(self, needs=("libamdhip64.so.6",), *, code=None, source="", flags=(), name="own"):
        """The bytes of a library. A needed name that the SDK lacks is linked through a stub."""
        own, ours = self.folder / "objects", self.sdk / "lib"
        links = [ours / n if (ours / n).exists() else native.library(own / n) for n in needs]
        sections = {".hip_fatbin": code} if code else {}
        path = own / f"lib{name}.so"
        return native.with_sections(path, sections, source, links=[*flags, *links]).read_bytes()

    def wheel(self, name, files, version="1.0", requires=()):
        files = {path: c.encode() if isinstance(c, str) else c for path, c in files.items()}
        return wheels.create(self.folder, name, files, version, requires=requires)

    def framework(self, name="engine", needs=("libamdhip64.so.6", "librocblas.so.4"), **options):
        """A package that loads one library, and does nothing to find ROCm."""
        version, start = options.pop("version", "1.0"), options.pop("start", "")
        files = {
            f"{name}/__init__.py": start + LOADER,
            f"{name}/libown.so": self.library(needs, **options),
        }
        return self.wheel(name, files, version)

    def torch(self, version="2.9.0+rocm6.4.0", requires=("rocm[libraries]==6.4.0",), **options):
        is_rocm = "rocm" in version
        preloads = options.get("preloads", ["amdhip64"])
        files = {
            "torch/__init__.py": TORCH,
            "torch/_rocm_init.py": preloading(*preloads) if is_rocm else "",
            "torch/version.py": f"hip: Optional[str] = {'6.4.0' if is_rocm else None!r}\n",
            "torch/lib/libc10.so": self.library(
                [], source="void _ZN3c103oldEv(void) {}", name="c10"
            ),
        }
        if is_rocm:
            code = fat_binary(options.get("gpus", GPUS))
            files["torch/lib/libtorch_hip.so"] = self.library(code=code, name="torch_hip")
        return self.wheel("torch", files, version, requires)


def add(environment, *paths):
    environment.pip("install", "--no-deps", *paths, installer="uv")
    return environment
