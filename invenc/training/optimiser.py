"""Adam, and SOAP: Adam in the eigenbasis of each weight's gradient covariance (Vyas et al. 2024).

Neighbouring pixels are so alike that one direction of a kernel, its sum, dominates the loss. Adam scales
each entry separately and cannot see that; in the rotated basis it can.
"""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

REFRESH_EVERY = 10
LONGEST_ROTATED_AXIS = 256
MEMORY = 0.99
"""Rotated coordinates drift as the basis moves, so their scale is remembered for less long than Adam's."""


def _along(array: Tensor, axis: int, matrix: Tensor) -> Tensor:
    return (array.movedim(axis, -1) @ matrix).movedim(-1, axis)


class Optimiser:
    """Steps `parameters` by Adam, and those also in `rotated` by SOAP. All its memory is in `state`."""

    def __init__(self, parameters: Iterable[Tensor], rotated: Iterable[Tensor] = ()) -> None:
        self.parameters = list(parameters)
        chosen = {id(parameter) for parameter in rotated}
        self.state: dict[str, Tensor] = {}
        self._axes: list[list[int]] = []
        for index, parameter in enumerate(self.parameters):
            array = _axes_merged(parameter.detach())
            sizes = array.shape if id(parameter) in chosen else ()
            self._axes.append([axis for axis, size in enumerate(sizes) if 1 < size <= LONGEST_ROTATED_AXIS])
            for name in ("mean", "square"):
                self.state[f"{index}.{name}"] = array.new_zeros(array.shape)
            for axis in self._axes[-1]:
                for name in ("covariance", "basis"):
                    self.state[f"{index}.{name}{axis}"] = array.new_zeros(sizes[axis], sizes[axis])

    def zero_grad(self) -> None:
        for parameter in self.parameters:
            parameter.grad = None

    @torch.no_grad()
    def step(self, rate: float, taken: int) -> None:
        """Take the step that follows `taken` earlier ones."""
        live = [index for index, parameter in enumerate(self.parameters) if parameter.grad is not None]
        self._adam([index for index in live if not self._axes[index]], rate, taken)
        for index in live:
            parameter, axes = self.parameters[index], self._axes[index]
            if parameter.grad is None or not axes:
                continue
            gradient = _axes_merged(parameter.grad)
            mean = self.state[f"{index}.mean"].lerp_(gradient, 0.1)
            bases = [self._basis(index, axis, gradient, taken) for axis in axes]
            for axis, basis in zip(axes, bases, strict=True):
                gradient, mean = _along(gradient, axis, basis), _along(mean, axis, basis)
            square = self.state[f"{index}.square"].mul_(MEMORY).addcmul_(gradient, gradient, value=1 - MEMORY)
            correction = math.sqrt(1 - MEMORY ** (taken + 1))
            update = mean / square.sqrt().add_(1e-8 * correction)
            for axis, basis in zip(axes, bases, strict=True):
                update = _along(update, axis, basis.T)
            parameter.sub_(update.reshape(parameter.shape), alpha=rate * correction / (1 - 0.9 ** (taken + 1)))

    def _adam(self, indices: list[int], rate: float, taken: int) -> None:
        """torch's fused kernel passes over a large matrix once, where plain operations take seven passes."""
        if not (chosen := [self.parameters[index] for index in indices]):
            return
        # The kernel ignores strides, and a user's layer may hold a transposed parameter.
        arrays = [parameter.contiguous() for parameter in chosen]
        gradients = [parameter.grad.contiguous() for parameter in chosen if parameter.grad is not None]
        means, squares = (
            [self.state[f"{index}.{name}"].view(self.parameters[index].shape) for index in indices]
            for name in ("mean", "square")
        )
        counts = list(torch.full((len(arrays),), float(taken), device=arrays[0].device).unbind())
        constants: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0.0}
        adam(
            arrays,
            gradients,
            means,
            squares,
            [],
            counts,
            fused=True,
            amsgrad=False,
            maximize=False,
            lr=rate,
            **constants,
        )
        for parameter, array in zip(chosen, arrays, strict=True):
            if array is not parameter:
                parameter.copy_(array)

    def _basis(self, index: int, axis: int, gradient: Tensor, taken: int) -> Tensor:
        rows = gradient.movedim(axis, 0).flatten(1)
        covariance = self.state[f"{index}.covariance{axis}"].addmm_(rows, rows.T, beta=0.95, alpha=0.05)
        basis = self.state[f"{index}.basis{axis}"]
        if taken % (REFRESH_EVERY * max(1, len(basis) // 64)) == 0:
            fresh, square = torch.linalg.eigh(covariance.double()).eigenvectors.to(basis), self.state[f"{index}.square"]
            # The scales move with the basis. Left behind, a tiny one could meet a large mean and throw the weight away.
            square.copy_(_along(square, axis, (basis.T @ fresh).square()))
            basis.copy_(fresh)
        return basis


def _axes_merged(array: Tensor) -> Tensor:
    """A kernel's taps count as one axis."""
    return array.flatten(2) if array.ndim > 3 else array
