"""Invertible maps to class probabilities."""

import math
from typing import Literal, get_args

import torch
from torch import Tensor, nn
from torch.nn import functional

from invenc._tensors import Constant, Shape, TensorLike, as_tensor, require_trailing
from invenc.nn.base import Reversible

Form = Literal["exact", "printed"]
LOG_HALF = -math.log(2)
FAR = 36.0
"""exp(−FAR) is lost beside 1 in float64."""
NEWTON_STEPS = 10
ALPHAS = 0.5, 10.0


def _log_one_minus_exp(t: Tensor) -> Tensor:
    # Each branch sees only inputs that are safe for it; choosing between outputs alone gives NaN gradients.
    near, far = t.clamp(min=LOG_HALF), t.clamp(max=LOG_HALF)
    return torch.where(t > LOG_HALF, torch.log(-torch.expm1(near)), torch.log1p(-torch.exp(far)))


def _complement(u: Tensor) -> tuple[Tensor, Tensor]:
    """ln(1 − p) and ln(−ln(1 − p)), for u = ln(−ln p). In that form neither p nor 1 − p underflows."""
    size = u.exp()
    log = torch.where(u < -FAR, u, _log_one_minus_exp(-size.clamp(math.exp(-FAR), FAR)))
    return torch.where(size > FAR, -(-size).exp(), log), torch.where(size > FAR, -size, (-log).log())


def _kumaraswamy(alpha: Tensor, beta: Tensor) -> tuple[Tensor, Tensor]:
    """The Kumaraswamy(a, b) with the first two moments of Beta(alpha, beta), by Newton's method in ln a and ln b."""
    orders = torch.arange(1, 3).to(beta)[:, None]
    target = ((alpha + orders - 1) / (alpha + beta + orders - 1)).log().cumsum(0)
    log_a = 0.55 * alpha.detach().log().expand_as(beta)
    log_b = (log_a.exp() * (torch.lgamma(1 + (-log_a).exp()) - target[0])).detach()
    for left in range(NEWTON_STEPS, 0, -1):
        with torch.set_grad_enabled(left == 1 and torch.is_grad_enabled()):  # The last step carries the gradient.
            power, b = orders * (-log_a).exp(), log_b.exp()
            # The logarithms of two huge factorials differ by less than their rounding, so those take a series.
            gap = torch.lgamma(1 + b + power) - torch.lgamma(1 + b)
            gap = torch.where(b > 1e5, power * (log_b + (1 + power) / (2 * b)), gap)
            miss = torch.lgamma(1 + power) - gap - target
            by_a = power * (torch.digamma(1 + b + power) - torch.digamma(1 + power))
            by_b = torch.where(b > 1e5, -power, b * (torch.digamma(1 + b) - torch.digamma(1 + b + power)))
            determinant = by_a[0] * by_b[1] - by_a[1] * by_b[0]
            step_a = (miss[0] * by_b[1] - miss[1] * by_b[0]) / determinant
            step_b = (by_a[0] * miss[1] - by_a[1] * miss[0]) / determinant
            log_a, log_b = log_a - step_a.clamp(-0.3, 0.3), log_b - step_b.clamp(-3, 3)
    return log_a.exp(), log_b.exp()


