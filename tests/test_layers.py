"""The compiler keeps the crates from importing one another. These keep files from doing so."""

import ast
import graphlib
import re

from support.commands import ROOT


def assert_no_circle(imports):
    assert any(imports.values())
    graphlib.TopologicalSorter({name: own - {name} for name, own in imports.items()}).prepare()


def test_the_modules_of_rocm_sdk_form_no_circle():
    def imported(file):
        nodes = ast.walk(ast.parse(file.read_text()))
        for node in (node for node in nodes if isinstance(node, ast.ImportFrom) and node.level):
            yield from [node.module] if node.module else (alias.name for alias in node.names)

    files = (ROOT / "python/rocm_sdk").glob("*.py")
    assert_no_circle({file.stem: set(imported(file)) for file in files})


def test_the_files_of_the_smoke_test_form_no_circle():
    source = ROOT / "crates/runtime/src"
    files = {
        tuple(
            part for part in file.relative_to(source).with_suffix("").parts if part != "mod"
        ): file
        for file in (source / "smoke").rglob("*.rs")
    }

    def imported(module):
        code = files[module].read_text().partition("#[cfg(test)]\nmod tests")[0]
        code = re.sub(r"#\[cfg\(.*\btest\b.*\nmod \w+;", "", code)
        yield from ((*module, child) for child in re.findall(r"^(?:pub )?mod (\w+);", code, re.M))
        for start, stem, names in re.findall(
            r"\b(crate|super)(?=::)((?:::\w+)*)(?:::\{(.*?)\})?", code
        ):
            base = (*(module[:-1] if start == "super" else ()), *stem.split("::")[1:])
            for name in names.split(", "):
                path = (*base, name)
                yield next(path[:n] for n in range(len(path), -1, -1) if path[:n] in files or not n)

    assert_no_circle({module: set(imported(module)) & files.keys() for module in files})
