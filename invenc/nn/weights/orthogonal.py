"""The weights of an invertible encoder (IE), which are orthogonal whatever an optimiser does."""

import warnings
from collections.abc import Callable
from typing import Any, Self, cast, get_args

import scipy.linalg
import torch
from torch import Tensor, nn

from invenc._tensors import Shape, TensorLike, as_tensor, is_remote, require_finite, widened
from invenc.nn.base import Bounds
from invenc.nn.numerics.caching import Memo, compute_once, is_cached
from invenc.nn.numerics.custom_gradients import in_func_transform
from invenc.nn.numerics.fourier import apply_response, symbol
from invenc.nn.numerics.rotation import Retraction, Rotation, rotate_by_matrix, rotation_of, skew_of, small_cayley
from invenc.nn.numerics.skew import MAX_SERIES_NORM, Skew
from invenc.nn.weights.base import Weight
from invenc.nn.weights.initialisation import Init, initial, near_identity, small_if_identity
from invenc.nn.weights.matrix_or_kernel import Action, matmul_rows

SMALL_SIZE = 128
NEARLY_ORTHOGONAL = 0.02
"""How far from 1 a given start's singular values may be without a warning. It covers half precision's rounding."""


def _require_retraction(retraction: Retraction) -> Retraction:
    if retraction not in get_args(Retraction):
        raise ValueError(f"retraction must be one of {get_args(Retraction)}, not {retraction!r}.")
    return retraction


def _nearest_orthogonal(matrix: Tensor, shape: Shape) -> Tensor:
    """U Vᵀ for the singular value decomposition of a given start, in float64."""
    if matrix.shape != shape:
        raise ValueError(f"The starting matrix has shape {tuple(matrix.shape)}, but (outputs, inputs) is {shape}.")
    left, values, right = torch.linalg.svd(require_finite(matrix.detach().double(), "The starting matrix"), False)
    if (values - 1).abs().max() > NEARLY_ORTHOGONAL:
        warnings.warn(
            f"The starting matrix is not orthogonal: its singular values run from {values[-1]:.3g} to {values[0]:.3g}. "
            "The layer starts from the nearest orthogonal matrix, in which they are all 1.",
            stacklevel=4,
        )
    return left @ right


def _half_skew(rotation: Tensor, retraction: Retraction) -> Tensor:
    """K with R(K − Kᵀ) = `rotation`."""
    if (torch.linalg.eigvals(rotation) + 1).abs().min() < 1e-3:
        raise ValueError(
            "An orthogonal convolution cannot start from a matrix that has the eigenvalue −1, as every reflection "
            "does. If its determinant is −1, change the sign of one row."
        )
    if retraction == "exp":
        return torch.from_numpy(scipy.linalg.logm(rotation.cpu().numpy()).real / 2).to(rotation)
    identity = torch.eye(len(rotation)).to(rotation)
    return torch.linalg.solve(rotation + identity, rotation - identity)


