"""Working out what depends on the weights alone once, however often they are applied."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor

from invenc.nn.numerics.custom_gradients import in_func_transform

Value = TypeVar("Value")
_CACHE: ContextVar[dict[Hashable, Any] | None] = ContextVar("cache", default=None)


@contextmanager
def cached() -> Iterator[None]:
    """Let layers reuse what they derive from their parameters, such as a factorisation, inside a `with` block.

    In a training loop, compute each loss inside one block, so that both directions of a layer share that work. No
    change of parameters, second `backward` or gradient checkpoint belongs in it. Other threads are not affected.

    Example:
        >>> from invenc import nn
        >>> layer, x = nn.Resolvent(4), torch.ones(2, 4)
        >>> with nn.cached():
        ...     loss = layer(x).square().mean() + layer.inverse(x).square().mean()
        >>> loss.backward()
    """
    token = _CACHE.set({})
    try:
        yield
    finally:
        _CACHE.reset(token)


def is_cached() -> bool:
    """Whether the caller is inside `cached`."""
    return _CACHE.get() is not None


def compute_once(source: object, name: Hashable, compute: Callable[[], Value]) -> Value:
    """`compute()`, or inside `cached`, what it gave before for this very `source` and `name`."""
    if (kept := _CACHE.get()) is None:
        return compute()
    if (key := (id(source), name, torch.is_grad_enabled())) not in kept:
        kept[key] = source, compute()  # Holding the source keeps its id from being used again.
    return kept[key][1]


class Memo(Generic[Value]):
    """Remembers a non-differentiable function of a tensor for as long as the tensor's values stay the same.

    It compares values, so it is never stale, however the parameters were changed. That would make a GPU wait,
    so inside `cached` it trusts the caller instead.
    """

    def __init__(self) -> None:
        self._entry: tuple[Tensor, Value] | None = None

    def __call__(self, key: Tensor, compute: Callable[[], Value]) -> Value:
        if in_func_transform():  # Its wrapped tensors must not outlive it.
            with torch.no_grad():
                return compute()
        if is_cached() or key.is_meta:
            with torch.no_grad():
                return compute_once(self, None, compute)
        entry, key = self._entry, key.detach()
        if entry is None or not _same(entry[0], key):
            with torch.inference_mode(False), torch.no_grad():
                entry = self._entry = key.clone(), compute()
        return entry[1]

    def __reduce__(self) -> tuple[Any, ...]:
        return Memo, ()


def _same(first: Tensor, second: Tensor) -> bool:
    return (first.dtype, first.device) == (second.dtype, second.device) and torch.equal(first, second)
