"""Layers that set part of a signal aside, or draw it at random."""

from functools import partial

import torch
from torch import Tensor

from invenc._tape import fresh
from invenc._tensors import Shape, TensorLike, as_generator, as_tensor, require_axis
from invenc.nn.base import Reversible, Structure, Wrapper

LOG_VARIANCES = -20, 10


class _Partition(Reversible):
    """The base of layers that cut an axis in two."""

    def __init__(self, first: int, second: int, axis: int = -1) -> None:
        super().__init__()
        if min(first, second) < 1 or axis >= 0:
            raise ValueError("Both parts need a size of at least 1, and the axis counts from the end: -1, -2, ….")
        self.sizes, self.axis = (first, second), axis
        self._structure = Structure.AFFINE | (Structure.CONVOLUTIONAL if axis == -3 else Structure.UNKNOWN)

    def _resized(self, shape: Shape, size: int) -> Shape:
        return (*shape[: self.axis], size, *shape[self.axis :][1:])

    def _checked(self, value: TensorLike, size: int, name: str) -> Tensor:
        return require_axis(as_tensor(value), self.axis, size, name)

    def parts(self, whole: TensorLike) -> tuple[Tensor, Tensor]:
        """Cut a signal in two along the layer's axis.

        Args:
            whole: A tensor with `first + second` entries along that axis.

        Returns:
            The first part, and the second part z.
        """
        first, second = self._checked(whole, sum(self.sizes), "The input").split(self.sizes, self.axis)
        return first, second

    def join(self, first: TensorLike, second: TensorLike | None = None) -> Tensor:
        """Put two parts together along the layer's axis.

        Args:
            first: The first part.
            second: The second part z. By default it is 0.

        Returns:
            The whole, with `first + second` entries along that axis.
        """
        kept = self._checked(first, self.sizes[0], "The input")
        shape = self._resized(tuple(kept.shape), self.sizes[1])
        rest = kept.new_zeros(shape) if second is None else self._checked(second, self.sizes[1], "z").to(kept)
        return torch.cat([kept, rest.expand(shape)], self.axis)

    def extra_repr(self) -> str:
        return f"{self.sizes}, axis={self.axis}"


class Split(_Partition):
    """A layer that passes on the first part of its input, and sets the rest aside as a latent z.

    `parts` gives z too. `inverse` is exact only if it is given that z back, so the layer is not `exact`.

    Args:
        first: The number of entries that are passed on.
        second: The number that are set aside.
        axis: The axis to cut, counted from the end: −1 for vectors, and −3 for channels.

    Example:
        >>> layer = Split(2, 1)
        >>> y, z = layer.parts([1.0, 2.0, 3.0])
        >>> layer.inverse(y).tolist(), layer.inverse(y, z).tolist()
        ([1.0, 2.0, 0.0], [1.0, 2.0, 3.0])
    """

    exact = False
    _fixed_bounds = (0.0, 1.0), (1.0, 1.0)

    def forward(self, x: TensorLike) -> Tensor:
        return self.parts(x)[0]

    def inverse(self, y: TensorLike, z: TensorLike | None = None) -> Tensor:
        """Join an output with the part that was set aside.

        Args:
            y: The part that was passed on.
            z: The part that was set aside. By default it is 0.

        Returns:
            Both, joined along the layer's axis.
        """
        return self.join(y, z)

    def output_shape(self, shape: Shape) -> Shape:
        return self._resized(shape, self.sizes[0])


class Concatenate(_Partition):
    """A layer that widens its input by appending a latent z, or zeros. Its inverse drops them again.

    Args:
        first: The number of entries that go in.
        second: The number that are appended.
        axis: The axis to extend, counted from the end: −1 for vectors, and −3 for channels.
    """

    _fixed_bounds = (1.0, 1.0), (0.0, 1.0)

    def forward(self, x: TensorLike, z: TensorLike | None = None) -> Tensor:
        """Append z to the input.

        Args:
            x: The input.
            z: What to append. By default it is 0.

        Returns:
            Both, joined along the layer's axis.
        """
        return self.join(x, z)

    def inverse(self, y: TensorLike) -> Tensor:
        return self.parts(y)[0]

    def output_shape(self, shape: Shape) -> Shape:
        return self._resized(shape, sum(self.sizes))


def gaussian_kl(mean: Tensor, log_variance: Tensor) -> Tensor:
    """The divergence of N(mean, variance) from N(0, 1), for each entry."""
    return (mean.square() + log_variance.expm1() - log_variance) / 2


def gaussian_sample(mean: Tensor, log_variance: Tensor, generator: torch.Generator | int | None) -> Tensor:
    """Draw from N(mean, variance) in a way that gradients pass through."""
    noise = fresh(partial(torch.randn, mean.shape, generator=as_generator(generator), dtype=mean.dtype), mean)
    return torch.addcmul(mean, noise, (log_variance / 2).exp())


class Stochastic(Wrapper):
    """The last layer of a variational encoder: it gives a Gaussian distribution over codes.

    `sample` draws from that distribution. In every other way, `forward` and `inverse` included, it acts as `mean`.

    Args:
        mean: The layer that gives the mean.
        log_variance: Any module that gives the logarithm of the variance from the same input.
    """

    def __init__(self, mean: Reversible, log_variance: torch.nn.Module) -> None:
        super().__init__()
        self.mean, self.log_variance = mean, log_variance

    @property
    def exact(self) -> bool:
        return self.mean.exact

    def _inner(self, inverse: bool = False) -> Reversible:
        return self.mean

    def moments(self, x: TensorLike) -> tuple[Tensor, Tensor]:
        """Compute the distribution of the code.

        Args:
            x: The input.

        Returns:
            The mean, and the log-variance clamped to [−20, 10].
        """
        return self.mean(x), self.log_variance(as_tensor(x)).clamp(*LOG_VARIANCES)

    def sample(self, x: TensorLike, generator: torch.Generator | int | None = None) -> tuple[Tensor, Tensor]:
        """Draw a code, in a way that gradients pass through.

        Args:
            x: The input.
            generator: The source of the noise, or a seed. By default, torch's global one.

        Returns:
            The draw, and each entry's Kullback-Leibler (KL) divergence from N(0, 1), which a variational loss adds up.
        """
        moments = self.moments(x)
        return gaussian_sample(*moments, generator), gaussian_kl(*moments)