class DirichletSoftmax(Reversible):
    """An invertible map from `classes` values to that many probabilities, followed by one extra value s.

    It works by stick breaking: each of the first `classes` − 1 values says what share of the remaining probability its
    class takes. The last value is passed on as s, which the inverse needs. Standard normal input gives about
    Dirichlet(α) probabilities; exactly so for the exact form at α = 1.

    Args:
        classes: The number of classes, at least 2.
        alpha: The concentration α, from 0.5 to 10. A small one favours one class, and a large one an even mixture.
        form: "exact" is a bijection onto the open simplex × R. "printed" is the form in Aasan's thesis, which maps very
            negative inputs to probability 0, and so loses them.
        log: Whether the probabilities are logarithms, in both directions. Set it in float32 if one can fall below
            1e-38.
        generator: Not used, since nothing here is random. It is accepted so that layers can be built alike.
        learnable: Whether α is trained. It then stays between 0.5 and 10.

    Example:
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
        learnable: bool = False,
    ) -> None:
        super().__init__()
        if classes < 2 or not ALPHAS[0] <= alpha <= ALPHAS[1] or form not in get_args(Form):
            raise ValueError(f"Give at least 2 classes, an alpha from 0.5 to 10, and a form in {get_args(Form)}.")
        self.classes, self._alpha, self.form, self.log = classes, float(alpha), form, log
        self._scale_of_s = 1.0 if form == "exact" else math.sqrt(math.log((math.e - 1) / classes + 1))
        self._fixed = Constant(self._shapes_for(torch.tensor(alpha, dtype=torch.float64)))
        share = torch.tensor(math.log(alpha / ALPHAS[0], ALPHAS[1] / ALPHAS[0]))
        self.alpha_logit = nn.Parameter(share.logit(0.01)) if learnable else None
        """ln α, as its place within the allowed range."""

    def _learned_alpha(self, logit: Tensor) -> Tensor:
        return ALPHAS[0] * (ALPHAS[1] / ALPHAS[0]) ** logit.double().sigmoid()

    @property
    def alpha(self) -> float:
        """The concentration α as it is now."""
        return self._alpha if self.alpha_logit is None else float(self._learned_alpha(self.alpha_logit.detach()))

    def _shapes_for(self, alpha: Tensor) -> Tensor:
        """Two numbers for each break of the stick: Kumaraswamy's a and b, or the printed form's mean and spread."""
        rest = alpha * torch.arange(self.classes - 1, 0, -1).to(alpha)
        if self.exact:
            return torch.stack(_kumaraswamy(alpha, rest))
        size = rest + (alpha - 1) / 2
        corrected = size - (alpha - 1) * (alpha + 1 / 3) / (12 * size**2)
        mean = (alpha / corrected) ** (1 / 3) * (1 - 1 / (9 * alpha))
        return torch.stack([mean, 0.315 / (alpha ** (1 / 6) * size ** (1 / 3)) + 0.001])

    def _shapes(self, like: Tensor) -> Tensor:
        if self.alpha_logit is None:
            return self._fixed.like(like)
        return self._shapes_for(self._learned_alpha(self.alpha_logit)).to(like)

    @property
    def exact(self) -> bool:
        return self.form == "exact"

    def output_shape(self, shape: Shape) -> Shape:
        return (*shape[:-1], self.classes + 1)

    def forward(self, x: TensorLike) -> Tensor:
        given = require_trailing(as_tensor(x), (self.classes,), "The input")
        values, s = given[..., :-1].double(), given[..., -1:].double() * self._scale_of_s
        if self.exact:
            a, b = self._shapes(s)
            tail = (-torch.special.log_ndtr(-values.clamp(min=-9))).log()
            powered, twice = _complement(torch.where(values < -9, torch.special.log_ndtr(values), tail) - b.log())
            taken, left = powered / a, _complement(twice - a.log())[0]
        else:
            mean, spread = self._shapes(s)
            left = -((spread * (values - s) + mean).clamp(min=0) ** 3)
            taken = torch.where(left < 0, _log_one_minus_exp(left.clamp(max=-1e-300)), -math.inf)
        logs = functional.pad(taken, (0, 1)) + functional.pad(left.cumsum(-1), (1, 0))
        return torch.cat([logs if self.log else logs.exp(), s], -1).to(given)

    def inverse(self, y: TensorLike) -> Tensor:
        """Recover the input from the probabilities and s.

        Args:
            y: (..., classes + 1). Smooth a one-hot label first: it lies on the simplex's edge, where the exact form's
                inverse is infinite.

        Returns:
            The input, (..., classes).
        """
        given = require_trailing(as_tensor(y), (self.classes + 1,), "The input")
        logs, s = given[..., :-1].double(), given[..., -1:].double()
        logs = logs if self.log else logs.log()
        odds = logs[..., :-1] - logs[..., 1:].flip(-1).logcumsumexp(-1).flip(-1)
        if self.exact:
            a, b = self._shapes(s)
            tail = b * _log_one_minus_exp(a * functional.logsigmoid(odds))
            upper = -torch.special.ndtri(tail.clamp(max=LOG_HALF).exp())
            values = torch.where(tail < LOG_HALF, upper, torch.special.ndtri(-torch.expm1(tail.clamp(min=LOG_HALF))))
        else:
            mean, spread = self._shapes(s)
            values = ((-functional.logsigmoid(-odds)) ** (1 / 3) - mean) / spread + s
        return torch.cat([values, s / self._scale_of_s], -1).to(given)

    def extra_repr(self) -> str:
        return f"{self.classes}, alpha={self.alpha:g}, form={self.form!r}"


class Softmax(Reversible):
    """The ordinary softmax, made invertible: the probabilities are followed by one extra value, the input's mean.

    Args:
        classes: The number of values that go in. One more comes out.
        log: Whether the probabilities are logarithms, in both directions.

    Example:
        >>> Softmax(2)([3.0, 3.0]).tolist()
        [0.5, 0.5, 3.0]
    """

    def __init__(self, classes: int, log: bool = False) -> None:
        super().__init__()
        self.classes, self.log = classes, log

    def output_shape(self, shape: Shape) -> Shape:
        return (*shape[:-1], self.classes + 1)

    def forward(self, x: TensorLike) -> Tensor:
        given = require_trailing(as_tensor(x), (self.classes,), "The input")
        return torch.cat([given.log_softmax(-1) if self.log else given.softmax(-1), given.mean(-1, True)], -1)

    def inverse(self, y: TensorLike) -> Tensor:
        given = require_trailing(as_tensor(y), (self.classes + 1,), "The input")
        logs = given[..., :-1] if self.log else given[..., :-1].log()
        return logs - logs.mean(-1, True) + given[..., -1:]


class Leads(Reversible):
    """An invertible layer that turns class scores into the input that `DirichletSoftmax` needs.

    Stick breaking sets each class against all the later ones together, which a linear layer cannot do. So each score
    but the last becomes half its lead: the score less ln mean exp of the later scores. An early class needs a far
    larger value than a late one to take the stick, so a positive lead is also stretched, by the fourth root of the
    number of classes from it on. The last score is passed on as it is.

    Args:
        classes: The number of values that go in and come out.
    """

    def __init__(self, classes: int) -> None:
        super().__init__()
        later = torch.arange(classes - 1, 0, -1.0, dtype=torch.float64)
        self.classes, self._even, self._stretch = classes, Constant(later.log()), Constant((later + 1) ** 0.25)

    def forward(self, x: TensorLike) -> Tensor:
        scores = require_trailing(as_tensor(x), (self.classes,), "The input")
        leads = scores[..., :-1] - scores[..., 1:].flip(-1).logcumsumexp(-1).flip(-1) + self._even.like(scores)
        return torch.cat([torch.where(leads > 0, leads * self._stretch.like(scores), leads) / 2, scores[..., -1:]], -1)

    def inverse(self, y: TensorLike) -> Tensor:
        given = require_trailing(as_tensor(y), (self.classes,), "The input")
        leads = 2 * given[..., :-1]
        odds = torch.where(leads > 0, leads / self._stretch.like(given), leads) - self._even.like(given)
        left = functional.logsigmoid(-odds).cumsum(-1)
        logs = functional.pad(functional.logsigmoid(odds), (0, 1)) + functional.pad(left, (1, 0))
        return logs - logs[..., -1:] + given[..., -1:]
