"""Specs: a part and its settings as one word, such as "motion:15:45:reflect"."""

import re
from typing import Any

from invenc.config.base import Config, extra_of, names_of

PLAIN_VALUE = re.compile(r"[-+.\d].*|auto|true|false")


def options_of(settings: type[Config]) -> dict[str, dict[str, Any]]:
    """The settings that a spec can hold, in order. A list comes with its options, by their lower-case words."""
    fields = {name: field for name, field in settings.model_fields.items() if extra_of(field)}
    return {name: {str(each).lower(): each for each in names_of(field)} for name, field in fields.items()}


def read(spec: str, settings: type[Config]) -> dict[str, Any]:
    """The values that a spec gives. An option of a list may stand anywhere, and "auto" leaves a number unset."""
    name, *words = spec.lower().split(":")
    options, values = options_of(settings), dict[str, Any]()
    for word in words:
        left = [key for key in options if key not in values]
        if PLAIN_VALUE.fullmatch(word):
            places = [key for key in left if not options[key] or word in options[key]]
        else:  # A word that is no option goes to a list all the same, whose error then names the options.
            places = sorted(left, key=lambda key: (word not in options[key], not options[key]))
        if not places:
            raise ValueError(f"Too many values in {spec!r}: write {':'.join([name, *map(str.upper, options)])}.")
        values[places[0]] = options[places[0]].get(word, None if word == "auto" else word)
    return values


def _word(value: Any) -> str:
    if isinstance(value, float) and float(f"{value:g}") == value:
        return f"{value:g}"
    return "auto" if value is None else str(value).lower()


def write(name: str, settings: Config) -> str:
    """The spec that `read` turns back into these settings. Lists at its end are left out while at their defaults."""
    keys = list(options := options_of(type(settings)))
    while keys and options[keys[-1]] and getattr(settings, keys[-1]) == settings.declared()[keys[-1]].default:
        keys.pop()
    return ":".join([name, *(_word(getattr(settings, key)) for key in keys)])
