"""The optimiser: Adam, and SOAP, which is Adam in a basis that follows the gradients."""

import inspect
import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT

REFRESH_EVERY = 10
LONGEST_ROTATED_AXIS = 256
ROTATED_BETA = 0.99
"""Rotated coordinates drift as the basis moves, so their scale is remembered for less long than Adam's."""
Options = dict[str, Any]
State = dict[str, Any]


class Optimiser(torch.optim.Optimizer):
    """SOAP and Adam as one PyTorch optimiser, for `Trainer` or for your own loop.

    Adam divides each entry's mean gradient by its root mean square. Neighbouring pixels are so alike that one
    direction of a kernel, its sum, dominates the loss, and a scale for each entry cannot correct that. SOAP (Shampoo
    with Adam in the preconditioner's eigenbasis; Vyas et al. 2024) first rotates each axis of a weight to the
    eigenvectors of its gradient's covariance, takes Adam's step there, and rotates back. It needs far fewer steps.

    Only matrices and kernels are rotated, along their axes of up to 256 entries. A kernel's taps count as one axis.
    All else gets Adam's step. A parameter without a gradient is left alone. Parameter groups, learning-rate
    schedulers, `state_dict` and pickling work as for `torch.optim.Adam`.

    Args:
        params: Real tensors to train, or dicts that each hold a group's `"params"` and its own options.
        lr: The learning rate.
        betas: How much of the mean gradient, and of its mean square, is kept at each step. A rotated weight keeps at
            most 0.99 of the mean square.
        eps: Added to the root mean square, so that nothing is divided by zero.
        rotated: True for SOAP, and False for plain Adam. It is read at a parameter's first step.

    Raises:
        ValueError: If `lr` or `eps` is negative, or a beta is not in [0, 1).

    Example:
        >>> weight, bias = torch.zeros(2, 2, requires_grad=True), torch.zeros(2, requires_grad=True)
        >>> optimiser = Optimiser([{"params": [weight]}, {"params": [bias], "rotated": False}], lr=0.1)
        >>> schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 200)
        >>> x = torch.tensor([[1.0, 0.9], [0.9, 1.0], [0.0, 0.0]])
        >>> for _ in range(200):
        ...     optimiser.zero_grad()
        ...     loss = (x @ weight + bias - x).square().sum()
        ...     loss.backward()
        ...     optimiser.step()
        ...     schedule.step()
        >>> loss.item() < 1e-4
        True
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        rotated: bool = True,
    ) -> None:
        if not (lr >= 0 and eps >= 0 and all(0 <= beta < 1 for beta in betas)):
            raise ValueError(f"lr and eps must be 0 or more, and betas in [0, 1), not {lr}, {eps} and {betas}.")
        super().__init__(params, {"lr": lr, "betas": betas, "eps": eps, "rotated": rotated})

    def add_param_group(self, param_group: Options) -> None:
        """Add more parameters to train.

        Args:
            param_group: Their `"params"`, and any of the constructor's options that they do not share.
        """
        # torch wraps this method and `zero_grad` in a guard that imports its compiler, which takes two seconds.
        inspect.unwrap(torch.optim.Optimizer.add_param_group)(self, param_group)

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Clear the gradients.

        Args:
            set_to_none: Whether to drop them, which is quicker than filling them with zeros.
        """
        if not set_to_none:
            return super().zero_grad(False)
        for group in self.param_groups:
            for parameter in group["params"]:
                parameter.grad = None

    def state_of(self, parameter: Tensor) -> State:
        """Return what the optimiser remembers about a parameter. Before its first step, that is all zeros.

        Args:
            parameter: One of the tensors being trained.

        Returns:
            The count `"step"`, the gradient's `"mean"` and mean `"square"`, and for each rotated axis n its
            `"covariance{n}"` and `"basis{n}"`.
        """
        if not (state := self.state[parameter]):
            [group] = (group for group in self.param_groups if any(each is parameter for each in group["params"]))
            array = _axes_merged(parameter.detach())
            state.update(step=0, mean=array.new_zeros(array.shape), square=array.new_zeros(array.shape))
            for axis, size in enumerate(array.shape if group["rotated"] and array.ndim > 1 else ()):
                if 1 < size <= LONGEST_ROTATED_AXIS:
                    state.update({f"{name}{axis}": array.new_zeros(size, size) for name in ("covariance", "basis")})
        return state

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Move each parameter that has a gradient by one step.

        Args:
            closure: Optionally, a function that computes the loss and its gradients, and returns the loss.

        Returns:
            What `closure` returned, or None.
        """
        loss = None if closure is None else torch.enable_grad()(closure)()
        for group in self.param_groups:
            alike = defaultdict(list)
            for parameter in group["params"]:
                if parameter.grad is None:
                    continue
                state = self.state_of(parameter)
                state["step"] += 1
                if axes := [axis for axis in range(3) if f"basis{axis}" in state]:
                    _soap_step(parameter, parameter.grad, state, axes, group)
                else:
                    alike[state["step"], parameter.device, parameter.dtype].append((parameter, parameter.grad, state))
            for members in alike.values():
                _adam_step(members, group)
        return loss


def _adam_step(members: list[tuple[Tensor, Tensor, State]], group: Options) -> None:
    """Step parameters that share a count, device and dtype. The fused kernel passes over each once, not seven times."""
    # The kernel ignores strides, and a user's layer may hold a transposed parameter.
    arrays = [parameter.contiguous() for parameter, _, _ in members]
    gradients = [gradient.contiguous() for _, gradient, _ in members]
    means, squares = ([state[name].view(each.shape) for each, _, state in members] for name in ("mean", "square"))
    counts = [torch.full((), members[0][2]["step"], dtype=torch.float32, device=arrays[0].device)] * len(arrays)
    options = {"lr": float(group["lr"]), "beta1": group["betas"][0], "beta2": group["betas"][1], "eps": group["eps"]}
    torch._fused_adam_(
        arrays, gradients, means, squares, [], counts, weight_decay=0, amsgrad=False, maximize=False, **options
    )
    for (parameter, _, _), array in zip(members, arrays, strict=True):
        if array is not parameter:
            parameter.copy_(array)


def _soap_step(parameter: Tensor, gradient: Tensor, state: State, axes: list[int], group: Options) -> None:
    beta1, beta2, gradient = group["betas"][0], min(group["betas"][1], ROTATED_BETA), _axes_merged(gradient)
    mean = state["mean"].lerp_(gradient, 1 - beta1)
    bases = {axis: _updated_basis(state, axis, gradient) for axis in axes}
    for axis, basis in bases.items():
        gradient, mean = _along(gradient, axis, basis), _along(mean, axis, basis)
    square = state["square"].mul_(beta2).addcmul_(gradient, gradient, value=1 - beta2)
    correction = math.sqrt(1 - beta2 ** state["step"])
    update = mean / square.sqrt().add_(group["eps"] * correction)
    for axis, basis in bases.items():
        update = _along(update, axis, basis.T)
    parameter.sub_(update.reshape(parameter.shape), alpha=group["lr"] * correction / (1 - beta1 ** state["step"]))


def _updated_basis(state: State, axis: int, gradient: Tensor) -> Tensor:
    """Add a gradient to an axis's covariance, and now and then take that covariance's eigenvectors afresh."""
    rows, basis = gradient.movedim(axis, 0).flatten(1), state[f"basis{axis}"]
    covariance = state[f"covariance{axis}"].addmm_(rows, rows.T, beta=0.95, alpha=0.05)
    if (state["step"] - 1) % (REFRESH_EVERY * max(1, len(basis) // 64)) == 0:
        fresh = torch.linalg.eigh(covariance.double()).eigenvectors.to(basis)
        # The scales move with the basis. Left behind, a tiny one could meet a large mean and throw the weight away.
        state["square"].copy_(_along(state["square"], axis, (basis.T @ fresh).square()))
        basis.copy_(fresh)
    return basis


def _along(array: Tensor, axis: int, matrix: Tensor) -> Tensor:
    if axis == array.ndim - 1:
        return array @ matrix
    return (array.movedim(axis, -1) @ matrix).movedim(-1, axis)


def _axes_merged(array: Tensor) -> Tensor:
    """A kernel's taps count as one axis."""
    return array.flatten(2) if array.ndim > 3 else array
