"""Layer types: where a weight of any family meets the signal."""

import math
from abc import abstractmethod
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from invenc._tensors import Shape, require_trailing, widened
from invenc.nn.base import Bounds, InputShape, Reversible, Structure, follows_input, multiply
from invenc.nn.weights.base import Weight
from invenc.nn.weights.matrix_or_kernel import ConvAction, MatrixAction
from invenc.nn.weights.orthogonal import OrthogonalWeight

Map = Callable[[Tensor], Tensor]


def _spectral_bounds(matrices: Tensor) -> Bounds:
    values = torch.linalg.svdvals(widened(matrices))
    return float(values.min()) if matrices.shape[-2] >= matrices.shape[-1] else 0.0, float(values.max())


class Linear(Reversible):
    """The base class of the linear layers `Dense`, `Patch` and `Conv2d`. For a bias, follow one with `Bias`."""

    _structure = Structure.AFFINE

    @abstractmethod
    def singular_values(self, shape: InputShape = None) -> Tensor:
        """Compute the singular values of the whole forward map.

        Args:
            shape: The shape of one input. Only a convolution needs it, and (height, width) is enough.

        Returns:
            The singular values, descending.
        """

    @property
    def error_bound(self) -> float:
        """The most that ‖inverse(forward(x)) − x‖ / ‖x‖ can be beyond rounding: 0 if exact, and ∞ if unbounded."""
        weights = (module for module in self.modules() if isinstance(module, Weight))
        errors = (getattr(weight, "error_bound", 0.0 if weight.exact else math.inf) for weight in weights)
        return math.expm1(sum(map(math.log1p, errors)))

    @property
    def exact(self) -> bool:
        return all(module.exact for module in self.modules() if isinstance(module, Weight))


