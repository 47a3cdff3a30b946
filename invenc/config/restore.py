"""How to restore a real measurement."""

from typing import Literal, get_args

from invenc.config.base import choice
from invenc.config.parts.methods import METHODS
from invenc.config.with_parts import OnePart

Dtype = Literal["same", "float32"]
"""The type that a result is saved in. "same" is the original's."""
DTYPES = get_args(Dtype)


class RestoreConfig(OnePart):
    """A method by name, with that method's own settings.

    Example:
        >>> RestoreConfig(method="total-variation", lam=0.01).method
        'tv'
        >>> RestoreConfig.parse("cgls:12").steps
        12
    """

    method: str = choice("tv", "Method", "How x is recovered from y.", kind=METHODS.kind)