class OrthogonalWeight(Weight):
    """The matrix of an invertible encoder (IE): it has orthonormal columns, so Wᵀ undoes it exactly.

    W is a fixed base B turned by a rotation R(A), where the skew matrix A comes from a free parameter P. So no
    optimiser can break the constraint. If W is square, W = B R(A) with A = L − Lᵀ for the strict lower triangle L of P.
    If it widens, W = R(A) B with A = P Bᵀ − B Pᵀ. If it narrows, it is the transpose of that: its rows are orthonormal,
    and it is not `exact`.

    Args:
        in_size: The number of values that go in.
        out_size: The number that come out.
        retraction: The map R from a skew matrix to a rotation: "cayley", (I + A/2)(I − A/2)⁻¹, or "exp", the matrix
            exponential.
        init: "identity", "orthogonal" for a random start, or a matrix (out_size, in_size), whose dtype and device the
            weight takes. A matrix that is not orthogonal gives the nearest one that is, with a warning. "uniform" is
            taken as "orthogonal".
        generator: The source of the random start. By default, torch's global one.

    Attributes:
        base: B, a buffer with at least as many rows as columns. It stays in float32 when the weight is converted to
            half precision, in which no matrix is quite orthogonal.
        tangent: The parameter P, which has the shape of B and starts at 0.
    """

    base: Tensor
    transposable = True

    def __init__(
        self,
        in_size: int,
        out_size: int,
        retraction: Retraction = "cayley",
        init: Init | TensorLike = "orthogonal",
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__(in_size, out_size)
        self.retraction, self.exact = _require_retraction(retraction), out_size >= in_size
        tall = max(self.shape), min(self.shape)
        if not isinstance(init, str):
            start = _nearest_orthogonal(like := as_tensor(init), self.shape)
            base = (start if self.exact else start.T).to(widened(like)).contiguous()
        elif init == "identity":
            base = like = near_identity(*tall)
        else:
            base = like = initial(tall, "orthogonal" if init == "uniform" else cast(Init, init), generator)
        self.register_buffer("base", base)
        self._keep_orthogonal(base.dtype)
        self.tangent = nn.Parameter(like.new_zeros(tall))
        self._small = retraction == "cayley" and tall[0] <= SMALL_SIZE
        self._derived: Memo[Skew] = Memo()

    def _skew(self) -> Skew:
        key = self.tangent if self.shape[0] == self.shape[1] or is_cached() else torch.cat([self.tangent, self.base])
        return self._derived(key, lambda: skew_of(widened(self.tangent), self.base))

    def _can_skip_matrix(self) -> bool:
        """Whether the rotation can be applied to vectors without being formed as a matrix."""
        if in_func_transform():
            return False
        return self.retraction == "cayley" or (not is_remote(self.base) and self._skew().norm_bound <= MAX_SERIES_NORM)

    def _rotate(self, rows: Tensor, sign: int) -> Tensor:
        rotation = Rotation(self._skew(), self.base, self.retraction, sign)
        return rotation(widened(self.tangent), rows.reshape(-1, rows.shape[-1])).reshape(rows.shape)

    def _tall_matrix(self) -> Tensor:
        if self._small:
            return small_cayley(widened(self.tangent), self.base)
        square = self.shape[0] == self.shape[1]
        rows, sign = (self.base, -1) if square else (self.base.T, +1)
        if self._can_skip_matrix():
            turned = self._rotate(rows, sign)
        else:
            turned = rotate_by_matrix(widened(self.tangent), self.base, self.retraction, rows, sign)
        return turned if square else turned.T

    def _multiply(self, rows: Tensor, transposed: bool) -> Tensor:
        if rows.element_size() < 4:
            return self._multiply(rows.float(), transposed).to(rows)
        if self._small or rows.numel() // rows.shape[-1] > self.base.shape[1] or not self._can_skip_matrix():
            matrix = compute_once(self, "matrix", self._tall_matrix)
            return matmul_rows(rows, matrix if transposed else matrix.T)
        if self.shape[0] == self.shape[1]:
            return self._rotate(rows @ self.base, -1) if transposed else self._rotate(rows, +1) @ self.base.T
        return self._rotate(rows, -1) @ self.base if transposed else self._rotate(rows @ self.base.T, +1)

    def encode(self, x: Tensor, action: Action) -> Tensor:
        return self._multiply(x, transposed=not self.exact)

    def decode(self, y: Tensor, action: Action) -> Tensor:
        return self._multiply(y, transposed=self.exact)

    def bounds(self, action: Action) -> tuple[Bounds, Bounds]:
        out_size, in_size = self.shape
        return (float(out_size >= in_size), 1.0), (float(out_size <= in_size), 1.0)

    @torch.no_grad()
    def rebase(self, threshold: float = 0.0) -> bool:
        """Fold the rotation into the base and restart from A = 0, which leaves W as it is.

        Args:
            threshold: Do nothing if a bound on ‖A‖ is at most this.

        Returns:
            Whether the base was changed.
        """
        if self._skew().norm_bound <= threshold:
            return False
        self.base.copy_(_orthogonalise(self._tall_matrix()))
        self.tangent.zero_()
        return True

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        before = self.base
        super()._apply(fn, recurse)
        if self.base.element_size() < 4:
            self.base = before.to(self.base.device, torch.float32)
        self._keep_orthogonal(before.dtype)
        return self

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *arguments: Any) -> None:
        super()._load_from_state_dict(state_dict, prefix, *arguments)
        self._keep_orthogonal(state_dict.get(f"{prefix}base", self.base).dtype)

    def _keep_orthogonal(self, source: torch.dtype) -> None:
        # A base that came from a coarser dtype is orthogonal only to that dtype's rounding.
        if torch.finfo(source).eps > torch.finfo((base := widened(self.base)).dtype).eps:
            self.base = _orthogonalise(_orthogonalise(base))

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, retraction={self.retraction!r}"


