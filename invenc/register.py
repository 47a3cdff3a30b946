"""Your own layers, activations, losses and operators, by name.

A config, a URL or a model file holds only the name. Your program does the registering, so no file causes an import.
"""

import re
import runpy
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from invenc.config import ModelConfig, OperatorConfig, TrainConfig
from invenc.config.base import REGISTERED, Entry, names_of

Builder = TypeVar("Builder", bound=Callable[..., Any])
PLUGIN_VARIABLE = "INVENC_PLUGINS"
__all__ = ["activation", "layer", "loss", "operator"]


def _registering(kind: str, name: str, square: bool = False) -> Callable[[Builder], Builder]:
    if not isinstance(name, str) or not re.fullmatch(r"[a-z][a-z0-9_-]{0,39}", name):
        raise ValueError(f'Write @register.{kind}("name"), with a name of up to 40 small letters, digits, - and _.')
    field = {
        "layer": ModelConfig.model_fields["family"],
        "activation": ModelConfig.model_fields["activation"],
        "loss": TrainConfig.model_fields["loss"],
        "operator": OperatorConfig.model_fields["kind"],
    }[kind]
    if name in names_of(field) and name not in REGISTERED[kind]:
        raise ValueError(f"{name!r} is a built-in {kind}. Choose another name.")

    def keep(build: Builder) -> Builder:
        REGISTERED[kind][name] = Entry(build, square)
        return build

    return keep


def layer(name: str, square: bool = False) -> Callable[[Builder], Builder]:
    """For `build(in_shape, out_shape, generator)`, which gives a `Reversible`. The name becomes a weight family.

    With `square`, the two shapes are always the same.
    """
    return _registering("layer", name, square)


def activation(name: str) -> Callable[[Builder], Builder]:
    """For `build(k)`, which gives an elementwise `Reversible`."""
    return _registering("activation", name)


def loss(name: str) -> Callable[[Builder], Builder]:
    """For `cost(estimate, target)`, which gives one number."""
    return _registering("loss", name)


def operator(name: str) -> Callable[[Builder], Builder]:
    """For `build((height, width))`, which gives an `Operator` from images to images."""
    return _registering("operator", name)


def run_plugins(paths: Iterable[str | Path]) -> None:
    """Run the Python files that the person at the keyboard named."""
    for path in map(Path, paths):
        if not path.is_file():
            raise ValueError(f"There is no plugin file {path}.")
        runpy.run_path(str(path), run_name=path.stem)
