"""An invertible stand-in for softmax, by stick breaking."""

import math
from typing import Literal, get_args

import numpy as np
import torch
from scipy import optimize, special
from torch import Tensor
from torch.nn import functional

from invenc._tensors import Constant, Shape, TensorLike, as_tensor, require_trailing
from invenc.nn.base import Reversible

Form = Literal["exact", "printed"]
LOG_HALF = -math.log(2)


def _log_one_minus_exp(t: Tensor) -> Tensor:
    # Each branch sees only inputs that are safe for it; choosing between outputs alone gives NaN gradients.
    near, far = t.clamp(min=LOG_HALF), t.clamp(max=LOG_HALF)
    return torch.where(t > LOG_HALF, torch.log(-torch.expm1(near)), torch.log1p(-torch.exp(far)))


def _kumaraswamy(alpha: float, beta: float) -> tuple[float, float]:
    """The Kumaraswamy(a, b) with the first two moments of Beta(alpha, beta)."""
    if alpha == 1:
        return 1.0, beta
    target = np.cumsum(np.log([alpha / (alpha + beta), (alpha + 1) / (alpha + beta + 1)]))

    def mismatch(logs: np.ndarray) -> np.ndarray:
        return logs[1] + special.betaln(1 + np.array([1, 2]) / np.exp(logs[0]), np.exp(logs[1])) - target

    a, b = np.exp(optimize.root(mismatch, np.log([alpha, beta]), method="lm").x)
    return float(a), float(b)


class DirichletSoftmax(Reversible):
    """Maps `classes` values to that many probabilities and one value more, s, which the inverse needs.

    Standard normal input gives about Dirichlet(alpha) probabilities; exactly so for the exact form at
    alpha = 1. That form is a bijection onto the open simplex × R. The thesis's "printed" form maps very
    negative inputs to probability 0, and so loses them. With `log`, probabilities are their logarithms in both
    directions, which keeps the smallest from underflowing.

    >>> output = DirichletSoftmax(3)([0.3, -0.5, 0.8])
    >>> round(float(output[:3].sum()), 9), float(output[3])
    (1.0, 0.8)
    """

    def __init__(
        self,
        classes: int,
        alpha: float = 1.0,
        form: Form = "exact",
        log: bool = False,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()
        if classes < 2 or not 0.5 <= alpha <= 10 or form not in get_args(Form):
            raise ValueError(f"Give at least 2 classes, an alpha from 0.5 to 10, and a form in {get_args(Form)}.")
        self.classes, self.alpha, self.form, self.log = classes, alpha, form, log
        rest = alpha * torch.arange(classes - 1, 0, -1, dtype=torch.float64)
        if form == "exact":
            shapes = torch.tensor([_kumaraswamy(alpha, beta) for beta in rest.tolist()], dtype=torch.float64).T
            self._scale_of_s = 1.0
        else:
            size = rest + (alpha - 1) / 2
            corrected = size - (alpha - 1) * (alpha + 1 / 3) / (12 * size**2)
            mean = (alpha / corrected) ** (1 / 3) * (1 - 1 / (9 * alpha))
            shapes = torch.stack([mean, 0.315 / (alpha ** (1 / 6) * size ** (1 / 3)) + 0.001])
            self._scale_of_s = math.sqrt(math.log((math.e - 1) / classes + 1))
        self._shapes = Constant(shapes)

    @property
    def exact(self) -> bool:
        return self.form == "exact"

    def output_shape(self, shape: Shape) -> Shape:
        return (*shape[:-1], self.classes + 1)

    def forward(self, x: TensorLike) -> Tensor:
        given = require_trailing(as_tensor(x), (self.classes,), "The input")
        values, s = given[..., :-1].double(), given[..., -1:].double() * self._scale_of_s
        if self.exact:
            a, b = self._shapes.like(s)
            taken = _log_one_minus_exp(torch.special.log_ndtr(-values) / b) / a
            left = _log_one_minus_exp(taken)
        else:
            mean, spread = self._shapes.like(s)
            left = -((spread * (values - s) + mean).clamp(min=0) ** 3)
            taken = torch.where(left < 0, _log_one_minus_exp(left.clamp(max=-1e-300)), -math.inf)
        logs = functional.pad(taken, (0, 1)) + functional.pad(left.cumsum(-1), (1, 0))
        return torch.cat([logs if self.log else logs.exp(), s], -1).to(given)

    def inverse(self, y: TensorLike) -> Tensor:
        """A one-hot label lies on the simplex's edge, where the exact form's inverse is infinite: smooth it."""
        given = require_trailing(as_tensor(y), (self.classes + 1,), "The input")
        logs, s = given[..., :-1].double(), given[..., -1:].double()
        logs = logs if self.log else logs.log()
        odds = logs[..., :-1] - logs[..., 1:].flip(-1).logcumsumexp(-1).flip(-1)
        if self.exact:
            a, b = self._shapes.like(s)
            tail = b * _log_one_minus_exp(a * functional.logsigmoid(odds))
            upper = -torch.special.ndtri(tail.clamp(max=LOG_HALF).exp())
            values = torch.where(tail < LOG_HALF, upper, torch.special.ndtri(-torch.expm1(tail.clamp(min=LOG_HALF))))
        else:
            mean, spread = self._shapes.like(s)
            values = ((-functional.logsigmoid(-odds)) ** (1 / 3) - mean) / spread + s
        return torch.cat([values, s / self._scale_of_s], -1).to(given)

    def extra_repr(self) -> str:
        return f"{self.classes}, alpha={self.alpha:g}, form={self.form!r}"
