"""Running any registered method by its name."""

import math
from typing import Any

import torch

from invenc._tensors import TensorLike, as_tensor, require_finite
from invenc.config import Config, RestoreConfig
from invenc.config.parts.methods import METHODS, Method
from invenc.operators import Operator
from invenc.solvers.solution import Solution, measurement, non_negative, require_operator


def methods() -> dict[str, str]:
    """List the methods that `solve` takes, your registered ones included.

    Returns:
        A sentence about each method, by its name.
    """
    return {name: method.about for name, method in METHODS.items()}


def solve(op: Operator, y: TensorLike, method: str = "tv", **settings: Any) -> Solution:
    """Estimate x from y = Ax + noise, by a method that is chosen by name.

    Args:
        op: The forward operator A.
        y: The measurement. It may have leading axes, such as channels.
        method: One of `methods()`, or a spec that holds its settings too, such as "cgls:12".
        **settings: The method's own, such as `lam`, `rank` or `steps`. A weight or a rank that is left out is
            chosen from y.

    Returns:
        The `Solution`, whose `x` is the estimate.

    Example:
        >>> from invenc.operators import Matrix
        >>> solve(Matrix([[2.0]]), [3.0], "tikhonov", lam=2.0, penalty="identity").x.tolist()
        [1.0]
    """
    part, chosen = method_named(method, settings)
    require_operator(op)
    if reason := why_unfit(part, op):
        raise ValueError(reason)
    return run(part, chosen, op, y)


def any_weight(lam: Any) -> float | None:
    """A config's range suits images from 0 to 1, but a problem in other units can need any λ."""
    try:
        if lam is None or 0 < (lam := float(lam)) < math.inf:
            return lam
    except (TypeError, ValueError):
        pass
    raise ValueError(f"lam must be a positive number, or be left out, not {lam!r}.")


def any_noise(noise: Any) -> float | None:
    return None if noise is None else non_negative(float(noise), "noise")


def method_named(spec: str, settings: dict[str, Any]) -> tuple[Method, Config]:
    """A method's description, and its validated settings. Those of another method are refused."""
    config = RestoreConfig.parse(spec)
    own = {name: check(settings[name]) for name, check in config.part.takes.items() if name in settings}
    plain = {name: value for name, value in settings.items() if name not in own}
    return config.part, config.settings.with_values(plain).model_copy(update=own)


def why_unfit(method: Method, op: Operator) -> str:
    """Why a method cannot invert this operator. It is empty if it can."""
    if method.needs_singular_system and not op.has_singular_system:
        return f"{method.label} needs singular values, and no fast transform gives this operator's."
    if method.learned and len(op.domain_shape) != 2:
        return f"{method.label} is for images, but this operator's x is not one."
    if method.needs_counts:
        point = torch.zeros(op.domain_shape, dtype=torch.float64)
        point[tuple(side // 2 for side in op.domain_shape)] = 1
        if (response := op(point)).min() < -1e-6 * response.abs().max():
            return f"{method.label} takes y for counts of photons, but this operator can give negative values."
    return ""


def run(method: Method, settings: Config, op: Operator, y: TensorLike) -> Solution:
    """Call a method's builder, and check what it gives."""
    data = measurement(op, y)
    found = method.build(op, data if method.built_in else data.clone(), settings)  # A plugin may work in place.
    if not isinstance(found, Solution):
        if found is None:
            raise ValueError(f"The method {method.name!r} returned nothing. It must return its estimate of x.")
        value = getattr(settings, method.parameter, None)
        found = Solution(as_tensor(found).to(data), method.name, math.nan if value is None else value, op, data)
    if found.x.shape != (wanted := (*data.shape[: -len(op.range_shape)], *op.domain_shape)):
        raise ValueError(
            f"The method {method.name!r} gave shape {tuple(found.x.shape)}, but x has shape {wanted}. "
            "An estimate ends in op.domain_shape, as op.adjoint(y) and op.back_project(y) do."
        )
    require_finite(found.x, f"The result of {method.name!r}")
    return found
