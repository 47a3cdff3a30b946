"""How orthogonal each weight of a model is."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import torch
from torch import Tensor

from invenc import nn
from invenc._tensors import Shape, TensorLike, as_tensor
from invenc.models import Encoder
from invenc.nn.activations.bi_lipschitz import Activation
from invenc.nn.layers.elementwise import Scaling
from invenc.nn.layers.non_invertible import PaddedConv2d


def gramian(matrices: Tensor) -> Tensor:
    """Compute the Gramian of a matrix W: the inner products of its columns, or of its rows if those are fewer.

    It is the identity exactly if those are orthonormal.

    Args:
        matrices: W, real or complex, along the last two axes.

    Returns:
        The smaller of WᴴW and WWᴴ.
    """
    return matrices.mH @ matrices if matrices.shape[-2] >= matrices.shape[-1] else matrices @ matrices.mH


def _reid(gram: Tensor, remove_scale: bool) -> float:
    if remove_scale:
        gram = gram / gram.diagonal(dim1=-2, dim2=-1).real.mean().clamp(min=1e-30)
    excess = gram - torch.eye(gram.shape[-1], device=gram.device)
    return float(excess.norm() / math.sqrt(gram.numel() / gram.shape[-1]))


def reid(weight: TensorLike, remove_scale: bool = False) -> float:
    """Compute the relative error with respect to the identity (REID): how far a matrix is from orthogonal.

    It is ‖G − I‖_F / ‖I‖_F for the `gramian` G. It mixes scale with orthogonality: a square weight drawn uniformly on
    ±1/√fan-in scores about √(5/9), mostly for being small.

    Args:
        weight: The matrix. A kernel (out, in, k, k) is taken as a bank of filters: a matrix with a row for each output.
            For a convolution as an operator, see `invenc.inspect`.
        remove_scale: Whether to divide G by its mean diagonal entry first, so that a multiple of an orthogonal weight
            scores 0.

    Returns:
        The REID, which is 0 for an orthogonal matrix.

    Example:
        >>> round(reid([[2.0, 0.0], [0.0, 2.0]]), 6), reid([[2.0, 0.0], [0.0, 2.0]], remove_scale=True)
        (3.0, 0.0)
    """
    if (matrix := as_tensor(weight).detach().double()).ndim < 2:
        raise ValueError(f"REID is that of a matrix or a kernel, not of an array of shape {tuple(matrix.shape)}.")
    return _reid(gramian(matrix.flatten(1)), remove_scale)


@lru_cache(maxsize=64)
def random_start_reid(shape: Shape, stride: int = 1, size: Shape | None = None) -> tuple[float, float]:
    """Estimate the `reid` of an untrained weight, drawn uniformly on ±1/√fan-in, to set a trained one against.

    Args:
        shape: The weight's shape, as a tuple: (out, in) for a matrix, or (out, in, k, k) for a kernel.
        stride: A kernel's stride.
        size: The (height, width) of the images on which a kernel acts. Leave it out for a matrix.

    Returns:
        The mean REID of up to 16 seeded draws: raw, and with scale removed.
    """
    generator = torch.Generator().manual_seed(0)
    draws = []
    for _ in range(max(1, min(16, 2**14 // math.prod(shape)))):
        weight = nn.TiedWeight(shape[1], shape[0], shape[2] if size else None, "uniform", generator)
        weight.requires_grad_(False)
        gram = gramian(nn.Conv2d(weight, stride).symbol(size) if size else weight.weight)
        draws.append((_reid(gram, False), _reid(gram, True)))
    raw, scale_free = torch.tensor(draws).mean(0).tolist()
    return raw, scale_free


def _taps(symbol: Tensor, side: int) -> Tensor:
    """The cross-correlation kernel (out, in, side, side) that has this symbol."""
    kernel = torch.fft.ifft2(symbol.permute(2, 3, 0, 1).conj()).real
    for axis in (2, 3):
        count = min(side, kernel.shape[axis])
        kernel = kernel.roll(count // 2, axis).narrow(axis, 0, count)
    return kernel


@dataclass(frozen=True, eq=False)
class WeightView:
    """One weight of a model, seen as a linear operator, as `weight_views` gives it.

    `weight`, `gramian` and `excess` are made for drawing. They are matrices for a dense weight, kernels for a
    convolution, and the diagonal's own entries for a diagonal layer. Everything is computed when first asked for.

    Attributes:
        name: A short label, such as "W1", "U2", "W1 decoder" or "Diagonal".
        layer: The layer that holds the weight.
        shape: The shape of that layer's input.
        decoder: Whether this is the decoder's own weight, in an untied layer.
    """

    name: str
    layer: nn.Dense | nn.Conv2d | Scaling
    shape: Shape
    decoder: bool = False

    @cached_property
    def _matrices(self) -> Tensor:
        with torch.no_grad():
            if isinstance(self.layer, Scaling):
                return self.layer.scale.expand(self.shape)[..., None, None]
            if isinstance(self.layer, nn.Conv2d):
                return self.layer.symbol(self.shape, True).mH if self.decoder else self.layer.symbol(self.shape)
            return self.layer.inverse_matrix().T if self.decoder else self.layer.matrix()

    @cached_property
    def _gram(self) -> Tensor:
        return gramian(self._matrices)

    def _drawn(self, matrices: Tensor, side: int) -> Tensor:
        if isinstance(self.layer, Scaling):
            return matrices[..., 0, 0]
        return _taps(matrices, side) if isinstance(self.layer, nn.Conv2d) else matrices

    @property
    def _side(self) -> int:
        return self.layer.kernel_size if isinstance(self.layer, nn.Conv2d) else 1

    @property
    def weight(self) -> Tensor:
        """The weight W: a matrix (out, in), a kernel (out, in, k, k), or a diagonal's entries."""
        if isinstance(self.layer, nn.Conv2d) and (arrays := self.layer.weight.free_arrays()):
            return arrays[self.decoder].detach()
        return self._drawn(self._matrices, self._side)

    @property
    def gramian(self) -> Tensor:
        """The Gramian of the whole operator. A convolution's is a kernel of up to 2k − 1 taps a side."""
        return self._drawn(self._gram, 2 * self._side - 1)

    @property
    def excess(self) -> Tensor:
        """The Gramian minus the identity."""
        return self._drawn(self._gram - torch.eye(self._gram.shape[-1], device=self._gram.device), 2 * self._side - 1)

    def _whole(self) -> Tensor:
        """As `weight`, but a kernel that reaches across the image is not cut short."""
        if isinstance(self.layer, nn.Conv2d) and not self.layer.weight.free_arrays():
            return _taps(self._matrices, max(self.shape[-2:]))
        return self.weight

    def reid(self, remove_scale: bool = False) -> float:
        """Compute how far the whole operator is from orthogonal: ‖G − I‖_F / ‖I‖_F for its Gramian G.

        Args:
            remove_scale: Whether to divide G by its mean diagonal entry first, so that a multiple of an orthogonal
                weight scores 0.

        Returns:
            The relative error with respect to the identity (REID).
        """
        return _reid(self._gram, remove_scale)

    def random_start_reid(self) -> tuple[float, float]:
        """Estimate the REID that a weight of this size has at the thesis's random start.

        Returns:
            The raw REID, and that with scale removed.
        """
        if isinstance(self.layer, Scaling):
            return (0.2 / math.sqrt(3),) * 2  # d² − 1 ≈ 2u, for u uniform on ±0.1.
        if isinstance(self.layer, nn.Conv2d):
            return random_start_reid(self.layer.weight.shape, self.layer.stride, self.shape[-2:])
        return random_start_reid(self.layer.weight.shape)

    @cached_property
    def singular_values(self) -> Tensor:
        """The singular values, descending. A convolution's are the whole operator's, at the model's image size."""
        return torch.linalg.svdvals(self._matrices).flatten().sort(descending=True).values


