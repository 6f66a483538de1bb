"""Plays GitHub's part for the example workflow: its jobs, matrix and artifacts, and our action."""

import json
import re
import shutil
from dataclasses import dataclass, field

import yaml

from .commands import ROOT, run
from .inputs import put

ACTION = ROOT / ".github/actions/rocwheel"


def fill(text, values):
    return re.sub(r"\$\{\{ (.*?) \}\}", lambda match: values[match.group(1)], str(text))


def run_action(folder, inputs, env=None, home=ACTION):
    """Returns the process, the step's outputs and the job summary."""
    action = yaml.safe_load((home / "action.yml").read_text())
    assert inputs.keys() <= action["inputs"].keys()
    values = {
        f"inputs.{name}": inputs.get(name, declared.get("default", ""))
        for name, declared in action["inputs"].items()
    }
    [step] = action["runs"]["steps"]
    files = {name: folder / f".{name}" for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
    for path in files.values():
        path.write_text("")
    variables = {name: fill(text, values) for name, text in step["env"].items()}
    variables |= files | {"GITHUB_ACTION_PATH": home, "RUNNER_TEMP": folder} | (env or {})
    process = run("bash", "-c", step["run"], cwd=folder, env=variables, check=False)
    outputs = dict(line.split("=", 1) for line in files["GITHUB_OUTPUT"].read_text().splitlines())
    return process, outputs, files["GITHUB_STEP_SUMMARY"].read_text()


def another_repository(folder):
    """A Python project into which the example and the action are copied, less their modes."""
    shutil.copytree(ACTION, folder / ACTION.relative_to(ROOT), copy_function=shutil.copyfile)
    put(folder / ".github/workflows/release.yml", (ROOT / "examples/release.yml").read_text())
    put(folder / "pyproject.toml", '[project]\nname = "theirs"\nversion = "1"\n')
    return folder


@dataclass
class Run:
    repository: object
    folder: object
    uploads: dict
    values: dict
    env: dict = field(default_factory=dict)

    def example(self):
        workflow = yaml.safe_load((self.repository / ".github/workflows/release.yml").read_text())
        jobs = workflow["jobs"]
        # YAML 1.1 reads the key `on` as a boolean.
        for name, declared in workflow[True]["workflow_call"]["inputs"].items():
            self.values.setdefault(f"inputs.{name}", declared.get("default"))
        families = json.loads(self.job("plan", jobs["plan"])["families"])
        self.values["join(fromJSON(needs.plan.outputs.families))"] = ",".join(families)
        for family in families:
            self.values["matrix.family"] = family
            self.job(family, jobs["build"])
        self.job("publish", jobs["publish"])
        return self

    def job(self, name, job):
        folder, outputs = self.folder / name, {}
        folder.mkdir(parents=True)
        for step in job["steps"]:
            action = step["uses"].split("@")[0]
            if action == "actions/checkout":
                shutil.copytree(self.repository, folder, dirs_exist_ok=True)
            if action in ("actions/checkout", "actions/cache"):
                continue
            inputs = {k: fill(v, self.values) for k, v in step["with"].items()}
            if action == "actions/upload-artifact":
                self.uploads[inputs["name"]] = folder / inputs["path"]
            elif action == "actions/download-artifact" and "name" in inputs:
                (folder / inputs["path"]).symlink_to(self.uploads[inputs["name"]])
            elif action == "actions/download-artifact":
                for upload, path in self.uploads.items():
                    if upload.startswith(inputs["pattern"].rstrip("*")):
                        shutil.copytree(path, folder / inputs["path"] / upload)
            else:
                inputs = {key: value.replace("True", "true") for key, value in inputs.items()}
                process, outputs, _ = run_action(folder, inputs, self.env, folder / action)
                assert process.returncode == 0, process.stdout + process.stderr
        return outputs
