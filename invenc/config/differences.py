"""Where two configs differ."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from invenc.config.base import Config


class Difference(NamedTuple):
    """A setting by its dotted path and by its own name, and its value in the second config."""

    path: str
    name: str
    value: Any


def differences(first: Config, second: Config, prefix: str = "") -> Iterator[Difference]:
    """Yield the settings of `second` that `first` lacks or has another value for, a plugin's settings included."""
    before = dict(first)
    for name, value in second if first is not second else ():
        if isinstance(value, Config) and isinstance(before.get(name), Config):
            yield from differences(before[name], value, f"{prefix}{name}.")
        elif name not in before or value != before[name]:
            yield Difference(prefix + name, name, value)