def _inner_weights(layer: torch.nn.Module, shape: Shape) -> Iterator[nn.Dense | nn.Conv2d]:
    """The matrices and kernels of a block, a coupling or a user's layer, each as a layer by itself."""
    if isinstance(layer, nn.Dense | nn.Conv2d):
        yield layer
    elif isinstance(layer, PaddedConv2d) and not any(side % layer.stride for side in shape[-2:]):
        for array in layer.weight.free_arrays():
            yield nn.Conv2d(nn.TiedWeight(array.shape[1], len(array), array.shape[2], array), layer.stride)
    elif not isinstance(layer, nn.Bias | Scaling | Activation):
        for array in layer.weights() if isinstance(layer, nn.Residual) else layer.parameters(recurse=False):
            if array.ndim == 2:
                yield nn.Dense(nn.TiedWeight(array.shape[1], len(array), None, array))
            elif array.ndim == 4 and len(shape) == 3 and array.shape[2] == array.shape[3]:
                yield nn.Conv2d(nn.TiedWeight(array.shape[1], len(array), array.shape[2], array))
        for child in layer.children():
            yield from _inner_weights(child, shape)


def _views(model: Encoder) -> Iterator[WeightView]:
    number = 0
    for layer, shape in model.stages():
        if isinstance(layer, Scaling):
            yield WeightView("Diagonal", layer, shape)
        elif isinstance(layer, nn.Untied) and isinstance(layer.encoder, Scaling):
            assert isinstance(layer.decoder, Scaling)
            yield WeightView("Diagonal", layer.encoder, shape)
            yield WeightView("Diagonal decoder", layer.decoder, shape)
        elif isinstance(layer, nn.Patch | nn.Dense | nn.Conv2d):
            number += 1
            parts = {"U": layer.across, "V": layer.within} if isinstance(layer, nn.Patch) else {"W": layer}
            for letter, part in parts.items():
                yield WeightView(f"{letter}{number}", part, shape)
                if isinstance(part.weight, nn.UntiedWeight):
                    yield WeightView(f"{letter}{number} decoder", part, shape, decoder=True)
        elif not isinstance(layer, nn.Untied) and (inner := list(_inner_weights(layer, shape))):
            number += 1
            yield from (WeightView(f"W{number}.{place}", part, shape) for place, part in enumerate(inner, 1))


def weight_views(model: Encoder) -> list[WeightView]:
    """List the weights of a model, each ready to be drawn and scored for orthogonality.

    Args:
        model: The model.

    Returns:
        A view of each weight, from the input to the output. A patch layer gives its two factors, and an untied layer
        its decoder's weight too. Biases and activations are left out.

    Raises:
        ValueError: If it is not one of invenc's models. `invenc.inspect` takes any network.
    """
    if not isinstance(model, Encoder):
        raise ValueError(f"weight_views takes an invenc model. For a {type(model).__name__}, use invenc.inspect.")
    return list(_views(model))
