"""Operations with hand-made derivatives."""

import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

Curve = Callable[[Tensor], tuple[Tensor, Tensor]]
"""An elementwise function's value and slope."""


def in_func_transform() -> bool:
    """Whether a `torch.func` transform is running. Layers then take plain operations, which all of them can nest."""
    return torch._C._are_functorch_transforms_active()


class FastFunction(torch.autograd.Function):
    """An autograd function with less overhead for each call."""

    generate_vmap_rule = True

    def __init_subclass__(cls) -> None:
        # `apply` would otherwise inspect `forward` at every call, which takes longer than a small layer does.
        cls.forward.__signature__ = inspect.signature(lambda *inputs: None)  # type: ignore[attr-defined]


class _WithKnownSlope(FastFunction):
    @staticmethod
    def forward(x: Tensor, curve: Curve) -> tuple[Tensor, Tensor]:
        return curve(x)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
        x, ctx.curve = inputs
        ctx.mark_non_differentiable(output[1])
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(x, output[1])
        ctx.save_for_forward(x, output[1])

    @staticmethod
    def _slope(ctx: Any) -> Tensor:
        x, slope = ctx.saved_tensors
        # A second derivative needs the slope as a function of x.
        return ctx.curve(x)[1] if torch.is_grad_enabled() else slope

    @staticmethod
    def backward(ctx: Any, gradient: Tensor | None, _: None) -> tuple[Tensor | None, None]:
        return None if gradient is None else gradient * _WithKnownSlope._slope(ctx), None

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor, _: None) -> tuple[Tensor, None]:
        return tangent * _WithKnownSlope._slope(ctx), None


def with_known_slope(curve: Curve, x: Tensor) -> Tensor:
    """The curve's value, which backpropagates by one product in place of a chain of elementwise steps."""
    return (curve(x) if in_func_transform() else _WithKnownSlope.apply(x, curve))[0]
