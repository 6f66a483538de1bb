"""Measures rocwheel beside its floor and its peers, and prints Markdown tables.

Run it with the Python that has a release build of rocwheel. docs/performance.md explains the rows.
"""

import argparse
import shlex
import shutil
import statistics
import sys
import tempfile
import zipfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from measure import ROOT, Run, filler, milliseconds, output_of, take_out_gpu_code, timed

ROCWHEEL = Path(sys.executable).with_name("rocwheel")
PRELOADS = ["amdhip64", "hipblaslt"]
COMPRESS = "--compress-kernels"
GROUPS = ["peer", "default", "baseline", "keep-all", "cache", "compress", "install", "threads"]
GROUPS += ["scale", "check", "load"]
# It downloads 15 GB, so it runs only if it is asked for.
STACKS = "stacks"


class Bench:
    """Each group is a method. It adds runs, and figures that it derives from them."""

    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options = options
        self.artifacts: Path = options.artifacts
        self.scratch = scratch
        self.dist = scratch / "dist"
        self.compressed = scratch / "compressed"
        self.runs: dict[str, Run] = {}
        self.figures: dict[str, str] = {}

    def time(self, name: str, *command: object, out: Path | None = None, once: bool = False) -> Run:
        print(f"{name}...", file=sys.stderr)
        self.runs[name] = timed(command, out, 1 if once else self.options.repeat)
        return self.runs[name]

    def build(self, name: str, *flags: object, version: str = "6.4.4", once: bool = False) -> Run:
        out = self.scratch / "out"
        command = [ROCWHEEL, "build", *flags, "--version", version, "--out", out]
        return self.time(name, *command, out=out, once=once)

    def compare(self, name: str, run: Run) -> None:
        if peer := self.runs.get("Peer"):
            speed, size = peer.wall / run.wall, run.output / peer.output - 1
            self.figures[f"{name}, against the peer"] = f"{speed:.1f} times as fast, {size:+.1%}"

    def floor(self, name: str, build: Run, dist: Path, compress: bool = False) -> None:
        """Of packing the members of the wheels in `dist`."""
        members, code = self.scratch / "members", self.scratch / "code"
        for wheel in dist.glob("*.whl"):
            zipfile.ZipFile(wheel).extractall(members)
        if compress:
            # Linux would count this process's peak memory as that of every later command.
            with ProcessPoolExecutor(1) as apart:
                apart.submit(take_out_gpu_code, members, code).result()
        folders = [members, code] if compress else [members]
        floor = self.time(f"{name}: floor", ROOT / "target/release/floor", *folders)
        self.figures[f"{name}, against its floor"] = f"{build.wall / floor.wall:.2f} times as long"
        for folder in folders:
            shutil.rmtree(folder)

    def weigh(self, name: str, dist: Path) -> None:
        wheel = next(dist.glob("rocm_sdk_libraries*"))
        installed = sum(member.file_size for member in zipfile.ZipFile(wheel).infolist())
        sizes = f"{wheel.stat().st_size / 1e6:.1f} MB, {installed / 1e6:,.0f} MB installed"
        self.figures[f"{name}: libraries wheel"] = sizes

    def libraries_wheel(self) -> Path:
        """That of a default build, in `dist`."""
        if not self.dist.exists():
            output_of(ROCWHEEL, "build", self.artifacts, "--version", "6.4.4", "--out", self.dist)
        return next(self.dist.glob("rocm_sdk_libraries*"))

    def peer(self) -> None:
        if self.options.peer:
            out = self.scratch / "peer"
            command = fill(self.options.peer, input=self.artifacts, out=out)
            self.time("Peer", *command, out=out, once=True)
            shutil.rmtree(out)

    def default(self) -> None:
        run = self.build("Default build", self.artifacts)
        self.compare("Default build", run)
        (self.scratch / "out").rename(self.dist)
        self.floor("Default build", run, self.dist)
        self.weigh("Default build", self.dist)

    def baseline(self) -> None:
        """They take turns, as the threads do."""
        if not self.options.baseline:
            return
        out = self.scratch / "out"
        flags = ["build", self.artifacts, "--version", "6.4.4", "--out", out]
        pairs = [
            [timed([program, *flags], out) for program in (ROCWHEEL, self.options.baseline)]
            for _ in range(self.options.repeat)
        ]
        wall = statistics.median(new.wall / old.wall for new, old in pairs)
        cpu = statistics.median(new.cpu / old.cpu for new, old in pairs)
        self.figures["Default build, against the baseline"] = f"{wall:.2f} as long, {cpu:.2f} CPU"

    def keep_all(self) -> None:
        name, flags = "`--keep-all-targets`", [self.artifacts, "--keep-all-targets"]
        run = self.build(name, *flags)
        self.compare(name, run)
        self.floor(name, run, self.scratch / "out")
        name = "`--keep-all-targets --compression best`"
        self.compare(name, self.build(name, *flags, "--compression", "best", once=True))

    def cache(self) -> None:
        flags = [self.artifacts, "--cache", self.scratch / "cache"]
        self.build("Empty cache", *flags, once=True)
        self.compare("Warm cache", self.build("Warm cache", *flags, version="6.4.5"))

    def compress(self) -> None:
        name, flags = f"`{COMPRESS}`", [self.artifacts, COMPRESS]
        run = self.build(name, *flags)
        self.compare(name, run)
        (self.scratch / "out").rename(self.compressed)
        self.weigh(name, self.compressed)
        self.floor(name, run, self.libraries_wheel().parent, compress=True)

        flags += ["--cache", self.scratch / "compress-cache"]
        self.build(f"{name}, empty cache", *flags, once=True)
        warm = f"{name}, warm cache"
        self.compare(warm, self.build(warm, *flags, version="6.4.5"))

        corpus, name = self.artifacts.parent, f"`{COMPRESS} --only rocblas --family gfx1100`"
        if (corpus / "prefix").is_dir():
            inputs = [corpus / "prefix", "--search-path", corpus / "third-party"]
            self.build(name, *inputs, *name.strip("`").split(), once=True)
            self.weigh(name, self.scratch / "out")

    def install(self) -> None:
        """What compressed kernels save a user, and what they cost."""
        if not self.compressed.exists():
            flags = [COMPRESS, "--version", "6.4.4", "--out", self.compressed]
            output_of(ROCWHEEL, "build", self.artifacts, *flags)
        dists = {"Default build": self.libraries_wheel().parent, f"`{COMPRESS}`": self.compressed}
        for name, dist in dists.items():
            venv = self.scratch / "venv"
            output_of(ROOT / "scripts/make-venv", venv)
            self.time(f"{name}: `pip install`", *pip_install(venv, dist), once=True)
            simulator = [venv / "bin/rocm-sdk", "run", "--simulate", "gfx1100", "--"]
            command = [*simulator, venv / "bin/python", "-B", ROOT / "benches/first_gemm.py"]
            times = [float(output_of(*command)) for _ in range(self.options.repeat)]
            self.figures[f"{name}: first GEMM, simulated"] = f"{statistics.median(times):.2f} s"
            shutil.rmtree(venv)

    def threads(self) -> None:
        """They take turns, since a shared machine's speed drifts by more than the margin."""
        pairs = [
            [self.build(f"`--jobs {n}`", self.artifacts, "--jobs", n, once=True) for n in (1, 2)]
            for _ in range(self.options.repeat)
        ]
        pairs.sort(key=lambda pair: pair[0].wall / pair[1].wall)
        self.runs["`--jobs 1`"], self.runs["`--jobs 2`"] = pairs[len(pairs) // 2]
        ratios = [f"{one.wall / two.wall:.2f}" for one, two in pairs]
        spread = f"{ratios[len(pairs) // 2]} times as fast ({ratios[0]} to {ratios[-1]})"
        self.figures["Two threads against one"] = spread
        self.build("`--dry-run`", self.artifacts, "--dry-run")

    def scale(self) -> None:
        sdk = self.scratch / "sample"
        output_of(sys.executable, ROOT / "sample/make_sdk.py", sdk)
        material = max(self.artifacts.rglob("*.so*"), key=lambda path: path.lstat().st_size)
        shapes = {
            "files": [(3000, 8 << 10), (30_000, 8 << 10)],
            "bytes": [(4, 25 << 20), (4, 250 << 20)],
        }
        for what, pair in shapes.items():
            runs = []
            for count, size in pair:
                prefix = filler(self.scratch / "filler", material, count, size)
                name = f"{count:,} files of {size // 1024:,} KiB"
                runs.append(self.build(name, sdk, prefix, "--family", "gfx110X-dgpu"))
                shutil.rmtree(prefix)
            ratio, resident = runs[1].wall / runs[0].wall, runs[1].resident / 1e6
            self.figures[f"Ten times the {what}"] = f"{ratio:.1f} times as long, {resident:.0f} MB"

    def check(self) -> None:
        wheel = self.libraries_wheel()
        ours = self.time("`check`, all wheels", ROCWHEEL, "check", self.dist)
        if self.options.auditor:
            command = fill(self.options.auditor, wheel=wheel)
            theirs = self.time("Auditor, libraries wheel", *command, once=True)
            self.figures["`check`, against the auditor"] = f"{ours.wall / theirs.wall:.2f} as long"

    def load(self) -> None:
        self.libraries_wheel()
        python = self.scratch / "venv/bin/python"
        output_of(ROOT / "scripts/make-venv", python.parents[1])
        output_of(*pip_install(python.parents[1], self.dist))
        find = f"import rocm_sdk; print([str(p) for p in rocm_sdk.find_libraries(*{PRELOADS})])"
        paths = output_of(python, "-I", "-c", find)
        ours = f"import rocm_sdk; rocm_sdk.initialize_process(preload_shortnames={PRELOADS})"
        bare = f"import ctypes; [ctypes.CDLL(path, ctypes.RTLD_GLOBAL) for path in {paths}]"
        ours_ms, bare_ms = milliseconds(python, [ours, bare])
        difference = f"{ours_ms - bare_ms:+.1f} ms ({ours_ms:.1f} against {bare_ms:.1f})"
        self.figures["`initialize_process`, against bare ctypes"] = difference

    def stacks(self) -> None:
        for name in ("rocm6", "rocm7", "conda"):
            folder = Path(output_of(ROOT / "scripts/make-wide", name).strip())
            prefix = folder if name == "conda" else folder / "usr"
            flags = ["--family", "gfx1100", "--allow", "missing-library:librccl.so*"]
            for more in [[]] if name == "conda" else [[], [COMPRESS]]:
                title = f"`{' '.join([name, *more])}`, whole"
                self.build(title, prefix, *flags, *more, once=True)
                if name != "conda":
                    self.weigh(title, self.scratch / "out")

    def tables(self) -> str:
        rows = [
            "| Run | Wall s | Disk wait s | CPU s | Resident MB | Output MB |",
            "|---|--:|--:|--:|--:|--:|",
        ]
        for name, run in self.runs.items():
            output = f"{run.output / 1e6:.1f}" if run.output else ""
            disk = f"{run.disk:.2f}" if run.output else ""
            resident = f"{run.resident / 1e6:.0f}"
            cells = [name, f"{run.wall:.2f}", disk, f"{run.cpu:.2f}", resident, output]
            rows.append(f"| {' | '.join(cells)} |")
        rows += ["", "| Figure | Measured |", "|---|---|"]
        return "\n".join(rows + [f"| {name} | {value} |" for name, value in self.figures.items()])


def pip_install(venv: Path, dist: Path) -> list[object]:
    source = ["--no-index", "--find-links", dist]
    return [venv / "bin/python", "-m", "pip", "install", "--quiet", *source, "rocm[libraries]"]


def fill(command: str, **paths: Path) -> list[str]:
    words = shlex.split(command)
    for name, path in paths.items():
        words = [word.replace(f"{{{name}}}", str(path)) for word in words]
    return words


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("artifacts", type=Path, help="TheRock artifacts of one family")
    parser.add_argument("--peer", metavar="COMMAND", help="packs {input} into {out}")
    parser.add_argument("--auditor", metavar="COMMAND", help="examines {wheel}")
    parser.add_argument("--baseline", type=Path, metavar="PROGRAM", help="an older rocwheel")
    groups = [*GROUPS, STACKS]
    parser.add_argument("--only", nargs="+", choices=groups, default=GROUPS, metavar="GROUP")
    parser.add_argument("--repeat", type=int, default=3, help="runs of each quick command")
    options = parser.parse_args()
    output_of("cargo", "build", "--release", "-qp", "floor", "--manifest-path", ROOT / "Cargo.toml")
    # So that the first command finds its input in memory, as the others will.
    for path in options.artifacts.rglob("*"):
        if path.is_file() and not path.is_symlink():
            shutil.copyfile(path, "/dev/null")
    with tempfile.TemporaryDirectory(prefix="rocwheel-bench-") as scratch:
        bench = Bench(options, Path(scratch))
        for group in groups:
            if group in options.only:
                getattr(bench, group.replace("-", "_"))()
        print(bench.tables())


if __name__ == "__main__":
    main()