class OrthogonalKernel(Weight):
    """The convolution of an invertible encoder (IE): it is orthogonal, so Wᵀ undoes it at every image size.

    W = R(A), for the skew convolution A = K − Kᵀ of a free kernel K. A's response is skew-Hermitian at each frequency,
    so R of it is unitary. W reaches further than K does. With one channel it can only shift phases.

    Args:
        channels: The number of channels that go in and come out.
        kernel_size: The side of K.
        retraction: The map R from a skew matrix to a rotation: "cayley", (I + A/2)(I − A/2)⁻¹, or "exp", the matrix
            exponential.
        init: How K starts: "uniform" (on ±1/√fan-in), "orthogonal", or "identity" for a K near 0, and so a W near I.
            Or a matrix (channels, channels) that W is to apply at each pixel, whose dtype and device the weight takes.
            It is made orthogonal as in `OrthogonalWeight`, and must not have the eigenvalue −1.
        generator: The source of the random start. By default, torch's global one.

    Attributes:
        free: The parameter K.
    """

    exact = transposable = True

    def __init__(
        self,
        channels: int,
        kernel_size: int = 3,
        retraction: Retraction = "cayley",
        init: Init | TensorLike = "uniform",
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__(channels, channels, kernel_size)
        self.retraction = _require_retraction(retraction)
        start = cast(Init, init) if isinstance(init, str) else as_tensor(init)
        if isinstance(start, Tensor) and start.ndim == 2:
            centre = _half_skew(_nearest_orthogonal(start, self.shape[:2]), retraction)
            start = start.new_zeros(self.shape)
            start[:, :, kernel_size // 2, kernel_size // 2] = centre
        elif isinstance(start, Tensor):
            warnings.warn(
                "A kernel that is given as init is the free kernel K, so the layer does not start as that convolution. "
                "To start from a map of the channels, give a matrix (channels, channels).",
                stacklevel=3,
            )
        self.free = nn.Parameter(small_if_identity(self.shape, start, generator))

    def _response(self, x: Tensor) -> Tensor:
        def derive() -> Tensor:
            response = symbol(self.free.double(), x.shape[-2:]).permute(2, 3, 0, 1)
            turned = rotation_of(response - response.mH, self.retraction).permute(2, 3, 0, 1)
            return turned.to(torch.promote_types(x.dtype, torch.complex64))

        return compute_once(self, x.shape[-2:], derive)

    def encode(self, x: Tensor, action: Action) -> Tensor:
        return apply_response(self._response(x), x)

    def decode(self, y: Tensor, action: Action) -> Tensor:
        return apply_response(self._response(y).conj().transpose(0, 1), y)

    def bounds(self, action: Action) -> tuple[Bounds, Bounds]:
        return (1.0, 1.0), (1.0, 1.0)


def _orthogonalise(tall: Tensor) -> Tensor:
    """One Newton-Schulz step, which squares a small error in BᵀB = I."""
    return torch.addmm(tall, tall, tall.T @ tall, beta=1.5, alpha=-0.5).contiguous()


def rebase(module: nn.Module, threshold: float = 0.0) -> None:
    """Restart the rotation of each `OrthogonalWeight` in a module from zero, without changing any output.

    A rotation is quickest to apply, and easiest to train, while its skew matrix A is small. In your own training loop,
    call `rebase(model, 1.0)` every ten steps or so, outside `cached`.

    Args:
        module: A layer or a whole model.
        threshold: Leave a weight alone if a bound on its ‖A‖ is at most this.
    """
    for weight in module.modules():
        if isinstance(weight, OrthogonalWeight):
            weight.rebase(threshold)
