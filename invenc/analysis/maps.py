"""Any map of a batch of images, a model's or a solver's, and its derivative."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Literal

import torch
from torch import Tensor

from invenc._tensors import TensorLike, as_tensor, require_finite
from invenc.models import Classifier, Encoder
from invenc.problems import Pairs

Map = Callable[[Tensor], Tensor]
"""Takes a batch (N, ...) to a batch, and treats each image by itself."""
Direction = Literal["inverse", "forward", "round_trip", "classify"]


def main_direction(model: Encoder) -> Direction:
    """Name the direction that does the model's job."""
    return "classify" if isinstance(model, Classifier) else "round_trip" if model.y_shape is None else "inverse"


def model_map(model: Encoder, pairs: Pairs, direction: Direction | None = None) -> tuple[Map, Tensor]:
    """Pick one direction of a model and its inputs, in the form that `cnj` and `cna` take.

    Args:
        model: The model. If it has a latent z, that is 0 on the way back.
        pairs: Images x and their measurements y, such as `problem.held_out()`.
        direction: "forward", "inverse", "round_trip" or, for a classifier, "classify". By default it is the one that
            does the model's job: "classify" for a classifier, "inverse" if it has a `y_shape`, and otherwise
            "round_trip".

    Returns:
        The function, and the batch that it meets: x, or for "inverse" y. If the model has no `y_shape`, the inverse
        meets the model's codes of x.
    """
    match direction or main_direction(model):
        case "forward":
            return model, pairs.x
        case "round_trip":
            return lambda x: model.inverse(model(x)), pairs.x
        case "inverse":
            return model.inverse, evaluate(model, pairs.x) if model.y_shape is None else pairs.y
        case "classify" if isinstance(model, Classifier):
            return model.classify, pairs.x
    raise ValueError(
        f'direction must be "inverse", "forward", "round_trip" or, for a classifier, "classify", not {direction!r}.'
    )


def as_batch(images: TensorLike) -> Tensor:
    """Turn images into a detached tensor, and refuse one that is empty, not finite or has no batch axis."""
    batch = as_tensor(images).detach()
    if batch.ndim < 2 or batch.numel() == 0:
        raise ValueError(f"Pass a batch of at least one image, such as (N, C, H, W), not shape {tuple(batch.shape)}.")
    return require_finite(batch, "The input")


def require_count(value: int, name: str, least: int = 1) -> None:
    if not hasattr(value, "__index__") or value < least:
        raise ValueError(f"{name} must be a whole number, {least} or more, not {value!r}.")


def chunk_size(batch: Tensor) -> int:
    """How many images go through a map at once. This is what bounds the memory."""
    return max(1, min(64, 2**15 // batch[0].numel()))


def norms(batch: Tensor) -> Tensor:
    return batch.reshape(len(batch), -1).norm(dim=1)


def each(values: Tensor, batch: Tensor) -> Tensor:
    """One value for each image, shaped to multiply `batch`."""
    return values.view(-1, *[1] * (batch.ndim - 1))


def seeded_normal(like: Tensor, seed: int) -> Tensor:
    return torch.randn(like.shape, generator=torch.Generator().manual_seed(seed)).to(like)


def _checked(function: Map, batch: Tensor) -> Tensor:
    outputs = function(batch)
    if not isinstance(outputs, Tensor):
        raise ValueError(f"The function must return a tensor, not {type(outputs).__name__}. For a solver, return .x.")
    if outputs.shape[:1] != batch.shape[:1]:
        raise ValueError(f"The function must answer each of {len(batch)} images, but gave {tuple(outputs.shape)}.")
    return require_finite(outputs, "The function's output")


@torch.no_grad()
def evaluate(function: Map, batch: Tensor) -> Tensor:
    """Apply a map to a batch, a chunk at a time and without gradients, and check what it returns."""
    return torch.cat([_checked(function, part) for part in batch.split(chunk_size(batch))])


class Linearised:
    """Products with the Jacobian J of `function` at each image of a batch, by reverse mode alone."""

    @torch.enable_grad()
    def __init__(self, function: Map, batch: Tensor) -> None:
        self._function, self._inputs = function, batch.detach().clone().requires_grad_()
        self._outputs = _checked(function, self._inputs.clone())
        if not self._outputs.requires_grad:
            raise ValueError("The function has no gradient. Write it in torch, without detach or no_grad.")
        self.outputs = self._outputs.detach()

    def pull(self, changes: Tensor) -> Tensor:
        """Jᵀu."""
        [pulled] = torch.autograd.grad(self._outputs, self._inputs, changes, retain_graph=True, materialize_grads=True)
        return require_finite(pulled, "The function's gradient")

    def push(self, changes: Tensor) -> Tensor:
        """Jv."""
        return self._push(changes)

    @cached_property
    def _push(self) -> Map:
        """Jᵀu is linear in u, so its own gradient is Jv. A layer that does not allow that is differenced."""
        with suppress(RuntimeError), torch.enable_grad():
            probe = seeded_normal(self.outputs, 0).requires_grad_()
            [pulled] = torch.autograd.grad(self._outputs, self._inputs, probe, create_graph=True)

            def push(changes: Tensor) -> Tensor:
                return torch.autograd.grad(pulled, probe, changes, retain_graph=True)[0]

            # A backward pass that hides part of its work from autograd raises nothing, but fails ⟨Jv, u⟩ = ⟨v, Jᵀu⟩.
            trial = pulled.detach()
            if torch.isclose((push(trial) * probe).sum(), trial.square().sum().to(probe), rtol=1e-3, atol=0):
                return push
        function, at = self._function, self._inputs.detach()
        return lambda changes: _differenced(function, at, changes)


def _differenced(function: Map, at: Tensor, changes: Tensor) -> Tensor:
    step = torch.finfo(at.dtype).eps ** (1 / 3) * norms(at).clamp(min=1) / norms(changes).clamp(min=1e-20)
    ahead, behind = (evaluate(function, at + sign * each(step, at) * changes) for sign in (1, -1))
    return (ahead - behind) / each(2 * step, ahead)
