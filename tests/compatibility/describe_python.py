"""Prints, as JSON, what the names on the command line are in this Python's environment."""

import functools
import importlib
import inspect
import json
import sys
import typing


def resolve(name):
    """`module:a.b` is the attribute, or the dictionary entry, b of a in that module."""
    module, _, path = name.partition(":")

    def step(parent, key):
        return parent[key] if isinstance(parent, dict) else getattr(parent, key)

    return functools.reduce(step, filter(None, path.split(".")), importlib.import_module(module))


def members(value):
    if isinstance(value, dict):
        return list(value)
    return getattr(value, "__all__", None) or [name for name in dir(value) if name[0] != "_"]


def describe(value):
    if inspect.isroutine(value):
        parameters = inspect.signature(value).parameters.values()
        return {
            "positional": [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD],
            "required": [p.name for p in parameters if is_required(p)],
            "has": [str(p.replace(annotation=p.empty)) for p in parameters],
        }
    if inspect.isclass(value):
        bases = [f"base {base.__name__}" for base in value.__mro__ if base.__module__ == "builtins"]
        methods = [f"{name}()" for name, item in vars(value).items() if inspect.isfunction(item)]
        public = [name for name in methods if name[0] != "_" or name == "__bool__()"]
        return {"has": [*bases, *typing.get_type_hints(value), *public]}
    kinds = [kind for kind in (str, bool, list, dict) if isinstance(value, kind)]
    return {"has": [f"type {kind.__name__}" for kind in kinds]}


def is_required(parameter):
    is_variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    return parameter.default is parameter.empty and not is_variadic


def expand(name):
    if not name.endswith("*"):
        return [name]
    return [name[:-1] + member for member in members(resolve(name[:-1]))]


if __name__ == "__main__":
    names = [name for argument in sys.argv[1:] for name in expand(argument)]
    print(json.dumps({name: describe(resolve(name)) for name in names}))
