"""Linear algebra that operators and layers share."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache

import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor

from invenc._tensors import Shape, is_remote
from invenc._turns import give_way


@cache
def _scipy_threads() -> ThreadpoolController:
    return ThreadpoolController().select(internal_api="openblas")


def one_scipy_thread() -> AbstractContextManager[object]:
    """For a call to SciPy between torch's. Its idle threads would spin, and take the cores that torch needs."""
    return _scipy_threads().limit(limits=1)


def lanczos(
    symmetric: Callable[[Tensor], Tensor], start: Tensor, steps: int, keep: bool = False
) -> tuple[Tensor, list[Tensor]]:
    """Run the Lanczos recurrence: the tridiagonal matrix, and the basis if `keep` is set."""
    vector, previous = start / start.norm(), torch.zeros_like(start)
    diagonal: list[float] = []
    beside = [0.0]
    basis = []
    for _ in range(min(steps, start.numel())):
        give_way()
        if keep:
            basis.append(vector)
        image = symmetric(vector) - beside[-1] * previous
        diagonal.append(float((image * vector).sum()))
        image -= diagonal[-1] * vector
        beside.append(float(image.norm()))
        if beside[-1] <= 100 * torch.finfo(start.dtype).eps * max(diagonal):
            break
        previous, vector = vector, image / beside[-1]
    off = torch.tensor(beside[1:-1], dtype=torch.float64)
    return torch.tensor(diagonal, dtype=torch.float64).diag() + off.diag(1) + off.diag(-1), basis


def exponential(matrices: Tensor) -> Tensor:
    """The matrix exponential, by scaling and squaring in double precision.

    torch's own errs by 1e-10 at some small norms, and looks at the norm. A device squares twelve times instead of
    looking, which is accurate to rounding for norms up to a few hundred.
    """
    if matrices.shape[-1] == 1:
        return matrices.exp()
    squarings = 12
    if not is_remote(matrices) and not torch._C._functorch.is_functorch_wrapped_tensor(matrices):
        squarings = max(0, math.frexp(16 * float(torch.linalg.matrix_norm(matrices.detach()).max()))[1])
    # Keeping exp − I, not exp, saves the digits of a small matrix.
    scaled = excess = matrices.to(torch.promote_types(matrices.dtype, torch.float64)) / 2**squarings
    for power in range(9, 1, -1):
        excess = scaled + scaled @ excess / power
    for _ in range(squarings):
        excess = 2 * excess + excess @ excess
    return (excess + torch.eye(matrices.shape[-1], device=matrices.device)).to(matrices)


def leading_pair(matrices: Tensor) -> tuple[Tensor, Tensor]:
    """Which of a stack of matrices has the largest norm, as a one-element index, and u vᴴ for its top singular pair."""
    if matrices.shape[-2] < matrices.shape[-1]:  # The smaller Gramian has the same eigenvalues.
        peak, pair = leading_pair(matrices.mH)
        return peak, pair.mH
    if matrices.shape[-1] == 1:
        lengths = (matrices * matrices.conj()).real.sum((1, 2)).sqrt()
        peak = lengths.argmax(0, keepdim=True)
        return peak, matrices.index_select(0, peak)[0] / lengths.index_select(0, peak).clamp(min=1e-30)
    grams = matrices.mH @ matrices
    if not is_remote(matrices):
        peak = torch.linalg.eigvalsh(grams)[:, -1].argmax(0, keepdim=True) if len(grams) > 1 else torch.tensor([0])
        right = torch.linalg.eigh(grams[peak]).eigenvectors[..., -1:]
        projector = right @ right.mH
    else:  # An eigensolver would make the processor wait, and high powers do not.
        for _ in range(22):
            grams = grams / torch.linalg.vector_norm(grams).clamp(min=1e-30)
            grams = grams @ grams
        peak = torch.linalg.matrix_norm(grams).argmax(0, keepdim=True)
        projector = grams.index_select(0, peak)
        projector = projector / torch.linalg.vector_norm(projector).clamp(min=1e-30)
    pair = (matrices.index_select(0, peak) @ projector)[0]
    # Tied singular values leave a mean of their pairs, whose nuclear norm must be 1.
    length = torch.linalg.vector_norm(pair) * projector[0].diagonal().sum().real
    return peak, pair / length.clamp(min=1e-30)


def wrap_kernel(kernel: Tensor, shape: Shape) -> Tensor:
    """Lay the last two axes of a kernel on a periodic grid, with its centre (size // 2) at (0, 0)."""
    for axis, side in zip((-2, -1), shape, strict=True):
        taps = kernel.shape[axis]
        places = (torch.arange(taps, device=kernel.device) - taps // 2) % side
        size = list(kernel.shape)
        size[axis] = side
        kernel = kernel.new_zeros(size).index_add(kernel.ndim + axis, places, kernel)
    return kernel


def _cosine_plan(like: Tensor) -> tuple[Tensor, Tensor]:
    size = like.shape[-1]
    index = torch.arange(size, device=like.device)
    order = torch.cat([index[::2], index[1::2].flip(0)])
    scale = torch.full((size,), math.sqrt(2 / size), dtype=like.dtype, device=like.device)
    scale[0] = math.sqrt(1 / size)
    return order, torch.polar(scale, index.to(like.dtype) * (-math.pi / (2 * size)))


def dct(x: Tensor) -> Tensor:
    """Orthonormal DCT-II along the last axis, by one FFT of the reordered samples."""
    order, twiddle = _cosine_plan(x)
    return (torch.fft.fft(x[..., order]) * twiddle).real


def idct(coefficients: Tensor) -> Tensor:
    """The transpose, and so the inverse, of `dct`."""
    order, twiddle = _cosine_plan(coefficients)
    return torch.fft.fft(coefficients * twiddle).real[..., order.argsort()]


def dct2(x: Tensor) -> Tensor:
    """Orthonormal DCT-II along the last two axes."""
    return dct(dct(x.mT).mT)


def idct2(coefficients: Tensor) -> Tensor:
    """The inverse of `dct2`."""
    return idct(idct(coefficients.mT).mT)