class Dense(Linear):
    """A fully connected layer: y = Wx along the last axis.

    Args:
        weight: W and its way back: any `Weight` that has no kernel size.

    Attributes:
        in_features: The length of x.
        out_features: The length of y.

    Example:
        >>> layer = Dense(OrthogonalWeight(3, 5))
        >>> layer(torch.ones(2, 3)).shape, layer.exact
        (torch.Size([2, 5]), True)
    """

    def __init__(self, weight: Weight) -> None:
        super().__init__()
        if len(weight.shape) != 2:
            raise ValueError("This weight has a kernel_size, so it belongs in a Conv2d.")
        self.weight, self._action = weight, MatrixAction()
        self.out_features, self.in_features = weight.shape

    @follows_input
    def forward(self, x: Tensor) -> Tensor:
        return self.weight.encode(require_trailing(x, (self.in_features,), "The input"), self._action)

    @follows_input
    def inverse(self, y: Tensor) -> Tensor:
        return self.weight.decode(require_trailing(y, (self.out_features,), "The input"), self._action)

    def output_shape(self, shape: Shape) -> Shape:
        return (*shape[:-1], self.out_features)

    def _matrix_of(self, inverse: bool) -> Tensor:
        size, like = self.out_features if inverse else self.in_features, next(self.parameters())
        basis = torch.eye(size, dtype=like.dtype, device=like.device)
        return self._linear_part(basis, inverse).T

    def matrix(self) -> Tensor:
        """Form the matrix that `forward` applies.

        Returns:
            W, of shape (out_features, in_features).
        """
        if self.in_features > self.out_features and self.weight.transposable:
            return self._matrix_of(inverse=True).T
        return self._matrix_of(inverse=False)

    def _log_det(self, batch: Tensor) -> Tensor:
        if isinstance(self.weight, OrthogonalWeight):
            return batch.new_zeros(())
        return torch.linalg.slogdet(widened(self.matrix())).logabsdet * (batch[0].numel() // self.in_features)

    def inverse_matrix(self) -> Tensor:
        """Form the matrix that `inverse` applies.

        Returns:
            The decoder's matrix, of shape (in_features, out_features).
        """
        return self.matrix().T if self.weight.transposable else self._matrix_of(inverse=True)

    @torch.no_grad()
    def singular_values(self, shape: InputShape = None) -> Tensor:
        return torch.linalg.svdvals(widened(self.matrix()))

    @torch.no_grad()
    def lipschitz_bounds(self, shape: InputShape = None) -> Bounds:
        return _spectral_bounds(self.matrix())

    @torch.no_grad()
    def inverse_lipschitz_bounds(self, shape: InputShape = None) -> Bounds:
        return _spectral_bounds(self.inverse_matrix())


class Patch(Linear):
    """A separable layer for an image that `PatchSplit` has cut up: Y = U X Vᵀ, for a (patches, values) matrix X.

    Like a dense layer it lets every pixel reach every other, but with far fewer parameters.

    Args:
        across: U, which mixes the patches.
        within: V, which mixes the values of each patch.

    Attributes:
        across: U, as a `Dense` layer.
        within: V, as a `Dense` layer.
    """

    def __init__(self, across: Weight, within: Weight) -> None:
        super().__init__()
        self.across, self.within = Dense(across), Dense(within)

    def _apply_factors(self, x: Tensor, across: Map, within: Map, sizes: Shape) -> Tensor:
        """In memory the patches come first and the batch second, so that neither product needs a transposed copy."""
        (patches, values), (new_patches, new_values) = x.shape[-2:], sizes
        cells = x.reshape(-1, patches, values).transpose(0, 1).contiguous()
        early = patches * new_values * (values + new_patches) < new_patches * values * (patches + new_values)
        cells = within(cells) if early else cells
        cells = across(cells.flatten(1).T).T.unflatten(1, cells.shape[1:])
        return (cells if early else within(cells)).transpose(0, 1).reshape(*x.shape[:-2], *sizes)

    @follows_input
    def forward(self, x: Tensor) -> Tensor:
        require_trailing(x, (self.across.in_features, self.within.in_features), "The input")
        return self._apply_factors(x, self.across, self.within, (self.across.out_features, self.within.out_features))

    @follows_input
    def inverse(self, y: Tensor) -> Tensor:
        require_trailing(y, (self.across.out_features, self.within.out_features), "The input")
        sizes = self.across.in_features, self.within.in_features
        return self._apply_factors(y, self.across.inverse, self.within.inverse, sizes)

    def output_shape(self, shape: Shape) -> Shape:
        return (*shape[:-2], self.across.out_features, self.within.out_features)

    def _log_det(self, batch: Tensor) -> Tensor:
        return self.across.log_det(batch.mT) + self.within.log_det(batch)

    def matrix(self) -> Tensor:
        """Form the matrix that `forward` applies to an input that is flattened row by row.

        Returns:
            The Kronecker product U ⊗ V.
        """
        return torch.kron(self.across.matrix().contiguous(), self.within.matrix().contiguous())

    def singular_values(self, shape: InputShape = None) -> Tensor:
        products = torch.outer(self.across.singular_values(), self.within.singular_values())
        return products.flatten().sort(descending=True).values

    def lipschitz_bounds(self, shape: InputShape = None) -> Bounds:
        return multiply(part.lipschitz_bounds() for part in (self.across, self.within))

    def inverse_lipschitz_bounds(self, shape: InputShape = None) -> Bounds:
        return multiply(part.inverse_lipschitz_bounds() for part in (self.across, self.within))


class Conv2d(Linear):
    """A convolutional layer: circular cross-correlation of (..., C, H, W) images of any size.

    Args:
        weight: The kernel and its way back: any `Weight` that has a kernel size.
        stride: Keep every `stride`-th output along each axis. It must divide the image's sides, and only a tied or an
            untied weight can have one above 1.

    Attributes:
        in_channels: The number of channels that go in.
        out_channels: The number that come out.
        kernel_size: The kernel's side.
    """

    _structure = Structure.AFFINE | Structure.CONVOLUTIONAL

    def __init__(self, weight: Weight, stride: int = 1) -> None:
        super().__init__()
        if len(weight.shape) != 4:
            raise ValueError("A Conv2d needs a weight with a kernel_size.")
        if stride < 1 or (stride > 1 and not weight.free_arrays()):
            raise ValueError(
                f"stride must be at least 1, and 1 for a square weight (neither tied nor untied), not {stride}."
            )
        self.weight, self.stride, self._action = weight, stride, ConvAction(stride)
        self.out_channels, self.in_channels, self.kernel_size = weight.shape[:3]

    def _batched(self, images: Tensor, channels: int) -> Tensor:
        if images.ndim < 3 or images.shape[-3] != channels:
            raise ValueError(f"The input has shape {tuple(images.shape)}, but must end in ({channels}, H, W).")
        return images.reshape(-1, *images.shape[-3:])

    @follows_input
    def forward(self, x: Tensor) -> Tensor:
        batch = self._batched(x, self.in_channels)
        shape = self.output_shape(tuple(x.shape))
        return self.weight.encode(batch, self._action).reshape(shape)

    @follows_input
    def inverse(self, y: Tensor) -> Tensor:
        x = self.weight.decode(self._batched(y, self.out_channels), self._action)
        return x.reshape(y.shape[:-3] + x.shape[1:])

    def output_shape(self, shape: Shape) -> Shape:
        height, width = shape[-2:]
        if height % self.stride or width % self.stride:
            raise ValueError(f"A stride of {self.stride} does not divide a {height}×{width} image: crop it.")
        return (*shape[:-3], self.out_channels, height // self.stride, width // self.stride)

    def _log_det(self, batch: Tensor) -> Tensor:
        return torch.linalg.slogdet(self.symbol(batch.shape)).logabsdet.sum() * math.prod(batch.shape[1:-3])

    def symbol(self, shape: InputShape, inverse: bool = False) -> Tensor:
        """Compute the layer's frequency response: one small complex matrix for each frequency.

        A stride s is an unstrided convolution of the s² interleaved sub-images, and so has in·s² columns.

        Args:
            shape: The shape of an input to `forward`. Only its height H and width W count.
            inverse: Whether to give the decoder's matrices instead.

        Returns:
            (H/s, W/s, out, in·s²), or for the decoder (H/s, W/s, in·s², out).
        """
        if shape is None:
            raise ValueError("A convolution's spectrum depends on the image: pass shape=(height, width).")
        count = self.out_channels if inverse else self.in_channels * self.stride**2
        impulses = next(self.parameters()).new_zeros(count, count, *self.output_shape(tuple(shape))[-2:])
        impulses[:, :, 0, 0].diagonal().fill_(1)
        if inverse:
            responses = functional.pixel_unshuffle(self._linear_part(impulses, inverse=True), self.stride)
        else:
            responses = self._linear_part(functional.pixel_shuffle(impulses, self.stride))
        return torch.fft.fft2(widened(responses)).permute(2, 3, 1, 0)

    @torch.no_grad()
    def singular_values(self, shape: InputShape = None) -> Tensor:
        return torch.linalg.svdvals(self.symbol(shape)).flatten().sort(descending=True).values

    @torch.no_grad()
    def lipschitz_bounds(self, shape: InputShape = None) -> Bounds:
        return self.weight.bounds(self._action)[0] if shape is None else _spectral_bounds(self.symbol(shape))

    @torch.no_grad()
    def inverse_lipschitz_bounds(self, shape: InputShape = None) -> Bounds:
        if shape is None:
            return self.weight.bounds(self._action)[1]
        return _spectral_bounds(self.symbol(shape, inverse=True))
