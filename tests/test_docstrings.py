"""Every public name has a docstring that describes each of its arguments.

Ruff checks the form of docstrings, but cannot tell which names are exported, so it cannot ask for these.
"""

import ast
import importlib
import inspect
import re
import sys
from functools import cache
from itertools import pairwise
from pathlib import Path

import pytest
from pydantic import BaseModel

from tests.compatibility import surface


def described(docstring, section):
    """The names that have a meaning in one section of a docstring."""
    found = re.search(rf"^{section}:\n((?: {{4}}.*\n|\n)+)", f"{docstring}\n", re.M)
    return set(re.findall(r"^ {4}\**(\w+): +\S", found[1], re.M)) if found else set()


@cache
def documented_values(module):
    """The constants and attributes of a module that have a docstring under them, as "NAME" or "Class.name"."""
    tree, found = ast.parse(Path(sys.modules[module].__file__).read_bytes()), set()
    for owner in (tree, *(node for node in ast.walk(tree) if isinstance(node, ast.ClassDef))):
        for node, after in pairwise(owner.body):
            if isinstance(node, ast.Assign | ast.AnnAssign) and isinstance(getattr(after, "value", None), ast.Constant):
                name = ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)
                found |= {name if owner is tree else f"{owner.name}.{name}"} if isinstance(after, ast.Expr) else set()
    return found


def own_docstring(thing):
    """Without the one that a dataclass or a named tuple makes up from its fields."""
    text = inspect.cleandoc(thing.__doc__ or "")
    return "" if text.startswith(f"{getattr(thing, '__name__', '')}(") else text


def gaps_in_call(name, function, docstring, sections=("Args",)):
    known = {"self", "cls"}.union(*(described(docstring, section) for section in sections))
    missing = [each for each in inspect.signature(function).parameters if each not in known and each[0] != "_"]
    return [f"{name} does not describe {each}" for each in missing] if docstring else [f"{name} has no docstring"]


def gaps_in_member(kind, name, is_ours):
    """A member that overrides one of ours may inherit its docstring. The hooks of torch and scikit-learn need none."""
    if name == "extra_repr" or re.fullmatch(r"set_\w+_request", name):
        return []
    bases, path = [base for base in kind.__mro__ if is_ours(base)], f"{kind.__name__}.{name}"
    versions = [getattr(base, name) for base in bases if name in vars(base)]
    if versions and inspect.isroutine(versions[0]) and callable(versions[0]):
        return gaps_in_call(path, versions[0], next(filter(None, map(own_docstring, versions)), ""))
    is_property = lambda each: isinstance(each, property) or hasattr(each, "attrname")  # noqa: E731
    documented = any(each.__doc__ for each in versions if is_property(each)) or any(
        name in described(own_docstring(base), "Attributes")
        or f"{base.__name__}.{name}" in documented_values(base.__module__)
        for base in bases
    )
    return [] if documented else [f"{path} has no docstring"]


def gaps_in_class(kind, members, is_ours=surface.is_ours):
    docstring = own_docstring(kind)
    gaps = [] if docstring else [f"{kind.__name__} has no docstring"]
    if issubclass(kind, BaseModel):
        gaps += [
            f"{kind.__name__}.{name} has no help" for name, field in kind.model_fields.items() if not field.description
        ]
    elif docstring and not issubclass(kind, Exception):
        maker = next((base for base in kind.__mro__ if {"__init__", "__new__"} & vars(base).keys()), object)
        gaps += gaps_in_call(kind.__name__, kind, docstring, ("Args", "Attributes")) if is_ours(maker) else []
    return gaps + [gap for name in members for gap in gaps_in_member(kind, name, is_ours)]


def gaps_in_export(module, name):
    thing = getattr(module, name)
    if inspect.isclass(thing):
        return gaps_in_class(thing, surface.members(thing))
    if inspect.isfunction(inspect.unwrap(thing)):
        return gaps_in_call(name, thing, own_docstring(thing))
    if inspect.ismodule(thing):
        return [] if thing.__doc__ else [f"{name} has no docstring"]
    homes = (path for path, each in list(sys.modules.items()) if path.startswith("invenc.") and name in vars(each))
    return [] if any(name in documented_values(home) for home in homes) else [f"{name} has no docstring"]


@pytest.mark.parametrize("path", surface.MODULES)
def test_every_public_name_is_explained(path):
    module = importlib.import_module(path)
    gaps = [gap for name in surface.exported(module) for gap in gaps_in_export(module, name)]
    assert not gaps, "\n".join(gaps)


class Careless:
    """It leaves things out.

    Args:
        size: Described.

    Attributes:
        listed: Described.
    """

    listed = unlisted = 0
    explained = 0
    """Described."""

    def __init__(self, size, scale):
        pass

    def bare(self):
        pass

    def partial(self, x, *more, y):
        """It names y only in passing.

        Args:
            x: Described.
            *more: Described.
        """

    @property
    def silent(self):
        pass


def test_the_check_sees_each_kind_of_gap():
    members = [name for name in vars(Careless) if name[0] != "_"]
    assert gaps_in_class(Careless, members, lambda kind: kind is Careless) == [
        "Careless does not describe scale",
        "Careless.unlisted has no docstring",
        "Careless.bare has no docstring",
        "Careless.partial does not describe y",
        "Careless.silent has no docstring",
    ]
