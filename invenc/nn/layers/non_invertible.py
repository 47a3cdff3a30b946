"""Layers of ordinary networks, which the thesis sets beside its own."""

from torch import Tensor
from torch.nn import functional

from invenc._tensors import Shape, TensorLike, as_tensor
from invenc.nn.base import Bounds, InputShape, Reversible, Structure, follows_input
from invenc.nn.numerics.convolution import conv2d, conv_transpose2d
from invenc.nn.weights.base import TiedWeight, UntiedWeight
from invenc.nn.weights.matrix_or_kernel import ConvAction


class Rectifier(Reversible):
    """ReLU, ELU or CELU, by its `kind` in lower case. None has a Lipschitz inverse, so the way back applies nothing."""

    exact = False
    _fixed_bounds = (0.0, 1.0), (1.0, 1.0)
    _structure = Structure.ELEMENTWISE

    def __init__(self, kind: str, beta: float = 1.0) -> None:
        super().__init__()
        self.kind, self.beta = kind, beta if kind == "celu" else 1.0

    def forward(self, x: TensorLike) -> Tensor:
        return as_tensor(x).relu() if self.kind == "relu" else functional.celu(as_tensor(x), self.beta)

    def inverse(self, y: TensorLike) -> Tensor:
        return as_tensor(y)


class PaddedConv2d(Reversible):
    """Cross-correlation with zeros past the edges, and its transpose on the way back. It has no symbol."""

    exact = False
    _structure = Structure.AFFINE

    def __init__(self, weight: TiedWeight | UntiedWeight, stride: int = 1) -> None:
        super().__init__()
        self.weight, self.stride, self._padding = weight, stride, weight.shape[-1] // 2

    @follows_input
    def forward(self, x: Tensor) -> Tensor:
        y = conv2d(x.reshape(-1, *x.shape[-3:]), self.weight.weight, None, self.stride, self._padding)
        return y.reshape(x.shape[:-3] + y.shape[1:])

    @follows_input
    def inverse(self, y: Tensor) -> Tensor:
        batch, kernel = y.reshape(-1, *y.shape[-3:]), self.weight.free_arrays()[-1]
        x = conv_transpose2d(batch, kernel, self.stride, self._padding)
        return x.reshape(y.shape[:-3] + x.shape[1:])

    def output_shape(self, shape: Shape) -> Shape:
        return (*shape[:-3], self.weight.shape[0], *(-(-side // self.stride) for side in shape[-2:]))

    # It is a part of the circular convolution on a larger image, so it stretches no more than that.
    def lipschitz_bounds(self, shape: InputShape = None) -> Bounds:
        return self.weight.bounds(ConvAction())[0]

    def inverse_lipschitz_bounds(self, shape: InputShape = None) -> Bounds:
        return self.weight.bounds(ConvAction())[1]
