"""Specs: a part and its settings as one word, such as "motion:15:45:reflect"."""

from typing import Any

from invenc.config.base import Config, extra_of, names_of


def _split(settings: type[Config]) -> tuple[list[str], dict[str, dict[str, Any]]]:
    """The numbers and switches, in order; and for each list, its options by their lower-case words."""
    fields = {name: field for name, field in settings.model_fields.items() if extra_of(field)}
    lists = {name: {str(each).lower(): each for each in names_of(field)} for name, field in fields.items()}
    return [name for name in fields if not lists[name]], {name: words for name, words in lists.items() if words}


def read(spec: str, settings: type[Config]) -> dict[str, Any]:
    """The values that a spec gives. An option of a list may stand anywhere, and "auto" leaves a number unset."""
    name, *words = spec.lower().split(":")
    (numbers, lists), values = _split(settings), dict[str, Any]()
    for word in words:
        if key := next((key for key, options in lists.items() if word in options and key not in values), None):
            values[key] = lists[key][word]
        elif key := next((key for key in (*numbers, *lists) if key not in values), None):
            if key in lists and not word.isalpha():
                break
            values[key] = None if word == "auto" else word
    if len(values) < len(words):
        raise ValueError(f"Too many values in {spec!r}: write {':'.join([name, *map(str.upper, numbers)])}.")
    return values


def _word(value: Any) -> str:
    if isinstance(value, float) and float(f"{value:g}") == value:
        return f"{value:g}"
    return "auto" if value is None else str(value).lower()


def write(name: str, settings: Config) -> str:
    """The spec that `read` turns back into these settings. Lists are left out while all are at their defaults."""
    numbers, lists = _split(type(settings))
    changed = any(getattr(settings, key) != settings.declared()[key].default for key in lists)
    return ":".join([name, *(_word(getattr(settings, key)) for key in (*numbers, *(lists if changed else ())))])
