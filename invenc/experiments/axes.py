"""Values worth trying for a setting, and lists of values as a user types them. Nothing here imports torch."""

import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from itertools import islice
from operator import attrgetter
from typing import Any

import numpy as np
from pydantic.fields import FieldInfo

from invenc.config import RunConfig
from invenc.config.base import allowed, extra_of, is_whole, names_of, range_of, registry_of

SPANS = {
    "model.k": (1, 4),
    "model.lam": (1.1, 4),
    "model.terms": (1, 16),
    "model.width": (2, 32),
    "model.bottleneck": (1, 16),
    "train.rate": (1e-3, 0.1),
    "train.parseval": (1e-3, 1),
    "train.weight_penalty": (1e-6, 1e-3),
}
"""Where the effect of these settings is to be seen. Any other number goes round its present value."""
REACH = 3
"""So many times smaller and larger."""


def field_at(run: RunConfig, path: str) -> FieldInfo:
    """The declaration of the setting at a dotted path."""
    *parents, name = path.split(".")
    try:
        return reduce(getattr, parents, run).declared()[name]
    except (AttributeError, KeyError):
        raise ValueError(f"{path[:40]!r} is not a setting. Give its dotted path, such as model.k.") from None


def _allows(run: RunConfig, path: str, value: Any) -> bool:
    with suppress(ValueError):
        run.with_values({path: value})
        return True
    return False


def suggested(run: RunConfig, path: str, count: int) -> list[Any]:
    """Up to `count` values for a setting: options from its list, or numbers that span its interesting range."""
    field = field_at(run, path)
    present = attrgetter(path)(run)
    if field.annotation is bool:
        return [False, True]
    if "step" not in extra_of(field):
        parts = registry_of(field)
        return [name for name in names_of(field) if parts is None or parts[name].listed][:count]
    (least, most), step = range_of(field), extra_of(field)["step"]
    if path not in SPANS and step and (is_whole(field) or not present):  # Such as a depth or a seed.
        near = ((present or least) + step * index for index in sorted(range(-count, count), key=abs))
        return sorted(islice((value for value in near if _allows(run, path, value)), count))
    middle = abs(present or 0) or most / REACH
    low, high = SPANS.get(path, (max(middle / REACH, least), min(middle * REACH, most)))
    values = (round(each) if is_whole(field) else float(f"{each:.2g}") for each in np.geomspace(low, high, count))
    return sorted({min(max(value, least), most) for value in values})


def typed(run: RunConfig, path: str, text: str) -> list[Any]:
    """The values in a list such as "1, 1.5, 2"."""
    field, words = field_at(run, path), re.findall(r"[^\s,;]+", text)
    if "step" not in extra_of(field):
        options = {listed([each]): each for each in suggested(run, path, sys.maxsize)}
        for word in (word for word in words if word.lower() not in options):
            raise ValueError(f"{field.title} takes {', '.join(options)}, not {word[:40]!r}.")
        return [options[word.lower()] for word in words]
    if re.search(r"\d,\d", text) and re.search(r"\d[,;]?\s+\d|;", text):
        raise ValueError(f"In {text!r}, a comma may be a decimal mark. Write numbers with a point, as in 1.5, 2.")
    (least, most), whole = range_of(field), is_whole(field)
    with suppress(ValueError):
        numbers = list(map(float, words))
        if all(least <= number <= most and (number.is_integer() or not whole) for number in numbers):
            return list(map(int, numbers)) if whole else numbers
    kind = "whole numbers" if whole else "numbers"
    raise ValueError(f"{field.title} takes {kind} from {allowed(field)}, with commas between them, not {text[:40]!r}.")


def listed(values: Sequence[Any]) -> str:
    """As `typed` reads them."""
    return ", ".join(f"{value:g}" if isinstance(value, float) else str(value).lower() for value in values)
