"""Runs the smoke test on machines that exist only as /dev, /proc and /sys trees."""

from dataclasses import dataclass
from pathlib import Path

from .commands import Result, build, run
from .environments import Environment

AMD, NVIDIA = 0x1002, 0x10DE
RX_7900, HD_7970 = 0x744C, 0x6798
# For each of the sample's libraries that passes calls on: to which, and the function that computes.
BACKENDS = {
    "hipBLAS": ("rocblas", "rocblas_sgemm"),
    "hipFFT": ("rocfft", "rocfft_execute"),
    "hipRAND": ("rocrand", "rocrand_generate"),
    "hipSOLVER": ("rocsolver", "rocsolver_sgetrf"),
    "hipSPARSE": ("rocsparse", "rocsparse_scsrmv"),
}


@dataclass
class Machine:
    root: Path

    def write(self, path, text=""):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return file

    def add_card(self, vendor=AMD, device=RX_7900, driver="amdgpu"):
        folder = f"sys/bus/pci/devices/0000:{len(list(self.root.glob('sys/bus/*/*/*'))):02x}:00.0"
        for name, number in {"class": 0x030000, "vendor": vendor, "device": device}.items():
            self.write(f"{folder}/{name}", f"{number:#x}\n")
        if driver:
            (self.root / folder / "driver").symlink_to(f"../../drivers/{driver}")
        return self

    def add_gpu(self, version):
        """A card with all that the driver makes for it. gfx1151's `version` is 110501."""
        nodes = "sys/class/kfd/kfd/topology/nodes"
        self.write(f"{nodes}/0/properties", "simd_count 0\ngfx_target_version 0\n")
        number = len(list(self.root.glob(f"{nodes}/*")))
        self.write(
            f"{nodes}/{number}/properties",
            f"simd_count 192\ngfx_target_version {version}\ndrm_render_minor {127 + number}\n",
        )
        for path in ("dev/kfd", f"dev/dri/renderD{127 + number}", "sys/module/amdgpu/refcnt"):
            self.write(path)
        return self.add_card()

    def command(self, environment, *flags):
        return [environment.root / "bin/rocm-sdk", "test", "--system-root", self.root, *flags]

    def test(self, environment, *flags, **variables):
        return smoke(*self.command(environment, "--json", *flags), **variables)

    def screen(self, environment, *flags, **variables):
        """The lines of the text report."""
        return smoke(*self.command(environment, *flags), **variables).stdout.splitlines()


class SmokeResult(Result):
    def findings(self, code=None, severity=None):
        return [
            finding
            for stage in self.json["stages"]
            for finding in stage["findings"]
            if code in (None, finding["code"]) and severity in (None, finding["severity"])
        ]

    def stage(self, name):
        return next(stage for stage in self.json["stages"] if stage["name"] == name)

    def outcomes(self):
        return {stage["name"]: stage["outcome"] for stage in self.json["stages"]}

    def computed(self, library=None, outcome="passed"):
        checks = self.stage("compute")["checks"]
        return [c for c in checks if c["outcome"] == outcome and library in (None, c["library"])]

    def first(self, code):
        """The finding that a failed test says to act on first."""
        assert (self.code, self.json["ok"]) == (1, False), self.stdout + self.stderr
        assert self.json["first"]["code"] == code, self.json["first"]
        return self.json["first"]


def smoke(*command, **variables):
    process = run(*command, check=False, env={k: str(v) for k, v in variables.items()})
    assert "panicked" not in process.stdout + process.stderr
    assert "Traceback" not in process.stderr
    return SmokeResult(process.returncode, process.stdout, process.stderr)


def installed(sdk, *flags, family="gfx110X-dgpu"):
    """An environment, beside a prefix, with that prefix's wheels."""
    build(sdk, "--family", family, *flags, out=sdk.parent / "dist").succeeded()
    return Environment.create(sdk.parent / "venv").install(sdk.parent / "dist", installer="uv")
