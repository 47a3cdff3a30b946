"""The optimiser: Adam, and SOAP, which is Adam in a basis that follows the gradients."""

import inspect
import math
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT

from invenc._tape import fresh, side_by_side
from invenc._tensors import sent

REFRESH_EVERY = 10
LONGEST_ROTATED_AXIS = 256
ROTATED_BETA = 0.99
"""Rotated coordinates drift as the basis moves, so their scale is remembered for less long than Adam's."""
FIRST_TIE_BREAK, FIRST_SQUARE = 1e-4, 2e-9
"""The first basis comes from a single gradient. That leaves some eigenvalues equal, at 0, and most of the rotated
gradient at 0 too. Rounding would then choose the eigenvectors, and Adam would magnify it to a full step. So the
eigenvalues are set apart, and the mean squares start above 0, by these shares of the eigenvalues' sum."""
Options = dict[str, Any]
State = dict[str, Any]


class Member(NamedTuple):
    """A parameter that has a gradient."""

    array: Tensor
    gradient: Tensor
    state: State

    @property
    def axes(self) -> list[int]:
        """Those along which it is rotated."""
        return [axis for axis, name in enumerate(("basis0", "basis1", "basis2")) if name in self.state]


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
        self._gather()
        self._advance()
        self._move()
        return loss

    # A step has three parts. A GPU can replay the first and the last, but the second runs on the processor.

    def _members(self, group: Options) -> list[Member]:
        return [Member(each, each.grad, self.state_of(each)) for each in group["params"] if each.grad is not None]

    @torch.no_grad()
    def _gather(self) -> None:
        """Add the gradients of the rotated weights to their running means and covariances."""
        members = ((each, group) for group in self.param_groups for each in self._members(group))
        side_by_side([partial(_gather, each, group["betas"][0]) for each, group in members if each.axes])

    @torch.no_grad()
    def _advance(self) -> None:
        """Count the step, and now and then take the covariances' eigenvectors afresh."""
        due = []
        for member in (each for group in self.param_groups for each in self._members(group)):
            state = member.state
            periods = {axis: REFRESH_EVERY * max(1, len(state[f"basis{axis}"]) // 64) for axis in member.axes}
            due += [(state, axis) for axis, period in periods.items() if state["step"] % period == 0]
            state["step"] += 1
        # An eigensolver makes a GPU wait in any case, and these matrices are small, so the processor takes them.
        covariances = [state[f"covariance{axis}"].cpu() for state, axis in due]
        for (state, axis), covariance in zip(due, covariances, strict=True):
            basis, covariance, is_first = state[f"basis{axis}"], covariance.double(), state["step"] == 1
            if is_first:
                total = float(covariance.trace())
                ramp = torch.linspace(0, FIRST_TIE_BREAK, len(basis), device=covariance.device)
                covariance = covariance + torch.diag(total * ramp)
            turned = sent(torch.linalg.eigh(covariance).eigenvectors.to(basis.dtype), basis)
            # The scales move with the basis. Left behind, a tiny one could meet a large mean and throw the weight away.
            state["square"].copy_(_along(state["square"], axis, (basis.T @ turned).square()))
            if is_first:
                state["square"].add_(FIRST_SQUARE * total)
            basis.copy_(turned)

    @torch.no_grad()
    def _move(self) -> None:
        jobs: list[Callable[[], None]] = []
        for group in self.param_groups:
            alike = defaultdict(list)
            for each in self._members(group):
                alike[bool(each.axes), each.state["step"], each.array.device, each.array.dtype].append(each)
            for (rotated, *_), members in alike.items():
                numbers = fresh(partial(_numbers, group, members[0]), members[0].array)
                if rotated:
                    jobs += [partial(_soap_step, each, group, *numbers) for each in members]
                else:
                    jobs.append(partial(_adam_step, members, group, *numbers))
        side_by_side(jobs)


def _numbers(group: Options, member: Member) -> Tensor:
    """What changes from step to step: SOAP's ε and rate with their corrections, or Adam's count and rate."""
    state, dtype = member.state, torch.promote_types(member.array.dtype, torch.float32)
    if not member.axes:
        return torch.tensor([state["step"], float(group["lr"])], dtype=torch.float32)
    beta1, beta2 = group["betas"][0], min(group["betas"][1], ROTATED_BETA)
    correction = math.sqrt(1 - beta2 ** state["step"])
    rate = float(group["lr"]) * correction / (1 - beta1 ** state["step"])
    return torch.tensor([group["eps"] * correction, rate], dtype=dtype)


def _adam_step(members: list[Member], group: Options, count: Tensor, rate: Tensor) -> None:
    """Step parameters that share a count, device and dtype. The fused kernel passes over each once, not seven times."""
    # The kernel ignores strides, and a user's layer may hold a transposed parameter.
    arrays, gradients = [each.array.contiguous() for each in members], [each.gradient.contiguous() for each in members]
    means, squares = ([each.state[name].view(each.array.shape) for each in members] for name in ("mean", "square"))
    options = {"beta1": group["betas"][0], "beta2": group["betas"][1], "eps": group["eps"], "weight_decay": 0}
    options |= {"lr": rate if rate.is_cuda else float(group["lr"]), "amsgrad": False, "maximize": False}
    torch._fused_adam_(arrays, gradients, means, squares, [], [count] * len(arrays), **options)
    for member, array in zip(members, arrays, strict=True):
        if array is not member.array:
            member.array.copy_(array)


def _gather(member: Member, beta1: float) -> None:
    gradient = _axes_merged(member.gradient)
    member.state["mean"].lerp_(gradient, 1 - beta1)
    for axis in member.axes:
        rows = gradient.movedim(axis, 0).flatten(1)
        member.state[f"covariance{axis}"].addmm_(rows, rows.T, beta=0.95, alpha=0.05)


def _soap_step(member: Member, group: Options, eps: Tensor, rate: Tensor) -> None:
    state, beta2 = member.state, min(group["betas"][1], ROTATED_BETA)
    bases = [state.get(f"basis{axis}") for axis in range(state["mean"].ndim)]
    both = torch.stack([_axes_merged(member.gradient), state["mean"]], -1)
    gradient, mean = _rotated(both, bases).view(2, *state["mean"].shape)
    square = state["square"].mul_(beta2).addcmul_(gradient, gradient, value=1 - beta2)
    update = _rotated(mean / square.sqrt().add_(eps), [None if basis is None else basis.T for basis in bases])
    member.array.addcmul_(update.reshape(member.array.shape), rate, value=-1)


def _rotated(array: Tensor, bases: list[Tensor | None]) -> Tensor:
    """Multiply each of the first axes by its basis, and send it to the back. So no product needs a copy."""
    for side, basis in zip(array.shape, bases, strict=False):
        array = array.reshape(side, -1).T
        array = array if basis is None else array @ basis
    return array.contiguous()


def _along(array: Tensor, axis: int, matrix: Tensor) -> Tensor:
    if axis == array.ndim - 1:
        return array @ matrix
    return (array.movedim(axis, -1) @ matrix).movedim(-1, axis)


def _axes_merged(array: Tensor) -> Tensor:
    """A kernel's taps count as one axis."""
    return array.flatten(2) if array.ndim > 3 else array
