"""The truncated singular value decomposition (TSVD)."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from invenc._tensors import TensorLike
from invenc.config.parts.methods import Rule
from invenc.operators import Operator
from invenc.solvers.blurred import Blurred
from invenc.solvers.parameter_choice import Curve
from invenc.solvers.path import Observed, Path
from invenc.solvers.periodic import filter_parameter
from invenc.solvers.solution import Solution
from invenc.solvers.spectral_filters import Spectral, spectral
from invenc.solvers.tile import Tile


def tsvd(op: Operator, y: TensorLike, rank: int | Rule = "gcv", noise: float | None = None) -> Solution:
    """Invert the K largest singular values, and drop the rest: x = Σ (uᵢᵀy / ςᵢ) vᵢ over i ≤ K.

    Args:
        op: The forward operator A, with singular values ςᵢ and singular vectors uᵢ and vᵢ.
        y: The measurement. Leading axes, such as channels, share one K.
        rank: K, or the rule that chooses it: "gcv" (generalised cross-validation), "lcurve" or "discrepancy".
        noise: The noise's standard deviation. Only the rule "discrepancy" needs it.

    Returns:
        The `Solution`, with K as its `parameter`.

    Raises:
        NoSingularSystemError: If the operator is large and has no structure that gives its singular vectors.

    Example:
        >>> from invenc.operators import Matrix
        >>> tsvd(Matrix([[2.0, 0.0], [0.0, 0.001]]), [4.0, 0.1], rank=1).x.abs().tolist()
        [2.0, 0.0]
    """
    return spectral(op, y).tsvd(rank, noise)


class TsvdPath(Path):
    """Every rank comes from the one transform."""

    spectral: Spectral

    def rescale(self) -> None:
        self.span = 1, max(1, self.spectral.rank)

    def quickly(self, value: float) -> Solution:
        return self.spectral.tsvd(value)  # type: ignore[arg-type]

    def factors(self, value: float) -> Tensor:
        return self.spectral.tsvd_factors(int(value))

    def curve(self, truth: Tensor, observed: Observed) -> Curve:
        return self.spectral.tsvd_curve(truth)


def settle(image: Blurred, settings: Any) -> Callable[[Tile], Solution]:
    """Choose K for a blurred image, and give its solver."""
    rank = settings.rank or int(filter_parameter(image, None))
    return lambda tile: tsvd(tile.op, tile.y, rank)
