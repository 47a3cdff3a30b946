"""Convolutions in full precision on every device."""

import torch
from torch import Tensor
from torch.nn import functional


def _exactly(x: Tensor, weight: Tensor, bias: Tensor | None, stride: int, padding: int, spare: int | None) -> Tensor:
    """On a GPU, torch rounds a convolution's inputs to ten bits (TF32), unless a setting of the process forbids it.

    That would spoil an exact inverse. This is the call behind torch's own, which takes the choice as an argument.
    """
    cudnn, geometry = torch.backends.cudnn, ([stride] * 2, [padding] * 2, [1, 1], spare is not None, [spare or 0] * 2)
    return torch._convolution(x, weight, bias, *geometry, 1, cudnn.benchmark, True, cudnn.enabled, False)


def conv2d(x: Tensor, weight: Tensor, bias: Tensor | None = None, stride: int = 1, padding: int = 0) -> Tensor:
    """As torch's, for (N, C, H, W)."""
    if x.is_cuda:
        return _exactly(x, weight, bias, stride, padding, None)
    return functional.conv2d(x, weight, bias, stride, padding)


def conv_transpose2d(y: Tensor, weight: Tensor, stride: int = 1, padding: int = 0) -> Tensor:
    """The transpose of `conv2d`, for images whose sides are multiples of the stride."""
    if y.is_cuda:
        return _exactly(y, weight, None, stride, padding, stride - 1)
    return functional.conv_transpose2d(y, weight, None, stride, padding, stride - 1)
