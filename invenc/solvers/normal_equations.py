"""Steps towards the solution of (AᵀA + weight ∇ᵀ∇ + ridge I)x = b, under any operator.

It is solved exactly if it is small or has a transform, and otherwise by a few preconditioned conjugate gradients.
"""

import math
from collections.abc import Callable
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from invenc.operators import Operator
from invenc.solvers.generalised_svd import SMALL, dense_form, dense_penalty
from invenc.solvers.penalties import axes_of, penalty_gram
from invenc.solvers.preconditioner import Preconditioner
from invenc.solvers.spectral_filters import is_diagonal

Step = Callable[[Tensor, Tensor, Tensor], tuple[Tensor, Tensor]]
"""From the right-hand side, x and AᵀAx to the next x and AᵀAx."""
_GRAMS: WeakKeyDictionary[Operator, list[Tensor]] = WeakKeyDictionary()
"""AᵀA and ∇ᵀ∇ of a small operator, which take longer to form than a solve does."""


class NormalEquations:
    """What the solves under one operator share. `y` gives the device and the precision."""

    def __init__(self, op: Operator, y: Tensor) -> None:
        self.op, self._like = op, y.detach()
        self._diagonalising = op.singular_system() if is_diagonal(op, "gradient") else None
        self._matrix = dense_form(op, "gradient") if math.prod(op.domain_shape) <= SMALL else None
        self._exact = self._matrix is not None or self._diagonalising is not None
        self._preconditioner = Preconditioner(op, "gradient", self._like)
        self.gain = float(self._preconditioner.fit.max()) or 1.0
        """About ‖A‖²."""

    def normal(self, x: Tensor) -> Tensor:
        return self.op.adjoint(self.op(x))

    @property
    def _grams(self) -> list[Tensor]:
        assert self._matrix is not None
        if self.op not in _GRAMS:
            _GRAMS[self.op] = [each.T @ each for each in (self._matrix, dense_penalty(self.op, "gradient"))]
        return _GRAMS[self.op]

    def inverse(self, weight: float, ridge: float) -> Callable[[Tensor], Tensor]:
        """That of AᵀA + weight ∇ᵀ∇ + ridge I, or a stand-in for a large problem that no transform diagonalises."""
        if (basis := self._diagonalising) is not None and basis.roughness is not None:
            diagonal = basis.gains.like(self._like) ** 2 + weight * basis.roughness.like(self._like) + ridge
            reciprocal = torch.where(diagonal > 0, 1 / diagonal, 0)
            return lambda b: basis.native_synthesise(basis.native_project(b) * reciprocal)
        if self._matrix is None:
            return self._preconditioner.at(weight, ridge)
        system, shape = self._grams[0] + weight * self._grams[1], self.op.domain_shape
        system.diagonal().add_(ridge + 1e-12 * (self.gain + weight))
        inverse = torch.cholesky_inverse(torch.linalg.cholesky(system)).to(self._like)
        return lambda b: (b.flatten(-len(shape)) @ inverse).unflatten(-1, shape)

    def stepper(self, weight: float, ridge: float, inner: int) -> Step:
        """A step towards the solution of (AᵀA + weight ∇ᵀ∇ + ridge I)x = b."""
        eased, tiny = self.inverse(weight, ridge), torch.finfo(self._like.dtype).tiny
        axes, inner = tuple(axes_of(self.op)), 1 if self._exact else inner

        def rest(x: Tensor) -> Tensor:
            return torch.add(weight * penalty_gram(self.op, x, "gradient"), x, alpha=ridge)

        def step(b: Tensor, x: Tensor, normal: Tensor) -> tuple[Tensor, Tensor]:
            residual, direction, energy = b - normal - rest(x), torch.zeros_like(x), x.new_ones(())
            for _ in range(inner):
                towards = eased(residual)
                previous, energy = energy, (towards * residual).sum(axes, keepdim=True)
                direction = towards + energy / previous.clamp(min=tiny) * direction
                bent = (seen := self.normal(direction)) + rest(direction)
                length = energy / (direction * bent).sum(axes, keepdim=True).clamp(min=tiny)
                x, normal, residual = x + length * direction, normal + length * seen, residual - length * bent
            return x, normal

        return step

    def smoothed(self, y: Tensor, weight: float, steps: int) -> Tensor:
        """Tikhonov's estimate with the gradient penalty, after so many steps from the flat x that fits y best."""
        pulled, flat = self.op.adjoint(y), self.normal(y.new_ones(self.op.domain_shape))
        seen = float(flat.mean()) > 1e-6 * self.gain  # A may be blind to flat ones.
        level = pulled.sum(tuple(axes_of(self.op)), keepdim=True) / (flat.sum() if seen else math.inf)
        return self.stepper(weight, 0.0, steps)(pulled, level.expand_as(pulled), level * flat)[0]
