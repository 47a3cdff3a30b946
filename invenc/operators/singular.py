"""Singular systems: A = U diag(ς) Vᵀ with U and V kept as transforms."""

import math
from abc import ABC, abstractmethod
from functools import cached_property

import torch
from torch import Tensor

from invenc._tensors import Constant, Shape, TensorLike, as_tensor, require_trailing


class NoSingularSystemError(ValueError):
    """The operator is large and has no structure that diagonalises it."""


class SingularSystem(ABC):
    """Singular values in descending order, and the transforms to and from their coefficients.

    The public methods use that order and real orthonormal vectors. Solvers avoid the cost of sorting by
    working in each transform's own layout, through the `native_` methods. There `gains` holds the singular
    values, and an entry is its orthonormal coefficient times `scales`.
    """

    roughness: Constant | None = None
    """‖∇v‖² for each right vector v, if the same vectors diagonalise the gradient penalty."""
    fineness: Tensor | None = None
    """Orders equal singular values, smoothest vector first, so that truncating among them means something."""

    def __init__(self, gains: Tensor, domain_shape: Shape, range_shape: Shape) -> None:
        # What rounding leaves of a zero is a zero, so that every solver agrees on the rank.
        noise = 8 * math.sqrt(max(gains.shape)) * torch.finfo(torch.float64).eps * gains.max()
        self.gains = Constant(torch.where(gains > noise, gains, 0.0))
        self.domain_shape, self.range_shape = domain_shape, range_shape

    @abstractmethod
    def native_analyse(self, y: Tensor) -> Tensor: ...

    @abstractmethod
    def native_synthesise(self, coefficients: Tensor) -> Tensor: ...

    @abstractmethod
    def native_project(self, x: Tensor) -> Tensor: ...

    @abstractmethod
    def native_emit(self, coefficients: Tensor) -> Tensor: ...

    def _redundancy(self) -> tuple[Tensor, Tensor]:
        """For each native entry, the flat index of the entry that it repeats (or its own), and its scale."""
        gains = self.gains.value
        return torch.arange(gains.numel()).view(gains.shape), torch.ones_like(gains)

    @cached_property
    def _ordering(self) -> tuple[Constant, Constant, Constant]:
        sources, scales = self._redundancy()
        flat = sources.flatten()
        places = ((flat == torch.arange(len(flat))) & (scales.flatten() != 0)).nonzero()[:, 0]
        if self.fineness is not None:
            places = places[self.fineness.flatten()[places].argsort(stable=True)]
        places = places[self.gains.value.flatten()[places].argsort(descending=True, stable=True)]
        ranks = torch.zeros_like(flat)
        ranks[places] = torch.arange(len(places))
        return Constant(places), Constant(ranks[sources]), Constant(scales)

    @property
    def ranks(self) -> Constant:
        """The place of each native entry in the descending order."""
        return self._ordering[1]

    @cached_property
    def values(self) -> Tensor:
        """The min(m, n) singular values, descending, in float64."""
        return self.in_order(self.gains.value)

    def in_order(self, native: Tensor) -> Tensor:
        """Sort a per-entry quantity, such as filter factors, into the descending order."""
        return native.flatten(-self.gains.value.ndim)[..., self._ordering[0].like(native)]

    def to_sorted(self, native: Tensor) -> Tensor:
        return self.in_order(native) / self.in_order(self._ordering[2].like(native))

    def _to_native(self, coefficients: TensorLike) -> Tensor:
        ordered = require_trailing(as_tensor(coefficients), (len(self.values),), "The coefficient vector")
        return ordered[..., self.ranks.like(ordered)] * self._ordering[2].like(ordered)

    def analyse(self, y: TensorLike) -> Tensor:
        """Uᵀy."""
        return self.to_sorted(self.native_analyse(require_trailing(as_tensor(y), self.range_shape, "y")))

    def project(self, x: TensorLike) -> Tensor:
        """Vᵀx."""
        return self.to_sorted(self.native_project(require_trailing(as_tensor(x), self.domain_shape, "x")))

    def synthesise(self, coefficients: TensorLike) -> Tensor:
        """Vc."""
        return self.native_synthesise(self._to_native(coefficients))

    def _unit(self, index: int) -> Tensor:
        unit = torch.zeros_like(self.values)
        unit[index] = 1
        return self._to_native(unit)

    def right_vector(self, index: int) -> Tensor:
        """Column `index` of V, counted from 0, in the domain's shape."""
        return self.native_synthesise(self._unit(index))

    def left_vector(self, index: int) -> Tensor:
        """Column `index` of U, counted from 0, in the range's shape."""
        return self.native_emit(self._unit(index))


class DenseSystem(SingularSystem):
    def __init__(self, matrix: Tensor, domain_shape: Shape, range_shape: Shape) -> None:
        left, values, right = torch.linalg.svd(matrix, full_matrices=False)
        super().__init__(values, domain_shape, range_shape)
        self._left, self._right = Constant(left), Constant(right.T)

    def native_analyse(self, y: Tensor) -> Tensor:
        return y.flatten(-len(self.range_shape)) @ self._left.like(y)

    def native_project(self, x: Tensor) -> Tensor:
        return x.flatten(-len(self.domain_shape)) @ self._right.like(x)

    def native_synthesise(self, coefficients: Tensor) -> Tensor:
        return (coefficients @ self._right.like(coefficients).T).unflatten(-1, self.domain_shape)

    def native_emit(self, coefficients: Tensor) -> Tensor:
        return (coefficients @ self._left.like(coefficients).T).unflatten(-1, self.range_shape)
