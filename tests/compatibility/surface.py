"""The public names, arguments and flags of whichever invenc is imported, as plain data."""

import dataclasses
import importlib
import inspect

import typer.main
from pydantic import BaseModel

from invenc import cli

MODULES = [
    "invenc",
    *(
        f"invenc.{name}"
        for name in (
            *(
                "analysis",
                "config",
                "data",
                "experiments",
                "inspection",
                "metrics",
                "models",
                "nn",
                "notebook",
                "operators",
            ),
            *("operators.kernels", "problems", "register", "representer", "solvers", "training", "views", "workflows"),
        )
    ),
]


def is_ours(thing):
    return getattr(thing, "__module__", "").startswith("invenc")


def exported(module):
    defined = [name for name, each in vars(module).items() if getattr(each, "__module__", "") == module.__name__]
    return getattr(module, "__all__", [name for name in defined if name[0] != "_"])


def arguments(function):
    """Each as [name, kind, default], where a default is a list of its `repr`, or empty if there is none."""

    def default(value):
        plain = isinstance(value, str | int | float | tuple | None)
        return [] if value is inspect.Parameter.empty else [repr(value) if plain else "..."]

    return [
        [each.name, each.kind.name, default(each.default)] for each in inspect.signature(function).parameters.values()
    ]


def members(kind):
    ours = [base for base in kind.__mro__ if is_ours(base)]
    names = {name for base in ours for name in vars(base)}
    names |= {field.name for field in dataclasses.fields(kind)} if dataclasses.is_dataclass(kind) else set()
    return sorted(name for name in names if name[0] != "_" and not name.startswith("model_"))


def names():
    """By dotted path: the arguments of what can be called, and None for configs and the rest."""
    found = {}
    for module in map(importlib.import_module, MODULES):
        for name in exported(module):
            path, thing = f"{module.__name__}:{name}", getattr(module, name)
            opaque = inspect.isclass(thing) and issubclass(thing, BaseModel | Exception)
            found[path] = arguments(thing) if callable(thing) and is_ours(thing) and not opaque else None
            for member in members(thing) if inspect.isclass(thing) else ():
                method = getattr(thing, member, None)
                found[f"{path}.{member}"] = arguments(method) if inspect.isfunction(method) else None
    return found


def flags():
    """By command: each option's spellings, and each positional argument's name."""
    top = typer.main.get_command(cli.app).commands
    commands = top | {f"data {name}": command for name, command in top["data"].commands.items()}
    return {
        name: [spelling for each in command.params for spelling in (*each.opts, *each.secondary_opts)]
        for name, command in commands.items()
    }
