"""Your own layers, activations, losses and operators, by name.

A config, a URL or a model file holds only the name. Your program does the registering, so no file causes an import.
"""

import re
import runpy
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from invenc.config.parts.activations import ACTIVATIONS
from invenc.config.parts.families import FAMILIES, Family
from invenc.config.parts.losses import LOSSES, Loss
from invenc.config.parts.operators import OPERATORS, OperatorPart
from invenc.config.registry import Part, Registry

Builder = TypeVar("Builder", bound=Callable[..., Any])
PLUGIN_VARIABLE = "INVENC_PLUGINS"
__all__ = ["activation", "layer", "loss", "operator"]


def _registering(registry: Registry[Any], kind: type[Part], name: str, **traits: Any) -> Callable[[Builder], Builder]:
    if not isinstance(name, str) or not re.fullmatch(r"[a-z][a-z0-9_-]{0,39}", name):
        raise ValueError(
            f'Write @register.{registry.kind}("name"), with a name of up to 40 small letters, digits, - and _.'
        )
    if (taken := registry.find(name)) and taken.built_in:
        raise ValueError(f"{name!r} is a built-in {registry.kind}. Choose another name.")

    def keep(build: Builder) -> Builder:
        registry[name] = kind(name, f"Yours: {name}", "", lambda *given: build(*given[:-1]), built_in=False, **traits)
        return build

    return keep


def layer(name: str, square: bool = False) -> Callable[[Builder], Builder]:
    """For `build(in_shape, out_shape, generator)`, which gives a `Reversible`. The name becomes a weight family.

    With `square`, the two shapes are always the same.
    """
    return _registering(FAMILIES, Family, name, square=square)


def activation(name: str) -> Callable[[Builder], Builder]:
    """For `build(k)`, which gives an elementwise `Reversible`."""
    return _registering(ACTIVATIONS, Part, name)


def loss(name: str) -> Callable[[Builder], Builder]:
    """For `cost(estimate, target)`, which gives one number."""
    return _registering(LOSSES, Loss, name)


def operator(name: str) -> Callable[[Builder], Builder]:
    """For `build((height, width))`, which gives an `Operator` from images to images."""
    return _registering(OPERATORS, OperatorPart, name)


def run_plugins(paths: Iterable[str | Path]) -> None:
    """Run the Python files that the person at the keyboard named."""
    for path in map(Path, paths):
        if not path.is_file():
            raise ValueError(f"There is no plugin file {path}.")
        runpy.run_path(str(path), run_name=path.stem)
