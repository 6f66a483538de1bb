"""Observes what programs rely on. The recorder and the tests both look through these functions."""

import json
import shlex
import shutil
from collections import defaultdict
from pathlib import Path

import yaml

import devel
from support.commands import ROCWHEEL, ROOT, build, run
from support.environments import Environment
from support.inputs import as_artifacts
from support.smoke import Machine

HERE = Path(__file__).parent
RECORDS = sorted(path.parent for path in HERE.glob("*/record.json"))

# Programs compare these keys with fixed words, so their values are recorded too.
ENUMERATIONS = (
    *("schema", "status", "outcome", "topic", "kind", "ran_on", "level"),
    *("stages[].name", "families[].name", "gpus[].name"),
)
# The keys of these objects are data.
MAPS = ("machine.variables", "by_gpu")


def workspace(folder, sample_sdk):
    """Makes the inputs that the recorded command lines name."""
    sdk = shutil.copytree(sample_sdk, folder / "sdk", symlinks=True)
    as_artifacts(sdk, folder / "artifacts")
    devel.add_to(sdk)
    broken = shutil.copytree(sdk, folder / "broken", symlinks=True)
    (broken / "lib/rocblas/library/TensileLibrary_lazy_gfx1100.dat").unlink()
    (folder / "extra").mkdir()
    Machine(folder / "machine").add_gpu(110000).write("proc/sys/kernel/osrelease", "6.11.0\n")
    build(sdk, "--family=gfx1100", "--compression=none", out=folder / "installed").succeeded()
    environment = Environment.create(folder / "venv")
    environment.install(folder / "installed", "rocm[libraries,devel]", installer="uv")
    return folder


def run_commands(folder, lines):
    """Returns each line's exit code, and what each command's JSON had in any of its runs."""
    exits, shapes = {}, defaultdict(set)
    for line in lines:
        command, _, redirect = line.partition(" > ")
        words = shlex.split(command)
        variables = dict([words.pop(0).split("=")]) if "=" in words[0] else {}
        program = {"rocwheel": ROCWHEEL, "rocm-sdk": folder / "venv/bin/rocm-sdk"}[words[0]]
        process = run(program, *words[1:], cwd=folder, env=variables, check=False)
        exits[line] = process.returncode
        if redirect:
            (folder / redirect).write_text(process.stdout)
        if "--json" in words and process.stdout:
            words.remove("--json")
            shapes[" ".join(words[:2])] |= set(shape(json.loads(process.stdout)))
    return exits, {command: sorted(facts) for command, facts in shapes.items()}


def shape(value, path=""):
    """Yields lines such as `findings[].code: str` and `coverage[].status = missing`."""
    if isinstance(value, dict):
        for key, item in value.items():
            name = "*" if path.endswith(MAPS) else key
            yield from shape(item, f"{path}.{name}" if path else name)
    elif isinstance(value, list) and value:
        for item in value:
            yield from shape(item, f"{path}[]")
    elif value is None or value == []:
        yield path
    elif f".{path}".endswith(tuple(f".{key}" for key in ENUMERATIONS)):
        yield f"{path} = {value}"
    else:
        yield f"{path}: {type(value).__name__}"


def describe_python(python, names):
    """The signature or type of each name. With `*` at its end, a name stands for its members."""
    return json.loads(run(python, HERE / "describe_python.py", *names).stdout)


def describe_action():
    action = yaml.safe_load((ROOT / ".github/actions/rocwheel/action.yml").read_text())
    inputs = {
        name: {"required": declared.get("required", False), "default": declared.get("default")}
        for name, declared in action["inputs"].items()
    }
    return {"inputs": inputs, "outputs": sorted(action["outputs"])}
